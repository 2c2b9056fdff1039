"""Many economies as one batch."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from rlsweep.envs.economy import model
from rlsweep.envs.economy.model import ACTIONS, DECISIONS, ECONOMY, FEATURES, TICK, TICKS_A_DECISION
from rlsweep.envs.episodes import EpisodeTally
from rlsweep.envs.interface import Environment, Envs, Step
from rlsweep.envs.spaces import Spaces
from rlsweep.jit import kernel
from rlsweep.settings import NonNegative, Positive
from rlsweep.state import State, combine
from rlsweep.streams import Streams


@dataclass(frozen=True)
class Economy(Environment):
    name: str
    reward: Literal["all_bases", "last_base"]
    feedback_weight: NonNegative
    reward_scale: Positive
    masked: bool

    bytes_a_copy = ECONOMY.itemsize

    def spaces(self) -> Spaces:
        features = spaces.Box(-200, 50_000, (FEATURES,), np.float32)
        return Spaces(features, spaces.Discrete(ACTIONS), masked=self.masked, readings=("shaped_return",))

    def make(self, runs: int, copies: int, threads: int) -> EconomyEnvs:
        return EconomyEnvs(self, runs, copies)


@kernel
def _decide(
    memory: np.ndarray, action: np.ndarray, last_base: bool, weight: float, gathered: np.ndarray, reward: np.ndarray
) -> None:
    economies = memory.view(ECONOMY)
    for run, env in np.ndindex(gathered.shape):
        economy: Any = economies[run, env]
        feedback, minerals = model.order(economy, action[run, env, 0]), 0.0
        for _ in range(TICKS_A_DECISION):
            minerals += model.tick(economy)
        economy.decisions += 1
        gathered[run, env] = minerals
        reward[run, env] = (
            economy.last_rate if last_base else minerals / (TICKS_A_DECISION * TICK)
        ) + weight * feedback


@kernel
def _observe(memory: np.ndarray, out: np.ndarray) -> None:
    economies = memory.view(ECONOMY)
    for run, env in np.ndindex(economies.shape):
        model.observe(economies[run, env], out[run, env])
        for action in range(out.shape[2] - FEATURES):
            out[run, env, FEATURES + action] = model.is_possible(economies[run, env], action)


class EconomyEnvs(Envs):
    resumable = True

    def __init__(self, settings: Economy, runs: int, copies: int) -> None:
        self._settings, self._features = settings, settings.spaces().observation_shape[0]
        self.economies, self._shaped_return = np.zeros((runs, copies), ECONOMY), np.zeros((runs, copies))
        self._memory = self.economies.view(np.int64)  # numba is slow to accept a structured array
        self.episodes = EpisodeTally(runs, copies)
        self.faults: dict[int, BaseException] = {}

    @property
    def state(self) -> State:
        economies = self._memory.reshape(*self.economies.shape, -1)
        own = {"economies": economies, "shaped_return": self._shaped_return, "observation": self.observation}
        return {**own, **combine(episodes=self.episodes)}

    def reset(self, streams: Streams) -> None:
        self.episodes.restart()
        self._start()

    def _start(self) -> None:
        self.economies[:], self._shaped_return[:] = model.at_the_start(), 0
        self.observation = self._observe()

    def _observe(self) -> np.ndarray:
        observation = np.empty((*self.economies.shape, self._features), np.float32)
        _observe(self._memory, observation)
        return observation

    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        settings, shape = self._settings, self.economies.shape
        gathered, reward = np.empty(shape), np.empty(shape)
        last_base = settings.reward == "last_base"
        _decide(self._memory, np.ascontiguousarray(action), last_base, settings.feedback_weight, gathered, reward)
        self._shaped_return += reward
        over = self.episodes.length[0, 0] + 1 == DECISIONS  # for all copies at once, and a true end
        terminated, truncated = np.full(shape, over), np.zeros(shape, bool)
        self.episodes.add(gathered, terminated, truncated)
        self.observation = final = self._observe()
        if over:
            self.episodes.note("shaped_return", self._shaped_return)
            self._start()
        return Step((reward * settings.reward_scale).astype(np.float32), terminated, truncated, final)

    def close(self) -> None:
        pass
