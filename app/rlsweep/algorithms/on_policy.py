"""The settings and the parts that A2C and PPO have in common."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rlsweep import experience, nn
from rlsweep.algorithms.descent import DescentSettings, optimiser_for
from rlsweep.settings import Count, Finite, Fraction, NonNegative, PerRun
from rlsweep.state import State, combine

if TYPE_CHECKING:
    from torch import Tensor

    from rlsweep.algorithms.interface import Group


@dataclass(frozen=True)
class OnPolicySettings(DescentSettings):
    num_envs: Count
    rollout_steps: Count
    gamma: PerRun[Fraction]
    gae_lambda: PerRun[Fraction]
    value_weight: PerRun[NonNegative]
    entropy_weight: PerRun[NonNegative]
    initial_log_std: PerRun[Finite]
    normalise_advantages: bool
    normalise_observations: bool
    normalise_rewards: bool


def squared_error(value: Tensor, target: Tensor) -> Tensor:
    """The critic's loss for each sample."""
    error = value - target
    return error * error


class Learner:
    """An actor-critic, the collector that plays it and the optimiser that improves it."""

    def __init__(self, group: Group[Any]) -> None:
        settings, backend = group.settings, group.backend
        self.policy = nn.ActorCritic(
            group.network,
            group.spaces,
            settings.normalise_observations,
            group.per_run("initial_log_std"),
            group.streams("weights"),
            backend,
        )
        self.collector: experience.Collector = experience.LocalCollector(
            group.start_envs(settings.num_envs),
            self.policy,
            settings.rollout_steps,
            group.per_run_array("gamma") if settings.normalise_rewards else None,
            group.streams("actions"),
            backend,
        )
        self._optimiser, self.learning_rate = optimiser_for(self.policy, group)
        self._value_weight, self._entropy_cost = group.per_run("value_weight"), -group.per_run("entropy_weight")

    @property
    def state(self) -> State:
        return combine(policy=self.policy, collector=self.collector, optimiser=self._optimiser)

    def improve(self, policy_loss: Tensor, value_loss: Tensor, entropy: Tensor) -> dict[str, Tensor]:
        """One step down mean(policy_loss + value_weight * value_loss - entropy_weight * entropy), all [runs, batch]."""
        loss = policy_loss.addcmul(self._value_weight, value_loss).addcmul(self._entropy_cost, entropy)
        norm = self._optimiser.minimise(loss)
        return {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy, "gradient_norm": norm}
