"""What a trainer is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from rlsweep import envs, experience, nn
from rlsweep.state import State
from rlsweep.streams import Streams

if TYPE_CHECKING:
    from torch import Tensor

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Group(Generic[Settings]):
    """Runs that train as one program. Their settings differ only in fields marked `PerRun`."""

    runs: Sequence[Settings]
    seeds: Sequence[int]
    environment: envs.Environment
    spaces: envs.Spaces
    network: nn.Network
    backend: nn.Backend
    total_steps: int
    first_step: int = 0
    cluster: experience.Cluster | None = None
    """The actors that play for a trainer whose settings have `takes_actors`."""

    @property
    def settings(self) -> Settings:
        """For the fields that all runs share."""
        return self.runs[0]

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
    diagnose: Callable[[], Mapping[str, np.ndarray]] = dict
    """More metrics, worked out only when a row is logged. NaN means that a run has no value yet."""


class Trainer(Protocol):
    """Built from a `Group`. Its class names its settings dataclass as `Settings`.

    The settings may define `check(spaces, network, total_steps)`, to refuse a pairing with a UsageError;
    `unused(spaces, network)`, the keys that would have no effect, each with the reason; and
    `memory_needed(spaces, network)`, the bytes that each large setting costs a run. With `spreads_over_cores` set,
    runs are not batched, and each may start as many processes as its backend has threads.
    """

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
