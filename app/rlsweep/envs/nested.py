"""Taking Gymnasium's spaces and their members apart, however they are nested, and putting members together."""

import itertools
import math
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

import numpy as np
from gymnasium import spaces

from rlsweep.errors import UsageError

Space = spaces.Space[Any]

_MOST_CHOICES = 100_000


def named_parts(space: spaces.Dict | spaces.Tuple) -> Iterable[tuple[Any, Space]]:
    return space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)


def leaves(space: Space, key: str = "") -> Iterator[tuple[str, Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for name, part in named_parts(space):
            yield from leaves(part, f"{key}[{name!r}]")
    else:
        yield key, space


class Mismatch(ValueError):
    """A value is not what was declared."""

    def __init__(self, key: str, declared: object, came: str) -> None:
        super().__init__(key, " ".join(str(declared).split()), came)

    def __str__(self) -> str:
        return "{} is declared as {}, but came as {}.".format(*self.args)


def shown(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.ndim:
        return f"{value.dtype} of shape {value.shape}: {' '.join(np.array2string(value.ravel(), threshold=6).split())}"
    return reprlib.repr(value)


def as_array(key: str, space: Space, value: Any) -> np.ndarray:
    """In the space's shape, if that takes only axes of length one. Its dtype may differ, if no value would change."""
    try:
        array = np.asarray(value)
    except ValueError:  # ragged
        raise Mismatch(key, space, shown(value)) from None
    shape, dtype = space.shape or (), cast(np.dtype, space.dtype)
    if array.dtype is dtype and array.shape == shape:
        return array
    if array.dtype != dtype and array.dtype.kind not in "biuf":
        raise Mismatch(key, space, shown(value))
    if array.shape != shape:
        if array.squeeze().shape != tuple(length for length in shape if length != 1):
            raise Mismatch(key, f"{space}, of shape {shape}", shown(array))
        array = array.reshape(shape)
    if array.dtype != dtype and dtype.kind != "f":
        with np.errstate(invalid="ignore"):
            if len(changed := array[array.astype(dtype) != array]):
                raise Mismatch(key, space, f"{array.dtype} with {changed[0]}, which {dtype} cannot hold")
    return array


class Layout:
    """Where the leaves of a space are, worked out once, as this is on the path of every step."""

    def __init__(self, space: Space, key: str) -> None:
        nodes = [(key, space)]
        self._branches: list[tuple[int, str, Any]] = []
        for index, (name, node) in enumerate(nodes):  # which grows
            if isinstance(node, spaces.Dict | spaces.Tuple):
                self._branches.append(
                    (index, name, dict.fromkeys(node) if isinstance(node, spaces.Dict) else range(len(node)))
                )
                nodes += [(f"{name}[{part!r}]", inner) for part, inner in named_parts(node)]
        places = {name: index for index, (name, _) in enumerate(nodes)}
        self._leaves = [(places[name], name, leaf, one_hot_ranges(leaf)) for name, leaf in leaves(space, key)]

    def _nodes(self, member: Any) -> list[Any]:
        nodes = [member]
        for index, key, names in self._branches:
            node = nodes[index]
            if type(names) is range:
                if not isinstance(node, tuple | list | np.ndarray) or len(node) != len(names):
                    raise Mismatch(key, f"a Tuple of {len(names)}", shown(node))
            elif not isinstance(node, (dict, Mapping)) or node.keys() != names.keys():
                came = f"one with {list(node)}" if isinstance(node, Mapping) else shown(node)
                raise Mismatch(key, f"a Dict with {list(names)}", came)
            nodes += [node[name] for name in names]
        return nodes

    def arrays(self, member: Any) -> list[np.ndarray]:
        nodes = self._nodes(member)
        return [as_array(key, leaf, nodes[index]) for index, key, leaf, _ in self._leaves]

    def flatten(self, member: Any, size: int) -> np.ndarray:
        """As Gymnasium's does, which would cast fractions away, and encode a value that is out of range as another."""
        flat, at, nodes = np.zeros(size, np.float32), 0, self._nodes(member)
        for index, key, leaf, choices in self._leaves:
            value = nodes[index]
            if choices:
                is_whole = isinstance(value, (int, np.integer)) and len(choices) == 1
                numbers = [int(value)] if is_whole else as_array(key, leaf, value).ravel().tolist()
                for number, (first, count) in zip(numbers, choices, strict=True):
                    if not first <= number < first + count:
                        raise Mismatch(key, leaf, f"{value}, which is not in it")
                    flat[at + int(number) - first], at = 1, at + count
            else:
                values = (
                    as_array(key, leaf, value).ravel()
                    if leaf.shape is not None
                    else np.asarray(spaces.flatten(leaf, value))
                )
                flat[at : at + len(values)], at = values, at + len(values)
        return flat


def one_hot_ranges(leaf: Space) -> list[tuple[int, int]]:
    """The first value of each of its choices and how many it has, if it is encoded one-hot."""
    if not isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
        return []
    firsts, counts = whole_numbers("", leaf)
    return list(zip(firsts.tolist(), counts.tolist(), strict=True))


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
