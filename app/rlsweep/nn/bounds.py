"""Between a policy's actions in [-1, 1] and an environment's own bounds."""

import numpy as np

from rlsweep.envs import Spaces


def to_bounds(unit: np.ndarray, spaces: Spaces) -> np.ndarray:
    """A diverged run's NaN becomes a bound, so that no environment ever sees one."""
    scaled = (spaces.high + spaces.low) / 2 + (spaces.high - spaces.low) / 2 * unit
    return np.fmin(np.fmax(scaled, spaces.low), spaces.high)
