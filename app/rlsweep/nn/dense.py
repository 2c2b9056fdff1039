"""Dense layers with a run axis."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlsweep.nn.backend import Backend
from rlsweep.nn.kernels import dense
from rlsweep.nn.kernels.activations import LINEAR, RELU, TANH
from rlsweep.nn.tape import taped

ACTIVATIONS = {"tanh": torch.tanh, "relu": torch.relu, "selu": torch.selu}
_KERNEL_ACTIVATIONS = {"tanh": TANH, "relu": RELU}
_PRODUCTS_FOR_A_THREAD = 2**20  # with fewer, handing over takes as long as the work
_LARGEST_KERNEL_LAYER = 2**20 + 2**11  # weights; beyond about 1024 x 1024, a BLAS makes better use of the cache


class Dense(torch.nn.Module):
    """A stack of layers, [runs, batch, inputs] -> [runs, batch, outputs], with an activation after all but the last."""

    def __init__(self, layers: Sequence[Tensor], activation: str, backend: Backend, last_activation: str = "") -> None:
        """Each layer is [runs, inputs + 1, outputs], with the bias as its last row. The last activation may differ."""
        super().__init__()
        self.weights = torch.nn.Parameter(torch.cat([layer.flatten(1) for layer in layers], 1).to(backend.device))
        self._shapes = [(layer.shape[1], layer.shape[2]) for layer in layers]
        self._activations = [*[activation] * (len(layers) - 2), last_activation or activation][: len(layers) - 1]
        self.outputs, self._hidden_units = self._shapes[-1][1], sum(columns for _, columns in self._shapes[:-1])
        wide = [min(rows - 1, columns) >= dense.BF16_WIDTH for rows, columns in self._shapes]
        self._in_bf16 = [is_wide and not backend.on_cpu and backend.take_bf16() for is_wide in wide]
        self._kernel_arguments: Any = ()
        self._backend, rows = backend, max(16, _PRODUCTS_FOR_A_THREAD / self.weights.shape[1])
        self._rows_for_a_thread = rows if backend.kernel_threads > 1 and any(wide) else math.inf
        small = all(rows * columns <= _LARGEST_KERNEL_LAYER for rows, columns in self._shapes)
        if backend.kernels and small and set(self._activations) <= _KERNEL_ACTIVATIONS.keys():
            sizes = np.array([self._shapes[0][0] - 1, *(columns for _, columns in self._shapes)])
            bf16 = any(wide) and backend.take_bf16()
            codes = np.array([LINEAR, *map(_KERNEL_ACTIVATIONS.get, self._activations), LINEAR])
            self._kernel_arguments = self.weights.detach().numpy(), sizes, codes, bf16

    def forward(self, x: Tensor, frozen: bool = False) -> Tensor:
        """If `frozen`, no gradient is worked out for the weights."""
        if not self._kernel_arguments:
            return self._plain_forward(x, self.weights.detach() if frozen else self.weights)
        if torch.is_grad_enabled():
            return _DenseKernel.apply(x, None if frozen else self.weights, self)
        return self._kernel_forward(x.contiguous().numpy(), keep_hidden=False)[0]

    def _plain_forward(self, x: Tensor, weights: Tensor) -> Tensor:
        parts = weights.split([size for rows, columns in self._shapes for size in ((rows - 1) * columns, columns)], 1)
        for index, (weight, bias) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
            x = ACTIVATIONS[self._activations[index - 1]](x) if index else x
            factors = bias.unsqueeze(1), x, weight.unflatten(1, (x.shape[2], -1))
            x = (
                torch.baddbmm(*map(Tensor.bfloat16, factors)).float()
                if self._in_bf16[index]
                else torch.baddbmm(*factors)
            )
        return x

    def _shared(self, kernel: Any, batch: int) -> tuple[Any, int]:
        """The form of a kernel that suits this batch, and the number of its parts."""
        parts = max(1, min(self._backend.kernel_threads, int(batch / self._rows_for_a_thread)))
        return self._backend.in_parts(kernel, parts), parts

    def _kernel_forward(self, x: np.ndarray, keep_hidden: bool) -> tuple[Tensor, np.ndarray]:
        weights, sizes, activations, bf16 = self._kernel_arguments
        out = np.empty((*x.shape[:2], self.outputs), np.float32)
        forward, parts = self._shared(dense.forward, x.shape[1])
        rows = len(x) if keep_hidden else math.gcd(len(x), parts)
        hidden = torch.empty(rows, x.shape[1] * self._hidden_units).numpy()  # torch aligns it
        taped(forward, x, weights, sizes, activations, bf16, hidden, out, parts)
        return torch.from_numpy(out), hidden


class _DenseKernel(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weights: Tensor | None, stack: Dense) -> Tensor:
        context.stack, context.x = stack, x.contiguous().numpy()
        out, context.hidden = stack._kernel_forward(context.x, keep_hidden=True)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        weights, sizes, activations, bf16 = context.stack._kernel_arguments
        x, (wants_x, wants_weights, _) = context.x, context.needs_input_grad
        by_x = np.empty_like(x if wants_x else x[:, :0])
        by_weights = np.empty_like(weights if wants_weights else weights[:, :0])
        (backward, parts), by_out = context.stack._shared(dense.backward, x.shape[1]), gradient.contiguous().numpy()
        taped(backward, x, weights, sizes, activations, bf16, context.hidden, by_out, by_weights, by_x, parts)
        return (
            torch.from_numpy(by_x) if wants_x else None,
            torch.from_numpy(by_weights) if wants_weights else None,
            None,
        )
