"""Pictures as the first convolution takes them: in blocks of 4x4 pixels.

`words` is [batch, channels, y, 4 lines, x], with the four pixels of a block's line in each integer.
"""

import numpy as np

from rlsweep.jit import helper, kernel


@helper
def _value(byte: int, sign: int) -> np.float32:
    return np.float32(np.int32((byte ^ sign) - sign))


@helper
def gather_patch(
    words: np.ndarray, picture: int, y: int, x: int, size: int, signed: bool, spare: np.ndarray, out: np.ndarray
) -> None:
    """Fill out with size x size blocks from (y, x) on, as floats. `spare` has an integer for every four of them."""
    index, pixels = np.uintp(0), spare.view(np.uint8)
    for block_y in range(y, y + size):
        for block_x in range(x, x + size):
            for channel in range(words.shape[1]):
                for line in range(4):
                    spare[index] = words[np.uintp(picture), channel, np.uintp(block_y), line, np.uintp(block_x)]
                    index += np.uintp(1)
    for pixel in range(len(pixels)):
        out[pixel] = _value(pixels[pixel], 128 if signed else 0)


@kernel
def mark_changes(words: np.ndarray, changed: np.ndarray) -> None:
    """changed[picture, y, x]: whether a block differs from that of the picture before. All of the first one do."""
    batch, channels, height, _, width = words.shape
    planes, differences = words.reshape((batch, channels, -1)), np.empty(height * 4 * width, np.int32)
    for picture in range(batch):
        differences.fill(picture == 0)
        for channel in range(channels if picture else 0):
            for index in range(len(differences)):
                differences[index] |= planes[picture, channel, index] ^ planes[picture - 1, channel, index]
        lines = differences.reshape((height, 4, width))
        for y in range(height):
            for x in range(width):
                changed[picture, y, x] = lines[y, 0, x] | lines[y, 1, x] | lines[y, 2, x] | lines[y, 3, x] != 0


@kernel
def mark_changed_blocks(blocks: np.ndarray, changed: np.ndarray) -> None:
    """The same, for the bits of floats [batch, y, x, a block's values]."""
    for picture, y, x in np.ndindex(changed.shape):
        own, before, difference = blocks[picture, y, x], blocks[max(picture - 1, 0), y, x], np.int32(picture == 0)
        for index in range(len(own)):
            difference |= own[index] ^ before[index]
        changed[picture, y, x] = difference != 0


@kernel
def blocks_in_bf16(words: np.ndarray, signed: bool, out: np.ndarray) -> None:
    """From the `words` of each run to out [batch, y, (x, run, channel, 16)]. torch takes several times as long.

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
            out[row, y, index] = np.float32(_value(pixels[index], sign)).view(np.int32) >> 16
