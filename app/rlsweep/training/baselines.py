"""Rules that play the episodes of an evaluation beside the agent."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from rlsweep import generators, loading
from rlsweep.envs import Environment, Envs, Spaces, Step
from rlsweep.errors import UsageError, describe, suggest
from rlsweep.streams import Streams

RANDOM = "random"


class Controller(Protocol):
    """Chooses the actions of one episode in each copy. It is made anew for the next."""

    def act(self, envs: Envs, playing: np.ndarray, last: Step | None) -> np.ndarray:
        """`playing` is [runs, copies]. It may add to the envs' faults."""


class Baseline(NamedTuple):
    name: str
    environment: Environment
    controller: Callable[[Spaces, Streams], Controller]


def baseline_for(given: str, environment: Environment) -> Baseline:
    """`given` is an entry of `evaluation.baselines`."""
    if given == RANDOM:
        return Baseline(given, environment, RandomPlay)
    if given in environment.rules:
        return Baseline(given.replace("_", " "), environment.rules[given], RandomPlay)
    if "." not in given and ":" not in given:
        hint = suggest(given, [RANDOM, *environment.rules])
        raise UsageError(f"There is no baseline {given}. {hint} Write one of your own as module.function.")
    rule = loading.resolve(given, "evaluation.baselines")
    # Only Python code, so that a config inside a checkpoint cannot call whatever it likes.
    if not inspect.isfunction(rule.__call__ if inspect.isclass(rule) else rule):
        raise UsageError(f"The baseline {given} is neither a function nor a class with __call__.")
    loading.named_modules.add(rule.__module__)
    return Baseline(given, environment, lambda spaces, streams: Rule(given, rule, spaces, streams))


class RandomPlay:
    def __init__(self, spaces: Spaces, streams: Streams) -> None:
        self._spaces, self._streams = spaces, streams

    def act(self, envs: Envs, playing: np.ndarray, last: Step | None) -> np.ndarray:
        draws = self._streams.uniform(envs.observation.shape[1], self._spaces.action_size)
        return self._spaces.random_actions(draws, envs.observation)


class Rule:
    """A user's function from the environment's own observation to its own action. A class is built for each episode."""

    def __init__(self, name: str, rule: Any, spaces: Spaces, streams: Streams) -> None:
        self._name, self._rule, self._spaces = name, rule, spaces
        self._seeds = streams.positions.reshape(streams.runs, -1) % 2**32
        self._takes_mask = (
            "action_mask" in inspect.signature(rule.__call__ if inspect.isclass(rule) else rule).parameters
        )
        self._chance: dict[tuple[int, int], generators.Generators] = {}
        self._players: dict[tuple[int, int], Any] = {}

    def act(self, envs: Envs, playing: np.ndarray, last: Step | None) -> np.ndarray:
        spaces, observation = self._spaces, envs.observation
        action = spaces.random_actions(np.full((*observation.shape[:2], spaces.action_size), 0.5), observation)
        with generators.lent():
            for run, row in np.argwhere(playing.repeat(spaces.agents, 1)).tolist():
                try:
                    action[run, row] = self.choose(observation[run, row], (run, row))
                except UsageError as error:
                    envs.faults.setdefault(run, error)
        return action

    def choose(self, encoded: np.ndarray, at: tuple[int, int]) -> np.ndarray:
        spaces = self._spaces
        allowed = spaces.allowed(encoded[None, None])[0, 0] if spaces.mask else None
        if at not in self._chance:
            self._chance[at] = generators.Generators(
                int(self._seeds[at[0], at[1] // spaces.agents]) ^ at[1] % spaces.agents
            )
        try:
            with self._chance[at]:
                if at not in self._players:
                    self._players[at] = self._rule() if inspect.isclass(self._rule) else self._rule
                options = {"action_mask": allowed} if self._takes_mask else {}
                action = spaces.encode_action(self._players[at](spaces.decode_observation(encoded), **options))
        except Exception as error:
            raise UsageError(f"The baseline {self._name} failed. {describe(error)}") from error
        if allowed is not None and not allowed[action + np.cumsum([0, *spaces.choices[:-1]])].all():
            raise UsageError(f"The baseline {self._name} chose a masked action. It can take a parameter action_mask.")
        return action


def try_out(given: str, environment: Environment) -> None:
    """So that a rule that does not fit the task is refused before any training."""
    spaces, streams = environment.spaces(), Streams([0], "baseline")
    controller = baseline_for(given, environment).controller(spaces, streams)
    if isinstance(controller, Rule):
        with generators.lent():
            controller.choose(environment.example_observation(), (0, 0))
