"""Environments with the habits, good and bad, that people's own have."""

import ctypes
import fcntl
import itertools
import os
import random
import socket
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

from toy_envs import register

MODULES_OWN = np.random.default_rng()
AT_IMPORT = np.random.rand() + random.random()


def overrides(name, **kwargs):
    extra = [f"+environment.kwargs.{key}={value}" for key, value in kwargs.items()]
    return "environment=gymnasium", f"environment.id=users_envs:{name}-v0", *extra


@register()
class Sides(gymnasium.Env):
    """Shows a side at each of six steps, and pays for naming it. `units` scales the side, a distraction and the pay."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = spaces.Discrete(2)
    length, units = 6, (1, 1, 1)

    def __init__(self, units=(1, 1, 1), continuous=False):
        self.units = units
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else type(self).action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.deal(), self.info()

    def deal(self):
        self.side = int(self.np_random.integers(2))
        return self.observe()

    def observe(self):
        return np.float32([self.side, 5 + self.np_random.normal()]) * np.float32(self.units[:2])

    def info(self):
        return {}

    def reward(self, action):
        return self.units[2] * float((np.ravel(action)[0] > 0) == self.side)

    def step(self, action):
        reward, self.time = self.reward(action), self.time + 1
        return self.deal(), reward, self.time >= self.length, False, self.info()


@register()
class Dice(Sides):
    """Pays chance, from the given source."""

    def __init__(self, source):
        self.source, self.unseeded = source, np.random.default_rng() if source == "unseeded" else None
        self.python = random.Random() if source == "unseeded python" else None
        self.drawn_early = np.random.rand() if source == "constructor" else 0
        self.observation_space = spaces.Box(0, 1, (2,))

    def reset(self, *, seed=None, options=None):
        if self.source == "reseeds":
            np.random.seed(seed), random.seed(seed)
        if self.source == "own" and seed is not None:
            self.own = np.random.default_rng(seed)
        return super().reset(seed=seed)

    def reward(self, action):
        if self.source == "torch":
            import torch

            return torch.rand(1, requires_grad=True)
        return {
            "numpy": lambda: np.random.normal(),
            "random": lambda: random.gauss(0, 1),
            "rarely": lambda: random.random() if self.np_random.random() < 0.03 else 0,
            "reseeds": lambda: np.random.rand() + random.random(),
            "constructor": lambda: self.drawn_early,
            "import": lambda: AT_IMPORT * self.np_random.random(),
            "unseeded": lambda: self.unseeded.random(),
            "module": MODULES_OWN.random,
            "unseeded python": lambda: self.python.random(),
            "own": lambda: self.own.random(),
            "space": lambda: self.observation_space.sample()[0],
        }[self.source]()


@register(max_episode_steps=50)
class Careless(Sides):
    """Breaks the contract in the given way, or bends it."""

    def __init__(self, way):
        self.way = way
        self.observation_space = {
            "fractions": spaces.Tuple([spaces.Box(0, 9, (2,), np.int64)]),
            "unit picture": spaces.Box(0, 255, (36, 36), np.uint8),
            "transposed": spaces.Box(0, 1, (2, 3)),
            "extra key": spaces.Dict(seen=Sides.observation_space),
            "half a choice": spaces.Discrete(4),
        }.get(way, Sides.observation_space)

    def observe(self):
        seen = super().observe()
        return {
            "fractions": (seen,),
            "unit picture": np.full((36, 36), 0.25),
            "transposed": np.zeros((3, 2)),
            "extra key": {"seen": seen, "more": 1},
            "half a choice": 1.5,
            "longer later": np.zeros(2 + self.time),
            "row": seen[None],
            "list": seen.tolist(),
        }.get(self.way, seen)

    def reset(self, **options):
        if self.way == "no seed":
            return self.old_reset(**options)
        result = super().reset(**options)
        return result[0] if self.way == "bare reset" else result

    def old_reset(self):
        pass

    def step(self, action):
        observation, reward, ends, times_out, info = super().step(action)
        return {
            "four values": (observation, reward, ends, info),
            "two rewards": (observation, np.array([reward, 0]), ends, times_out, info),
            "no reward": (observation, None, ends, times_out, info),
            "swapped": (observation, reward, ends, info, times_out),
            "arrays of one": (observation, np.array([[reward]]), np.array([ends]), 0, None),
        }.get(self.way, (observation, reward, ends, times_out, info))


@register()
class Rules(Sides):
    """Its last choice is never legal, and pays 9 as nothing checks that. `form` says where the mask is."""

    def __init__(self, form, choices=1):
        self.form, self.choices = form, choices
        self.action_space = spaces.Discrete(3) if choices == 1 else spaces.MultiDiscrete([3] * choices)
        self.mask = np.tile([True, True, False], choices)
        if form in ("action_mask", "mask"):
            parts = {"observation": Sides.observation_space, form: spaces.Box(0, 1, self.mask.shape, np.int8)}
            self.observation_space = spaces.Dict(**parts)
        if form == "method":
            self.action_masks = self.mask.tolist
        if form == "attribute":
            self.action_mask = self.mask.reshape(choices, 3)

    def observe(self):
        seen = super().observe()
        return {"observation": seen, self.form: np.int8(self.mask)} if self.form in ("action_mask", "mask") else seen

    def info(self):
        return {
            "info": {"action_masks": self.mask},
            "once": {} if self.time else {"action_mask": self.mask},
            "indices": {"action_mask": [0, 1, 2]},
        }.get(self.form, {})

    def reward(self, action):
        return 9.0 if (np.ravel(action) == 2).any() else super().reward(action)


class Tenth(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward / 10


class Fee(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward - 1, *rest


class Twice(gymnasium.Wrapper):
    def step(self, action):
        first = self.env.step(action)[1]
        observation, second, *rest = self.env.step(action)
        return observation, first + second, *rest


class Adaptive(gymnasium.Wrapper):
    """Divides rewards, or observations, by the sum of their sizes so far."""

    def __init__(self, env, part):
        super().__init__(env)
        self.part, self.total = part, 1.0

    def step(self, action):
        result = list(self.env.step(action))
        self.total += np.abs(result[self.part]).sum()
        result[self.part] = result[self.part] / self.total
        return tuple(result)


gymnasium.register("Built-v0", lambda: gymnasium.wrappers.NormalizeReward(Sides()))
gymnasium.register("BuiltToSee-v0", lambda: gymnasium.wrappers.NormalizeObservation(Sides()))
gymnasium.register("Long-v0", type("Long", (Sides,), {"length": np.inf}), max_episode_steps=10_050)

_FILES = itertools.count(1)


@register()
class Diary(Sides):
    """Day d pays d at its last step. `moves` says how it gets to the next day."""

    def __init__(self, moves):
        self.moves, self.day = moves, 0

    def reset(self, *, seed=None, options=None):
        self.day = 0 if self.moves == "unless seeded" and seed is not None else self.day
        self.day = next(_FILES) if self.moves == "in its module" else self.day + (self.moves != "at the end")
        return super().reset(seed=seed)

    def reward(self, action):
        self.day += self.moves == "at the end" and self.time == 5
        return float(self.day * (self.time == 5))


@register()
class Levels(Sides):
    """Takes its hidden level from a list that runs out, or from a place deep inside. Play shows no difference."""

    def __init__(self, runs_out):
        self.levels, self.where = [(1,), (2,), (3,)] if runs_out else None, {"level": [0]}

    def begin(self):
        self.where["level"] = self.levels.pop(0) if self.levels is not None else [self.where["level"][0] + 1]

    def reset(self, **options):
        self.begin()
        return super().reset(**options)

    def info(self):
        return {"level": self.where["level"][0]}


_LIBRARY = {}


@register()
class Simulator(Sides):
    """Has one state a process, or one in a file, or a port to itself, or crashes or waits if made twice."""

    def __init__(self, kind, path=None):
        self.kind, self.path = kind, path
        if kind == "crashes" and _LIBRARY.setdefault("owner", self) is not self:
            os._exit(3)
        if kind == "port":
            self.port = socket.socket(socket.AF_UNIX)  # which close() forgets
            self.port.bind(f"\0{path[-90:]}")
        if kind == "waits":
            self.lock = Path(path).open("w")  # noqa: SIM115
            fcntl.flock(self.lock, fcntl.LOCK_EX)

    def deal(self):
        seen = super().deal()
        _LIBRARY["side"] = self.side
        if self.kind == "server":
            Path(self.path).write_text(str(self.side))
        return seen

    def reward(self, action):
        if self.kind in ("library", "server"):
            self.side = _LIBRARY["side"] if self.kind == "library" else int(Path(self.path).read_text())
        if self.kind == "ledger":  # which shows only at the last step
            _LIBRARY["steps"] = _LIBRARY["steps"] + 1 if self.time else 0
            return super().reward(action) + (self.time == self.length - 1) * (_LIBRARY["steps"] - self.time)
        return super().reward(action)


@register()
class Hangs(Sides):
    """At its 200th step, in copies whose seed is 1 modulo `one_in`."""

    def __init__(self, one_in=1, holds_the_lock=False):
        self.steps, self.one_in, self.holds_the_lock = 0, one_in, holds_the_lock

    def reward(self, action):
        self.steps += 1
        if self.steps == 200 and (self.np_random_seed - 1) % self.one_in == 0:
            if self.holds_the_lock:
                ctypes.PyDLL(None).sleep(3600)
            time.sleep(3600)  # for the answer
        return super().reward(action)


@register()
class Ledger(Sides):
    """Its info has the step as `clock`. Naming the side costs `price`, and succeeds if it is done every time."""

    def __init__(self, price=1.0, wide=False):
        self.price = price
        self.observation_space = spaces.Box(-9, 9, (3,)) if wide else Sides.observation_space

    def observe(self):
        return np.resize(super().observe(), self.observation_space.shape)

    def reward(self, action):
        self.right = (self.right if self.time else 0) + (action == self.side)
        return super().reward(action)

    def info(self):
        if not self.time:
            return {}
        info = {
            "clock": np.array([self.time]),
            "cost": self.price * self.right,
            "deep": {"a,b": 2, "fee": 3},
            "words": "no",
        }
        return info | {"curve": np.zeros(3), "lost": np.nan} | ({"is_success": True} if self.right == 6 else {})


def name_the_side(observation):
    return int(observation[0])


def last_legal(observation, action_mask):
    return np.flatnonzero(action_mask)[-1]


def always_two(observation):
    return 2


def by_chance(observation):
    return np.random.randint(2)


class RightOnce:
    def __init__(self):
        self.turns = itertools.count()

    def __call__(self, observation):
        return int(observation[0]) ^ (next(self.turns) > 0)
