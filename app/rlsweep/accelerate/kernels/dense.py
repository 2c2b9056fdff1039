"""A stack of dense layers, forward and backward, one run at a time so that its activations stay in the cache.

`weights` is [runs, parameters]: each layer is an [inputs + 1, outputs] matrix whose last row is the bias.
`sizes` lists the widths from input to output, and `activations` theirs, of which the first and the last are linear.
Layers that are at least `bf16` wide on both sides multiply in bfloat16, unless it is 0.

The work can be cut into `parts`, for `jit.on_threads`. They form as many teams as divide the runs, since cores that
share a run must fetch each other's results. No sum is ever cut, so their number changes no bit.
"""

import math

import numpy as np
from numba import int64, prange

from rlsweep.accelerate.kernels import sparse
from rlsweep.accelerate.kernels.activations import LINEAR
from rlsweep.accelerate.kernels.matmul import A_BT, AB, AT_B, multiply, narrow_affine
from rlsweep.accelerate.kernels.matrices import scratch, sum_rows, transpose, transposed
from rlsweep.accelerate.kernels.simd import WIDTH, share_of
from rlsweep.jit import helper, kernel

Stack = tuple[np.ndarray, np.ndarray, np.ndarray, int]
"""One run's weights, and the sizes, the activations and `bf16`."""

_TOO_FEW_TO_TRANSPOSE = 2  # rows


@helper
def _matrix(memory: np.ndarray, start: int, rows: int, columns: int) -> np.ndarray:
    return memory[start : start + rows * columns].reshape((rows, columns))


@helper
def _is_narrow(inputs: int, outputs: int) -> bool:
    return outputs <= WIDTH // 8 < inputs


@helper
def _is_paired(bf16: int, batch: int, inputs: int, outputs: int) -> bool:
    return 0 < bf16 <= min(inputs, outputs) and batch >= 16 and (batch | inputs | outputs) % 2 == 0


def rounds_like_larger(batch: int, bf16: int) -> bool:
    """Whether a sample has the same results in this batch as in several such batches together."""
    return _is_paired(bf16, batch, bf16, bf16) if bf16 else batch > _TOO_FEW_TO_TRANSPOSE


@helper
def _run_and_member(part: int, first_run: int, teams: int) -> tuple[int, int]:
    return first_run + int64(part) % teams, int64(part) // teams


@kernel
def _forward_rows(x: np.ndarray, stack: Stack, hidden: np.ndarray, out: np.ndarray, part: int, parts: int) -> None:
    (weights, sizes, activations, bf16), batch = stack, len(x)
    first, end = batch * part // parts, batch * (part + 1) // parts
    features, weights_at, hidden_at = x[first:end], 0, 0
    for index in range(len(sizes) - 1):
        inputs, outputs, last = sizes[index], sizes[index + 1], index == len(sizes) - 2
        layer = _matrix(weights, weights_at, inputs + 1, outputs)
        result = (out if last else _matrix(hidden, hidden_at, batch, outputs))[first:end]
        if last and _is_narrow(inputs, outputs) and batch > _TOO_FEW_TO_TRANSPOSE:
            narrow_affine(features, transposed(layer), result)
        else:
            ends = layer[inputs:], activations[index + 1], layer[:0]
            multiply(features, layer, AB, _is_paired(bf16, batch, inputs, outputs), ends, 0, outputs, result)
        features = result
        weights_at += layer.size
        hidden_at += batch * outputs


@kernel
def forward(
    x: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    activations: np.ndarray,
    bf16: int,
    hidden: np.ndarray,
    out: np.ndarray,
    parts: int,
) -> None:
    """Fill out [runs, batch, outputs] from x [runs, batch, inputs].

    `hidden` gets the activations that `backward` needs, a row for each run, unless it has no rows.
    """
    teams = math.gcd(len(x), parts)
    kept = hidden if len(hidden) else scratch(teams, hidden.shape[1])  # just freed, so still in the cache
    for first in range(0, len(x), teams):
        for part in prange(parts):
            run, member = _run_and_member(part, first, teams)
            stack = weights[run], sizes, activations, bf16
            _forward_rows(x[run], stack, kept[run % len(kept)], out[run], member, parts // teams)


@kernel
def _backpropagate_rows(
    stack: Stack, hidden: np.ndarray, by_out: np.ndarray, by_hidden: np.ndarray, by_x: np.ndarray, part: int, parts: int
) -> None:
    """Fill by_hidden, with the gradients before each activation, and by_x unless it is empty."""
    (weights, sizes, activations, bf16), batch = stack, len(by_out)
    first, end = batch * part // parts, batch * (part + 1) // parts
    gradient, weights_at, hidden_at = by_out[first:end], len(weights), len(hidden)
    for index in range(len(sizes) - 2, -1 if by_x.size else 0, -1):
        inputs, outputs = sizes[index], sizes[index + 1]
        weights_at -= (inputs + 1) * outputs
        hidden_at -= batch * inputs
        layer, paired = _matrix(weights, weights_at, inputs, outputs), _is_paired(bf16, batch, inputs, outputs)
        result = (_matrix(by_hidden, hidden_at, batch, inputs) if index else by_x)[first:end]
        features = _matrix(hidden, hidden_at, batch, inputs)[first:end] if index else result
        ends = layer[:0], activations[index], features
        multiply(gradient, layer, A_BT, paired, ends, 0, inputs, result)
        gradient = result


@kernel
def _weight_gradients(
    x: np.ndarray,
    stack: Stack,
    hidden: np.ndarray,
    by_out: np.ndarray,
    by_hidden: np.ndarray,
    by_weights: np.ndarray,
    part: int,
    parts: int,
) -> None:
    (_, sizes, _, bf16), batch = stack, len(x)
    features, weights_at, hidden_at = x, 0, 0
    for index in range(len(sizes) - 1):
        inputs, outputs, last = sizes[index], sizes[index + 1], index == len(sizes) - 2
        gradient = by_out if last else _matrix(by_hidden, hidden_at, batch, outputs)
        out, paired = _matrix(by_weights, weights_at, inputs + 1, outputs), _is_paired(bf16, batch, inputs, outputs)
        (first, end), ends = share_of(outputs, part, parts), (x[:0], LINEAR, x[:0])
        if _is_narrow(inputs, outputs) or (parts == 1 and not paired and sparse.has_far_fewer(gradient, features)):
            if first < end:
                flipped = scratch(outputs, inputs)
                multiply(gradient, features, AT_B, paired, ends, 0, inputs, flipped)
                transpose(flipped, int64(0), int64(0), out)
        elif parts > 1 and not paired and inputs >= 64 * parts:  # by rows, or every part would transpose all features
            top, bottom = share_of(inputs, part, parts)
            flipped = scratch(min(bottom, inputs) - top, batch)
            transpose(features, int64(0), top, flipped)
            multiply(flipped, gradient, AB, False, ends, 0, outputs, out[top:bottom])
        elif first < end:
            multiply(features, gradient, AT_B, paired, ends, first, end, out)
        sum_rows(gradient, out, inputs, first, end)
        features = features if last else _matrix(hidden, hidden_at, batch, outputs)
        weights_at += out.size
        hidden_at += batch * outputs


@kernel
def backward(
    x: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    activations: np.ndarray,
    bf16: int,
    hidden: np.ndarray,
    by_out: np.ndarray,
    by_weights: np.ndarray,
    by_x: np.ndarray,
    parts: int,
) -> None:
    """Fill the gradients by_weights and by_x, unless a run's part of one is empty."""
    teams = math.gcd(len(x), parts)
    by_hidden, members = scratch(teams, hidden.shape[1]), parts // teams
    for first in range(len(x) - teams, -1, -teams):  # the last runs' activations are the likeliest to be in the cache
        for part in prange(parts):
            run, member = _run_and_member(part, first, teams)
            stack = weights[run], sizes, activations, bf16
            _backpropagate_rows(stack, hidden[run], by_out[run], by_hidden[run - first], by_x[run], member, members)
        if by_weights.size:
            for part in prange(parts):
                run, member = _run_and_member(part, first, teams)
                stack = weights[run], sizes, activations, bf16
                _weight_gradients(
                    x[run], stack, hidden[run], by_out[run], by_hidden[run - first], by_weights[run], member, members
                )
