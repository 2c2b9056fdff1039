"""What the simulators share whose whole state is a vector of numbers for each copy."""

from abc import abstractmethod

import numpy as np

from rlsweep.envs.episodes import EpisodeTally
from rlsweep.envs.interface import Envs, Step
from rlsweep.state import State, combine
from rlsweep.streams import Streams


class PhysicsEnvs(Envs):
    resumable = True

    def __init__(self, runs: int, copies: int, size: int) -> None:
        self.physics = np.zeros((runs, copies, size))
        self.episodes = EpisodeTally(runs, copies)
        self.faults: dict[int, BaseException] = {}

    @property
    def state(self) -> State:
        own = {"physics": self.physics, "observation": self.observation, "chance": self._chance}
        return {**own, **combine(episodes=self.episodes)}

    def reset(self, streams: Streams) -> None:
        self._chance = streams.split(self.physics.shape[1])
        self.episodes.restart()
        self._start_new_episodes()

    def _conclude(self, reward: np.ndarray, terminated: np.ndarray, truncated: np.ndarray) -> Step:
        """End a step that has replaced `observation`. The reward is float64."""
        step = Step(reward.astype(np.float32), terminated, truncated, self.observation)
        self.episodes.add(reward, terminated, truncated)
        if np.count_nonzero(self.episodes.length) < reward.size:
            self._start_new_episodes()
        return step

    @abstractmethod
    def _start_new_episodes(self) -> None:
        """Draw a start for each copy whose episode has no length yet, and replace `observation`."""
