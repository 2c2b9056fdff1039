"""Keeping score: whole episodes, in the environment's own reward."""

from collections.abc import Sequence

import numpy as np

from rlsweep.jit import kernel
from rlsweep.state import State

NAME_BYTES = 96
EPISODE = np.dtype(
    [
        *((name, "f8" if name == "score" else "i8") for name in ("run", "env", "step", "score", "length", "truncated")),
        ("reading", f"S{NAME_BYTES}"),
    ]
)
"""A finished episode. `step` counts the agent steps that its run had taken by then.

If `reading` is not empty, it is instead a value, in `score`, of the environment's own metric of that name.
"""
SUCCESS = "info/is_success"
_NONE = np.empty(0, EPISODE)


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
            finished[count, 4], finished[count, 5] = length[run, env], not terminated[run, env]
            for column in range(6, finished.shape[1]):
                finished[count, column] = 0
            score[run, env] = length[run, env] = 0
            count += 1
    return count


def whole_episodes(records: np.ndarray) -> np.ndarray:
    return records[records["length"] > 0]  # a reading has none, and numbers are quicker to compare than names


def mean_readings(records: np.ndarray, episodes: int) -> dict[str, float]:
    """By name. An episode that does not say that it succeeded has not."""
    readings = records[records["length"] == 0]
    means = {}
    for name in np.unique(readings["reading"]):
        values = readings["score"][readings["reading"] == name]
        means[name.decode()] = sum(np.sort(values).tolist()) / max(
            len(values), episodes if name.decode() == SUCCESS else 0
        )
    return means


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
        return self._steps.item(0) * self._steps.shape[1]

    @property
    def progress(self) -> State:
        """The state less the episodes in play, for environments that cannot be saved."""
        return {"episodes.steps": self._steps}

    @property
    def state(self) -> State:
        return {"steps": self._steps, "score": self.score, "length": self.length}

    def restart(self) -> None:
        self.score[:] = self.length[:] = self._count = 0

    def _make_room(self, records: int) -> None:
        while self._count + records > len(self._finished):
            self._finished = np.concatenate([self._finished, self._finished])

    def add(self, reward: np.ndarray, terminated: np.ndarray, truncated: np.ndarray) -> None:
        """Count one step of every copy. The reward is float64."""
        if self._count + reward.size > len(self._finished):
            self._make_room(reward.size)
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

    def note(self, name: str, values: np.ndarray) -> None:
        """Record a reading of every copy, [runs, copies]."""
        self.note_each([(run, env, name, value) for (run, env), value in np.ndenumerate(values)])

    def note_each(self, readings: Sequence[tuple[int, int, str, float]]) -> None:
        """Each is a run, a copy, a name and a value."""
        self._make_room(len(readings))
        steps, records = self.steps, self._finished[self._count : self._count + len(readings)]
        records.reshape(-1).view(EPISODE)[:] = [
            (run, env, steps, value, 0, 0, name.encode()) for run, env, name, value in readings
        ]
        self._count += len(readings)

    def drain(self) -> np.ndarray:
        """The `EPISODE` records since the last call."""
        count, self._count = self._count, 0
        return self._finished[:count].flatten().view(EPISODE) if count else _NONE


class TallyWithResetSteps(EpisodeTally):
    """For copies that spend a step on each reset."""

    @property
    def steps(self) -> int:
        return int(self._steps[0].sum())

    def add(
        self, reward: np.ndarray, terminated: np.ndarray, truncated: np.ndarray, resetting: np.ndarray | bool = False
    ) -> None:
        before = self._count
        super().add(reward, terminated, truncated)
        self._steps -= resetting
        self.length -= resetting
        new = self._finished[before : self._count].reshape(-1).view(EPISODE)
        new["step"] = self._steps.sum(1)[new["run"]]
