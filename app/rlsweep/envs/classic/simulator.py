"""Steps a batch of one classic control task in compiled code.

A task is a module with `ID`, the bounds `START_LOW` and `START_HIGH` of its uniform start state, and two helpers:
`advance(state, action) -> (reward, terminated)`, which changes one state in place, and `observe(state, out)`.
"""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Literal

import gymnasium
import numpy as np

from rlsweep.envs.adapters.gymnasium_settings import Gymnasium
from rlsweep.envs.interface import Environment, Step
from rlsweep.envs.physics import PhysicsEnvs
from rlsweep.envs.spaces import Spaces
from rlsweep.jit import kernel
from rlsweep.streams import next_uniform


def _task(name: str) -> ModuleType:
    return importlib.import_module(f"rlsweep.envs.classic.{name}")


@functools.cache
def _compile(name: str) -> tuple[Callable[..., None], Callable[..., None]]:
    task = _task(name)
    advance, observe, low, high = task.advance, task.observe, task.START_LOW, task.START_HIGH
    time_limit = gymnasium.spec(task.ID).max_episode_steps

    def step(
        state: np.ndarray,
        action: np.ndarray,
        length: np.ndarray,
        reward: np.ndarray,
        terminated: np.ndarray,
        truncated: np.ndarray,
        observation: np.ndarray,
    ) -> None:
        for at in np.ndindex(length.shape):
            reward[at], terminated[at] = advance(state[at], action[at][0])
            truncated[at] = length[at] + 1 >= time_limit
            observe(state[at], observation[at])

    def restart(state: np.ndarray, length: np.ndarray, positions: np.ndarray, observation: np.ndarray) -> None:
        for run, env in np.ndindex(length.shape):
            if length[run, env] == 0:
                for index in range(len(low)):
                    state[run, env, index] = low[index] + (high[index] - low[index]) * next_uniform(positions[run], env)
                observe(state[run, env], observation[run, env])

    step.__qualname__, restart.__qualname__ = f"step_{name}", f"restart_{name}"  # a cache file each
    return kernel(step), kernel(restart)


@dataclass(frozen=True)
class ClassicControl(Environment):
    name: Literal["acrobot", "cartpole", "mountain_car", "pendulum"]

    def spaces(self) -> Spaces:
        original = gymnasium.make(_task(self.name).ID)
        return Spaces(original.observation_space, original.action_space)

    @property
    def for_filming(self) -> Gymnasium:
        return Gymnasium(self.name, _task(self.name).ID, {}, ()).for_filming

    def make(self, runs: int, copies: int, threads: int) -> ClassicEnvs:
        return ClassicEnvs(self, runs, copies)


class ClassicEnvs(PhysicsEnvs):
    def __init__(self, environment: ClassicControl, runs: int, copies: int) -> None:
        super().__init__(runs, copies, len(_task(environment.name).START_LOW))
        self._step, self._restart = _compile(environment.name)
        self.observation = np.zeros((runs, copies, *environment.spaces().observation_shape), np.float32)

    def _start_new_episodes(self) -> None:
        self.observation = self.observation.copy()
        self._restart(self.physics, self.episodes.length, self._chance, self.observation)

    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        shape = self.episodes.length.shape
        reward, terminated, truncated = np.empty(shape), np.empty(shape, bool), np.empty(shape, bool)
        self.observation = np.empty_like(self.observation)
        self._step(self.physics, action, self.episodes.length, reward, terminated, truncated, self.observation)
        return self._conclude(reward, terminated, truncated)

    def close(self) -> None:
        pass
