"""Keeping score: whole episodes, in the environment's own reward."""

import numpy as np

from rlsweep.jit import kernel
from rlsweep.state import State

EPISODE = np.dtype(
    [("run", "i8"), ("env", "i8"), ("step", "i8"), ("score", "f8"), ("length", "i8"), ("truncated", "i8")]
)
"""A finished episode. `step` counts the agent steps that its run had taken by then."""


@kernel
def _tally(
    reward: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    steps: np.ndarray,
    score: np.ndarray,
    length: np.ndarray,
    finished: np.ndarray,
    count: int,
) -> int:
    for run in range(len(steps)):
        steps[run] += score.shape[1]
        for env in range(score.shape[1]):
            score[run, env] += reward[run, env]
            length[run, env] += 1
            if terminated[run, env] or truncated[run, env]:
                finished[count, 0], finished[count, 1], finished[count, 2] = run, env, steps[run]
                finished[count, 3] = np.float64(score[run, env]).view(np.int64)
                finished[count, 4], finished[count, 5] = length[run, env], not terminated[run, env]
                score[run, env] = length[run, env] = 0
                count += 1
    return count


class EpisodeTally:
    def __init__(self, runs: int, copies: int) -> None:
        self.steps = np.zeros(runs, np.int64)
        self.score = np.zeros((runs, copies))
        self.length = np.zeros((runs, copies), np.int64)
        # Plain integers, because numba is slow to accept a structured array.
        self._finished = np.empty((2 * runs * copies, EPISODE.itemsize // 8), np.int64)
        self._count = 0

    @property
    def state(self) -> State:
        return {"steps": self.steps, "score": self.score, "length": self.length}

    def restart(self) -> None:
        self.score[:] = self.length[:] = self._count = 0

    def add(self, reward: np.ndarray, terminated: np.ndarray, truncated: np.ndarray) -> None:
        """Count one step of every copy. The reward is float64."""
        if self._count + self.score.size > len(self._finished):
            self._finished = np.concatenate([self._finished, self._finished])
        self._count = _tally(
            reward, terminated, truncated, self.steps, self.score, self.length, self._finished, self._count
        )

    def drain(self) -> np.ndarray:
        """The episodes that finished since the last call, as `EPISODE` records."""
        count, self._count = self._count, 0
        return self._finished[:count].flatten().view(EPISODE)
