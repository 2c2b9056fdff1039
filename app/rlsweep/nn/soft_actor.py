"""SAC's networks: a Gaussian policy squashed into the action bounds, and twin critics."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rlsweep.envs import Spaces
from rlsweep.nn.acting import OnArrays
from rlsweep.nn.action_range import ActionRange
from rlsweep.nn.backend import Backend
from rlsweep.nn.dense import Dense
from rlsweep.nn.initial_weights import initial_stack
from rlsweep.nn.networks import normaliser_for
from rlsweep.nn.own_module import own_module_for
from rlsweep.nn.settings import Network
from rlsweep.state import State, combine
from rlsweep.streams import Streams

_LOG_STD_RANGE = -20, 2


class SoftActor(torch.nn.Module):
    """Its temperature is a weight too, so that one optimiser step serves both."""

    def __init__(
        self, network: Network, spaces: Spaces, normalise: bool, temperature: Tensor, streams: Streams, backend: Backend
    ) -> None:
        super().__init__()
        self._spaces = spaces
        self.own, features = own_module_for(network, spaces, streams, backend)
        sizes = [features, *network.hidden, 2 * spaces.action_size]
        self.dense = Dense(initial_stack(streams, sizes, network.orthogonal, 0.01), network.activation, backend)
        self.log_temperature = torch.nn.Parameter(temperature.log())
        self.prepare = normaliser_for(network, spaces, normalise, streams.runs, backend)
        self.range = ActionRange(spaces, backend)
        self._choose = OnArrays(self._action, backend)

    @property
    def state(self) -> State:
        return {**self.state_dict(), **combine(normaliser=self.prepare)}

    def _draw(self, inputs: Tensor, noise: Tensor | None) -> tuple[Tensor, Tensor]:
        mean, log_std = self.dense.forward(self.own(inputs) if self.own else inputs).chunk(2, 2)
        log_std = log_std.clamp(*_LOG_STD_RANGE)
        return mean if noise is None else mean.addcmul(log_std.exp(), noise), log_std

    def _action(self, inputs: Tensor, noise: Tensor | None) -> tuple[Tensor, None]:
        return self.range.from_unit(self._draw(inputs, noise)[0].tanh()), None

    def sample(self, inputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """An action in [-1, 1] and its log-density (Haarnoja et al. 2018, eq. 21), differentiable for a fixed noise."""
        drawn, log_std = self._draw(inputs, noise)
        # Of tanh, without its underflow. softplus would round differently in groups of different sizes.
        log_slope = 2 * (math.log(2) - drawn + functional.logsigmoid(2 * drawn))
        return drawn.tanh(), (-0.5 * noise * noise - 0.5 * math.log(2 * math.pi) - log_std - log_slope).sum(2)

    @torch.no_grad()
    def sample_without_gradient(self, inputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        return self.sample(inputs, noise)

    def explore(self, observation: np.ndarray, epsilon: np.ndarray | float, streams: Streams) -> np.ndarray:
        """Uniform actions at an epsilon of 1, and otherwise the policy's own samples."""
        if np.all(epsilon == 1):
            return self._spaces.random_actions(
                streams.uniform(observation.shape[1], self._spaces.action_size), observation
            )
        return self.act(observation, None, streams)[0]

    def decide(self, inputs: Tensor, memory: None, sample: bool) -> tuple[Tensor, None]:
        noise = torch.randn(*inputs.shape[:2], self._spaces.action_size) if sample else None
        return self._action(inputs, noise)

    def blank_memory(self, copies: int) -> None:
        return None

    def act(
        self, observation: np.ndarray, memory: Tensor | None, streams: Streams | None = None
    ) -> tuple[np.ndarray, None]:
        noise = streams.normal(observation.shape[1], self._spaces.action_size) if streams else None
        return self._spaces.within_bounds(self._choose(self.prepare.on_host(observation), noise)[0]), None


def _side_by_side(first: Tensor, second: Tensor) -> Tensor:
    """On the run axis of the critics' layers, each run has two places."""
    return torch.stack([first, second], 1).flatten(0, 1)


class TwinCritics(torch.nn.Module):
    def __init__(self, network: Network, spaces: Spaces, streams: Streams, backend: Backend) -> None:
        super().__init__()
        self.own, features = own_module_for(network, spaces, streams, backend)
        sizes = [features + spaces.action_size, *network.hidden, 1]
        stacks = (initial_stack(streams, sizes, network.orthogonal, 1.0) for _ in range(2))
        self.twins = Dense(
            [_side_by_side(*layers) for layers in zip(*stacks, strict=True)], network.activation, backend
        )

    @property
    def state(self) -> State:
        return {**self.state_dict(), "twins.weights": self._by_run}

    @property
    def _by_run(self) -> Tensor:
        return self.twins.weights.detach().view(len(self.twins.weights) // 2, -1)

    def forward(self, inputs: Tensor, action: Tensor, frozen: bool = False) -> tuple[Tensor, Tensor]:
        """Two estimates, each [runs, batch]. If `frozen`, gradients reach the action but not the weights."""
        if self.own:
            with torch.set_grad_enabled(torch.is_grad_enabled() and not frozen):
                inputs = self.own(inputs)
        both = torch.cat([inputs, action], 2)
        first, second = self.twins.forward(_side_by_side(both, both), frozen).view(len(both), 2, -1).unbind(1)
        return first, second

    @torch.no_grad()
    def lower_value(self, inputs: Tensor, action: Tensor) -> Tensor:
        return torch.minimum(*self.forward(inputs, action))

    @torch.no_grad()
    def move_towards(self, other: "TwinCritics", share: Tensor) -> None:
        self._by_run.lerp_(other._by_run, share)
        if self.own and other.own:
            for mine, theirs in zip(self.own.parameters(), other.own.parameters(), strict=True):
                mine.lerp_(theirs, share[0, 0])
            for statistic, current in zip(self.own.buffers(), other.own.buffers(), strict=True):
                statistic.copy_(current)
