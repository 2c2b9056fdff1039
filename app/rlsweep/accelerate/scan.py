"""The backward recursion of returns and advantages, which torch can only do a step at a time."""

import numpy as np
import torch
from torch import Tensor

from rlsweep.accelerate.tape import taped
from rlsweep.jit import kernel


@kernel
def _accumulate_backwards(x: np.ndarray, decay: np.ndarray) -> None:
    for run in range(len(x)):
        for step in range(x.shape[1] - 2, -1, -1):
            for env in range(x.shape[2]):
                x[run, step, env] += decay[run, step, env] * x[run, step + 1, env]


def scan_backwards(x: Tensor, decay: Tensor) -> Tensor | None:
    """y[t] = x[t] + decay[t] * y[t + 1] over [runs, steps, envs], or None if the kernel cannot do it."""
    if not all(each.is_cpu and each.dtype == torch.float32 and not each.requires_grad for each in (x, decay)):
        return None
    if x.ndim != 3 or x.shape != decay.shape:
        return None
    sums = x.clone(memory_format=torch.contiguous_format)
    taped(_accumulate_backwards, sums.numpy(), decay.contiguous().numpy())
    return sums
