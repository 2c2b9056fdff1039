"""Any Gymnasium environment behind the batched interface.

Gymnasium's vector environments fail as a whole and cannot skip a copy, so this steps the copies itself.
"""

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
from rlsweep.envs.interface import Step
from rlsweep.envs.spaces import Spaces
from rlsweep.errors import UsageError, describe, missing_extra, suggest
from rlsweep.state import State
from rlsweep.streams import Streams

_MASK = "action_mask"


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
                described = Spaces(env.observation_space, env.action_space, masked=_MASK in info)
                described.encode_observation(observation, info.get(_MASK))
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
        return GymnasiumEnvs([[self.make_one() for _ in range(copies)] for _ in range(runs)], self.spaces())


class GymnasiumEnvs:
    resumable = False  # a pickled environment may silently lose its state

    def __init__(self, envs: list[list[gymnasium.Env[Any, Any]]], spaces: Spaces) -> None:
        self._envs, self._spaces = envs, spaces
        self._shape = len(envs), len(envs[0])
        self.observation = np.zeros(self._shape + self._spaces.observation_shape, self._spaces.observation_dtype)
        self.episodes = EpisodeTally(*self._shape)
        self.faults: dict[int, BaseException] = {}

    @property
    def state(self) -> State:
        return self.episodes.progress

    def reset(self, streams: Streams) -> None:
        self.episodes.restart()
        self.observation = np.zeros_like(self.observation)
        for run, seeds in enumerate(streams.integers(2**32, self._shape[1]).tolist()):
            try:
                for index, seed in enumerate(seeds):
                    self.observation[run, index] = self._start(self._envs[run][index], seed)
            except Exception as error:
                self.faults.setdefault(run, error)
        self._check_finite(self.observation, "observation")

    def _start(self, env: gymnasium.Env[Any, Any], seed: int | None = None) -> np.ndarray:
        observation, info = env.reset(seed=seed)
        return self._spaces.encode_observation(observation, info.get(_MASK))

    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        reward, final = np.zeros(self._shape), self.observation.copy()
        terminated, truncated = np.zeros(self._shape, bool), np.zeros(self._shape, bool)
        encode, starts = self._spaces.encode_observation, {}
        for run, envs in enumerate(self._envs):
            if run in self.faults:
                continue
            try:
                actions = self._spaces.decode_actions(action[run])
                for index in range(len(envs)) if wanted is None else np.flatnonzero(wanted[run]).tolist():
                    at = run, index
                    observation, reward[at], ends, times_out, info = envs[index].step(actions[index])
                    final[at] = encode(observation, info.get(_MASK))
                    if _MASK in info and self._spaces.mask is None and self._spaces.choices:
                        raise ValueError(f"step() gives an {_MASK}, so reset() must give one too")
                    if ends or times_out:
                        terminated[at], truncated[at], starts[at] = ends, times_out, self._start(envs[index])
            except Exception as error:
                self.faults[run] = error
        self._check_finite(reward, "reward")
        self._check_finite(final, "observation")
        self.episodes.add(reward, terminated, truncated)
        self.observation = final.copy() if starts else final
        for at, start in starts.items():
            self.observation[at] = start
        if starts:
            self._check_finite(self.observation, "observation")
        return Step(reward.astype(np.float32), terminated, truncated, final)

    def _check_finite(self, values: np.ndarray, field: str) -> None:
        if values.dtype == np.uint8 or math.isfinite(values.sum()):
            return
        for run, index, *_ in np.argwhere(~np.isfinite(values)).tolist():
            step = self.episodes.length[run, index] + 1
            message = f"copy {index} of the environment returned a NaN or infinite {field} at step {step} of an episode"
            self.faults.setdefault(run, ValueError(message))
        np.nan_to_num(values, copy=False, posinf=0, neginf=0)

    def picture(self) -> Any:
        return self._envs[0][0].render()

    def close(self) -> None:
        for envs in self._envs:
            for env in envs:
                env.close()
