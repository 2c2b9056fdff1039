"""Sparing a forward pass that acting has just done: A2C learns from the very samples that it acted on."""

from collections.abc import Callable, Sequence

import numpy as np

from rlsweep.accelerate.kernels.matrices import same_bits

Arrays = Sequence[np.ndarray]
Pass = Callable[[], object]

_MOST_MISSES = 8
_MOST_BYTES = 2**26


class Recall:
    """Keeps what passes without gradients gave, for a later pass on the same inputs, in order, with the same weights.

    `samples` are a pass's inputs and then all that `compute` fills in, each [runs, batch, ...]. A sample's results must
    not depend on the rest of its batch. Where nothing is asked for again, as in PPO or DQN, it soon stops keeping any.
    """

    __slots__ = "_filled", "_misses", "_room", "_samples", "_weights"

    def __init__(self) -> None:
        self._samples: Arrays = []
        self._weights: Arrays = []
        self._room = self._filled = self._misses = 0

    def act(self, weights: Arrays, samples: Arrays, compute: Pass, outputs_only: Pass | None = None) -> None:
        place = slice(self._filled, self._filled + samples[0].shape[1])
        if place.stop > self._room or _kinds(samples) != _kinds(self._samples):
            (outputs_only or compute)()
            return
        compute()
        if not place.start:
            _copy(weights, self._weights)
        elif not _same(weights, self._weights):
            return
        _copy(samples, [kept[:, place] for kept in self._samples])
        self._filled = place.stop

    def learn(self, weights: Arrays, samples: Arrays, compute: Pass) -> None:
        filled, self._filled, batch = self._filled, 0, samples[0].shape[1]
        fits = batch == self._room and _kinds(samples) == _kinds(self._samples)
        if fits and filled == batch and _same(samples[:1], self._samples[:1]) and _same(weights, self._weights):
            _copy(self._samples[1:], samples[1:])
            self._misses = 0
            return
        compute()
        self._misses += 1
        if self._misses > _MOST_MISSES or sum(each.nbytes for each in samples) > _MOST_BYTES:
            self._room, self._samples, self._weights = 0, [], []
        elif not fits:
            self._room = batch
            self._samples, self._weights = ([np.empty(x.shape, x.dtype) for x in xs] for xs in (samples, weights))


def _kinds(samples: Arrays) -> list[object]:
    return [(each.dtype, each.shape[2:]) for each in samples]


def _copy(sources: Arrays, targets: Arrays) -> None:
    for source, target in zip(sources, targets, strict=True):
        target[...] = source


def _same(these: Arrays, those: Arrays) -> bool:
    return all(same_bits(*(x.reshape(-1).view(np.int32) for x in pair)) for pair in zip(these, those, strict=True))
