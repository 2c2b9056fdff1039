"""Gradient clipping and an optimiser step in two passes over memory. Arrays are [runs, parameters]."""

import math

import numpy as np
from numba import int64, prange

from rlsweep.accelerate.kernels.simd import WIDTH, full, load, multiply_add, share_of, sqrt, store, total
from rlsweep.jit import kernel


@kernel
def begin(updates: np.ndarray, squared_norm: np.ndarray) -> None:
    for run in range(len(updates)):
        updates[run, 0] += 1
        squared_norm[run] = 0


@kernel
def take_roots(x: np.ndarray) -> None:
    for run in range(len(x)):
        x[run] = math.sqrt(x[run])


@kernel
def add_squares(gradient: np.ndarray, out: np.ndarray) -> None:
    for run in range(len(gradient)):
        sums = full(0)
        for column in range(0, gradient.shape[1], WIDTH):
            strip = load(gradient, run, column)
            sums = multiply_add(strip, strip, sums)
        out[run] += total(sums)


@kernel
def step(
    weights: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    squared_norm: np.ndarray,
    max_norm: np.ndarray,
    learning_rate: np.ndarray,
    updates: np.ndarray,
    rule: np.ndarray,
    parts: int,
) -> None:
    """See `nn.optimiser.Rule`, whose fields `rule` holds."""
    mean_decay, square_decay, inner, outer, adam, centred = rule[0], rule[1], rule[2], rule[3], rule[4], rule[5]
    for run in range(len(weights)):
        shrink = min(1.0, max_norm[run, 0] / (math.sqrt(squared_norm[run]) + 1e-6))
        rate = learning_rate[run, 0] / (1 - mean_decay ** updates[run, 0] if adam else 1)
        unbias = 1 / (1 - square_decay ** updates[run, 0]) if adam else 1
        for part in prange(parts):
            first, end = share_of(weights.shape[1], int64(part), parts)
            for column in range(first, end, WIDTH):
                direction = load(gradient, run, column) * shrink
                square = multiply_add(
                    load(squares, run, column), square_decay, direction * direction * (1 - square_decay)
                )
                store(squares, run, column, square)
                if adam or centred:
                    mean = multiply_add(load(means, run, column), mean_decay, direction * (1 - mean_decay))
                    store(means, run, column, mean)
                    direction = mean if adam else direction
                    square = square - mean * mean if centred else square
                change = direction * rate / (sqrt(multiply_add(square, unbias, inner)) + outer)
                store(weights, run, column, load(weights, run, column) - change)
