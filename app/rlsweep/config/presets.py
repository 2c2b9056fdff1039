"""Keeps a preset from being missed, or applied to the wrong task."""

import functools
from typing import Any

from omegaconf import OmegaConf

from rlsweep.errors import UsageError, suggest

NAMES_THE_TASK = {"id": "gymnasium", "game": "atari"}
"""The settings that say which task an environment is, and the choice under which each is free."""


def check_preset(loader: Any, choices: Any, environment: dict[str, Any]) -> None:
    # Hydra passes over a missing optional file, which is right only for the automatic choice.
    preset, automatic = choices.get("preset"), f"{choices.algorithm}_{choices.environment}"
    if preset not in (None, automatic, "${algorithm}_${environment}") and preset not in _presets(loader):
        raise UsageError(f"There is no preset={preset}. {suggest(preset, _presets(loader), 'preset=')}")
    for key, value in _task_named_by(loader, choices.environment).items():
        if environment.get(key) != value:
            raise UsageError(
                f"environment={choices.environment} is {value}, with presets to match. "
                f"Did you mean environment={NAMES_THE_TASK[key]} environment.{key}={environment.get(key)}?"
            )


@functools.cache
def _presets(loader: Any) -> list[str]:
    return loader.get_group_options("preset")


@functools.cache
def _task_named_by(loader: Any, environment: str) -> dict[str, Any]:
    """The id or game that an environment's own file fixes."""
    own: Any = OmegaConf.to_container(loader.repository.load_config(f"environment/{environment}").config)
    own = own.get("environment", own)
    return {key: own[key] for key in NAMES_THE_TASK if key in own and own[key] != "???" and "${" not in str(own[key])}
