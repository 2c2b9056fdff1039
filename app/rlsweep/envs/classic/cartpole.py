"""A pole on a cart (Barto et al. 1983). State: position, speed, angle, spin."""

import math

import numpy as np

from rlsweep.jit import helper

ID = "CartPole-v1"
START_LOW, START_HIGH = (-0.05,) * 4, (0.05,) * 4

GRAVITY, PUSH, TICK = 9.8, 10.0, 0.02
POLE_MASS, TOTAL_MASS, HALF_LENGTH = 0.1, 1.1, 0.5
MAX_POSITION, MAX_ANGLE = 2.4, math.radians(12)


@helper
def advance(state: np.ndarray, action: int) -> tuple[float, bool]:
    speed, angle, spin = state[1], state[2], state[3]
    sin, cos = math.sin(angle), math.cos(angle)
    pole_moment = POLE_MASS * HALF_LENGTH
    drive = ((PUSH if action == 1 else -PUSH) + pole_moment * spin**2 * sin) / TOTAL_MASS
    spin_rate = (GRAVITY * sin - cos * drive) / (HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2 / TOTAL_MASS))
    state[0] += TICK * speed
    state[1] += TICK * (drive - pole_moment * spin_rate * cos / TOTAL_MASS)
    state[2] += TICK * spin
    state[3] += TICK * spin_rate
    return 1.0, abs(state[0]) > MAX_POSITION or abs(state[2]) > MAX_ANGLE


@helper
def observe(state: np.ndarray, out: np.ndarray) -> None:
    out[0], out[1], out[2], out[3] = state[0], state[1], state[2], state[3]
