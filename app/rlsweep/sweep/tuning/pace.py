"""How long runs take on this machine: from a few seconds of the real thing, and then from the study's own runs."""

import math
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from rlsweep.algorithms.protocols import WarmsUp, offers
from rlsweep.errors import UsageError
from rlsweep.store.run import EVALUATION_SECONDS, RunFolder
from rlsweep.store.sweep import SweepFolder, SweepRecord
from rlsweep.sweep.grouping import unfinished
from rlsweep.sweep.machine import Machine
from rlsweep.sweep.scheduler import schedule
from rlsweep.sweep.tuning.trials import Trials

_SHARE_TIMED, _SHORTEST_TIMING = 0.005, 1.0  # of the budget; seconds
_FEWEST_ROWS = 3  # with fewer, the time may have gone into compiling
_SECONDS_A_GROUP, _SECONDS_A_RUN = 0.8, 0.05  # to start, load and save


class _Timing(NamedTuple):
    """Of one run, over the later half of its steps, which leaves out its start."""

    group_size: int
    steps: int
    seconds: float
    evaluation_seconds: float

    @classmethod
    def of(cls, run: RunFolder, steps: float = math.inf) -> _Timing:
        """Of its last so many steps."""
        *earlier, last = run.metrics()
        rows = [row for row in earlier if row["step"] > last["step"] - steps]
        start = rows[len(rows) // 2] if rows else earlier[-1] if earlier else {"step": 0, "time/elapsed": 0}
        seconds = max(last["time/elapsed"] - start["time/elapsed"], 1e-3)
        return cls(
            int(run.record().tags["group_size"]), last["step"] - start["step"], seconds, last[EVALUATION_SECONDS]
        )


class Pace:
    """A group's step costs something for the group, and something for each of its runs."""

    def __init__(self, trials: Trials, runs: int, episodes: int, deadline: float) -> None:
        """Times a run on each core, and then as many `runs`. Each is evaluated on so many `episodes`."""
        job, self._trials, self._deadline = trials.example.job, trials, deadline
        machine = Machine.for_jobs([job])
        self._places = 1 if job.isolation == "exclusive" or job.spreads_over_cores else machine.places_for(job)
        self._largest, self._episodes = machine.largest_group(job), episodes
        self._apart = len({job.group_key for job in trials.jobs}) > 1
        seconds = max(_SHORTEST_TIMING, _SHARE_TIMED * (deadline - time.monotonic()))
        self._lines = [f"stop.minutes={seconds / 60}", "evaluation.times=1", f"evaluation.episodes={episodes}"]
        if offers(job.algorithm, WarmsUp):
            self._lines.append(f"algorithm.warm_up_steps={min(job.algorithm.warm_up_steps, 64)}")
        self._timings: list[_Timing] = []
        for size in sorted({1, min(self._largest, math.ceil(runs / self._places))}):
            self._time_briefly(size * self._places)

    def _time_briefly(self, runs: int, may_repeat: bool = True) -> None:
        planned = self._trials.plan([self._trials.example_point], range(runs), self._lines)
        with tempfile.TemporaryDirectory() as scratch:
            (sweep := SweepFolder(Path(scratch))).keep_initial(run.initial for run in planned)
            sweep.create(SweepRecord("", "", {}, ""), [(run.record, run.config) for run in planned])
            schedule(unfinished(sweep.runs()), bars=False, deadline=self._deadline, quiet=True)
            if not (done := _finished(sweep.runs())):
                cause = sweep.runs()[0].record().error or "hydra.sweeper.minutes ran out"
                raise UsageError(f"A first short run, to time the others by, did not finish: {cause}")
            if may_repeat and len(done[0].metrics()) < _FEWEST_ROWS:
                self._time_briefly(runs, may_repeat=False)
            else:
                self.note(done)

    def note(self, runs: Sequence[RunFolder], steps: float = math.inf) -> None:
        """These have just taken so many steps."""
        if not (new := [_Timing.of(run, steps) for run in _finished(runs)]):
            return
        self._timings += new
        size, steps_taken, seconds, _ = np.array(self._timings, float).T
        weight = np.sqrt(seconds / size) * steps_taken / seconds  # relative errors, by how long each group was timed
        costs = np.stack([weight, weight * size], 1)
        self._group_step, self._run_step = nnls(costs, weight * seconds / steps_taken)[0]
        if max(each.group_size for each in new) >= size.max() / 3:  # a small group pays more for each episode
            self._episode = np.mean([each.evaluation_seconds / each.group_size for each in new]) / self._episodes

    def seconds(self, trials: int, seeds: int, steps: int, episodes: int) -> float:
        """For each seed of each trial to take so many steps, and to be evaluated on so many episodes."""
        load = math.ceil(trials * seeds / self._places)
        largest = min(self._largest, seeds) if self._apart else self._largest
        groups = math.ceil(load / largest) * (_SECONDS_A_GROUP + steps * self._group_step)
        return float(groups + load * (_SECONDS_A_RUN + steps * self._run_step + episodes * self._episode))


def _finished(runs: Sequence[RunFolder]) -> list[RunFolder]:
    return [run for run in runs if not run.damage() and run.record().status == "finished"]
