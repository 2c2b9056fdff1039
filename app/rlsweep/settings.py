"""Types for the fields of settings dataclasses. The YAML in conf/ holds the values."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar, get_type_hints

from annotated_types import Ge, Interval

Count = Annotated[int, Ge(1)]
Processes = Annotated[int, Interval(ge=1, le=1024)]
Natural = Annotated[int, Ge(0)]
Finite = Annotated[float, Interval(gt=-math.inf, lt=math.inf)]
Positive = Annotated[float, Interval(gt=0, lt=math.inf)]
NonNegative = Annotated[float, Interval(ge=0, lt=math.inf)]
Fraction = Annotated[float, Interval(ge=0, le=1)]
Decay = Literal["constant", "linear"]

_Value = TypeVar("_Value")
_PER_RUN = "may differ between the runs of a group"

PerRun = Annotated[_Value, _PER_RUN]
"""Marks a rate or coefficient that a trainer reads with `Group.per_run`. Jobs that differ only in these are batched."""


@functools.cache
def per_run_names(settings: type) -> frozenset[str]:
    hints = get_type_hints(settings, include_extras=True)
    return frozenset(name for name, hint in hints.items() if _PER_RUN in getattr(hint, "__metadata__", ()))


def flattened(config: dict[str, Any], *path: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value of a nested config, after the keys that lead to it. An empty section is a value."""
    for key, value in config.items():
        if isinstance(value, dict) and value:
            yield from flattened(value, *path, str(key))
        else:
            yield (*path, str(key)), value


def dotted(config: dict[str, Any]) -> dict[str, Any]:
    """By the keys that overrides use."""
    return {".".join(keys): value for keys, value in flattened(config)}


def at_most[Settings](settings: Settings, **limits: int) -> Settings:
    """A copy of a settings dataclass with these fields no larger."""
    given: Any = settings
    return dataclasses.replace(given, **{name: min(limit, getattr(given, name)) for name, limit in limits.items()})
