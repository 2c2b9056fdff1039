"""A stack of dense layers, forward and backward, one run at a time so that its activations stay in the cache.

`weights` is [runs, parameters]: each layer is an [inputs + 1, outputs] matrix whose last row is the bias.
`sizes` lists the widths from input to output. The last layer is linear.
"""

import numpy as np

from rlsweep.jit import helper, kernel
from rlsweep.nn.kernels import products
from rlsweep.nn.kernels.simd import WIDTH

_CACHE_LINE = 16  # floats


@helper
def _aligned(size: int) -> np.ndarray:
    memory = np.empty(size + _CACHE_LINE, np.float32)
    start = -(np.intp(memory.ctypes.data) // 4) % _CACHE_LINE
    return memory[start : start + size]


@helper
def _matrix(memory: np.ndarray, start: int, rows: int, columns: int) -> np.ndarray:
    return memory[start : start + rows * columns].reshape((rows, columns))


@helper
def _is_narrow(inputs: int, outputs: int) -> bool:
    return outputs <= WIDTH // 8 < inputs


@kernel
def forward(
    x: np.ndarray, weights: np.ndarray, sizes: np.ndarray, activation: int, keep_hidden: bool, out: np.ndarray
) -> np.ndarray:
    """Fill out [runs, batch, outputs] from x [runs, batch, inputs]. Returns the hidden layers, for `backward`."""
    runs, batch, _ = x.shape
    last = len(sizes) - 2
    hidden = _aligned((runs if keep_hidden else 1) * batch * sizes[1:-1].sum())
    flipped = _matrix(_aligned((sizes[-2] + 1) * sizes[-1]), 0, sizes[-1], sizes[-2] + 1)
    hidden_at = 0
    for run in range(runs):
        features, weights_at = x[run], 0
        hidden_at = hidden_at if keep_hidden else 0
        for index in range(last):
            layer = _matrix(weights[run], weights_at, sizes[index] + 1, sizes[index + 1])
            activated = _matrix(hidden, hidden_at, batch, sizes[index + 1])
            products.affine(features, layer, activation, activated)
            features = activated
            weights_at += layer.size
            hidden_at += activated.size
        layer = _matrix(weights[run], weights_at, sizes[-2] + 1, sizes[-1])
        if _is_narrow(sizes[-2], sizes[-1]):
            products.transpose(layer, flipped)
            products.narrow_affine(features, flipped, out[run])
        else:
            products.affine(features, layer, np.intp(products.LINEAR), out[run])  # type: ignore[arg-type]
    return hidden


@helper
def _layer_gradient(features: np.ndarray, gradient: np.ndarray, scratch: np.ndarray, out: np.ndarray) -> None:
    inputs, outputs = features.shape[1], gradient.shape[1]
    if _is_narrow(inputs, outputs):
        flipped = _matrix(scratch, 0, outputs, inputs)
        products.batch_outer(gradient, features, flipped)
        products.transpose(flipped, out[:inputs])
    else:
        products.batch_outer(features, gradient, out)
    products.sum_rows(gradient, out, inputs)


@kernel
def backward(
    x: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    activation: int,
    hidden: np.ndarray,
    out_gradient: np.ndarray,
    weights_gradient: np.ndarray,
    x_gradient: np.ndarray,
) -> None:
    """Fill weights_gradient, and x_gradient unless it is empty."""
    runs, batch, _ = x.shape
    widest = sizes[1:].max()
    scratch = _aligned((sizes[:-1] * sizes[1:]).max())
    gradients = _aligned(2 * batch * widest)
    hidden_at = len(hidden)
    for run in range(runs - 1, -1, -1):  # the last runs' activations are the likeliest to be still in the cache
        gradient, weights_at = out_gradient[run], weights.shape[1]
        for index in range(len(sizes) - 2, -1, -1):
            inputs, outputs = sizes[index], sizes[index + 1]
            weights_at -= (inputs + 1) * outputs
            hidden_at -= batch * inputs if index else 0
            features = _matrix(hidden, hidden_at, batch, inputs) if index else x[run]
            _layer_gradient(
                features, gradient, scratch, _matrix(weights_gradient[run], weights_at, inputs + 1, outputs)
            )
            if index or x_gradient.size:
                flipped = _matrix(scratch, 0, outputs, inputs)
                products.transpose(_matrix(weights[run], weights_at, inputs, outputs), flipped)
                below = _matrix(gradients, index % 2 * batch * widest, batch, inputs) if index else x_gradient[run]
                products.backpropagate(gradient, flipped, features, activation if index else products.LINEAR, below)
                gradient = below
