"""Settings that a stored config may lack, each with the value that does what was done without it."""

from typing import Any

_ADDED: dict[str, dict[str, Any]] = {
    "algorithm": {"normalise_rewards": False},
    "environment": {"metrics": {}, "masks": "info.action_mask", "isolation": "auto"},
    "network": {"variance_epsilon": 1e-8},
    "evaluation": {"kwargs": {}, "objective": "max:return", "baselines": []},
}


def added_settings(config: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By section. They apply where that section's settings have such a field."""
    if config.get("environment", {}).get("_target_") == "rlsweep.envs.LiftSim":
        return _ADDED | {"evaluation": _ADDED["evaluation"] | {"baselines": ["rule_dispatcher"]}}
    return _ADDED
