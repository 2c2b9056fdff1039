"""Proximal policy optimisation with the clipped objective (Schulman et al. 2017).

Advantages are standardised over the whole rollout, the value loss is not clipped, and a time limit is bootstrapped from
the true last observation.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rlsweep import experience, nn
from rlsweep.algorithms.interface import Group, Outcome
from rlsweep.algorithms.on_policy import Learner, OnPolicySettings, actor_critic, squared_error
from rlsweep.settings import Count, Decay, PerRun, Positive
from rlsweep.state import State, combine

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class PPOSettings(OnPolicySettings):
    epochs: Count
    batch_size: Count
    clip: PerRun[Positive]
    clip_decay: Decay


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: Tensor) -> Tensor:
    """-min(r * A, clamp(r, 1 - clip, 1 + clip) * A) for each sample (eq. 7). Inputs [runs, batch], clip [runs, 1]."""
    bounded = ratio.detach().clamp(1 - clip, 1 + clip)  # where it differs from the ratio, it has no slope
    cost = -advantage
    free, clipped = ratio * cost, bounded * cost
    return free.where(free >= clipped, clipped)


class PPO:
    Settings = PPOSettings
    new_policy = staticmethod(actor_critic)

    def __init__(self, group: Group[PPOSettings]) -> None:
        self._settings, self._total_steps = group.settings, group.total_steps
        self._gamma, self._gae_lambda = group.per_run("gamma"), group.per_run("gae_lambda")
        self._clip = nn.Schedule(group.per_run("clip"), group.settings.clip_decay)
        self._learner = Learner(group)
        self.policy, self._players = self._learner.policy, self._learner.players
        self._shuffles = group.streams("minibatches")
        self._update = group.backend.accelerate(self._learn_from)

    def step(self) -> Outcome:
        settings = self._settings
        for schedule in (self._learner.learning_rate, self._clip):
            schedule.advance(self._players.steps / self._total_steps)
        rollout, episodes = self._learner.collector.collect()

        old_log_prob, _, old_value = self.policy.score_without_gradient(rollout.decisions)
        advantage = experience.advantages(rollout, old_value, self._gamma, self._gae_lambda)
        target = advantage + old_value
        if settings.normalise_advantages:
            advantage = experience.standardised(advantage)

        for _ in range(settings.epochs):
            for decisions, columns in experience.minibatches(
                settings.batch_size, self._shuffles, rollout.decisions, old_log_prob, advantage, target
            ):
                metrics, ratio = self._update(decisions, *columns)
        ratio = ratio.detach()
        metrics["approx_kl"] = ratio - 1 - ratio.clamp(min=1e-30).log()
        return Outcome(self._players.steps, episodes, metrics, self._players.faults)

    def _learn_from(
        self, decisions: nn.Decisions, old_log_prob: Tensor, advantage: Tensor, target: Tensor
    ) -> tuple[dict[str, Tensor], Tensor]:
        log_prob, entropy, value = self.policy.score(decisions)
        ratio = (log_prob - old_log_prob).exp()
        policy_loss = clipped_surrogate(ratio, advantage, self._clip.value)
        return self._learner.improve(policy_loss, squared_error(value, target), entropy), ratio

    @property
    def state(self) -> State:
        return {**self._learner.state, **combine(shuffles=self._shuffles)}

    def close(self) -> None:
        self._players.close()
