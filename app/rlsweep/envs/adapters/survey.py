"""Playing an environment before launch, to hold it to what it declares and to learn how it must be handled."""

import copy
import dataclasses
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from rlsweep import generators
from rlsweep.envs import nested
from rlsweep.envs.adapters import masks, wrappers
from rlsweep.envs.adapters.info import numbers_in
from rlsweep.envs.adapters.instance import Handling, Instance, checked_reset, checked_step
from rlsweep.envs.adapters.wrappers import Env
from rlsweep.envs.spaces import Spaces
from rlsweep.errors import UsageError
from rlsweep.generators import Generators
from rlsweep.streams import Streams

SEED = 0
_FEWEST_STEPS, _MOST_STEPS, _MOST_SECONDS = 3, 1000, 0.25  # of each episode

Frame = tuple[bytes, float, bool]
"""An encoded observation, the score of the step before it, and whether it is the last."""


class Episode(NamedTuple):
    frames: list[Frame]
    counters: dict[str, Any]
    """The environment's plain attributes at the start."""
    by_layer: list[list[tuple[Any, Any]]]
    """The observations and rewards of each layer."""


@dataclass(frozen=True)
class Survey:
    handling: Handling
    memoryless: bool
    """Whether it was shown that an episode depends on its seed alone."""
    frames: list[Frame]
    """Of the first episode of a new copy."""
    info_keys: frozenset[str]
    saw_an_ending: bool
    seconds_a_step: float
    seconds_to_start: float
    reward_wrapper: str | None


def describe_spaces(env: Env, info: dict[str, Any], wanted_masks: str) -> Handling:
    """After a reset that gave this info."""
    mask = masks.find(env, info, wanted_masks)
    key = mask.key if mask and mask.place == "observation" else ()
    options: dict[str, Any] = {"masked": bool(mask), "mask_key": key, "episode_limit": wrappers.episode_limit(env)}
    return Handling(Spaces(env.observation_space, env.action_space, **options), mask)


def random_play(
    instance: Instance, handling: Handling, start: tuple[Any, Any], seed: int
) -> Iterator[tuple[Frame, Any]]:
    """An episode's frames from its start, each with its info."""
    spaces, chance = handling.spaces, Streams([seed], "survey")
    (observation, info), score, terminated, truncated = start, 0.0, False, False
    while True:
        encoded = handling.encode(instance.env, observation, info, terminated).astype(spaces.observation_dtype)
        yield (encoded.tobytes(), score, terminated or truncated), info
        if terminated or truncated:
            return
        action = spaces.random_actions(chance.uniform(1, spaces.action_size), encoded[None, None])
        observation, _, terminated, truncated, info, score = instance.step(spaces.decode_actions(action[0])[0])


class _Recorder:
    """Checks and keeps what a layer returns, before the wrappers around it can trip over it."""

    def __init__(self, layer: Any) -> None:
        self.results: list[tuple[Any, Any]] = []
        self._reset, self._step, layer.reset, layer.step = layer.reset, layer.step, self.reset, self.step

    def reset(self, **options: Any) -> Any:
        try:
            result = self._reset(**options)
        except TypeError as error:
            if "unexpected keyword argument" not in str(error) or "reset" not in str(error):
                raise
            raise UsageError(f"{error}. Write it as reset(self, *, seed=None, options=None).") from error
        self.results = [(copy.deepcopy(checked_reset(result)[0]), 0.0)]
        return result

    def step(self, action: Any) -> Any:
        observation, reward, *_ = checked_step(result := self._step(action))
        self.results.append((copy.deepcopy(observation), reward))
        return result


class _Surveyor:
    def __init__(self, make: Callable[[], Env], plain: bool, wanted_masks: str) -> None:
        started = time.perf_counter()
        self.instance = instance = Instance(make, 0, SEED, plain)
        self._layers = list(wrappers.layers(instance.env))
        self._built_by_chance = bool(instance.generators and instance.generators.position != Generators(SEED).position)
        self._recorders = list(map(_Recorder, self._layers))
        self._wanted_masks, self._started = wanted_masks, started
        self._info_keys: set[str] = set()
        self._seconds: list[float] = []
        self._steps = _FEWEST_STEPS if plain else _MOST_STEPS

    def _play(self, start: tuple[Any, Any], seconds: float = np.inf) -> Episode:
        """An exception in a step ends it. Training will meet that again, and report it with its traceback."""
        bare = vars(self.instance.env.unwrapped)
        counters = {k: v for k, v in bare.items() if isinstance(v, int | float | str | np.number) and "seed" not in k}
        frames: list[Frame] = []
        began = last = time.perf_counter()
        try:
            for frame, info in random_play(self.instance, self.handling, start, SEED):
                if frames:
                    self._info_keys |= numbers_in(info).keys()
                    self._seconds.append(time.perf_counter() - last)
                    if self._wanted_masks == "auto" and not self.handling.mask and info.keys() & masks.NAMES:
                        raise UsageError("step() gives an action_mask in its info, so reset() must give one too.")
                frames.append(frame)
                if len(frames) > self._steps or (len(frames) > _FEWEST_STEPS and last - began > seconds):
                    break
                last = time.perf_counter()
        except (nested.Mismatch, UsageError):
            raise
        except Exception:
            if not frames:
                raise
        return Episode(frames, counters, [recorder.results for recorder in self._recorders])

    def _play_unseeded(self) -> Episode:
        """With every generator that can be found put back to one state."""
        for held in _attributes(self._layers, depth=3):
            if isinstance(held, np.random.Generator):
                held.bit_generator.state = type(held.bit_generator)(SEED).state
            elif isinstance(held, np.random.RandomState | random.Random):
                held.seed(SEED)
        self.instance.seed_quietly(SEED)
        return self._play(self.instance.reset())

    def survey(self) -> Survey:
        instance = self.instance
        for layer in self._layers:
            if isinstance(layer, gymnasium.wrappers.NormalizeObservation):
                raise wrappers.refusal_of_statistics(layer)
        start = instance.reset(SEED)
        seconds_to_start = time.perf_counter() - self._started
        self.handling = describe_spaces(instance.env, start[1], self._wanted_masks)
        first = self._play(start, _MOST_SECONDS)
        self._steps = len(first.frames) - 1
        changing = [index for index, layer in enumerate(self._layers) if wrappers.changes_reward(layer)]
        memoryless = True
        found: dict[str, Any] = {}
        if instance.generators:
            again, one, other = self._play(instance.reset(SEED)), self._play_unseeded(), self._play_unseeded()
            changing += self._wrappers_with_statistics(one, other)
            memoryless, found = self._history(first, again, one, other)
        scored_layer = 1 + max(changing, default=-1)
        return Survey(
            dataclasses.replace(self.handling, scored_layer=scored_layer, **found),
            memoryless,
            first.frames,
            frozenset(self._info_keys),
            first.frames[-1][2],
            min(self._seconds, default=0),
            seconds_to_start,
            type(self._layers[scored_layer - 1]).__name__ if scored_layer else None,
        )

    def _wrappers_with_statistics(self, one: Episode, other: Episode) -> list[int]:
        """Those that made other rewards of the same input. One that made other observations is refused."""
        found = []
        for index, layer in enumerate(self._layers[:-1]):
            if _same(one.by_layer[index + 1], other.by_layer[index + 1]):
                if not _same(*([seen for seen, _ in episode.by_layer[index]] for episode in (one, other))):
                    raise wrappers.refusal_of_statistics(layer)
                found += [index] * (not _same(one.by_layer[index], other.by_layer[index]))
        return found

    def _history(self, first: Episode, again: Episode, one: Episode, other: Episode) -> tuple[bool, dict[str, bool]]:
        """Whether it is memoryless, and changes to its handling. The first two had a seed, and the others none."""

        def alike(a: Episode, b: Episode) -> bool:
            return _same(a.by_layer[-1], b.by_layer[-1]) and _same(*([x for x, *_ in e.frames] for e in (a, b)))

        seeded_alike, unseeded_alike = alike(first, again), alike(one, other)
        found = {"takes_turns": False}
        if not seeded_alike:  # the first may differ only by what the others were left with
            found["takes_turns"] = not alike(*(self._play(self.instance.reset(SEED)) for _ in range(2)))
        elif not unseeded_alike:
            self._play(self.instance.reset(SEED))
            rewinds = alike(one, self._play_unseeded())
            found = {"takes_turns": rewinds, "rewinds": rewinds, "needs_seeds": not rewinds}
        unseeded_alike = found.get("needs_seeds") or (unseeded_alike and _same(one.counters, other.counters))
        memoryless = bool(
            first.frames[-1][2] and seeded_alike and unseeded_alike and _same(first.counters, again.counters)
        )
        return memoryless, found | {"built_by_chance": self._built_by_chance and memoryless}


def _attributes(owners: Sequence[Any], depth: int) -> list[Any]:
    """Theirs, and those of the objects that they hold."""
    instances = (each for each in owners if not isinstance(each, type | ModuleType))
    held = list({id(x): x for each in instances for x in getattr(each, "__dict__", {}).values()}.values())
    return held + _attributes(held, depth - 1) if depth > 1 else held


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return all(_same(first[key], second[key]) for key in first.keys() & second.keys())
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_same, first, second))
    return bool(np.array_equal(first, second) or (np.any(first != first) and np.any(second != second)))  # or NaN


def survey(make: Callable[[], Env], plain: bool, wanted_masks: str) -> Survey:
    with generators.lent():
        surveyor = _Surveyor(make, plain, wanted_masks)
        with closing(surveyor.instance):
            return surveyor.survey()
