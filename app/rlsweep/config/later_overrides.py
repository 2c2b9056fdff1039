"""Applying overrides to a stored config, as Hydra would."""

import copy
from collections.abc import Sequence
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from rlsweep import credentials
from rlsweep.errors import UsageError

_OF_EVALUATION = "evaluation.", "environment.metrics"


def applied(config: dict[str, Any], overrides: Sequence[str], *sections: str) -> dict[str, Any]:
    """Only those sections can change, so text elsewhere is never taken for an interpolation."""
    parsed = OverridesParser.create().parse_overrides(list(overrides))
    for override in parsed:
        if override.is_sweep_override():
            raise UsageError(f"{override.input_line} is a sweep. Give one value; a list goes in [brackets].")
    credentials.in_use.update(credentials.variables_in(" ".join(overrides)))
    changing = OmegaConf.create({key: copy.deepcopy(config[key]) for key in sections})
    OmegaConf.set_struct(changing, True)
    ConfigLoaderImpl._apply_overrides_to_config(parsed, changing)
    changed: Any = OmegaConf.to_container(changing, resolve=True)
    return config | changed


def with_evaluation_overrides(config: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    lines = []
    for line in overrides:
        key = line.partition("=")[0].lstrip("+~")
        if not key.startswith(_OF_EVALUATION) or key == "evaluation.times":
            hint = f" Did you mean +{line.lstrip('+').replace('environment', 'evaluation', 1)}?" * key.startswith(
                "environment.kwargs"
            )
            raise UsageError(f"{key} has no part in evaluating a saved agent.{hint or ' Give evaluation.* settings.'}")
        # Whether a key is new depends on the run, which the user should not have to know.
        is_open = key.startswith(("evaluation.kwargs.", "environment.metrics.")) and not line.startswith("~")
        lines.append(f"++{line.lstrip('+')}" if is_open else line)
    return applied(config, lines, "evaluation", "environment")
