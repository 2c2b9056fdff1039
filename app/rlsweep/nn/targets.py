"""Networks that give targets, or a gradient to another, without learning from it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


@torch.no_grad()
def soft_update(target: torch.nn.Module, source: torch.nn.Module, tau: Tensor) -> None:
    """target <- tau * source + (1 - tau) * target, with tau [runs, 1]. Running statistics are copied."""
    for weights, newer in zip(target.parameters(), source.parameters(), strict=True):
        weights.view(len(tau), -1).lerp_(newer.view(len(tau), -1), tau)
    for statistic, latest in zip(target.buffers(), source.buffers(), strict=True):
        statistic.copy_(latest)


@torch.no_grad()
def hard_update(target: torch.nn.Module, source: torch.nn.Module) -> None:
    for values, newer in zip(target.state_dict().values(), source.state_dict().values(), strict=True):
        values.copy_(newer)


@contextmanager
def frozen(module: torch.nn.Module) -> Iterator[None]:
    """Within this, gradients pass through the module to its inputs, and it learns nothing."""
    learning = [weights for weights in module.parameters() if weights.requires_grad]
    for weights in learning:
        weights.requires_grad_(False)
    try:
        yield
    finally:
        for weights in learning:
            weights.requires_grad_(True)
