"""Between Gymnasium's spaces and the plain arrays that networks use."""

import functools
import math
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from rlsweep.envs import nested
from rlsweep.envs.nested import Space
from rlsweep.errors import UsageError

ActionKind = Literal["discrete", "multi-discrete", "continuous"]

SMALLEST_IMAGE = 36  # the side that the Nature CNN reduces to one pixel
_NO_BOUND = 1e30  # many write the largest float32 for infinity


class Spaces:
    """An observation becomes bytes [channels, height, width] if it is an image, and a float32 vector otherwise.

    An action is a vector: an index from 0 for each choice, or a float32 for each continuous dimension.

    An action mask travels inside the observation, at the end of a vector or in one more channel of an image. So
    whatever stores, sends or replays observations keeps the masks too.
    """

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        history: int = 1,
        masked: bool = False,
        agents: int = 1,
        readings: tuple[str, ...] = (),
    ) -> None:
        """With `history`, an observation is the last so many frames along its first axis, the oldest first.

        Each of a copy's `agents` has a row of the batch. `readings` names the environment's own metrics.
        """
        self.observation_space, self.action_space = observation_space, action_space
        self.history, self.agents, self.readings = history, agents, readings
        self._describe_actions(action_space)
        self._describe_observations(observation_space)
        self.mask: slice | None = None
        """Where in a flattened observation the mask is: above 0 for each choice that is allowed."""
        if masked and self.choices:
            self._make_room_for_mask()
        self.observation_bytes = math.prod(self.observation_shape) * np.dtype(self.observation_dtype).itemsize
        self.frame_bytes = self.observation_bytes // history

    def _describe_observations(self, space: Space) -> None:
        for key, leaf in nested.leaves(space, "observation"):
            if not nested.has_fixed_size(leaf):
                raise UsageError(
                    f"{key} is a {type(leaf).__name__}, which has no fixed size. "
                    "Drop or encode it with environment.wrappers."
                )
        shape = space.shape or ()
        self.channels_last = len(shape) == 3 and shape[2] < shape[0]
        image = (shape[2], *shape[:2]) if self.channels_last else (1, *shape)[-3:]
        self.pixels = nested.is_bytes(space) and len(shape) in (2, 3) and min(image[1:]) >= SMALLEST_IMAGE
        self.observation_shape = image if self.pixels else (spaces.flatdim(space),)
        self.observation_dtype = np.uint8 if self.pixels else np.float32
        self._shape_without_mask = self.observation_shape
        units = [np.full(spaces.flatdim(leaf), 255 if nested.is_bytes(leaf) else 1) for _, leaf in nested.leaves(space)]
        self.units = None if self.pixels or max(map(np.max, units)) == 1 else np.concatenate(units).astype(np.float32)
        """What each entry of a vector is divided by, if it has any bytes."""

    def _describe_actions(self, space: Space) -> None:
        leaves = dict(nested.leaves(space, "action"))
        self.choices: tuple[int, ...] = ()
        if all(isinstance(leaf, spaces.Box) and np.issubdtype(leaf.dtype, np.floating) for leaf in leaves.values()):
            box: Any = spaces.flatten_space(space)
            self.action_kind: ActionKind = "continuous"
            self.low, self.high = box.low.astype(np.float32), box.high.astype(np.float32)
            self.action_size, self._bounded = box.low.size, np.abs([self.low, self.high]).max(0) < _NO_BOUND
            return
        ranges = [nested.whole_numbers(key, leaf) for key, leaf in leaves.items()]
        self.first_choices, counts = (np.concatenate(part) for part in zip(*ranges, strict=True))
        self.choices, self.action_size = tuple(counts.tolist()), len(counts)
        self.action_kind = "discrete" if self.action_size == 1 else "multi-discrete"

    def _make_room_for_mask(self) -> None:
        start, size = math.prod(self.observation_shape), sum(self.choices)
        first, *picture = self.observation_shape
        self.mask = slice(start, start + size)
        self.observation_shape = first + math.ceil(size / math.prod(picture)), *picture

    def require_discrete_actions(self, algorithm: str) -> None:
        if self.action_kind != "discrete":
            raise UsageError(
                f"{algorithm} needs discrete actions, and these are {self.action_kind}. Did you mean algorithm=ppo?"
            )

    def require_bounded_actions(self, algorithm: str) -> None:
        """For policies that squash their output into the bounds."""
        if self.action_kind == "continuous" and not self._bounded.all():
            raise UsageError(
                f"{algorithm} needs finite bounds on the actions, not {self.action_space}. Did you mean ppo?"
            )

    @functools.cached_property
    def centre_and_reach(self) -> tuple[np.ndarray, np.ndarray]:
        """What maps [-1, 1] onto the bounds of continuous actions. Where one is infinite, the reach is 1."""
        middle = np.zeros_like(self.low).clip(self.low, self.high)
        low, high = np.where(self._bounded, [self.low, self.high], [middle - 1, middle + 1])
        return (high + low) / 2, np.maximum((high - low) / 2, 1e-30)

    def from_unit(self, action: np.ndarray) -> np.ndarray:
        """A valid action from one that a policy drew around [-1, 1]."""
        if self.choices:
            return action
        centre, reach = self.centre_and_reach
        return self.within_bounds(centre + reach * action)

    def within_bounds(self, action: np.ndarray) -> np.ndarray:
        """A diverged run's NaN becomes a bound, so that no environment ever sees one."""
        return action if self.choices else np.fmin(np.fmax(action, self.low), self.high)

    def allowed(self, observation: np.ndarray) -> np.ndarray:
        """The masks [runs, rows, choices] of a batch that has them."""
        return observation.reshape(*observation.shape[:2], -1)[:, :, self.mask] > 0

    def _by_choice(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum(self.choices[:-1]), axis=-1)

    def random_actions(self, uniform: np.ndarray, observation: np.ndarray) -> np.ndarray:
        """Allowed ones, from draws in (0, 1) of shape [runs, rows, action_size]."""
        if self.action_kind == "continuous":
            return (self.low + (self.high - self.low) * uniform).astype(np.float32)
        if self.mask is None:
            return (uniform * self.choices).astype(np.int64)
        counts = [part.cumsum(2) for part in self._by_choice(self.allowed(observation))]
        passed = [count <= uniform[:, :, [index]] * count[:, :, -1:] for index, count in enumerate(counts)]
        return np.stack([part.sum(2) for part in passed], 2)

    def encode_observation(self, observation: Any, mask: Any = None) -> np.ndarray:
        """Without a mask, every action is allowed."""
        space = self.observation_space
        plain = np.asarray(observation) if isinstance(space, spaces.Box) else nested.flatten(space, observation)
        if self.pixels and self.channels_last:
            plain = plain.transpose(2, 0, 1)
        plain = plain.reshape(self._shape_without_mask)  # an error if it has another size, which might broadcast
        plain = plain if self.units is None else plain / self.units
        if self.mask is None:
            return plain
        encoded = np.zeros(math.prod(self.observation_shape), self.observation_dtype)
        encoded[: plain.size], encoded[self.mask] = plain.ravel(), self._flat_mask(mask) * (255 if self.pixels else 1)
        return encoded.reshape(self.observation_shape)

    def _flat_mask(self, mask: Any) -> np.ndarray:
        flat = np.ones(sum(self.choices), bool) if mask is None else np.hstack(_mask_parts(mask)) != 0
        if len(flat) != sum(self.choices):
            raise ValueError(f"action_mask has {len(flat)} entries, and there are {sum(self.choices)} choices")
        # Some environments allow nothing once an episode is over, where the state must still have a value.
        return flat if flat.all() else np.concatenate([part | ~part.any() for part in self._by_choice(flat)])

    def decode_actions(self, actions: np.ndarray) -> Any:
        """From [copies, action_size] to a sequence of members of the action space."""
        space, values = self.action_space, actions + self.first_choices if self.choices else actions
        if isinstance(space, spaces.Dict | spaces.Tuple):
            return [nested.assemble(space, iter(row)) for row in values.tolist()]
        return nested.members(space, values)


def _mask_parts(mask: Any) -> list[np.ndarray]:
    if isinstance(mask, tuple | list):
        return [part for each in mask for part in _mask_parts(each)]
    return [np.ravel(mask)]
