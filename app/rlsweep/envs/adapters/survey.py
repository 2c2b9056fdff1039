"""Playing an environment before launch, to hold it to what it declares and to learn how it must be handled."""

import dataclasses
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from itertools import islice
from types import ModuleType
from typing import Any, Literal, NamedTuple

import gymnasium
import numpy as np

from rlsweep import generators
from rlsweep.envs import nested
from rlsweep.envs.adapters import masks, wrapper_trials, wrappers
from rlsweep.envs.adapters.info import numbers_in
from rlsweep.envs.adapters.instance import Handling, Instance
from rlsweep.envs.adapters.vector import OneOfBatch
from rlsweep.envs.adapters.wrapper_trials import same
from rlsweep.envs.adapters.wrappers import Env
from rlsweep.envs.spaces import Spaces
from rlsweep.errors import UsageError
from rlsweep.generators import Generators
from rlsweep.streams import Streams

SEED = 0
_MOST_VALUES = 100
_FEWEST_STEPS, _MOST_STEPS, _MOST_SECONDS = 3, 1000, 0.25  # of each episode

Frame = tuple[bytes, float, bool]
"""An encoded observation, the score of the step before it, and whether it is the last."""


class Episode(NamedTuple):
    frames: list[Frame]
    counters: dict[str, Any]
    """The environment's plain attributes at the start."""
    by_layer: list[list[tuple[Any, ...]]]
    """What each layer returned."""


@dataclass(frozen=True)
class Survey:
    handling: Handling
    memoryless: bool
    """Whether it was shown that an episode depends on its seed alone."""
    frames: list[Frame]
    """Of the first episode of a new copy."""
    info_keys: frozenset[str]
    seconds_a_step: float
    seconds_to_start: float
    reward_wrapper: str | None
    repeats: bool = True
    is_of_a_batch: bool = False
    """Whether the copy that was played is a vector environment of one."""
    batch: Literal["none", "resets at once", "has reset steps"] = "none"
    """Whether it also has the form of a vector environment, with the same spaces."""
    notes: tuple[str, ...] = ()


def describe_spaces(env: Env, info: dict[str, Any], wanted_masks: str) -> Handling:
    """After a reset that gave this info."""
    mask = masks.find(env, info, wanted_masks)
    key = mask.key if mask and mask.place == "observation" else ()
    options: dict[str, Any] = {"masked": bool(mask), "mask_key": key, "episode_limit": wrappers.episode_limit(env)}
    if isinstance(team := env.unwrapped, wrappers.Seated):
        options |= {"agents": len(team.agent_names), "agent_names": team.agent_names}
    return Handling(Spaces(env.observation_space, env.action_space, **options), mask)


def random_play(
    instance: Instance, handling: Handling, start: tuple[Any, Any], seed: int
) -> Iterator[tuple[Frame, Any]]:
    """An episode's frames from its start, each with its info."""
    spaces, chance = handling.spaces, Streams([seed], "survey")
    (observation, info), score, terminated, truncated = start, 0.0, False, False
    while True:
        encoded = instance.encode(handling, observation, info, terminated, terminated or truncated).astype(
            spaces.observation_dtype
        )
        yield (encoded.tobytes(), score, terminated or truncated), info
        if terminated or truncated:
            return
        action = spaces.random_actions(
            chance.uniform(spaces.agents, spaces.action_size), encoded.reshape(1, spaces.agents, -1)
        )
        observation, _, terminated, truncated, info, score = instance.step(handling.decode(action.reshape(1, -1))[0])


class _Surveyor:
    def __init__(self, make: Callable[[], Env], plain: bool, wanted_masks: str) -> None:
        started = time.perf_counter()
        self.instance = instance = Instance(make, 0, SEED, plain)
        self._layers = list(wrappers.layers(instance.env))
        self._built_by_chance = bool(instance.generators and instance.generators.position != Generators(SEED).position)
        self._recorders = list(map(wrapper_trials.Recorder, self._layers))
        self._wanted_masks, self._started = wanted_masks, started
        self._info_keys: set[str] = set()
        self._seconds: list[float] = []
        self._steps = _FEWEST_STEPS if plain else _MOST_STEPS

    def _play(self, start: tuple[Any, Any], seconds: float = np.inf) -> Episode:
        """An exception in a step ends it. Training will meet that again, and report it with its traceback."""
        counters = _plain_values(vars(self.instance.env.unwrapped), depth=3)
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
        except nested.Mismatch, UsageError:
            raise
        except Exception:
            if not frames:
                raise
        return Episode(frames, counters, [recorder.results for recorder in self._recorders])

    def _reseed(self) -> None:
        """Put every generator that can be found back to one state."""
        generators.reseed([each for each in _attributes(self._layers, 3) if isinstance(each, generators.KINDS)], SEED)
        self.instance.seed_quietly(SEED)

    def _from_one_state(self) -> AbstractContextManager[None]:
        self._reseed()
        return self.instance.generators or nullcontext()

    def _play_unseeded(self) -> Episode:
        self._reseed()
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
        memoryless = True
        found: dict[str, Any] = {}
        if instance.generators:
            try:
                again, one, other = self._play(instance.reset(SEED)), self._play_unseeded(), self._play_unseeded()
                memoryless, found = self._history(first, again, one, other)
            except nested.Mismatch, UsageError:
                raise
            except Exception:  # it has run out of days or files
                memoryless, found = False, {"takes_turns": True}
        scored_layer = wrapper_trials.scored_layer(self._layers, self._recorders, first.by_layer, self._from_one_state)
        return Survey(
            dataclasses.replace(self.handling, scored_layer=scored_layer, **found),
            memoryless,
            first.frames,
            frozenset(self._info_keys),
            min(self._seconds, default=0),
            seconds_to_start,
            type(self._layers[scored_layer - 1]).__name__ if scored_layer else None,
            is_of_a_batch=isinstance(self._layers[-1], OneOfBatch),
        )

    def _history(self, first: Episode, again: Episode, one: Episode, other: Episode) -> tuple[bool, dict[str, bool]]:
        """Whether it is memoryless, and changes to its handling. The first two had a seed, and the others none."""

        def alike(a: Episode, b: Episode) -> bool:
            return same(*([result[:2] for result in e.by_layer[-1][1:]] for e in (a, b))) and same(
                *([x for x, *_ in e.frames] for e in (a, b))
            )

        seeded_alike, unseeded_alike = alike(first, again), alike(one, other)
        found = {"takes_turns": False}
        if not seeded_alike:  # the first may differ only by what the others were left with
            found["takes_turns"] = not alike(*(self._play(self.instance.reset(SEED)) for _ in range(2)))
        elif not unseeded_alike:
            self._play(self.instance.reset(SEED))
            rewinds = alike(one, self._play_unseeded())
            found = {"takes_turns": rewinds, "rewinds": rewinds, "needs_seeds": not rewinds}
        unseeded_alike = found.get("needs_seeds") or (unseeded_alike and same(one.counters, other.counters))
        memoryless = bool(
            first.frames[-1][2] and seeded_alike and unseeded_alike and same(first.counters, again.counters)
        )
        memoryless &= not any(isinstance(each, Iterator) for each in _attributes(self._layers[-1:], 2))
        return memoryless, found | {"built_by_chance": self._built_by_chance and memoryless}


def _attributes(owners: Sequence[Any], depth: int) -> list[Any]:
    """Theirs, and those of the objects that they hold."""
    instances = (each for each in owners if not isinstance(each, type | ModuleType))
    held = list({id(x): x for each in instances for x in getattr(each, "__dict__", {}).values()}.values())
    return held + _attributes(held, depth - 1) if depth > 1 else held


def _plain_values(value: Any, depth: int) -> Any:
    """A copy of the numbers and text in it, as far as they are few. Seeds are left out."""
    if isinstance(value, int | float | str | np.number):
        return value
    if isinstance(value, np.ndarray):
        return value.copy() if value.size <= _MOST_VALUES and value.dtype != object else None
    if isinstance(value, list | tuple | deque):
        return [len(value), *(_plain_values(each, depth - 1) for each in islice(value, _MOST_VALUES * (depth > 0)))]
    held = (
        value
        if isinstance(value, dict)
        else {}
        if isinstance(value, type | ModuleType)
        else getattr(value, "__dict__", {})
    )
    items = islice(held.items(), _MOST_VALUES * (depth > 0))
    return {key: _plain_values(each, depth - 1) for key, each in items if "seed" not in str(key)}


def survey(make: Callable[[], Env], plain: bool, wanted_masks: str) -> Survey:
    with generators.lent():
        surveyor = _Surveyor(make, plain, wanted_masks)
        with closing(surveyor.instance):
            return surveyor.survey()
