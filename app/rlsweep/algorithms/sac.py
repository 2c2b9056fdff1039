"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018, "Algorithms and Applications", algorithm 1).

Unlike there, play starts at random, the temperature's loss is taken in its logarithm, and a time limit is not an
ending. The paper has `n_step=1`; a longer return leaves out the entropy of the steps between, and is not corrected for
being off-policy. Actions are scaled to [-1, 1]. Tensors are [runs, batch, ...], and `per_run` gives [runs, 1].
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from rlsweep import envs, experience, nn
from rlsweep.algorithms.descent import optimiser_for
from rlsweep.algorithms.interface import Group, Outcome
from rlsweep.algorithms.off_policy import OffPolicySettings, ReplayBuffer
from rlsweep.settings import Finite, Fraction, PerRun, Positive
from rlsweep.state import State, combine


@dataclass(frozen=True)
class SACSettings(OffPolicySettings):
    tau: PerRun[Fraction]
    initial_temperature: PerRun[Positive]
    target_entropy: PerRun[Finite]  # for each dimension of the action; the paper has -1

    name: ClassVar[str] = "sac"

    def unused(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, str]:
        return {"network.shared": f"{self.name}'s actor and critics share no layers"}

    def check(self, spaces: envs.Spaces, network: nn.Network, total_steps: int) -> None:
        spaces.require_continuous_actions(self.name)
        network.require_no_memory(self.name)
        super().check(spaces, network, total_steps)


def soft_target(reward: Tensor, discount: Tensor, next_q: Tensor, next_log_prob: Tensor, temperature: Tensor) -> Tensor:
    """r + discount * V(s'), where V(s') = Q(s', a') - temperature * log pi(a'|s') (eqs. 3 and 5).

    The discount is gamma, or 0 after a termination.
    """
    return reward + discount * (next_q - temperature * next_log_prob)


def critic_loss(q: Tensor, target: Tensor) -> Tensor:
    """Eq. 5."""
    return 0.5 * (q - target) ** 2


def actor_loss(log_prob: Tensor, q: Tensor, temperature: Tensor) -> Tensor:
    """Eq. 9."""
    return temperature * log_prob - q


def temperature_loss(log_temperature: Tensor, log_prob: Tensor, target_entropy: Tensor) -> Tensor:
    """Raises the temperature while the entropy is below its target (eq. 18)."""
    return -log_temperature * (log_prob.detach() + target_entropy)


class SquashedGaussian(nn.ContinuousPolicy):
    """a = tanh(u), where u = mean + std * noise (eq. 8, appendix C). It also holds the temperature."""

    def __init__(self, group: Group[SACSettings]) -> None:
        normalise, outputs = group.settings.normalise_observations, 2 * group.spaces.action_size
        super().__init__(group.network, group.spaces, normalise, outputs, group.streams("weights"), group.backend)
        self.log_temperature = torch.nn.Parameter(group.per_run("initial_temperature").log())

    def _mean_and_log_std(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.body(inputs).chunk(2, dim=2)
        return mean, log_std.clamp(-20, 2)  # as in the authors' code

    def forward(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        mean, log_std = self._mean_and_log_std(inputs)
        return torch.tanh(mean if noise is None else mean + log_std.exp() * noise)

    def sample(self, inputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """An action and its log-density (appendix C), both differentiable."""
        mean, log_std = self._mean_and_log_std(inputs)
        u = mean + log_std.exp() * noise
        action = torch.tanh(u)
        log_normal = -0.5 * noise**2 - 0.5 * math.log(2 * math.pi) - log_std
        log_slope = 2 * ((1 + action.abs()).log() - u.abs())  # log(1 - tanh(u)^2), without its underflow
        return action, (log_normal - log_slope).sum(2)


class SAC:
    Settings = SACSettings
    new_policy = SquashedGaussian

    def __init__(self, group: Group[SACSettings]) -> None:
        self.policy = SquashedGaussian(group)
        # Each call of `streams` starts afresh, so the targets start with the weights of the critics.
        self._critics = nn.TwinCritics(group.network, group.spaces, group.streams("critics"), group.backend)
        self._targets = nn.TwinCritics(group.network, group.spaces, group.streams("critics"), group.backend)
        self._actor_optimiser, self._actor_rate = optimiser_for(self.policy, group)
        self._critic_optimiser, self._critic_rate = optimiser_for(self._critics, group)
        self._replay, self._total_steps = ReplayBuffer(group, self.policy), group.total_steps
        self._tau = group.per_run("tau")
        self._target_entropy = group.per_run("target_entropy") * group.spaces.action_size
        self._update = group.backend.accelerate(self._learn_from)  # the same results, faster

    def step(self) -> Outcome:
        replay, metrics = self._replay, {}
        for rate in self._actor_rate, self._critic_rate:
            rate.advance(replay.steps / self._total_steps)
        episodes = replay.collect()
        for batch in replay.batches():  # `updates` of them, and none during the warm-up
            metrics = self._update(batch, replay.normal_like(batch.action), replay.normal_like(batch.action))
        return Outcome(replay.steps, episodes, metrics, replay.faults)

    def _learn_from(self, batch: experience.Transitions, noise: Tensor, next_noise: Tensor) -> dict[str, Tensor]:
        actor = self.policy
        with torch.no_grad():
            temperature = actor.log_temperature.exp()
            next_action, next_log_prob = actor.sample(batch.next_observation, next_noise)
            next_q = torch.minimum(*self._targets(batch.next_observation, next_action))
            target = soft_target(batch.reward, batch.discount, next_q, next_log_prob, temperature)
        q1, q2 = self._critics(batch.observation, actor.range.to_unit(batch.action))  # stored unscaled
        critics_loss = critic_loss(q1, target) + critic_loss(q2, target)
        norm = self._critic_optimiser.minimise(critics_loss)  # each run's mean

        action, log_prob = actor.sample(batch.observation, noise)
        with nn.frozen(self._critics):
            q = torch.minimum(*self._critics(batch.observation, action))
        actors_loss = actor_loss(log_prob, q, temperature)
        # No weight gets a gradient from both losses, so one step (and one `max_gradient_norm`) serves them both.
        self._actor_optimiser.minimise(
            actors_loss + temperature_loss(actor.log_temperature, log_prob, self._target_entropy)
        )

        nn.soft_update(self._targets, self._critics, self._tau)
        losses = {"critic_loss": critics_loss, "actor_loss": actors_loss, "gradient_norm": norm}
        return {**losses, "q": q, "log_prob": log_prob, "temperature": temperature}

    @property
    def state(self) -> State:
        networks = combine(policy=self.policy, critics=self._critics, targets=self._targets)
        optimisers = combine(actor_optimiser=self._actor_optimiser, critic_optimiser=self._critic_optimiser)
        return {**self._replay.state, **networks, **optimisers}

    def close(self) -> None:
        self._replay.close()
