"""A car's own view: it chooses among the calls that it could serve, listed by distance and described side by side.

What is learned about one floor then holds for all. Everything here follows from the cars' reported state, the lamps
and the time: queues stay hidden.
"""

from typing import Any

import numpy as np

from rlsweep.envs.liftsim.baseline_view import tent
from rlsweep.envs.liftsim.parts import (
    CAPACITY,
    DAY,
    FLOOR_HEIGHT,
    NO_COMMAND,
    STEP,
    TOP_SPEED,
    UP,
    halting_height,
    has,
    height_of,
    is_reachable,
    nearest_floor,
    side_of,
)
from rlsweep.jit import helper

MASKED = True

_NOTHING, _LOBBY, _FARTHEST, _OLDEST, _NEAREST, _CHOICES = 0, 1, 2, 3, 4, 8  # the last four are the nearest calls
_CALL_FEATURES, _CAR_FEATURES, _TIME_FEATURES = 10, 16, 25
_SIZE = (_CHOICES - 1) * _CALL_FEATURES + _CAR_FEATURES + _TIME_FEATURES
_NO_CALL = -1  # any other call is 2 * (floor - 1) + side
_STOP_SECONDS, _MINUTE = 10.0, 60.0


def observation_size(floors: int, cars: int) -> int:
    return _SIZE


def choices(floors: int) -> int:
    return _CHOICES


@helper
def _can_serve(car: Any, floor: int, side: int) -> bool:
    """A stop for anyone else would open the door on people who cannot get in."""
    if car.stops:
        return side == side_of(car.dir) and is_reachable(car, floor)
    return not (car.door > 0 and floor == nearest_floor(car) and side != side_of(car.dir))


@helper
def _seconds_away(car: Any, floor: int, side: int) -> float:
    """Roughly, if the car first lets off its riders."""
    position, target = halting_height(car), height_of(floor)
    seconds, on_the_way = abs(car.v) + 3 * car.door, _can_serve(car, floor, side)
    turn, stop = position, 0
    while car.stops >> stop > 1:
        stop += 1
        if has(car.stops, stop) and not (on_the_way and car.dir * (stop - floor) >= 0):
            seconds += _STOP_SECONDS
            turn = height_of(stop) if car.dir * (height_of(stop) - turn) > 0 else turn
    return seconds + (abs(turn - position) + abs(target - turn)) / TOP_SPEED


@helper
def _list_calls(car: Any, queues: np.ndarray, calls: np.ndarray) -> None:
    """The call that each choice stands for."""
    calls[:] = _NO_CALL
    if not car.stops:
        calls[_LOBBY] = UP
    position, listed, oldest = halting_height(car) / FLOOR_HEIGHT + 1, 0, np.inf
    below = min(max(int(position), 0), len(queues))
    above = below + 1
    for _ in range(len(queues)):
        goes_down = above > len(queues) or (below >= 1 and position - below <= above - position)
        floor, below, above = (below, below - 1, above) if goes_down else (above, below, above + 1)
        for side in range(2):
            queue = queues[floor - 1, side]
            if queue.lamp and _can_serve(car, floor, side):
                call = 2 * (floor - 1) + side
                calls[_NEAREST + listed if _NEAREST + listed < _CHOICES else _FARTHEST] = call
                listed += 1
                if queue.lit_since < oldest:
                    calls[_OLDEST], oldest = call, queue.lit_since
    for choice in range(_CHOICES):
        if choice != _OLDEST and calls[choice] == calls[_OLDEST]:
            calls[_OLDEST] = _NO_CALL  # it is on the list already


@helper
def command(building: Any, cars: np.ndarray, queues: np.ndarray, index: int, action: int) -> tuple[int, int]:
    calls = np.empty(_CHOICES, np.int64)
    _list_calls(cars[index], queues, calls)
    call = calls[action]
    return (NO_COMMAND, 1) if call == _NO_CALL else (call // 2 + 1, 1 if call % 2 == UP else -1)


@helper
def _is_sent_to(car: Any, floor: int, side: int) -> bool:
    return car.cmd_floor == floor and side_of(car.cmd_dir) == side


@helper
def _describe_call(building: Any, cars: np.ndarray, queues: np.ndarray, index: int, call: int, out: np.ndarray) -> None:
    car, floor, side = cars[index], call // 2 + 1, call % 2
    queue, seconds = queues[floor - 1, side], _seconds_away(car, floor, side)
    soonest = soonest_sent = seconds + 20
    for other in range(len(cars)):
        if other != index:
            theirs = _seconds_away(cars[other], floor, side) + 0.01 * np.sign(other - index)
            soonest = min(soonest, theirs)
            soonest_sent = min(soonest_sent, theirs if _is_sent_to(cars[other], floor, side) else np.inf)
    earlier = 0  # calls the same way that a car coming from further back would meet first
    for other in range(floor - 1) if side == UP else range(floor, len(queues)):
        earlier += queues[other, side].lamp
    out[0], out[1], out[2] = seconds / 20, 1 - 2 * side, floor / len(queues)
    out[3] = queue.lamp * (0.5 + STEP * (building.clock - queue.lit_since) / _MINUTE)
    out[4], out[5] = _is_sent_to(car, floor, side), has(car.stops, floor)
    out[6], out[7] = max(soonest - seconds, -20) / 10, soonest < seconds
    out[8], out[9] = max(soonest_sent - seconds, -20) / 20 - 1, earlier / 3


@helper
def _count(floors: int) -> int:
    count = 0
    while floors:
        floors, count = floors & (floors - 1), count + 1
    return count


@helper
def _describe_cars(building: Any, cars: np.ndarray, queues: np.ndarray, index: int, out: np.ndarray) -> None:
    car, top = cars[index], height_of(len(queues))
    out[0], out[1], out[2], out[3] = car.x / top, car.v / TOP_SPEED, car.dir, car.door
    out[4], out[5], out[6], out[7] = 2 * car.load / CAPACITY, _count(car.stops) / 3, car.stops == 0, car.alarm
    for other in range(len(cars)):
        if other != index:
            car = cars[other]
            out[8] += car.load / CAPACITY
            out[9] += _count(car.stops) / 6
            out[10] += (car.stops == 0) / 2
            out[11] += car.stops == 0 and (car.x < 1 or car.cmd_floor == 1)
    for floor in range(len(queues)):
        for side in range(2):
            if queues[floor, side].lamp:
                out[12 + side] += 1 / 4
                out[14 + side] += STEP * (building.clock - queues[floor, side].lit_since) / (3 * _MINUTE)


@helper
def observe(building: Any, cars: np.ndarray, queues: np.ndarray, out: np.ndarray) -> None:
    """Fill a row of zeros for each car: the cars, the time of day, the call of each choice, and the mask."""
    calls = np.empty(_CHOICES, np.int64)
    for row in range(len(cars)):
        _describe_cars(building, cars, queues, row, out[row])
        at = tent(out, row, _CAR_FEATURES, building.clock % DAY / DAY * 24, _TIME_FEATURES)
        _list_calls(cars[row], queues, calls)
        out[row, _SIZE + _NOTHING] = 1
        for choice in range(1, _CHOICES):
            if calls[choice] != _NO_CALL:
                _describe_call(
                    building, cars, queues, row, calls[choice], out[row, at + (choice - 1) * _CALL_FEATURES :]
                )
                out[row, _SIZE + choice] = 1
