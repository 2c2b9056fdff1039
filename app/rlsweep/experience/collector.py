"""Filling rollouts, wherever the environments are played."""

import numpy as np

from rlsweep.experience.player import Players
from rlsweep.experience.reward_scaler import RewardScaler
from rlsweep.experience.rollout import Rollout
from rlsweep.nn import ActorCritic, Backend, Decisions
from rlsweep.state import State, combine
from rlsweep.streams import Streams


class Collector:
    """All that depends on more than one copy of the environment happens here, so it does not matter who plays which.

    That is why observation statistics change between rollouts, and not within one.
    """

    def __init__(
        self,
        players: Players,
        policy: ActorCritic,
        shape: tuple[int, int],
        scaler: RewardScaler | None,
        streams: Streams,
        backend: Backend,
    ) -> None:
        """A rollout's `shape` is its steps and its rows."""
        self.players, self._policy, self._shape, self._streams, self._backend = players, policy, shape, streams, backend
        self._scaler = scaler

    @property
    def state(self) -> State:
        return {**self.players.state, **combine(streams=self._streams, scaler=self._scaler)}

    def collect(self) -> tuple[Rollout, np.ndarray]:
        """The next rollout under the policy's present weights, and its `EPISODE` records."""
        policy, tensor, first = self._policy, self._backend.tensor, not self.players.steps
        trace = self.players.play(policy.distribution.noise(self._streams, *self._shape).swapaxes(0, 1).copy())
        observation, action = (x.reshape(len(x), -1, *x.shape[3:]) for x in (trace.observation, trace.action))
        inputs = policy.prepare(observation)
        policy.prepare.learn(observation)
        if first:  # played blind, as there were no statistics yet
            inputs = policy.prepare(observation)

        ended = trace.terminated | trace.truncated
        if self._scaler:
            self._scaler.scale(trace.reward, ended)
        continues = ~ended
        continues[:, -1] = False
        trace.final_value[continues | trace.terminated] = 0
        recurrence = (tensor(ended).flatten(1), tensor(trace.memory)) if trace.memory.size else (None, None)
        columns = map(tensor, (trace.reward, continues.astype(np.float32), trace.final_value))
        return Rollout(Decisions(inputs, tensor(action), *recurrence), *columns), trace.episodes
