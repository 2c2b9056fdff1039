"""A stochastic policy with a value estimate."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.nn.action_range import ActionRange
from rlsweep.nn.backend import Backend
from rlsweep.nn.body import Body, Head
from rlsweep.nn.distributions import distribution_for
from rlsweep.nn.masks import forbid
from rlsweep.nn.policy import normaliser_for
from rlsweep.nn.settings import Network
from rlsweep.state import State, combine
from rlsweep.streams import Streams


class Decisions(NamedTuple):
    """What a policy saw and did. Samples are ordered by step, then by env."""

    inputs: Tensor  # [runs, samples, ...], as `prepare` gave them
    action: Tensor  # [runs, samples, action_size]
    restart: Tensor | None  # [runs, samples]: memory was wiped after this step
    memory: Tensor | None  # [runs, envs, size], before the first step
    idle: Tensor | None = None  # [runs, samples]: the action had no effect


class Scores(NamedTuple):
    """What the present weights make of some decisions. Each is [runs, samples]."""

    log_prob: Tensor
    entropy: Tensor
    value: Tensor


class ActorCritic(torch.nn.Module):
    """The actor and the critic are separate networks, unless told to share one or it is convolutional."""

    def __init__(
        self, network: Network, spaces: Spaces, normalise: bool, log_std: Tensor, streams: Streams, backend: Backend
    ) -> None:
        super().__init__()
        self._runs, self._backend, self.spaces = streams.runs, backend, spaces
        self._range = ActionRange(spaces, backend)
        self.distribution = distribution_for(spaces, log_std, backend)
        actor, critic = Head(self.distribution.size, gain=0.01), Head(1, gain=1.0)
        self._shared = network.shared or network.has_convolutions(spaces)
        self.actor = Body(network, spaces, [actor, critic] if self._shared else [actor], streams, backend)
        self.critic = None if self._shared else Body(network, spaces, [critic], streams, backend)
        self.prepare = normaliser_for(network, spaces, normalise, streams.runs, backend)
        self.choose, self.value = backend.on_arrays(self._choose), backend.on_arrays(self._value)

    @property
    def state(self) -> State:
        return {**self.state_dict(), **combine(normaliser=self.prepare)}

    def blank_memory(self, copies: int) -> Tensor | None:
        size = self.actor.memory_size * (1 if self._shared else 2)
        return torch.zeros(self._runs, copies, size, device=self._backend.device) if size else None

    def _outputs(
        self, inputs: Tensor, memory: Tensor | None, restart: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """The distribution's parameters, the value and the new memory."""
        if self.critic is None:
            both, memory = self.actor.with_memory(inputs, memory, restart)
            return forbid(both[:, :, :-1], inputs, self.spaces.mask), both[:, :, -1], memory
        actor_memory, critic_memory = (None, None) if memory is None else memory.chunk(2, 2)
        parameters, actor_memory = self.actor.with_memory(inputs, actor_memory, restart)
        value, critic_memory = self.critic.with_memory(inputs, critic_memory, restart)
        if actor_memory is not None and critic_memory is not None:
            memory = torch.cat([actor_memory, critic_memory], 2)
        return forbid(parameters, inputs, self.spaces.mask), value.squeeze(2), memory

    def _choose(self, inputs: Tensor, memory: Tensor | None, noise: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """An action as drawn, or the likeliest without noise. Call it with gradients off."""
        if memory is None and not self._shared:  # the critic has nothing to add or to remember
            parameters = forbid(self.actor.forward(inputs), inputs, self.spaces.mask)
        else:
            parameters, _, memory = self._outputs(inputs, memory)
        distribution = self.distribution
        return distribution.mode(parameters) if noise is None else distribution.sample(parameters, noise), memory

    def decide(self, inputs: Tensor, memory: Tensor | None, sample: bool) -> tuple[Tensor, Tensor | None]:
        noise = self.distribution.torch_noise(inputs.shape[:2]) if sample else None
        action, memory = self._choose(inputs, memory, noise)
        return self._range.from_unit(action), memory

    def _value(self, inputs: Tensor, memory: Tensor | None) -> tuple[Tensor]:
        if memory is None and self.critic is not None:
            return (self.critic.forward(inputs).squeeze(2),)
        return (self._outputs(inputs, memory)[1],)

    def score(self, decisions: Decisions) -> Scores:
        """An idle sample has no gradient, and its value, like its reward, is 0. So no loss learns from it."""
        parameters, value, _ = self._outputs(decisions.inputs, decisions.memory, decisions.restart)
        log_prob, entropy = self.distribution.score(parameters, decisions.action)
        if (idle := decisions.idle) is None:
            return Scores(log_prob, entropy, value)
        return Scores(log_prob.where(~idle, 0), entropy.where(~idle, entropy.detach()), value.where(~idle, 0))

    def act(
        self, observation: np.ndarray, memory: Tensor | None, streams: Streams | None = None
    ) -> tuple[np.ndarray, Tensor | None]:
        noise = self.distribution.noise(streams, observation.shape[1]) if streams else None
        before = None if memory is None else self._backend.array(memory)
        action, after = self.choose(self.prepare.on_host(observation), before, noise)
        return self.spaces.from_unit(action), None if after is None else self._backend.tensor(after)
