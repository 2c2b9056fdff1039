"""Settings that change as training goes on."""

import torch
from torch import Tensor

from rlsweep.settings import Decay
from rlsweep.state import State

_LARGEST_CHANGE = 1.5


class Brake:
    """The share of a learning rate to use. It falls while steps are larger than a limit, and recovers to 1."""

    def __init__(self, limit: float, rate: Tensor) -> None:
        self._limit, self.share = limit, torch.ones_like(rate)

    def follow(self, sizes: Tensor) -> None:
        """Each run goes by the mean of its row."""
        change = (self._limit / sizes.mean(1, keepdim=True).clamp(min=1e-12)).sqrt()
        self.share.mul_(change.clamp(1 / _LARGEST_CHANGE, _LARGEST_CHANGE)).clamp_(max=1)

    @property
    def state(self) -> State:
        return {"share": self.share}


class Schedule:
    """A per-run setting that stays constant or falls linearly to 0. `value` is a tensor that changes in place."""

    def __init__(self, initial: Tensor, decay: Decay) -> None:
        self._initial, self._decay = initial, decay
        self.value = initial.clone()

    def advance(self, fraction_done: float, brake: Brake | None = None) -> None:
        start = self._initial * brake.share if brake else self._initial
        if self._decay == "linear":
            torch.mul(start, 1 - fraction_done, out=self.value)
        elif brake:
            self.value.copy_(start)
