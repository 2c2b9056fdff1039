"""Deep Q-learning (Mnih et al. 2015), with three switches that combine: double Q-learning (van Hasselt et al. 2016),
dueling heads (Wang et al. 2016) and n-step returns, uncorrected as in Rainbow (Hessel et al. 2018).

The loss is a mean over the batch, every interval counts agent steps, and a time limit is not an ending.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from rlsweep import envs, experience, nn
from rlsweep.algorithms.descent import optimiser_for
from rlsweep.algorithms.interface import Group, Outcome
from rlsweep.algorithms.off_policy import OffPolicySettings, ReplayBuffer
from rlsweep.settings import Count, Fraction, PerRun, Positive, at_most
from rlsweep.state import State, combine
from rlsweep.streams import Streams


@dataclass(frozen=True)
class DQNSettings(OffPolicySettings):
    target_interval: Count
    huber_delta: PerRun[Positive]
    double_q: bool
    dueling: bool
    final_epsilon: PerRun[Fraction]
    exploration_fraction: PerRun[Fraction]
    evaluation_epsilon: Fraction
    held_out_states: Count

    def unused(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, str]:
        return {"network.shared": "dqn has no actor and critic with layers to share"}

    def check(self, spaces: envs.Spaces, network: nn.Network, total_steps: int) -> None:
        spaces.require_discrete_actions("dqn")
        network.require_no_memory("dqn")
        super().check(spaces, network, total_steps)

    def memory_needed(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, int]:
        held_out = self.held_out_states * spaces.observation_bytes
        return {**super().memory_needed(spaces, network), "held_out_states": held_out}

    def shrunk(self) -> Self:
        return at_most(super().shrunk(), target_interval=24, held_out_states=4)


def q_target(reward: Tensor, discount: Tensor, chooser: Tensor, judge: Tensor) -> Tensor:
    """r + discount * judge(s', argmax chooser(s')), from next-state values [runs, batch, actions].

    The target network is both, except that double Q-learning lets the online network choose.
    """
    return reward + discount * judge.gather(2, chooser.argmax(2, keepdim=True)).squeeze(2)


def huber(error: Tensor, delta: Tensor) -> Tensor:
    """error^2 / 2 within delta [runs, 1] of zero and linear beyond, which clips each sample's slope to delta."""
    return torch.where(error.abs() <= delta, 0.5 * error**2, delta * (error.abs() - 0.5 * delta))


def epsilon_at(fraction_done: float, final: np.ndarray, exploration_fraction: np.ndarray) -> np.ndarray:
    """From 1 down to `final`, in a straight line over the first `exploration_fraction` of training."""
    return final + (1 - final) * np.maximum(0, 1 - fraction_done / np.maximum(exploration_fraction, 1e-12))


class DQN:
    Settings = DQNSettings

    @staticmethod
    def new_policy(group: Group[DQNSettings]) -> nn.QNetwork:
        options = group.settings.dueling, group.settings.normalise_observations, group.settings.evaluation_epsilon
        return nn.QNetwork(group.network, group.spaces, *options, group.streams("weights"), group.backend)

    def __init__(self, group: Group[DQNSettings]) -> None:
        self._group, settings, backend = group, group.settings, group.backend
        self.policy, self._target = self.new_policy(group), self.new_policy(group)
        self._optimiser, self._learning_rate = optimiser_for(self.policy, group)
        self._replay = ReplayBuffer(group, self.policy)
        self._huber_delta, self._double_q = group.per_run("huber_delta"), settings.double_q
        self._exploration = group.per_run_array("final_epsilon"), group.per_run_array("exploration_fraction")
        self._update = backend.accelerate(self._learn_from)

        chance = Streams(group.seeds, "held-out states")  # the same states after a restart
        held_out_envs = group.start_envs(settings.num_envs, chance)
        self._held_out = experience.random_states(held_out_envs, self.policy, settings.held_out_states, chance)
        self._average_loss = experience.MovingAverage(len(group.runs), decay=0.99)
        self._average_return = experience.MovingAverage(len(group.runs), decay=0.95)

    def _epsilon(self) -> np.ndarray:
        if self._replay.steps < self._group.settings.warm_up_steps:
            return np.ones(len(self._group.runs))
        return epsilon_at(self._replay.steps / self._group.total_steps, *self._exploration)

    def step(self) -> Outcome:
        replay, interval, metrics = self._replay, self._group.settings.target_interval, {}
        before = replay.steps
        self._learning_rate.advance(before / self._group.total_steps)
        episodes = replay.collect(self._epsilon()[:, None, None])
        for run, score in envs.whole_episodes(episodes)[["run", "score"]] if len(episodes) else ():
            self._average_return.add(score, run)
        if replay.steps // interval > before // interval:
            nn.hard_update(self._target, self.policy)

        for batch in replay.batches():
            metrics = self._update(batch)
        if metrics:
            self._average_loss.add(self._group.backend.array(metrics["loss"].detach()).mean(1))
        return Outcome(replay.steps, episodes, metrics, replay.faults, self._diagnose)

    def _learn_from(self, batch: experience.Transitions) -> dict[str, Tensor]:
        with torch.no_grad():
            judge = self._target(batch.next_observation)
            chooser = self.policy(batch.next_observation) if self._double_q else judge
            target = q_target(batch.reward, batch.discount, chooser, judge)
        q = self.policy(batch.observation).gather(2, batch.action).squeeze(2)
        loss = huber(q - target, self._huber_delta)
        return {"loss": loss, "q": q, "gradient_norm": self._optimiser.minimise(loss)}

    def _diagnose(self) -> dict[str, np.ndarray]:
        q = self._group.backend.array(self.policy.values(self.policy.prepare(self._held_out)))
        return {
            "epsilon": self._epsilon(),
            "held_out_max_q": q.max(2),
            "held_out_min_q": q.min(2, where=q > nn.FORBIDDEN, initial=np.inf),
            "loss_average": self._average_loss.value,
            "episode_return_average": self._average_return.value,
        }

    @property
    def state(self) -> State:
        learning = combine(policy=self.policy, target=self._target, optimiser=self._optimiser)
        averages = combine(average_loss=self._average_loss, average_return=self._average_return)
        return {**self._replay.state, **learning, **averages}

    def close(self) -> None:
        self._replay.close()
