"""What a building is made of, as records that compiled code can read by name. Floors count from 1."""

from typing import Any

import numpy as np

from rlsweep.jit import helper

STEP = 0.5  # seconds
HOUR, DAY = 7200, 172_800  # steps
FLOOR_HEIGHT = 4.0
TOP_SPEED = 2.0  # m/s; cars speed up and brake at 1 m/s^2
CAPACITY = 1600.0  # kg
PATIENCE = 600  # steps in a hall queue
WALK = 4  # steps to get in or out
DOORWAY = 2  # people who can walk each way at once
UP, DOWN = 0, 1  # the two sides of a floor's queues and lamps
NO_COMMAND, KEEP_COMMAND = 0, -1  # in place of a floor

_MOST_RIDERS = 80  # the capacity over the lightest person
LONGEST_QUEUE = 256  # the busiest 300 s bring 72 people on average


def _record(floats: str, integers: str, *arrays: tuple[str, str, int]) -> np.dtype[Any]:
    scalars = [(name, "f8") for name in floats.split()] + [(name, "i8") for name in integers.split()]
    return np.dtype([*scalars, *((name, kind, (size,)) for name, kind, size in arrays)])


# `buttons` and `stops` have a bit for each floor. `dir` is the direction of service: an empty car can move without one.
CAR = _record(
    "x v door dwell load alarm",
    "dir opening closing busy cmd_floor cmd_dir buttons stops riders entering leaving",
    ("entering_kg", "f8", DOORWAY),
    ("entering_floor", "i8", DOORWAY),
    ("entering_steps", "i8", DOORWAY),
    ("leaving_kg", "f8", DOORWAY),
    ("leaving_steps", "i8", DOORWAY),
    ("rider_kg", "f8", _MOST_RIDERS),
    ("rider_floor", "i1", _MOST_RIDERS),
)

# `lit_since` is what a controller could note by watching the lamp. The people are hidden from it.
QUEUE = _record(
    "",
    "lamp lit_since length",
    ("arrived", "i8", LONGEST_QUEUE),
    ("kg", "f8", LONGEST_QUEUE),
    ("floor", "i1", LONGEST_QUEUE),
)

# What the last step cost, and sums since the last hour or day was reported.
BUILDING = _record(
    "waiting energy given_up hour_reward day_waiting day_energy day_given_up",
    "clock delivered day_arrivals",
)


@helper
def is_still(car: Any) -> bool:
    return abs(car.v) < 0.01


@helper
def height_of(floor: int) -> float:
    return FLOOR_HEIGHT * (floor - 1)


@helper
def floor_position(car: Any) -> float:
    return car.x / FLOOR_HEIGHT + 1


@helper
def nearest_floor(car: Any) -> int:
    return int(floor_position(car) + 0.5)


@helper
def halting_height(car: Any) -> float:
    return car.x + car.v * abs(car.v) / 2


@helper
def is_reachable(car: Any, floor: int) -> bool:
    """Whether the car is there, or can stop there without turning against its direction of service."""
    there = is_still(car) and abs(floor_position(car) - floor) < 0.01
    return floor >= 1 and (there or car.dir * (height_of(floor) - halting_height(car)) >= -0.005)


@helper
def has(floors: int, floor: int) -> bool:
    return (floors >> floor) & 1 == 1


@helper
def side_of(direction: int) -> int:
    return UP if direction > 0 else DOWN
