"""One job's config, as frozen plain objects."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from rlsweep import envs, nn
from rlsweep.settings import Count, Natural, Positive, per_run_names

_spaces: dict[str, envs.Spaces] = {}


@dataclass(frozen=True)
class Hardware:
    device: Literal["cpu", "cuda"]
    cores: Count | None
    tuned: bool
    cuda_graphs: bool
    precision: Literal["auto", "fp32", "bf16"]


@dataclass(frozen=True)
class Evaluation:
    times: Count
    episodes: Count
    sample_actions: bool
    max_episode_steps: Count


@dataclass(frozen=True)
class EpisodePlot:
    every: Count | None
    episodes: Count


@dataclass(frozen=True)
class TopLevel:
    seed: Natural
    total_steps: Count
    name: str
    runs_dir: str
    log_every: Count | None
    checkpoint_seconds: Positive


@dataclass(frozen=True)
class Job(TopLevel):
    trainer: str
    """The `_target_` of the algorithm."""
    algorithm: Any
    """That trainer's `Settings`."""
    environment_target: str
    environment: envs.Environment
    network: nn.Network
    hardware: Hardware
    evaluation: Evaluation
    episode_plot: EpisodePlot

    @property
    def convolutional(self) -> bool:
        return self.network.convolutional(self.spaces)

    @property
    def spreads_over_cores(self) -> bool:
        return getattr(self.algorithm, "spreads_over_cores", False)

    @property
    def spaces(self) -> envs.Spaces:
        """Looked up once for each environment, as that may mean starting one."""
        if repr(self.environment) not in _spaces:
            _spaces[repr(self.environment)] = self.environment.spaces()
        return _spaces[repr(self.environment)]

    @property
    def memory_needed(self) -> dict[str, int]:
        """Bytes for one run, by the algorithm setting that asks for them."""
        return self.algorithm.memory_needed(self.spaces) if hasattr(self.algorithm, "memory_needed") else {}

    @property
    def group_key(self) -> str:
        """The same for jobs that can train as one program."""
        per_run = per_run_names(self.algorithm.__class__)
        shared = {name: value for name, value in vars(self.algorithm).items() if name not in per_run}
        return repr(dataclasses.replace(self, seed=0, name="", algorithm=shared))


class Placement(NamedTuple):
    """Where a group trains."""

    device: str
    threads: int


class Progress(NamedTuple):
    step: int
    mean_return: float | None
    """Over the group's latest training episodes."""
