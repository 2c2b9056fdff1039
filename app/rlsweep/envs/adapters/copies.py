"""Copies of a Gymnasium environment, stepped in turn. Gymnasium's own batches fail as a whole and cannot skip one."""

import itertools
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from rlsweep import generators
from rlsweep.envs.adapters import masks
from rlsweep.envs.adapters.info import EpisodeInfo, Summary
from rlsweep.envs.adapters.instance import Handling, Instance
from rlsweep.envs.adapters.wrappers import Env
from rlsweep.errors import UsageError, describe
from rlsweep.parallel.stalls import Stalled

NO_ROWS = np.empty((0, 4, 1))


class Recipe(NamedTuple):
    """All that a process needs to make copies."""

    make: Callable[[], Env]
    plain: bool
    handling: Handling
    summaries: Mapping[str, Summary]
    expects_no_mask: bool = False
    make_batch: Any = None
    """Takes the number of copies, if the handling is batched."""


class Slot(NamedTuple):
    """A copy's place in a batch. If episodes take turns, a run's copies share them out as if one copy played all."""

    run: int
    number: int
    of: int
    first_turn: int


class Moved(NamedTuple):
    """The arrays have a row for each copy, and mean what they do in `Step` and `Envs`. Rewards are float64."""

    reward: np.ndarray
    score: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    final_observation: np.ndarray
    observation: np.ndarray
    rows: np.ndarray
    """[copies, 4, agents] if rows may idle: their reward, terminated, truncated and idle."""
    readings: list[tuple[int, int, str, float]]
    faults: dict[int, BaseException]
    """What a copy of each run raised."""

    @classmethod
    def still(cls, observation: np.ndarray, idle_rows: int) -> Moved:
        """No copy has moved. Each has so many rows that may idle."""
        count, observation, rows = len(observation), observation.copy(), NO_ROWS
        if idle_rows:
            rows = np.zeros((count, 4, idle_rows))
            rows[:, 1::2] = 1
        numbers = np.zeros(count), np.zeros(count), np.zeros(count, bool), np.zeros(count, bool)
        return cls(*numbers, observation, observation, rows, [], {})

    def __reduce__(self) -> tuple[Any, ...]:
        """Not every exception can be pickled, and none keeps its traceback."""
        return Moved, (*self[:-1], {run: _as_text(error) for run, error in self.faults.items()})


def joined(parts: Sequence[Moved]) -> Moved:
    if len(parts) == 1:
        return parts[0]
    *columns, readings, faults = zip(*parts, strict=True)
    first_faults = {run: error for some in reversed(faults) for run, error in some.items()}
    return Moved._make([*map(np.concatenate, columns), list(itertools.chain(*readings)), first_faults])


def _as_text(error: BaseException) -> UsageError:
    portable = UsageError(describe(error))
    portable.add_note("".join(traceback.format_exception(error)))
    return portable


class _Copy:
    """It is made at its first reset, so that its constructor has a seed to draw from too."""

    def __init__(self, recipe: Recipe, slot: Slot) -> None:
        self._recipe, self.slot, self._turn = recipe, slot, slot.first_turn
        self.instance: Any = None
        self.info = EpisodeInfo(recipe.summaries)

    def begin(self, seed: int) -> np.ndarray:
        make, plain, handling, *_ = self._recipe
        if handling.built_by_chance:
            self.close()
        self.instance = self.instance or Instance(make, self.slot.run, seed, plain, handling.scored_layer)
        self._seeds = np.random.default_rng([seed, 1]) if handling.needs_seeds else None
        if handling.rewinds and self.instance.resets:
            self.instance.seed_quietly(seed)
            return self.next_episode()
        return self.next_episode(seed)

    def next_episode(self, seed: int | None = None) -> np.ndarray:
        handling, instance = self._recipe.handling, self.instance
        result = instance.reset(self._next_seed(), follows_on=True) if seed is None else instance.reset(seed)
        while handling.takes_turns and instance.resets <= self._turn:
            result = instance.reset(self._next_seed())
        self._turn += self.slot.of
        self.info.restart()
        return instance.encode(handling, *result)

    def _next_seed(self) -> int | None:
        return int(self._seeds.integers(2**32)) if self._seeds else None

    def readings(self) -> list[tuple[int, int, str, float]]:
        return [(*self.slot[:2], *reading) for reading in self.info.readings().items()]

    def close(self) -> None:
        instance, self.instance = self.instance, None
        if instance:
            instance.close()


class Copies:
    def __init__(self, recipe: Recipe, slots: Sequence[Slot]) -> None:
        self._recipe, self._copies = recipe, [_Copy(recipe, slot) for slot in slots]
        spaces, self._lent = recipe.handling.spaces, nullcontext if recipe.plain else generators.lent
        self._observation = np.zeros((len(slots), *recipe.handling.shape), spaces.observation_dtype)

    def _unmoved(self) -> Moved:
        return Moved.still(self._observation, len(self._recipe.handling.spaces.agent_names))

    def reset(self, seeds: np.ndarray) -> Moved:
        moved = self._unmoved()
        with self._lent():
            for at, (copy, seed) in enumerate(zip(self._copies, seeds.tolist(), strict=True)):
                try:
                    if copy.slot.run not in moved.faults:
                        moved.observation[at] = copy.begin(seed)
                except (Exception, Stalled) as error:
                    moved.faults[copy.slot.run] = error
        self._observation = moved.observation
        return moved

    def step(self, action: np.ndarray, wanted: np.ndarray, restart: bool) -> Moved:
        """With `restart`, a copy whose episode ends starts the next."""
        reward, score, terminated, truncated, final, _, rows, readings, faults = self._unmoved()
        handling, starts = self._recipe.handling, {}
        actions = handling.decode(action)
        with self._lent():
            for at, copy in itertools.compress(enumerate(self._copies), wanted.tolist()):
                if faults and copy.slot.run in faults:
                    continue
                try:
                    observation, reward[at], ends, times_out, info, score[at] = copy.instance.step(actions[at])
                    final[at] = copy.instance.encode(handling, observation, info, ends, ends or times_out)
                    if info and self._recipe.expects_no_mask and not info.keys().isdisjoint(masks.NAMES):
                        raise ValueError("step() gives an action_mask, so reset() must give one too")
                    copy.info.add(info)
                    if rows is not NO_ROWS:
                        rows[at] = copy.instance.env.unwrapped.seats
                    if ends or times_out:
                        terminated[at], truncated[at] = ends, times_out
                        readings += copy.readings()
                        if restart:
                            starts[at] = copy.next_episode()
                except (Exception, Stalled) as error:
                    faults[copy.slot.run] = error
        self._observation = final.copy() if starts else final
        for at, start in starts.items():
            self._observation[at] = start
        return Moved(reward, score, terminated, truncated, final, self._observation, rows, readings, faults)

    def cut_short(self, where: np.ndarray) -> Moved:
        moved = self._unmoved()
        moved.readings.extend(
            reading for copy in itertools.compress(self._copies, where) for reading in copy.readings()
        )
        return moved

    def picture(self) -> Any:
        return self._copies[0].instance.env.render()

    def close(self) -> None:
        for copy in self._copies:
            copy.close()
