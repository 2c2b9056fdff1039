"""Experience replay that stores each frame once.

Each copy of the environment has a ring of slots. A slot holds one frame: the newest image of an observation, or all
of a vector. An observation is the `history` frames that end at its slot, and the next observation ends one slot on.
An episode's final frame and the padding before its first take slots too, but no action leaves from them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from torch import Tensor

from rlsweep.envs import Spaces, Step
from rlsweep.envs.parts import Packing
from rlsweep.jit import helper, kernel
from rlsweep.nn import Backend
from rlsweep.state import State
from rlsweep.streams import Streams, next_uniform

_REWARD, _TERMINATED, _TRUNCATED, _HAS_ACTION = range(4)


class Transitions(NamedTuple):
    """Each [runs, batch, ...]. The target of Q(observation, action) is reward + discount * V(next_observation).

    The reward is summed over n steps, and the discount is gamma^n, or 0 after a termination.
    """

    observation: Tensor
    next_observation: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor


@helper
def _push(
    frames: np.ndarray, outcomes: np.ndarray, written: np.ndarray, at: tuple[int, int], frame: np.ndarray
) -> None:
    slot = written[at] % frames.shape[2]
    for byte in range(len(frame)):  # far quicker than numba's slice assignment
        frames[at[0], at[1], slot, byte] = frame[byte]
    outcomes[at][slot, _HAS_ACTION] = False
    written[at] += 1


@kernel
def _begin(
    frames: np.ndarray, outcomes: np.ndarray, written: np.ndarray, observation: np.ndarray, where: np.ndarray
) -> None:
    """Make each observation the newest in its ring. After a lost life, the game goes on and it already is."""
    history, slots = observation.shape[2], frames.shape[2]
    for at in np.ndindex(written.shape):
        if where[at]:
            present = written[at] >= history
            for age in range(history):
                present = present and (frames[at][(written[at] - history + age) % slots] == observation[at][age]).all()
            for age in range(0 if present else history):
                _push(frames, outcomes, written, at, observation[at][age])


@kernel
def _add(
    frames: np.ndarray,
    actions: np.ndarray,
    outcomes: np.ndarray,
    written: np.ndarray,
    action: np.ndarray,
    reward: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    final: np.ndarray,
    idle: np.ndarray,
    steps: np.ndarray,
) -> bool:
    """Returns whether any episode has ended."""
    any_ended = False
    for at in np.ndindex(written.shape):
        steps[at[0]] += 1
        any_ended |= terminated[at] or truncated[at]
        if idle[at]:
            continue
        slot = (written[at] - 1) % frames.shape[2]
        for index in range(action.shape[2]):
            actions[at][slot, index] = action[at][index]
        outcome = outcomes[at][slot]
        outcome[_REWARD], outcome[_TERMINATED], outcome[_TRUNCATED] = reward[at], terminated[at], truncated[at]
        outcome[_HAS_ACTION] = True
        _push(frames, outcomes, written, at, final[at][-1])
    return any_ended


@kernel
def _sample(
    frames: np.ndarray,
    actions: np.ndarray,
    outcomes: np.ndarray,
    written: np.ndarray,
    positions: np.ndarray,
    gamma: np.ndarray,
    n_step: int,
    observations: np.ndarray,
    action: np.ndarray,
    reward: np.ndarray,
    discount: np.ndarray,
) -> None:
    runs, copies, slots, frame_bytes = frames.shape
    history = observations.shape[3]
    for run in range(runs):
        span = min(written[run].max(), slots)
        for row in range(action.shape[1]):
            while True:  # every slot that has an action, and whose history is not yet overwritten, is equally likely
                env, age = int(next_uniform(positions, run) * copies), int(next_uniform(positions, run) * span)
                first = (written[run, env] - 1 - age) % slots
                if age + history <= min(written[run, env], slots) and outcomes[run, env, first, _HAS_ACTION]:
                    break
            last, total, weight = first, 0.0, 1.0
            for _ in range(n_step):
                terminated, truncated = outcomes[run, env, last, _TERMINATED], outcomes[run, env, last, _TRUNCATED]
                total += weight * outcomes[run, env, last, _REWARD]
                weight *= 0.0 if terminated else gamma[run]
                last = last + 1 if last + 1 < slots else 0
                if terminated or truncated or not outcomes[run, env, last, _HAS_ACTION]:
                    break
            reward[run, row], discount[run, row] = total, weight
            for index in range(action.shape[2]):
                action[run, row, index] = actions[run, env, first, index]
            for index in range(history):
                back = history - 1 - index  # a negative slot counts from the ring's end
                for byte in range(frame_bytes):
                    observations[0, run, row, index, byte] = frames[run, env, first - back, byte]
                for byte in range(frame_bytes):
                    observations[1, run, row, index, byte] = frames[run, env, last - back, byte]


class Replay:
    def __init__(
        self, spaces: Spaces, size: int, observation: np.ndarray, backend: Backend, packing: Packing | None = None
    ) -> None:
        """`size` frames a run, starting from the envs' first observation. It stays in the host's memory."""
        self._spaces, self._backend, self._packing = spaces, backend, packing
        self._shape = runs, copies = observation.shape[:2]
        # However short the episodes, a ring must hold one whole transition and the start of the next episode.
        slots = max(math.ceil(size / copies), (2 + spaces.idles) * spaces.history + 2)
        self._none_idle = np.zeros(self._shape, bool)
        self._frames = np.zeros((runs, copies, slots, packing.bytes if packing else spaces.frame_bytes), np.uint8)
        self._actions = np.zeros((runs, copies, slots, spaces.action_size), np.float32)  # exact for choices too
        self._outcomes = np.zeros((runs, copies, slots, 4), np.float32)
        self._written = np.zeros((runs, copies), np.int64)
        self._steps = np.zeros(runs, np.int64)
        self.begin(observation)

    @property
    def state(self) -> State:
        rings = {"ring.frames": self._frames, "ring.actions": self._actions, "ring.outcomes": self._outcomes}
        return {**rings, "written": self._written, "steps": self._steps}

    @property
    def steps(self) -> int:
        """How many steps each run has added."""
        return self._steps.item(0)

    def _as_frames(self, observation: np.ndarray) -> np.ndarray:
        frames = observation.reshape(*self._shape, self._spaces.history, -1)
        return self._packing.pack(frames) if self._packing else frames.view(np.uint8)

    def begin(self, observation: np.ndarray, where: np.ndarray | None = None) -> None:
        """Say what the next actions will leave from, if it may not be what the last ones led to."""
        where = np.ones(self._shape, bool) if where is None else where
        _begin(self._frames, self._outcomes, self._written, self._as_frames(observation), where)

    def add(self, action: np.ndarray, step: Step, observation: np.ndarray) -> None:
        """One step of every copy, and what the envs show now."""
        rings = self._frames, self._actions, self._outcomes, self._written
        idle, final = self._none_idle if step.idle is None else step.idle, self._as_frames(step.final_observation)
        outcome = step.reward, step.terminated, step.truncated, final, idle
        if _add(*rings, action.astype(np.float32), *outcome, self._steps):
            self.begin(observation, step.terminated | step.truncated)

    def sample(
        self,
        batch: int,
        gamma: np.ndarray,
        n_step: int,
        streams: Streams,
        prepare: Callable[[np.ndarray], Tensor],
        reward_unit: np.ndarray | None = None,
    ) -> Transitions:
        """Rewards are summed over `n_step` steps, or fewer where the episode or the experience so far ends."""
        spaces, shape = self._spaces, (self._shape[0], batch)
        as_frames = np.empty((2, *shape, spaces.history, self._frames.shape[3]), np.uint8)
        action, reward, discount = (
            np.empty((*shape, spaces.action_size), np.float32),
            np.empty(shape, np.float32),
            np.empty(shape, np.float32),
        )
        rings = self._frames, self._actions, self._outcomes, self._written
        _sample(*rings, streams.positions, gamma, n_step, as_frames, action, reward, discount)
        frames = self._packing.unpack(as_frames) if self._packing else as_frames.view(spaces.observation_dtype)
        observations = frames.reshape(2, *shape, *spaces.observation_shape)
        if reward_unit is not None:
            reward /= reward_unit
        action = action.astype(np.int64) if spaces.choices else action
        tensors = self._backend.tensor(action), self._backend.tensor(reward), self._backend.tensor(discount)
        return Transitions(prepare(observations[0]), prepare(observations[1]), *tensors)
