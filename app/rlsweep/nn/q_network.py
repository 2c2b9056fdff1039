"""Action values, and the epsilon-greedy policy on them."""

import numpy as np
import torch
from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.nn.backend import Backend
from rlsweep.nn.body import Body, Head
from rlsweep.nn.masks import FORBIDDEN, forbid
from rlsweep.nn.policy import normaliser_for
from rlsweep.nn.settings import Network
from rlsweep.state import State, combine
from rlsweep.streams import Streams

_CHUNK = 256  # images that go through a network at once, to bound the memory of its activations


class QNetwork(torch.nn.Module):
    def __init__(
        self,
        network: Network,
        spaces: Spaces,
        dueling: bool,
        normalise: bool,
        sampling_epsilon: float,
        streams: Streams,
        backend: Backend,
        initial_value: float = 0.0,
    ) -> None:
        """`sampling_epsilon` is the chance of a random action when `act` is asked to sample."""
        super().__init__()
        self.actions, self._dueling = spaces.choices[0], dueling
        self.spaces, self._sampling_epsilon, self._offset = spaces, sampling_epsilon, initial_value
        heads = [Head(self.actions, gain=1.0), *([Head(1, gain=1.0)] if dueling else [])]
        self.tower = Body(network, spaces, heads, streams, backend, separate=dueling)
        self.prepare = normaliser_for(network, spaces, normalise, streams.runs, backend)
        self._best_action = backend.on_arrays(self._best)

    @property
    def state(self) -> State:
        return {**self.state_dict(), **combine(normaliser=self.prepare)}

    def forward(self, inputs: Tensor) -> Tensor:
        """From what `prepare` gives to [runs, batch, actions]."""
        out = self.tower.forward(inputs)
        if self._dueling:
            advantage, value = out.split([self.actions, 1], 2)
            # Wang et al. 2016, eq. 9. With forbidden actions in the mean, errors in the value would reorder them.
            out = value + advantage - self.average(forbid(advantage, inputs, self.spaces.mask))[:, :, None]
        return forbid(out + self._offset if self._offset else out, inputs, self.spaces.mask)

    @torch.no_grad()
    def values(self, inputs: Tensor) -> Tensor:
        """The same without a gradient, for a batch of any size."""
        if inputs.shape[1] <= _CHUNK:
            return self.forward(inputs)
        return torch.cat([self.forward(part) for part in inputs.split(_CHUNK, 1)], 1)

    def average(self, q: Tensor) -> Tensor:
        """Over the actions that are allowed, [runs, batch]."""
        if self.spaces.mask is None:
            return q.mean(2)
        allowed = q > FORBIDDEN
        return (q * allowed).sum(2) / allowed.sum(2)

    def explore(self, observation: np.ndarray, epsilon: np.ndarray | float, streams: Streams) -> np.ndarray:
        """The best action, or with chance epsilon [runs, 1, 1] a random one."""
        draws = streams.uniform(observation.shape[1], 2)
        at_random, action = draws[:, :, :1] < epsilon, self.spaces.random_actions(draws[:, :, 1:], observation)
        return action if at_random.all() else np.where(at_random, action, self._greedy(observation))

    def _greedy(self, observation: np.ndarray) -> np.ndarray:
        return self._best_action(self.prepare.on_host(observation))[0]

    def _best(self, inputs: Tensor) -> tuple[Tensor, None]:
        return self.decide(inputs, None, sample=False)

    def decide(self, inputs: Tensor, memory: None, sample: bool) -> tuple[Tensor, None]:
        q = self.forward(inputs)
        if sample:
            at_random = torch.rand_like(q[:, :, :1]) < self._sampling_epsilon
            q = torch.rand_like(q).where(at_random & (q > FORBIDDEN), q.masked_fill(at_random, FORBIDDEN))
        return q.argmax(2, keepdim=True), None

    def blank_memory(self, copies: int) -> None:
        return None

    def act(
        self, observation: np.ndarray, memory: Tensor | None, streams: Streams | None = None
    ) -> tuple[np.ndarray, None]:
        action = self.explore(observation, self._sampling_epsilon, streams) if streams else self._greedy(observation)
        return action, None
