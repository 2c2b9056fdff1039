"""What every environment looks like to a trainer."""

from typing import NamedTuple, Protocol

import numpy as np

from rlsweep.envs.episodes import EpisodeTally
from rlsweep.envs.spaces import Spaces
from rlsweep.state import State
from rlsweep.streams import Streams


class Step(NamedTuple):
    """Fresh arrays, each [runs, rows, ...]. An episode that ends is reset in the same step."""

    reward: np.ndarray
    """What the agent learns from, as float32. The environment's own score goes to `Envs.episodes`."""
    terminated: np.ndarray
    """The future is worth nothing. Wins if both flags are set."""
    truncated: np.ndarray
    """The episode was cut short, and its future is still worth something."""
    final_observation: np.ndarray
    """What the action led to, before any reset."""


class Envs(Protocol):
    """Some copies of one environment for each run of a group. Each agent of a copy has a row of the batch."""

    observation: np.ndarray
    """What to act on next: [runs, rows, *spaces.observation_shape]. Replaced at each step, never overwritten."""
    episodes: EpisodeTally
    faults: dict[int, BaseException]
    """Why a run's copies stopped working. The other runs go on."""
    resumable: bool
    """Whether `state` holds the episodes in progress. If not, they start afresh after a restart."""

    @property
    def state(self) -> State:
        """Each array has the copies, or their rows, as its second axis."""

    def reset(self, streams: Streams) -> None:
        """Start every episode anew. Each copy takes one draw, in order, which all its later chance comes from."""

    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        """Apply action [runs, rows, spaces.action_size]. Copies outside the mask `wanted` may be skipped."""

    def close(self) -> None: ...


class Environment(Protocol):
    """An entry of the `environment` config group: a frozen dataclass of settings.

    It may also have `bytes_a_copy`, a rough figure for the memory check; `for_evaluation`, the settings that
    evaluation plays in its place; `for_filming`, settings whose envs have a `picture()`; and
    `reference_scores(copies, streams)`, what some fixed policies score on the episodes that those streams start.
    """

    @property
    def name(self) -> str: ...

    def spaces(self) -> Spaces:
        """Raises UsageError if the environment cannot be made or used."""

    def make(self, runs: int, copies: int, threads: int) -> Envs: ...
