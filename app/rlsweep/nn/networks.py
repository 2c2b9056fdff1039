"""From a `Network` setting to a module."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.nn.backend import Backend
from rlsweep.nn.dense import Dense
from rlsweep.nn.initial_weights import initial_layer
from rlsweep.nn.settings import Network
from rlsweep.streams import Streams


class Head(NamedTuple):
    """Some of a network's outputs, and the gain of their orthogonal starting weights."""

    size: int
    gain: float


class Tower(torch.nn.Module):
    """Observations [runs, batch, ...] -> the heads' outputs side by side, [runs, batch, outputs]."""

    memory_size = 0

    def __init__(self, network: Network, spaces: Spaces, heads: Sequence[Head], streams: Streams, backend: Backend):
        super().__init__()

        def layer(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> Tensor:
            return initial_layer(streams, inputs, outputs, gain if network.orthogonal else None)

        sizes = [math.prod(spaces.observation_shape), *network.hidden]
        body = [layer(*pair) for pair in itertools.pairwise(sizes)]
        output = torch.cat([layer(sizes[-1], *head) for head in heads], 2)
        self.dense = Dense([*body, output], network.activation, backend)

    def forward(
        self, observation: Tensor, memory: Tensor | None, restart: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        return self.dense(observation), memory
