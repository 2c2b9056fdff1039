"""Copies of a Gymnasium environment in several processes. Each has its own seed, so no result changes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlsweep.envs.adapters.copies import Moved, Recipe, Slot, joined
from rlsweep.parallel.pool import Pool, even_shares
from rlsweep.parallel.processes import GRACE_SECONDS


class SpreadCopies:
    def __init__(self, kind: type, recipe: Recipe, slots: Sequence[Slot], parts: int, here: bool) -> None:
        """If `here`, this process takes the first part."""
        self._shares = even_shares(len(slots), parts)
        self._pool = Pool.start(kind, [(recipe, slots[share]) for share in self._shares], here)

    def reset(self, seeds: np.ndarray) -> Moved:
        return self._everywhere("reset", [seeds])

    def step(self, action: np.ndarray, wanted: np.ndarray, restart: bool) -> Moved:
        return self._everywhere("step", [action, wanted], restart)

    def cut_short(self, where: np.ndarray) -> Moved:
        return self._everywhere("cut_short", [where])

    def _everywhere(self, method: str, arrays: list[np.ndarray], *common: object) -> Moved:
        parts = self._pool.call(method, [(*(array[share] for array in arrays), *common) for share in self._shares])
        return joined(parts)

    def picture(self) -> Any:
        return self._pool.call("picture", [()])[0]

    def close(self) -> None:
        self._pool.close(GRACE_SECONDS)
