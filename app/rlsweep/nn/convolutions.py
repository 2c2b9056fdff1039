"""The convolutional network of Mnih et al. (2015), with a run axis."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from rlsweep.nn.backend import Backend
from rlsweep.nn.background import pixel_unit
from rlsweep.nn.kernels.pixels import gather_blocks

_BLOCK = 4
# Size and stride. The first layer's 8x8 filters with stride 4 are 2x2 filters over 4x4 blocks of pixels.
_LAYERS = (2, 1), (4, 2), (3, 1)


class Convolutions(torch.nn.Module):
    """Bytes [runs, batch, channels, height, width] -> features [runs, batch, features], all with ReLU."""

    def __init__(
        self,
        shape: tuple[int, ...],
        widths: Sequence[int],
        features: int,
        layer: Callable[[int, int], Tensor],
        backend: Backend,
    ) -> None:
        """`layer(inputs, outputs)` gives starting weights, as for `Dense`."""
        super().__init__()
        channels, height, width = shape[0] * _BLOCK**2, shape[1] // _BLOCK, shape[2] // _BLOCK
        parameters = []
        for filters, (size, stride) in zip(widths, _LAYERS, strict=True):
            start = layer(size * size * channels, filters)
            parameters += [start[:, :-1].mT.unflatten(2, (size, size, channels)), start[:, -1]]  # channels last
            channels, height, width = filters, (height - size) // stride + 1, (width - size) // stride + 1
        start = layer(height * width * channels, features)
        parameters += [start[:, :-1], start[:, -1:]]
        self.weights = torch.nn.ParameterList(values.to(backend.device).contiguous().clone() for values in parameters)
        self._dtype, self._keeps_casts = backend.conv_dtype, backend.on_cpu
        self._kernels = backend.kernels
        self._kept: tuple[int, list[Tensor]] | None = None

    def _cast_weights(self, unit: int) -> list[Tensor]:
        first, *rest = self.weights
        return [values.to(self._dtype) for values in (first / unit, *rest)]  # scaling the pixels would cost more

    def _working_weights(self, unit: int) -> list[Tensor]:
        """Acting reuses one cast until the weights change: for a few pictures it costs as much as the products."""
        if torch.is_grad_enabled() or not self._keeps_casts:
            return self._cast_weights(unit)
        version = self.weights[0]._version
        if self._kept is None or self._kept[0] != version:
            self._kept = version, self._cast_weights(unit)
        return self._kept[1]

    def forward(self, pixels: Tensor) -> Tensor:
        runs, batch = pixels.shape[:2]
        *filters, weight, bias = self._working_weights(pixel_unit(pixels.dtype))
        x = _blocks(pixels, self._kernels).to(self._dtype)
        for own, offset, (_, stride) in zip(filters[::2], filters[1::2], _LAYERS, strict=True):
            x = functional.conv2d(
                x, own.flatten(0, 1).permute(0, 3, 1, 2), offset.flatten(), stride, groups=runs
            ).relu_()
        x = x.unflatten(1, (runs, -1)).permute(1, 0, 3, 4, 2).reshape(runs, batch, -1)
        return torch.baddbmm(bias, x, weight).relu_().float()


def _blocks(pixels: Tensor, kernel: bool) -> Tensor:
    """[batch, runs * channels * 16, height / 4, width / 4], channels last: each 4x4 block of pixels becomes channels.

    The four bytes of a block's row move as one integer, which is four times as quick as moving bytes.
    """
    runs, batch, channels, height, width = pixels.shape
    height, width = height // _BLOCK, width // _BLOCK
    words = pixels[..., : height * _BLOCK, : width * _BLOCK].contiguous().view(torch.int32)
    words = words.view(runs, batch, channels, height, _BLOCK, width)
    moved = words.new_empty(batch, height, width, runs, channels, _BLOCK)
    if kernel:
        gather_blocks(words.numpy(), moved.numpy())
    else:
        moved.copy_(words.permute(1, 3, 5, 0, 2, 4))
    return moved.view(pixels.dtype).view(batch, height, width, -1).permute(0, 3, 1, 2)
