"""A rod of unit mass and length to swing upright. State: angle from upright, spin."""

import math

import numpy as np

from rlsweep.jit import helper

ID = "Pendulum-v1"
START_LOW, START_HIGH = (-math.pi, -1.0), (math.pi, 1.0)

GRAVITY, TICK, MAX_TORQUE, MAX_SPIN = 10.0, 0.05, 2.0, 8.0


@helper
def advance(state: np.ndarray, action: float) -> tuple[float, bool]:
    angle, spin = state[0], state[1]
    torque = min(max(action, -MAX_TORQUE), MAX_TORQUE)
    tilt = (angle + math.pi) % math.tau - math.pi
    state[1] = min(max(spin + TICK * (1.5 * GRAVITY * math.sin(angle) + 3 * torque), -MAX_SPIN), MAX_SPIN)
    state[0] += TICK * state[1]
    return -(tilt**2 + 0.1 * spin**2 + 0.001 * torque**2), False


@helper
def observe(state: np.ndarray, out: np.ndarray) -> None:
    out[0], out[1], out[2] = math.cos(state[0]), math.sin(state[0]), state[1]
