"""Many deterministic policies as one batch, and the seeds that their weights come from."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.nn.action_range import ActionRange
from rlsweep.nn.backend import Backend
from rlsweep.nn.dense import Dense
from rlsweep.nn.initial_weights import initial_stack
from rlsweep.nn.masks import forbid
from rlsweep.nn.normaliser import Normaliser
from rlsweep.nn.settings import Network
from rlsweep.state import State, combine
from rlsweep.streams import Streams


def founders(seeds: Sequence[int], network: Network, spaces: Spaces) -> np.ndarray:
    """The starting weights that each seed stands for, [len(seeds), parameters]."""
    layers = initial_stack(Streams(seeds, "genome"), network.widths(spaces), network.orthogonal, 0.01)
    return torch.cat([layer.flatten(1) for layer in layers], 1).numpy()


def mutated(weights: np.ndarray, seeds: Sequence[int], scale: float) -> np.ndarray:
    """Each row plus the Gaussian noise that its seed stands for."""
    return weights + np.float32(scale) * Streams(seeds, "mutation").normal(weights.shape[1])


class Population:
    """A policy whose run axis holds genomes. They share one normaliser."""

    def __init__(
        self, weights: np.ndarray, network: Network, spaces: Spaces, prepare: Normaliser, backend: Backend
    ) -> None:
        self._spaces, self.prepare, self._range = spaces, prepare, ActionRange(spaces, backend)
        shapes = [(inputs + 1, outputs) for inputs, outputs in itertools.pairwise(network.widths(spaces))]
        parts = torch.from_numpy(weights).split([rows * columns for rows, columns in shapes], 1)
        layers = [part.unflatten(1, shape) for part, shape in zip(parts, shapes, strict=True)]
        self._dense = Dense(layers, network.activation, backend).requires_grad_(False)
        self.weights = self._dense.weights.detach().numpy()

    @property
    def state(self) -> State:
        return {"weights": self.weights, **combine(normaliser=self.prepare)}

    def blank_memory(self, copies: int) -> None:
        return None

    def decide(self, inputs: Tensor, memory: None, sample: bool) -> tuple[Tensor, None]:
        out, spaces = forbid(self._dense.forward(inputs), inputs, self._spaces.mask), self._spaces
        if spaces.action_kind == "continuous":
            return self._range.from_unit(out.tanh()), None
        return torch.stack([part.argmax(2) for part in out.split(list(spaces.choices), 2)], 2), None

    @torch.no_grad()
    def act(
        self, observation: np.ndarray, memory: Tensor | None, streams: Streams | None = None
    ) -> tuple[np.ndarray, None]:
        inputs = self.prepare(observation.reshape(1, -1, observation.shape[2])).view(observation.shape)
        return self._spaces.within_bounds(self.decide(inputs, None, False)[0].numpy()), None
