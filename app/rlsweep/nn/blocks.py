"""Normalisation and residual blocks with a run axis. Each maps [runs, batch, width] to the same shape."""

import torch
from torch import Tensor
from torch.nn import functional

from rlsweep.nn.dense import ACTIVATIONS

EPSILON = 1e-5


class _Norm(torch.nn.Module):
    def __init__(self, runs: int, width: int) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(runs, 1, width))
        self.bias = torch.nn.Parameter(torch.zeros(runs, 1, width))


class LayerNorm(_Norm):
    """Ba et al. (2016)."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[2:], eps=EPSILON) * self.weight + self.bias


class BatchNorm(_Norm):
    """Ioffe and Szegedy (2015). A pass that is learned from uses each run's batch; others, its running values."""

    def __init__(self, runs: int, width: int, momentum: float = 0.1, relu: bool = False) -> None:
        """With `relu`, it ends in that activation, which a kernel can then do in the same pass."""
        super().__init__(runs, width)
        self.momentum, self.relu, self.always_on_batch = momentum, relu, False
        self.running_mean = torch.nn.Buffer(torch.zeros(runs, 1, width))
        self.running_var = torch.nn.Buffer(torch.ones(runs, 1, width))

    def forward(self, x: Tensor) -> Tensor:
        if not (self.always_on_batch or (torch.is_grad_enabled() and self.weight.requires_grad)):
            return self._scaled(x - self.running_mean, self.running_var)
        if (batch := x.shape[1]) < 2:
            raise ValueError("batch normalisation cannot learn from one sample; use network.normalisation=layer")
        out, mean, variance = self._on_batch(x)
        with torch.no_grad():
            self.running_mean.add_(self.momentum * (mean - self.running_mean))
            self.running_var.add_(self.momentum * (variance * (batch / (batch - 1)) - self.running_var))
        return out

    def _on_batch(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mean = x.mean(1, keepdim=True)
        centred = x - mean
        variance = (centred * centred).mean(1, keepdim=True)
        return self._scaled(centred, variance), mean, variance

    def _scaled(self, centred: Tensor, variance: Tensor) -> Tensor:
        out = centred * (self.weight / (variance + EPSILON).sqrt()) + self.bias
        return out.relu() if self.relu else out


def set_batch_norm(network: torch.nn.Module, momentum: float, always_on_batch: bool = False) -> None:
    for layer in network.modules():
        if isinstance(layer, BatchNorm):
            layer.momentum, layer.always_on_batch = momentum, always_on_batch


class Residual(torch.nn.Sequential):
    """x + layers(x) (He et al. 2016)."""

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Activation(torch.nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._function = ACTIVATIONS[name]

    def forward(self, x: Tensor) -> Tensor:
        return self._function(x)


NORMS: dict[str, type[_Norm]] = {"layer": LayerNorm, "batch": BatchNorm}
