"""Copies of a Gymnasium environment, stepped in turn. Gymnasium's own batches fail as a whole and cannot skip one."""

from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from rlsweep.envs.spaces import Spaces

MASK = "action_mask"

Maker = Callable[[], gymnasium.Env[Any, Any]]


class Moved(NamedTuple):
    """The arrays are [runs, copies, ...], and mean what they do in `Step` and `Envs`. The reward is float64."""

    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    final_observation: np.ndarray
    observation: np.ndarray
    faults: dict[int, BaseException]
    """What a copy of each run raised."""


class Copies:
    def __init__(self, make: Maker, spaces: Spaces, runs: int, copies: int) -> None:
        self._envs, self._spaces = [[make() for _ in range(copies)] for _ in range(runs)], spaces
        self._observation = np.zeros((runs, copies, *spaces.observation_shape), spaces.observation_dtype)

    def _unmoved(self) -> Moved:
        shape, observation = self._observation.shape[:2], self._observation.copy()
        return Moved(np.zeros(shape), np.zeros(shape, bool), np.zeros(shape, bool), observation, observation, {})

    def _start(self, env: gymnasium.Env[Any, Any], seed: int | None = None) -> np.ndarray:
        observation, info = env.reset(seed=seed)
        return self._spaces.encode_observation(observation, info.get(MASK))

    def reset(self, seeds: np.ndarray) -> Moved:
        moved = self._unmoved()
        for run, envs in enumerate(self._envs):
            try:
                for index, seed in enumerate(seeds[run].tolist()):
                    moved.observation[run, index] = self._start(envs[index], seed)
            except Exception as error:
                moved.faults[run] = error
        self._observation = moved.observation
        return moved

    def step(self, action: np.ndarray, wanted: np.ndarray) -> Moved:
        reward, terminated, truncated, final, _, faults = self._unmoved()
        spaces, starts = self._spaces, {}
        for run, own_wanted in enumerate(wanted.tolist()):
            try:
                actions = spaces.decode_actions(action[run])
                for index, env in compress(enumerate(self._envs[run]), own_wanted):
                    at = run, index
                    observation, reward[at], ends, times_out, info = env.step(actions[index])
                    final[at] = spaces.encode_observation(observation, info.get(MASK))
                    if MASK in info and spaces.mask is None and spaces.choices:
                        raise ValueError(f"step() gives an {MASK}, so reset() must give one too")
                    if ends or times_out:
                        terminated[at], truncated[at], starts[at] = ends, times_out, self._start(env)
            except Exception as error:
                faults[run] = error
        self._observation = final.copy() if starts else final
        for at, start in starts.items():
            self._observation[at] = start
        return Moved(reward, terminated, truncated, final, self._observation, faults)

    def picture(self) -> Any:
        return self._envs[0][0].render()

    def close(self) -> None:
        for envs in self._envs:
            for env in envs:
                env.close()
