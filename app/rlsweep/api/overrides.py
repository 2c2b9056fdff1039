"""From Python's arguments to the command's."""

import inspect
import sys
from collections.abc import Sequence
from typing import Any

from rlsweep.api.lending import MAIN, is_importable
from rlsweep.errors import UsageError


def checked(overrides: Sequence[Any]) -> list[str]:
    for line in overrides:
        if not isinstance(line, str):
            raise UsageError(
                f'Each override is a string such as "seed=0,1", not {line!r}. An environment goes in env=.'
            )
    return list(overrides)


def quoted(text: str) -> str:
    """So that Hydra takes it as it is."""
    from hydra.core.override_parser.types import Quote, QuotedString

    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()


def for_environments(env: Any, overrides: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """The overrides that choose them, and by name those that other processes cannot import."""
    if env is None:
        return [], {}
    chosen = {key: value for key, _, value in (line.partition("=") for line in overrides)}
    if "environment.id" in chosen or chosen.get("environment", "gymnasium") not in ("gymnasium", "pettingzoo"):
        raise UsageError("env= chooses the environment, and so does an override. Leave one out.")
    each, given = list(env) if isinstance(env, list | tuple) else [env], dict[str, Any]()
    if not each:
        raise UsageError("env= has no environment in it.")
    ids = [_id_of(one, given) for one in each]
    team = getattr(sys.modules.get("pettingzoo"), "ParallelEnv", ())
    group = "pettingzoo" if all(inspect.isclass(one) and issubclass(one, team) for one in each) else "gymnasium"
    lines = [] if "environment" in chosen else [f"environment={group}"]
    return [*lines, f"environment.id={','.join(map(quoted, ids))}"], given


def _id_of(env: Any, given: dict[str, Any]) -> str:
    if isinstance(env, str):
        return env
    if not callable(env) or (hasattr(env, "step") and not inspect.isclass(env)):
        name = type(getattr(env, "unwrapped", env)).__name__
        raise UsageError(f"Runs need many new copies, so give a class or a function: env=lambda: {name}(...).")
    if is_importable(env):
        return f"{env.__module__}:{env.__qualname__}"
    name = name if (name := getattr(env, "__name__", "")).isidentifier() else "env"
    name = name if given.get(name, env) is env else f"{name}{len(given) + 1}"
    given[name] = env
    return f"{MAIN}:{name}"
