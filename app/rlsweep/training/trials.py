"""Training a job for a moment on a stand-in environment, and comparing what comes of it."""

import dataclasses
import time
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import torch
from torch import Tensor

from rlsweep.accelerate import TunedBackend
from rlsweep.algorithms.interface import Trainer
from rlsweep.algorithms.protocols import Shrinks, offers
from rlsweep.envs.stand_in import StandIn
from rlsweep.errors import UsageError
from rlsweep.nn import Backend
from rlsweep.state import State
from rlsweep.training.building import build_trainer
from rlsweep.training.job import Job

Rows = dict[str, Tensor]

_MOST_SECONDS = 10
_ROUNDING, _MOST_STRAYS = 0.05, 0.3


def rows_of(state: State, run: int) -> Rows:
    return {name: torch.as_tensor(value)[run].detach().cpu().clone() for name, value in state.items()}


def differing(first: Rows, second: Rows) -> list[str]:
    def same(one: Tensor, other: Tensor) -> bool:
        return one.shape == other.shape and bool(((one == other) | (one.isnan() & other.isnan())).all())

    return [name for name in first if name not in second or not same(first[name], second[name])]


class Trial(NamedTuple):
    """One run's state."""

    start: Rows
    end: Rows

    def far_from(self, other: Trial) -> list[str]:
        """What differs by more than rounding, as a share of how far it has moved.

        Adam magnifies the rounding of a gradient that should be 0, so a part is judged by most of its numbers.
        """
        parts: dict[str, list[Tensor]] = {}
        for name in (
            name for name, x in self.end.items() if x.is_floating_point() and x.shape == self.start[name].shape
        ):
            start, one, another = self.start[name], self.end[name], other.end[name]
            moved = torch.maximum((one - start).abs(), (another - start).abs())
            part = name.partition(".")[0]
            parts.setdefault(part, []).append(((one - another).abs() > _ROUNDING * moved)[moved > 0])
        return [part for part, strays in parts.items() if torch.cat(strays).float().mean() > _MOST_STRAYS]


def for_trials(job: Job, updates: int) -> Job:
    """Small, on a stand-in, and just long enough to change its weights so many times. Schedules run to their end."""
    stand_in = StandIn(job.environment.name, job.spaces, repr(job.environment))
    small = dataclasses.replace(
        job,
        algorithm=job.algorithm.shrunk() if offers(job.algorithm, Shrinks) else job.algorithm,
        environment=stand_in,
        evaluated_on=stand_in,
        hardware=dataclasses.replace(job.hardware, actors=None),
        total_steps=min(job.total_steps, 4000),
    )
    with closing(build_trainer([small], TunedBackend(record=False))) as trainer:
        changes, weights, seconds = 0, _weights(trainer), 0.0
        while changes < updates and seconds < _MOST_SECONDS:
            started, steps = time.monotonic(), trainer.step().steps
            changes += bool(differing(weights, weights := _weights(trainer)))
            seconds += min(1, time.monotonic() - started)  # a longer step has compiled something
    if not changes:
        raise UsageError(
            f"its policy had not changed after {steps:,} steps. If it has a long warm-up, give its settings a method "
            "shrunk() that returns them with a short one."
        )
    return dataclasses.replace(small, total_steps=int(steps))


def _weights(trainer: Trainer) -> Rows:
    return rows_of({name: x for name, x in trainer.policy.state.items() if not name.startswith("normaliser.")}, 0)


def train_until(trainer: Trainer, steps: int) -> int:
    """Returns the steps that it has taken."""
    while (outcome := trainer.step()).steps < steps:
        for error in outcome.faults.values():
            raise error
    return int(outcome.steps)


def trial(jobs: Sequence[Job], run: int = 0, backend: Backend | None = None) -> Trial:
    with closing(build_trainer(jobs, backend or TunedBackend(record=False))) as trainer:
        if wrong := [name for name, x in trainer.state.items() if torch.as_tensor(x).shape[:1] != (len(jobs),)]:
            raise UsageError(f"its state has {wrong[0]} without a run axis. Give it a row for each run")
        start = rows_of(trainer.state, run)
        train_until(trainer, jobs[0].total_steps)
        return Trial(start, rows_of(trainer.state, run))
