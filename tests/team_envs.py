import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


def overrides(**kwargs):
    extra = [f"+environment.kwargs.{key}={value}" for key, value in kwargs.items()]
    return "environment=pettingzoo", "environment.id=team_envs:Shifts", *extra


class Shifts(ParallelEnv):
    """Each agent earns 1 for repeating its own cue. They act 4, 6 and 2 + 2 times in 8 steps, for at most 14."""

    metadata = {"name": "shifts"}  # noqa: RUF012
    possible_agents = ("early", "late", "split")
    HOURS = ((0, 1, 2, 3), (2, 3, 4, 5, 6, 7), (0, 1, 5, 6))

    def __init__(self, masked=False, unlike=False):
        self.masked, self.unlike, self.chance = masked, unlike, np.random.default_rng()

    def observation_space(self, agent):
        return spaces.Box(0, 8, (2,))

    def action_space(self, agent):
        return spaces.Discrete(3 if self.unlike and agent == "late" else 2)

    def show(self, leaving):
        self.agents = [name for name, hours in zip(self.possible_agents, self.HOURS, strict=True) if self.time in hours]
        self.cues = {name: int(self.chance.integers(2)) for name in sorted({*self.agents, *leaving})}
        masks = {name: {"action_mask": np.eye(2)[cue]} if self.masked else {} for name, cue in self.cues.items()}
        observations = {name: np.float32([cue, self.time]) for name, cue in self.cues.items()}
        return observations, {name: {"time": self.time, **mask} for name, mask in masks.items()}

    def reset(self, seed=None, options=None):
        self.time, self.chance = 0, self.chance if seed is None else np.random.default_rng(seed)
        return self.show([])

    def step(self, actions):
        assert list(actions) == self.agents
        rewards, self.time = {name: float(action == self.cues[name]) for name, action in actions.items()}, self.time + 1
        observations, infos = self.show(actions)
        terminations = {name: name not in self.agents and self.time < 8 for name in observations}
        return observations, rewards, terminations, dict.fromkeys(observations, self.time == 8), infos
