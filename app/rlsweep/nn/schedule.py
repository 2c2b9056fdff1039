"""Settings that change as training goes on."""

import torch
from torch import Tensor

from rlsweep.settings import Decay


class Schedule:
    """A per-run setting that stays constant or falls linearly to 0. `value` is a tensor that changes in place."""

    def __init__(self, initial: Tensor, decay: Decay) -> None:
        self._initial, self._decay = initial, decay
        self.value = initial.clone()

    def advance(self, fraction_done: float) -> None:
        if self._decay == "linear":
            torch.mul(self._initial, 1 - fraction_done, out=self.value)
