"""XQC (Palenicek et al. 2025): SAC with batch normalisation, weights of length 1, and critics that give a distribution.

Unlike there, the networks are small enough for a CPU, observations are standardised in place of a first BatchNorm, and
rewards are scaled as in FlashSAC. Actions are scaled to [-1, 1]. Tensors are [runs, batch, ...].
"""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from rlsweep import envs, experience, nn
from rlsweep.algorithms.descent import optimiser_for
from rlsweep.algorithms.interface import Group, Outcome
from rlsweep.algorithms.off_policy import ReplayBuffer
from rlsweep.algorithms.sac import SACSettings, SquashedGaussian, actor_loss, temperature_loss
from rlsweep.errors import UsageError
from rlsweep.settings import Count, Positive
from rlsweep.state import State, combine


@dataclass(frozen=True)
class XQCSettings(SACSettings):
    policy_delay: Count
    atoms: Count
    largest_value: Positive
    critic_hidden: tuple[Count, ...]

    name: ClassVar[str] = "xqc"

    def check(self, spaces: envs.Spaces, network: nn.Network, total_steps: int) -> None:
        if self.atoms < 2:
            raise UsageError("xqc needs algorithm.atoms of at least 2.")
        super().check(spaces, network, total_steps)


def expected(probabilities: Tensor, atoms: Tensor) -> Tensor:
    return (probabilities * atoms).sum(-1)


def projected(probabilities: Tensor, moved: Tensor, largest: float) -> Tensor:
    """The distribution over even atoms in [-largest, largest], in which each `moved` atom's mass is shared between its
    two neighbours (Bellemare et al. 2017, eq. 7)."""
    last = moved.shape[2] - 1
    place = ((moved + largest) * (last / (2 * largest))).nan_to_num().clamp(0, last)
    below = place.floor().clamp(max=last - 1)
    upper, index = probabilities * (place - below), below.long()
    return torch.zeros_like(upper).scatter_add_(2, index, probabilities - upper).scatter_add_(2, index + 1, upper)


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    return -(target * logits.log_softmax(-1)).sum(-1)


class Critics(nn.TwinCritics):
    """Each gives logits over the atoms."""

    def __init__(self, group: Group[XQCSettings]) -> None:
        network = dataclasses.replace(group.network, hidden=group.settings.critic_hidden)
        super().__init__(network, group.spaces, group.streams("critics"), group.backend, group.settings.atoms)

    def logits(self, inputs: Tensor, action: Tensor) -> Tensor:
        """[runs, 2, batch, atoms]."""
        return self.body(inputs, action).unflatten(0, (-1, 2))


class XQC:
    Settings = XQCSettings
    new_policy = SquashedGaussian

    def __init__(self, group: Group[XQCSettings]) -> None:
        settings = self._settings = group.settings
        self.policy, self._critics, self._targets = SquashedGaussian(group), Critics(group), Critics(group)
        for network in self.policy, self._critics, self._targets:
            nn.to_unit_length(network)
            nn.set_batch_norm(network, momentum=0.01, always_on_batch=network is self._targets)
        self._actor_optimiser, self._actor_rate = optimiser_for(self.policy, group)
        self._critic_optimiser, self._critic_rate = optimiser_for(self._critics, group)
        unit = experience.ReturnUnit(
            group.per_run_array("gamma"), settings.num_envs * group.spaces.agents, settings.largest_value
        )
        self._replay = ReplayBuffer(group, self.policy, unit)
        self._tau, self._total_steps = group.per_run("tau"), group.total_steps
        self._target_entropy = group.per_run("target_entropy") * group.spaces.action_size
        self._atoms = group.backend.tensor(
            np.linspace(-1, 1, settings.atoms, dtype=np.float32) * settings.largest_value
        )
        self._updates = np.zeros(len(group.runs), np.int64)
        self._update_critics = group.backend.accelerate(self._learn_values)
        self._update_actor = group.backend.accelerate(self._learn_actions)

    def step(self) -> Outcome:
        replay, metrics = self._replay, {}
        for rate in self._actor_rate, self._critic_rate:
            rate.advance(0.9 * replay.steps / self._total_steps)  # a linear decay ends at a tenth
        episodes = replay.collect()
        for batch in replay.batches():
            metrics = self._update_critics(batch, replay.normal_like(batch.action))
            if self._updates[0] % self._settings.policy_delay == 0:
                self._update_actor(batch.observation, replay.normal_like(batch.action))
            self._updates += 1
        return Outcome(replay.steps, episodes, metrics, replay.faults)

    def _learn_values(self, batch: experience.Transitions, noise: Tensor) -> dict[str, Tensor]:
        actor, atoms, size = self.policy, self._atoms, batch.reward.shape[1]
        with torch.no_grad():
            temperature = actor.log_temperature.exp()
            next_action, next_log_prob = actor.sample(batch.next_observation, noise)
            # (s, a) and (s', a') go as one batch, so that BatchNorm's statistics are those of both.
            observations = torch.cat([batch.observation, batch.next_observation], 1)
            actions = torch.cat([actor.range.to_unit(batch.action), next_action], 1)
            first, second = self._targets.logits(observations, actions)[:, :, size:].softmax(3).unbind(1)
            first_q, second_q = expected(first, atoms), expected(second, atoms)
            lower = torch.where((first_q < second_q)[:, :, None], first, second)
            soft_reward = batch.reward - batch.discount * temperature * next_log_prob
            moved = soft_reward[:, :, None] + batch.discount[:, :, None] * atoms
            target = projected(lower, moved, self._settings.largest_value)
        loss = cross_entropy(self._critics.logits(observations, actions)[:, :, :size], target[:, None]).sum(1)
        norm = self._critic_optimiser.minimise(loss)
        nn.to_unit_length(self._critics)
        nn.soft_update(self._targets, self._critics, self._tau)
        figures = {"q": torch.minimum(first_q, second_q), "log_prob": next_log_prob, "temperature": temperature}
        return {"critic_loss": loss, "gradient_norm": norm, **figures}

    def _learn_actions(self, observation: Tensor, noise: Tensor) -> None:
        actor = self.policy
        action, log_prob = actor.sample(observation, noise)
        with nn.frozen(self._critics):  # and so on their running statistics
            q = torch.minimum(*expected(self._critics.logits(observation, action).softmax(3), self._atoms).unbind(1))
        loss = actor_loss(log_prob, q, actor.log_temperature.detach().exp())
        self._actor_optimiser.minimise(loss + temperature_loss(actor.log_temperature, log_prob, self._target_entropy))
        nn.to_unit_length(actor)

    @property
    def state(self) -> State:
        networks = combine(policy=self.policy, critics=self._critics, targets=self._targets)
        optimisers = combine(actor_optimiser=self._actor_optimiser, critic_optimiser=self._critic_optimiser)
        return {**self._replay.state, **networks, **optimisers, "updates": self._updates}

    def close(self) -> None:
        self._replay.close()
