"""Small matrix products, with a layer's bias and activation fused in.

At 64 to 256 columns a BLAS call spends much of its time packing, and leaves the activation to another pass over
memory. Each element here is summed in one fixed order, whatever else is in the batch.
"""

import numpy as np
from numba import boolean, int64, prange
from numba.types import Tuple

from rlsweep.accelerate.kernels import sparse
from rlsweep.accelerate.kernels.activations import Ends, begin, finish
from rlsweep.accelerate.kernels.matrices import MATRIX, paired_columns, paired_rows, scratch, transposed
from rlsweep.accelerate.kernels.simd import (
    WIDTH,
    Strip,
    at,
    full,
    load,
    load_whole,
    multiply_add,
    multiply_add_pairs,
    share_of,
    store,
    total,
)
from rlsweep.jit import helper, kernel, subroutine

AB, AT_B, A_BT = range(3)
"""Forms of a product: a @ b, a.T @ b and a @ b.T."""


@helper
def _close_at_hand(b: np.ndarray, column: int, uses: int) -> tuple[np.ndarray, int]:
    """Where to read a strip of b's columns from. The rows of a wide matrix compete for a few sets of the cache."""
    if column + WIDTH <= b.shape[1] and (b.shape[1] <= 64 or uses < 32):
        return b, column
    packed = scratch(len(b), WIDTH)
    for row in range(len(b)):
        store(packed, row, 0, load(b, row, column))
    return packed, 0


@helper
def _add_product(a: float, b: Strip, sums: Strip, paired: bool) -> Strip:
    return multiply_add_pairs(a, b, sums) if paired else multiply_add(a, b, sums)


@helper
def _multiply_densely(
    a: np.ndarray, flipped: bool, b: np.ndarray, paired: bool, ends: Ends, start: int, end: int, out: np.ndarray
) -> None:
    """In tiles of four strips. Past the last row that row repeats, which spares a loop for the remainder."""
    base, activation, outputs = ends
    rows, depth = a.shape[::-1] if flipped else a.shape
    down, along = (1, rows) if flipped else (depth, 1)
    for column in range(start, end, WIDTH):
        near, first = _close_at_hand(b, column, rows)
        for top in range(0, rows, 4):
            tile = top, min(top + 1, rows - 1), min(top + 2, rows - 1), min(top + 3, rows - 1)
            one, two = begin(base, tile[0], column), begin(base, tile[1], column)
            three, four = begin(base, tile[2], column), begin(base, tile[3], column)
            for k in range(depth):
                strip = load_whole(near, k * near.shape[1] + first)
                one = _add_product(at(a, 0, tile[0] * down + k * along), strip, one, paired)
                two = _add_product(at(a, 0, tile[1] * down + k * along), strip, two, paired)
                three = _add_product(at(a, 0, tile[2] * down + k * along), strip, three, paired)
                four = _add_product(at(a, 0, tile[3] * down + k * along), strip, four, paired)
            store(out, tile[0], column, finish(one, activation, outputs, tile[0], column))
            store(out, tile[1], column, finish(two, activation, outputs, tile[1], column))
            store(out, tile[2], column, finish(three, activation, outputs, tile[2], column))
            store(out, tile[3], column, finish(four, activation, outputs, tile[3], column))


@subroutine(MATRIX, MATRIX, int64, boolean, Tuple((MATRIX, int64, MATRIX)), int64, int64, MATRIX)
def multiply(
    a: np.ndarray, b: np.ndarray, form: int, bf16: bool, ends: Ends, start: int, end: int, out: np.ndarray
) -> None:
    """Fill the columns of out from start to end, in whole strips. out may have more rows than the product.

    With `bf16` the factors are rounded to bfloat16, and the sums stay float32.
    """
    if bf16:
        a = paired_rows(a) if form == AT_B else paired_columns(a)
        b = paired_columns(b) if form == A_BT else paired_rows(b)
    elif sparse.is_quicker(a, end - start):
        sparse.multiply(transposed(a) if form == AT_B else a, b, form == A_BT, ends, start, end, out)
        return
    flipped = form == AT_B
    if flipped and a.shape[1] > 64 and end - start > 4 * WIDTH:  # as in `_close_at_hand`
        a, flipped = transposed(a), False
    _multiply_densely(a, flipped, transposed(b) if form == A_BT else b, bf16, ends, start, end, out)


@kernel
def multiply_in_parts(a: np.ndarray, b: np.ndarray, form: int, ends: Ends, out: np.ndarray, parts: int) -> None:
    for part in prange(parts):
        start, end = share_of(out.shape[1], int64(part), parts)
        multiply(a, b, form, False, ends, start, end, out)


@kernel
def narrow_affine(x: np.ndarray, transposed_layer: np.ndarray, out: np.ndarray) -> None:
    """x @ weights + bias for few outputs, which would leave most of a strip idle: strips run along the inputs."""
    inputs = x.shape[1]
    for output in range(out.shape[1]):
        for row in range(len(out)):
            products = full(0)
            for column in range(0, inputs, WIDTH):
                products = multiply_add(load(x, row, column), load(transposed_layer, output, column), products)
            out[row, output] = total(products) + at(transposed_layer, output, inputs)
