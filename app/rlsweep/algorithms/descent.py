"""The settings of gradient descent, which every algorithm that uses it names alike."""

from dataclasses import dataclass
from typing import Any

import torch

from rlsweep import nn
from rlsweep.algorithms.interface import Group
from rlsweep.settings import Decay, PerRun, Positive


@dataclass(frozen=True)
class DescentSettings:
    learning_rate: PerRun[Positive]
    learning_rate_decay: Decay
    max_gradient_norm: PerRun[Positive]
    optimiser: nn.OptimiserName
    optimiser_epsilon: Positive


def optimiser_for(module: torch.nn.Module, group: Group[Any]) -> tuple[nn.Optimiser, nn.Schedule]:
    """An optimiser, and the schedule of its learning rate."""
    settings, limit = group.settings, group.per_run("max_gradient_norm")
    rate = nn.Schedule(group.per_run("learning_rate"), settings.learning_rate_decay)
    optimiser = nn.Optimiser(module, settings.optimiser, settings.optimiser_epsilon, rate.value, limit)
    return group.backend.fuse(optimiser), rate
