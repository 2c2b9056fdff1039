"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018, "Algorithms and Applications").

The temperature's loss is taken in its logarithm, and a time limit is not an ending.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rlsweep import envs, experience, nn
from rlsweep.algorithms.descent import optimiser_for
from rlsweep.algorithms.interface import Group, Outcome
from rlsweep.algorithms.off_policy import OffPolicySettings
from rlsweep.errors import UsageError
from rlsweep.settings import Finite, Fraction, PerRun, Positive
from rlsweep.state import State, combine

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class SACSettings(OffPolicySettings):
    tau: PerRun[Fraction]
    initial_temperature: PerRun[Positive]
    target_entropy: PerRun[Finite]

    def unused(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, str]:
        return {
            "network.shared": "sac has no actor and critic with layers to share",
            "network.last_activation": "all of sac's layers use network.activation",
        }

    def check(self, spaces: envs.Spaces, network: nn.Network, total_steps: int) -> None:
        if spaces.action_kind != "continuous":
            raise UsageError(
                f"sac needs continuous actions, and these are {spaces.action_kind}. Did you mean algorithm=ppo?"
            )
        spaces.require_bounded_actions("sac")
        network.require_dense("sac", spaces)
        super().check(spaces, network, total_steps)


def soft_target(
    reward: Tensor, discount: Tensor, next_value: Tensor, next_log_prob: Tensor, temperature: Tensor
) -> Tensor:
    """r + discount * (Q(s', a') - temperature * log pi(a'|s')) (eqs. 3 and 5). Inputs [runs, batch] or [runs, 1]."""
    return reward + discount * (next_value - temperature * next_log_prob)


def critic_loss(first: Tensor, second: Tensor, target: Tensor) -> Tensor:
    """Half the squared error of each critic (eq. 5)."""
    one, other = first - target, second - target
    return 0.5 * (one * one + other * other)


def actor_loss(log_prob: Tensor, value: Tensor, temperature: Tensor) -> Tensor:
    """temperature * log pi(a|s) - Q(s, a) (eq. 9)."""
    return temperature * log_prob - value


def temperature_loss(log_temperature: Tensor, log_prob: Tensor, target_entropy: Tensor) -> Tensor:
    """Raises the temperature while the entropy is below its target (eq. 18)."""
    return -log_temperature * (log_prob.detach() + target_entropy)


class SAC:
    Settings = SACSettings

    @staticmethod
    def new_policy(group: Group[SACSettings]) -> nn.SoftActor:
        options = group.settings.normalise_observations, group.per_run("initial_temperature")
        return nn.SoftActor(group.network, group.spaces, *options, group.streams("weights"), group.backend)

    def __init__(self, group: Group[SACSettings]) -> None:
        self._group, settings, backend = group, group.settings, group.backend
        self.policy = self.new_policy(group)
        self._critics = nn.TwinCritics(group.network, group.spaces, group.streams("critics"), backend)
        self._targets = nn.TwinCritics(group.network, group.spaces, group.streams("critics"), backend)
        self._actor_optimiser, self._actor_rate = optimiser_for(self.policy, group)
        self._critic_optimiser, self._critic_rate = optimiser_for(self._critics, group)
        self._explorer = experience.Explorer(
            group.start_envs(settings.num_envs),
            group.spaces,
            settings.replay_size,
            settings.normalise_rewards,
            0.0,
            group.streams("actions"),
            backend,
        )
        self._draws = group.streams("replay")
        self._gamma, self._tau = group.per_run_array("gamma"), group.per_run("tau")
        self._target_entropy = group.per_run("target_entropy") * group.spaces.action_size
        self._update = backend.accelerate(self._learn_from)

    def step(self) -> Outcome:
        settings, explorer = self._group.settings, self._explorer
        for rate in self._actor_rate, self._critic_rate:
            rate.advance(explorer.steps / self._group.total_steps)
        episodes = explorer.play(self.policy, float(explorer.steps < settings.warm_up_steps), settings.rollout_steps)

        metrics = {}
        for _ in range(settings.updates if explorer.replay.steps >= settings.warm_up_steps else 0):
            batch = explorer.sample(settings.batch_size, self._gamma, settings.n_step, self._draws, self.policy.prepare)
            noises = (self._draws.normal(*batch.action.shape[1:]) for _ in range(2))
            metrics = self._update(batch, *map(self._group.backend.tensor, noises))
        return Outcome(explorer.steps, episodes, metrics, explorer.envs.faults)

    def _learn_from(self, batch: experience.Transitions, noise: Tensor, next_noise: Tensor) -> dict[str, Tensor]:
        actor, temperature = self.policy, self.policy.log_temperature.detach().exp()

        next_action, next_log_prob = actor.sample_without_gradient(batch.next_observation, next_noise)
        next_value = self._targets.lower_value(batch.next_observation, next_action)
        target = soft_target(batch.reward, batch.discount, next_value, next_log_prob, temperature)
        taken = actor.range.to_unit(batch.action)
        critics_loss = critic_loss(*self._critics.forward(batch.observation, taken), target)
        norm = self._critic_optimiser.minimise(critics_loss)

        action, log_prob = actor.sample(batch.observation, noise)
        first, second = self._critics.forward(batch.observation, action, frozen=True)
        actors_loss = actor_loss(log_prob, first.where(first <= second, second), temperature)
        self._actor_optimiser.minimise(
            actors_loss + temperature_loss(actor.log_temperature, log_prob, self._target_entropy)
        )

        self._targets.move_towards(self._critics, self._tau)
        losses = {"critic_loss": critics_loss, "actor_loss": actors_loss, "gradient_norm": norm}
        return {**losses, "q": first, "log_prob": log_prob, "temperature": temperature}

    @property
    def state(self) -> State:
        networks = combine(policy=self.policy, critics=self._critics, targets=self._targets, draws=self._draws)
        optimisers = combine(actor_optimiser=self._actor_optimiser, critic_optimiser=self._critic_optimiser)
        return {**self._explorer.state, **networks, **optimisers}

    def close(self) -> None:
        self._explorer.envs.close()
