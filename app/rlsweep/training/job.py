"""One job's config, as frozen plain objects."""

import dataclasses
import itertools
import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from rlsweep import envs, nn
from rlsweep.algorithms.protocols import EstimatesMemory, HasEnvs, HasWorkers, MaySpread, offers
from rlsweep.settings import Count, Finite, Natural, Positive, Processes, per_run_names
from rlsweep.store.objective import Objective

_WEIGHTS_WORTH_A_GPU = 500_000
_spaces: dict[str, envs.Spaces] = {}


@dataclass(frozen=True)
class Hardware:
    device: Literal["auto", "cpu", "cuda"]
    cores: Count | None
    tuned: bool
    precision: Literal["auto", "fp32", "bf16"]
    # Only hardware=distributed has these.
    actors: Processes | None = None
    interface: str | None = None
    actor_timeout: Positive | None = None
    # Only hardware=slurm has these.
    executor: Literal["slurm", "local"] | None = None
    partition: str | None = None
    minutes: Count | None = None
    memory_gb: Positive | None = None
    gpus: Natural | None = None
    tasks: Count | None = None
    sbatch: dict[str, Any] | None = None


@dataclass(frozen=True)
class Evaluation:
    times: Count
    episodes: Count
    sample_actions: bool
    max_episode_steps: Count | None
    kwargs: dict[str, Any]
    objective: str
    baselines: tuple[str, ...]


@dataclass(frozen=True)
class EpisodePlot:
    every: Count | None
    episodes: Count


@dataclass(frozen=True)
class Stop:
    score: Finite | None
    minutes: Positive | None
    every: Count | None


@dataclass(frozen=True)
class TopLevel:
    seed: Natural
    total_steps: Count
    name: str
    init_from: str | None
    runs_dir: str
    log_every: Count | None
    checkpoint_seconds: Positive
    keep_replay: bool | None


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
    stop: Stop
    evaluated_on: envs.Environment
    """The environment, with `evaluation.kwargs`."""

    @property
    def objective(self) -> Objective:
        return Objective.parse(self.evaluation.objective)

    @property
    def isolation(self) -> envs.Isolation:
        """The most that training or evaluation needs."""
        both = {self.environment.traits.isolation, self.evaluated_on.traits.isolation}
        return "exclusive" if "exclusive" in both else "process" if "process" in both else "none"

    @property
    def trains_alone(self) -> bool:
        """On a CPU, a convolutional network keeps the cores busy by itself. So may a user's module on images."""
        return self.network.takes_large_images(self.spaces)

    @property
    def spreads_over_cores(self) -> bool:
        return offers(self.algorithm, MaySpread) and self.algorithm.spreads_over_cores

    @property
    def workers(self) -> int:
        return self.algorithm.workers if offers(self.algorithm, HasWorkers) else 1

    @property
    def spaces(self) -> envs.Spaces:
        """Looked up once for each environment, as that may mean starting one."""
        if repr(self.environment) not in _spaces:
            _spaces[repr(self.environment)] = self.environment.spaces()
        return _spaces[repr(self.environment)]

    @property
    def memory_needed(self) -> dict[str, int]:
        """Bytes for one run, by the setting that asks for them."""
        settings, spaces = self.algorithm, self.spaces
        needs = settings.memory_needed(spaces, self.network) if offers(settings, EstimatesMemory) else {}
        copy = self.environment.bytes_a_copy + 4 * spaces.agents * spaces.observation_bytes
        needs["num_envs"] = needs.get("num_envs", 0) + (settings.num_envs if offers(settings, HasEnvs) else 0) * copy
        needs = {f"algorithm.{name}": size * self.workers for name, size in needs.items()}
        return {
            **needs,
            "evaluation.episodes": (1 if self.evaluated_on.traits.in_turn else self.evaluation.episodes) * copy,
            "network.hidden": 32 * self._dense_weights,
        }

    @property
    def _dense_weights(self) -> int:
        widths = itertools.pairwise([math.prod(self.spaces.observation_shape), *self.network.hidden])
        return 0 if self.network.has_convolutions(self.spaces) else sum(inputs * outputs for inputs, outputs in widths)

    @property
    def wants_gpu(self) -> bool:
        """A small network is faster on a CPU, where each call costs less. Worker processes always use the CPU."""
        large = self.spaces.pixels or self.trains_alone or self._dense_weights >= _WEIGHTS_WORTH_A_GPU
        asked = self.hardware.device == "cuda" or (
            self.hardware.device == "auto" and (large or bool(self.hardware.gpus))
        )
        return asked and not self.spreads_over_cores

    @property
    def processes(self) -> int:
        """That it keeps busy at least."""
        return self.hardware.actors or self.workers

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


class Notice(NamedTuple):
    """Something that a worker has to tell the user."""

    text: str


class Progress(NamedTuple):
    step: int
    mean_return: float | None
    """Over the group's latest training episodes."""
