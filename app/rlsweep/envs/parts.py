"""Where the parts of an observation are in its flat form, and which of them are images."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rlsweep.envs import nested
from rlsweep.envs.nested import Space

SMALLEST_IMAGE = 36  # the side that the Nature CNN reduces to one pixel
_SMALLEST_FLOAT_MAP = 16  # a smaller array of floats without channels is more likely a table


class Part(NamedTuple):
    name: str
    """Its keys, joined by slashes."""
    columns: slice
    image: tuple[int, int, int] | None
    """Channels, height and width, if it may be an image or a grid."""
    channels_last: bool
    byte_unit: int
    """What its columns are multiplied by to give bytes, or 0 if they are not bytes."""

    @property
    def size(self) -> int:
        return self.columns.stop - self.columns.start

    def shape(self, frames: int, as_image: bool = True) -> tuple[int, ...]:
        """With the frames along its channels, or flat."""
        channels, *sides = self.image if self.image and as_image else (self.size,)
        return frames * channels, *sides

    @property
    def side(self) -> int:
        return min(self.image[1:]) if self.image else 0

    @property
    def is_large(self) -> bool:
        return self.side >= SMALLEST_IMAGE


def parts_of(space: Space) -> tuple[Part, ...]:
    parts, start = [], 0
    for keys, leaf in _leaves(space, ()):
        unit = 255 if nested.is_bytes(leaf) else int(isinstance(leaf, spaces.Box) and leaf.dtype in (np.uint8, bool))
        columns = slice(start, start := start + spaces.flatdim(leaf))
        parts.append(Part("/".join(keys) or "observation", columns, *_as_image(leaf), unit))
    return tuple(parts)


def _leaves(space: Space, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in nested.named_parts(space):
            yield from _leaves(part, (*keys, str(key)))
    else:
        yield keys, space


def _as_image(leaf: Space) -> tuple[tuple[int, int, int] | None, bool]:
    shape = (leaf.shape or ()) if isinstance(leaf, spaces.Box | spaces.MultiBinary) else ()
    if len(shape) == 3:
        first, middle, last = shape
        channels_last = first == middle or (middle != last and last <= first)
        return (last, first, middle) if channels_last else (first, middle, last), channels_last
    if len(shape) != 2:
        return None, False
    if isinstance(leaf, spaces.Box):  # a table's columns have units of their own, which convolutions would mix
        alike = bool((leaf.low == leaf.low.flat[0]).all() and (leaf.high == leaf.high.flat[0]).all())
        if not alike or (leaf.dtype.kind == "f" and not (leaf.is_bounded() and min(shape) >= _SMALLEST_FLOAT_MAP)):
            return None, False
    return (1, *shape), False


def other_columns(parts: Sequence[Part], size: int) -> list[slice]:
    """Those of a frame that are in none of these parts."""
    edges = [0, *(edge for part in parts for edge in (part.columns.start, part.columns.stop)), size]
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]


class Packing:
    """Frames of floats [..., size] as bytes and back. An image that came as bytes takes one for each value again."""

    def __init__(self, images: Sequence[Part], size: int) -> None:
        in_bytes, self._size = [part for part in images if part.byte_unit], size
        pieces = [(part.columns, part.byte_unit) for part in in_bytes]
        pieces += [(columns, 0) for columns in other_columns(in_bytes, size)]
        ends = list(itertools.accumulate((own.stop - own.start) * (1 if unit else 4) for own, unit in pieces))
        places = itertools.starmap(slice, itertools.pairwise([0, *ends]))
        self._pieces = [(*piece, place) for piece, place in zip(pieces, places, strict=True)]
        self.bytes = ends[-1]

    def pack(self, frames: np.ndarray) -> np.ndarray:
        packed = np.empty((*frames.shape[:-1], self.bytes), np.uint8)
        for columns, unit, place in self._pieces:
            packed[..., place] = np.rint(frames[..., columns] * unit) if unit else frames[..., columns].view(np.uint8)
        return packed

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        frames = np.empty((*packed.shape[:-1], self._size), np.float32)
        for columns, unit, place in self._pieces:
            if unit:
                np.divide(packed[..., place], np.float32(unit), out=frames[..., columns])
            else:
                frames[..., columns].view(np.uint8)[:] = packed[..., place]
        return frames
