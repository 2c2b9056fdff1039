"""Dense layers with a run axis."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rlsweep.nn.backend import Backend

ACTIVATIONS = {"tanh": torch.tanh, "relu": torch.relu, "selu": torch.selu}
BF16_WIDTH = 128
"""Layers at least this wide on both sides may multiply in bfloat16. Below it, rounding costs what it saves."""


class Dense(torch.nn.Module):
    """A stack of layers, [runs, batch, inputs] -> [runs, batch, outputs], with an activation after all but the last."""

    def __init__(self, layers: Sequence[Tensor], activation: str, backend: Backend, last_activation: str = "") -> None:
        """Each layer is [runs, inputs + 1, outputs], with the bias as its last row. The last activation may differ."""
        super().__init__()
        self.weights = torch.nn.Parameter(torch.cat([layer.flatten(1) for layer in layers], 1).to(backend.device))
        self.shapes = tuple((layer.shape[1] - 1, layer.shape[2]) for layer in layers)
        self.activations = (*[activation] * (len(layers) - 2), last_activation or activation)[: len(layers) - 1]
        self.is_wide = any(min(shape) >= BF16_WIDTH for shape in self.shapes)
        self.in_bf16 = self.is_wide and backend.bf16 and not backend.on_cpu  # where torch's casts cost too much

    def layers(self) -> list[tuple[Tensor, Tensor]]:
        """Views of each weight [runs, inputs, outputs] and bias [runs, 1, outputs]."""
        parts = self.weights.split([size for inputs, outputs in self.shapes for size in (inputs * outputs, outputs)], 1)
        each = zip(parts[::2], parts[1::2], self.shapes, strict=True)
        return [(weight.unflatten(1, shape), bias.unsqueeze(1)) for weight, bias, shape in each]

    def forward(self, x: Tensor) -> Tensor:
        for index, (weight, bias) in enumerate(self.layers()):
            x = ACTIVATIONS[self.activations[index - 1]](x) if index else x
            dtype = torch.bfloat16 if self.in_bf16 and min(weight.shape[1:]) >= BF16_WIDTH else x.dtype
            x = torch.baddbmm(bias.to(dtype), x.to(dtype), weight.to(dtype)).float()
        return x


@torch.no_grad()
def to_unit_length(network: torch.nn.Module) -> None:
    """Scales the incoming weights of each unit of its dense layers to length 1."""
    for dense in (layer for layer in network.modules() if isinstance(layer, Dense)):
        for weight, _ in dense.layers():
            weight.div_((weight * weight).sum(1, keepdim=True).sqrt())
