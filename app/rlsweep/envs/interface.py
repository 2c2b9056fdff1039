"""What every environment looks like to a trainer."""

from abc import ABC, abstractmethod
from contextlib import closing
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from rlsweep.envs.episodes import EpisodeTally
from rlsweep.envs.spaces import Spaces
from rlsweep.errors import UsageError, suggest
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
    idle: np.ndarray | None = None
    """The action had no effect, as the agent was absent or the step only reset. Such a row counts as terminated, and
    nothing may be learned from it."""


class Envs(ABC):
    """Some copies of one environment for each run of a group. Each agent of a copy has a row of the batch."""

    observation: np.ndarray
    """What to act on next: [runs, rows, *spaces.observation_shape]. Replaced at each step, never overwritten.
    If it is replaced between two steps, the episodes were abandoned and new ones have begun."""
    episodes: EpisodeTally
    faults: dict[int, BaseException]
    """Why a run's copies stopped working. The other runs go on."""
    resumable: bool
    """Whether `state` holds the episodes in progress. If not, they start afresh after a restart."""

    @property
    @abstractmethod
    def state(self) -> State:
        """Each array has the copies, or their rows, as its second axis."""

    @abstractmethod
    def reset(self, streams: Streams) -> None:
        """Start every episode anew. Each copy takes one draw, in order, which all its later chance comes from."""

    @abstractmethod
    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        """Apply action [runs, rows, spaces.action_size].

        The mask `wanted` is for playing one episode each: other copies may be skipped, and one that ends may stay so.
        """

    def picture(self) -> Any:
        """Of the first copy, if its settings came from `for_filming`."""
        raise NotImplementedError

    def cut_short(self, where: np.ndarray) -> None:  # noqa: B027
        """Record the readings of episodes that will not be played to their end."""

    @abstractmethod
    def close(self) -> None: ...


Isolation = Literal["none", "process", "exclusive"]
"""What a copy needs: nothing, a process of its own, or to be the only one that exists."""


class Traits(NamedTuple):
    isolation: Isolation = "none"
    in_turn: bool = False
    """Whether episodes must be played one after another, by a new copy, to be a fair sample."""
    takes_turns: bool = False
    """Whether that is known to be so, as each reset moves on to the next day or file."""
    notes: tuple[str, ...] = ()
    """What a user should know of how it is handled."""
    reset_steps: bool = False
    """Whether a reset takes a step, which is not counted. Runs then differ in their steps, and cannot be batched."""


class Environment(ABC):
    """An entry of the `environment` config group: a frozen dataclass of settings."""

    name: str
    bytes_a_copy: ClassVar[int] = 0
    """A rough figure for the memory check."""
    resumable: ClassVar[bool] = True
    """As for its `Envs`."""

    @abstractmethod
    def spaces(self) -> Spaces:
        """Raises UsageError if the environment cannot be made or used."""

    @abstractmethod
    def make(self, runs: int, copies: int, threads: int) -> Envs: ...

    def declared_spaces(self) -> Spaces:
        """The same spaces, without playing or checking anything, for loading an agent."""
        return self.spaces()

    def example_observation(self) -> np.ndarray:
        """Encoded, and from the start of an episode."""
        with closing(self.make(1, 1, 1)) as envs:
            envs.reset(Streams([0], "example"))
            return envs.observation[0, 0]

    def check_metric(self, name: str) -> None:
        """Raises UsageError if it is clear that its episodes do not have this reading."""
        if name not in self.spaces().readings:
            known = "return", "episode_length", *self.spaces().readings
            raise UsageError(f"{self.name} has no metric {name}. {suggest(name.removeprefix('info/'), known)}")

    @property
    def traits(self) -> Traits:
        return Traits()

    def with_kwargs(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        """The changes to its settings that `evaluation.kwargs` stands for."""
        return kwargs

    @property
    def for_evaluation(self) -> Environment:
        return self

    @property
    def for_filming(self) -> Environment | None:
        """Settings whose envs can give a `picture()`."""
        return None

    @property
    def rules(self) -> dict[str, Environment]:
        """Its own baselines, each as an environment that follows the rule whatever the actions are."""
        return {}
