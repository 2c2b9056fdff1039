"""Gymnasium's `VectorEnv`, and EnvPool's form of it: as a batch, and as one ordinary environment."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from rlsweep.envs import nested
from rlsweep.envs.adapters import masks
from rlsweep.envs.adapters.instance import STEP, checked_reset
from rlsweep.envs.adapters.wrappers import Adapter
from rlsweep.errors import UsageError

Info = Mapping[str, Any]
MakeBatch = Callable[[int, int | None], Any]
"""Takes the number of copies, and a seed for a batch that can be seeded only when it is made."""

_FINAL = "final_obs", "final_observation"
_CHANGES_RESULTS = re.compile(r"\w*(?:NormalizeObservation|Reward)\w*")


def is_batch(env: Any) -> bool:
    return isinstance(env, VectorEnv) or _is_a_pool(env)


def batched(space: nested.Space, members: Sequence[Any]) -> Any:
    empty: Any = create_empty_array(space, len(members))
    return concatenate(space, members, empty)


def _is_a_pool(env: Any) -> bool:
    return not isinstance(env, VectorWrapper) and all(hasattr(env, name) for name in ("send", "recv", "config"))


class Batch(Adapter):
    """One face for them all. Its spaces are those of a single copy."""

    def __init__(self, make: MakeBatch, count: int, made: Any = None) -> None:
        self._make, self.count, self.unwrapped = make, count, self
        self._env = env = make(count, None) if made is None else made
        self._is_a_pool = _is_a_pool(env)
        self.bare = env if self._is_a_pool else env.unwrapped
        if (size := len(env) if self._is_a_pool else env.num_envs) != count:
            raise UsageError(f"It must have as many copies as its num_envs says, and has {size} in place of {count}.")
        prefix = "single_" if hasattr(env, "single_action_space") else ""
        self.observation_space, self.action_space = (
            getattr(env, f"{prefix}{x}_space") for x in ("observation", "action")
        )
        # Some share one `metadata` between all their instances.
        declared = getattr(self.bare, "autoreset_mode", None) or getattr(env, "metadata", {}).get("autoreset_mode")
        self.mode = AutoresetMode(declared or AutoresetMode.NEXT_STEP)
        self.limit = None if self._is_a_pool else getattr(env.spec, "max_episode_steps", None)
        self._has_copies = isinstance(self.bare, gymnasium.vector.SyncVectorEnv | gymnasium.vector.AsyncVectorEnv)
        self._refuse_wrappers()

    def _refuse_wrappers(self) -> None:
        layer, names = self._env, [self.bare.call("__str__")[0]] if self._has_copies else []
        while isinstance(layer, VectorWrapper):
            layer, names = layer.env, [*names, type(layer).__name__]
        if found := _CHANGES_RESULTS.search(" ".join(name.rpartition("<")[0] or name for name in names)):
            raise UsageError(
                f"Within a vector environment, {found[0]} would change the score or leave the saved agent without its "
                "statistics. Leave it out: algorithm.normalise_observations and normalise_rewards do that job."
            )

    def mask_method(self, name: str) -> Callable[[], Any] | None:
        """It gives a mask for each copy."""
        if self._has_copies:
            return (lambda: self.bare.call(name)) if self.bare.call("has_wrapper_attr", name)[0] else None
        if not hasattr(self.bare, name):
            return None
        return lambda: found() if callable(found := getattr(self.bare, name)) else found

    def reset(self, seed: int | None = None, where: np.ndarray | None = None) -> tuple[Any, Info]:
        if where is not None:
            return checked_reset(self._env.reset(options={"reset_mask": where}))
        if not self._is_a_pool:
            return checked_reset(self._env.reset(seed=seed))
        if seed is not None:  # its reset ignores one
            self._env.close()
            self._env = self.bare = self._make(self.count, seed % 2**30)
        return checked_reset(self._env.reset())

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        if not isinstance(result := self._env.step(actions), tuple | list) or len(result) != 5:
            raise nested.Mismatch("The result of step()", STEP, nested.shown(result))
        observation, reward, terminated, truncated, info = result
        flags = self._column("terminated", terminated, bool), self._column("truncated", truncated, bool)
        if not isinstance(info, Mapping | None):
            raise nested.Mismatch("info", "a dict", nested.shown(info))
        if info and self.mode is not AutoresetMode.SAME_STEP and not info.keys().isdisjoint(_FINAL):
            raise UsageError('Its info has a final observation, so set its metadata["autoreset_mode"] to SAME_STEP.')
        return observation, self._column("reward", reward, float), *flags, info or {}

    def _column(self, key: str, values: Any, kind: type) -> np.ndarray:
        array = np.asarray(values)
        if array.size != self.count or array.dtype.kind not in "biuf":
            raise nested.Mismatch(key, f"a value for each of {self.count} copies", nested.shown(values))
        return array.astype(kind).reshape(-1)

    def ending(self, info: Info, row: int, truncated: bool) -> tuple[Any, Info]:
        """The last observation and info of a copy that has reset in the same step. None if it does not give one."""
        key = next((key for key in _FINAL if key in info), None)
        if key is None and truncated:
            raise UsageError('It resets in the same step, so after a time limit its info must have "final_obs".')
        last = info.get("final_info", info)
        return key and self.row_of(info[key], row), self.row_of(last, row)

    def row_of(self, values: Any, row: int) -> Any:
        """Of a batch's info, or of any nested arrays. Beside a key, `_key` says which copies have it."""
        if isinstance(values, Mapping):
            return {
                key: self.row_of(value, row)
                for key, value in values.items()
                if not str(key).startswith(("_", "final_")) and (f"_{key}" not in values or values[f"_{key}"][row])
            }
        if isinstance(values, tuple):
            return tuple(self.row_of(part, row) for part in values)
        return values[row] if np.shape(values)[:1] == (self.count,) else values

    def picture(self) -> Any:
        return self._env.render()[0]

    def close(self) -> None:
        self._env.close()


class OneOfBatch(gymnasium.Env[Any, Any], Adapter):
    """For the checks before launch, for wrappers and for filming."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.bare = batch, batch.bare
        self.observation_space, self.action_space = batch.observation_space, batch.action_space
        for name in masks.NAMES:
            if method := batch.mask_method(name):
                setattr(self, name, lambda method=method: method()[0])

    def _only(self, observation: Any) -> Any:
        space = batch_space(self.observation_space, 1)
        nested.Layout(space, "observation").arrays(observation)  # which says what is wrong with it
        return next(iterate(space, observation))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observation, info = self.batch.reset(int(self.np_random.integers(2**30)))
        return self._only(observation), self.batch.row_of(info, 0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = batched(self.action_space, [action])
        observation, (reward,), (terminated,), (truncated,), info = self.batch.step(actions)
        final, own_info = None, self.batch.row_of(info, 0)
        if (terminated or truncated) and self.batch.mode is AutoresetMode.SAME_STEP:
            final, own_info = self.batch.ending(info, 0, truncated and not terminated)
        return self._only(observation) if final is None else final, reward, terminated, truncated, own_info

    def render(self) -> Any:
        return self.batch.picture()

    def close(self) -> None:
        self.batch.close()
