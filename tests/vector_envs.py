"""One task as a single environment, and as a batch in each autoreset mode."""

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space


def overrides(name, **kwargs):
    extra = [f"+environment.kwargs.{key}={value}" for key, value in kwargs.items()]
    return "environment=gymnasium", f"environment.id=vector_envs:{name}", *extra


class Walks(VectorEnv):
    """A step pays 1 for repeating the cue. Episodes last 2, 3, ... 6 steps in turn, and the longest is cut short."""

    single_observation_space, single_action_space = spaces.Box(-9, 9, (2,)), spaces.Discrete(2, start=1)

    def __init__(self, num_envs, mode="NEXT_STEP", declared=None, mistake=None, masked=False, max_episode_steps=6):
        self.num_envs, self.mode, self.mistake, self.masked = num_envs, AutoresetMode[mode], mistake, masked
        self.metadata = {"autoreset_mode": AutoresetMode[declared or mode]}
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def cue(self):
        return (self.luck >> (self.time + self.episode) % 16) & 1

    def show(self):
        shown = np.stack([self.cue(), self.time], 1).astype(np.float32)
        return shown[:, :1] if self.mistake == "shape" else shown

    def info(self):
        mask = {"action_mask": np.eye(2, dtype=np.int8)[self.cue()]} if self.masked else {}
        return {"time": self.time.copy(), **mask}

    def restart(self, where):
        self.time[where], self.over = 0, self.over & ~where
        self.episode += where

    def reset(self, *, seed=None, options=None):
        if options and self.mistake != "resets_all":
            self.restart(options["reset_mask"])
        else:
            super().reset(seed=seed)
            self.luck, self.over = self.np_random.integers(2**16, size=self.num_envs), np.zeros(self.num_envs, bool)
            self.time, self.episode = np.zeros(self.num_envs, int), np.arange(self.num_envs)
        return self.show(), self.info()

    def step(self, actions):
        assert self.action_space.contains(actions)
        resetting, reward = self.over, (actions - 1 == self.cue()) & ~self.over
        assert self.mode is AutoresetMode.NEXT_STEP or not resetting.any()
        self.time += 1
        self.restart(resetting)
        over = self.over = self.time == 2 + self.episode % 5
        truncated, final = over & (self.time == 6), {}
        if self.mode is AutoresetMode.SAME_STEP and over.any():
            final = {} if self.mistake == "no_final" else {"final_obs": self.show(), "final_info": self.info()}
            self.restart(over)
        return self.show(), reward, over & ~truncated, truncated, self.info() | final


class Walk(gymnasium.Env):
    observation_space, action_space = (
        spaces.Dict(cue=spaces.Discrete(2), time=spaces.Box(0, 9, (1,))),
        spaces.Discrete(2),
    )

    def show(self):
        self.cue = int(self.np_random.integers(2))
        return {"cue": self.cue, "time": np.float32([self.time])}

    def action_masks(self):
        return np.array([self.time > 0, True])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.length = 0, self.np_random.integers(2, 7)
        return self.show(), {}

    def step(self, action):
        assert self.action_masks()[action]
        reward, self.time = float(action == self.cue), self.time + 1
        return self.show(), reward, self.time == self.length < 6, self.time == 6, {"time": self.time}


def synchronous(num_envs, mode="NEXT_STEP", normalise=False):
    envs = gymnasium.vector.SyncVectorEnv([Walk] * num_envs, autoreset_mode=AutoresetMode[mode])
    return gymnasium.wrappers.vector.NormalizeReward(envs) if normalise else envs


class Pool:
    """EnvPool's interface: one copy's spaces, no seed in `reset`, and a reset at the next step."""

    observation_space, action_space = Walks.single_observation_space, Walks.single_action_space
    send = recv = config = None

    def __init__(self, count, seed):
        self._walks, self._seed = Walks(count), seed
        self.step, self.close = self._walks.step, self._walks.close

    def __len__(self):
        return self._walks.num_envs

    def reset(self):
        return self._walks.reset(seed=self._seed)


def pool(**kwargs):
    return Pool(kwargs.get("num_envs", 1), kwargs.get("seed", 42))


def unseeded_pool(num_envs):
    return Pool(num_envs, 42)


def nothing():
    pass


def four_walks():
    return Walks(4)


def walk():
    return gymnasium.wrappers.TimeLimit(Walk(), 3)


gymnasium.register("Walks-v0", vector_entry_point=Walks, max_episode_steps=6)
gymnasium.register("Unlike-v0", entry_point=Walk, vector_entry_point=Walks)
