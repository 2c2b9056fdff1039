"""Many deterministic policies as one batch, and the seeds that their weights come from."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.nn.backend import Backend
from rlsweep.nn.bounds import to_bounds
from rlsweep.nn.dense import Dense
from rlsweep.nn.initial_weights import initial_stack
from rlsweep.nn.masks import forbid
from rlsweep.nn.normaliser import Normaliser
from rlsweep.nn.settings import Network
from rlsweep.state import State, combine
from rlsweep.streams import Streams


def _sizes(network: Network, spaces: Spaces) -> list[int]:
    return [*spaces.observation_shape, *network.hidden, sum(spaces.choices) or spaces.action_size]


def founders(seeds: Sequence[int], network: Network, spaces: Spaces) -> np.ndarray:
    """The starting weights that each seed stands for, [len(seeds), parameters]."""
    layers = initial_stack(Streams(seeds, "genome"), _sizes(network, spaces), network.orthogonal, 0.01)
    return torch.cat([layer.flatten(1) for layer in layers], 1).numpy()


def mutated(weights: np.ndarray, seeds: Sequence[int], scale: float) -> np.ndarray:
    """Each row plus the Gaussian noise that its seed stands for."""
    return weights + np.float32(scale) * Streams(seeds, "mutation").normal(weights.shape[1])


class Population:
    """A policy whose run axis holds genomes. They share one normaliser."""

    def __init__(
        self, weights: np.ndarray, network: Network, spaces: Spaces, prepare: Normaliser, backend: Backend
    ) -> None:
        self._spaces, self._prepare = spaces, prepare
        sizes = _sizes(network, spaces)
        shapes = [(inputs + 1, outputs) for inputs, outputs in itertools.pairwise(sizes)]
        parts = torch.from_numpy(weights).split([rows * columns for rows, columns in shapes], 1)
        layers = [part.unflatten(1, shape) for part, shape in zip(parts, shapes, strict=True)]
        self._dense = Dense(layers, network.activation, backend).requires_grad_(False)
        self.weights = self._dense.weights.detach().numpy()

    @property
    def state(self) -> State:
        return {"weights": self.weights, **combine(normaliser=self._prepare)}

    def blank_memory(self, copies: int) -> None:
        return None

    @torch.no_grad()
    def act(
        self, observation: np.ndarray, memory: Tensor | None, streams: Streams | None = None
    ) -> tuple[np.ndarray, None]:
        inputs = self._prepare(observation.reshape(1, -1, observation.shape[2])).view(observation.shape)
        out = forbid(self._dense.forward(inputs), inputs, self._spaces.mask)
        if self._spaces.action_kind == "continuous":
            return to_bounds(out.tanh().numpy(), self._spaces), None
        return torch.stack([part.argmax(2) for part in out.split(list(self._spaces.choices), 2)], 2).numpy(), None
