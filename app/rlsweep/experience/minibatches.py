"""One shuffled pass over a rollout."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rlsweep.nn import Decisions
from rlsweep.streams import Streams


def minibatches(
    size: int, streams: Streams, decisions: Decisions, *columns: Tensor
) -> Iterator[tuple[Decisions, list[Tensor]]]:
    """Split decisions, and columns [runs, samples] that go with them, in each run's own random order.

    A policy with memory gets whole sequences: as many envs as come to `size` samples, and at least one.
    """
    runs, samples = decisions.action.shape[:2]
    if size >= samples:  # the order within a batch has no effect
        yield decisions, list(columns)
        return
    units = samples if decisions.memory is None else decisions.memory.shape[1]
    steps, run = samples // units, np.arange(runs)[:, None]
    order = streams.permutation(units)
    unit_rows = torch.from_numpy(order + run * units).to(decisions.action.device)
    sample_rows = torch.from_numpy((order + run * samples)[:, None] + units * np.arange(steps)[:, None])
    flat = [None if x is None else x.flatten(0, 1) for x in (*decisions[:3], decisions.idle, *columns)]
    count = max(1, size // steps)
    for chosen, rows in zip(unit_rows.split(count, 1), sample_rows.to(unit_rows.device).split(count, 2), strict=True):
        rows = rows.flatten()
        inputs, action, restart, idle, *rest = (None if x is None else _take(x, rows, runs) for x in flat)
        memory = None if decisions.memory is None else _take(decisions.memory.flatten(0, 1), chosen.flatten(), runs)
        yield Decisions(inputs, action, restart, memory, idle), rest  # type: ignore[arg-type, misc]


def _take(x: Tensor, rows: Tensor, runs: int) -> Tensor:
    return x.index_select(0, rows).view(runs, -1, *x.shape[1:])
