"""Playing an actor-critic for a stretch, in this process."""

from typing import NamedTuple, Protocol

import numpy as np

from rlsweep.envs import Envs
from rlsweep.nn import ActorCritic, Backend
from rlsweep.state import State, combine


class Trajectory(NamedTuple):
    """What happened, as it happened. The first seven are [runs, steps, rows, ...]."""

    observation: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    final_value: np.ndarray
    """Of what a step led to. Known at least for the last step and after a truncation."""
    idle: np.ndarray
    """It has no rows if the environment never idles."""
    memory: np.ndarray
    """[runs, rows, size] before the first step; the size is 0 for a policy without memory."""
    episodes: np.ndarray


class Sampler(Protocol):
    """Whatever samples from all of a group's environments: one `RolloutWorker`, or `Actors` that have a share each."""

    @property
    def steps(self) -> int:
        """Agent steps that each run has taken."""

    @property
    def faults(self) -> dict[int, BaseException]: ...

    @property
    def state(self) -> State: ...

    def play(self, noise: np.ndarray) -> Trajectory:
        """With the policy's present weights, a step for each noise [steps, runs, rows, ...]."""

    def close(self) -> None: ...


class RolloutWorker:
    def __init__(self, envs: Envs, policy: ActorCritic, backend: Backend) -> None:
        self._envs, self._policy = envs, policy
        memory = policy.blank_memory(envs.observation.shape[1])
        self._memory = None if memory is None else backend.array(memory)
        self.faults, self._left_at = envs.faults, envs.observation

    @property
    def steps(self) -> int:
        return self._envs.episodes.steps

    @property
    def state(self) -> State:
        memory = {"memory": self._memory} if self._memory is not None and self._envs.resumable else {}
        return {**combine(envs=self._envs), **memory}

    def play(self, noise: np.ndarray) -> Trajectory:
        envs, policy, prepare, memory = self._envs, self._policy, self._policy.prepare.on_host, self._memory
        if memory is not None and envs.observation is not self._left_at:
            memory[:] = 0
        length, runs, rows = noise.shape[:3]
        shape = runs, length, rows
        observation = np.empty(shape + envs.observation.shape[2:], envs.observation.dtype)
        reward, final_value = np.empty(shape, np.float32), np.zeros(shape, np.float32)
        terminated, truncated = np.empty(shape, bool), np.empty(shape, bool)
        first_memory = np.empty((runs, rows, 0), np.float32) if memory is None else memory
        actions, idle = [], np.zeros((runs, length, rows * policy.spaces.idles), bool)

        for index, own_noise in enumerate(noise):
            observation[:, index] = envs.observation
            action, memory = policy.choose(prepare(envs.observation), memory, own_noise)
            actions.append(action)
            step = envs.step(policy.spaces.from_unit(action))
            reward[:, index], terminated[:, index], truncated[:, index] = step.reward, step.terminated, step.truncated
            if step.idle is not None:
                idle[:, index] = step.idle
            if index == length - 1 or np.count_nonzero(step.truncated):
                (final_value[:, index],) = policy.value(prepare(step.final_observation), memory)
            if memory is not None:
                memory[step.terminated | step.truncated] = 0

        self._memory, self._left_at = memory, envs.observation
        taken = np.concatenate(actions, 1).reshape(*shape, -1)
        return Trajectory(
            observation, taken, reward, terminated, truncated, final_value, idle, first_memory, envs.episodes.drain()
        )

    def close(self) -> None:
        self._envs.close()
