"""A PettingZoo parallel environment as one environment, whose observation and action have an entry for each seat."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from rlsweep.envs import nested
from rlsweep.envs.adapters import masks
from rlsweep.envs.adapters.info import numbers_in
from rlsweep.envs.adapters.instance import as_number
from rlsweep.envs.adapters.wrappers import Seated
from rlsweep.errors import UsageError

_RESET, _STEP = ("observations", "infos"), ("observations", "rewards", "terminations", "truncations", "infos")


class Team(gymnasium.Env[Any, Any], Seated):
    """Its spaces are those of one agent, and its reward is the sum of theirs. Empty seats repeat observations."""

    def __init__(self, env: Any) -> None:
        self._env, self.bare = env, env.unwrapped
        self.agent_names = tuple(getattr(env, "possible_agents", ()))
        if not self.agent_names:
            raise UsageError("It must list all agents that may ever take part, as possible_agents.")
        self.observation_space = self._common("observation", env.observation_space)
        self.action_space = self._common("action", env.action_space)
        self._seat_of = {name: seat for seat, name in enumerate(self.agent_names)}

    def _common(self, kind: str, space_of: Any) -> Any:
        first = space_of(self.agent_names[0])
        for name in self.agent_names[1:]:
            if space_of(name) != first:
                raise UsageError(
                    f"Its agents share one policy, so their spaces must be alike. The {kind}s of "
                    f"{self.agent_names[0]} are {first}, and those of {name} are {space_of(name)}."
                )
        return first

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[list[Any], dict[str, Any]]:
        observations, infos = _dicts("reset", _RESET, self._env.reset(seed=seed))
        if not self._note_who_is_present(observations):
            raise UsageError("It has no agents after a reset.")
        self._seen = [observations[name if name in self._present else self._present[0]] for name in self.agent_names]
        return list(self._seen), self._info(infos)

    def _note_who_is_present(self, observations: Mapping[Any, Any]) -> bool:
        self._present = list(self._env.agents)
        for name in self._present:
            if name not in self._seat_of:
                raise UsageError(f"Its agent {name} is not among its possible_agents.")
            if name not in observations:
                raise nested.Mismatch("observations", f"having the agent {name}", f"one with {list(observations)}")
        return bool(self._present)

    def step(self, action: Any) -> tuple[list[Any], float, bool, bool, dict[str, Any]]:
        acting = self._present
        result = self._env.step({name: action[self._seat_of[name]] for name in acting})
        observations, rewards, terminations, truncations, infos = _dicts("step", _STEP, result)
        rewards = {name: as_number(f"rewards[{name!r}]", reward) for name, reward in rewards.items()}
        self._note_who_is_present(observations)
        self._present = [name for name in self._present if not (terminations.get(name) or truncations.get(name))]
        seats = [(0.0, True, False, True)] * len(self.agent_names)
        for name in acting:
            leaves = name not in self._present
            cut_short = bool(truncations.get(name) and not terminations.get(name))
            seats[self._seat_of[name]] = rewards.get(name, 0.0), leaves and not cut_short, cut_short, False
        for name in observations.keys() & self._seat_of.keys():
            self._seen[self._seat_of[name]] = observations[name]
        self.seats, over = np.array(seats).T, not self._present
        truncated = over and any(seat[2] for seat in seats)
        return list(self._seen), sum(rewards.values()), over and not truncated, truncated, self._info(infos)

    def _info(self, infos: Mapping[Any, Any]) -> dict[str, Any]:
        """The agents' means, and a mask or None for each seat."""
        numbers: dict[str, list[float]] = {}
        for name, info in infos.items():
            for key, value in numbers_in(info if isinstance(info, Mapping) else {name: info}).items():
                numbers.setdefault(key, []).append(value)
        merged: dict[str, Any] = {key: sum(values) / len(values) for key, values in numbers.items()}
        for key in masks.NAMES:
            if any(each := [key in infos.get(name, ()) for name in self.agent_names]):
                merged[key] = [
                    infos[name][key] if has else None for name, has in zip(self.agent_names, each, strict=True)
                ]
        return merged

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()


def _dicts(call: str, names: tuple[str, ...], result: Any) -> Any:
    if not (
        isinstance(result, tuple | list) and len(result) == len(names) and all(isinstance(x, Mapping) for x in result)
    ):
        raise nested.Mismatch(f"The result of {call}()", f"({', '.join(names)}), each by agent", nested.shown(result))
    return result
