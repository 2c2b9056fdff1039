"""Between Gymnasium's spaces and the plain arrays that networks use."""

import copy
import functools
import math
import operator
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from rlsweep.envs import nested
from rlsweep.envs.nested import Space
from rlsweep.envs.parts import SMALLEST_IMAGE, parts_of
from rlsweep.errors import UsageError
from rlsweep.jit import kernel

ActionKind = Literal["discrete", "multi-discrete", "continuous"]

_USUAL_CAP = 10_000
_NO_BOUND = 1e30  # many write the largest float32 for infinity


@kernel
def _place(actions: np.ndarray, limits: np.ndarray, stretch: bool) -> None:
    for row, index in np.ndindex(actions.shape):
        centre, reach, low, high = limits[index, 0], limits[index, 1], limits[index, 2], limits[index, 3]
        value = centre + reach * actions[row, index] if stretch else actions[row, index]
        actions[row, index] = min(value, high) if value > low else low


@kernel
def _pick_allowed(allowed: np.ndarray, choices: np.ndarray, uniform: np.ndarray, picked: np.ndarray) -> None:
    for run, row in np.ndindex(picked.shape[:2]):
        start = 0
        for index, size in enumerate(choices):
            count = seen = passed = 0
            for choice in range(start, start + size):
                count += allowed[run, row, choice]
            for choice in range(start, start + size):
                seen += allowed[run, row, choice]
                passed += seen <= uniform[run, row, index] * count
            picked[run, row, index] = passed
            start += size


class Spaces:
    """An observation becomes bytes [channels, height, width] if it is one large image of bytes.

    Any other becomes a float32 vector, in which `parts` says where any images are.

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
        mask_key: tuple[str, ...] = (),
        episode_limit: int | None = None,
        agent_names: tuple[Any, ...] = (),
    ) -> None:
        """With `history`, an observation is the last so many frames along its first axis, the oldest first.

        Each of a copy's `agents` has a row of the batch. `readings` names the environment's own metrics.
        `mask_key` leads to the mask, if the observation itself has it. A team has `agent_names`.
        """
        self.observation_space, self.action_space = observation_space, action_space
        self.history, self.agents, self.readings = history, agents, readings
        self.mask_key, self.episode_limit = mask_key, episode_limit
        self.agent_names, self.frames = agent_names, 1
        self.idles = bool(agent_names)
        """Whether a step may have idle rows: see `Step`."""
        self._describe_actions(action_space)
        self._describe_observations(observation_space)
        self._observation_layout, self._action_layout = (
            nested.Layout(observation_space, "observation"),
            nested.Layout(action_space, "action"),
        )
        self.mask: slice | None = None
        """Where in a flattened observation the mask is: above 0 for each choice that is allowed."""
        if masked and self.choices:
            self._make_room_for_mask()
        self.observation_bytes = math.prod(self.observation_shape) * np.dtype(self.observation_dtype).itemsize
        self.frame_bytes = self.observation_bytes // history
        self.frame_size, self._frame_shape, self._frame_mask = (
            math.prod(self.observation_shape),
            self.observation_shape,
            self.mask,
        )

    def stacked(self, frames: int) -> Spaces:
        """For so many encoded observations along the first axis, the oldest first. Each has its own mask."""
        stacked, (first, *rest), older = copy.copy(self), self.observation_shape, (frames - 1) * self.frame_size
        stacked.frames = stacked.history = frames
        stacked.observation_shape, stacked.observation_bytes = (frames * first, *rest), frames * self.observation_bytes
        stacked.mask = self.mask and slice(older + self.mask.start, older + self.mask.stop)
        return stacked

    def _describe_observations(self, space: Space) -> None:
        for key, leaf in nested.leaves(space, "observation"):
            if not nested.has_fixed_size(leaf):
                raise UsageError(
                    f"{key} is a {type(leaf).__name__}, which has no fixed size. "
                    "Drop or encode it with environment.wrappers."
                )
        shape, self._is_box = space.shape or (), isinstance(space, spaces.Box)  # slow to ask at each step
        self.channels_last = len(shape) == 3 and shape[2] < shape[0]
        image = (shape[2], *shape[:2]) if self.channels_last else (1, *shape)[-3:]
        self.pixels = nested.is_bytes(space) and len(shape) in (2, 3) and min(image[1:]) >= SMALLEST_IMAGE
        self.observation_shape = image if self.pixels else (spaces.flatdim(space),)
        self.observation_dtype = np.uint8 if self.pixels else np.float32
        self._shape_without_mask, self.parts = self.observation_shape, parts_of(space)
        units = [np.full(spaces.flatdim(leaf), 255 if nested.is_bytes(leaf) else 1) for _, leaf in nested.leaves(space)]
        self.units = None if self.pixels or max(map(np.max, units)) == 1 else np.concatenate(units).astype(np.float32)
        """What each entry of a vector is divided by, if it has any bytes."""

    def _describe_actions(self, space: Space) -> None:
        leaves = dict(nested.leaves(space, "action"))
        self.choices: tuple[int, ...] = ()
        self._has_nested_actions = isinstance(space, spaces.Dict | spaces.Tuple)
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
        first, *sides = self.observation_shape
        self.mask = slice(start, start + size)
        self.observation_shape = first + math.ceil(size / math.prod(sides)), *sides

    def __str__(self) -> str:
        text = f"{self.observation_space} and {'masked ' * bool(self.mask)}{self.action_space}"
        return " ".join(text.split())

    @property
    def layout(self) -> object:
        """The same for environments that one agent can play. The bounds of observations play no part."""
        leaves = nested.leaves(self.observation_space)
        parts = [(key, leaf.shape if isinstance(leaf, spaces.Box) else leaf) for key, leaf in leaves]
        return parts, self.pixels, np.asarray(self.units).tolist(), self.mask, self.action_space

    def most_steps(self, cap: int | None) -> int:
        """Where an episode is cut off: at the cap if one is set, or else at the environment's own limit."""
        return cap or self.episode_limit or _USUAL_CAP

    def require_discrete_actions(self, algorithm: str) -> None:
        if self.action_kind != "discrete":
            raise UsageError(
                f"{algorithm} needs discrete actions, and these are {self.action_kind}. Did you mean algorithm=ppo?"
            )

    def require_continuous_actions(self, algorithm: str) -> None:
        """Within finite bounds."""
        if self.action_kind != "continuous":
            raise UsageError(
                f"{algorithm} needs continuous actions, and these are {self.action_kind}. Did you mean algorithm=ppo?"
            )
        self.require_bounded_actions(algorithm)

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
        return action if self.choices else self._placed(action, True)

    def within_bounds(self, action: np.ndarray) -> np.ndarray:
        """A diverged run's NaN becomes a bound, so that no environment ever sees one."""
        return action if self.choices else self._placed(action, False)

    @functools.cached_property
    def _limits(self) -> np.ndarray:
        return np.stack([*self.centre_and_reach, self.low, self.high], 1).astype(np.float32)

    def _placed(self, action: np.ndarray, stretch: bool) -> np.ndarray:
        placed = action.astype(np.float32, order="C")
        _place(placed.reshape(-1, self.action_size), self._limits, stretch)
        return placed

    def allowed(self, observation: np.ndarray) -> np.ndarray:
        """The masks [runs, rows, choices] of a batch that has them."""
        return observation.reshape(*observation.shape[:2], -1)[:, :, self.mask] > 0

    def _by_choice(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum(self.choices[:-1]), axis=-1)

    def random_actions(self, uniform: np.ndarray, observation: np.ndarray) -> np.ndarray:
        """Allowed ones, from draws in (0, 1) of shape [runs, rows, action_size]."""
        if self.action_kind == "continuous":
            if not self._bounded.all():
                return self.from_unit(2 * uniform - 1)
            return (self.low + (self.high - self.low) * uniform).astype(np.float32)
        if self.mask is None:
            return (uniform * self.choices).astype(np.int64)
        picked = np.empty((*observation.shape[:2], self.action_size), np.int64)
        uniform = np.ascontiguousarray(uniform, float).reshape(picked.shape)
        _pick_allowed(self.allowed(observation), np.array(self.choices), uniform, picked)
        return picked

    def encode_observation(self, observation: Any, mask: Any = None) -> np.ndarray:
        """As one frame. Without a mask, every action is allowed. Raises `nested.Mismatch`."""
        space, shape = self.observation_space, self._shape_without_mask
        if self._is_box:
            plain = nested.as_array("observation", space, observation)
            plain = (plain.transpose(2, 0, 1) if self.pixels and self.channels_last else plain).reshape(shape)
        else:
            plain = self._observation_layout.flatten(observation, shape[0])
        plain = plain if self.units is None else plain / self.units
        if self.mask is None:
            return plain
        mask = self.mask_in(observation) if self.mask_key else mask
        return self.with_masks(plain.reshape(1, -1), self.flat_mask(mask)[None])[0]

    def with_masks(self, plain: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Frames, from flat observations and flat masks with a row for each. Raises `nested.Mismatch`."""
        size = sum(self.choices)
        if masks.shape[1] != size or (masks.dtype != bool and not ((masks == 0) | (masks == 1)).all()):
            raise nested.Mismatch("the action mask", f"a 0 or 1 for each of {size} choices", nested.shown(masks[0]))
        allowed = masks != 0
        if not allowed.all():  # some allow nothing once an episode is over, where the state must still have a value
            allowed = np.concatenate([part | ~part.any(1, keepdims=True) for part in self._by_choice(allowed)], 1)
        encoded = np.zeros((len(plain), self.frame_size), self.observation_dtype)
        encoded[:, : plain.shape[1]], encoded[:, self._frame_mask] = plain, allowed * (255 if self.pixels else 1)
        return encoded.reshape(-1, *self._frame_shape)

    def decode_observation(self, encoded: np.ndarray) -> Any:
        """The inverse for the newest frame, to the precision of float32, and without the mask."""
        space, newest = self.observation_space, encoded.ravel()[-self.frame_size :]
        plain = newest[: math.prod(self._shape_without_mask)]
        if self.pixels and self.channels_last:
            plain = plain.reshape(self._shape_without_mask).transpose(1, 2, 0).ravel()
        elif self.units is not None:
            plain = np.where(self.units == 1, plain, np.rint(plain * self.units))
        return spaces.unflatten(space, plain.copy())

    def mask_in(self, observation: Any) -> Any:
        return functools.reduce(operator.getitem, self.mask_key, observation)

    def mask_parts(self, mask: Any, space: Any = None) -> list[Any]:
        """The arrays of a mask that is nested as the actions are, in their order."""
        space = self.action_space if space is None else space
        if isinstance(mask, Mapping) and isinstance(space, spaces.Dict) and mask.keys() == space.keys():
            return [part for name in space for part in self.mask_parts(mask[name], space[name])]
        if isinstance(mask, tuple | list) and not all(map(np.isscalar, mask)):
            inner = space if isinstance(space, spaces.Tuple) else [space] * len(mask)
            return [part for each, own in zip(mask, inner, strict=False) for part in self.mask_parts(each, own)]
        return [mask]

    def flat_mask(self, mask: Any) -> np.ndarray:
        if mask is None:
            return np.ones(sum(self.choices), bool)
        return np.concatenate(list(map(np.ravel, self.mask_parts(mask))))

    def encode_action(self, action: Any) -> np.ndarray:
        """From a member of the action space to [action_size]. Raises `nested.Mismatch`."""
        values = np.concatenate([array.ravel() for array in self._action_layout.arrays(action)])
        if not self.choices and np.isfinite(values).all():
            return self.within_bounds(values)
        if self.choices and ((values >= self.first_choices) & (values < self.first_choices + self.choices)).all():
            return values.astype(np.int64) - self.first_choices
        raise nested.Mismatch("action", self.action_space, f"{nested.shown(action)}, which is not in it")

    def decode_actions(self, actions: np.ndarray) -> Any:
        """From [copies, action_size] to a sequence of members of the action space."""
        space, values = self.action_space, actions + self.first_choices if self.choices else actions
        if self._has_nested_actions:
            return [nested.assemble(space, iter(row)) for row in values.tolist()]
        return nested.members(space, values)
