"""Keeps a preset from being missed, or applied to the wrong task."""

import functools
from typing import Any

from omegaconf import OmegaConf

from rlsweep.errors import UsageError, suggest
from rlsweep.settings import dotted

NAMES_THE_TASK = {"id": "gymnasium", "game": "atari"}
"""The settings that say which task an environment is, and the choice under which each is free."""


def check_preset(loader: Any, choices: dict[str, Any], environment: dict[str, Any]) -> str:
    """Returns the one that applies, which may be `none`."""
    # Hydra passes over a missing optional file, which is right only for the automatic choice.
    preset, automatic = choices.get("preset"), f"{choices['algorithm']}_{choices['environment']}"
    preset = automatic if preset == "${algorithm}_${environment}" else preset
    if preset not in (None, automatic) and preset not in _presets(loader):
        raise UsageError(f"There is no preset={preset}. {suggest(preset, _presets(loader), 'preset=')}")
    for key, value in _task_named_by(loader, choices["environment"]).items():
        if environment.get(key) != value:
            raise UsageError(
                f"environment={choices['environment']} is {value}, with presets to match. "
                f"Did you mean environment={NAMES_THE_TASK[key]} environment.{key}={environment.get(key)}?"
            )
    return str(preset) if preset in _presets(loader) else "none"


@functools.cache
def set_by(loader: Any, preset: str) -> dict[str, Any]:
    """The values in its file, and in those that it builds on."""
    loaded = loader.repository.load_config(f"preset/{preset}")
    own: Any = OmegaConf.to_container(loaded.config)
    others = [name for each in loaded.defaults_list or () if (name := getattr(each, "path", "")) in _presets(loader)]
    return {key: value for other in others for key, value in set_by(loader, other).items()} | dotted(own)


@functools.cache
def _presets(loader: Any) -> list[str]:
    return loader.get_group_options("preset")


@functools.cache
def _task_named_by(loader: Any, environment: str) -> dict[str, Any]:
    """The id or game that an environment's own file fixes."""
    own: Any = OmegaConf.to_container(loader.repository.load_config(f"environment/{environment}").config)
    own = own.get("environment", own)
    return {key: own[key] for key in NAMES_THE_TASK if key in own and own[key] != "???" and "${" not in str(own[key])}
