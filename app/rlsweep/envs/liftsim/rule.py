"""The original's rule-based dispatcher: the reference score. Its two oddities are marked, and define that score."""

from typing import Any

import numpy as np

from rlsweep.envs.liftsim.parts import DOWN, NO_COMMAND, UP, floor_position, has, side_of
from rlsweep.jit import helper, kernel

_NOBODY = -1


@kernel
def dispatch(cars: np.ndarray, queues: np.ndarray, commands: np.ndarray) -> None:
    """Cars claim calls in turn, and one that loses its call to a better claim takes another turn."""
    owner, record = np.full(queues.shape, _NOBODY), np.full(queues.shape, -np.inf)
    commands[:, 0], commands[:, 1] = NO_COMMAND, 1
    turns = list(range(len(cars)))
    while turns:
        index = turns.pop(0)
        car = cars[index]
        floor, side, score = _best_claim(car, queues, record)
        if floor:
            displaced = owner[floor - 1, side]
            if displaced != _NOBODY:
                turns.append(displaced)
                if car.dir != 0:
                    commands[displaced, 0], commands[displaced, 1] = NO_COMMAND, 1
            direction = -1 if car.dir == 0 and side == DOWN else 1  # an oddity: +1 for a car that is going down
        elif car.dir != 0:
            side, direction = side_of(-car.dir), -car.dir
            floor = _farthest_unowned(car, queues, owner, side)
            score = car.dir * (floor - floor_position(car) - 0.01)
        if floor:
            owner[floor - 1, side], record[floor - 1, side] = index, score
            commands[index, 0], commands[index, 1] = floor, direction


@helper
def _best_claim(car: Any, queues: np.ndarray, record: np.ndarray) -> tuple[int, int, float]:
    best = 0, UP, -np.inf
    for side in (UP, DOWN):
        for floor in range(1, len(queues) + 1):
            score = _score(car, floor, side) if queues[floor - 1, side].lamp else -np.inf
            if score > max(record[floor - 1, side], best[2]):
                best = floor, side, score
    return best


@helper
def _score(car: Any, floor: int, side: int) -> float:
    if car.dir == 0:
        return -abs(floor - floor_position(car))
    score = car.dir * (floor_position(car) - floor)
    if side != side_of(car.dir) or score > 0.01:
        return -np.inf
    if has(car.stops, floor):
        score = min(0.0, score + 5)
    return score - 5 if car.v < 0.01 else score  # an oddity: the speed is signed


@helper
def _farthest_unowned(car: Any, queues: np.ndarray, owner: np.ndarray, side: int) -> int:
    found = 0
    for floor in range(1, len(queues) + 1):
        if queues[floor - 1, side].lamp and owner[floor - 1, side] == _NOBODY and (car.dir > 0 or not found):
            found = floor
    return found
