"""One step of a car."""

from typing import Any

from rlsweep.envs.liftsim import motion
from rlsweep.envs.liftsim.parts import (
    DOORWAY,
    NO_COMMAND,
    STEP,
    WALK,
    floor_position,
    has,
    height_of,
    is_reachable,
    is_still,
    nearest_floor,
)
from rlsweep.jit import helper

_DWELL = 2.5  # seconds that a door stays open at least
_CAR_KG, _COUNTERWEIGHT_KG, _GRAVITY = 300, 600, 9.8
_MOTOR = 0.27 / 0.8  # the original multiplies by the pulley's radius; 80% efficiency
_STANDBY_JOULES, _DOOR_JOULES = 50, 175


@helper
def advance(car: Any, floors: int) -> tuple[float, int]:
    """Returns the energy used and the people delivered."""
    target, had_stops = _target(car, floors), car.stops != 0
    distance = height_of(target) - car.x if target else 0.0
    if is_still(car):
        if target and abs(distance) < 0.01:
            _arrive(car, target)
        _choose_direction(car, had_stops, floors)
    _accept_buttons(car, floors)
    _move_door(car)
    energy = _move(car, distance)
    car.alarm = max(0.0, car.alarm - STEP)
    if car.door == 1:
        car.dwell = max(0.0, car.dwell - STEP)
    delivered = _walk_out(car)
    _walk_in(car)
    if car.door == 1 and car.leaving < DOORWAY:
        _unload_one(car)
    car.busy = car.entering > 0 or car.leaving > 0 or _first_rider_for_here(car) >= 0
    if car.door == 1 and car.dwell == 0 and not (car.opening or car.busy):
        car.closing = True
    return energy, delivered


@helper
def _target(car: Any, floors: int) -> int:
    """The lowest candidate, or the highest when going down. 0 if there is none."""
    candidates = car.stops
    if car.alarm == 0 and is_reachable(car, car.cmd_floor):
        candidates |= 1 << car.cmd_floor
    target = 0
    for floor in range(1, floors + 1 if candidates else 0):
        if has(candidates, floor) and (target == 0 or car.dir < 0):
            target = floor
    return target


@helper
def _arrive(car: Any, floor: int) -> None:
    if car.door == 1:
        car.buttons &= ~(1 << floor)
        car.stops &= ~(1 << floor)
        car.cmd_floor = NO_COMMAND  # whichever floor it named
    elif car.alarm == 0:
        car.opening, car.closing, car.dwell = True, False, _DWELL


@helper
def _choose_direction(car: Any, had_stops: bool, floors: int) -> None:
    if not had_stops and car.door == 0:
        car.dir = 0
    if car.dir == 0 and car.cmd_floor > 0 and abs(floor_position(car) - car.cmd_floor) < 0.01:
        car.dir = car.cmd_dir
    if car.x <= 0.01:
        car.dir = 1
    if car.x >= height_of(floors) - 0.01:
        car.dir = -1


@helper
def _accept_buttons(car: Any, floors: int) -> None:
    for floor in range(1, floors + 1 if car.buttons != car.stops else 0):
        if has(car.buttons, floor) and is_reachable(car, floor):
            car.stops |= 1 << floor


@helper
def _move_door(car: Any) -> None:
    if car.door == 0 or car.entering or car.leaving:
        car.closing = False
    if car.door == 1:
        car.opening = False
    car.door += 0.5 if car.opening else -0.5 if car.closing else 0.0
    assert car.door == 0 or is_still(car), "a car moves with its door open"
    assert car.door == 1 or not (car.entering or car.leaving), "someone walks through a door that is not open"
    assert car.dir != 0 or car.stops == 0, "a car has stops but no direction"


@helper
def _move(car: Any, distance: float) -> float:
    """Returns the energy used. Braking costs as much as speeding up."""
    v, door_at_work = car.v, car.opening or car.closing
    assert car.dir * distance > -0.05, "a car's target is behind it"
    u, seconds = motion.brake(v) if door_at_work or car.door > 0 else motion.plan(v, distance)
    car.x += (v + u) * seconds / 2 + u * (STEP - seconds)
    car.v = u
    a = (u - v) / max(seconds, 0.01)
    imbalance = abs((_CAR_KG + car.load) * (_GRAVITY + a) - _COUNTERWEIGHT_KG * (_GRAVITY - a))
    return _MOTOR * imbalance * abs(v + u) / 2 * seconds + _STANDBY_JOULES + (_DOOR_JOULES if door_at_work else 0)


@helper
def _walk_out(car: Any) -> int:
    before, car.leaving = car.leaving, 0
    for person in range(before):
        if car.leaving_steps[person] == 1:
            car.load -= car.leaving_kg[person]
        else:
            car.leaving_kg[car.leaving] = car.leaving_kg[person]
            car.leaving_steps[car.leaving] = car.leaving_steps[person] - 1
            car.leaving += 1
    return before - car.leaving


@helper
def _walk_in(car: Any) -> None:
    for person in range(car.entering - 1, -1, -1):  # of two who finish together, the later becomes a rider first
        car.entering_steps[person] -= 1
        if car.entering_steps[person] == 0:
            kg, floor = car.entering_kg[person], car.entering_floor[person]
            car.rider_kg[car.riders], car.rider_floor[car.riders] = kg, floor
            car.riders += 1
            car.load += kg
            car.buttons |= 1 << floor
            car.entering -= 1
            last = car.entering
            car.entering_kg[person], car.entering_floor[person] = car.entering_kg[last], car.entering_floor[last]
            car.entering_steps[person] = car.entering_steps[last]


@helper
def _first_rider_for_here(car: Any) -> int:
    floor = nearest_floor(car)
    for rider in range(car.riders):
        if car.rider_floor[rider] == floor:
            return rider
    return -1


@helper
def _unload_one(car: Any) -> None:
    rider = _first_rider_for_here(car)
    if rider >= 0:
        car.leaving_kg[car.leaving], car.leaving_steps[car.leaving] = car.rider_kg[rider], WALK
        car.leaving += 1
        car.riders -= 1
        for place in range(rider, car.riders):
            car.rider_kg[place], car.rider_floor[place] = car.rider_kg[place + 1], car.rider_floor[place + 1]
