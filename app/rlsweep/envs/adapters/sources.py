"""What `environment.id` names: something registered, a class, or a function that returns an environment."""

import functools
import inspect
import random
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from rlsweep import loading
from rlsweep.envs.adapters import wrappers
from rlsweep.errors import UsageError

Kwargs = dict[str, Any]


class Registered:
    """An id that Gymnasium does not know raises its error when it is made."""

    def __init__(self, name: str, spec: EnvSpec | None) -> None:
        self._name, self.spec = spec.id if spec else name, spec
        self.has_single = not spec or bool(spec.entry_point)
        self.has_batch = bool(spec and spec.vector_entry_point and not spec.additional_wrappers)
        self.takes_seed = False
        extras = [extra.entry_point for extra in spec.additional_wrappers] if spec else []
        self.code = list(filter(None, [spec.entry_point, spec.vector_entry_point, *extras])) if spec else []

    def single(self, kwargs: Kwargs) -> Any:
        if not self.has_single:
            return self.batch(kwargs, 1, None)
        return gymnasium.make(self._name, **{"disable_env_checker": True, **kwargs})

    def batch(self, kwargs: Kwargs, count: int, seed: int | None) -> Any:
        return gymnasium.make_vec(self._name, count, "vector_entry_point", **kwargs)


class Factory:
    """What a function returns is known only once it has been called."""

    def __init__(self, make: Callable[..., Any]) -> None:
        self._make, self.spec, self.code = make, None, [make]
        parameters = inspect.signature(make).parameters
        self._names, self._takes_any = set(parameters), any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        self.has_single, self.has_batch = "num_envs" not in self._names, "num_envs" in self._names
        self.takes_seed = "seed" in self._names or self._takes_any

    def single(self, kwargs: Kwargs) -> Any:
        if self.has_batch:
            return self.batch(kwargs, 1, None)
        if "max_episode_steps" in kwargs and "max_episode_steps" not in self._names:  # as `gymnasium.make` takes it
            limit = kwargs.pop("max_episode_steps")
            if isinstance(env := self._make(**kwargs), gymnasium.Env):
                return gymnasium.wrappers.TimeLimit(env, limit)
            env.close()
            kwargs["max_episode_steps"] = limit
        return self._make(**kwargs)

    def batch(self, kwargs: Kwargs, count: int, seed: int | None) -> Any:
        if not (self.has_batch or self._takes_any):
            raise UsageError("It gives a vector environment, so it must take num_envs.")
        if seed is not None and "seed" in kwargs:
            raise UsageError("environment.kwargs.seed would be the same for all runs. Did you mean seed?")
        if seed is None and "seed" in self._names:
            seed = random.getrandbits(30)  # which comes from the run's seed
        return self._make(**({} if seed is None else {"seed": seed}) | kwargs, num_envs=count)


def spec_of(name: str) -> EnvSpec | None:
    """Of those registered so far. Without a version, the latest."""
    key = name.rpartition(":")[2]
    versions = (spec for known, spec in gymnasium.registry.items() if known == f"{key}-v{spec.version}")
    return gymnasium.registry.get(key) or max(versions, key=lambda spec: spec.version or 0, default=None)


def source_of(name: str) -> Registered | Factory:
    """Imports the modules that it names."""
    module, _, key = name.rpartition(":")
    loading.import_all([module])
    if key not in gymnasium.registry and hasattr(sys.modules.get(module), "register_envs"):
        sys.modules[module].register_envs()  # an older Gymnasium called this by itself
    spec = spec_of(name)
    is_a_path = hasattr(sys.modules[module], key.partition(".")[0]) if module else re.fullmatch(r"\w+(\.\w+)+", key)
    if not spec and (is_a_path or module == "__main__"):
        return Factory(checked_factory(loading.resolve(name, "environment.id"), name))
    source = Registered(name, spec)
    modules = (code.partition(":")[0] if isinstance(code, str) else code.__module__ for code in source.code)
    loading.import_all(each for each in modules if not wrappers.is_shipped(each))
    return source


def checked_factory(found: Any, name: str) -> Callable[..., Any]:
    """Only what may well be an environment, so that a config inside a checkpoint cannot call whatever it likes."""
    if isinstance(found, functools.partial):
        checked_factory(found.func, f"{name}.make")
        return found
    if inspect.isclass(found):
        fits = hasattr(found, "reset") and hasattr(found, "step")
    elif fits := inspect.isfunction(found) and found.__module__.partition(".")[0] not in sys.stdlib_module_names:
        is_installed = "-packages/" in found.__code__.co_filename
        fits = not is_installed or bool(
            re.search("make|env", name.rpartition(":")[2].rpartition(".")[2], re.IGNORECASE)
        )
    if not fits:
        kind = (
            "a module" if isinstance(found, ModuleType) else "not an environment's class, nor a function that makes one"
        )
        raise UsageError(f"environment.id={name} is {kind}. Write it as my_module:MyClass.")
    loading.named_modules.add(found.__module__)
    return found
