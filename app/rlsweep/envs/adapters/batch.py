"""The batched interface, on copies of a Gymnasium environment."""

import math
from typing import Any, ClassVar

import numpy as np

from rlsweep.envs.adapters.copies import Copies, Moved, Recipe, Slot
from rlsweep.envs.adapters.spread import SpreadCopies
from rlsweep.envs.adapters.vector_copies import VectorCopies
from rlsweep.envs.episodes import EpisodeTally, TallyWithResetSteps
from rlsweep.envs.interface import Envs, Step
from rlsweep.state import State
from rlsweep.streams import Streams


class GymnasiumEnvs(Envs):
    """Keeps the score of some copies, and sets aside the runs whose copies fail."""

    resumable = False  # a pickled environment may silently lose its state

    def __init__(self, recipe: Recipe, runs: int, copies: int, parts: int, here: bool = True) -> None:
        """The copies are shared between `parts` processes, of which this is one if `here`."""
        self._recipe, self._parts, self._here = recipe, parts, here
        self._copies: Any = None
        spaces = recipe.handling.spaces
        self._shape = runs, copies * spaces.agents, *spaces.observation_shape
        self._working = np.ones((runs, copies), bool)
        tally = TallyWithResetSteps if recipe.handling.batched and spaces.idles else EpisodeTally
        self.episodes = tally(runs, copies, spaces.agents)
        self.faults: dict[int, BaseException] = {}

    @property
    def state(self) -> State:
        return self.episodes.progress

    def _open(self, first_turn: int = 0) -> None:
        copies = self._working.shape[1]
        slots = [Slot(run, index, copies, first_turn + index) for run, index in np.ndindex(self._working.shape)]
        kind = VectorCopies if self._recipe.handling.batched else Copies
        if self._parts == 1 and self._here:
            self._copies = kind(self._recipe, slots)
        else:
            self._copies = SpreadCopies(kind, self._recipe, slots, self._parts, self._here)

    def reset(self, streams: Streams) -> None:
        if not self._copies:
            self._open()
        self.episodes.restart()
        self._accept(self._copies.reset(streams.integers(2**32, self._working.shape[1]).ravel()))

    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        shape, moving = self._working.shape, self._working if wanted is None else self._working & wanted
        moved = self._copies.step(action.reshape(moving.size, -1), moving.ravel(), wanted is None)
        self._accept(moved)
        terminated, truncated = moved.terminated.reshape(shape), moved.truncated.reshape(shape)
        rows = moved.rows.swapaxes(0, 1).reshape(4, shape[0], -1) if len(moved.rows) else None
        if rows is not None and isinstance(self.episodes, TallyWithResetSteps):
            self.episodes.add(
                moved.score.reshape(shape), terminated, truncated, (rows[3] > 0) & moving.any(1, keepdims=True)
            )
        else:
            self.episodes.add(moved.score.reshape(shape), terminated, truncated)
        if moved.readings:
            self.episodes.note_each(moved.readings)
        final = moved.final_observation.reshape(self._shape)
        if rows is not None:
            reward, flags = (
                np.nan_to_num(rows[0], posinf=0, neginf=0) if self.faults else rows[0],
                np.greater(rows[1:], 0, order="C"),
            )
            return Step(reward.astype(np.float32, order="C"), flags[0], flags[1], final, flags[2])
        return Step(moved.reward.astype(np.float32).reshape(shape), terminated, truncated, final)

    def cut_short(self, where: np.ndarray) -> None:
        self.episodes.note_each(self._copies.cut_short(where.ravel()).readings)

    def _accept(self, moved: Moved) -> None:
        for run, error in moved.faults.items():
            self._fail(run, error)
        if not math.isfinite(sum(moved.reward.tolist())):  # quicker than numpy's, for a few
            self._check_finite(moved.reward, "reward")
        if self._recipe.handling.scored_layer:
            self._check_finite(moved.score, "reward")
        elif self.faults:
            moved.score[:] = moved.reward
        self._check_finite(moved.final_observation, "observation")
        if moved.observation is not moved.final_observation:
            self._check_finite(moved.observation, "observation")
        self.observation = moved.observation.reshape(self._shape)

    def _fail(self, run: int, error: BaseException) -> None:
        self.faults.setdefault(run, error)
        self._working[run] = False

    def _check_finite(self, values: np.ndarray, field: str) -> None:
        if values.dtype == np.uint8 or math.isfinite(np.add.reduce(values, None)):
            return
        for at, *_ in np.argwhere(~np.isfinite(values)).tolist():
            run, index = divmod(at, self._working.shape[1])
            step = self.episodes.length[run, index] + 1
            message = f"copy {index} of the environment returned a NaN or infinite {field} at step {step} of an episode"
            self._fail(run, ValueError(message))
        np.nan_to_num(values, copy=False, posinf=0, neginf=0)

    def picture(self) -> Any:
        return self._copies.picture()

    def close(self) -> None:
        copies, self._copies = self._copies, None
        if copies:
            copies.close()


class ExclusiveEnvs(GymnasiumEnvs):
    """The one copy that may exist. When another batch needs it, this one is closed, and starts anew at its next use."""

    _holder: ClassVar[ExclusiveEnvs | None] = None

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe, 1, 1, 1, here=False)  # a process that ends lets go of whatever it held
        self._episodes_begun = 0

    def _open(self, first_turn: int = 0) -> None:
        if ExclusiveEnvs._holder:
            ExclusiveEnvs._holder.close()
        ExclusiveEnvs._holder = self
        super()._open(self._episodes_begun)

    def reset(self, streams: Streams) -> None:
        self._later_starts = Streams(streams.positions.view(np.uint64).tolist(), "after lending the simulator")
        super().reset(streams)
        self._episodes_begun += 1

    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        step = super().step(action, wanted)
        self._episodes_begun += wanted is None and bool(step.terminated.any() or step.truncated.any())
        return step

    @property
    def observation(self) -> np.ndarray:
        if not self._copies:
            self.reset(self._later_starts)
        return self._observation

    @observation.setter
    def observation(self, value: np.ndarray) -> None:
        self._observation = value
