"""Reward normalisation."""

import numpy as np

from rlsweep.jit import kernel
from rlsweep.nn.normaliser import LIMIT, add_sample, spread
from rlsweep.state import State

_NONE_IDLE = np.empty((0, 0, 0), bool)


@kernel
def _scale(
    reward: np.ndarray,
    ended: np.ndarray,
    idle: np.ndarray,
    gamma: np.ndarray,
    epsilon: float,
    returns: np.ndarray,
    moments: np.ndarray,
) -> None:
    runs, steps, envs = reward.shape
    for run, step in np.ndindex(runs, steps):
        for env in range(envs):
            if idle.size and idle[run, step, env]:
                continue
            returns[run, env] = gamma[run] * returns[run, env] + reward[run, step, env]
            add_sample(moments[run], returns[run, env])
            if ended[run, step, env]:
                returns[run, env] = 0
        scale = 1 / spread(moments[run], epsilon) if moments[run, 0] > 1 else 0.0  # its units are unknown so far
        for env in range(envs):
            reward[run, step, env] = min(max(reward[run, step, env] * scale, -LIMIT), LIMIT)


class RewardScaler:
    """Divides rewards by the standard deviation of the discounted return so far (Engstrom et al. 2020)."""

    def __init__(self, gamma: np.ndarray, copies: int, epsilon: float) -> None:
        self._gamma, self._epsilon = gamma, epsilon
        self._returns = np.zeros((len(gamma), copies))
        self._moments = np.zeros((len(gamma), 3))

    @property
    def state(self) -> State:
        return {"returns": self._returns, "moments": self._moments}

    def scale(self, reward: np.ndarray, ended: np.ndarray, idle: np.ndarray = _NONE_IDLE) -> None:
        """In place, on [runs, steps, envs]. `idle` may be empty."""
        _scale(reward, ended, idle, self._gamma, self._epsilon, self._returns, self._moments)


@kernel
def _add_sizes(reward: np.ndarray, sums: np.ndarray) -> None:
    for run, index in np.ndindex(reward.shape):
        if reward[run, index] != 0:
            sums[run, 0] += 1
            sums[run, 1] += np.float64(reward[run, index]) ** 2


class RewardUnit:
    """The root mean square of a run's rewards so far, for learners that see a reward more than once.

    Zeros are left out, or a rare reward would be magnified. So rewards of 0, 1 and -1 stay as they are.
    """

    def __init__(self, runs: int) -> None:
        self._sums = np.zeros((runs, 2))

    @property
    def state(self) -> State:
        return {"sums": self._sums}

    def add(self, reward: np.ndarray, ended: np.ndarray) -> None:
        _add_sizes(reward, self._sums)

    @property
    def value(self) -> np.ndarray:
        """[runs, 1], and 1 until there is a reward."""
        count, squares = self._sums[:, :1], self._sums[:, 1:]
        return np.sqrt((squares + (count == 0)) / np.maximum(count, 1)).astype(np.float32)


class ReturnUnit(RewardUnit):
    """The deviation of the discounted return so far, or more if the largest such return would be over `limit` units."""

    def __init__(self, gamma: np.ndarray, copies: int, limit: float) -> None:
        self._gamma, self._limit = gamma[:, None], limit
        self._returns, self._sums = np.zeros((len(gamma), copies)), np.zeros((len(gamma), 4))

    @property
    def state(self) -> State:
        return {"returns": self._returns, "sums": self._sums}

    def add(self, reward: np.ndarray, ended: np.ndarray) -> None:
        _add_returns(reward, ended, self._gamma, self._returns, self._sums)

    @property
    def value(self) -> np.ndarray:
        count, _, squares, largest = self._sums.T[:, :, None]
        unit = np.maximum(np.sqrt(squares / np.maximum(count, 1)), largest / self._limit)
        return (unit + (unit == 0)).astype(np.float32)


@kernel
def _add_returns(
    reward: np.ndarray, ended: np.ndarray, gamma: np.ndarray, returns: np.ndarray, sums: np.ndarray
) -> None:
    for run, env in np.ndindex(reward.shape):
        value = gamma[run, 0] * returns[run, env] + reward[run, env]
        add_sample(sums[run], value)
        sums[run, 3], returns[run, env] = max(sums[run, 3], abs(value)), 0 if ended[run, env] else value
