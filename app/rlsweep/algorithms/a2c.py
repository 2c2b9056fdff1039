"""Advantage actor-critic: the synchronous form of Mnih et al. (2016), with GAE (Schulman et al. 2016).

Losses are means over the batch, and a time limit is bootstrapped from the true last observation.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rlsweep import experience
from rlsweep.algorithms.interface import Group, Outcome
from rlsweep.algorithms.on_policy import Learner, OnPolicySettings, actor_critic, squared_error
from rlsweep.state import State

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class A2CSettings(OnPolicySettings):
    pass


def policy_gradient_loss(log_prob: Tensor, advantage: Tensor) -> Tensor:
    """-log pi(a|s) * A for each sample, [runs, batch]."""
    return log_prob * -advantage


class A2C:
    Settings = A2CSettings
    new_policy = staticmethod(actor_critic)

    def __init__(self, group: Group[A2CSettings]) -> None:
        self._settings, self._total_steps = group.settings, group.total_steps
        self._gamma, self._gae_lambda = group.per_run("gamma"), group.per_run("gae_lambda")
        self._learner = Learner(group)
        self.policy, self._players = self._learner.policy, self._learner.players
        self.optimiser = self._learner.optimiser
        self._update = group.backend.accelerate(self._learn_from)

    def step(self) -> Outcome:
        return self.learn(self._players.steps / self._total_steps)

    def learn(self, fraction_done: float) -> Outcome:
        self._learner.learning_rate.advance(fraction_done)
        rollout, episodes = self._learner.collector.collect()
        return Outcome(self._players.steps, episodes, self._update(rollout), self._players.faults)

    def _learn_from(self, rollout: experience.Rollout) -> dict[str, Tensor]:
        log_prob, entropy, value = self.policy.score(rollout.decisions)
        baseline = value.detach()
        advantage = experience.advantages(rollout, baseline, self._gamma, self._gae_lambda)
        target = advantage + baseline
        if self._settings.normalise_advantages:
            advantage = experience.standardised(advantage)
        terms = self._learner.improve(policy_gradient_loss(log_prob, advantage), squared_error(value, target), entropy)
        return {**terms, "value": baseline, "value_target": target}

    @property
    def state(self) -> State:
        return self._learner.state

    def close(self) -> None:
        self._players.close()
