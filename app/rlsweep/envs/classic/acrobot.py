"""Two hanging links driven at the elbow (Sutton and Barto 1998, section 11.3). State: two angles, two spins.

Both links have unit mass, length and inertia, with the centre of mass halfway along; the numbers below follow.
"""

import math

import numpy as np

from rlsweep.jit import helper

ID = "Acrobot-v1"
START_LOW, START_HIGH = (-0.1,) * 4, (0.1,) * 4

GRAVITY, TICK = 9.8, 0.2
MAX_SHOULDER_SPIN, MAX_ELBOW_SPIN = 4 * math.pi, 9 * math.pi

Four = tuple[float, float, float, float]


@helper
def _rates(state: Four, torque: float) -> Four:
    shoulder, elbow, shoulder_spin, elbow_spin = state
    sin, cos = math.sin(elbow), math.cos(elbow)
    inertia, coupling = 3.5 + cos, 1.25 + 0.5 * cos
    lower_load = 0.5 * GRAVITY * math.sin(shoulder + elbow)
    upper_load = 1.5 * GRAVITY * math.sin(shoulder) + lower_load - sin * elbow_spin * (0.5 * elbow_spin + shoulder_spin)
    elbow_torque = torque + coupling / inertia * upper_load - 0.5 * shoulder_spin**2 * sin - lower_load
    elbow_rate = elbow_torque / (1.25 - coupling**2 / inertia)
    return shoulder_spin, elbow_spin, -(coupling * elbow_rate + upper_load) / inertia, elbow_rate


@helper
def _moved(state: Four, rates: Four, time: float) -> Four:
    return (
        state[0] + time * rates[0],
        state[1] + time * rates[1],
        state[2] + time * rates[2],
        state[3] + time * rates[3],
    )


@helper
def advance(state: np.ndarray, action: int) -> tuple[float, bool]:
    torque = action - 1.0
    start = state[0], state[1], state[2], state[3]
    k1 = _rates(start, torque)  # one step of fourth-order Runge-Kutta
    k2 = _rates(_moved(start, k1, TICK / 2), torque)
    k3 = _rates(_moved(start, k2, TICK / 2), torque)
    k4 = _rates(_moved(start, k3, TICK), torque)
    for index in range(4):
        state[index] += TICK / 6 * (k1[index] + 2 * k2[index] + 2 * k3[index] + k4[index])
    for index in range(2):
        state[index] -= math.tau * math.floor(state[index] / math.tau + 0.5)
    state[2] = min(max(state[2], -MAX_SHOULDER_SPIN), MAX_SHOULDER_SPIN)
    state[3] = min(max(state[3], -MAX_ELBOW_SPIN), MAX_ELBOW_SPIN)
    high_enough = -math.cos(state[0]) - math.cos(state[0] + state[1]) > 1
    return 0.0 if high_enough else -1.0, high_enough


@helper
def observe(state: np.ndarray, out: np.ndarray) -> None:
    out[0], out[1], out[2], out[3] = math.cos(state[0]), math.sin(state[0]), math.cos(state[1]), math.sin(state[1])
    out[4], out[5] = state[2], state[3]
