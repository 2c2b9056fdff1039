"""Random numbers with a run axis: each run draws from a stream of its own, so its companions cannot change them.

The generator is SplitMix64 (Steele et al. 2014). Its whole state is one integer, so one call serves all runs.
"""

import copy
import math
import zlib
from collections.abc import Sequence

import numpy as np

from rlsweep.jit import helper, kernel
from rlsweep.state import State


@helper
def next_uniform(positions: np.ndarray, run: int) -> float:
    """The run's next number, strictly between 0 and 1."""
    z = np.uint64(positions[run]) + np.uint64(0x9E3779B97F4A7C15)
    positions[run] = np.int64(z)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (float(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(12))) + 0.5) / 2.0**52


@helper
def _next_normal_pair(positions: np.ndarray, run: int) -> tuple[float, float]:
    radius = math.sqrt(-2 * math.log(next_uniform(positions, run)))
    angle = 2 * math.pi * next_uniform(positions, run)
    return radius * math.cos(angle), radius * math.sin(angle)


@helper
def next_normal(positions: np.ndarray, run: int) -> float:
    return _next_normal_pair(positions, run)[0]


@kernel
def _fill_uniform(positions: np.ndarray, out: np.ndarray) -> None:
    for run, index in np.ndindex(out.shape):
        out[run, index] = next_uniform(positions, run)


@kernel
def _fill_normal(positions: np.ndarray, out: np.ndarray) -> None:
    for run in range(len(out)):
        for index in range(0, out.shape[1], 2):
            out[run, index], second = _next_normal_pair(positions, run)
            if index + 1 < out.shape[1]:
                out[run, index + 1] = second


@kernel
def _fill_permutation(positions: np.ndarray, out: np.ndarray) -> None:
    for run, index in np.ndindex(out.shape):
        other = int(next_uniform(positions, run) * (index + 1))
        out[run, index] = out[run, other]
        out[run, other] = index


class Streams:
    """One stream a run. Every draw returns [runs, *shape]."""

    def __init__(self, seeds: Sequence[int], purpose: str, occasion: int = 0) -> None:
        """Streams that differ in seed, purpose or occasion are independent, adjacent seeds too."""
        key = (zlib.crc32(purpose.encode()), occasion)
        starts = [np.random.SeedSequence(seed, spawn_key=key).generate_state(1, np.uint64) for seed in seeds]
        self.positions = np.concatenate(starts).view(np.int64)
        self.runs = len(seeds)

    @property
    def state(self) -> State:
        return {"position": self.positions}

    def uniform(self, *shape: int) -> np.ndarray:
        out = np.empty((self.runs, *shape))
        _fill_uniform(self.positions, out.reshape(len(self.positions), -1))
        return out

    def normal(self, *shape: int) -> np.ndarray:
        out = np.empty((self.runs, *shape), np.float32)
        _fill_normal(self.positions, out.reshape(len(self.positions), -1))
        return out

    def integers(self, below: int, *shape: int) -> np.ndarray:
        return (self.uniform(*shape) * below).astype(np.int64)

    def split(self, count: int) -> np.ndarray:
        """The positions of `count` more streams for each run, at one draw each."""
        return self.integers(2**63, count)

    def for_copies(self, count: int) -> Streams:
        """With a stream for each of so many copies, which share the first axis of a draw's shape."""
        streams = copy.copy(self)
        streams.positions = self.split(count).ravel()
        return streams

    def permutation(self, size: int) -> np.ndarray:
        out = np.empty((self.runs, size), np.int64)
        _fill_permutation(self.positions, out)
        return out
