"""The convolutional network on a CPU: on sparse kernels where they pay, and otherwise on oneDNN with less around it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rlsweep.accelerate.fused import Fused, Swap, spread
from rlsweep.accelerate.kernels import sparse
from rlsweep.accelerate.kernels.pixels import blocks_in_bf16
from rlsweep.accelerate.recall import Recall
from rlsweep.accelerate.tape import leave_to_torch
from rlsweep.nn.backend import Backend
from rlsweep.nn.convolutions import BLOCK, LAYERS, Convolutions, as_words
from rlsweep.nn.gradients import backpropagate
from rlsweep.nn.image_normaliser import pixel_unit

_SAMPLE = 16_411  # a prime, so that every column has its turn
_FITS_IN_CACHE = 64  # images, with their activations


class FusedConvolutions(Fused, Convolutions):
    def __init__(self, plain: Convolutions, backend: Backend) -> None:
        super().__init__(plain, backend)
        self._sparse, self._threads, self._recall = self.variant(plain), backend.threads, Recall()
        self._kept: tuple[object, list[Tensor]] | None = None

    @staticmethod
    def variant(plain: Convolutions) -> bool:
        return sparse.PAYS and not plain.in_bf16 and len(plain.weights[0]) == 1

    @staticmethod
    def example(variant: bool, swap: Swap) -> Sequence[Tensor]:
        runs = 1 if variant else 2

        def layer(inputs: int, outputs: int) -> Tensor:
            return (spread(runs, inputs + 1, outputs) + 0.1) / inputs**0.5

        network = swap(Convolutions((1, 36, 36), (4, 4, 4), 8, layer, Backend()))
        images = spread(runs, 3, 1, 36, 36)
        out = network((127 * images + 127).byte()) + network(images)
        return out.detach(), *backpropagate(out, list(network.weights), spread(runs, 3, 8))

    def forward(self, pixels: Tensor) -> Tensor:
        if not self._sparse or pixels.requires_grad:
            leave_to_torch()  # a replay would miss `_working_weights`' choice
            return super().forward(pixels)
        from rlsweep.accelerate.sparse_convolutions import SparseConvolutions  # late, as its first import compiles it

        first, *rest = (values.squeeze(0) for values in self.weights)
        recall = self._recall.learn if torch.is_grad_enabled() else self._recall.act
        layout = pixels.dtype.is_signed, [stride for _, stride in LAYERS], self._threads, recall
        source = self._float_blocks(pixels).contiguous() if pixels.is_floating_point() else as_words(pixels)[0]
        return SparseConvolutions.apply(source, *layout, first / pixel_unit(pixels.dtype), *rest)[None]

    def _working_weights(self, unit: int) -> Sequence[Tensor]:
        """One cast serves until the weights change: it costs as much as acting does."""
        weights = list(self.weights)
        # torch counts no write through `.data`, which is how many copy to a target network. A sample shows those.
        edition = unit, [(values._version, values.detach().numpy().flat[::_SAMPLE].tobytes()) for values in weights]
        if self._kept is None or self._kept[0] != edition:
            with torch.no_grad():
                self._kept = edition, [cast.detach() for cast in super()._working_weights(unit)]
        return _AlreadyCast.apply(self._kept[1], unit, *weights) if torch.is_grad_enabled() else self._kept[1]

    def _convolve(self, pixels: Tensor, filters: Sequence[Tensor]) -> Tensor:
        convolve = super()._convolve
        if pixels.shape[1] <= 2 * _FITS_IN_CACHE:
            return convolve(pixels, filters)
        return torch.cat([convolve(part, filters) for part in pixels.split(_FITS_IN_CACHE, 1)], 1)

    def _blocks(self, words: Tensor, bytes_as: torch.dtype) -> Tensor:
        if not self.in_bf16:
            return super()._blocks(words, bytes_as)
        runs, batch, channels, height, _, width = words.shape
        blocks = torch.empty(batch, height, width * runs * channels * BLOCK**2, dtype=torch.bfloat16)
        blocks_in_bf16(words.numpy(), bytes_as.is_signed, blocks.view(torch.int16).numpy())
        return blocks.view(batch, height, width, -1)


class _AlreadyCast(torch.autograd.Function):
    """Lets gradients flow to the weights from casts that were made earlier."""

    @staticmethod
    def forward(context: Any, casts: list[Tensor], unit: int, *weights: Tensor) -> tuple[Tensor, ...]:
        context.unit = unit
        return tuple(cast.detach() for cast in casts)

    @staticmethod
    def backward(context: Any, first: Tensor, *rest: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, first.float() / context.unit, *(gradient.float() for gradient in rest)
