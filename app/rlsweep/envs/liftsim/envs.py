"""Many buildings as one batch, with a row for each car.

A view is a module that says what a car sees and may choose: `observe`, `command`, their sizes, and `MASKED`.
"""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Interval
from gymnasium import spaces

from rlsweep.envs.episodes import EpisodeTally
from rlsweep.envs.interface import Environment, Envs, Step
from rlsweep.envs.liftsim import baseline_view, calls_view, rule
from rlsweep.envs.liftsim.building import advance
from rlsweep.envs.liftsim.parts import BUILDING, CAR, DAY, HOUR, KEEP_COMMAND, QUEUE
from rlsweep.envs.liftsim.traffic import Pattern, Traffic, add_passengers, traffic_for
from rlsweep.envs.spaces import Spaces
from rlsweep.errors import UsageError
from rlsweep.jit import helper, kernel
from rlsweep.settings import Count, NonNegative
from rlsweep.state import State, combine
from rlsweep.streams import Streams, next_uniform

_VIEWS: dict[str, Any] = {"baseline": baseline_view, "calls": calls_view}
_READINGS = "hour_reward", "mean_wait_seconds", "day_energy_megajoules", "day_give_ups"
_PASSENGERS, _BOARDING = 0, 1  # a stream each, so that every controller meets the same people


@dataclass(frozen=True)
class LiftSim(Environment):
    name: str
    floors: Annotated[int, Interval(ge=3, le=60)]
    cars: Annotated[int, Interval(ge=1, le=32)]
    traffic: Pattern
    view: Literal["baseline", "calls"]
    decision_interval: Count
    costs: tuple[NonNegative, NonNegative, NonNegative]
    staggered: bool
    start_hour: Annotated[int, Interval(ge=0, le=23)]

    def __post_init__(self) -> None:
        if HOUR % self.decision_interval:
            raise UsageError(f"environment.decision_interval must divide the {HOUR} steps of an hour.")

    def spaces(self) -> Spaces:
        view = _VIEWS[self.view]
        features = spaces.Box(-1e4, 1e4, (view.observation_size(self.floors, self.cars),), np.float32)
        actions = spaces.Discrete(view.choices(self.floors))
        return Spaces(features, actions, masked=view.MASKED, agents=self.cars, readings=_READINGS)

    def make(self, runs: int, copies: int, threads: int) -> LiftSimEnvs:
        return LiftSimEnvs(self, runs, copies)

    @property
    def bytes_a_copy(self) -> int:  # type: ignore[override]
        return self.cars * CAR.itemsize + 2 * self.floors * QUEUE.itemsize

    @property
    def for_evaluation(self) -> LiftSim:
        return dataclasses.replace(self, staggered=False)

    @property
    def for_filming(self) -> LiftSim:
        return dataclasses.replace(self, start_hour=12)  # at midnight there is nothing to see

    @property
    def rules(self) -> dict[str, Environment]:
        return {"rule_dispatcher": _UnderTheRule(**vars(self))}


class _UnderTheRule(LiftSim):
    def make(self, runs: int, copies: int, threads: int) -> LiftSimEnvs:
        return _DispatchedEnvs(self, runs, copies)


@helper
def _as_records(memory: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The state crosses into compiled code as plain integers, which numba accepts far more quickly."""
    return memory[0].view(BUILDING), memory[1].view(CAR), memory[2].view(QUEUE)


@helper
def _step(
    building: Any,
    cars: np.ndarray,
    queues: np.ndarray,
    traffic: Traffic,
    chance: np.ndarray,
    commands: np.ndarray,
    order: np.ndarray,
) -> float:
    building.clock += 1
    add_passengers(building, queues, traffic, chance, _PASSENGERS)
    for index in range(len(cars)):
        other = int(next_uniform(chance, _BOARDING) * (index + 1))
        order[index] = order[other]
        order[other] = index
    reward = advance(building, cars, queues, commands, order)
    building.hour_reward += reward
    building.day_waiting += building.waiting
    building.day_energy += building.energy
    building.day_given_up += building.given_up
    return reward


@functools.cache
def _compile(name: str) -> Callable[..., None]:
    command, observe = _VIEWS[name].command, _VIEWS[name].observe

    def decide(
        memory: tuple[np.ndarray, ...],
        tables: tuple[Any, ...],
        action: np.ndarray,
        steps: int,
        costs: np.ndarray,
        score: np.ndarray,
        reward: np.ndarray,
        observation: np.ndarray,
    ) -> None:
        (buildings, all_cars, all_queues), traffic = _as_records(memory), Traffic(*tables)
        commands, order = np.empty((action.shape[1], 2), np.int64), np.empty(action.shape[1], np.int64)
        for at in range(len(buildings)):
            building, cars, queues, chance = buildings[at, 0], all_cars[at], all_queues[at], memory[3][at]
            for index in range(len(cars)):
                commands[index, 0], commands[index, 1] = command(building, cars, queues, index, action[at, index])
            cost = 0.0
            for _ in range(steps):
                score[at] += _step(building, cars, queues, traffic, chance, commands, order)
                cost += costs[0] * building.waiting + costs[1] * building.energy + costs[2] * building.given_up
                commands[:, 0] = KEEP_COMMAND
            reward[at] = -cost
            observe(building, cars, queues, observation[at])

    decide.__qualname__ = f"decide_{name}"  # a cache file each
    return kernel(decide)


@kernel
def _follow_the_rule(memory: tuple[np.ndarray, ...], tables: tuple[Any, ...], steps: int, score: np.ndarray) -> None:
    (buildings, all_cars, all_queues), traffic = _as_records(memory), Traffic(*tables)
    commands, order = np.empty((all_cars.shape[1], 2), np.int64), np.empty(all_cars.shape[1], np.int64)
    for at in range(len(buildings)):
        building, cars, queues, chance = buildings[at, 0], all_cars[at], all_queues[at], memory[3][at]
        for _ in range(steps):
            rule.dispatch(cars, queues, commands)
            score[at] += _step(building, cars, queues, traffic, chance, commands, order)


class LiftSimEnvs(Envs):
    """A building never ends or resets. Each 24 hours since its start count as an episode."""

    resumable = True

    def __init__(self, settings: LiftSim, runs: int, copies: int) -> None:
        self._settings, self._decide, self._costs = settings, _compile(settings.view), np.array(settings.costs)
        self._traffic = tuple(traffic_for(settings.traffic, settings.floors))
        self._shape, self._features = (runs, copies), settings.spaces().observation_shape[0]
        self.buildings, self.cars = np.zeros((runs, copies, 1), BUILDING), np.zeros((runs, copies, settings.cars), CAR)
        self.queues, self._chance = (
            np.zeros((runs, copies, settings.floors, 2), QUEUE),
            np.zeros((runs, copies, 2), np.int64),
        )
        self._arrays = [array.view(np.int64) for array in (self.buildings, self.cars, self.queues, self._chance)]
        self._memory = tuple(array.reshape(-1, *array.shape[2:]) for array in self._arrays)
        self._nowhere, self._everywhere = np.zeros(self._shape, bool), np.ones(self._shape, bool)
        self.episodes = EpisodeTally(runs, copies, settings.cars)
        self.faults: dict[int, BaseException] = {}

    @property
    def state(self) -> State:
        own = dict(zip(("buildings", "cars", "queues", "chance"), self._arrays, strict=True))
        return {**own, "observation": self.observation, **combine(episodes=self.episodes)}

    def reset(self, streams: Streams) -> None:
        for array in self._arrays:
            array[:] = 0
        self.cars["cmd_dir"] = 1
        own = Streams(streams.split(self._shape[1]).ravel().tolist(), "building")
        self._chance[:] = own.split(2).reshape(self._chance.shape)
        start = own.integers(DAY).reshape(self.buildings.shape)
        self.buildings["clock"] = start if self._settings.staggered else self._settings.start_hour * HOUR
        self.episodes.restart()
        self._advance(np.zeros((*self._shape, self._settings.cars), np.int64), steps=0)

    def _advance(self, action: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
        action = np.ascontiguousarray(action).reshape(-1, self._settings.cars)
        score, reward = np.zeros(len(action)), np.empty(action.shape, np.float32)
        observation = np.zeros((*action.shape, self._features), np.float32)
        self._decide(self._memory, self._traffic, action, steps, self._costs, score, reward, observation)
        self.observation = observation.reshape(self._shape[0], -1, self._features)
        return score.reshape(self._shape), reward.reshape(self._shape[0], -1)

    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        interval = self._settings.decision_interval
        score, reward = self._advance(action, interval)
        steps = (int(self.episodes.length[0, 0]) + 1) * interval  # the same for all buildings
        self.episodes.add(score, self._nowhere, self._everywhere if steps == DAY else self._nowhere)
        if steps % HOUR == 0:
            self._report(whole_day=steps == DAY)
        return Step(reward, np.zeros(reward.shape, bool), np.zeros(reward.shape, bool), self.observation)

    def _report(self, whole_day: bool) -> None:
        sums = self.buildings[:, :, 0]
        readings, names = [sums["hour_reward"]], ["hour_reward"]
        if whole_day:
            mean_wait = sums["day_waiting"] / np.maximum(sums["day_arrivals"], 1)
            readings += [mean_wait, sums["day_energy"] / 1e6, sums["day_given_up"]]
            names += ["day_waiting", "day_arrivals", "day_energy", "day_given_up"]
        for name, values in zip(_READINGS, readings, strict=False):
            self.episodes.note(name, values)
        sums[names] = 0

    def follow_the_rule(self, steps: int) -> np.ndarray:
        """The reported reward of each building over that many steps under the rule dispatcher."""
        score = np.zeros(self._shape)
        _follow_the_rule(self._memory, self._traffic, steps, score.reshape(-1))
        return score

    def picture(self) -> np.ndarray:
        from rlsweep.envs.liftsim.picture import draw

        return draw(self.buildings[0, 0, 0], self.cars[0, 0], self.queues[0, 0])

    def close(self) -> None:
        pass


class _DispatchedEnvs(LiftSimEnvs):
    """The rule commands the cars at every half second, in place of the actions."""

    def _advance(self, action: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
        if not steps:
            return super()._advance(action, steps)
        return self.follow_the_rule(steps), np.zeros(action.shape[:2], np.float32)
