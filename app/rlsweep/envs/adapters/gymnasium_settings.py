"""`environment=gymnasium`."""

import copy
import dataclasses
import importlib
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

import gymnasium
from gymnasium.vector import AutoresetMode

from rlsweep import generators
from rlsweep.envs.adapters import sources, wrappers
from rlsweep.envs.adapters.batch import GymnasiumEnvs
from rlsweep.envs.adapters.copies import Recipe
from rlsweep.envs.adapters.instance import Handling
from rlsweep.envs.adapters.settings import Adapted
from rlsweep.envs.adapters.survey import SEED, Survey, describe_spaces
from rlsweep.envs.adapters.vector import Batch, OneOfBatch, is_batch
from rlsweep.errors import UsageError, describe
from rlsweep.streams import Streams

_FEWEST_STEPS, _MOST_STEPS, _SECONDS = 3, 200, 0.05


@dataclass(frozen=True)
class Gymnasium(Adapted):
    vector: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if "num_envs" in self.kwargs:
            raise UsageError("environment.kwargs.num_envs is set for you. Did you mean algorithm.num_envs?")

    @property
    def _plain(self) -> bool:
        """Whether it is all Gymnasium's own."""
        kinds = [*sources.source_of(self.id).code, *(kind for kind, _ in self._wrapper_classes(gymnasium.Wrapper))]
        return all(map(wrappers.is_shipped, kinds))

    @property
    def _mujoco_hooks(self) -> Any:
        """None unless it is one of Gymnasium's MuJoCo tasks."""
        entry_point = str(getattr(sources.spec_of(self.id), "entry_point", ""))
        return importlib.import_module("rlsweep.envs.mujoco_hooks") if ".mujoco" in entry_point else None

    def make_one(self) -> gymnasium.Env[Any, Any]:
        source = sources.source_of(self.id)
        if self._mujoco_hooks:
            self._mujoco_hooks.keep_out_of_files()
        env = source.single(copy.deepcopy(self.kwargs))
        if is_batch(env):
            env = OneOfBatch(batch := self.make_batch(1, env))
            env = gymnasium.wrappers.TimeLimit(env, batch.limit) if batch.limit else env
        elif not isinstance(env, gymnasium.Env):
            hint = " Did you mean environment=pettingzoo?" * hasattr(env, "possible_agents")
            raise UsageError(f"It gives a {type(env).__name__}, which is no gymnasium.Env or VectorEnv.{hint}")
        for kind, kwargs in self._wrapper_classes(gymnasium.Wrapper):
            env = kind(env, **kwargs)
        return env

    def make_batch(self, count: int, made: Any = None) -> Batch:
        source = sources.source_of(self.id)

        def make(count: int, seed: int | None) -> Any:
            if seed is not None and not source.takes_seed:
                raise UsageError("An EnvPool is seeded when it is made, so its function must take seed and pass it on.")
            return source.batch(copy.deepcopy(self.kwargs), count, seed)

        return Batch(make, count, made)

    def _survey(self, plain: bool) -> Survey:
        found, source = super()._survey(plain), sources.source_of(self.id)
        if source.spec and source.spec.id != self.id.rpartition(":")[2]:
            found = dataclasses.replace(found, notes=(f"it is taken to mean the registered id {source.spec.id}",))
        only_a_batch = found.is_of_a_batch
        if not (self.vector and (only_a_batch or source.has_batch)):
            return found
        try:
            if self.wrappers or (found.handling.takes_turns and not only_a_batch):
                reason = "environment.wrappers are for single ones" if self.wrappers else "they must share out its days"
                raise UsageError(reason)
            return dataclasses.replace(found, batch=self._try_batch(found.handling, plain, found.seconds_a_step))
        except Exception as error:
            if only_a_batch and not self.wrappers:
                raise
            note = f"its copies are stepped one by one, and not as a vector environment: {describe(error).rstrip('.')}"
            return dataclasses.replace(found, notes=(*found.notes, note))

    def _try_batch(self, single: Handling, plain: bool, seconds_a_step: float) -> Any:
        with generators.lent(), closing(OneOfBatch(self.make_batch(1))) as one:
            own, mode = describe_spaces(one, one.reset(seed=SEED)[1], self.masks), one.batch.mode
        if (own.spaces.layout, own.mask) != (single.spaces.layout, single.mask):
            raise UsageError("that has other spaces")
        spaces = copy.copy(single.spaces)
        spaces.idles = mode is AutoresetMode.NEXT_STEP
        recipe = Recipe(self.make_one, plain, Handling(spaces, own.mask, batched=True), {}, False, self.make_batch)
        with closing(GymnasiumEnvs(recipe, 1, 2, 1)) as envs:
            envs.reset(chance := Streams([SEED], "survey"))
            for _ in range(min(max(_FEWEST_STEPS, int(_SECONDS / max(seconds_a_step, 1e-9))), _MOST_STEPS)):
                envs.step(spaces.random_actions(chance.uniform(2, spaces.action_size), envs.observation))
            for error in envs.faults.values():
                raise error
        return "has reset steps" if spaces.idles else "resets at once"

    @property
    def for_filming(self) -> Self:
        return dataclasses.replace(super().for_filming, vector=False)

    def make(self, runs: int, copies: int, threads: int) -> GymnasiumEnvs:
        if self._mujoco_hooks:
            self._mujoco_hooks.stop_profiling()
        return super().make(runs, copies, threads)
