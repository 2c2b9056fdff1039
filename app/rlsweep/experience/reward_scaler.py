"""Reward normalisation."""

import numpy as np

from rlsweep.jit import kernel
from rlsweep.nn.normaliser import LIMIT, add_sample, spread
from rlsweep.state import State


@kernel
def _scale(reward: np.ndarray, ended: np.ndarray, gamma: np.ndarray, returns: np.ndarray, moments: np.ndarray) -> None:
    runs, steps, envs = reward.shape
    for run, step in np.ndindex(runs, steps):
        for env in range(envs):
            returns[run, env] = gamma[run] * returns[run, env] + reward[run, step, env]
            add_sample(moments[run], returns[run, env])
            if ended[run, step, env]:
                returns[run, env] = 0
        scale = 1 / spread(moments[run])
        for env in range(envs):
            reward[run, step, env] = min(max(reward[run, step, env] * scale, -LIMIT), LIMIT)


class RewardScaler:
    """Divides rewards by the standard deviation of the discounted return so far (Engstrom et al. 2020)."""

    def __init__(self, gamma: np.ndarray, copies: int) -> None:
        self._gamma = gamma
        self._returns = np.zeros((len(gamma), copies))
        self._moments = np.zeros((len(gamma), 3))

    @property
    def state(self) -> State:
        return {"returns": self._returns, "moments": self._moments}

    def scale(self, reward: np.ndarray, ended: np.ndarray) -> None:
        """In place, on [runs, steps, envs]."""
        _scale(reward, ended, self._gamma, self._returns, self._moments)
