"""One Gymnasium environment, with chance of its own, and held to what it declares."""

import sys
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.utils import seeding

from rlsweep import generators
from rlsweep.envs import nested
from rlsweep.envs.adapters import wrappers
from rlsweep.envs.adapters.masks import MaskSource
from rlsweep.envs.adapters.wrappers import Env
from rlsweep.envs.spaces import Spaces
from rlsweep.generators import Generators
from rlsweep.parallel import stalls

_RESET, STEP = "(observation, info)", "(observation, reward, terminated, truncated, info)"
_OLD_STEP = " Gym's done is now two flags: terminated for a true end, and truncated for a time limit"


@dataclass(frozen=True)
class Handling:
    """What the copies of an environment must be told, as `survey` has found it."""

    spaces: Spaces
    mask: MaskSource | None = None
    scored_layer: int = 0
    """How many wrappers lie above the reward that counts as the score."""
    takes_turns: bool = False
    """Each reset moves on, to the next day or file."""
    rewinds: bool = False
    """A seed sends it back to its first day."""
    needs_seeds: bool = False
    """A reset without a seed does not repeat."""
    built_by_chance: bool = False
    batched: bool = False
    """A run's copies are one vector environment."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Of a copy's encoded observation."""
        return *[self.spaces.agents] * bool(self.spaces.agent_names), *self.spaces.observation_shape

    def decode(self, actions: np.ndarray) -> Any:
        """From a row for each copy, to what each one's `step` takes."""
        spaces = self.spaces
        if spaces.agent_names:
            return [spaces.decode_actions(own.reshape(spaces.agents, -1)) for own in actions]
        return spaces.decode_actions(actions)


def checked_reset(result: Any) -> tuple[Any, Any]:
    if not (isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], Mapping | None)):
        raise nested.Mismatch("The result of reset()", _RESET, nested.shown(result))
    return result[0], result[1] or {}


def checked_step(result: Any) -> tuple[Any, float, bool, bool, Any]:
    if not isinstance(result, tuple | list):
        raise nested.Mismatch("The result of step()", STEP, nested.shown(result))
    if len(result) != 5:
        raise nested.Mismatch("The result of step()", STEP, f"{len(result)} values.{_OLD_STEP * (len(result) == 4)}")
    observation, reward, terminated, truncated, info = result
    if type(terminated) is not bool or type(truncated) is not bool:
        terminated, truncated = _flag("terminated", terminated), _flag("truncated", truncated)
    if type(info) is not dict and not isinstance(info, Mapping | None):
        raise nested.Mismatch("info", "a dict", nested.shown(info))
    return (
        observation,
        reward if isinstance(reward, float) else as_number("reward", reward),
        terminated,
        truncated,
        info or {},
    )


def as_number(key: str, value: Any, declared: str = "one number") -> float:
    if isinstance(value, int | float | np.number | np.bool_):
        return float(value)
    array = np.asarray(value.tolist() if hasattr(value, "tolist") else value, object)  # a tensor may have a gradient
    if array.size != 1 or not isinstance(array.item(), int | float | np.number | np.bool_):
        raise nested.Mismatch(key, declared, nested.shown(value))
    return float(array.item())


def _flag(key: str, value: Any) -> bool:
    if (number := as_number(key, value, "true or false")) not in (0, 1):
        raise nested.Mismatch(key, "true or false", nested.shown(value))
    return bool(number)


def _shared_generators(env: Env) -> list[object]:
    """Those of its classes and their modules, which are global too, and would be the same for every seed."""
    parts = [*wrappers.layers(env), *([env.unwrapped.bare] if isinstance(env.unwrapped, wrappers.Adapter) else [])]
    kinds = [kind for layer in parts for kind in type(layer).__mro__ if not wrappers.is_shipped(kind)]
    owners = [*kinds, *(sys.modules.get(kind.__module__) for kind in kinds)]
    held = (each for owner in owners for each in getattr(owner, "__dict__", {}).values())
    return list({id(each): each for each in held if isinstance(each, generators.KINDS)}.values())


class Instance:
    """Use it within `generators.lent()`, unless it is `plain`: known to leave the global generators alone."""

    @stalls.watched("constructor")
    def __init__(self, make: Callable[[], Env], run: int, seed: int, plain: bool, scored_layer: int = 0) -> None:
        self.run, self.resets = run, 0
        self.generators = None if plain else Generators(seed)
        with nullcontext() if plain else generators.seeding_new_ones():
            self.env = self._call(make)
        self._shared_generators = [] if plain else _shared_generators(self.env)
        self._score = wrappers.Score(list(wrappers.layers(self.env))[scored_layer]) if scored_layer else None

    def _call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if self.generators is None:
            return function(*arguments, **options)
        with self.generators:
            return function(*arguments, **options)

    def seed_quietly(self, seed: int) -> None:
        """As `reset(seed=seed)` would, but unknown to the environment."""
        self.env.unwrapped.np_random = seeding.np_random(seed)[0]
        self._seed_around(seed)

    def _seed_around(self, seed: int) -> None:
        if self.generators:
            self.generators.seed(seed)
            generators.reseed(self._shared_generators, seed)
            bare = self.env.unwrapped
            for offset, space in enumerate((bare.observation_space, bare.action_space), 1):  # for their sample()
                space.seed(seed + offset)

    @stalls.watched("reset()")
    def reset(self, seed: int | None = None, follows_on: bool = False) -> tuple[Any, Any]:
        """If it `follows_on`, the seed is for the environment alone, as its own generators have had one."""
        if seed is not None and (self._shared_generators or not follows_on):
            self._seed_around(seed)
        self.resets += 1
        result = checked_reset(self._call(self.env.reset, seed=seed))
        if self._score:
            self._score.take()  # a wrapper may take steps while it resets
        return result

    @stalls.watched("step()")
    def step(self, action: Any) -> tuple[Any, float, bool, bool, Any, float]:
        """Gymnasium's five, and the reward that counts as the score."""
        if self.generators is None:
            result = checked_step(self.env.step(action))
        else:
            with self.generators:
                result = checked_step(self.env.step(action))
        return *result, as_number("reward", self._score.take()) if self._score else result[1]

    @stalls.watched("action mask")
    def encode(
        self, handling: Handling, observation: Any, info: Any, ends: bool = False, over: bool = False
    ) -> np.ndarray:
        """`ends` says that the episode has terminated, and `over` that it has ended in any way."""
        spaces, mask = handling.spaces, handling.mask and handling.mask.read(self.env, info, ends, over)
        if spaces.agent_names:
            return np.stack(
                list(map(spaces.encode_observation, observation, mask or [None] * spaces.agents, strict=True))
            )
        return spaces.encode_observation(observation, mask)

    @stalls.watched("close()")
    def close(self) -> None:
        self.env.close()
