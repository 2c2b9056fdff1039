"""What a trainer is given, and what it gives back."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from torch import Tensor

from rlsweep import envs, nn
from rlsweep.errors import UsageError
from rlsweep.parallel.actors import Cluster
from rlsweep.settings import per_run_names
from rlsweep.state import State
from rlsweep.streams import Streams


@dataclass(frozen=True)
class Group[Settings]:
    """Runs that train as one program. Their settings differ only in fields marked `PerRun`."""

    runs: Sequence[Settings]
    seeds: Sequence[int]
    environment: envs.Environment
    spaces: envs.Spaces
    network: nn.Network
    backend: nn.Backend
    total_steps: int
    first_step: int = 0
    cluster: Cluster | None = None
    """The actors that play for a trainer whose settings have `takes_actors`."""
    start: Sequence[State] = ()
    """With `init_from`, each run's rows of a trained policy. They are put into `Trainer.policy` once it is built."""

    @cached_property
    def settings(self) -> Settings:
        """For the fields that all runs share. Reading one in which they differ raises, and they then train apart."""
        differing = self.differing
        if not differing:
            return self.runs[0]
        shared, kind = copy.copy(self.runs[0]), type(self.runs[0])
        for name in differing:
            vars(shared).pop(name, None)
        guarded = type(kind.__name__, (kind,), {"__slots__": (), **{name: _refusing(name) for name in differing}})
        object.__setattr__(shared, "__class__", guarded)
        return shared

    @property
    def differing(self) -> list[str]:
        """The settings that are not the same for all runs."""
        kind: type = self.runs[0].__class__
        names = sorted(per_run_names(kind))
        return [name for name in names if any(getattr(run, name) != getattr(self.runs[0], name) for run in self.runs)]

    def per_run(self, name: str) -> Tensor:
        """A setting as [runs, 1]."""
        return self.backend.tensor(self.per_run_array(name)[:, None])

    def per_run_array(self, name: str) -> np.ndarray:
        """A setting as [runs], on the host."""
        return np.array([getattr(run, name) for run in self.runs], np.float32)

    def streams(self, purpose: str) -> Streams:
        return Streams(self.seeds, purpose, self.first_step)

    def start_envs(self, copies: int, streams: Streams | None = None) -> envs.Envs:
        started = self.environment.make(len(self.runs), copies, self.backend.threads)
        started.reset(streams or self.streams("envs"))
        return started


def _refusing(name: str) -> property:
    def refuse(_: object) -> None:
        raise UsageError(f'group.settings.{name} differs between the runs; read it with group.per_run("{name}")')

    return property(refuse)


class Outcome(NamedTuple):
    steps: int
    """Agent steps that each run has taken in all."""
    episodes: np.ndarray
    """Those that finished in this piece of work, as `envs.EPISODE` records."""
    metrics: Mapping[str, Tensor | np.ndarray]
    """Each [runs, ...]; a run's mean is logged, under train/ unless the name has a prefix of its own.
    A run with a value that is not finite has diverged."""
    faults: Mapping[int, BaseException]
    """Runs whose environment has failed."""
    diagnose: Callable[[], Mapping[str, Tensor | np.ndarray]] = dict
    """More metrics, worked out only when a row is logged. NaN means that a run has no value yet."""


class Trainer(Protocol):
    """Built from a `Group`. Its class names its settings dataclass as `Settings`: see `protocols.py`."""

    @staticmethod
    def new_policy(group: Group[Any]) -> nn.Policy:
        """An untrained one, which a saved agent can be loaded into."""

    @property
    def policy(self) -> nn.Policy: ...

    @property
    def state(self) -> State:
        """Everything needed to carry on, the policy included."""

    def step(self) -> Outcome:
        """Do one bounded piece of work."""

    def close(self) -> None: ...
