"""Any Gymnasium environment behind the batched interface."""

import copy
import dataclasses
import importlib
import math
from contextlib import closing
from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium
import numpy as np

from rlsweep import loading
from rlsweep.envs.episodes import EpisodeTally
from rlsweep.envs.gymnasium_copies import MASK, Copies, Moved
from rlsweep.envs.gymnasium_processes import SpreadCopies, spread_if_slow
from rlsweep.envs.interface import Step
from rlsweep.envs.spaces import Spaces
from rlsweep.errors import UsageError, describe, missing_extra, suggest
from rlsweep.state import State
from rlsweep.streams import Streams


@dataclass(frozen=True)
class Gymnasium:
    name: str
    id: str
    kwargs: dict[str, Any]
    wrappers: tuple[str | dict[str, Any], ...]

    bytes_a_copy: ClassVar[int] = 10_000  # the least that its Python objects take

    @property
    def _mujoco_hooks(self) -> Any:
        """None unless it is one of Gymnasium's MuJoCo tasks."""
        entry_point = str(getattr(gymnasium.registry.get(self.id), "entry_point", ""))
        return importlib.import_module("rlsweep.envs.mujoco_hooks") if ".mujoco" in entry_point else None

    def make_one(self) -> gymnasium.Env[Any, Any]:
        if self._mujoco_hooks:
            self._mujoco_hooks.keep_out_of_files()
        env = gymnasium.make(self.id, **{"disable_env_checker": True, **copy.deepcopy(self.kwargs)})
        loading.named_modules.update([self.id.rpartition(":")[0], type(env.unwrapped).__module__])
        for wrapper in self.wrappers:
            kwargs: dict[str, Any] = {"_target_": wrapper} if isinstance(wrapper, str) else copy.deepcopy(wrapper)
            env = loading.load_class(kwargs.pop("_target_", None), "environment.wrappers", gymnasium.Wrapper)(
                env, **kwargs
            )
        return env

    def spaces(self) -> Spaces:
        try:
            with closing(self.make_one()) as env:
                observation, info = env.reset(seed=0)
                described = Spaces(env.observation_space, env.action_space, masked=MASK in info)
                described.encode_observation(observation, info.get(MASK))
                return described
        except gymnasium.error.UnregisteredEnv as error:
            hint = suggest(self.id.rpartition(":")[2], gymnasium.registry)
            hint += "" if ":" in self.id else f" If it is your own, name its module: MODULE:{self.id}"
            if self.id.startswith("ALE/") or "Frameskip" in self.id:
                hint = "Did you mean environment=atari environment.game=NAME?"
            raise UsageError(f"Gymnasium has no environment {self.id}. {hint}") from error
        except Exception as error:
            for library, extra in ("Box2D", "box2d"), ("MuJoCo", "mujoco"):
                if isinstance(error, gymnasium.error.DependencyNotInstalled) and f"{library} is not" in str(error):
                    raise missing_extra(self.id, extra) from error
            # Gymnasium appends the keyword arguments, which may hold credentials.
            cause = describe(error).partition(" was raised from the environment creator")[0]
            raise UsageError(f"Cannot use {self.id}. {cause}") from error

    @property
    def for_filming(self) -> "Gymnasium":
        return dataclasses.replace(self, kwargs={**self.kwargs, "render_mode": "rgb_array"})

    def make(self, runs: int, copies: int, threads: int) -> "GymnasiumEnvs":
        if self._mujoco_hooks:
            self._mujoco_hooks.stop_profiling()
        return GymnasiumEnvs(spread_if_slow(self.make_one, self.spaces(), runs, copies, threads), (runs, copies))


class GymnasiumEnvs:
    """Keeps the score of some copies, and sets aside the runs whose copies fail."""

    resumable = False  # a pickled environment may silently lose its state

    def __init__(self, copies: Copies | SpreadCopies, shape: tuple[int, int]) -> None:
        self._copies, self._working = copies, np.ones(shape, bool)
        self.episodes = EpisodeTally(*shape)
        self.faults: dict[int, BaseException] = {}

    @property
    def state(self) -> State:
        return self.episodes.progress

    def reset(self, streams: Streams) -> None:
        self.episodes.restart()
        self._accept(self._copies.reset(streams.integers(2**32, self._working.shape[1])))

    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        moved = self._copies.step(action, self._working if wanted is None else self._working & wanted)
        self._accept(moved)
        self.episodes.add(moved.reward, moved.terminated, moved.truncated)
        return Step(moved.reward.astype(np.float32), moved.terminated, moved.truncated, moved.final_observation)

    def _accept(self, moved: Moved) -> None:
        for run, error in moved.faults.items():
            self._fail(run, error)
        self._check_finite(moved.reward, "reward")
        self._check_finite(moved.final_observation, "observation")
        if moved.observation is not moved.final_observation:
            self._check_finite(moved.observation, "observation")
        self.observation = moved.observation

    def _fail(self, run: int, error: BaseException) -> None:
        self.faults.setdefault(run, error)
        self._working[run] = False

    def _check_finite(self, values: np.ndarray, field: str) -> None:
        if values.dtype == np.uint8 or math.isfinite(values.sum()):
            return
        for run, index, *_ in np.argwhere(~np.isfinite(values)).tolist():
            step = self.episodes.length[run, index] + 1
            message = f"copy {index} of the environment returned a NaN or infinite {field} at step {step} of an episode"
            self._fail(run, ValueError(message))
        np.nan_to_num(values, copy=False, posinf=0, neginf=0)

    def picture(self) -> Any:
        return self._copies.picture()

    def close(self) -> None:
        self._copies.close()
