"""The settings and the parts that A2C, A3C and PPO have in common."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from rlsweep import envs, experience, nn
from rlsweep.algorithms.descent import DescentSettings, optimiser_for
from rlsweep.algorithms.interface import Group
from rlsweep.parallel.actors import Actors, ActorSetup
from rlsweep.settings import Count, Finite, Fraction, NonNegative, PerRun, at_most
from rlsweep.state import State, combine

_TOTAL_SPREAD = 4  # little noise leaves a few actions at the first gait they find, and much drowns out many


@dataclass(frozen=True)
class OnPolicySettings(DescentSettings):
    num_envs: Count
    rollout_steps: Count
    gamma: PerRun[Fraction]
    gae_lambda: PerRun[Fraction]
    value_weight: PerRun[NonNegative]
    entropy_weight: PerRun[NonNegative]
    initial_log_std: PerRun[Finite | None]
    normalise_advantages: bool
    normalise_observations: bool
    normalise_rewards: bool

    takes_actors: ClassVar[bool] = True

    def unused(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, str]:
        return {"algorithm.initial_log_std": "the actions are discrete"} if spaces.choices else {}

    def memory_needed(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, int]:
        rollout = self.num_envs * self.rollout_steps * spaces.agents * (2 * spaces.observation_bytes + 64)
        return {"num_envs" if self.num_envs > self.rollout_steps else "rollout_steps": rollout}

    def shrunk(self) -> Self:
        return at_most(self, num_envs=4, rollout_steps=16)


def actor_critic(group: Group[Any]) -> nn.ActorCritic:
    usual = math.log(min(1, _TOTAL_SPREAD / group.spaces.action_size))
    chosen = [[usual if run.initial_log_std is None else run.initial_log_std] for run in group.runs]
    normalise, log_std = group.settings.normalise_observations, group.backend.tensor(np.array(chosen, np.float32))
    return nn.ActorCritic(group.network, group.spaces, normalise, log_std, group.streams("weights"), group.backend)


def _sampler(group: Group[Any], policy: nn.ActorCritic) -> experience.Sampler:
    settings, backend = group.settings, group.backend
    if group.cluster is None:
        return experience.RolloutWorker(group.start_envs(settings.num_envs), policy, backend)
    options = {"seeds": list(group.seeds), "first_step": group.first_step, "normalise": settings.normalise_observations}
    options |= {"tuned": backend.tuned, "bf16": backend.bf16}
    return Actors(group.cluster, ActorSetup(group.environment, group.network), policy, settings.num_envs, options)


class Learner:
    """An actor-critic `policy`, its `optimiser`, the `players` that step its environments, and a `collector`."""

    def __init__(self, group: Group[Any]) -> None:
        settings, rows = group.settings, group.settings.num_envs * group.spaces.agents
        self.policy = actor_critic(group)
        self.optimiser, self.learning_rate = optimiser_for(self.policy, group)
        self.players = _sampler(group, self.policy)
        scaler = experience.RewardScaler(group.per_run_array("gamma"), rows, group.network.variance_epsilon)
        self.collector = experience.RolloutCollector(
            self.players,
            self.policy,
            (settings.rollout_steps, rows),
            scaler if settings.normalise_rewards else None,
            group.streams("actions"),
            group.backend,
        )

    @property
    def state(self) -> State:
        return combine(policy=self.policy, collector=self.collector, optimiser=self.optimiser)
