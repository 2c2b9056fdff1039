"""Playing a policy to fill a replay."""

import numpy as np

from rlsweep.envs import Envs, Spaces
from rlsweep.experience.replay import Replay
from rlsweep.nn import Backend, QNetwork, SoftActor
from rlsweep.state import REPLAY, State, combine
from rlsweep.streams import Streams


class Explorer:
    def __init__(
        self, envs: Envs, spaces: Spaces, replay_size: int, persistence: float, streams: Streams, backend: Backend
    ) -> None:
        """The last action is repeated with chance persistence * epsilon (after Dabney et al. 2021)."""
        self.envs, self._spaces, self._streams = envs, spaces, streams
        self.replay = Replay(spaces, replay_size, envs.observation, backend)
        self._has_played = False
        self._persistence, self._action = persistence, np.zeros((*envs.observation.shape[:2], 1), np.int64)

    @property
    def steps(self) -> int:
        return self.envs.episodes.steps

    @property
    def state(self) -> State:
        return {"action": self._action, **combine(envs=self.envs, streams=self._streams, **{REPLAY: self.replay})}

    def play(self, policy: QNetwork | SoftActor, epsilon: np.ndarray | float, steps: int) -> np.ndarray:
        """`steps` steps of each copy. Returns the `EPISODE` records."""
        if not self._has_played:  # after a restart, a saved replay may end in another episode
            self.replay.begin(self.envs.observation)
            self._has_played = True
        for _ in range(steps):
            policy.prepare.learn(self.envs.observation)
            action = policy.explore(self.envs.observation, epsilon, self._streams)
            if self._persistence:
                repeats = self._streams.uniform(*action.shape[1:]) < self._persistence * epsilon
                if self._spaces.mask:
                    repeats &= np.take_along_axis(self._spaces.allowed(self.envs.observation), self._action, 2)
                action = self._action[:] = np.where(repeats, self._action, action)
            step = self.envs.step(action)
            self.replay.add(action, step, self.envs.observation)
        return self.envs.episodes.drain()


def random_states(envs: Envs, policy: QNetwork, count: int, streams: Streams) -> np.ndarray:
    """The first `count` observations of random play, [runs, count, ...]. Closes the envs."""
    runs, copies, *shape = envs.observation.shape
    states = np.empty((runs, count, *shape), envs.observation.dtype)
    for start in range(0, count, copies):
        states[:, start : start + copies] = envs.observation[:, : count - start]
        envs.step(policy.explore(envs.observation, 1.0, streams))
    envs.close()
    return states
