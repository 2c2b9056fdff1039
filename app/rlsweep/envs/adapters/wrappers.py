"""Looking beneath wrappers, so that one that changes rewards or keeps statistics does no harm."""

import re
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from rlsweep.errors import UsageError

Env = gymnasium.Env[Any, Any]


class Adapter:
    """Stands for an environment with another interface."""

    bare: Any
    """That environment, beneath its wrappers."""


class Seated(Adapter):
    """Its observation and its action have an entry for each agent that may take part."""

    agent_names: tuple[Any, ...]
    seats: np.ndarray
    """[4, agents]: the last step's reward, terminated, truncated and idle, as in `Step`."""


def layers(env: Env) -> Iterator[Env]:
    """The outermost wrapper first, and the bare environment last."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def is_shipped(kind: Any) -> bool:
    """Whether a class, or a path to one, is Gymnasium's own. Those keep to its rules, and need no watching."""
    return (kind if isinstance(kind, str) else getattr(kind, "__module__", "")).startswith("gymnasium.")


def episode_limit(env: Env) -> int | None:
    limits = (layer._max_episode_steps for layer in layers(env) if isinstance(layer, wrappers.TimeLimit))
    return min(limits, default=None)


def changes_reward(layer: Env) -> bool:
    """By its kind. Other wrappers, such as one that repeats actions, are part of the task."""
    name = type(layer).__name__.lower()
    by_name = isinstance(layer, gymnasium.Wrapper) and "reward" in name and re.search("normali[sz]|scal|clip", name)
    return isinstance(layer, gymnasium.RewardWrapper | wrappers.NormalizeReward) or bool(by_name)


def refusal_of_statistics(layer: Env) -> UsageError:
    return UsageError(
        f"The wrapper {type(layer).__name__} changes observations by what earlier episodes showed, and a saved agent "
        "would be left without those statistics. Leave it out: algorithm.normalise_observations=true does the same, "
        "and saves them with the agent."
    )


class Score:
    """Adds up the rewards that a layer gives, whatever the wrappers around it make of them."""

    def __init__(self, layer: Any) -> None:
        self._total, self._step, layer.step = 0.0, layer.step, self._add

    def _add(self, action: Any) -> Any:
        result = self._step(action)
        self._total = self._total + result[1]
        return result

    def take(self) -> Any:
        """The sum since the last call."""
        total, self._total = self._total, 0.0
        return total
