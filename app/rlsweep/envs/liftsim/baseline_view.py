"""The observation and the actions of PARL's baseline: 286 numbers and 22 choices, with ten floors and four cars."""

from typing import Any

import numpy as np

from rlsweep.envs.liftsim.parts import DAY, DOWN, FLOOR_HEIGHT, KEEP_COMMAND, NO_COMMAND, UP, has
from rlsweep.jit import helper

MASKED = False


@helper
def _block_size(floors: int) -> int:
    return 3 * floors + 34


def observation_size(floors: int, cars: int) -> int:
    return cars * _block_size(floors) + cars + 2 * floors + 6


def choices(floors: int) -> int:
    return 2 * floors + 2


@helper
def command(building: Any, cars: np.ndarray, queues: np.ndarray, index: int, action: int) -> tuple[int, int]:
    """Each floor going up, each floor going down, no command, and the stored command."""
    floors = len(queues)
    if action < 2 * floors:
        return action % floors + 1, 1 if action < floors else -1
    return NO_COMMAND if action == 2 * floors else KEEP_COMMAND, 1


@helper
def tent(out: np.ndarray, row: int, at: int, z: float, size: int) -> int:
    """Share 1 between the two entries around z. Returns where the next feature goes."""
    z = min(max(z, 0.0), size - 1)
    below = min(int(z), size - 2)
    out[row, at + below], out[row, at + below + 1] = 1 - (z - below), z - below
    return at + size


@helper
def _describe(car: Any, floors: int, out: np.ndarray, row: int) -> None:
    at = tent(out, row, 0, car.x / FLOOR_HEIGHT, floors)
    at = tent(out, row, at, (car.v + 2) / 0.2, 21)
    out[row, at], out[row, at + 1], out[row, at + 2] = car.door, car.opening, car.closing
    out[row, at + 4 + car.dir] = 1
    at = tent(out, row, at + 6, car.load / 400, 5)
    for floor in range(floors if car.stops else 0):
        out[row, at + floor] = has(car.stops, floor + 1)
    out[row, at + floors + car.cmd_floor] = 1
    out[row, at + 2 * floors + 1] = car.cmd_dir


@helper
def observe(building: Any, cars: np.ndarray, queues: np.ndarray, out: np.ndarray) -> None:
    """Fill a row of zeros for each car: itself, the other cars, which it is, the lamps and the time of day."""
    floors, block = len(queues), _block_size(len(queues))
    for row in range(len(cars)):
        _describe(cars[row], floors, out, row)
    for row in range(len(cars)):
        for place in range(1, len(cars)):
            other = np.uintp(place - (place <= row))
            for feature in range(block):
                out[np.uintp(row), np.uintp(block * place + feature)] = out[other, np.uintp(feature)]
        at = block * len(cars)
        out[row, at + row] = 1
        at += len(cars)
        for floor in range(floors):
            out[row, at + floor], out[row, at + floors + floor] = queues[floor, UP].lamp, queues[floor, DOWN].lamp
        out[row, at + 2 * floors + building.clock % DAY // (DAY // 6)] = 1
