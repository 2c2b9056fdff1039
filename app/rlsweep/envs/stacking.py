"""`environment.frames`: any environment, with its last few observations as one."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlsweep.envs.interface import Environment, Envs, Step, Traits
from rlsweep.envs.spaces import Spaces
from rlsweep.errors import UsageError
from rlsweep.state import State
from rlsweep.streams import Streams


def repeated(frame: np.ndarray, frames: int) -> np.ndarray:
    """The stack at the start of an episode. Frames and stacks are [runs, rows, ...]."""
    return np.concatenate([frame] * frames, 2)


def pushed(stack: np.ndarray, frame: np.ndarray, starting: np.ndarray | None = None) -> np.ndarray:
    """A new stack that ends in this frame. The rows that are `starting` an episode have nothing else."""
    new = np.concatenate([stack[:, :, frame.shape[2] :], frame], 2)
    if starting is not None and starting.any():
        new[starting] = repeated(frame[starting][None], stack.shape[2] // frame.shape[2])[0]
    return new


def with_frames(environment: Environment, frames: int) -> Environment:
    return Stacked(environment, frames) if frames > 1 else environment


def without_frames(environment: Environment) -> tuple[Environment, int]:
    return (environment.inner, environment.frames) if isinstance(environment, Stacked) else (environment, 1)


@dataclass(frozen=True)
class Stacked(Environment):
    inner: Environment
    frames: int

    def __post_init__(self) -> None:
        vars(self).update({name: getattr(self.inner, name) for name in ("name", "bytes_a_copy", "resumable")})

    def _stacked(self, spaces: Spaces) -> Spaces:
        if spaces.history > 1:
            raise UsageError(f"{self.name} stacks frames itself. Did you mean environment.history={self.frames}?")
        return spaces.stacked(self.frames)

    def spaces(self) -> Spaces:
        return self._stacked(self.inner.spaces())

    def declared_spaces(self) -> Spaces:
        return self._stacked(self.inner.declared_spaces())

    def make(self, runs: int, copies: int, threads: int) -> Envs:
        return _StackedEnvs(self.inner.make(runs, copies, threads), self.frames)

    def example_observation(self) -> np.ndarray:
        return repeated(self.inner.example_observation()[None, None], self.frames)[0, 0]

    def check_metric(self, name: str) -> None:
        self.inner.check_metric(name)

    @property
    def traits(self) -> Traits:
        return self.inner.traits

    @property
    def for_evaluation(self) -> Environment:
        return dataclasses.replace(self, inner=self.inner.for_evaluation)

    @property
    def for_filming(self) -> Environment | None:
        return (filmed := self.inner.for_filming) and dataclasses.replace(self, inner=filmed)

    @property
    def rules(self) -> dict[str, Environment]:
        return {name: dataclasses.replace(self, inner=rule) for name, rule in self.inner.rules.items()}


class _StackedEnvs(Envs):
    def __init__(self, inner: Envs, frames: int) -> None:
        self._inner, self._frames = inner, frames
        self.episodes, self.faults, self.resumable = inner.episodes, inner.faults, inner.resumable
        self._newest: np.ndarray | None = None

    @property
    def observation(self) -> np.ndarray:  # type: ignore[override]
        if self._inner.observation is not self._newest:  # new episodes have begun
            self._newest = self._inner.observation
            self._stack = repeated(self._newest, self._frames)
        return self._stack

    @property
    def state(self) -> State:
        return {**self._inner.state, **({"frames": self.observation} if self.resumable else {})}

    def reset(self, streams: Streams) -> None:
        self._inner.reset(streams)
        self._newest = None

    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        before, step = self.observation, self._inner.step(action, wanted)
        self._newest = self._inner.observation
        self._stack = pushed(before, self._newest, step.terminated | step.truncated)
        return step._replace(final_observation=pushed(before, step.final_observation))

    def cut_short(self, where: np.ndarray) -> None:
        self._inner.cut_short(where)

    def picture(self) -> Any:
        return self._inner.picture()

    def close(self) -> None:
        self._inner.close()
