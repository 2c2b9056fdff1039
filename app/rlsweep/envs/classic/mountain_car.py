"""A car too weak to drive straight out of a valley (Moore 1990). State: position, speed."""

import math

import numpy as np

from rlsweep.jit import helper

ID = "MountainCar-v0"
START_LOW, START_HIGH = (-0.6, 0.0), (-0.4, 0.0)

ENGINE, GRAVITY, MAX_SPEED = 0.001, 0.0025, 0.07
LEFT_WALL, GOAL, RIGHT_EDGE = -1.2, 0.5, 0.6


@helper
def advance(state: np.ndarray, action: int) -> tuple[float, bool]:
    speed = state[1] + ((action - 1) * ENGINE - GRAVITY * math.cos(3 * state[0]))
    speed = min(max(speed, -MAX_SPEED), MAX_SPEED)
    position = min(max(state[0] + speed, LEFT_WALL), RIGHT_EDGE)
    state[0], state[1] = position, max(speed, 0.0) if position == LEFT_WALL else speed
    return -1.0, position >= GOAL and speed >= 0


@helper
def observe(state: np.ndarray, out: np.ndarray) -> None:
    out[0], out[1] = state[0], state[1]
