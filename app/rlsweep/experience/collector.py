"""Playing a policy to fill rollouts."""

from typing import Protocol

import numpy as np
import torch

from rlsweep.envs import Envs
from rlsweep.experience.reward_scaler import RewardScaler
from rlsweep.experience.rollout import Rollout
from rlsweep.nn import ActorCritic, Backend, Decisions
from rlsweep.state import State, combine
from rlsweep.streams import Streams


class Collector(Protocol):
    @property
    def steps(self) -> int:
        """Agent steps that each run has taken."""

    @property
    def faults(self) -> dict[int, BaseException]: ...

    @property
    def state(self) -> State: ...

    def collect(self) -> tuple[Rollout, np.ndarray]:
        """The next rollout under the policy's present weights, and the episodes that finished in it."""

    def close(self) -> None: ...


class LocalCollector:
    """Steps the environments in this process."""

    def __init__(
        self, envs: Envs, policy: ActorCritic, length: int, gamma: np.ndarray | None, streams: Streams, backend: Backend
    ) -> None:
        """Rewards are normalised if `gamma` [runs] is given."""
        self._envs, self._policy, self._length, self._streams, self._backend = envs, policy, length, streams, backend
        self._runs, self._copies = envs.observation.shape[:2]
        self._scaler = None if gamma is None else RewardScaler(gamma, self._copies)
        self._memory = policy.blank_memory(self._copies)

    @property
    def steps(self) -> int:
        return int(self._envs.episodes.steps[0])

    @property
    def faults(self) -> dict[int, BaseException]:
        return self._envs.faults

    @property
    def state(self) -> State:
        memory = {"memory": self._memory} if self._memory is not None and self._envs.resumable else {}
        return {**combine(envs=self._envs, streams=self._streams, scaler=self._scaler), **memory}

    @torch.no_grad()
    def collect(self) -> tuple[Rollout, np.ndarray]:
        envs, policy, backend = self._envs, self._policy, self._backend
        distribution = policy.distribution
        shape = self._runs, self._length, self._copies
        reward, bootstrap = np.empty(shape, np.float32), np.zeros(shape, np.float32)
        terminated, truncated = np.empty(shape, bool), np.empty(shape, bool)
        noises = backend.tensor(distribution.noise(self._streams, *shape[1:]).swapaxes(0, 1).copy())
        first_memory = memory = self._memory
        inputs, actions = [], []

        for index, noise in enumerate(noises.unbind()):
            policy.prepare.learn(envs.observation)
            inputs.append(policy.prepare(envs.observation))
            action, memory = policy.choose(inputs[-1], memory, noise)
            actions.append(action)
            step = envs.step(distribution.make_valid(backend.array(action)))
            reward[:, index], terminated[:, index], truncated[:, index] = step.reward, step.terminated, step.truncated
            if index == self._length - 1 or np.count_nonzero(step.truncated):
                bootstrap[:, index] = backend.array(policy.value(policy.prepare(step.final_observation), memory))
            if memory is not None:
                memory = memory.masked_fill(backend.tensor(step.terminated | step.truncated).unsqueeze(2), 0)

        self._memory = memory
        ended = terminated | truncated
        if self._scaler:
            self._scaler.scale(reward, ended)
        continues = ~ended
        continues[:, -1] = False
        bootstrap[continues | terminated] = 0
        restart = None if memory is None else backend.tensor(ended).flatten(1)
        decisions = Decisions(torch.cat(inputs, 1), torch.cat(actions, 1), restart, first_memory)
        tensors = map(backend.tensor, (reward, continues.astype(np.float32), bootstrap))
        return Rollout(decisions, *tensors), envs.episodes.drain()

    def close(self) -> None:
        self._envs.close()
