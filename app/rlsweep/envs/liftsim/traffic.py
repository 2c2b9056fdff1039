"""Who arrives when. The daily table is a half-hourly summary of the original's traffic."""

from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import bdtr, pdtr

from rlsweep.envs.liftsim.building import join_queue
from rlsweep.envs.liftsim.parts import DAY, HOUR
from rlsweep.jit import helper
from rlsweep.streams import next_normal, next_uniform

Pattern = Literal["daily", "uniform"]

_MOST_AT_ONCE = 12
# fmt: off
_PEOPLE_EACH_HALF_HOUR = np.array([
    # from floor 1
    [0, 0, 1, 2, 2, 1, 2, 4, 8, 15, 51, 105, 143, 181, 226, 274, 314, 371, 278, 107, 41, 20, 134, 297,
     391, 433, 378, 253, 164, 104, 75, 74, 69, 55, 41, 15, 11, 57, 109, 146, 152, 120, 87, 57, 30, 17, 8, 1],
    # to floor 1
    [33, 18, 8, 4, 2, 2, 2, 1, 2, 3, 1, 1, 1, 2, 23, 62, 56, 3, 1, 31, 142, 315, 398, 321,
     230, 146, 88, 57, 37, 60, 78, 76, 77, 89, 132, 268, 386, 440, 434, 310, 189, 174, 171, 142, 105, 68, 41, 38],
    # between upper floors
    [5, 3, 3, 1, 1, 1, 1, 2, 3, 6, 18, 33, 54, 78, 102, 122, 123, 116, 87, 58, 45, 66, 73, 115,
     155, 173, 157, 103, 73, 50, 32, 31, 32, 27, 32, 51, 70, 82, 88, 65, 60, 57, 44, 31, 21, 12, 8, 8],
])
_SHARES_OF_FLOORS_2_TO_10 = np.array([
    [6.7, 11.1, 10.3, 8.1, 7.7, 16.0, 14.5, 8.2, 17.4],  # as the destination from floor 1
    [5.1, 11.0, 10.1, 6.9, 6.1, 18.1, 15.7, 6.9, 20.0],  # as the source to floor 1
    [12.1, 11.6, 11.7, 12.0, 12.4, 9.2, 10.0, 12.2, 8.9],  # as the source between upper floors
])
# fmt: on


class Traffic(NamedTuple):
    """Cumulative probabilities for each half hour."""

    people: np.ndarray
    """Of the number who arrive in a step."""
    trip: np.ndarray
    """Of a person's source * floors + destination, both from 0."""
    uniform_weights: bool


def traffic_for(pattern: Pattern, floors: int) -> Traffic:
    counts = np.arange(_MOST_AT_ONCE)
    if pattern == "uniform":
        trips = np.tile(1 - np.eye(floors).ravel(), (48, 1))
        count = np.tile(bdtr(counts, _MOST_AT_ONCE, 0.5 / 150), (48, 1))
    else:
        trips = _PEOPLE_EACH_HALF_HOUR.T @ _trips_of_each_kind(floors)
        count = pdtr(counts, trips.sum(1, keepdims=True) / (HOUR / 2))
    cumulative = trips.cumsum(1)
    return Traffic(count, cumulative / cumulative[:, -1:], pattern == "uniform")


def _trips_of_each_kind(floors: int) -> np.ndarray:
    """[3, floors * floors], each row adding up to 1. The shares are stretched over a building of another height."""
    places = np.linspace(0, 8, floors - 1)
    arriving, leaving, moving = (np.interp(places, np.arange(9), shares) for shares in _SHARES_OF_FLOORS_2_TO_10)
    trips = np.zeros((3, floors, floors))
    trips[0, 0, 1:], trips[1, 1:, 0], trips[2, 1:, 1:] = arriving, leaving, moving[:, None] * (1 - np.eye(floors - 1))
    return (trips / trips.sum((1, 2), keepdims=True)).reshape(3, -1)


@helper
def _draw(cumulative: np.ndarray, row: int, uniform: float) -> int:
    outcome = 0
    while outcome < cumulative.shape[1] and cumulative[row, outcome] < uniform:
        outcome += 1
    return outcome


@helper
def add_passengers(building: Any, queues: np.ndarray, traffic: Traffic, chance: np.ndarray, stream: int) -> None:
    half_hour = max(0, building.clock % DAY // 2 - 1) // 1800
    count, drawn = _draw(traffic.people, half_hour, next_uniform(chance, stream)), 0.0
    for left in range(count, 0, -1):  # sorted uniform draws, so that people queue by rising destination
        drawn += (1 - drawn) * (1 - next_uniform(chance, stream) ** (1 / left))
        source, destination = divmod(_draw(traffic.trip, half_hour, max(drawn, 1e-300)), len(queues))
        kg = 20 + 80 * next_uniform(chance, stream) if traffic.uniform_weights else 0.0
        while not 20 <= kg <= 100:
            kg = 50 + 10 * next_normal(chance, stream)
        join_queue(building, queues, source + 1, destination + 1, kg)
