"""Making and rearranging float32 matrices."""

import numpy as np
from numba import float32, int64

from rlsweep.accelerate.kernels.simd import SQUARE, WIDTH, at, full, load, pair, store, transpose_square
from rlsweep.jit import helper, kernel

MATRIX = float32[:, ::1]

_CACHE_LINE = 16  # floats


@helper
def aligned(size: int) -> np.ndarray:
    memory = np.empty(size + _CACHE_LINE, np.float32)
    start = -(np.intp(memory.ctypes.data) // 4) % _CACHE_LINE
    return memory[start : start + size]


@helper
def scratch(rows: int, columns: int) -> np.ndarray:
    return aligned(rows * columns).reshape((rows, columns))


@kernel
def paired_rows(x: np.ndarray) -> np.ndarray:
    """Each row of the first half with one of the second. A last odd row, such as a layer's bias, is left out."""
    out = scratch(len(x) // 2, x.shape[1])
    for row in range(len(out)):
        for column in range(0, out.shape[1], WIDTH):
            store(out, row, column, pair(load(x, row, column), load(x, row + len(out), column)))
    return out


@kernel
def paired_columns(x: np.ndarray) -> np.ndarray:
    """The same with columns."""
    out = scratch(len(x), x.shape[1] // 2)
    for row in range(len(out)):
        for column in range(0, out.shape[1], WIDTH):
            store(out, row, column, pair(load(x, row, column), load(x, row, column + out.shape[1])))
    return out


@kernel
def sum_rows(x: np.ndarray, out: np.ndarray, out_row: int, start: int, end: int) -> None:
    for column in range(start, end, WIDTH):
        sums = full(0)
        for row in range(len(x)):
            sums = sums + load(x, row, column)
        store(out, out_row, column, sums)


@kernel
def transpose(x: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
    """As much of x[top:, left:].T as fits into out."""
    rows, columns = min(len(x) - top, out.shape[1]), min(x.shape[1] - left, len(out))
    whole_rows, whole_columns = rows - rows % SQUARE, columns - columns % SQUARE
    for row in range(0, whole_rows, 2 * SQUARE):  # two squares one above the other fill a cache line of `out`
        for column in range(0, whole_columns, SQUARE):
            for square in range(row, min(row + 2 * SQUARE, whole_rows), SQUARE):
                transpose_square(x, top + square, left + column, out, column, square)
    for column in range(columns):
        for row in range(whole_rows if column < whole_columns else 0, rows):
            out[np.uintp(column), np.uintp(row)] = at(x, top + row, left + column)


@helper
def transposed(x: np.ndarray) -> np.ndarray:
    out = scratch(x.shape[1], len(x))
    transpose(x, int64(0), int64(0), out)
    return out


@kernel
def same_bits(one: np.ndarray, other: np.ndarray) -> bool:
    difference = np.int32(0)
    for index in range(len(one)):
        difference = np.int32(difference | one[index] ^ other[index])
    return difference == 0
