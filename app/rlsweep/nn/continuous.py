"""The networks of off-policy algorithms for continuous actions, which they see scaled to [-1, 1]."""

import numpy as np
import torch
from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.nn.action_range import ActionRange
from rlsweep.nn.backend import Backend
from rlsweep.nn.body import Body, Head
from rlsweep.nn.policy import normaliser_for
from rlsweep.nn.settings import Network
from rlsweep.state import State, combine
from rlsweep.streams import Streams


class ContinuousPolicy(torch.nn.Module):
    """A subclass turns the outputs of `body` into an action in `forward`. Acting, saving and export follow from it."""

    def __init__(
        self, network: Network, spaces: Spaces, normalise: bool, outputs: int, streams: Streams, backend: Backend
    ) -> None:
        super().__init__()
        self._spaces, self.range = spaces, ActionRange(spaces, backend)
        self.body = Body(network, spaces, [Head(outputs, gain=0.01)], streams, backend)
        self.prepare = normaliser_for(network, spaces, normalise, streams.runs, backend)
        self._choose = backend.on_arrays(self._in_bounds)

    def forward(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        """An action in [-1, 1]: the best, or one that explores, given standard normal noise of its shape."""
        raise NotImplementedError

    @property
    def state(self) -> State:
        return {**self.state_dict(), **combine(normaliser=self.prepare)}

    def _in_bounds(self, inputs: Tensor, noise: Tensor | None) -> tuple[Tensor, None]:
        return self.range.from_unit(self.forward(inputs, noise)), None

    def explore(self, observation: np.ndarray, epsilon: np.ndarray | float, streams: Streams) -> np.ndarray:
        """Uniform actions at an epsilon of 1, and otherwise the policy's own samples."""
        if epsilon == 1 if isinstance(epsilon, float) else np.all(epsilon == 1):  # numpy is slow with one number
            draws = streams.uniform(observation.shape[1], self._spaces.action_size)
            return self._spaces.random_actions(draws, observation)
        return self.act(observation, None, streams)[0]

    def decide(self, inputs: Tensor, memory: None, sample: bool) -> tuple[Tensor, None]:
        return self._in_bounds(inputs, torch.randn(*inputs.shape[:2], self._spaces.action_size) if sample else None)

    def blank_memory(self, copies: int) -> None:
        return None

    def act(
        self, observation: np.ndarray, memory: Tensor | None, streams: Streams | None = None
    ) -> tuple[np.ndarray, None]:
        noise = streams.normal(observation.shape[1], self._spaces.action_size) if streams else None
        return self._spaces.within_bounds(self._choose(self.prepare.on_host(observation), noise)[0]), None


class TwinCritics(torch.nn.Module):
    """Two estimates of Q(s, a). They share only a module of the user's."""

    def __init__(self, network: Network, spaces: Spaces, streams: Streams, backend: Backend, outputs: int = 1) -> None:
        super().__init__()
        self._runs, heads = streams.runs, [Head(outputs, gain=1.0)]
        self.body = Body(network, spaces, heads, streams, backend, extra_inputs=spaces.action_size, members=2)

    @property
    def state(self) -> State:
        """A run's row has both twins' weights."""
        return {name: x if len(x) == self._runs else x.view(self._runs, -1) for name, x in self.state_dict().items()}

    def forward(self, inputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Each [runs, batch]."""
        first, second = self.body.forward(inputs, action).view(self._runs, 2, -1).unbind(1)
        return first, second
