"""Observations with images or grids among their parts: each gets convolutions, and the rest a dense layer."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.envs.parts import Part, other_columns
from rlsweep.nn.backend import Backend
from rlsweep.nn.convolutions import Convolutions
from rlsweep.nn.dense import ACTIVATIONS, Dense
from rlsweep.nn.settings import Network

_LONGEST_UNSTRIDED = 12
_USUAL_WIDTH = 64

Layer = Callable[[int, int], Tensor]
"""Gives starting weights for so many inputs and outputs, as for `Dense`."""


def cut_out(x: Tensor, part: Part, frames: int, as_image: bool = True) -> Tensor:
    """Flat observations [runs, batch, size] -> [runs, batch, *part.shape(frames, as_image)]."""
    values = x.unflatten(2, (frames, -1))[..., part.columns]
    if not (as_image and part.image):
        return values.flatten(2)
    channels, *sides = part.image
    if part.channels_last:
        return values.unflatten(3, (*sides, channels)).movedim(2, 4).flatten(4).movedim(4, 2)
    return values.unflatten(3, part.image).flatten(2, 3)


class GridConvolutions(torch.nn.Module):
    """[runs, batch, channels, height, width] -> [runs, batch, features], all with ReLU.

    Strided layers halve a side until it is short, and a 3x3 layer and a dense one follow. A convolution is a dense
    layer on every patch, which unlike torch's grouped one gives a run the same bits in any group.
    """

    def __init__(self, shape: tuple[int, ...], filters: int, features: int, layer: Layer, backend: Backend) -> None:
        super().__init__()
        channels, *sides = shape
        self._windows: list[list[tuple[int, int]]] = []
        layers, last = [], False
        while not last:
            last = max(sides) <= _LONGEST_UNSTRIDED
            windows = [_window(side, last) for side in sides]
            start = layer(math.prod(size for size, _ in windows) * channels, filters)
            layers.append(backend.fuse(Dense([start], "relu", backend)))
            self._windows.append(windows)
            sides = [(side - size) // stride + 1 for side, (size, stride) in zip(sides, windows, strict=True)]
            channels, filters = filters, 2 * filters
        self.layers = torch.nn.ModuleList(layers)
        self.dense = backend.fuse(Dense([layer(channels * math.prod(sides), features)], "relu", backend))

    def forward(self, grid: Tensor) -> Tensor:
        x = grid.movedim(2, 4)
        for dense, (down, across) in zip(self.layers, self._windows, strict=True):
            patches = x.unfold(2, *down).unfold(3, *across).movedim(4, 6)
            x = dense.forward(patches.flatten(4).flatten(1, 3)).relu().unflatten(1, patches.shape[1:4])
        return self.dense.forward(x.flatten(2)).relu()


def _window(side: int, last: bool) -> tuple[int, int]:
    """Its size and stride along one side. They leave no cell out."""
    if side > _LONGEST_UNSTRIDED:
        return 4 - side % 2, 2
    return 3 if last else 1, 1


class PartsEncoder(torch.nn.Module):
    """Flat observations -> the features of all parts, side by side."""

    def __init__(self, network: Network, spaces: Spaces, layer: Layer, backend: Backend) -> None:
        super().__init__()
        self._images, self._frames, self.features = network.images(spaces), spaces.frames, 0
        self.images = torch.nn.ModuleList()
        for part in self._images:
            shape = part.shape(self._frames)
            if part.is_large:
                self.images.append(
                    backend.fuse(Convolutions(shape, network.filters, network.cnn_features, layer, backend))
                )
                self.features += network.cnn_features
            else:
                self.images.append(GridConvolutions(shape, network.grid_filters, network.grid_features, layer, backend))
                self.features += network.grid_features
        self._others, self.rest = other_columns(self._images, spaces.frame_size), None
        if inputs := self._frames * sum(columns.stop - columns.start for columns in self._others):
            width, self._activation = (*network.hidden, _USUAL_WIDTH)[0], ACTIVATIONS[network.activation]
            self.rest = backend.fuse(Dense([layer(inputs, width)], network.activation, backend))
            self.features += width

    def forward(self, x: Tensor) -> Tensor:
        pairs = zip(self.images, self._images, strict=True)
        features = [network.forward(cut_out(x, part, self._frames)) for network, part in pairs]
        if self.rest is not None:
            frames = x.unflatten(2, (self._frames, -1))
            others = torch.cat([frames[..., columns] for columns in self._others], 3).flatten(2)
            features.append(self._activation(self.rest.forward(others)))
        return torch.cat(features, 2) if len(features) > 1 else features[0]
