"""Random episodes in another environment's spaces: quick, repeatable and saveable, whatever that one is like."""

import math
from dataclasses import dataclass, field

import numpy as np

from rlsweep.envs.episodes import EpisodeTally
from rlsweep.envs.interface import Environment, Envs, Step
from rlsweep.envs.spaces import Spaces
from rlsweep.state import State, combine
from rlsweep.streams import Streams

_CHANCE_OF_ENDING = 0.08  # by termination, and as much again by truncation


@dataclass(frozen=True)
class StandIn(Environment):
    name: str
    described: Spaces = field(repr=False)
    stands_for: str

    def spaces(self) -> Spaces:
        return self.described

    def make(self, runs: int, copies: int, threads: int) -> Envs:
        return _StandInEnvs(self.described, runs, copies)


class _StandInEnvs(Envs):
    resumable = True

    def __init__(self, spaces: Spaces, runs: int, copies: int) -> None:
        self._spaces, self._copies = spaces, copies
        self.episodes, self.faults = EpisodeTally(runs, copies, spaces.agents), {}
        self.reset(Streams(range(runs), "unused"))

    @property
    def state(self) -> State:
        chance = self._chance.positions.reshape(-1, self._copies)
        return {"observation": self.observation, "chance": chance, **combine(episodes=self.episodes)}

    def _observe(self) -> np.ndarray:
        spaces, rows = self._spaces, self._copies * self._spaces.agents
        draws = self._chance.uniform(rows, math.prod(spaces.observation_shape))
        values = 256 * draws if spaces.pixels else 2 * draws - 1
        for part in (part for part in spaces.parts if part.byte_unit and not spaces.pixels):
            own = values.reshape(*values.shape[:2], spaces.frames, -1)[..., part.columns]
            own[:] = np.rint((own + 1) / 2 * part.byte_unit) / part.byte_unit
        if spaces.mask:
            values[:, :, spaces.mask] = 1
        return values.astype(spaces.observation_dtype).reshape(-1, rows, *spaces.observation_shape)

    def reset(self, streams: Streams) -> None:
        self._chance = streams.for_copies(self._copies)
        self.episodes.restart()
        self.observation = self._observe()

    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        luck, fate = np.moveaxis(self._chance.uniform(self._copies, 2), 2, 0)
        score = luck + action.reshape(*luck.shape, -1)[:, :, 0].clip(-1, 1)
        terminated, truncated = fate < _CHANCE_OF_ENDING, fate > 1 - _CHANCE_OF_ENDING
        self.episodes.add(score, terminated, truncated)
        reward, terminated, truncated = (x.repeat(self._spaces.agents, 1) for x in (score, terminated, truncated))
        before, final, self.observation = self.observation, self._observe(), self._observe()
        if older := (self._spaces.history - 1) * final.shape[2] // self._spaces.history:
            final[:, :, :older] = before[:, :, -older:]
        self.observation[~(terminated | truncated)] = final[~(terminated | truncated)]
        return Step(reward.astype(np.float32), terminated, truncated, final)

    def close(self) -> None:
        pass
