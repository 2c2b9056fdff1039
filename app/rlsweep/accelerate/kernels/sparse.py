"""A product that skips the zeros of its first factor. After a ReLU half the values or more are 0, and their gradients.

A zero adds nothing and the order of the rest is kept, so for finite numbers the result is that of the dense product.
"""

import numpy as np

from rlsweep.accelerate.kernels.activations import LINEAR, Ends, begin, finish
from rlsweep.accelerate.kernels.matrices import scratch, transpose
from rlsweep.accelerate.kernels.simd import (
    WIDTH,
    at,
    count_bits,
    load,
    load_whole,
    multiply_add,
    nonzero_lanes,
    store,
    take_lowest_bit,
)
from rlsweep.jit import helper, kernel

PAYS = WIDTH == 16
"""With AVX-512, the part of b that is in use would not fit in the first cache."""

_BLOCK, _SPAN = 64, 4 * WIDTH  # the rows and columns of that part; a row of a has one integer of bits for it
_BAND = 256  # rows of the result that stay in the second cache


@helper
def _density(a: np.ndarray) -> float:
    """The share that is not 0, judged by a few rows."""
    seen = nonzero = 0
    for row in range(0, len(a), len(a) // 4 + 1):
        seen += a.shape[1]
        for column in range(0, a.shape[1], WIDTH):
            nonzero += count_bits(nonzero_lanes(load(a, row, column)))
    return nonzero / seen


@helper
def is_quicker(a: np.ndarray, columns: int) -> bool:
    """`columns` are those of the result."""
    return PAYS and min(a.shape[1], columns) >= 16 and (_density(a) + 0.2) * (columns + -columns % _SPAN) < columns


@helper
def has_far_fewer(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether b.T @ a is quicker as the transpose of a.T @ b, as it is when many of a layer's units have died."""
    return PAYS and len(a) >= _BLOCK and b.shape[1] >= 2 * _SPAN and _density(a) < 0.6 * _density(b)


@helper
def _mark_nonzero(a: np.ndarray, top: int, first: int, marks: np.ndarray) -> None:
    for row in range(min(len(marks), len(a) - top)):
        bits = 0
        for lane in range(0, min(_BLOCK, a.shape[1] - first), WIDTH):
            bits |= nonzero_lanes(load(a, top + row, first + lane)) << lane
        marks[row] = bits


@helper
def _gather(b: np.ndarray, flipped: bool, first: int, column: int, needed: int, near: np.ndarray) -> None:
    """Copy a part of b to where its rows are adjacent. `needed` has a bit for each row that will be read."""
    if flipped:
        transpose(b, column, first, near)
    while needed and not flipped:
        k, needed = take_lowest_bit(needed)
        for lane in range(0, _SPAN, WIDTH):
            store(near, k, lane, load(b, first + k, column + lane))


@kernel
def multiply(a: np.ndarray, b: np.ndarray, flipped: bool, ends: Ends, start: int, end: int, out: np.ndarray) -> None:
    """out[:, start:end] = a @ b, or a @ b.T if `flipped`, between its `ends`."""
    (base, activation, outputs), near, marks = ends, scratch(_BLOCK, _SPAN), np.empty(_BAND, np.int64)
    for top in range(0, len(a), _BAND):
        rows = min(_BAND, len(a) - top)
        for first in range(0, a.shape[1], _BLOCK):
            _mark_nonzero(a, top, first, marks)
            needed = 0
            for row in range(rows):
                needed |= marks[row]
            so_far, ending = out if first else base, activation if first + _BLOCK >= a.shape[1] else LINEAR
            for column in range(start, end, _SPAN):
                _gather(b, flipped, first, column, needed, near)
                for row in range(top, top + rows):
                    bits = marks[row - top]
                    one, two = begin(so_far, row, column), begin(so_far, row, column + WIDTH)
                    three, four = begin(so_far, row, column + 2 * WIDTH), begin(so_far, row, column + 3 * WIDTH)
                    while bits:
                        k, bits = take_lowest_bit(bits)
                        value = at(a, row, first + k)
                        one = multiply_add(value, load_whole(near, k * _SPAN), one)
                        two = multiply_add(value, load_whole(near, k * _SPAN + WIDTH), two)
                        three = multiply_add(value, load_whole(near, k * _SPAN + 2 * WIDTH), three)
                        four = multiply_add(value, load_whole(near, k * _SPAN + 3 * WIDTH), four)
                    for index, sums in enumerate((one, two, three, four)):
                        place = column + index * WIDTH
                        if place < end:
                            store(out, row, place, finish(sums, ending, outputs, row, place))
