"""Settings that a stored config may lack, each with the value that does what was done without it."""

from typing import Any

from rlsweep.settings import dotted
from rlsweep.store.run import WHAT_IS_LEARNED

_ADDED: dict[str, dict[str, Any]] = {
    "algorithm": {"normalise_rewards": False, "exploration_persistence": 0.0, "largest_kl": None, "crossover": 0.0},
    "environment": {"metrics": {}, "masks": "info.action_mask", "isolation": "auto", "vector": False, "frames": 1},
    "network": {"variance_epsilon": 1e-8, "normalisation": "none", "residual": False}
    | {"smallest_grid": None, "grid_filters": 16, "grid_features": 128, "by_name": False},
    "evaluation": {"kwargs": {}, "objective": "max:return", "baselines": []},
}
_ADDED_AT_THE_TOP = {"init_from": None, "stop": {"score": None, "minutes": None, "every": None}}


def with_added_top(config: dict[str, Any]) -> dict[str, Any]:
    return config | {key: value for key, value in _ADDED_AT_THE_TOP.items() if key not in config}


def added_settings(config: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By section. They apply where that section's settings have such a field."""
    if config.get("environment", {}).get("_target_") == "rlsweep.envs.LiftSim":
        return _ADDED | {"evaluation": _ADDED["evaluation"] | {"baselines": ["rule_dispatcher"]}}
    return _ADDED


def learned_settings(config: dict[str, Any]) -> dict[str, str]:
    """As text, by key: all that bear on a run's score, the seed aside."""
    whole = config | {section: added | config.get(section, {}) for section, added in added_settings(config).items()}
    values = dotted({key: whole[key] for key in WHAT_IS_LEARNED if key in whole})
    values = {key: x for key, x in values.items() if x is not None or key.partition(".")[0] not in _ADDED_AT_THE_TOP}
    return {key: _as_typed(x) for key, x in values.items() if x != {}}


def _as_typed(value: Any) -> str:
    return str(list(value)).replace(" ", "") if isinstance(value, list | tuple) else str(value)
