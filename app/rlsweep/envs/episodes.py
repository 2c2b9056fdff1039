"""Keeping score: whole episodes, in the environment's own reward."""

import numpy as np

from rlsweep.jit import kernel
from rlsweep.state import State

EPISODE = np.dtype(
    [
        (name, "f8" if name == "score" else "i8")
        for name in ("run", "env", "step", "score", "length", "truncated", "reading")
    ]
)
"""A finished episode. `step` counts the agent steps that its run had taken by then.

If `reading` is not 0, it is instead a value of the environment's own metric `Spaces.readings[reading - 1]`.
"""


@kernel
def _tally(
    reward: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    steps: np.ndarray,
    agents: int,
    score: np.ndarray,
    length: np.ndarray,
    finished: np.ndarray,
    count: int,
) -> int:
    for run, env in np.ndindex(score.shape):
        steps[run, env] += agents
        score[run, env] += reward[run, env]
        length[run, env] += 1
        if terminated[run, env] or truncated[run, env]:
            finished[count, 0], finished[count, 1], finished[count, 2] = run, env, steps[run, env] * score.shape[1]
            finished[count, 3] = np.float64(score[run, env]).view(np.int64)
            finished[count, 4], finished[count, 5], finished[count, 6] = length[run, env], not terminated[run, env], 0
            score[run, env] = length[run, env] = 0
            count += 1
    return count


def whole_episodes(records: np.ndarray) -> np.ndarray:
    return records[records["reading"] == 0]


class EpisodeTally:
    def __init__(self, runs: int, copies: int, agents: int = 1) -> None:
        self.score = np.zeros((runs, copies))
        self.length = np.zeros((runs, copies), np.int64)
        self._steps, self._agents = np.zeros((runs, copies), np.int64), agents
        # Plain integers, because numba is slow to accept a structured array.
        self._finished = np.empty((2 * runs * copies, EPISODE.itemsize // 8), np.int64)
        self._count = 0

    @property
    def steps(self) -> int:
        """Agent steps that each run has taken."""
        return int(self._steps[0, 0]) * self._steps.shape[1]

    @property
    def progress(self) -> State:
        """The state less the episodes in play, for environments that cannot be saved."""
        return {"episodes.steps": self._steps}

    @property
    def state(self) -> State:
        return {"steps": self._steps, "score": self.score, "length": self.length}

    def restart(self) -> None:
        self.score[:] = self.length[:] = self._count = 0

    def _make_room(self) -> None:
        if self._count + self.score.size > len(self._finished):
            self._finished = np.concatenate([self._finished, self._finished])

    def add(self, reward: np.ndarray, terminated: np.ndarray, truncated: np.ndarray) -> None:
        """Count one step of every copy. The reward is float64."""
        self._make_room()
        self._count = _tally(
            reward,
            terminated,
            truncated,
            self._steps,
            self._agents,
            self.score,
            self.length,
            self._finished,
            self._count,
        )

    def note(self, reading: int, values: np.ndarray, where: np.ndarray) -> None:
        """Record `Spaces.readings[reading]` for some copies. Both arrays are [runs, copies]."""
        self._make_room()
        run, env = np.nonzero(where)
        records = self._finished[self._count : self._count + len(run)].reshape(-1).view(EPISODE)
        records[:] = 0
        records["run"], records["env"], records["score"] = run, env, values[where]
        records["step"], records["reading"] = self.steps, reading + 1
        self._count += len(run)

    def drain(self) -> np.ndarray:
        """The `EPISODE` records since the last call."""
        count, self._count = self._count, 0
        return self._finished[:count].flatten().view(EPISODE)
