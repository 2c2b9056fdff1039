"""Batch normalisation of [runs, batch, width]. A part takes whole runs, so threads change no bit."""

import numpy as np
from numba import int64, prange

from rlsweep.jit import kernel


@kernel
def forward(
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    epsilon: float,
    floor: np.float32,
    moments: np.ndarray,
    out: np.ndarray,
    parts: int,
) -> None:
    """Fills `out`, and `moments` [2, runs, 1, width] with the mean and the variance. A `floor` of 0 is a ReLU."""
    runs, batch, width = x.shape
    for part in prange(parts):
        for run in range(int64(part), runs, parts):
            mean, variance = np.zeros(width, np.float32), np.zeros(width, np.float32)
            for row in range(batch):
                for unit in range(width):
                    mean[unit] += x[run, row, unit]
            mean /= np.float32(batch)
            for row in range(batch):
                for unit in range(width):
                    variance[unit] += (x[run, row, unit] - mean[unit]) * (x[run, row, unit] - mean[unit])
            variance /= np.float32(batch)
            scale, shift = weight[run, 0] / np.sqrt(variance + np.float32(epsilon)), bias[run, 0].copy()
            for row in range(batch):
                for unit in range(width):
                    value = (x[run, row, unit] - mean[unit]) * scale[unit] + shift[unit]
                    out[run, row, unit] = floor if value < floor else value
            for unit in range(width):
                moments[0, run, 0, unit], moments[1, run, 0, unit] = mean[unit], variance[unit]


@kernel
def backward(
    x: np.ndarray,
    weight: np.ndarray,
    epsilon: float,
    floor: np.float32,
    moments: np.ndarray,
    out: np.ndarray,
    by_out: np.ndarray,
    by_x: np.ndarray,
    by_affine: np.ndarray,
    parts: int,
) -> None:
    """`by_affine` is [2, runs, 1, width], for the weight and the bias."""
    runs, batch, width = x.shape
    for part in prange(parts):
        for run in range(int64(part), runs, parts):
            mean, inverse = moments[0, run, 0].copy(), np.float32(1) / np.sqrt(moments[1, run, 0] + np.float32(epsilon))
            total, along = np.zeros(width, np.float32), np.zeros(width, np.float32)
            for row in range(batch):
                for unit in range(width):
                    passed = by_out[run, row, unit] * np.float32(out[run, row, unit] > floor)
                    by_x[run, row, unit] = passed
                    total[unit] += passed
                    along[unit] += passed * (x[run, row, unit] - mean[unit])
            for unit in range(width):
                by_affine[0, run, 0, unit], by_affine[1, run, 0, unit] = along[unit] * inverse[unit], total[unit]
            scale, level = weight[run, 0] * inverse, total / np.float32(batch)
            slope = along * inverse * inverse / np.float32(batch)
            for row in range(batch):
                for unit in range(width):
                    rest = by_x[run, row, unit] - level[unit] - (x[run, row, unit] - mean[unit]) * slope[unit]
                    by_x[run, row, unit] = rest * scale[unit]
