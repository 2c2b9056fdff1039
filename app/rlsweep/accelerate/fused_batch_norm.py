"""`BatchNorm` on a kernel, which takes three passes over a batch where torch takes a dozen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlsweep.accelerate.fused import Fused, Swap, array_of, differentiable, spread
from rlsweep.accelerate.kernels import batch_norm
from rlsweep.accelerate.tape import taped
from rlsweep.accelerate.threads import in_parts
from rlsweep.nn.backend import Backend
from rlsweep.nn.blocks import EPSILON, BatchNorm
from rlsweep.nn.gradients import backpropagate

_VALUES_FOR_A_THREAD = 2**15


class FusedBatchNorm(Fused, BatchNorm):
    def __init__(self, plain: BatchNorm, backend: Backend) -> None:
        super().__init__(plain, backend)
        self._threads = backend.threads

    @staticmethod
    def variant(plain: BatchNorm) -> bool:
        return plain.relu

    @staticmethod
    def example(variant: bool, swap: Swap) -> Sequence[Tensor]:
        norm = swap(BatchNorm(2, 5, relu=variant))
        norm.weight.data, norm.bias.data = spread(2, 2, 1, 5)
        out = norm(x := (3 * spread(2, 7, 5) + 1).requires_grad_())
        return (
            out.detach(),
            norm.running_var,
            *backpropagate(out, (x, *norm.parameters()), spread(2, 7, 6)[..., 1:]),
        )

    def _on_batch(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if x.dtype != torch.float32 or x.ndim != 3 or x[:, :1].shape != self.weight.shape:
            return super()._on_batch(x)
        parts = max(1, min(self._threads, len(x), x.numel() // _VALUES_FOR_A_THREAD))
        out, moments = _Function.apply(x, self.weight, self.bias, self.relu, parts, super()._on_batch)
        return out, moments[0], moments[1]


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, bias: Tensor, relu: bool, parts: int, plain: Any
    ) -> tuple[Tensor, Tensor]:
        out, moments, given = torch.empty(x.shape), torch.empty(2, *weight.shape), (array_of(x), array_of(weight))
        rest = EPSILON, np.float32(0 if relu else -np.inf), moments.numpy(), out.numpy()
        taped(in_parts(batch_norm.forward, parts), *given, array_of(bias), *rest, parts)
        context.save_for_backward(x, weight, bias)
        context.mark_non_differentiable(moments)
        context.arrays, context.parts, context.plain = (*given, *rest), parts, plain
        return out, moments

    @staticmethod
    def backward(context: Any, by_out: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, _ = context.saved_tensors
        if torch.is_grad_enabled():
            return differentiable(context, context.plain(x)[0], by_out)
        by_x, by_affine = torch.empty(x.shape), torch.empty(2, *weight.shape)
        gradients = array_of(by_out), by_x.numpy(), by_affine.numpy()
        taped(in_parts(batch_norm.backward, context.parts), *context.arrays, *gradients, context.parts)
        return by_x, by_affine[0], by_affine[1], None, None, None
