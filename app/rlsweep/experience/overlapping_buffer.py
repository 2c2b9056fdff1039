"""The latest steps of epsilon-greedy play, of which each update sees some old ones again."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv
from torch import Tensor

from rlsweep.envs import Envs
from rlsweep.experience.reward_scaler import RewardUnit
from rlsweep.nn import Backend, QNetwork
from rlsweep.state import State, combine
from rlsweep.streams import Streams

_BOLDNESS = 1.25, 5.625  # a Beta distribution: most episodes explore little, and a few a lot


class Window(NamedTuple):
    """The first two are [runs, samples, ...], and the rest [runs, steps, rows]."""

    inputs: Tensor
    action: Tensor
    reward: Tensor
    next_value: Tensor
    """The expected Q of what a step led to, under the policy of that time. 0 after a termination."""
    continues: Tensor
    """1 where the next step follows on from this one, 0 where an episode or the window ends."""
    idle: Tensor | None = None


class OverlappingBuffer:
    def __init__(
        self,
        envs: Envs,
        policy: QNetwork,
        most: int,
        kept: int,
        normalise_rewards: bool,
        streams: Streams,
        backend: Backend,
    ) -> None:
        self.envs, self._policy, self._kept, self._streams, self._backend = envs, policy, kept, streams, backend
        runs, rows, *features = envs.observation.shape
        shape = runs, most, rows
        self._columns = {
            "observation": np.zeros((*shape, *features), envs.observation.dtype),
            "action": np.zeros((*shape, 1), np.int64),
            "reward": np.zeros(shape, np.float32),
            "next_value": np.zeros(shape, np.float32),
            "ended": np.zeros(shape, bool),
        }
        self._idle = np.zeros(shape, bool)  # an environment that idles cannot be saved
        self._is_full, self._unit = np.zeros(runs, bool), RewardUnit(runs) if normalise_rewards else None
        self._boldness = np.empty((runs, rows))
        self._draw_boldness(np.ones((runs, rows), bool))
        self._estimate = backend.on_arrays(self._q_of)

    @property
    def state(self) -> State:
        held = {**self._columns, "is_full": self._is_full} if self.envs.resumable else {}
        return {
            **held,
            "boldness": self._boldness,
            **combine(envs=self.envs, streams=self._streams, reward_unit=self._unit),
        }

    def _draw_boldness(self, where: np.ndarray) -> None:
        self._boldness[where] = betaincinv(*_BOLDNESS, self._streams.uniform(where.shape[1])[where])

    def _q_of(self, inputs: Tensor) -> tuple[Tensor]:
        return (self._policy.values(inputs),)

    def _q(self, observation: np.ndarray) -> np.ndarray:
        return self._estimate(self._policy.prepare.on_host(observation))[0]

    def _expected(self, q: np.ndarray, epsilon: np.ndarray) -> np.ndarray:
        """Of Q under the epsilon-greedy policy."""
        average = self._backend.array(self._policy.average(self._backend.tensor(q)))
        return (1 - epsilon) * q.max(2) + epsilon * average

    def refill(self, exploration: float) -> tuple[Window, np.ndarray]:
        """Keep the newest steps, and play until it is full. An episode's epsilon is its share of `exploration`."""
        envs, policy, first = self.envs, self._policy, self._kept * self._is_full[0]
        observation, action, reward, next_value, ended = self._columns.values()
        most, rows = reward.shape[1:]
        for column in *self._columns.values(), self._idle:
            column[:, :first] = column[:, most - first :]
        self._is_full[:] = True

        q, epsilon, played = self._q(envs.observation), exploration * self._boldness, []
        for index, draws in enumerate(self._streams.uniform(most - first, rows, 2).swapaxes(0, 1), first):
            observation[:, index], chosen = envs.observation, q.argmax(2, keepdims=True)
            if np.count_nonzero(at_random := draws[:, :, 0] < epsilon):
                chosen[at_random] = policy.spaces.random_actions(draws[:, :, 1:], envs.observation)[at_random]
            step = envs.step(chosen)
            played.append((q := self._q(step.final_observation), epsilon, step.terminated))
            action[:, index], reward[:, index], ended[:, index] = chosen, step.reward, step.terminated | step.truncated
            self._idle[:, index] = False if step.idle is None else step.idle
            if np.count_nonzero(ended[:, index]):
                self._draw_boldness(ended[:, index])
                q, epsilon = self._q(envs.observation), exploration * self._boldness
        next_q, epsilons, terminated = (np.concatenate(column, 1) for column in zip(*played, strict=True))
        next_value[:, first:] = np.where(terminated, 0, self._expected(next_q, epsilons)).reshape(len(q), -1, rows)

        samples = observation.reshape(len(observation), most * rows, *observation.shape[3:])
        inputs, continues = policy.prepare(samples), (~ended).astype(np.float32)
        policy.prepare.learn(np.ascontiguousarray(samples[:, first * rows :]))
        continues[:, -1] = 0
        if self._unit:
            self._unit.add(*(x[:, first:].reshape(len(x), -1).copy() for x in (reward, ended)))
            reward = reward / self._unit.value[:, :, None]
        columns = action.reshape(len(action), -1, 1), reward, next_value, continues, *[self._idle] * policy.spaces.idles
        return Window(inputs, *map(self._backend.tensor, columns)), envs.episodes.drain()
