"""Between Gymnasium's spaces and the plain arrays that networks use."""

import math
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from rlsweep.errors import UsageError

ActionKind = Literal["discrete", "multi-discrete", "continuous"]

SMALLEST_IMAGE = 36  # the side that the Nature CNN reduces to one pixel


class Spaces:
    """An observation becomes bytes [channels, height, width] if it is an image, and a float32 vector otherwise.

    An action is a vector: an index from 0 for each choice, or a float32 for each continuous dimension.
    """

    def __init__(self, observation_space: spaces.Space[Any], action_space: spaces.Space[Any], history: int = 1) -> None:
        """With `history`, an observation is the last so many frames along its first axis, the oldest first."""
        self.observation_space, self.action_space = observation_space, action_space
        self._describe_observations(observation_space)
        self._describe_actions(action_space)
        self.history = history
        self.frame_bytes = math.prod(self.observation_shape) * np.dtype(self.observation_dtype).itemsize // history

    def _describe_observations(self, space: spaces.Space[Any]) -> None:
        if not space.is_np_flattenable:
            raise UsageError(f"Observations must have a fixed size, but they are {space}.")
        shape = space.shape or ()
        self._bytes = isinstance(space, spaces.Box) and space.dtype == np.uint8 and bool((space.high == 255).all())
        self._channels_last = len(shape) == 3 and shape[2] < shape[0]
        image = (shape[2], *shape[:2]) if self._channels_last else (1, *shape)[-3:]
        self.pixels = self._bytes and len(shape) in (2, 3) and min(image[1:]) >= SMALLEST_IMAGE
        self.observation_shape = image if self.pixels else (spaces.flatdim(space),)
        self.observation_dtype = np.uint8 if self.pixels else np.float32

    def _describe_actions(self, space: spaces.Space[Any]) -> None:
        self.choices: tuple[int, ...] = ()
        self.action_kind: ActionKind = "multi-discrete"
        if isinstance(space, spaces.Discrete):
            self.action_kind, self.choices = "discrete", (int(space.n),)
        elif isinstance(space, spaces.MultiDiscrete):
            self.choices = tuple(space.nvec.ravel().tolist())
        elif isinstance(space, spaces.MultiBinary):
            self.choices = (2,) * spaces.flatdim(space)
        elif isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
            self.action_kind = "continuous"
            self.low, self.high = space.low.ravel().astype(np.float32), space.high.ravel().astype(np.float32)
        else:
            raise UsageError(f"Actions must be Discrete, MultiDiscrete, MultiBinary or a Box of floats, not {space}.")
        self.action_size = len(self.choices) or spaces.flatdim(space)

    def require_bounded_actions(self, algorithm: str) -> None:
        """For policies that squash their output into the bounds. The largest float32 is no bound."""
        if self.action_kind == "continuous" and not np.abs([self.low, self.high]).max() < 1e30:
            raise UsageError(
                f"{algorithm} needs finite bounds on the actions, not {self.action_space}. Did you mean ppo?"
            )

    def random_actions(self, uniform: np.ndarray) -> np.ndarray:
        """From draws in (0, 1) of shape [..., action_size]."""
        if self.action_kind == "continuous":
            return (self.low + (self.high - self.low) * uniform).astype(np.float32)
        return (uniform * self.choices).astype(np.int64)

    def encode_observation(self, observation: Any) -> np.ndarray:
        if self.pixels:
            image = np.asarray(observation)
            return image.transpose(2, 0, 1) if self._channels_last else image.reshape(self.observation_shape)
        space = self.observation_space
        vector = np.asarray(observation if isinstance(space, spaces.Box) else spaces.flatten(space, observation))
        vector = vector.reshape(self.observation_shape)  # an error if it has another size, which might broadcast
        return vector / 255 if self._bytes else vector

    def decode_actions(self, actions: np.ndarray) -> Any:
        """From [copies, action_size] to a sequence of members of the action space."""
        space = self.action_space
        if isinstance(space, spaces.Discrete):
            return (actions[:, 0] + space.start).tolist()
        shaped = actions.reshape(len(actions), *space.shape or ()).astype(space.dtype)
        if isinstance(space, spaces.Box) and space.dtype != np.float32:  # a bound may not be a float32
            return shaped.clip(space.low, space.high)
        return shaped + space.start if isinstance(space, spaces.MultiDiscrete) else shaped
