"""Backpropagating a given gradient. If torch is handed one, it imports sympy to check its shape, which takes 0.3 s."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def backpropagate(output: Tensor, inputs: Sequence[Tensor], by_output: Tensor) -> tuple[Tensor, ...]:
    """As `torch.autograd.grad`, with zeros for an input that was not used."""
    return torch.autograd.grad(_Start.apply(output, by_output), inputs, materialize_grads=True)


class _Start(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, output: Tensor, by_output: Tensor) -> Tensor:
        context.by_output = by_output
        return output.new_empty(())

    @staticmethod
    def backward(context: Any, _: Tensor) -> tuple[Tensor, None]:
        return context.by_output, None
