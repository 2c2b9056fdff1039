"""Running statistics for standardising observations and scaling rewards. They stay on the host, beside the envs."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from rlsweep.jit import helper, kernel
from rlsweep.nn.backend import Backend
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
def spread(moments: np.ndarray, epsilon: float) -> float:
    """The standard deviation; 1 until there are two samples."""
    return math.sqrt(moments[2] / moments[0] + epsilon) if moments[0] > 1 else 1.0


@kernel
def _add_batch(x: np.ndarray, moments: np.ndarray, learned: int) -> None:
    for run, row, feature in np.ndindex(*x.shape[:2], learned):
        add_sample(moments[run, feature], float(x[run, row, feature]))


@kernel
def _standardise(x: np.ndarray, moments: np.ndarray, learned: int, epsilon: float, out: np.ndarray) -> None:
    runs, batch, features = x.shape
    mean, scale = np.empty(features), np.empty(features)
    for run in range(runs):
        for feature in range(features):
            mean[feature], scale[feature] = moments[run, feature, 1], 1 / spread(moments[run, feature], epsilon)
            if feature < learned and moments[run, feature, 0] < 2:  # its units are unknown so far
                scale[feature] = 0
        for row in range(batch):
            for feature in range(features):
                out[run, row, feature] = min(
                    max((x[run, row, feature] - mean[feature]) * scale[feature], -LIMIT), LIMIT
                )


class Normaliser:
    """Turns observations [runs, batch, ...] into a network's inputs. This one leaves them as they are."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @property
    def state(self) -> State:
        return {}

    def learn(self, observation: np.ndarray) -> None:
        """Let these observations join the statistics."""

    def on_host(self, observation: np.ndarray) -> np.ndarray:
        return observation

    def __call__(self, observation: np.ndarray) -> Tensor:
        return self._backend.tensor(self.on_host(observation))

    def as_tensor_function(self) -> Callable[[Tensor], Tensor]:
        """The same in plain torch, with the statistics as they stand."""
        return lambda x: x


class Standardiser(Normaliser):
    """Standardises each feature by all that the run has seen."""

    def __init__(self, runs: int, features: int, learned: int, epsilon: float, backend: Backend) -> None:
        """Features after the first `learned` are left as they are."""
        super().__init__(backend)
        self._moments, self._learned, self._epsilon = np.zeros((runs, features, 3)), learned, epsilon

    @property
    def state(self) -> State:
        return {"moments": self._moments}

    def learn(self, observation: np.ndarray) -> None:
        _add_batch(observation, self._moments, self._learned)

    def on_host(self, observation: np.ndarray) -> np.ndarray:
        out = np.empty_like(observation)
        _standardise(observation, self._moments, self._learned, self._epsilon, out)
        return out

    def as_tensor_function(self) -> Callable[[Tensor], Tensor]:
        mean = torch.tensor(self._moments[:, None, :, 1])
        scale = torch.tensor(1 / np.apply_along_axis(spread, 2, self._moments, self._epsilon)[:, None])
        return lambda x: ((x - mean) * scale).clamp(-LIMIT, LIMIT).float()
