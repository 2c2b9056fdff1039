"""Asynchronous n-step Q-learning (Mnih et al. 2016), with the loss and the buffers of SDSMT-SC2AI's ResourceGather.

There is no target network. Unlike the source, it pairs each action with the observation before it, and its buffers run
on across episodes, so that their last steps are learned from too. The order of updates is up to the clock, so runs do
not repeat.
"""

from dataclasses import dataclass
from typing import Self

from torch import Tensor

from rlsweep import envs, experience, nn
from rlsweep.algorithms.asynchronous import Asynchronous, WorkerSettings
from rlsweep.algorithms.descent import DescentSettings, optimiser_for
from rlsweep.algorithms.interface import Group, Outcome
from rlsweep.errors import UsageError
from rlsweep.settings import Count, Finite, Fraction, Natural, NonNegative, at_most
from rlsweep.state import State, combine


@dataclass(frozen=True)
class AsyncQSettings(WorkerSettings, DescentSettings):
    num_envs: Count
    buffer_max: Count
    buffer_min: Natural
    gamma: Fraction
    accuracy_weight: NonNegative
    consistency_weight: NonNegative
    advantage_weight: NonNegative
    dueling: bool
    initial_value: Finite
    exploration: Fraction
    final_exploration: Fraction
    exploration_fraction: Fraction
    evaluation_epsilon: Fraction
    normalise_observations: bool
    normalise_rewards: bool

    def unused(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, str]:
        return {"network.shared": "async_q has no actor and critic with layers to share"}

    def check(self, spaces: envs.Spaces, network: nn.Network, total_steps: int) -> None:
        spaces.require_discrete_actions("async_q")
        network.require_no_memory("async_q")
        if self.buffer_min >= self.buffer_max or self.gamma == 1:
            raise UsageError("async_q needs algorithm.buffer_min < algorithm.buffer_max, and algorithm.gamma < 1.")

    def memory_needed(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, int]:
        return {"buffer_max": 3 * self.buffer_max * self.num_envs * spaces.agents * (spaces.observation_bytes + 20)}

    def shrunk(self) -> Self:
        return at_most(self, workers=1, num_envs=4, buffer_max=8, buffer_min=2)


def returns(window: experience.Window, gamma: float) -> Tensor:
    """G[t] = r[t] + gamma * G[t + 1], with the recorded V in place of G at a cut. [runs, samples]."""
    bootstrap = (1 - window.continues) * window.next_value
    return experience.discounted_sums(window.reward + gamma * bootstrap, gamma * window.continues).flatten(1)


def loss_terms(q: Tensor, average_q: Tensor, target: Tensor, next_value: Tensor, gamma: float) -> dict[str, Tensor]:
    """For each sample, where q is the value of the action taken, the target is G and the next value is V[t + 1]."""
    accuracy, consistency = (1 - gamma) * (q - target) ** 2, (q - next_value) ** 2
    return {"accuracy": accuracy, "consistency": consistency, "advantage": q - average_q}


class QLearner:
    """One worker."""

    @staticmethod
    def new_policy(group: Group[AsyncQSettings]) -> nn.QNetwork:
        settings, start = group.settings, group.streams("weights")
        options = settings.dueling, settings.normalise_observations, settings.evaluation_epsilon
        return nn.QNetwork(group.network, group.spaces, *options, start, group.backend, settings.initial_value)

    def __init__(self, group: Group[AsyncQSettings]) -> None:
        self._settings = settings = group.settings
        self.policy = self.new_policy(group)
        self.optimiser, self._learning_rate = optimiser_for(self.policy, group)
        sizes, own_envs = (settings.buffer_max, settings.buffer_min), group.start_envs(settings.num_envs)
        self._buffer = experience.OverlappingBuffer(
            own_envs, self.policy, *sizes, settings.normalise_rewards, group.streams("actions"), group.backend
        )

    def learn(self, fraction_done: float) -> Outcome:
        settings, played = self._settings, self._buffer.envs
        self._learning_rate.advance(fraction_done)
        fallen = min(1, fraction_done / max(settings.exploration_fraction, 1e-12))
        exploration = (1 - fallen) * settings.exploration + fallen * settings.final_exploration
        window, episodes = self._buffer.refill(exploration)

        all_q, next_value = self.policy(window.inputs), window.next_value.flatten(1)
        q = all_q.gather(2, window.action).squeeze(2)
        terms = loss_terms(q, self.policy.average(all_q), returns(window, settings.gamma), next_value, settings.gamma)
        loss = settings.accuracy_weight * terms["accuracy"] + settings.consistency_weight * terms["consistency"]
        loss = loss - settings.advantage_weight * terms["advantage"]
        loss = loss if window.idle is None else loss.masked_fill(window.idle.flatten(1), 0)
        metrics = {**terms, "loss": loss, "value": next_value, "gradient_norm": self.optimiser.minimise(loss)}
        return Outcome(played.episodes.steps, episodes, metrics, played.faults)

    @property
    def state(self) -> State:
        return combine(policy=self.policy, optimiser=self.optimiser, buffer=self._buffer)

    def close(self) -> None:
        self._buffer.envs.close()


class AsyncQ(Asynchronous):
    Settings = AsyncQSettings
    learner = QLearner
    new_policy = staticmethod(QLearner.new_policy)
