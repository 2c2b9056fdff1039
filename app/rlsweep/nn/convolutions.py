"""The convolutional network of Mnih et al. (2015), with a run axis."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from rlsweep.nn.backend import Backend
from rlsweep.nn.image_normaliser import pixel_unit

BLOCK = 4
LAYERS = (2, 1), (4, 2), (3, 1)
"""Size and stride. The first layer's 8x8 filters with stride 4 are 2x2 filters over 4x4 blocks of pixels."""


class Convolutions(torch.nn.Module):
    """Bytes or floats [runs, batch, channels, height, width] -> features [runs, batch, features], all with ReLU."""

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
        channels, height, width = shape[0] * BLOCK**2, shape[1] // BLOCK, shape[2] // BLOCK
        parameters = []
        for filters, (size, stride) in zip(widths, LAYERS, strict=True):
            start = layer(size * size * channels, filters)
            parameters += [start[:, :-1].mT.unflatten(2, (size, size, channels)), start[:, -1]]  # channels last
            channels, height, width = filters, (height - size) // stride + 1, (width - size) // stride + 1
        start = layer(height * width * channels, features)
        parameters += [start[:, :-1], start[:, -1:]]
        self.weights = torch.nn.ParameterList(values.to(backend.device).contiguous().clone() for values in parameters)
        self.in_bf16, self._dtype = backend.bf16, torch.bfloat16 if backend.bf16 else torch.float32

    def forward(self, pixels: Tensor) -> Tensor:
        *filters, weight, bias = self._working_weights(pixel_unit(pixels.dtype))
        x = self._convolve(pixels, filters)
        if len(x) == 1:  # the gradient of a batched multiplication would copy the whole matrix to transpose it
            return torch.addmm(bias.squeeze(0), x.squeeze(0), weight.squeeze(0)).relu_().float().unsqueeze(0)
        return torch.baddbmm(bias, x, weight).relu_().float()

    def _working_weights(self, unit: int) -> Sequence[Tensor]:
        """In the working precision. The first filters take the pixels' unit, as scaling the pixels would cost more."""
        first, *rest = self.weights
        return [values.to(self._dtype) for values in (first / unit, *rest)]

    def _convolve(self, pixels: Tensor, filters: Sequence[Tensor]) -> Tensor:
        runs, batch = pixels.shape[:2]
        if pixels.is_floating_point():
            blocks = self._float_blocks(pixels)
        elif torch.compiler.is_exporting():  # ONNX cannot view bytes as words
            blocks = _in_blocks(pixels.to(self._dtype)).permute(1, 3, 5, 0, 2, 4, 6).flatten(3)
        else:
            blocks = self._blocks(as_words(pixels), pixels.dtype)
        x = blocks.permute(0, 3, 1, 2)
        for own, bias, (_, stride) in zip(filters[::2], filters[1::2], LAYERS, strict=True):
            x = functional.conv2d(x, own.flatten(0, 1).permute(0, 3, 1, 2), bias.flatten(), stride, groups=runs).relu_()
        return x.unflatten(1, (runs, -1)).permute(1, 0, 3, 4, 2).reshape(runs, batch, -1)

    def _blocks(self, words: Tensor, bytes_as: torch.dtype) -> Tensor:
        """[batch, height / 4, width / 4, runs * channels * 16]: a block's pixels become channels."""
        _, batch, _, height, _, width = words.shape
        blocks = words.permute(1, 3, 5, 0, 2, 4).contiguous().view(bytes_as)
        return blocks.to(self._dtype).view(batch, height, width, -1)

    def _float_blocks(self, pixels: Tensor) -> Tensor:
        """The same, but with a block's channels last, where most environments have them."""
        blocks = _in_blocks(pixels).permute(1, 3, 5, 0, 4, 6, 2)
        return blocks.to(self._dtype, memory_format=torch.contiguous_format).flatten(3)


def _in_blocks(pixels: Tensor) -> Tensor:
    """[runs, batch, channels, height / 4, 4, width / 4, 4]."""
    height, width = (length - length % BLOCK for length in pixels.shape[3:])
    return pixels[..., :height, :width].unflatten(4, (-1, BLOCK)).unflatten(3, (-1, BLOCK))


def as_words(pixels: Tensor) -> Tensor:
    """[runs, batch, channels, height / 4, 4 lines, width / 4]: four bytes move as quickly as one."""
    height, width = (length - length % BLOCK for length in pixels.shape[3:])
    return pixels[..., :height, :width].contiguous().view(torch.int32).unflatten(3, (-1, BLOCK))
