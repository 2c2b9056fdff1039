"""Twin delayed DDPG (Fujimoto et al. 2018, algorithm 1).

A time limit is not an ending, and the delay counts updates. The paper has `n_step=1`. Actions are scaled to
[-1, 1], and so are the noises. Tensors are [runs, batch, ...], and `per_run` gives [runs, 1].
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rlsweep import envs, experience, nn
from rlsweep.algorithms.descent import optimiser_for
from rlsweep.algorithms.interface import Group, Outcome
from rlsweep.algorithms.off_policy import OffPolicySettings, ReplayBuffer
from rlsweep.settings import Count, Fraction, NonNegative, PerRun
from rlsweep.state import State, combine


@dataclass(frozen=True)
class TD3Settings(OffPolicySettings):
    tau: PerRun[Fraction]
    policy_delay: Count
    exploration_noise: PerRun[NonNegative]
    target_noise: PerRun[NonNegative]
    target_noise_clip: PerRun[NonNegative]

    def unused(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, str]:
        return {"network.shared": "td3's actor and critics share no layers"}

    def check(self, spaces: envs.Spaces, network: nn.Network, total_steps: int) -> None:
        spaces.require_continuous_actions("td3")
        network.require_no_memory("td3")
        super().check(spaces, network, total_steps)


def smoothed(action: Tensor, noise: Tensor, std: Tensor, clip: Tensor) -> Tensor:
    """The target's action with clipped noise (eq. 14), within the bounds."""
    return (action + (std * noise).clamp(-clip, clip)).clamp(-1, 1)


class DeterministicPolicy(nn.ContinuousPolicy):
    def __init__(self, group: Group[TD3Settings]) -> None:
        normalise, outputs = group.settings.normalise_observations, group.spaces.action_size
        super().__init__(group.network, group.spaces, normalise, outputs, group.streams("weights"), group.backend)
        self._std = group.per_run("exploration_noise")[:, :, None]

    def forward(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        action = torch.tanh(self.body(inputs))
        return action if noise is None else (action + self._std * noise).clamp(-1, 1)


class TD3:
    Settings = TD3Settings
    new_policy = DeterministicPolicy

    def __init__(self, group: Group[TD3Settings]) -> None:
        # Each call of `streams` starts afresh, so each target starts with the weights of its network.
        self.policy, self._target_actor = DeterministicPolicy(group), DeterministicPolicy(group)
        self._critics = nn.TwinCritics(group.network, group.spaces, group.streams("critics"), group.backend)
        self._target_critics = nn.TwinCritics(group.network, group.spaces, group.streams("critics"), group.backend)
        self._actor_optimiser, self._actor_rate = optimiser_for(self.policy, group)
        self._critic_optimiser, self._critic_rate = optimiser_for(self._critics, group)
        self._replay, self._total_steps = ReplayBuffer(group, self.policy), group.total_steps
        self._tau, self._delay = group.per_run("tau"), group.settings.policy_delay
        self._std, self._clip = (group.per_run(name)[:, :, None] for name in ("target_noise", "target_noise_clip"))
        self._updates = np.zeros(len(group.runs), np.int64)  # an array, so that `state` can name it
        self._update_critics = group.backend.accelerate(self._learn_values)
        self._update_actor = group.backend.accelerate(self._learn_actions)

    def step(self) -> Outcome:
        replay, metrics = self._replay, {}
        for rate in self._actor_rate, self._critic_rate:
            rate.advance(replay.steps / self._total_steps)
        episodes = replay.collect()
        for batch in replay.batches():  # `updates` of them, and none during the warm-up
            metrics = self._update_critics(batch, replay.normal_like(batch.action))
            self._updates += 1
            if self._updates[0] % self._delay == 0:
                self._update_actor(batch.observation)
        return Outcome(replay.steps, episodes, metrics, replay.faults)

    def _learn_values(self, batch: experience.Transitions, noise: Tensor) -> dict[str, Tensor]:
        with torch.no_grad():
            next_action = smoothed(self._target_actor(batch.next_observation), noise, self._std, self._clip)
            next_q = torch.minimum(*self._target_critics(batch.next_observation, next_action))
            target = batch.reward + batch.discount * next_q  # gamma, or 0 after a termination
        q1, q2 = self._critics(batch.observation, self.policy.range.to_unit(batch.action))  # stored unscaled
        loss = (q1 - target) ** 2 + (q2 - target) ** 2
        return {"critic_loss": loss, "q": q1, "gradient_norm": self._critic_optimiser.minimise(loss)}

    def _learn_actions(self, observation: Tensor) -> None:
        with nn.frozen(self._critics):
            q1, _ = self._critics(observation, self.policy(observation))
        self._actor_optimiser.minimise(-q1)
        nn.soft_update(self._target_actor, self.policy, self._tau)
        nn.soft_update(self._target_critics, self._critics, self._tau)

    @property
    def state(self) -> State:
        actors = combine(policy=self.policy, target_actor=self._target_actor)
        critics = combine(critics=self._critics, target_critics=self._target_critics)
        optimisers = combine(actor_optimiser=self._actor_optimiser, critic_optimiser=self._critic_optimiser)
        return {**self._replay.state, **actors, **critics, **optimisers, "updates": self._updates}

    def close(self) -> None:
        self._replay.close()
