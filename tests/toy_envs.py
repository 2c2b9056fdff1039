"""Tiny Gymnasium environments whose values and best policies are known."""

import itertools
import os
import signal
import time
import weakref
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


def register(**options):
    def decorate(cls):
        gymnasium.register(f"{cls.__name__}-v0", cls, **options)
        return cls

    return decorate


def overrides(name, **kwargs):
    extra = [f"+environment.kwargs.{key}={value}" for key, value in kwargs.items()]
    return "environment=gymnasium", f"environment.id=toy_envs:{name}-v0", *extra


class Toy(gymnasium.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.begin()
        return self.observe(), self.info()

    def step(self, action):
        assert self.action_space.contains(action), action
        self.time += 1
        reward, terminated = self.play(action)
        return self.observe(), reward, terminated, False, self.info()

    def begin(self):
        pass

    def info(self):
        return {}

    def observe(self):
        return np.float32([self.time])

    def play(self, action):
        return 1.0, False


@register(max_episode_steps=5)
class Constant(Toy):
    """Pays 1 a step until a time limit, so its value is 1 / (1 - gamma). With `ends`, that step also terminates."""

    def __init__(self, ends=False, continuous=False):
        self.ends, self.action_space = ends, spaces.Box(-1, 1, (1,)) if continuous else Toy.action_space

    def observe(self):
        return np.float32([1])

    def play(self, action):
        return 1.0, self.ends and self.time == 5


@register()
class Counter(Toy):
    """Shows the step number. The copies made in turn take their episode lengths from `lengths`."""

    made = 0

    def __init__(self, lengths=(3,), truncates=False, token=None):
        self.length, self.truncates = lengths[Counter.made % len(lengths)], truncates
        Counter.made += 1

    def step(self, action):
        observation, reward, *_ = super().step(action)
        over = self.time == self.length
        return observation, reward, over and not self.truncates, over and self.truncates, {}


@register()
class Rota(Toy):
    """Its episodes take their lengths from `lengths` in turn."""

    def __init__(self, lengths):
        self.lengths = itertools.cycle(lengths)

    def begin(self):
        self.length = next(self.lengths)

    def play(self, action):
        return 1.0, self.time == self.length


@register()
class Match(Toy):
    """Each round, a nested observation, centred on 1000, shows a bit, and the action for that bit pays 1."""

    observation_space = spaces.Dict(
        far=spaces.Box(999, 1001, (1,), np.float64), near=spaces.Tuple([spaces.Discrete(2, start=5)])
    )

    def __init__(self, actions="discrete", rounds=1):
        self.rounds = rounds
        self.action_space, self.answers = {
            "discrete": (spaces.Discrete(3, start=-1), (-1, 1)),
            "multi": (spaces.MultiDiscrete([2, 3], start=[1, -1]), ([1, 1], [2, -1])),
            "binary": (spaces.MultiBinary(2), ([0, 1], [1, 0])),
            "integers": (spaces.Box(-1, 1, (1,), np.int16), ([-1], [1])),
            "nested": (
                spaces.Dict(a=spaces.Tuple([spaces.Discrete(2, start=3)]), b=spaces.MultiBinary(1)),
                ([3, 1], [4, 0]),
            ),
            "far": (spaces.Box(16, 18, (1,)), (16.5, 17.5)),
            "box": (spaces.Box(0.1, 5, (1,), np.float64), (0.5, 1.5)),
        }[actions]

    def begin(self):
        self.bit = int(self.np_random.integers(2))

    def observe(self):
        return {"far": np.float64([1000 + self.bit]), "near": (5,)}

    def play(self, action):
        action = [action["a"][0], action["b"][0]] if isinstance(action, dict) else action
        miss = np.abs(action - np.asarray(self.answers[self.bit])).sum()
        self.begin()
        return 1 - (miss if isinstance(self.answers[0], float) else float(miss > 0)), self.time == self.rounds


@register(max_episode_steps=10)
class Faulty(Toy):
    """Fails in the given way at step 7 of an episode, but only in copies whose seed is 1 modulo `one_in`."""

    def __init__(self, fault="raise", one_in=1):
        self.fault, self.one_in = fault, one_in

    def observe(self):
        return np.float32([np.nan if self.due("nan") else self.np_random.normal()])

    def due(self, fault):
        return self.fault == fault and self.time == 7 and (self.np_random_seed - 1) % self.one_in == 0

    def play(self, action):
        if self.due("raise"):
            raise RuntimeError("the motor burned out")
        if self.due("kill"):
            os.kill(os.getpid(), signal.SIGKILL)
        return np.inf if self.due("inf") else float(action), False


@register()
class MixedActions(Toy):
    action_space = spaces.Tuple([spaces.Discrete(2), spaces.Box(-1, 1)])


@register(max_episode_steps=6)
class Masked(Toy):
    """Allows some actions at random, and raises on any other. Higher actions pay more. Its last mask allows nothing."""

    def __init__(self, pixels=False, choices=1):
        self.observation_space = spaces.Box(0, 255, (36, 36) if pixels else (1,), np.uint8)
        self.action_space = spaces.Discrete(5) if choices == 1 else spaces.MultiDiscrete([5] * choices)
        self.choices = choices

    def observe(self):
        return np.zeros(self.observation_space.shape, np.uint8)

    def info(self):
        self.masks = np.int8([self.np_random.permutation(5) < 2 for _ in range(self.choices)]) * (self.time < 6)
        return {"action_mask": self.masks[0] if self.choices == 1 else tuple(self.masks)}

    def play(self, action):
        assert self.masks[np.arange(self.choices), action].all(), "a masked action was taken"
        return float(np.sum(action)) - 5, False


@register(max_episode_steps=50)
class Busy(Toy):
    """Burns CPU time at each step."""

    def __init__(self, seconds=1e-3):
        self.seconds = seconds

    def play(self, action):
        end = time.thread_time() + self.seconds
        while time.thread_time() < end:
            pass
        return float(action), False


@register()
class Whereabouts(Busy):
    """Shows the id of its process. In any but `home`, if that is given, it raises or dies."""

    def __init__(self, seconds, home=None, dies=False):
        self.seconds, self.home, self.dies = seconds, home, dies

    def observe(self):
        return np.float32([os.getpid()])

    def play(self, action):
        if self.home not in (None, os.getpid()) and self.np_random_seed > 0:  # not in the check before launch
            if self.dies:
                os.kill(os.getpid(), signal.SIGKILL)
            raise RuntimeError("far from home")
        return super().play(action)


@register()
class EndlessStep(Toy):
    """After the check before launch. Its worker may be told to stop in a finaliser, which drops exceptions."""

    def __init__(self, stopped_in_finaliser=False):
        self.stopped_in_finaliser = stopped_in_finaliser

    def play(self, action):
        if any(Path().glob("runs/*/*/train.log")):
            if self.stopped_in_finaliser:
                weakref.finalize(Toy(), signal.raise_signal, signal.SIGTERM)
            Busy(seconds=1000).play(action)
        return float(action), False


@register(max_episode_steps=10)
class Tripwire(Toy):
    """Raises, quoting its token, while a file exists."""

    def __init__(self, path, token="", quoted=False):
        self.path, self.token = Path(path), repr(token) if quoted else token

    def play(self, action):
        if self.path.exists():
            raise PermissionError(f"the token {self.token} was refused")
        return float(action), False


@register()
class Recall(Toy):
    """Shows a bit at the start, then blanks. Naming the bit at step 4 pays 1, so no memory means a mean of 0.5."""

    def __init__(self, pixels=False):
        self.observation_space = spaces.Box(0, 255, (36, 36) if pixels else (2, 1), np.uint8)

    def begin(self):
        self.bit = int(self.np_random.integers(2))

    def observe(self):
        picture = np.zeros(self.observation_space.shape, np.uint8)
        np.array_split(picture, 2)[self.bit][:] = 255 * (self.time == 0)
        return picture

    def play(self, action):
        return float(self.time == 4 and action == self.bit), self.time == 4


@register()
class Chain(Toy):
    """Action 1 moves on, and pays 1 at the third move. Action 0 ends the episode with 0.1."""

    observation_space = spaces.Discrete(4)
    action_space = spaces.Discrete(2)

    def observe(self):
        return self.time

    def play(self, action):
        return (float(self.time == 3), self.time == 3) if action else (0.1, True)


@register()
class Lottery(Toy):
    """Pays pure chance, drawn at the start."""

    def play(self, action):
        return self.np_random.normal(), True


@register()
class Echo(Toy):
    """Takes any arguments, and pays what a variable says."""

    def __init__(self, **_):
        pass

    def play(self, action):
        return float(os.environ.get("ECHO_PAY", 0)), True


@register()
class Unbounded(Toy):
    def __init__(self, bound=np.inf):
        self.action_space = spaces.Box(-float(bound), float(bound), (1,))


@register(max_episode_steps=50)
class Keyed(Toy):
    observation_space = spaces.Dict(
        place=spaces.Box(-1, 1, (8,)), goal=spaces.Box(-1, 1, (3,)), mode=spaces.Discrete(4)
    )

    def observe(self):
        numbers = self.np_random.uniform(-1, 1, 11).astype(np.float32)
        return {"place": numbers[:8], "goal": numbers[8:], "mode": self.time % 4}
