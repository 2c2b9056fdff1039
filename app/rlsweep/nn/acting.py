"""Calling a network from the host, where the environments are."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlsweep.nn.backend import Backend
from rlsweep.nn.graphs import Graphed, Recording, Shapes


class OnArrays:
    """A function from tensors to a tuple of them, as one of arrays and without gradients. Any of them may be None.

    On a CPU it writes and reads the memory of its recording directly, as making tensors takes as long as acting.
    """

    def __init__(self, function: Callable[..., Sequence[Tensor | None]], backend: Backend) -> None:
        self._function, self._backend = backend.accelerate(function), backend
        self._as_arrays: dict[Shapes, Recording] = {}

    def __call__(self, *arrays: np.ndarray | None) -> list[Any]:
        shapes = tuple([None if array is None else array.shape for array in arrays])
        if recording := self._as_arrays.get(shapes):
            inputs, replay, outputs = recording
            for held, array in zip(inputs, arrays, strict=True):
                if held is not None:
                    held[...] = array
            replay()
            return [None if output is None else output.copy() for output in outputs]
        function, backend = self._function, self._backend
        with torch.no_grad():
            results = function(*_each(backend.tensor, arrays))
        if backend.on_cpu and isinstance(function, Graphed) and shapes in function.recordings:
            inputs, replay, outputs = function.recordings[shapes]
            self._as_arrays[shapes] = _each(backend.array, inputs), replay, _each(backend.array, outputs)
        return _each(backend.array, results)


def _each(change: Callable[[Any], Any], values: Sequence[Any]) -> list[Any]:
    return [None if value is None else change(value) for value in values]
