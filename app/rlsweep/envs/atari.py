"""Atari 2600 games on ale-py's vector emulator, with the preprocessing of Mnih et al. (2015).

That is up to 30 no-ops and then a step of fire at the start, 4 frames a step with the last two max-pooled, grey 84x84
pictures, and at most 108,000 frames a game.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from rlsweep.envs.episodes import EpisodeTally
from rlsweep.envs.interface import Environment, Envs, Step
from rlsweep.envs.spaces import Spaces
from rlsweep.errors import UsageError, missing_extra, suggest
from rlsweep.settings import Count, Fraction
from rlsweep.state import State
from rlsweep.streams import Streams

try:
    import ale_py
    from ale_py.vector_env import AtariVectorEnv
except ImportError as error:
    raise missing_extra("Atari", "atari") from error

_FOR_SEVERAL_PLAYERS = {"combat", "joust", "maze_craze", "warlords"}  # loading one ends the process


@dataclass(frozen=True)
class Atari(Environment):
    name: str
    game: str
    history: Count
    sticky_actions: Fraction
    full_action_space: bool
    clip_rewards: bool
    end_on_life_loss: bool

    bytes_a_copy = 2_000_000
    resumable = False  # the vector emulator cannot be saved

    def __post_init__(self) -> None:
        games = set(ale_py.roms.get_all_rom_ids()) - _FOR_SEVERAL_PLAYERS
        if self.game not in games:
            raise UsageError(
                f"There is no one-player game {self.game}. {suggest(self.game, games, 'environment.game=')}"
            )

    def spaces(self) -> Spaces:
        pictures = spaces.Box(0, 255, (self.history, 84, 84), np.uint8)
        return Spaces(
            pictures, spaces.Discrete(18 if self.full_action_space else len(_useful_actions(self.game))), self.history
        )

    @property
    def for_filming(self) -> Atari:
        return self

    def make(self, runs: int, copies: int, threads: int) -> AtariEnvs:
        return AtariEnvs(self, runs, copies, threads)


@functools.cache
def _useful_actions(game: str) -> list[Any]:
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    emulator = ale_py.ALEInterface()
    emulator.loadROM(str(ale_py.roms.get_rom_path(game)))
    return emulator.getMinimalActionSet()


def _fire_action(settings: Atari) -> int | None:
    """What a game's first step does, whatever the agent chose. None if the game has no use for fire."""
    useful, fire = _useful_actions(settings.game), ale_py.Action.FIRE
    return None if fire not in useful else fire.value if settings.full_action_space else useful.index(fire)


class AtariEnvs(Envs):
    """The emulator plays whole games for their true score. Clipping and lost lives touch only what `step` returns."""

    resumable = Atari.resumable

    def __init__(self, settings: Atari, runs: int, copies: int, threads: int) -> None:
        self._settings, self._shape = settings, (runs, copies)
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self.emulator = AtariVectorEnv(
            settings.game,
            runs * copies,
            num_threads=min(threads, runs * copies),
            stack_num=settings.history,
            repeat_action_probability=settings.sticky_actions,
            full_action_space=settings.full_action_space,
            reward_clipping=False,
            use_fire_reset=False,  # it would come before the no-ops, which then could not vary the start
            autoreset_mode="SameStep",
        )
        self.episodes = EpisodeTally(runs, copies)
        self._fire = _fire_action(settings)
        self.faults: dict[int, BaseException] = {}

    @property
    def state(self) -> State:
        return self.episodes.progress

    def _by_run(self, values: Any) -> np.ndarray:
        return values.reshape(*self._shape, *values.shape[1:])

    def reset(self, streams: Streams) -> None:
        observation, info = self.emulator.reset(seed=streams.integers(2**31, self._shape[1]).ravel())
        self.observation, self._lives = self._by_run(observation), self._by_run(info["lives"])
        self.episodes.restart()

    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        if self._fire is not None and not self.episodes.length.all():
            action = np.where(self.episodes.length[:, :, None], action, self._fire)
        *results, info = self.emulator.step(action.ravel())
        self.observation, score, game_over, truncated = map(self._by_run, results)
        self.episodes.add(score.astype(np.float64), game_over, truncated)
        final, ended = self.observation, game_over | truncated
        if ended.any():
            final = final.copy()
            final[ended] = self._by_run(info["final_obs"])[ended]  # its other rows are not filled in
        lives, self._lives = self._lives, self._by_run(info["lives"])
        terminated = game_over | (self._lives < lives) & ~ended if self._settings.end_on_life_loss else game_over
        reward = np.sign(score) if self._settings.clip_rewards else score
        return Step(reward.astype(np.float32), terminated, truncated, final)

    def picture(self) -> np.ndarray:
        """The agent's own latest frame, enlarged: the vector emulator shows no other."""
        return self.observation[0, 0, -1].repeat(4, 0).repeat(4, 1)

    def close(self) -> None:
        self.emulator.close()
