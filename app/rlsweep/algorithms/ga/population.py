"""Many deterministic policies as one batch, and the seeds that their weights come from."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rlsweep import nn
from rlsweep.envs import Spaces
from rlsweep.nn.action_range import ActionRange
from rlsweep.nn.masks import forbid
from rlsweep.nn.normaliser import Normaliser
from rlsweep.state import State, combine
from rlsweep.streams import Streams


def _body(seeds: Sequence[int], network: nn.Network, spaces: Spaces, backend: nn.Backend) -> nn.Body:
    heads = [nn.Head(sum(spaces.choices) or spaces.action_size, gain=0.01)]
    return nn.Body(network, spaces, heads, Streams(seeds, "genome"), backend).requires_grad_(False)


def founders(seeds: Sequence[int], network: nn.Network, spaces: Spaces) -> np.ndarray:
    """The starting weights that each seed stands for, [len(seeds), parameters]."""
    return torch.cat([x.flatten(1) for x in _body(seeds, network, spaces, nn.Backend()).parameters()], 1).numpy()


def mutated(weights: np.ndarray, seeds: Sequence[int], scale: float) -> np.ndarray:
    """Each row plus the Gaussian noise that its seed stands for."""
    return weights + np.float32(scale) * Streams(seeds, "mutation").normal(weights.shape[1])


class Population(torch.nn.Module):
    """A policy whose run axis holds genomes. They share one normaliser."""

    def __init__(self, network: nn.Network, spaces: Spaces, prepare: Normaliser, backend: nn.Backend) -> None:
        super().__init__()
        self._spaces, self.prepare, self._range = spaces, prepare, ActionRange(spaces, backend)
        self._body = _body([0], network, spaces, backend)
        self.hold(founders([0], network, spaces))

    def hold(self, weights: np.ndarray) -> None:
        """Play these from now on, [genomes, parameters]. A single genome's stay live, and may be written to."""
        self.weights, tensors = weights, list(self._body.parameters())
        for tensor, part in zip(
            tensors, torch.from_numpy(weights).split([x[0].numel() for x in tensors], 1), strict=True
        ):
            tensor.data = part.contiguous().view(len(weights), *tensor.shape[1:])

    @property
    def state(self) -> State:
        return {"weights": self.weights, **combine(normaliser=self.prepare)}

    def blank_memory(self, copies: int) -> None:
        return None

    def decide(self, inputs: Tensor, memory: None, sample: bool) -> tuple[Tensor, None]:
        out, spaces = forbid(self._body.forward(inputs), inputs, self._spaces.mask), self._spaces
        if spaces.action_kind == "continuous":
            return self._range.from_unit(out.tanh()), None
        return torch.stack([part.argmax(2) for part in out.split(list(spaces.choices), 2)], 2), None

    @torch.no_grad()
    def act(
        self, observation: np.ndarray, memory: Tensor | None, streams: Streams | None = None
    ) -> tuple[np.ndarray, None]:
        inputs = self.prepare(observation.reshape(1, -1, observation.shape[2])).view(observation.shape)
        return self._spaces.within_bounds(self.decide(inputs, None, False)[0].numpy()), None
