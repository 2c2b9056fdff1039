"""The convolutional network of Mnih et al. (2015), with a run axis."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from rlsweep.nn.backend import Backend
from rlsweep.nn.background import pixel_unit
from rlsweep.nn.kernels import sparse
from rlsweep.nn.kernels.pixels import blocks_in_bf16

_BLOCK = 4
_FITS_IN_CACHE = 64  # pictures, with their activations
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
        self._dtype, self._on_cpu = torch.bfloat16 if backend.take_bf16() else torch.float32, backend.on_cpu
        self._kernels, self._backend = backend.kernels, backend
        self._sparse = backend.kernels and sparse.PAYS and not backend.bf16 and len(start) == 1
        backend.graphs &= self._sparse or not backend.on_cpu  # a replay would miss `_working_weights`' choice
        backend.kernel_threads = backend.threads if backend.kernels else 1
        self._kept: tuple[int, list[Tensor]] | None = None

    def _working_weights(self, unit: int) -> Sequence[Tensor]:
        """In the working precision. One cast serves until the weights change: it costs as much as acting does."""
        first, *rest = self.weights
        if torch.compiler.is_exporting():
            return [first / unit, *rest]
        if not self._on_cpu or self._kept is None or self._kept[0] != first._version:
            # The first filters take the pixels' unit, as scaling the pixels would cost more.
            casts = [values.to(self._dtype) for values in (first.detach() / unit, *(w.detach() for w in rest))]
            self._kept = first._version, casts
        return _AlreadyCast.apply(self._kept[1], unit, first, *rest) if torch.is_grad_enabled() else self._kept[1]

    def _convolve(self, pixels: Tensor, filters: Sequence[Tensor]) -> Tensor:
        runs, batch = pixels.shape[:2]
        x = _blocks(pixels, self._dtype, self._kernels)
        for own, bias, (_, stride) in zip(filters[::2], filters[1::2], _LAYERS, strict=True):
            x = functional.conv2d(x, own.flatten(0, 1).permute(0, 3, 1, 2), bias.flatten(), stride, groups=runs).relu_()
        return x.unflatten(1, (runs, -1)).permute(1, 0, 3, 4, 2).reshape(runs, batch, -1)

    def _sparse_forward(self, pixels: Tensor) -> Tensor:
        from rlsweep.nn.sparse_convolutions import SparseConvolutions  # late, as its first import compiles it

        first, *rest = (values.squeeze(0) for values in self.weights)
        layout = pixels.dtype.is_signed, [stride for _, stride in _LAYERS], self._backend
        return SparseConvolutions.apply(_words(pixels)[0], *layout, first / pixel_unit(pixels.dtype), *rest)[None]

    def forward(self, pixels: Tensor) -> Tensor:
        if self._sparse:
            return self._sparse_forward(pixels)
        runs, batch = pixels.shape[:2]
        *filters, weight, bias = self._working_weights(pixel_unit(pixels.dtype))
        if self._kernels and batch > 2 * _FITS_IN_CACHE:
            x = torch.cat([self._convolve(part, filters) for part in pixels.split(_FITS_IN_CACHE, 1)], 1)
        else:
            x = self._convolve(pixels, filters)
        if runs == 1:  # the gradient of a batched product would copy the whole matrix to transpose it
            return torch.addmm(bias.squeeze(0), x.squeeze(0), weight.squeeze(0)).relu_().float().unsqueeze(0)
        return torch.baddbmm(bias, x, weight).relu_().float()


def _words(pixels: Tensor) -> Tensor:
    """[runs, batch, channels, height / 4, 4 lines, width / 4]: four bytes move as quickly as one."""
    height, width = (length - length % _BLOCK for length in pixels.shape[3:])
    return pixels[..., :height, :width].contiguous().view(torch.int32).unflatten(3, (-1, _BLOCK))


def _blocks(pixels: Tensor, dtype: torch.dtype, kernel: bool) -> Tensor:
    """[batch, runs * channels * 16, height / 4, width / 4], channels last: a block's pixels become channels."""
    words = _words(pixels)
    runs, batch, channels, height, _, width = words.shape
    if kernel and dtype == torch.bfloat16:
        blocks = torch.empty(batch, height, width * runs * channels * _BLOCK**2, dtype=dtype)
        blocks_in_bf16(words.numpy(), pixels.dtype.is_signed, blocks.view(torch.int16).numpy())
    else:
        blocks = words.permute(1, 3, 5, 0, 2, 4).contiguous().view(pixels.dtype).to(dtype)
    return blocks.view(batch, height, width, -1).permute(0, 3, 1, 2)


class _AlreadyCast(torch.autograd.Function):
    """Lets gradients flow to the weights from casts that were made earlier."""

    @staticmethod
    def forward(context: Any, casts: list[Tensor], unit: int, *weights: Tensor) -> tuple[Tensor, ...]:
        context.unit = unit
        return tuple(cast.detach() for cast in casts)

    @staticmethod
    def backward(context: Any, first: Tensor, *rest: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, first.float() / context.unit, *(gradient.float() for gradient in rest)
