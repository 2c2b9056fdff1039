"""The settings of an environment from another library, and what has been found out about it."""

import copy
import dataclasses
import difflib
import sys
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, get_args

import gymnasium
import numpy as np
import psutil

from rlsweep import loading
from rlsweep.envs import nested
from rlsweep.envs.adapters import info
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


def _findings_of(found: Survey, isolation: Isolation) -> _Findings:
    if found.batch == "none" or isolation == "exclusive":
        return _Findings(found, isolation)
    spaces = copy.copy(found.handling.spaces)
    spaces.idles = found.batch == "has reset steps"
    handling = dataclasses.replace(found.handling, spaces=spaces, batched=True)
    return _Findings(dataclasses.replace(found, handling=handling), isolation)


@dataclass(frozen=True)
class Adapted(Environment):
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
        vars(self)["name"] = self.name.removeprefix("__main__:")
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
        return repr(dataclasses.replace(self, name="", metrics={}))

    def __getstate__(self) -> tuple[dict[str, Any], _Findings | None]:
        """A worker gets what was found, as another look might disturb a simulator that is in use."""
        return vars(self), _findings.get(self._key)

    def __setstate__(self, state: tuple[dict[str, Any], _Findings | None]) -> None:
        vars(self).update(state[0])
        if state[1]:
            _findings.setdefault(self._key, state[1])

    def _wrapper_classes(self, base: type) -> list[tuple[Any, dict[str, Any]]]:
        each = [{"_target_": given} if isinstance(given, str) else copy.deepcopy(given) for given in self.wrappers]
        return [(loading.load_class(w.pop("_target_", None), "environment.wrappers", base), w) for w in each]

    @property
    @abstractmethod
    def _plain(self) -> bool:
        """Whether it needs no precautions. Imports the modules that it names."""

    @abstractmethod
    def make_one(self) -> gymnasium.Env[Any, Any]: ...

    def make_batch(self, count: int) -> Any:
        """A `vector.Batch`, if the survey has found that it has that form."""
        raise NotImplementedError

    def _survey(self, plain: bool) -> Survey:
        return survey(self.make_one, plain, self.masks)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except gymnasium.error.UnregisteredEnv as error:
            module, _, name = self.id.rpartition(":")
            classes = [key for key, x in vars(sys.modules.get(module, object)).items() if hasattr(x, "step")]
            hint = suggest(name, [*gymnasium.registry, *classes])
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
                found = self._survey(True) if (here := self._plain) else None
            found = found or self._survey_elsewhere()
            if self.isolation != "auto" or here:
                _findings[self._key] = _findings_of(found, "none" if self.isolation == "auto" else self.isolation)
            else:
                isolation, repeats = isolation_for(self.make_one, found)
                if not repeats:  # then its episodes differ for other reasons than their turn
                    found = dataclasses.replace(
                        found, repeats=False, handling=dataclasses.replace(found.handling, takes_turns=False)
                    )
                _findings[self._key] = _findings_of(found, isolation)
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
        first = np.frombuffer(self._found.survey.frames[0][0], spaces.observation_dtype)
        return first.reshape(-1, *spaces.observation_shape)[0]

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
        handling, notes = found.handling, list(found.notes)
        if handling.batched:
            notes.append("each run steps its copies as one vector environment")
        if handling.spaces.agent_names:
            notes.append(
                f"its {handling.spaces.agents} agents share one policy, and the score is the sum of their rewards"
            )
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
        in_turn = not found.memoryless or (isolation != "none" and not handling.batched)
        reset_steps = handling.batched and handling.spaces.idles
        return Traits(isolation, in_turn, handling.takes_turns, tuple(notes), reset_steps)

    def with_kwargs(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        return {"kwargs": _merged(self.kwargs, kwargs)}

    @property
    def for_filming(self) -> Self:
        return dataclasses.replace(self, kwargs={**self.kwargs, "render_mode": "rgb_array"})

    def make(self, runs: int, copies: int, threads: int) -> GymnasiumEnvs:
        found, isolation = self._found
        unmasked = self.masks == "auto" and bool(found.handling.spaces.choices) and not found.handling.mask
        recipe = Recipe(self.make_one, self._plain, found.handling, self._summaries, unmasked, self.make_batch)
        count = runs * copies
        if isolation == "exclusive":
            if count > 1:
                raise UsageError(f"Only one copy of {self.name} can exist at a time, and {count} are needed.")
            return ExclusiveEnvs(recipe)
        if found.handling.batched:
            return GymnasiumEnvs(recipe, runs, copies, 1 if isolation == "none" else runs, isolation == "none")
        if isolation == "process":
            return GymnasiumEnvs(recipe, runs, copies, count, here=False)
        worthwhile = int(count * found.seconds_a_step / _SECONDS_WORTH_A_PROCESS)
        return GymnasiumEnvs(recipe, runs, copies, max(1, min(threads, count, worthwhile)))


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


def survey_in_worker(settings: Adapted) -> tuple[Survey, dict[str, Path]]:
    with settings._explaining_errors():
        found = settings._survey(False)
    age = time.time() - psutil.Process().create_time()  # its imports count too
    return dataclasses.replace(found, seconds_to_start=max(found.seconds_to_start, age)), loading.users_sources()
