"""A car's speed planner. Each function gives the new speed, and for how much of the step the car accelerates."""

import math

from rlsweep.envs.liftsim.parts import STEP, TOP_SPEED
from rlsweep.jit import helper


@helper
def brake(v: float) -> tuple[float, float]:
    seconds = min(STEP, abs(v))
    return v - math.copysign(seconds, v), seconds


@helper
def _pushed(v: float, sign: float, power: float) -> float:
    return min(max(v + STEP * sign * power, -TOP_SPEED), TOP_SPEED)


@helper
def _room_to_spare(v: float, speed: float, distance: float) -> float:
    """What is left of the distance after changing to this speed and then halting."""
    return math.copysign(1, distance) * (distance - (speed * abs(speed) / 2 + (v + speed) / 4))


@helper
def plan(v: float, distance: float) -> tuple[float, float]:
    if abs(distance) < 0.001:
        return brake(v)
    sign = math.copysign(1, distance)
    if _room_to_spare(v, _pushed(v, sign, 1), distance) > -0.001:
        return _pushed(v, sign, 1), STEP
    if _room_to_spare(v, v, distance) > -0.001:
        speed, low, high = v, 0.0, 1.0
        for _ in range(5):
            power = (low + high) / 2
            if _room_to_spare(v, _pushed(v, sign, power), distance) > 0:
                speed, low = _pushed(v, sign, power), power
            else:
                high = power
        return speed, STEP
    rate = min(1.0, v * v / (2 * abs(distance)))
    seconds = abs(v) / rate if abs(v) < rate / 2 else STEP
    return v - math.copysign(rate * seconds, v), seconds
