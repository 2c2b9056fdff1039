"""Action distributions. Each takes a network's output [runs, batch, size]; actions are [runs, batch, action_size].

Noise is drawn apart from sampling, so that a whole rollout's takes one call.
"""

import math

import numpy as np
import torch
from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.nn.backend import Backend
from rlsweep.streams import Streams


class Categorical(torch.nn.Module):
    def __init__(self, choices: int) -> None:
        super().__init__()
        self.size = choices

    def noise(self, streams: Streams, *shape: int) -> np.ndarray:
        return streams.uniform(*shape, 1).astype(np.float32)

    def torch_noise(self, shape: torch.Size) -> Tensor:
        return 1 - torch.rand(*shape, 1)

    def mode(self, logits: Tensor) -> Tensor:
        return logits.argmax(2, keepdim=True)

    def sample(self, logits: Tensor, noise: Tensor) -> Tensor:
        cumulative = logits.softmax(2).cumsum(2)  # scaled by its own end, so that no rounding picks a masked action
        return (cumulative[:, :, :-1] < noise * cumulative[:, :, -1:]).sum(2, keepdim=True)

    def score(self, logits: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """The action's log-probability and the entropy, each [runs, batch]."""
        log_probs = logits.log_softmax(2)
        return log_probs.gather(2, action).squeeze(2), -(log_probs.exp() * log_probs).sum(2)


class MultiCategorical(torch.nn.Module):
    """Several independent choices."""

    def __init__(self, choices: tuple[int, ...], backend: Backend) -> None:
        super().__init__()
        self.size, self._choices = sum(choices), list(choices)
        self._one = backend.fuse(Categorical(0))

    def noise(self, streams: Streams, *shape: int) -> np.ndarray:
        return self._one.noise(streams, *shape, len(self._choices))[..., 0]

    def torch_noise(self, shape: torch.Size) -> Tensor:
        return 1 - torch.rand(*shape, len(self._choices))

    def mode(self, logits: Tensor) -> Tensor:
        return torch.cat([self._one.mode(part) for part in logits.split(self._choices, 2)], 2)

    def sample(self, logits: Tensor, noise: Tensor) -> Tensor:
        return torch.cat(list(map(self._one.sample, logits.split(self._choices, 2), noise.split(1, 2), strict=True)), 2)

    def score(self, logits: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        log_probs, entropies = zip(
            *map(self._one.score, logits.split(self._choices, 2), action.split(1, 2), strict=True), strict=True
        )
        return torch.stack(log_probs, 2).sum(2), torch.stack(entropies, 2).sum(2)


class Gaussian(torch.nn.Module):
    """Independent normals whose spread is learned but does not depend on the observation.

    The environment gets an action scaled from [-1, 1] to its bounds and clipped, and learning uses it as drawn.
    """

    def __init__(self, spaces: Spaces, log_std: Tensor) -> None:
        super().__init__()
        self.size = spaces.action_size
        self.log_std = torch.nn.Parameter(log_std.reshape(-1, 1, 1).repeat(1, 1, self.size))

    def noise(self, streams: Streams, *shape: int) -> np.ndarray:
        return streams.normal(*shape, self.size)

    def torch_noise(self, shape: torch.Size) -> Tensor:
        return torch.randn(*shape, self.size)

    def mode(self, mean: Tensor) -> Tensor:
        return mean

    def sample(self, mean: Tensor, noise: Tensor) -> Tensor:
        return mean + self.log_std.exp() * noise

    def score(self, mean: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        log_scale = self.log_std.sum(2) + 0.5 * self.size * math.log(2 * math.pi)
        z = (action - mean) * (-self.log_std).exp()
        log_prob = -0.5 * (z * z).sum(2) - log_scale
        return log_prob, (log_scale + 0.5 * self.size).expand_as(log_prob)


def distribution_for(spaces: Spaces, log_std: Tensor, backend: Backend) -> Categorical | MultiCategorical | Gaussian:
    if spaces.action_kind == "continuous":
        return Gaussian(spaces, log_std)
    return (
        backend.fuse(Categorical(spaces.choices[0]))
        if spaces.action_size == 1
        else MultiCategorical(spaces.choices, backend)
    )
