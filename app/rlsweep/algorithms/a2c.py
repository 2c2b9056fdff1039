"""Advantage actor-critic: the synchronous form of Mnih et al. (2016), with GAE (Schulman et al. 2016).

Losses are means over the batch, and a time limit is bootstrapped from the true last observation.
"""

from dataclasses import dataclass

from torch import Tensor

from rlsweep import experience
from rlsweep.algorithms.interface import Group, Outcome
from rlsweep.algorithms.on_policy import Learner, OnPolicySettings, actor_critic
from rlsweep.state import State


@dataclass(frozen=True)
class A2CSettings(OnPolicySettings):
    pass


def policy_gradient_loss(log_prob: Tensor, advantage: Tensor) -> Tensor:
    """-log pi(a|s) * A for each sample, [runs, batch]."""
    return -log_prob * advantage


class A2C:
    Settings = A2CSettings
    new_policy = staticmethod(actor_critic)

    def __init__(self, group: Group[A2CSettings]) -> None:
        self._settings, self._total_steps = group.settings, group.total_steps
        self._gamma, self._gae_lambda = group.per_run("gamma"), group.per_run("gae_lambda")
        self._value_weight, self._entropy_weight = group.per_run("value_weight"), group.per_run("entropy_weight")
        self._learner = Learner(group)
        self.policy, self.optimiser, self._envs = self._learner.policy, self._learner.optimiser, self._learner.players
        self._update = group.backend.accelerate(self._learn_from)

    def step(self) -> Outcome:
        return self.learn(self._envs.steps / self._total_steps)

    def learn(self, fraction_done: float) -> Outcome:
        self._learner.learning_rate.advance(fraction_done)
        rollout, episodes = self._learner.collector.collect()
        return Outcome(self._envs.steps, episodes, self._update(rollout), self._envs.faults)

    def _learn_from(self, rollout: experience.Rollout) -> dict[str, Tensor]:
        log_prob, entropy, value = self.policy.score(rollout.decisions)
        advantage = experience.advantages(rollout, value.detach(), self._gamma, self._gae_lambda)
        target = advantage + value.detach()
        if self._settings.normalise_advantages:
            advantage = experience.standardised(advantage)

        policy_loss, value_loss = policy_gradient_loss(log_prob, advantage), (value - target) ** 2
        norm = self.optimiser.minimise(policy_loss + self._value_weight * value_loss - self._entropy_weight * entropy)
        losses = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        return {**losses, "gradient_norm": norm, "value": value, "value_target": target}

    @property
    def state(self) -> State:
        return self._learner.state

    def close(self) -> None:
        self._envs.close()
