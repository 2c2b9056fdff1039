"""Hydra's, OmegaConf's and YAML's errors in a line or two."""

import glob
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from rlsweep import credentials
from rlsweep.config.users_files import place_of
from rlsweep.errors import Unfinished, UsageError, suggest

_WANTS_TRACEBACK = os.environ.get("HYDRA_FULL_ERROR") == "1"


def _print_error(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)


on_error: Callable[[str], None] = _print_error


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """Print the cause and exit with status 2."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # makes Hydra pass errors on instead of printing them
    try:
        yield
    except Unfinished:
        sys.exit(1)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (UsageError, OSError, HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        if _WANTS_TRACEBACK:
            raise
        message = credentials.scrub(_explain(error), credentials.in_use)
        on_error(f"{message}{place_of(message)}")
        sys.exit(2)


def _explain(error: BaseException) -> str:
    cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else error
    if isinstance(cause, ConfigAttributeError | ConfigKeyError) and isinstance(cause.parent_node, DictConfig):
        return _unknown_key(str(cause.full_key), cause.parent_node)
    if missing := re.search(r"Missing mandatory value: (\S+)", str(cause)):
        return f"{missing[1]} needs a value. Add {missing[1]}=..."
    if isinstance(error, MissingConfigException) and error.options:
        group, _, option = str(error.missing_cfg_file).partition("/")
        if group == "hydra":
            group, _, option = str(error.missing_cfg_file).rpartition("/")
        if group == "environment" and option.startswith("ALE/"):
            return f"There is no {group}={option}. Did you mean environment=atari environment.game=NAME?"
        if group == "environment" and re.search(r"-v\d+$", option):
            return f"There is no {group}={option}. Did you mean environment=gymnasium environment.id={option}?"
        if own := next(Path().glob(f"*/{glob.escape(f'{group}/{option}')}.yaml"), None):
            return f"There is no {group}={option}. To use {own}, add --config-dir {own.parts[0]}"
        return f"There is no {group}={option}. {suggest(option, error.options, f'{group}=')}"
    if isinstance(error, OverrideParseException):
        return (
            f"Cannot read {error.override!r}. Write key=value, with inner quotes around text that has spaces, "
            "signs or accents: \"name='my run'\""
        )
    if ambiguous := re.match(r"Ambiguous value for argument '(.*)'", str(error)):
        return f"{ambiguous[1]} is a sweep. Add -m to run it, or give one value; a list goes in [brackets]."
    if isinstance(cause, OmegaConfBaseException):
        return f"{cause.full_key}: {str(cause).splitlines()[0]}"
    return " ".join(str(error).partition("Config search path")[0].split())


def _unknown_key(key: str, parent: DictConfig) -> str:
    section, dot, name = key.rpartition(".")
    if section.startswith(("environment.kwargs", "environment.metrics", "evaluation.kwargs", "network.kwargs")):
        return f"{key} is a new key, so it needs a plus: +{key}=..."
    if not section:
        for other, values in parent.items_ex(resolve=False):
            if other != "hydra" and isinstance(values, DictConfig) and name in values.keys():  # noqa: SIM118
                return f"There is no setting {key}. Did you mean {other!s}.{name}?"
    names = [other for other in parent if other not in ("hydra", "_target_")]
    names += [] if section else ["experiment", "preset"]
    if section == "algorithm":
        return (
            f"There is no setting {key} in {parent._target_.rpartition('.')[2]}. {suggest(name, names, 'algorithm.')}"
        )
    return f"There is no setting {key}. {suggest(name, names, section + dot)}"
