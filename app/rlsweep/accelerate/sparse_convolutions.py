"""The layers of `Convolutions` for one run, on kernels that skip zeros and repeated scenery."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlsweep.accelerate.kernels import convolution, matmul, pixels
from rlsweep.accelerate.kernels.activations import LINEAR, RELU
from rlsweep.accelerate.tape import taped
from rlsweep.accelerate.threads import in_parts

_NOTHING, _NO_WORDS = np.empty((0, 0), np.float32), np.empty((0, 0, 0, 0, 0), np.int32)


class SparseConvolutions(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, words: Tensor, signed: bool, strides: Sequence[int], threads: int, recall: Any, *weights: Tensor
    ) -> Tensor:
        """`weights` are each layer's filters and bias, and then the dense layer's matrix and bias.

        In place of `words` of bytes it takes floats, as blocks [batch, y, x, values]. `recall` is `Recall.act`
        or `Recall.learn`.
        """
        *filters, matrix, bias = (values.detach() for values in weights)
        fresh: np.ndarray
        if words.is_floating_point():
            inputs, fresh = (words.flatten(2).flatten(0, 1).numpy(), _NO_WORDS), np.empty(words.shape[:3], bool)
            taped(pixels.mark_changed_blocks, words.numpy().view(np.int32), fresh)
        else:
            inputs, fresh = (_NOTHING, words.numpy()), np.empty(words.shape[::2], bool)
            taped(pixels.mark_changes, words.numpy(), fresh)
        context.layers, calls = [], []
        for own, own_bias, stride in zip(filters[::2], filters[1::2], strides, strict=True):
            (count, size, _, _), changed = own.shape, fresh
            fresh = np.empty((len(words), *((length - size) // stride + 1 for length in fresh.shape[1:])), bool)
            taped(convolution.spread, changed, size, stride, fresh)
            source, out = (*inputs, signed, size, stride, fresh), torch.empty(fresh.size, count)
            calls.append(_shared(threads, convolution.forward, source, own.flatten(1), own_bias[None], out))
            context.layers.append((source, own, out))
            inputs = out.view(-1, fresh.shape[2] * count).numpy(), _NO_WORDS
        samples = [x.numpy().reshape(1, len(words), -1) for x in (words, *(out for _, _, out in context.layers))]
        settings = [np.array([signed], np.int32), *map(Tensor.numpy, filters)]
        taped(recall, settings, samples, lambda: [call() for call in calls])
        features = _multiply(threads, out.view(len(words), -1), matrix, matmul.AB, bias)
        context.threads, context.matrix, context.features = threads, matrix, features.detach()
        return features

    @staticmethod
    def backward(context: Any, by_features: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError("the convolutions' kernels have no second derivative. Add hardware.tuned=false.")
        threads, gradient = context.threads, by_features * (context.features > 0)
        flat = context.layers[-1][2].view(len(gradient), -1)
        by_weights = [_multiply(threads, flat, gradient, matmul.AT_B), gradient.sum(0, keepdim=True)]
        gradient = _multiply(threads, gradient, context.matrix, matmul.A_BT)
        for source, filters, out in reversed(context.layers):
            by_filters, by_bias = (
                torch.empty(threads, *filters.shape),
                torch.empty(threads, 1, len(filters)),
            )
            is_first = source is context.layers[0][0]
            by_out, gradient = gradient.view(out.shape), torch.empty(_NOTHING.shape if is_first else source[0].shape)
            arrays = filters.flatten(1), out, by_out, by_filters.flatten(2), by_bias, gradient
            taped(_shared(threads, convolution.backward, source, *arrays))
            by_weights = [by_filters.sum(0), by_bias.sum((0, 1)), *by_weights]
        return None, None, None, None, None, *by_weights


def _shared(threads: int, kernel: Callable[..., None], *arguments: Any) -> Callable[[], None]:
    arrays = (x.contiguous().numpy() if isinstance(x, Tensor) else x for x in arguments)
    return partial(in_parts(kernel, threads), *arrays, threads)


def _multiply(threads: int, a: Tensor, b: Tensor, form: int, bias: Tensor | None = None) -> Tensor:
    """With a bias, it ends in a ReLU."""
    out = torch.empty(a.shape[form == matmul.AT_B], b.shape[form != matmul.A_BT])
    ends = (_NOTHING, LINEAR, _NOTHING) if bias is None else (bias.numpy(), RELU, _NOTHING)
    taped(_shared(threads, matmul.multiply_in_parts, a, b, form, ends, out))
    return out
