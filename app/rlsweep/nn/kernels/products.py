"""Small matrix products with a dense layer's bias and activation fused in.

At 64 to 256 columns a BLAS call spends much of its time packing, and leaves the activation to another pass over
memory. Each element here is summed in one fixed order, whatever else is in the batch.

With `paired`, both factors hold bfloat16 pairs along the axis that is summed over. The sums stay float32.
"""

import numpy as np

from rlsweep.jit import helper, kernel
from rlsweep.nn.kernels.simd import (
    SQUARE,
    WIDTH,
    Strip,
    at,
    full,
    load,
    multiply_add,
    multiply_add_pairs,
    pair,
    store,
    total,
    transpose_square,
    where_less,
)

LINEAR, TANH, RELU = range(3)

_CACHE_LINE = 16  # floats


@helper
def aligned(size: int) -> np.ndarray:
    memory = np.empty(size + _CACHE_LINE, np.float32)
    start = -(np.intp(memory.ctypes.data) // 4) % _CACHE_LINE
    return memory[start : start + size]


@helper
def scratch(rows: int, columns: int) -> np.ndarray:
    return aligned(rows * columns).reshape((rows, columns))


@helper
def _close_at_hand(b: np.ndarray, column: int, uses: int) -> tuple[np.ndarray, int]:
    """Where to read a strip of b's columns from. The rows of a wide matrix compete for a few sets of the cache."""
    if b.shape[1] <= 64 or uses < 32:
        return b, column
    packed = scratch(len(b), WIDTH)
    for row in range(len(b)):
        store(packed, row, 0, load(b, row, column))
    return packed, 0


@helper
def _tanh(x: Strip) -> Strip:
    """A rational fit, as exact as float32 allows. Beyond 7.9 tanh rounds to 1."""
    x = where_less(x, -7.9, -7.9, where_less(7.9, x, 7.9, x))
    u = x * x
    top = multiply_add(multiply_add(multiply_add(u, 1.54895084e-8, 2.20668609e-5), u, 3.5816386e-3), u, 0.134528548)
    bottom = multiply_add(multiply_add(multiply_add(u, 8.62367047e-7, 3.42797641e-4), u, 2.6202321e-2), u, 0.467861846)
    return x * multiply_add(top, u, 1) / multiply_add(bottom, u, 1)


@helper
def _activate(x: Strip, activation: int) -> Strip:
    if activation == TANH:
        return _tanh(x)
    return where_less(x, 0, 0, x) if activation == RELU else x


@helper
def _through_activation(gradient: Strip, activated: Strip, activation: int) -> Strip:
    if activation == TANH:
        return gradient * (1 - activated * activated)
    return where_less(0, activated, gradient, 0) if activation == RELU else gradient


@helper
def _four_rows(row: int, count: int) -> tuple[int, int, int, int]:
    """The rows of a tile. Past the end the last row repeats, which spares a loop for the remainder."""
    return row, min(row + 1, count - 1), min(row + 2, count - 1), min(row + 3, count - 1)


@helper
def _add_product(a: float, b: Strip, sums: Strip, paired: bool) -> Strip:
    return multiply_add_pairs(a, b, sums) if paired else multiply_add(a, b, sums)


@helper
def _tile(
    a: np.ndarray, b: np.ndarray, paired: bool, rows: tuple[int, int, int, int], column: int, start: Strip
) -> tuple[Strip, Strip, Strip, Strip]:
    """Four strips of start + a @ b."""
    first = second = third = fourth = start
    for k in range(a.shape[1]):
        strip = load(b, k, column)
        first = _add_product(at(a, rows[0], k), strip, first, paired)
        second = _add_product(at(a, rows[1], k), strip, second, paired)
        third = _add_product(at(a, rows[2], k), strip, third, paired)
        fourth = _add_product(at(a, rows[3], k), strip, fourth, paired)
    return first, second, third, fourth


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
def affine(
    x: np.ndarray, weights: np.ndarray, paired: bool, layer: np.ndarray, activation: int, out: np.ndarray
) -> None:
    """out = activation(x @ weights + layer[-1])."""
    for column in range(0, out.shape[1], WIDTH):
        bias, (b, first) = load(layer, len(layer) - 1, column), _close_at_hand(weights, column, len(out))
        for row in range(0, len(out), 4):
            rows = _four_rows(row, len(out))
            sums = _tile(x, b, paired, rows, first, bias)
            store(out, rows[0], column, _activate(sums[0], activation))
            store(out, rows[1], column, _activate(sums[1], activation))
            store(out, rows[2], column, _activate(sums[2], activation))
            store(out, rows[3], column, _activate(sums[3], activation))


@kernel
def narrow_affine(x: np.ndarray, transposed_layer: np.ndarray, out: np.ndarray) -> None:
    """A linear `affine` for few outputs, which would leave most of a strip idle: strips run along the inputs."""
    inputs = x.shape[1]
    for output in range(out.shape[1]):
        for row in range(len(out)):
            products = full(0)
            for column in range(0, inputs, WIDTH):
                products = multiply_add(load(x, row, column), load(transposed_layer, output, column), products)
            out[row, output] = total(products) + at(transposed_layer, output, inputs)


@kernel
def backpropagate(
    gradient: np.ndarray, weights: np.ndarray, paired: bool, x: np.ndarray, activation: int, out: np.ndarray
) -> None:
    """out = (gradient @ weights) * activation's slope, where x is what the activation returned."""
    for column in range(0, out.shape[1], WIDTH):
        b, first = _close_at_hand(weights, column, len(out))
        for row in range(0, len(out), 4):
            rows = _four_rows(row, len(out))
            sums = _tile(gradient, b, paired, rows, first, full(0))
            store(out, rows[0], column, _through_activation(sums[0], load(x, rows[0], column), activation))
            store(out, rows[1], column, _through_activation(sums[1], load(x, rows[1], column), activation))
            store(out, rows[2], column, _through_activation(sums[2], load(x, rows[2], column), activation))
            store(out, rows[3], column, _through_activation(sums[3], load(x, rows[3], column), activation))


@kernel
def batch_outer(a: np.ndarray, b: np.ndarray, paired: bool, start: int, end: int, out: np.ndarray) -> None:
    """out[: a's columns] = a.T @ b, in the columns from start to end, which are at the edges of strips."""
    if a.shape[1] > 64 and end - start > 4 * WIDTH:  # as in `_close_at_hand`
        _product(transposed(a), b, paired, start, end, out)
    else:
        _product(a.T, b, paired, start, end, out)


@helper
def _product(a: np.ndarray, b: np.ndarray, paired: bool, start: int, end: int, out: np.ndarray) -> None:
    for column in range(start, end, WIDTH):
        near, first = _close_at_hand(b, column, len(a))
        for row in range(0, len(a), 4):
            rows = _four_rows(row, len(a))
            sums = _tile(a, near, paired, rows, first, full(0))
            store(out, rows[0], column, sums[0])
            store(out, rows[1], column, sums[1])
            store(out, rows[2], column, sums[2])
            store(out, rows[3], column, sums[3])


@kernel
def sum_rows(x: np.ndarray, out: np.ndarray, out_row: int, start: int, end: int) -> None:
    for column in range(start, end, WIDTH):
        sums = full(0)
        for row in range(len(x)):
            sums = sums + load(x, row, column)
        store(out, out_row, column, sums)


@kernel
def transpose(x: np.ndarray, out: np.ndarray) -> None:
    """out = x[: out's columns].T."""
    columns, rows = out.shape
    whole_rows, whole_columns = rows - rows % SQUARE, columns - columns % SQUARE
    for row in range(0, whole_rows, 2 * SQUARE):  # two squares side by side fill a cache line of `out`
        for column in range(0, whole_columns, SQUARE):
            transpose_square(x, row, column, out)
            if row + SQUARE < whole_rows:
                transpose_square(x, row + SQUARE, column, out)
    for column in range(columns):
        for row in range(whole_rows if column < whole_columns else 0, rows):
            out[column, np.uintp(row)] = at(x, row, column)


@helper
def transposed(x: np.ndarray) -> np.ndarray:
    out = scratch(x.shape[1], len(x))
    transpose(x, out)
    return out
