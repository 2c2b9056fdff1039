"""The layers of `Convolutions` for one run, on kernels that skip zeros and repeated scenery."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlsweep.nn.backend import Backend
from rlsweep.nn.kernels import convolution, pixels, products
from rlsweep.nn.kernels.activations import LINEAR, RELU
from rlsweep.nn.tape import taped

_NOTHING, _NO_WORDS = np.empty((0, 0), np.float32), np.empty((0, 0, 0, 0, 0), np.int32)


class SparseConvolutions(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, words: Tensor, signed: bool, strides: Sequence[int], backend: Backend, *weights: Tensor
    ) -> Tensor:
        """`weights` are each layer's filters and bias, and then the dense layer's matrix and bias."""
        *filters, matrix, bias = (values.detach() for values in weights)
        inputs, fresh = (_NOTHING, words.numpy()), np.empty(words.shape[::2], bool)
        taped(pixels.mark_changes, words.numpy(), fresh)
        context.layers = []
        for own, own_bias, stride in zip(filters[::2], filters[1::2], strides, strict=True):
            (count, size, _, _), changed = own.shape, fresh
            fresh = np.empty((len(words), *((length - size) // stride + 1 for length in fresh.shape[1:])), bool)
            taped(convolution.spread, changed, size, stride, fresh)
            source, out = (*inputs, signed, size, stride, fresh), torch.empty(fresh.size, count)
            _share(backend, convolution.forward, source, own.flatten(1), own_bias[None], out)
            context.layers.append((source, own, out))
            inputs = out.view(-1, fresh.shape[2] * count).numpy(), _NO_WORDS
        features = _product(backend, out.view(len(words), -1), matrix, products.AB, bias)
        context.backend, context.matrix, context.features = backend, matrix, features.detach()
        return features

    @staticmethod
    def backward(context: Any, by_features: Tensor) -> tuple[Tensor | None, ...]:
        backend, gradient = context.backend, by_features * (context.features > 0)
        flat = context.layers[-1][2].view(len(gradient), -1)
        by_weights = [_product(backend, flat, gradient, products.AT_B), gradient.sum(0, keepdim=True)]
        gradient = _product(backend, gradient, context.matrix, products.A_BT)
        for source, filters, out in reversed(context.layers):
            by_filters, by_bias = (
                torch.empty(backend.threads, *filters.shape),
                torch.empty(backend.threads, 1, len(filters)),
            )
            by_out, gradient = gradient.view(out.shape), torch.empty(source[0].shape)
            arrays = filters.flatten(1), out, by_out, by_filters.flatten(2), by_bias, gradient
            _share(backend, convolution.backward, source, *arrays)
            by_weights = [by_filters.sum(0), by_bias.sum((0, 1)), *by_weights]
        return None, None, None, None, *by_weights


def _share(backend: Backend, kernel: Callable[..., None], *arguments: Any) -> None:
    arrays = (x.contiguous().numpy() if isinstance(x, Tensor) else x for x in arguments)
    taped(backend.in_parts(kernel, backend.threads), *arrays, backend.threads)


def _product(backend: Backend, a: Tensor, b: Tensor, form: int, bias: Tensor | None = None) -> Tensor:
    """With a bias, it ends in a ReLU."""
    out = torch.empty(a.shape[form == products.AT_B], b.shape[form != products.A_BT])
    ends = (_NOTHING, LINEAR, _NOTHING) if bias is None else (bias.numpy(), RELU, _NOTHING)
    _share(backend, products.multiply_in_parts, a, b, form, ends, out)
    return out
