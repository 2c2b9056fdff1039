"""The settings that DQN and SAC have in common."""

from __future__ import annotations

from dataclasses import dataclass

from rlsweep import envs, nn
from rlsweep.algorithms.descent import DescentSettings
from rlsweep.errors import UsageError
from rlsweep.settings import Count, Fraction, Natural, PerRun


@dataclass(frozen=True)
class OffPolicySettings(DescentSettings):
    num_envs: Count
    rollout_steps: Count
    updates: Count
    batch_size: Count
    replay_size: Count
    warm_up_steps: Natural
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
        return {"replay_size": self.replay_size * (spaces.frame_bytes + 4 * spaces.action_size + 16)}
