"""MuJoCo writes its warnings to a log file in the current folder, unless it is given somewhere else to send them."""

import warnings

from rlsweep.errors import missing_extra

try:
    import mujoco
except ImportError as error:
    raise missing_extra("MuJoCo", "mujoco") from error


def _warn(message: str) -> None:
    if "settotalmass" not in message:  # about Gymnasium's model files, so nothing that a user can act on
        warnings.warn(f"MuJoCo: {message}", stacklevel=1)


def keep_out_of_files() -> None:
    mujoco.set_mju_user_warning(_warn)
