"""Filling rollouts, wherever the environments are played."""

import numpy as np

from rlsweep.experience.reward_scaler import RewardScaler
from rlsweep.experience.rollout import Rollout
from rlsweep.experience.rollout_worker import Sampler
from rlsweep.nn import ActorCritic, Backend, Decisions
from rlsweep.state import State, combine
from rlsweep.streams import Streams


class RolloutCollector:
    """All that depends on more than one copy of the environment happens here, so it does not matter who plays which.

    That is why observation statistics change between rollouts, and not within one.
    """

    def __init__(
        self,
        sampler: Sampler,
        policy: ActorCritic,
        shape: tuple[int, int],
        scaler: RewardScaler | None,
        streams: Streams,
        backend: Backend,
    ) -> None:
        """A rollout's `shape` is its steps and its rows."""
        self._sampler, self._policy, self._shape, self._streams, self._backend = (
            sampler,
            policy,
            shape,
            streams,
            backend,
        )
        self._scaler = scaler

    @property
    def state(self) -> State:
        return {**self._sampler.state, **combine(streams=self._streams, scaler=self._scaler)}

    def collect(self) -> tuple[Rollout, np.ndarray]:
        """The next rollout under the policy's present weights, and its `EPISODE` records."""
        policy, tensor, first = self._policy, self._backend.tensor, not self._sampler.steps
        played = self._sampler.play(policy.distribution.noise(self._streams, *self._shape).swapaxes(0, 1).copy())
        observation, action = (x.reshape(len(x), -1, *x.shape[3:]) for x in (played.observation, played.action))
        inputs = policy.prepare(observation)
        policy.prepare.learn(observation)
        if first:  # played blind, as there were no statistics yet
            inputs = policy.prepare(observation)

        ended = played.terminated | played.truncated
        if self._scaler:
            self._scaler.scale(played.reward, ended, played.idle)
        continues = ~ended
        continues[:, -1] = False
        played.final_value[continues | played.terminated] = 0
        restart, memory = (tensor(ended).flatten(1), tensor(played.memory)) if played.memory.size else (None, None)
        columns = map(tensor, (played.reward, continues.astype(np.float32), played.final_value))
        idle = tensor(played.idle).flatten(1) if played.idle.size else None
        return Rollout(Decisions(inputs, tensor(action), restart, memory, idle), *columns), played.episodes
