"""Playing a policy to fill a replay."""

import numpy as np

from rlsweep.envs import Envs, Spaces
from rlsweep.envs.parts import Packing
from rlsweep.experience.replay import Replay, Transitions
from rlsweep.experience.reward_scaler import RewardUnit
from rlsweep.nn import Backend, Exploring
from rlsweep.nn.normaliser import Normaliser
from rlsweep.state import REPLAY, State, combine
from rlsweep.streams import Streams


class ReplayCollector:
    def __init__(
        self,
        envs: Envs,
        spaces: Spaces,
        replay_size: int,
        unit: RewardUnit | None,
        persistence: float,
        streams: Streams,
        backend: Backend,
        packing: Packing | None = None,
    ) -> None:
        """The last action is repeated with chance persistence * epsilon (after Dabney et al. 2021)."""
        self.envs, self._spaces, self._streams = envs, spaces, streams
        self.replay = Replay(spaces, replay_size, envs.observation, backend, packing)
        self._unit = unit
        self._left_at: np.ndarray | None = None
        self._persistence, self._action = persistence, np.zeros((*envs.observation.shape[:2], 1), np.int64)
        if persistence and not spaces.choices:
            self._action = np.tile(spaces.centre_and_reach[0].astype(np.float32), self._action.shape)

    @property
    def state(self) -> State:
        parts = combine(envs=self.envs, streams=self._streams, reward_unit=self._unit, **{REPLAY: self.replay})
        return {"action": self._action, **parts}

    def sample(self, batch: int, gamma: np.ndarray, n_step: int, streams: Streams, prepare: Normaliser) -> Transitions:
        """From the replay, with rewards in their present unit."""
        return self.replay.sample(batch, gamma, n_step, streams, prepare, self._unit.value if self._unit else None)

    def play(self, policy: Exploring, epsilon: np.ndarray | float, steps: int) -> np.ndarray:
        """`steps` steps of each copy. Returns the `EPISODE` records."""
        if self.envs.observation is not self._left_at:  # as after a restart, the replay may end in another episode
            self.replay.begin(self.envs.observation)
        may_repeat = self._persistence and (epsilon if isinstance(epsilon, float) else np.count_nonzero(epsilon))
        for _ in range(steps):
            policy.prepare.learn(self.envs.observation)
            action = policy.explore(self.envs.observation, epsilon, self._streams)
            if may_repeat:
                repeats = self._streams.uniform(action.shape[1], 1) < self._persistence * epsilon
                if self._spaces.mask:
                    repeats &= np.take_along_axis(self._spaces.allowed(self.envs.observation), self._action, 2)
                action = self._action[:] = np.where(repeats, self._action, action)
            step = self.envs.step(action)
            self.replay.add(action, step, self.envs.observation)
            if self._unit:
                self._unit.add(step.reward, step.terminated | step.truncated)
        self._left_at = self.envs.observation
        return self.envs.episodes.drain()


def random_states(envs: Envs, policy: Exploring, count: int, streams: Streams) -> np.ndarray:
    """The first `count` observations of random play, [runs, count, ...]. Closes the envs."""
    runs, copies, *shape = envs.observation.shape
    states = np.empty((runs, count, *shape), envs.observation.dtype)
    for start in range(0, count, copies):
        states[:, start : start + copies] = envs.observation[:, : count - start]
        envs.step(policy.explore(envs.observation, 1.0, streams))
    envs.close()
    return states
