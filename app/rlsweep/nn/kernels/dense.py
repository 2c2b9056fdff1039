"""A stack of dense layers, forward and backward, one run at a time so that its activations stay in the cache.

`weights` is [runs, parameters]: each layer is an [inputs + 1, outputs] matrix whose last row is the bias.
`sizes` lists the widths from input to output. The last layer is linear.
"""

import numpy as np

from rlsweep.jit import helper, kernel
from rlsweep.nn.kernels import products
from rlsweep.nn.kernels.simd import WIDTH

_CACHE_LINE = 16  # floats
BF16_WIDTH = 128
"""With `bf16`, layers at least this wide on both sides multiply in bfloat16. Below it, rounding costs what it saves."""


@helper
def _aligned(size: int) -> np.ndarray:
    memory = np.empty(size + _CACHE_LINE, np.float32)
    start = -(np.intp(memory.ctypes.data) // 4) % _CACHE_LINE
    return memory[start : start + size]


@helper
def _matrix(memory: np.ndarray, start: int, rows: int, columns: int) -> np.ndarray:
    return memory[start : start + rows * columns].reshape((rows, columns))


@helper
def _scratch(rows: int, columns: int) -> np.ndarray:
    return _aligned(rows * columns).reshape((rows, columns))


@helper
def _is_narrow(inputs: int, outputs: int) -> bool:
    return outputs <= WIDTH // 8 < inputs


@helper
def _is_paired(bf16: bool, batch: int, inputs: int, outputs: int) -> bool:
    return bf16 and batch >= 16 and min(inputs, outputs) >= BF16_WIDTH and (batch | inputs | outputs) % 2 == 0


@kernel
def _paired_rows(x: np.ndarray) -> np.ndarray:
    """A last odd row, such as a layer's bias, is left out."""
    out = _scratch(len(x) // 2, x.shape[1])
    products.pair_rows(x, out)
    return out


@kernel
def _paired_columns(x: np.ndarray) -> np.ndarray:
    out = _scratch(len(x), x.shape[1] // 2)
    products.pair_columns(x, out)
    return out


@kernel
def _transposed(x: np.ndarray) -> np.ndarray:
    out = _scratch(x.shape[1], len(x))
    products.transpose(x, out)
    return out


@kernel
def forward(
    x: np.ndarray, weights: np.ndarray, sizes: np.ndarray, activation: int, bf16: bool, keep: bool, out: np.ndarray
) -> np.ndarray:
    """Fill out [runs, batch, outputs] from x [runs, batch, inputs]. With `keep`, returns what `backward` needs."""
    runs, batch, _ = x.shape
    hidden, hidden_at = _aligned((runs if keep else 1) * batch * sizes[1:-1].sum()), 0
    for run in range(runs):
        features, weights_at = x[run], 0
        hidden_at = hidden_at if keep else 0
        for index in range(len(sizes) - 1):
            inputs, outputs, last = sizes[index], sizes[index + 1], index == len(sizes) - 2
            layer = _matrix(weights[run], weights_at, inputs + 1, outputs)
            result = out[run] if last else _matrix(hidden, hidden_at, batch, outputs)
            if last and _is_narrow(inputs, outputs) and batch > 2:  # for fewer rows, transposing costs more
                products.narrow_affine(features, _transposed(layer), result)
            else:
                paired = _is_paired(bf16, batch, inputs, outputs)
                a, b = (_paired_columns(features), _paired_rows(layer)) if paired else (features, layer)
                products.affine(a, b, paired, layer, products.LINEAR if last else activation, result)
            features = result
            weights_at += layer.size
            hidden_at += 0 if last else result.size
    return hidden


@helper
def _layer_gradient(features: np.ndarray, gradient: np.ndarray, paired: bool, out: np.ndarray) -> None:
    inputs, outputs = features.shape[1], gradient.shape[1]
    if _is_narrow(inputs, outputs):
        flipped = _scratch(outputs, inputs)
        products.batch_outer(gradient, features, paired, flipped)
        products.transpose(flipped, out[:inputs])
    else:
        a, b = (_paired_rows(features), _paired_rows(gradient)) if paired else (features, gradient)
        products.batch_outer(a, b, paired, out)
    products.sum_rows(gradient, out, inputs)


@kernel
def backward(
    x: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    activation: int,
    bf16: bool,
    hidden: np.ndarray,
    out_gradient: np.ndarray,
    weights_gradient: np.ndarray,
    x_gradient: np.ndarray,
) -> None:
    """Fill weights_gradient and x_gradient, unless they are empty."""
    runs, batch, _ = x.shape
    hidden_at = len(hidden)
    for run in range(runs - 1, -1, -1):  # the last runs' activations are the likeliest to be still in the cache
        gradient, weights_at = out_gradient[run], weights.shape[1]
        for index in range(len(sizes) - 2, -1, -1):
            inputs, outputs = sizes[index], sizes[index + 1]
            paired = _is_paired(bf16, batch, inputs, outputs)
            weights_at -= (inputs + 1) * outputs
            hidden_at -= batch * inputs if index else 0
            features = _matrix(hidden, hidden_at, batch, inputs) if index else x[run]
            if weights_gradient.size:
                out = _matrix(weights_gradient[run], weights_at, inputs + 1, outputs)
                _layer_gradient(features, gradient, paired, out)
            if index or x_gradient.size:
                layer = _matrix(weights[run], weights_at, inputs, outputs)
                a, b = (_paired_columns(gradient), _paired_columns(layer)) if paired else (gradient, layer)
                gradient = _scratch(batch, inputs) if index else x_gradient[run]
                products.backpropagate(
                    a, _transposed(b), paired, features, activation if index else products.LINEAR, gradient
                )
