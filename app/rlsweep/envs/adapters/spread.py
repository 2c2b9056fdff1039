"""Copies of a Gymnasium environment in several processes. Each has its own seed, so no result changes."""

import itertools
import traceback
from collections.abc import Collection, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from rlsweep import loading, processes
from rlsweep.envs.adapters.copies import Copies, Moved, Recipe, Slot
from rlsweep.errors import UsageError, describe


class SpreadCopies:
    def __init__(self, recipe: Recipe, slots: Sequence[Slot], parts: int, here: bool) -> None:
        """If `here`, this process takes the first part."""
        edges = [len(slots) * part // parts for part in range(parts + 1)]
        self._shares = list(itertools.starmap(slice, itertools.pairwise(edges)))
        self._own = [Copies(recipe, slots[self._shares[0]])] if here else []
        set_up = f"{__name__}:serve", loading.named_modules, recipe
        self._helpers = [processes.Worker(*set_up, slots[share]) for share in self._shares[here:]]

    def reset(self, seeds: np.ndarray) -> Moved:
        return self._everywhere("reset", [seeds])

    def step(self, action: np.ndarray, wanted: np.ndarray, restart: bool) -> Moved:
        return self._everywhere("step", [action, wanted], restart)

    def cut_short(self, where: np.ndarray) -> Moved:
        return self._everywhere("cut_short", [where])

    def _everywhere(self, method: str, arrays: list[np.ndarray], *common: object) -> Moved:
        arguments = [(*(array[share] for array in arrays), *common) for share in self._shares]
        for helper, theirs in zip(self._helpers, arguments[len(self._own) :], strict=True):
            helper.send((method, theirs))
        parts = [getattr(own, method)(*arguments[0]) for own in self._own]
        *columns, readings, faults = zip(*parts, *processes.gather(self._helpers, len(parts)), strict=True)
        first_faults = {run: error for some in reversed(faults) for run, error in some.items()}
        return Moved._make([*map(np.concatenate, columns), list(itertools.chain(*readings)), first_faults])

    def picture(self) -> Any:
        if self._own:
            return self._own[0].picture()
        self._helpers[0].send(("picture", ()))
        return processes.gather(self._helpers[:1])[0][0]

    def close(self) -> None:
        processes.stop(self._helpers)
        for own in self._own:
            own.close()


def serve(channel: processes.Channel, modules: Collection[str], recipe: Recipe, slots: Sequence[Slot]) -> None:
    try:
        loading.import_all(modules)  # one of them may register the environment
        with closing(Copies(recipe, slots)) as copies:
            while order := channel.receive():
                reply = getattr(copies, order[0])(*order[1])
                if isinstance(reply, Moved):
                    channel.send(reply._replace(faults={run: _as_text(error) for run, error in reply.faults.items()}))
                else:
                    channel.send([reply])  # which may be None
    except Exception as error:
        channel.send(processes.Failure(describe(error)))


def _as_text(error: BaseException) -> UsageError:
    """Not every exception can be pickled, and none keeps its traceback."""
    portable = UsageError(describe(error))
    portable.add_note("".join(traceback.format_exception(error)))
    return portable
