"""Taking Gymnasium's spaces and their members apart, however they are nested, and putting members together."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from rlsweep.errors import UsageError

Space = spaces.Space[Any]

_MOST_CHOICES = 100_000


def _named_parts(space: spaces.Dict | spaces.Tuple) -> Iterable[tuple[Any, Space]]:
    return space.items() if isinstance(space, spaces.Dict) else enumerate(space)


def leaves(space: Space, key: str = "") -> Iterator[tuple[str, Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for name, part in _named_parts(space):
            yield from leaves(part, f"{key}[{name!r}]")
    else:
        yield key, space


def flatten(space: Space, observation: Any) -> np.ndarray:
    _require_known_values(space, observation)
    return np.asarray(spaces.flatten(space, observation))


def _require_known_values(space: Space, observation: Any) -> None:
    """Gymnasium would encode a value that is out of range as some other one."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for name, part in _named_parts(space):
            _require_known_values(part, observation[name])
    elif isinstance(space, spaces.Discrete):
        if not 0 <= observation - int(space.start) < space.n:
            raise ValueError(f"the observation {observation} is not in {space}")
    elif isinstance(space, spaces.MultiDiscrete):
        index = np.subtract(observation, space.start, dtype=float)
        if ((index < 0) | (index >= space.nvec)).any():
            raise ValueError(f"the observation {observation} is not in {space}")


def has_fixed_size(space: Space) -> bool:
    try:
        return space.is_np_flattenable
    except NotImplementedError:  # a space of another package's own
        return False


def is_bytes(space: Space) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and bool((space.high == 255).all())


def whole_numbers(key: str, space: Space) -> tuple[np.ndarray, np.ndarray]:
    """The first value of each choice, and how many it has."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return np.ravel(space.start).astype(np.int64), np.ravel(counts).astype(np.int64)
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(spaces.flatdim(space), np.int64), np.full(spaces.flatdim(space), 2)
    if not isinstance(space, spaces.Box):
        raise UsageError(f"{key} is a {type(space).__name__}, and actions must be choices or numbers.")
    if np.issubdtype(space.dtype, np.floating):
        raise UsageError(f"{key} is continuous and other parts are discrete, but actions must be all of one kind.")
    counts = space.high.ravel().astype(float) - space.low.ravel() + 1
    if counts.sum() > _MOST_CHOICES:
        raise UsageError(f"{key} is a Box of integers, with more than {_MOST_CHOICES:,} values to choose from.")
    return space.low.ravel().astype(np.int64), counts.astype(np.int64)


def members(space: Space, values: np.ndarray) -> Any:
    if isinstance(space, spaces.Discrete):
        return values[:, 0].tolist() if space.dtype == np.int64 else list(values[:, 0].astype(space.dtype))
    shaped = values.reshape(len(values), *space.shape or ()).astype(space.dtype)
    if isinstance(space, spaces.Box) and space.dtype != np.float32:  # a bound may not be a float32
        shaped = shaped.clip(space.low, space.high)
    return shaped if space.shape else list(map(np.asarray, shaped))


def assemble(space: Space, values: Iterator[float]) -> Any:
    if isinstance(space, spaces.Dict):
        return {name: assemble(part, values) for name, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assemble(part, values) for part in space)
    return members(space, np.array([list(itertools.islice(values, math.prod(space.shape or ())))]))[0]
