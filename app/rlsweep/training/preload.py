"""Imported by the server that workers are forked from, so that they share this work instead of each repeating it."""

import gc

gc.disable()  # imports make no garbage, and searching for it takes a fifth of their time

import rlsweep.algorithms.off_policy  # noqa: E402
import rlsweep.algorithms.on_policy  # noqa: E402
import rlsweep.training.worker  # noqa: E402, F401
from rlsweep.streams import Streams  # noqa: E402

Streams([0], "numba sets itself up at its first call").uniform(1)
gc.freeze()
gc.enable()
