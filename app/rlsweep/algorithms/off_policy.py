"""The settings and the replay that off-policy algorithms have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from torch import Tensor

from rlsweep import envs, experience, nn
from rlsweep.algorithms.descent import DescentSettings
from rlsweep.algorithms.interface import Group
from rlsweep.errors import UsageError
from rlsweep.settings import Count, Fraction, Natural, PerRun, at_most
from rlsweep.state import State, combine


@dataclass(frozen=True)
class OffPolicySettings(DescentSettings):
    num_envs: Count
    rollout_steps: Count
    updates: Count
    batch_size: Count
    replay_size: Count
    warm_up_steps: Natural
    exploration_persistence: Fraction | None
    gamma: PerRun[Fraction]
    n_step: Count
    normalise_observations: bool
    normalise_rewards: bool

    def check(self, spaces: envs.Spaces, network: nn.Network, total_steps: int) -> None:
        if self.warm_up_steps > total_steps:
            raise UsageError(
                f"it would never learn: algorithm.warm_up_steps={self.warm_up_steps} is above total_steps."
            )

    def memory_needed(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, int]:
        frame_bytes = packing.bytes if (packing := network.packing(spaces)) else spaces.frame_bytes
        return {"replay_size": self.replay_size * (frame_bytes + 4 * spaces.action_size + 16)}

    def shrunk(self) -> Self:
        return at_most(self, num_envs=4, rollout_steps=4, updates=2, batch_size=32, replay_size=2000, warm_up_steps=8)


def _persistence(settings: OffPolicySettings, spaces: envs.Spaces) -> float:
    """Held pushes take a vehicle far from its start, but throw a body with many joints on its back."""
    if settings.exploration_persistence is None:
        return 0.9 if spaces.action_size <= 2 else 0.0
    return settings.exploration_persistence


class ReplayBuffer:
    """A policy's environments, and the replay that they fill."""

    def __init__(self, group: Group[Any], policy: nn.Exploring, unit: experience.RewardUnit | None = None) -> None:
        """Rewards are divided by `unit`, which by default is their root mean square."""
        self._settings, self._policy, self._backend = group.settings, policy, group.backend
        self._gamma, self._draws = group.per_run_array("gamma"), group.streams("replay")
        self._envs = group.start_envs(self._settings.num_envs)
        unit = (unit or experience.RewardUnit(len(group.runs))) if self._settings.normalise_rewards else None
        options = self._settings.replay_size, unit, _persistence(self._settings, group.spaces)
        self._collector = experience.ReplayCollector(
            self._envs,
            group.spaces,
            *options,
            group.streams("actions"),
            group.backend,
            group.network.packing(group.spaces),
        )
        self.faults, self._starts_trained = self._envs.faults, bool(group.start)

    @property
    def steps(self) -> int:
        """That each run has taken."""
        return self._envs.episodes.steps

    def collect(self, epsilon: np.ndarray | float = 0.0) -> np.ndarray:
        """Add `rollout_steps` steps of each environment, at random while a new agent warms up. Returns the episodes."""
        at_random = self.steps < self._settings.warm_up_steps and not self._starts_trained
        return self._collector.play(self._policy, 1.0 if at_random else epsilon, self._settings.rollout_steps)

    def batches(self) -> Iterator[experience.Transitions]:
        """One for each of `updates`, and none during the warm-up."""
        settings, collector = self._settings, self._collector
        for _ in range(settings.updates if collector.replay.steps >= settings.warm_up_steps else 0):
            yield collector.sample(settings.batch_size, self._gamma, settings.n_step, self._draws, self._policy.prepare)

    def normal_like(self, x: Tensor) -> Tensor:
        """`torch.randn_like`, with each run's rows from that run's own stream."""
        return self._backend.tensor(self._draws.normal(*x.shape[1:]))

    @property
    def state(self) -> State:
        return {**self._collector.state, **combine(draws=self._draws)}

    def close(self) -> None:
        self._envs.close()
