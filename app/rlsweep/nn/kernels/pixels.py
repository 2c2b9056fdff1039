"""Rearranging pictures for the first convolution. torch's general copy takes five times as long."""

import numpy as np

from rlsweep.jit import kernel


@kernel
def gather_blocks(words: np.ndarray, out: np.ndarray) -> None:
    """out[batch, y, x, run, channel, line] = words[run, batch, channel, y, line, x], for 4 lines."""
    runs, batch, channels, height, _, width = words.shape
    for row, y, run, channel in np.ndindex(batch, height, runs, channels):
        for x in range(width):
            for line in range(4):
                out[row, y, x, run, channel, line] = words[run, row, channel, y, line, x]
