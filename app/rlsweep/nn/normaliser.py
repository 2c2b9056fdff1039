"""Running statistics for standardising observations and scaling rewards. They stay on the host, beside the envs."""

import math

import numpy as np

from rlsweep.jit import helper, kernel
from rlsweep.state import State

LIMIT = 10.0


@helper
def add_sample(moments: np.ndarray, value: float) -> None:
    """Welford's update of (count, mean, sum of squared deviations)."""
    moments[0] += 1
    deviation = value - moments[1]
    moments[1] += deviation / moments[0]
    moments[2] += deviation * (value - moments[1])


@helper
def spread(moments: np.ndarray) -> float:
    """The standard deviation; 1 until there are two samples."""
    return math.sqrt(moments[2] / moments[0] + 1e-8) if moments[0] > 1 else 1.0


@kernel
def _standardise(x: np.ndarray, moments: np.ndarray, learn: bool, out: np.ndarray) -> None:
    runs, batch, features = x.shape
    for run in range(runs):
        for row in range(batch if learn else 0):
            for feature in range(features):
                add_sample(moments[run, feature], x[run, row, feature])
        for feature in range(features):
            mean, scale = moments[run, feature, 1], 1 / spread(moments[run, feature])
            for row in range(batch):
                out[run, row, feature] = min(max((x[run, row, feature] - mean) * scale, -LIMIT), LIMIT)


class Normaliser:
    """Standardises each feature of [runs, batch, features] by all that the run has seen."""

    def __init__(self, runs: int, features: int) -> None:
        self._moments = np.zeros((runs, features, 3))

    @property
    def state(self) -> State:
        return {"moments": self._moments}

    def __call__(self, x: np.ndarray, learn: bool) -> np.ndarray:
        out = np.empty_like(x)
        _standardise(x, self._moments, learn, out)
        return out
