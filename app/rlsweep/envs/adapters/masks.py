"""Finding where an environment keeps its action masks."""

import inspect
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from rlsweep.envs.adapters.wrappers import layers
from rlsweep.envs.nested import Mismatch
from rlsweep.envs.spaces import Spaces
from rlsweep.errors import UsageError

Place = Literal["info", "observation", "method"]
NAMES = "action_mask", "action_masks"


class MaskSource(NamedTuple):
    place: Place
    key: tuple[str, ...]

    def __str__(self) -> str:
        keys = "".join(f"[{name!r}]" for name in self.key)
        return f"its {self.key[0]}" if self.place == "method" else f"{self.place}{keys}"

    def read(self, env: gymnasium.Env[Any, Any], info: dict[str, Any], terminated: bool, over: bool) -> Any:
        """None if there is none, or if `Spaces` takes it from the observation."""
        if self.place == "info" and not over and self.key[0] not in info:
            raise Mismatch("info", f"having {self.key[0]}, as that of reset() does", f"one with {list(info)}")
        if self.place != "method":
            return info.get(self.key[0]) if self.place == "info" else None
        if terminated:  # the method may not expect to be asked, and nothing is learned from this state
            return None
        found = env.get_wrapper_attr(self.key[0])
        return found() if callable(found) else found


def find(env: gymnasium.Env[Any, Any], info: dict[str, Any], wanted: Place | str) -> MaskSource | None:
    """After a reset that gave this info. `wanted` is `environment.masks`."""
    choices = sum(Spaces(env.observation_space, env.action_space).choices)
    sources = [MaskSource("info", (name,)) for name in NAMES if name in info]
    sources += [MaskSource("info", ("mask",))] * (bool(choices) and np.shape(info.get("mask", 0)) == (choices,))
    sources += [MaskSource("observation", key) for key in _keys(env.observation_space, choices)]
    sources += [MaskSource("method", (name,)) for name in NAMES if _has_method(env, name)]
    if wanted == "info.action_mask":  # which may have none
        return MaskSource("info", NAMES[:1]) if choices and NAMES[0] in info else None
    sources = [source for source in sources if wanted in ("auto", source.place)]
    if wanted not in ("auto", "none") and not sources:
        raise UsageError(f"environment.masks={wanted}, but it has no {' or '.join(NAMES)} there.")
    if sources and not choices:
        raise UsageError(f"{sources[0]} is a mask, and its actions are continuous. Add environment.masks=none.")
    for layer in layers(env) if wanted == "auto" and choices and not sources else ():
        if isinstance(layer, gymnasium.Wrapper) and (key := next(_keys(layer.env.observation_space, choices), None)):
            raise UsageError(
                f"{type(layer).__name__} hides the action mask in {MaskSource('observation', key)}. Leave that wrapper "
                "out, as nested observations are flattened anyway, or add environment.masks=none."
            )
    return sources[0] if sources else None


def _keys(space: spaces.Space[Any], choices: int) -> Iterator[tuple[str, ...]]:
    for name, part in space.items() if isinstance(space, spaces.Dict) else ():
        # A plain "mask" may be a picture's, so it counts only if it fits the actions.
        if name in NAMES or (name == "mask" and choices and part.shape == (choices,)):
            yield (name,)
        else:
            yield from ((name, *key) for key in _keys(part, choices))


def _has_method(env: gymnasium.Env[Any, Any], name: str) -> bool:
    """Or an attribute. Taxi's method of that name takes a state."""
    found = env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None
    parameters = inspect.signature(found).parameters.values() if inspect.ismethod(found) else ()
    is_a_mask = callable(found) or np.ndim(np.asarray(found, object)) > 0
    return is_a_mask and not any(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)
