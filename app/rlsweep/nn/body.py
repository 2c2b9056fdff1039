"""The one builder of networks: from the `network` settings to a module with a run axis."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.nn.backend import Backend
from rlsweep.nn.blocks import NORMS, Activation, BatchNorm, Residual
from rlsweep.nn.convolutions import Convolutions
from rlsweep.nn.dense import ACTIVATIONS, Dense
from rlsweep.nn.image_normaliser import pixel_unit
from rlsweep.nn.initial_weights import initial_layer
from rlsweep.nn.lstm import Lstm
from rlsweep.nn.parts import PartsEncoder
from rlsweep.nn.settings import Network
from rlsweep.nn.users_module import UsersModule
from rlsweep.streams import Streams


class Head(NamedTuple):
    """Some of a network's outputs, and the gain of their orthogonal starting weights."""

    size: int
    gain: float


class _Layers:
    """Makes layers as the settings say, for `members` networks of each run."""

    def __init__(self, network: Network, streams: Streams, backend: Backend, members: int) -> None:
        self._network, self._streams, self._backend, self._members = network, streams, backend, members

    def weights(self, inputs: int, outputs: int, gain: float = math.sqrt(2)) -> Tensor:
        chosen = gain if self._network.orthogonal else None
        each = [initial_layer(self._streams, inputs, outputs, chosen) for _ in range(self._members)]
        return torch.stack(each, 1).flatten(0, 1)

    def dense(self, weights: Sequence[Tensor], last_activation: str = "") -> Dense:
        return self._backend.fuse(Dense(weights, self._network.activation, self._backend, last_activation))

    def norm(self, width: int) -> list[torch.nn.Module]:
        kind = NORMS.get(self._network.normalisation)
        return (
            [self._backend.fuse(kind(self._streams.runs * self._members, width).to(self._backend.device))]
            if kind
            else []
        )

    def activated(self, width: int, activation: str) -> list[torch.nn.Module]:
        """Any normalisation, and then the activation."""
        if (self._network.normalisation, activation) != ("batch", "relu"):
            return [*self.norm(width), Activation(activation)]
        return [
            self._backend.fuse(BatchNorm(self._streams.runs * self._members, width, relu=True).to(self._backend.device))
        ]

    def residual(self, width: int, inner: int) -> list[torch.nn.Module]:
        return [Residual(*self.norm(width), self.dense([self.weights(width, inner), self.weights(inner, width, 0.1)]))]

    def blocks(self, inputs: int, hidden: Sequence[int]) -> tuple[torch.nn.Sequential, int]:
        """With normalisation or residual connections, and their last width. With no hidden layers, on the inputs."""
        network, blocks = self._network, list[torch.nn.Module]()
        if not hidden:
            blocks += self.residual(inputs, inputs) if network.residual else []
            return torch.nn.Sequential(*blocks, *self.norm(inputs)), inputs
        if network.residual:
            blocks += [self.dense([self.weights(inputs, hidden[0], 1.0)])]
            blocks += [block for inner in hidden for block in self.residual(hidden[0], inner)]
            return torch.nn.Sequential(*blocks, *self.activated(hidden[0], network.last_activation)), hidden[0]
        activations = [*[network.activation] * (len(hidden) - 1), network.last_activation]
        for pair, activation in zip(itertools.pairwise([inputs, *hidden]), activations, strict=True):
            blocks += [self.dense([self.weights(*pair)]), *self.activated(pair[1], activation)]
        return torch.nn.Sequential(*blocks), hidden[-1]


class Body(torch.nn.Module):
    """Convolutions or a module of the user's, then hidden layers, then perhaps an LSTM, then linear heads.

    Its own layers are called through `forward`: on a small batch, the hooks of `__call__` cost a third as much again.
    """

    def __init__(
        self,
        network: Network,
        spaces: Spaces,
        heads: Sequence[Head],
        streams: Streams,
        backend: Backend,
        separate: bool = False,
        extra_inputs: int = 0,
        members: int = 1,
    ) -> None:
        """With `separate`, each head has a last hidden layer of its own, as in a dueling network.

        `extra_inputs`, such as a critic's action, join the features before the hidden layers. With several `members`,
        each run has so many sets of hidden layers and heads, which follow each other on the run axis of the output.
        """
        super().__init__()
        layers, self._members = _Layers(network, streams, backend, members), members
        convolutional, plain = network.convolutional(spaces), network.normalisation == "none" and not network.residual
        hidden = [] if convolutional and not extra_inputs else list(network.hidden)
        parts = len(heads) if separate and plain and (convolutional or hidden) else 1
        width = math.prod(spaces.observation_shape)

        self.own = UsersModule(network, spaces, streams, backend) if network.module else None
        self.convolutions, self.parts, weights = None, None, _Layers(network, streams, backend, 1).weights
        if self.own is not None:
            width = self.own.features
        elif convolutional:
            width = network.cnn_features * (1 if hidden else parts)
            self.convolutions = backend.fuse(
                Convolutions(spaces.observation_shape, network.filters, width, weights, backend)
            )
        elif network.images(spaces):
            self.parts = PartsEncoder(network, spaces, weights, backend)
            width = self.parts.features
        width += extra_inputs

        self.blocks, stack = None, []
        if not plain:
            self.blocks, width = layers.blocks(width, hidden)
        elif hidden:
            sizes = [width, *hidden[:-1], hidden[-1] * parts]
            stack, width = [layers.weights(*pair) for pair in itertools.pairwise(sizes)], sizes[-1]

        # Where nothing comes between the hidden layers and the heads, they run as one stack.
        apart = network.recurrent or parts > 1
        self.encoder = layers.dense(stack) if stack and apart else None
        self._activation = ACTIVATIONS[network.last_activation]
        self.lstm, self.memory_size, width = None, 0, width // parts
        if network.recurrent:
            gates = 4 * network.memory
            self.lstm = Lstm(layers.weights(width, gates, 1.0), layers.weights(network.memory, gates, 1.0), backend)
            self.memory_size, width = 2 * network.memory, network.memory
        outputs = [layers.weights(width, *head) for head in heads]
        outputs = outputs if parts > 1 else [torch.cat(outputs, 2)]
        self._heads = tuple(layers.dense([out] if apart else [*stack, out], network.last_activation) for out in outputs)
        self.heads = torch.nn.ModuleList(self._heads)

    def forward(self, x: Tensor, extra: Tensor | None = None) -> Tensor:
        """Inputs [runs, batch, ...] -> the heads' outputs side by side, [runs * members, batch, outputs]."""
        return self._outputs(self._features(x, extra))

    def with_memory(self, x: Tensor, memory: Tensor | None, restart: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The same through the LSTM, if there is one, and the new memory. See `Lstm`."""
        x = self._features(x, None)
        if self.lstm is not None:
            x, memory = self.lstm(x, memory, restart)
        return self._outputs(x), memory

    def _features(self, x: Tensor, extra: Tensor | None) -> Tensor:
        if self.convolutions is not None:
            x = self.convolutions.forward(x)
        elif self.own is not None:
            x = self.own.forward(x)
        elif self.parts is not None:
            x = self.parts.forward(x)
        elif not x.is_floating_point():
            x = x.flatten(2) / pixel_unit(x.dtype)
        if extra is not None:
            x = torch.cat([x, extra], 2)
        if self._members > 1:
            x = torch.stack([x] * self._members, 1).flatten(0, 1)
        if self.blocks is not None:
            x = self.blocks.forward(x)
        return x if self.encoder is None else self._activation(self.encoder.forward(x))

    def _outputs(self, x: Tensor) -> Tensor:
        if len(self._heads) == 1:
            return self._heads[0].forward(x)
        parts = x.chunk(len(self._heads), 2)
        return torch.cat([head.forward(part) for head, part in zip(self._heads, parts, strict=True)], 2)


def precision_of(module: torch.nn.Module) -> str:
    in_bf16 = (isinstance(layer, Dense | Convolutions) and layer.in_bf16 for layer in module.modules())
    return "bf16" if any(in_bf16) else "fp32"
