"""A sound trainer and module, and copies with one ordinary mistake each."""

import torch

from rlsweep import experience
from rlsweep.algorithms.interface import Outcome
from rlsweep.algorithms.on_policy import Learner, OnPolicySettings, actor_critic


class Sound:
    Settings = OnPolicySettings
    new_policy = staticmethod(actor_critic)

    def __init__(self, group):
        self.group, self.learner = group, Learner(group)
        self.policy, self.baseline = self.learner.policy, torch.zeros(len(group.runs), 1)

    def gamma(self):
        return self.group.per_run("gamma")[:, :, None]

    def advantage(self, returns):
        self.baseline.lerp_(returns.mean(1, keepdim=True), 0.5)
        return returns - self.baseline

    def step(self):
        rollout, episodes = self.learner.collector.collect()
        returns = experience.discounted_sums(rollout.reward, self.gamma() * rollout.continues).flatten(1)
        loss = -self.policy.score(rollout.decisions).log_prob * self.advantage(returns)
        self.learner.optimiser.minimise(loss)
        return Outcome(self.learner.players.steps, episodes, {"loss": loss}, self.learner.players.faults)

    @property
    def state(self):
        return {**self.learner.state, "baseline": self.baseline}

    def close(self):
        self.learner.players.close()


class ReadsSharedSettings(Sound):
    def gamma(self):
        return self.group.settings.gamma


class ReadsTheFirstRun(Sound):
    def gamma(self):
        return self.group.runs[0].gamma


class AveragesOverRuns(Sound):
    def advantage(self, returns):
        return returns - returns.mean()


class DividesByTheGroup(Sound):
    def advantage(self, returns):
        return returns - len(returns) ** 2


class DrawsGlobally(Sound):
    def advantage(self, returns):
        return returns + torch.randn_like(returns)


class ForgetsItsBaseline(Sound):
    @property
    def state(self):
        return self.learner.state


class Encoder(torch.nn.Sequential):
    def __init__(self, shape):
        super().__init__(torch.nn.Linear(shape[0], 16), torch.nn.LayerNorm(16), torch.nn.GELU())


class CountsInItsClass(Encoder):
    calls = 0

    def forward(self, x):
        CountsInItsClass.calls += 1
        return super().forward(x) * (1 + CountsInItsClass.calls % 7)


class HidesAProjection(Encoder):
    """Its matrix is neither a parameter nor a buffer, so it is not saved."""

    def __init__(self, shape):
        super().__init__(shape)
        self.projection = torch.randn(16, 16)

    def forward(self, x):
        self.projection = self.projection + 1e-1 * torch.is_grad_enabled() * self.projection.mT
        return super().forward(x) @ self.projection
