"""Starting weights, drawn from each run's own stream."""

import numpy as np
import torch
from torch import Tensor

from rlsweep.streams import Streams


def initial_layer(streams: Streams, inputs: int, outputs: int, gain: float | None) -> Tensor:
    """[runs, inputs + 1, outputs], the bias last: orthogonal with this gain, or torch's default for a gain of None."""
    if gain is None:
        return torch.from_numpy(((2 * streams.uniform(inputs + 1, outputs) - 1) / inputs**0.5).astype(np.float32))
    layer = torch.zeros(streams.runs, inputs + 1, outputs)
    for run, noise in enumerate(streams.normal(max(inputs, outputs), min(inputs, outputs))):
        q, r = torch.linalg.qr(torch.tensor(noise))  # a copy, as LAPACK's rounding depends on alignment
        orthogonal = gain * q * r.diagonal().sign()
        layer[run, :-1] = orthogonal if inputs >= outputs else orthogonal.T
    return layer
