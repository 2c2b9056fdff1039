"""One step of a building, once its clock has moved on and its new passengers have joined their queues."""

from typing import Any

import numpy as np

from rlsweep.envs.liftsim.car import advance as advance_car
from rlsweep.envs.liftsim.parts import (
    CAPACITY,
    DOORWAY,
    KEEP_COMMAND,
    LONGEST_QUEUE,
    PATIENCE,
    STEP,
    WALK,
    nearest_floor,
    side_of,
)
from rlsweep.jit import helper, kernel

_ALARM_SECONDS = 2.0


@helper
def join_queue(building: Any, queues: np.ndarray, source: int, destination: int, kg: float) -> None:
    queue = queues[source - 1, side_of(destination - source)]
    assert queue.length < LONGEST_QUEUE, "a hall queue has outgrown its array"
    queue.arrived[queue.length], queue.kg[queue.length], queue.floor[queue.length] = building.clock, kg, destination
    queue.length += 1
    building.day_arrivals += 1


@kernel
def advance(building: Any, cars: np.ndarray, queues: np.ndarray, commands: np.ndarray, order: np.ndarray) -> float:
    """Returns the reported reward. Commands are [cars, (floor, direction)], and cars take on people in `order`."""
    building.energy = 0
    for index in range(len(cars)):
        car = cars[index]
        if commands[index, 0] != KEEP_COMMAND:
            car.cmd_floor, car.cmd_dir = commands[index, 0], commands[index, 1]
        energy, delivered = advance_car(car, len(queues))
        building.energy += energy
        building.delivered += delivered

    for floor in range(len(queues)):
        for side in range(2):
            queue = queues[floor, side]
            queue.lit_since = queue.lit_since if queue.lamp else building.clock
            queue.lamp = queue.length > 0

    people = 0
    for index in order:
        car = cars[index]
        people += car.riders
        if car.door == 1 and car.dir != 0:
            queue = queues[nearest_floor(car) - 1, side_of(car.dir)]
            queue.lamp = False  # even if people remain
            if not car.busy:
                _board(car, queue)

    building.given_up = 0
    for floor in range(len(queues)):
        for side in range(2):
            queue = queues[floor, side]
            while queue.length and building.clock - queue.arrived[0] > PATIENCE:
                _leave_queue(queue, 0)
                building.given_up += 1
            people += queue.length

    building.waiting = STEP * people
    return -(building.waiting + 0.0005 * building.energy + 300 * building.given_up) * 0.0001


@helper
def _board(car: Any, queue: Any) -> None:
    place, entering_kg = 0, 0.0
    while place < queue.length and car.entering < DOORWAY:
        if car.load + entering_kg + queue.kg[place] > CAPACITY:
            car.alarm = _ALARM_SECONDS
            place += 1  # someone lighter may still fit
        else:
            entering_kg += queue.kg[place]
            car.entering_kg[car.entering], car.entering_floor[car.entering] = queue.kg[place], queue.floor[place]
            car.entering_steps[car.entering] = WALK
            car.entering += 1
            _leave_queue(queue, place)


@helper
def _leave_queue(queue: Any, place: int) -> None:
    queue.length -= 1
    for at in range(place, queue.length):
        queue.arrived[at], queue.kg[at], queue.floor[at] = queue.arrived[at + 1], queue.kg[at + 1], queue.floor[at + 1]
