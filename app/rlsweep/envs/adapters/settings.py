"""The settings of any Gymnasium environment, and what has been found out about it."""

import copy
import dataclasses
import difflib
import importlib
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import gymnasium
import numpy as np
import psutil

from rlsweep import loading
from rlsweep.envs import nested
from rlsweep.envs.adapters import info, wrappers
from rlsweep.envs.adapters.batch import ExclusiveEnvs, GymnasiumEnvs
from rlsweep.envs.adapters.copies import Recipe
from rlsweep.envs.adapters.instance import checked_reset
from rlsweep.envs.adapters.isolation import isolation_for
from rlsweep.envs.adapters.survey import SEED, Survey, describe_spaces, survey
from rlsweep.envs.episodes import SUCCESS
from rlsweep.envs.interface import Environment, Isolation, Traits
from rlsweep.envs.spaces import Spaces
from rlsweep.errors import UsageError, describe, missing_extra, suggest
from rlsweep.parallel.pool import WorkerError, call_in_worker
from rlsweep.settings import flattened

_SECONDS_WORTH_A_PROCESS = 1e-3  # of stepping; a message there and back takes a third of that
_ISOLATION_NOTES = {
    "process": "its copies may disturb each other, so each gets a process (environment.isolation=process)",
    "exclusive": "only one copy can exist at a time, so all work takes turns (environment.isolation=exclusive)",
}


class _Findings(NamedTuple):
    survey: Survey
    isolation: Isolation


_findings: dict[str, _Findings] = {}


@dataclass(frozen=True)
class Gymnasium(Environment):
    name: str
    id: str
    kwargs: dict[str, Any]
    wrappers: tuple[str | dict[str, Any], ...]
    metrics: dict[str, Any] = field(default_factory=dict)
    masks: Literal["auto", "info", "observation", "method", "none", "info.action_mask"] = "auto"
    isolation: Literal["auto", "none", "process", "exclusive"] = "auto"

    bytes_a_copy = 10_000  # the least that its Python objects take
    resumable = GymnasiumEnvs.resumable

    def __post_init__(self) -> None:
        for key, summary in self._summaries.items():
            if summary not in get_args(info.Summary):
                raise UsageError(
                    f"environment.metrics.{key}={summary} should be one of {', '.join(get_args(info.Summary))}."
                )

    @property
    def _summaries(self) -> dict[str, info.Summary]:
        return {"/".join(keys): summary for keys, summary in flattened(self.metrics)}

    @property
    def _key(self) -> str:
        return repr([self.id, self.kwargs, self.wrappers, self.masks, self.isolation])

    def __getstate__(self) -> tuple[dict[str, Any], _Findings | None]:
        """A worker gets what was found, as another look might disturb a simulator that is in use."""
        return vars(self), _findings.get(self._key)

    def __setstate__(self, state: tuple[dict[str, Any], _Findings | None]) -> None:
        vars(self).update(state[0])
        if state[1]:
            _findings.setdefault(self._key, state[1])

    def _entry_point(self) -> Any:
        """None if the id is not registered. Imports the modules that it names."""
        module, _, name = self.id.rpartition(":")
        loading.import_all([module])
        if name not in gymnasium.registry and hasattr(sys.modules.get(module), "register_envs"):
            sys.modules[module].register_envs()  # an older Gymnasium called this by itself
        spec = gymnasium.registry.get(name)
        spec = spec or next((spec for key, spec in gymnasium.registry.items() if key.startswith(f"{name}-v")), None)
        entry_point = spec and spec.entry_point
        if entry_point and not wrappers.is_shipped(entry_point):
            loading.import_all(
                [entry_point.partition(":")[0] if isinstance(entry_point, str) else entry_point.__module__]
            )
        return entry_point

    def _wrapper_classes(self) -> list[tuple[Any, dict[str, Any]]]:
        each = [{"_target_": given} if isinstance(given, str) else copy.deepcopy(given) for given in self.wrappers]
        return [
            (loading.load_class(w.pop("_target_", None), "environment.wrappers", gymnasium.Wrapper), w) for w in each
        ]

    @property
    def _plain(self) -> bool:
        """Whether it is all Gymnasium's own, and so needs no precautions."""
        kinds = [self._entry_point(), *(kind for kind, _ in self._wrapper_classes())]
        extras = getattr(gymnasium.registry.get(self.id.rpartition(":")[2]), "additional_wrappers", ())
        return all(map(wrappers.is_shipped, [*kinds, *(extra.entry_point for extra in extras)]))

    @property
    def _mujoco_hooks(self) -> Any:
        """None unless it is one of Gymnasium's MuJoCo tasks."""
        entry_point = str(getattr(gymnasium.registry.get(self.id), "entry_point", ""))
        return importlib.import_module("rlsweep.envs.mujoco_hooks") if ".mujoco" in entry_point else None

    def make_one(self) -> gymnasium.Env[Any, Any]:
        self._entry_point()
        if self._mujoco_hooks:
            self._mujoco_hooks.keep_out_of_files()
        env = gymnasium.make(self.id, **{"disable_env_checker": True, **copy.deepcopy(self.kwargs)})
        for kind, kwargs in self._wrapper_classes():
            env = kind(env, **kwargs)
        return env

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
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
            cause = str(error) if isinstance(error, nested.Mismatch) else describe(error)
            # Gymnasium appends the keyword arguments, which may hold credentials.
            cause = cause.partition(" was raised from the environment creator")[0]
            raise UsageError(f"Cannot use {self.id}. {cause}") from error

    def declared_spaces(self) -> Spaces:
        if self._key in _findings:
            return self.spaces()
        with self._explaining_errors(), loading.repeatably(), closing(self.make_one()) as env:
            return describe_spaces(env, checked_reset(env.reset(seed=SEED))[1], self.masks).spaces

    @property
    def _found(self) -> _Findings:
        if self._key not in _findings:
            with self._explaining_errors():
                here = self._plain or not self._entry_point()
                found = survey(self.make_one, True, self.masks) if here else None
            found = found or self._survey_elsewhere()
            if self.isolation != "auto" or here:
                _findings[self._key] = _Findings(found, "none" if self.isolation == "auto" else self.isolation)
            else:
                isolation, repeats = isolation_for(self.make_one, found)
                if not repeats:  # then its episodes differ for other reasons than their turn
                    found = dataclasses.replace(
                        found, repeats=False, handling=dataclasses.replace(found.handling, takes_turns=False)
                    )
                _findings[self._key] = _Findings(found, isolation)
        return _findings[self._key]

    def _survey_elsewhere(self) -> Survey:
        """In a new process, as a simulator may hold on to a device or to its state until its process ends."""
        try:
            found, sources = call_in_worker(f"{__name__}:survey_in_worker", self, about=self.id)
        except WorkerError as error:
            raise UsageError(str(error) if self.id in str(error) else f"Cannot use {self.id}: {error}.") from None
        loading.sources_elsewhere.update(sources)
        return found

    def spaces(self) -> Spaces:
        return self._found.survey.handling.spaces

    def example_observation(self) -> np.ndarray:
        spaces = self.spaces()
        return np.frombuffer(self._found.survey.frames[0][0], spaces.observation_dtype).reshape(
            spaces.observation_shape
        )

    def check_metric(self, name: str) -> None:
        found, key = self._found.survey, name.removeprefix(info.PREFIX)
        if name == SUCCESS or (key in found.info_keys and key != name):
            return
        if key == name or difflib.get_close_matches(key, found.info_keys, cutoff=0.75):  # another may be rare
            hint = suggest(key, found.info_keys, info.PREFIX) if found.info_keys else "Its info has no numbers."
            raise UsageError(f"{self.name} has no metric {name}. {hint}")

    @property
    def traits(self) -> Traits:
        found, isolation = self._found
        handling, notes = found.handling, []
        if handling.mask:
            notes.append(f"actions are masked by {handling.mask}")
        if found.reward_wrapper:
            notes.append(
                f"the agent learns from the rewards of {found.reward_wrapper}, and is scored on those beneath it"
            )
        if handling.takes_turns:
            notes.append(
                "each episode follows on from the last, so a new copy plays each evaluation's episodes in turn"
            )
        if not found.repeats:
            notes.append("it does not play the same twice from one seed, so its runs will not repeat")
        if isolation != "none" and self.isolation == "auto":
            notes.append(_ISOLATION_NOTES[isolation])
        for key in self._summaries.keys() - found.info_keys:
            if near := difflib.get_close_matches(key, found.info_keys - self._summaries.keys(), 1, cutoff=0.75):
                raise UsageError(f"environment.metrics names {key}, which is not in the info. Did you mean {near[0]}?")
            notes.append(f"environment.metrics names {key}, but in random play the info had no such number")
        return Traits(isolation, not found.memoryless or isolation != "none", handling.takes_turns, tuple(notes))

    def with_kwargs(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        return {"kwargs": _merged(self.kwargs, kwargs)}

    @property
    def for_filming(self) -> "Gymnasium":
        return dataclasses.replace(self, kwargs={**self.kwargs, "render_mode": "rgb_array"})

    def make(self, runs: int, copies: int, threads: int) -> GymnasiumEnvs:
        found, isolation = self._found
        if self._mujoco_hooks:
            self._mujoco_hooks.stop_profiling()
        unmasked = self.masks == "auto" and bool(found.handling.spaces.choices) and not found.handling.mask
        recipe, count = Recipe(self.make_one, self._plain, found.handling, self._summaries, unmasked), runs * copies
        if isolation == "exclusive":
            if count > 1:
                raise UsageError(f"Only one copy of {self.name} can exist at a time, and {count} are needed.")
            return ExclusiveEnvs(recipe)
        if isolation == "process":
            return GymnasiumEnvs(recipe, runs, copies, count, here=False)
        worthwhile = int(count * found.seconds_a_step / _SECONDS_WORTH_A_PROCESS)
        return GymnasiumEnvs(recipe, runs, copies, max(1, min(threads, count, worthwhile)))


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


def survey_in_worker(settings: Gymnasium) -> tuple[Survey, dict[str, Path]]:
    with settings._explaining_errors():
        found = survey(settings.make_one, False, settings.masks)
    age = time.time() - psutil.Process().create_time()  # its imports count too
    return dataclasses.replace(found, seconds_to_start=max(found.seconds_to_start, age)), loading.users_sources()
