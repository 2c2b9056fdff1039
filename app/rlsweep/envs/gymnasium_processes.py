"""Spreads the copies of a slow Gymnasium environment over spare cores. Each has its own seed, so no result changes."""

import importlib
import itertools
import time
import traceback
from collections.abc import Collection
from contextlib import closing
from typing import Any

import numpy as np

from rlsweep import loading, processes
from rlsweep.envs.gymnasium_copies import Copies, Maker, Moved
from rlsweep.envs.spaces import Spaces
from rlsweep.errors import UsageError, describe
from rlsweep.streams import Streams

_SECONDS_WORTH_A_PROCESS = 1e-3  # of stepping; a message there and back takes a third of that
_TIMED_STEPS, _TIMED_SECONDS = 4, 0.1  # at most; the first step, which may compile something, is free


def spread_if_slow(make: Maker, spaces: Spaces, runs: int, copies: int, cores: int) -> "Copies | SpreadCopies":
    parts = min(cores, copies)
    if parts > 1:
        parts = min(parts, int(runs * copies * _seconds_a_step(make, spaces) / _SECONDS_WORTH_A_PROCESS))
    return SpreadCopies(make, spaces, runs, copies, parts) if parts > 1 else Copies(make, spaces, runs, copies)


def _seconds_a_step(make: Maker, spaces: Spaces) -> float:
    """The quickest of a few random steps of a copy that is then thrown away. 0 if it fails, as training will report."""
    chance = Streams([0], "timing")
    seconds: list[float] = []
    with closing(Copies(make, spaces, 1, 1)) as copy:
        moved = copy.reset(np.zeros((1, 1), np.int64))
        while not moved.faults and len(seconds) < _TIMED_STEPS and sum(seconds[1:]) < _TIMED_SECONDS:
            draw = chance.uniform(1, spaces.action_size)
            action = spaces.random_actions(draw, moved.observation) if spaces.choices else spaces.from_unit(draw - 0.5)
            start = time.perf_counter()
            moved = copy.step(action, np.ones((1, 1), bool))
            seconds.append(time.perf_counter() - start)
    return 0.0 if moved.faults else min(seconds)


class SpreadCopies:
    """`Copies` in several processes, of which this is one."""

    def __init__(self, make: Maker, spaces: Spaces, runs: int, copies: int, parts: int) -> None:
        edges = [copies * part // parts for part in range(parts + 1)]
        self._shares = list(itertools.starmap(slice, itertools.pairwise(edges)))
        own, *others = (share.stop - share.start for share in self._shares)
        self._own = Copies(make, spaces, runs, own)
        set_up = make, spaces, runs
        self._helpers = [processes.Worker(f"{__name__}:serve", loading.named_modules, *set_up, n) for n in others]

    def reset(self, seeds: np.ndarray) -> Moved:
        return self._everywhere("reset", seeds)

    def step(self, action: np.ndarray, wanted: np.ndarray) -> Moved:
        return self._everywhere("step", action, wanted)

    def _everywhere(self, method: str, *arrays: np.ndarray) -> Moved:
        own, *others = ([array[:, share] for array in arrays] for share in self._shares)
        for helper, arguments in zip(self._helpers, others, strict=True):
            helper.send((method, arguments))
        parts = [getattr(self._own, method)(*own), *processes.gather(self._helpers, first_number=1)]
        *columns, faults = zip(*parts, strict=True)
        first_faults = {run: error for some in reversed(faults) for run, error in some.items()}
        return Moved._make([*(np.concatenate(column, 1) for column in columns), first_faults])

    def picture(self) -> Any:
        return self._own.picture()

    def close(self) -> None:
        processes.stop(self._helpers)
        self._own.close()


def serve(channel: processes.Channel, modules: Collection[str], *set_up: Any) -> None:
    try:
        for module in filter(None, modules):  # one of them may register the environment
            importlib.import_module(module)
        with closing(Copies(*set_up)) as copies:
            while order := channel.receive():
                moved = getattr(copies, order[0])(*order[1])
                channel.send(moved._replace(faults={run: _as_text(error) for run, error in moved.faults.items()}))
    except Exception as error:
        channel.send(processes.Failure(describe(error)))


def _as_text(error: BaseException) -> UsageError:
    """Not every exception can be pickled, and none keeps its traceback."""
    portable = UsageError(describe(error))
    portable.add_note("".join(traceback.format_exception(error)))
    return portable
