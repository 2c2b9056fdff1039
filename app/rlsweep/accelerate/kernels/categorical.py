"""The categorical distribution. torch's softmax is slow over a short last axis."""

import math

import numpy as np

from rlsweep.jit import helper, kernel


@helper
def _largest(logits: np.ndarray, run: int, row: int) -> float:
    largest = logits[run, row, 0]
    for choice in range(1, logits.shape[2]):
        largest = max(largest, logits[run, row, choice])
    return largest


@kernel
def sample(logits: np.ndarray, uniform: np.ndarray, out: np.ndarray) -> None:
    """out[run, row, 0] = the first choice at which the cumulative probability reaches uniform[run, row, 0]."""
    runs, batch, choices = logits.shape
    cumulative = np.empty(choices, np.float32)
    for run, row in np.ndindex(runs, batch):
        largest, total = _largest(logits, run, row), np.float32(0)
        for choice in range(choices):
            total += math.exp(logits[run, row, choice] - largest)
            cumulative[choice] = total
        passed = 0
        for choice in range(choices - 1):
            passed += cumulative[choice] < uniform[run, row, 0] * total
        out[run, row, 0] = passed


@kernel
def score(
    logits: np.ndarray, action: np.ndarray, log_prob: np.ndarray, entropy: np.ndarray, slopes: np.ndarray
) -> None:
    """Fill log_prob and entropy [runs, batch], and their slopes by the logits [2, runs, batch, choices]."""
    runs, batch, choices = logits.shape
    for run, row in np.ndindex(runs, batch):
        largest, total, weighted = _largest(logits, run, row), np.float32(0), np.float32(0)
        for choice in range(choices):
            shifted = logits[run, row, choice] - largest
            slopes[0, run, row, choice] = weight = math.exp(shifted)
            total += weight
            weighted += weight * shifted
        log_total, mean_shifted, taken = math.log(total), weighted / total, action[run, row, 0]
        log_prob[run, row] = logits[run, row, taken] - largest - log_total
        entropy[run, row] = log_total - mean_shifted
        for choice in range(choices):
            probability = slopes[0, run, row, choice] / total
            slopes[0, run, row, choice] = np.float32(choice == taken) - probability
            slopes[1, run, row, choice] = probability * (mean_shifted - (logits[run, row, choice] - largest))


@kernel
def backward(slopes: np.ndarray, by_log_prob: np.ndarray, by_entropy: np.ndarray, out: np.ndarray) -> None:
    for run, row in np.ndindex(by_log_prob.shape):
        for choice in range(out.shape[2]):
            out[run, row, choice] = (
                by_log_prob[run, row] * slopes[0, run, row, choice] + by_entropy[run, row] * slopes[1, run, row, choice]
            )
