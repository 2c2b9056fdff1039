"""Proximal policy optimisation with the clipped objective (Schulman et al. 2017, algorithm 1).

Beyond the paper, observations and rewards may be normalised, advantages are standardised over the whole rollout, the
gradient's norm is clipped for the actor and the critic together, and a time limit is bootstrapped from the true last
observation. The value loss is not clipped. Tensors are [runs, samples], and `per_run` gives [runs, 1].
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import torch
from torch import Tensor

from rlsweep import experience, nn
from rlsweep.algorithms.interface import Group, Outcome
from rlsweep.algorithms.on_policy import Learner, OnPolicySettings, actor_critic
from rlsweep.settings import Count, Decay, PerRun, Positive, at_most
from rlsweep.state import State, combine


@dataclass(frozen=True)
class PPOSettings(OnPolicySettings):
    epochs: Count
    batch_size: Count
    clip: PerRun[Positive]
    clip_decay: Decay
    largest_kl: Positive | None

    def shrunk(self) -> Self:
        return at_most(super().shrunk(), epochs=2, batch_size=32)


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: Tensor) -> Tensor:
    """The policy's loss for each sample: the objective of eq. 7, negated."""
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def divergence(ratio: Tensor) -> Tensor:
    """Its mean estimates KL(old policy || new policy)."""
    return ratio - 1 - ratio.clamp(min=1e-30).log()


def distance_moved(ratios: list[Tensor], epochs: int) -> Tensor:
    """In the last epoch, less the divergence that BatchNorm or dropout gives before any update."""
    last_epoch = torch.cat(ratios[-len(ratios) // epochs :], 1)
    return divergence(last_epoch) - divergence(ratios[0]).mean(1, keepdim=True)


def diagnostics(ratios: list[Tensor], clip: Tensor, value: Tensor, target: Tensor) -> dict[str, Tensor]:
    """Over all minibatches of all epochs."""
    ratio = torch.cat(ratios, 1)
    return {
        "approx_kl": divergence(ratio),
        "clip_fraction": ((ratio - 1).abs() > clip).float(),
        "explained_variance": experience.explained_variance(value, target),
    }


class PPO:
    Settings = PPOSettings
    new_policy = staticmethod(actor_critic)

    def __init__(self, group: Group[PPOSettings]) -> None:
        self._settings, self._total_steps = group.settings, group.total_steps
        self._gamma, self._gae_lambda = group.per_run("gamma"), group.per_run("gae_lambda")
        self._value_weight, self._entropy_weight = group.per_run("value_weight"), group.per_run("entropy_weight")
        self._clip = nn.Schedule(group.per_run("clip"), group.settings.clip_decay)
        self._learner = Learner(group)
        self.policy, self._optimiser = self._learner.policy, self._learner.optimiser
        self._players = self._learner.players  # they step the environments
        limit = group.settings.largest_kl
        self._brake = nn.Brake(limit, self._learner.learning_rate.value) if limit else None
        self._shuffles = group.streams("minibatches")
        self._update = group.backend.accelerate(self._learn_from)  # the same results, faster

    def step(self) -> Outcome:
        settings, fraction_done = self._settings, self._players.steps / self._total_steps
        self._learner.learning_rate.advance(fraction_done, self._brake)
        self._clip.advance(fraction_done)
        rollout, episodes = self._learner.collector.collect()

        # The weights are still those that played. So are the inputs, but for a first rollout that had no statistics.
        with torch.no_grad():
            old_log_prob, _, old_value = self.policy.score(rollout.decisions)
        advantage = experience.advantages(rollout, old_value, self._gamma, self._gae_lambda)  # eqs. 11 and 12
        target = advantage + old_value
        if settings.normalise_advantages:
            advantage = experience.standardised(advantage)

        ratios = []
        for _ in range(settings.epochs):
            for decisions, columns in experience.minibatches(
                settings.batch_size, self._shuffles, rollout.decisions, old_log_prob, advantage, target
            ):
                metrics, ratio = self._update(decisions, *columns)  # the last minibatch's losses are logged
                ratios.append(ratio)
        if self._brake:
            self._brake.follow(distance_moved(ratios, settings.epochs))
        diagnose = partial(diagnostics, ratios, self._clip.value, old_value, target)
        return Outcome(self._players.steps, episodes, metrics, self._players.faults, diagnose)

    def _learn_from(
        self, decisions: nn.Decisions, old_log_prob: Tensor, advantage: Tensor, target: Tensor
    ) -> tuple[dict[str, Tensor], Tensor]:
        log_prob, entropy, value = self.policy.score(decisions)
        ratio = torch.exp(log_prob - old_log_prob)
        policy_loss = clipped_surrogate(ratio, advantage, self._clip.value)
        value_loss = (value - target) ** 2
        loss = policy_loss + self._value_weight * value_loss - self._entropy_weight * entropy  # eq. 9, negated
        norm = self._optimiser.minimise(loss)  # each run's mean
        metrics = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy, "gradient_norm": norm}
        return metrics, ratio.detach()

    @property
    def state(self) -> State:
        return {**self._learner.state, **combine(shuffles=self._shuffles, brake=self._brake)}

    def close(self) -> None:
        self._players.close()
