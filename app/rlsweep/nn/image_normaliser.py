"""Normalising images without leaving bytes."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from rlsweep.jit import kernel
from rlsweep.nn.backend import Backend
from rlsweep.nn.normaliser import Normaliser
from rlsweep.state import State

_IMAGES = 10_000  # after this many the background is fixed, so that what the network has learned stays valid


def pixel_unit(dtype: torch.dtype) -> int:
    """What a network divides its bytes by. Differences from the background are few and small, so they are magnified."""
    return {torch.uint8: 255, torch.int8: 16}.get(dtype, 1)


@kernel
def _subtract(images: np.ndarray, background: np.ndarray, out: np.ndarray) -> None:
    for run, row in np.ndindex(images.shape[:2]):
        for pixel in range(images.shape[2]):
            out[run, row, pixel] = (np.int16(images[run, row, pixel]) - np.int16(background[run, pixel])) >> 1


class ImageNormaliser(Normaliser):
    """Turns images into half their difference from the mean image, as signed bytes.

    A ball of four pixels is then most of the signal, where before it was a ripple on the scenery.
    """

    def __init__(self, runs: int, pixels: int, learned: int, backend: Backend) -> None:
        """Pixels after the first `learned` have no background."""
        super().__init__(backend)
        self._learned = learned
        self._count, self._sum = np.zeros((runs, 1), np.int64), np.zeros((runs, pixels), np.int32)
        self._mean = np.zeros((runs, pixels), np.uint8)

    @property
    def state(self) -> State:
        return {"count": self._count, "sum": self._sum, "mean": self._mean}

    def learn(self, observation: np.ndarray) -> None:
        if self._count[0, 0] < _IMAGES:
            self._count += observation.shape[1]
            self._sum += observation.sum(1, np.int32).reshape(self._sum.shape)
            self._mean[:, : self._learned] = np.rint(self._sum[:, : self._learned] / self._count)

    def on_host(self, observation: np.ndarray) -> np.ndarray:
        flat = np.ascontiguousarray(observation).reshape(*observation.shape[:2], -1)
        out = np.empty(flat.shape, np.int8)
        _subtract(flat, self._mean, out)
        return out.reshape(observation.shape)

    def as_tensor_function(self) -> Callable[[Tensor], Tensor]:
        mean = torch.tensor(self._mean[:, None], dtype=torch.int16)
        return lambda x: (x.flatten(2) - mean).div(2, rounding_mode="floor").to(torch.int8).view(x.shape)
