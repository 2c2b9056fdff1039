"""Pictures as the first convolution takes them, in one pass. torch needs two, and several times as long."""

import numpy as np

from rlsweep.jit import kernel


@kernel
def blocks_in_bf16(words: np.ndarray, signed: bool, out: np.ndarray) -> None:
    """words [runs, batch, channels, y, 4 lines, x] has four pixels in each. out is [batch, y, (x, run, channel, 16)].

    out holds the bits of bfloat16, which is exact for bytes.
    """
    runs, batch, channels, height, _, width = words.shape
    band = np.empty((width, runs, channels, 4), np.int32)
    pixels = band.reshape(-1).view(np.uint8)
    sign = 128 if signed else 0
    for row, y in np.ndindex(batch, height):
        for run, channel in np.ndindex(runs, channels):
            for x in range(width):
                for line in range(4):
                    band[x, run, channel, line] = words[run, row, channel, y, line, x]
        for index in range(len(pixels)):
            out[row, y, index] = np.float32(np.int32((pixels[index] ^ sign) - sign)).view(np.int32) >> 16
