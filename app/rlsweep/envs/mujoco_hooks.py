"""The callbacks that MuJoCo has for the whole process."""

import functools
import warnings
from typing import Any

import numba

from rlsweep.errors import missing_extra

try:
    import mujoco
except ImportError as error:
    raise missing_extra("MuJoCo", "mujoco") from error


def _warn(message: str) -> None:
    if "settotalmass" not in message:  # about Gymnasium's model files, so nothing that a user can act on
        warnings.warn(f"MuJoCo: {message}", stacklevel=1)


def keep_out_of_files() -> None:
    """MuJoCo writes its warnings to a log file in the current folder, unless it has somewhere else to send them."""
    mujoco.set_mju_user_warning(_warn)


@functools.cache
def _stopped_clock() -> Any:
    return numba.cfunc("float64()")(lambda: 0.0).ctypes


def stop_profiling() -> None:
    """MuJoCo times each stage of each step, which is a fifth of the work for a small model."""
    mujoco.set_mjcb_time(_stopped_clock())  # None would give it its own clock again
