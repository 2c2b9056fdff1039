"""The settings and the parts that A2C, A3C and PPO have in common."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from rlsweep import envs, experience, nn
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

    takes_actors: ClassVar[bool] = True

    def unused(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, str]:
        return {"algorithm.initial_log_std": "the actions are discrete"} if spaces.choices else {}

    def memory_needed(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, int]:
        rollout = self.num_envs * self.rollout_steps * spaces.agents * (2 * spaces.observation_bytes + 64)
        return {"num_envs" if self.num_envs > self.rollout_steps else "rollout_steps": rollout}


def squared_error(value: Tensor, target: Tensor) -> Tensor:
    """The critic's loss for each sample."""
    error = value - target
    return error * error


def actor_critic(group: Group[Any]) -> nn.ActorCritic:
    normalise, log_std = group.settings.normalise_observations, group.per_run("initial_log_std")
    return nn.ActorCritic(group.network, group.spaces, normalise, log_std, group.streams("weights"), group.backend)


def _players(group: Group[Any], policy: nn.ActorCritic) -> experience.Players:
    settings, backend = group.settings, group.backend
    if group.cluster is None:
        return experience.Player(group.start_envs(settings.num_envs), policy, backend)
    set_up = {"seeds": list(group.seeds), "first_step": group.first_step, "normalise": settings.normalise_observations}
    set_up |= {"tuned": backend.tuned, "bf16": backend.bf16}
    stage = experience.Stage(group.environment, group.network)
    return experience.Actors(group.cluster, stage, policy, settings.num_envs, set_up)


class Learner:
    """An actor-critic, the collector that plays it and the optimiser that improves it."""

    def __init__(self, group: Group[Any]) -> None:
        settings = group.settings
        self.policy = actor_critic(group)
        self.optimiser, self.learning_rate = optimiser_for(self.policy, group)
        self._value_weight, self._entropy_cost = group.per_run("value_weight"), -group.per_run("entropy_weight")
        self.players = _players(group, self.policy)
        rows, gamma = settings.num_envs * group.spaces.agents, group.per_run_array("gamma")
        self.collector = experience.Collector(
            self.players,
            self.policy,
            (settings.rollout_steps, rows),
            experience.RewardScaler(gamma, rows, group.network.variance_epsilon)
            if settings.normalise_rewards
            else None,
            group.streams("actions"),
            group.backend,
        )

    @property
    def state(self) -> State:
        return combine(policy=self.policy, collector=self.collector, optimiser=self.optimiser)

    def improve(self, policy_loss: Tensor, value_loss: Tensor, entropy: Tensor) -> dict[str, Tensor]:
        """One step down mean(policy_loss + value_weight * value_loss - entropy_weight * entropy), all [runs, batch]."""
        loss = policy_loss.addcmul(self._value_weight, value_loss).addcmul(self._entropy_cost, entropy)
        norm = self.optimiser.minimise(loss)
        return {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy, "gradient_norm": norm}
