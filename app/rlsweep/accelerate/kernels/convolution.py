"""A convolution with ReLU, channels last, as products of its filters [filters, patch] with a few patches at a time.

It leaves out two kinds of work that oneDNN does. The products skip the zeros that ReLUs leave. And a game's screen is
mostly scenery: an output is `fresh` [batch, y, x] only if the pixels under it differ from those of the picture before.
Any other is a copy of the one before, and hands its gradient back to it.
"""

import numpy as np
from numba import boolean, int32, int64, prange
from numba.types import Tuple

from rlsweep.accelerate.kernels.activations import LINEAR, RELU, finish
from rlsweep.accelerate.kernels.matmul import AB, AT_B, multiply
from rlsweep.accelerate.kernels.matrices import MATRIX, scratch, transposed
from rlsweep.accelerate.kernels.pixels import gather_patch
from rlsweep.accelerate.kernels.simd import WIDTH, full, load, store
from rlsweep.jit import helper, kernel, subroutine

_PATCHES = 128  # at a time, so that they stay in the second cache

Source = tuple[np.ndarray, np.ndarray, bool, int, int, np.ndarray]
"""The input, either as features [batch * y, x * channels] or as `words` of pixels, with the other empty; whether those
are signed; the filters' size and stride; and `fresh`."""
_SOURCE = Tuple((MATRIX, int32[:, :, :, :, ::1], boolean, int64, int64, boolean[:, :, ::1]))


@kernel
def spread(changed: np.ndarray, size: int, stride: int, fresh: np.ndarray) -> None:
    """An output is fresh if any input of its patch is."""
    for picture, y, x in np.ndindex(fresh.shape):
        found = False
        for line in range(y * stride, y * stride + size):
            for column in range(x * stride, x * stride + size):
                found |= changed[picture, np.uintp(line), np.uintp(column)]
        fresh[picture, y, x] = found


@helper
def _corner(position: int, source: Source) -> tuple[int, int, int]:
    """The picture, line and column at which the patch of an output starts."""
    stride, (_, height, width) = source[4], source[5].shape
    return position // (height * width), position // width % height * stride, position % width * stride


@subroutine(_SOURCE, int64[::1], MATRIX, MATRIX)
def _move_patches(source: Source, positions: np.ndarray, patches: np.ndarray, by_features: np.ndarray) -> None:
    """Fill the patches from the input. Or, if by_features is not empty, add them to it."""
    features, words, signed, size, _, fresh = source
    lines, spare = patches.reshape((len(patches) * size, -1)), np.empty(patches.shape[1] // 4, np.int32)
    height, channels = len(features) // len(fresh), lines.shape[1] // size
    for row in range(len(positions)):
        picture, y, x = _corner(positions[row], source)
        if words.size:
            gather_patch(words, picture, y, x, size, signed, spare, patches[row])
            continue
        for line in range(size):
            for column in range(0, lines.shape[1], WIDTH):
                there, here = (picture * height + y + line, x * channels + column), (row * size + line, column)
                if by_features.size:
                    store(by_features, *there, load(by_features, *there) + load(lines, *here))
                else:
                    store(lines, *here, load(features, *there))


@subroutine(_SOURCE, int64[::1], MATRIX, MATRIX, MATRIX)
def _work_out(source: Source, positions: np.ndarray, filters: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    patches, results = scratch(_PATCHES, len(filters)), scratch(_PATCHES, out.shape[1])
    for first in range(0, len(positions), _PATCHES):
        some, ends = positions[first : first + _PATCHES], (bias, RELU, bias[:0])
        _move_patches(source, some, patches, bias[:0])
        multiply(patches[: len(some)], filters, AB, False, ends, 0, out.shape[1], results)
        for row in range(len(some)):
            for column in range(0, out.shape[1], WIDTH):
                store(out, some[row], column, load(results, row, column))


@subroutine(boolean[:, :, ::1], MATRIX, boolean, int64, int64)
def _link_pictures(fresh: np.ndarray, values: np.ndarray, backwards: bool, part: int, parts: int) -> None:
    """Copy outputs onwards, or add gradients backwards. A part has the same places in every picture."""
    each, is_fresh = fresh[0].size, fresh.ravel()
    for step in range(1, len(fresh)):
        start = (len(fresh) - step if backwards else step) * each
        for row in range(start + each * part // parts, start + each * (part + 1) // parts):
            for column in range(0, 0 if is_fresh[row] else values.shape[1], WIDTH):
                before = load(values, row - each, column)
                if backwards:
                    store(values, row - each, column, before + load(values, row, column))
                else:
                    store(values, row, column, before)


@kernel
def forward(source: Source, filters: np.ndarray, bias: np.ndarray, out: np.ndarray, parts: int) -> None:
    """Fill out [batch * y * x, filters]. The bias is [1, filters]."""
    by_patch, fresh, positions = transposed(filters), source[5], _positions(source[5])
    for part in prange(parts):
        own = positions[len(positions) * int64(part) // parts : len(positions) * (int64(part) + 1) // parts]
        _work_out(source, own, by_patch, bias, out)
    for part in prange(parts):
        _link_pictures(fresh, out, False, part, parts)


@kernel
def _positions(fresh: np.ndarray) -> np.ndarray:
    positions, count = np.empty(fresh.size, np.int64), 0
    for position, is_fresh in enumerate(fresh.ravel()):
        positions[count] = position
        count += is_fresh
    return positions[:count]


@subroutine(_SOURCE, *[MATRIX] * 6, int64, int64)
def _work_back(
    source: Source,
    filters: np.ndarray,
    out: np.ndarray,
    by_out: np.ndarray,
    by_filters: np.ndarray,
    by_bias: np.ndarray,
    by_features: np.ndarray,
    part: int,
    parts: int,
) -> None:
    (count, size), fresh = filters.shape, source[5]
    all_patches, all_gradients, nothing = scratch(_PATCHES, size), scratch(_PATCHES, count), filters[:0]
    start, end, height = len(fresh) * part // parts, len(fresh) * (part + 1) // parts, len(by_features) // len(fresh)
    for sums in by_filters, by_bias, by_features[start * height : end * height]:
        for row in range(len(sums)):
            for column in range(0, sums.shape[1], WIDTH):
                store(sums, row, column, full(0))
    positions = _positions(fresh[start:end])
    for first in range(0, len(positions), _PATCHES):
        some = positions[first : first + _PATCHES]
        patches, gradient = all_patches[: len(some)], all_gradients[: len(some)]
        for row in range(len(some)):
            some[row] += start * fresh[0].size
            for column in range(0, count, WIDTH):
                strip = finish(load(by_out, some[row], column), RELU, out, some[row], column)
                store(gradient, row, column, strip)
                store(by_bias, 0, column, load(by_bias, 0, column) + strip)
        _move_patches(source, some, patches, nothing)
        multiply(gradient, patches, AT_B, False, (by_filters, LINEAR, nothing), 0, size, by_filters)
        if by_features.size:
            multiply(gradient, filters, AB, False, (nothing, LINEAR, nothing), 0, size, patches)
            _move_patches(source, some, patches, by_features)


@kernel
def backward(
    source: Source,
    filters: np.ndarray,
    out: np.ndarray,
    by_out: np.ndarray,
    by_filters: np.ndarray,
    by_bias: np.ndarray,
    by_features: np.ndarray,
    parts: int,
) -> None:
    """Each part takes some pictures, and has its own by_filters and by_bias. by_out is overwritten.

    by_features is right for finding the gradients of earlier layers, which treat the same outputs as copies.
    """
    for part in prange(parts):
        _link_pictures(source[5], by_out, True, part, parts)
    for part in prange(parts):
        _work_back(source, filters, out, by_out, by_filters[part], by_bias[part], by_features, part, parts)
