"""From a `Network` setting to a module, and the normaliser in front of it."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.nn.backend import Backend
from rlsweep.nn.background import Background, pixel_unit
from rlsweep.nn.convolutions import Convolutions
from rlsweep.nn.dense import ACTIVATIONS, Dense
from rlsweep.nn.initial_weights import initial_layer
from rlsweep.nn.lstm import Lstm
from rlsweep.nn.normaliser import Normaliser, Standardiser
from rlsweep.nn.own_module import own_module_for
from rlsweep.nn.settings import Network
from rlsweep.streams import Streams


def normaliser_for(network: Network, spaces: Spaces, enabled: bool, runs: int, backend: Backend) -> Normaliser:
    if not enabled:
        return Normaliser(backend)
    size = math.prod(spaces.observation_shape)
    learned = spaces.mask.start if spaces.mask else size
    if spaces.pixels:
        return Background(runs, size, learned, backend)
    return Standardiser(runs, size, learned, network.variance_epsilon, backend)


class Head(NamedTuple):
    """Some of a network's outputs, and the gain of their orthogonal starting weights."""

    size: int
    gain: float


class Tower(torch.nn.Module):
    """Convolutions, or dense layers after any module of the user's; then perhaps an LSTM, then linear heads.

    With `separate` the last hidden layer is widened, and each head reads a part of its own, as in a dueling network.
    """

    def __init__(
        self,
        network: Network,
        spaces: Spaces,
        heads: Sequence[Head],
        streams: Streams,
        backend: Backend,
        separate: bool = False,
    ) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> Tensor:
            return initial_layer(streams, inputs, outputs, gain if network.orthogonal else None)

        convolutional = network.convolutional(spaces)
        parts = len(heads) if separate and (convolutional or network.hidden) else 1
        self.own, features = own_module_for(network, spaces, streams, backend)
        sizes = [network.cnn_features] if convolutional else [features, *network.hidden]
        sizes[-1] *= parts
        self.convolutions = (
            Convolutions(spaces.observation_shape, network.filters, sizes[0], layer, backend) if convolutional else None
        )
        body = [layer(*pair) for pair in itertools.pairwise(sizes)]

        # Where nothing comes between the dense layers and the heads, they run as one stack.
        apart = network.recurrent or parts > 1
        self.encoder = Dense(body, network.activation, backend) if body and apart else None
        self._activation = ACTIVATIONS[network.last_activation]
        self.lstm, self.memory_size, width = None, 0, sizes[-1] // parts
        if network.recurrent:
            gates = 4 * network.memory
            self.lstm = Lstm(layer(width, gates, 1.0), layer(network.memory, gates, 1.0), backend)
            self.memory_size, width = 2 * network.memory, network.memory
        outputs = [layer(width, *head) for head in heads]
        outputs = outputs if parts > 1 else [torch.cat(outputs, 2)]
        stacks = ([out] if apart else [*body, out] for out in outputs)
        self._heads = [Dense(stack, network.activation, backend, network.last_activation) for stack in stacks]
        self.heads = torch.nn.ModuleList(self._heads)

    def forward(self, x: Tensor, memory: Tensor | None, restart: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """Observations [runs, batch, ...] -> the heads' outputs side by side, and the new memory. See `Lstm`."""
        if self.convolutions:
            x = self.convolutions(x)
        elif self.own:
            x = self.own(x)
        elif x.dtype != torch.float32:
            x = x.flatten(2) / pixel_unit(x.dtype)
        if self.encoder:
            x = self._activation(self.encoder(x))
        if self.lstm:
            x, memory = self.lstm(x, memory, restart)
        if len(self._heads) == 1:
            return self._heads[0].forward(x), memory
        parts = x.chunk(len(self._heads), 2)
        return torch.cat([head(part) for head, part in zip(self._heads, parts, strict=True)], 2), memory
