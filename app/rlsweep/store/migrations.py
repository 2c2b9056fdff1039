"""What an earlier release stored in another form than this one does."""

import re
from typing import Any

from rlsweep.state import State

# SAC's networks, before they had a `Body`.
_RENAMED = (r"\b(dense|twins)\.weights$", "body.heads.0.weights"), (r"\bown\.", "body.own.")
_IGNORED_LAST_ACTIVATION = "rlsweep.algorithms.sac.SAC", "rlsweep.algorithms.ga.GA"


def with_present_names(rows: dict[str, Any], state: State) -> dict[str, Any]:
    def present(name: str) -> str:
        names = (name, *(re.sub(old, new, name, count=1) for old, new in _RENAMED))
        return next((each for each in names if each in state), name)

    return {present(name): row for name, row in rows.items()}


def network_as_trained(config: dict[str, Any]) -> dict[str, Any]:
    network = config["network"]
    if "residual" not in network and config["algorithm"].get("_target_") in _IGNORED_LAST_ACTIVATION:
        return network | {"last_activation": network.get("activation")}
    return network
