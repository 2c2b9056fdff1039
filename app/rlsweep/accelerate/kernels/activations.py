"""What a product starts from and ends with, so that neither takes a pass over memory of its own."""

import numpy as np

from rlsweep.accelerate.kernels.simd import Strip, full, load, multiply_add, where_less
from rlsweep.jit import helper

LINEAR, TANH, RELU, SELU = range(4)
_SELU_SCALE, _SELU_DEPTH = 1.0507009873554805, 1.7580993408473766

Ends = tuple[np.ndarray, int, np.ndarray]
"""The sums' starting values, as a matrix, one row for all or no rows for zeros; an activation; and its outputs.

If there are outputs, the sums are gradients, and go backwards through the activation.
"""


@helper
def _tanh(x: Strip) -> Strip:
    """A rational fit, as exact as float32 allows.

    Beyond 7.9 it is exactly 1, so that no slope is left: Adam would scale even 1e-7 up to whole steps, without end.
    """
    u = x * x
    top = multiply_add(multiply_add(multiply_add(u, 1.54895084e-8, 2.20668609e-5), u, 3.5816386e-3), u, 0.134528548)
    bottom = multiply_add(multiply_add(multiply_add(u, 8.62367047e-7, 3.42797641e-4), u, 2.6202321e-2), u, 0.467861846)
    fit = x * multiply_add(top, u, 1) / multiply_add(bottom, u, 1)
    return where_less(x, -7.9, -1, where_less(7.9, x, 1, fit))


@helper
def begin(base: np.ndarray, row: int, column: int) -> Strip:
    return load(base, min(row, len(base) - 1), column) if len(base) else full(0)


@helper
def finish(sums: Strip, activation: int, outputs: np.ndarray, row: int, column: int) -> Strip:
    if activation == LINEAR:
        return sums
    if len(outputs):
        output = load(outputs, row, column)
        if activation == RELU:
            return where_less(0, output, sums, 0)
        return sums * (
            1 - output * output if activation == TANH else where_less(0, output, _SELU_SCALE, output + _SELU_DEPTH)
        )
    if activation == RELU:
        return where_less(sums, 0, 0, sums)
    squashed = _tanh(sums if activation == TANH else sums * 0.5)
    if activation == TANH:
        return squashed
    return where_less(sums, 0, 2 * _SELU_DEPTH * squashed / (1 - squashed), sums * _SELU_SCALE)  # exp(x) - 1, by tanh
