"""Smoothing for diagnostics."""

import numpy as np

from rlsweep.state import State


class MovingAverage:
    """An exponential average for each run that is not biased towards its start. NaN until a run has a value."""

    def __init__(self, runs: int, decay: float) -> None:
        self._decay = decay
        self._sums = np.zeros((runs, 2))  # of the values and of their weights

    @property
    def state(self) -> State:
        return {"sums": self._sums}

    def add(self, values: np.ndarray | float, run: int | slice = slice(None)) -> None:
        self._sums[run] *= self._decay
        self._sums[run, 0] += values
        self._sums[run, 1] += 1

    @property
    def value(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self._sums[:, 0] / self._sums[:, 1]
