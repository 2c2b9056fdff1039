"""Tasks that need an image, a grid, or both of those and a vector. Each has ten steps, and the best score is 10."""

import gymnasium
import numpy as np
import torch
from gymnasium import spaces


def overrides(name, **kwargs):
    extra = [f"+environment.kwargs.{key}={value}" for key, value in kwargs.items()]
    return "environment=gymnasium", f"environment.id=camera_envs:{name}", *extra


class Camera(gymnasium.Env):
    """One half of the image is lit, and naming it pays 1. The joints say nothing."""

    def __init__(self, side=40, layout="last", dtype="uint8", brightness=None, nest="dict"):
        self.side, self.layout, self.dtype, self.nest = side, layout, np.dtype(dtype), nest
        self.bright = brightness or (255 if dtype == "uint8" else 1)
        shape = {"last": (side, side, 3), "first": (3, side, side), "none": (side, side)}[layout]
        parts = {"camera": spaces.Box(0, self.bright, shape, self.dtype), "joints": spaces.Box(-np.inf, np.inf, (2,))}
        nests = {
            "dict": spaces.Dict(parts),
            "tuple": spaces.Tuple(list(parts.values())[::-1]),
            "alone": parts["camera"],
        }
        self.observation_space, self.action_space = nests[nest], spaces.Discrete(2)

    def show(self):
        self.lit, self.flipped = self.np_random.integers(2, size=2).tolist()
        image, half = np.zeros((self.side, self.side, 3), self.dtype), self.side // 2
        image[half // 2 : half + half // 2, half * self.lit : half * self.lit + half] = self.bright
        image = {"last": image, "first": image.transpose(2, 0, 1), "none": image[:, :, 0]}[self.layout]
        joints = self.joints()
        return {"dict": {"camera": image, "joints": joints}, "tuple": (joints, image), "alone": image}[self.nest]

    def joints(self):
        return np.zeros(2, np.float32)

    def pay(self, action):
        return float(action == self.lit)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show(), {}

    def step(self, action):
        reward, self.time = self.pay(action), self.time + 1
        return self.show(), reward, self.time == 10, False, {}


class Mirror(Camera):
    """A sensor says whether the image is mirrored, so neither part alone does better than chance."""

    def __init__(self, continuous=False, **options):
        super().__init__(**options)
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else self.action_space

    def joints(self):
        return np.float32([1000 + self.flipped, self.np_random.normal()])

    def pay(self, action):
        return float((np.ravel(action)[0] > 0) == self.lit ^ self.flipped)


class Blink(Camera):
    """It pays for naming the half that was lit one step earlier. At the first step, that is the present one."""

    def show(self):
        before, observation = self.time and self.lit, super().show()
        self.answer = before if self.time else self.lit
        return observation

    def pay(self, action):
        return float(action == self.answer)


class ByName(torch.nn.Module):
    def __init__(self, shapes):
        super().__init__()
        assert shapes == {"camera": (3, 8, 8), "joints": (2,)}
        self.convolution = torch.nn.Conv2d(3, 4, 4, 4)

    def forward(self, parts):
        return torch.cat([self.convolution(parts["camera"]).relu().flatten(1), parts["joints"]], 1)
