"""How long runs take on this machine, from a few seconds of the real thing."""

import math
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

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
_SECONDS_A_GROUP, _SECONDS_A_RUN = 0.7, 0.03  # to start, save and load


class Pace:
    """A group's step costs something for the group, and something for each of its runs."""

    def __init__(self, trials: Trials, runs: int, episodes: int, deadline: float) -> None:
        """Times a run on each core, and then as many `runs`. Each is evaluated on so many `episodes`."""
        job, self._trials, self._deadline = trials.example.job, trials, deadline
        machine = Machine.for_jobs([job])
        self._places = 1 if job.isolation == "exclusive" or job.spreads_over_cores else machine.places_for(job)
        self._largest = machine.largest_group(job)
        seconds = max(_SHORTEST_TIMING, _SHARE_TIMED * (deadline - time.monotonic()))
        self._lines = [f"stop.minutes={seconds / 60}", "evaluation.times=1", f"evaluation.episodes={episodes}"]
        if offers(job.algorithm, WarmsUp):
            self._lines.append(f"algorithm.warm_up_steps={min(job.algorithm.warm_up_steps, 64)}")
        self._episode, self._episodes = 0.0, episodes
        self._took = self._expected = 0.0

        size = min(self._largest, math.ceil(runs / self._places))
        alone = self._seconds_a_step(self._places)
        together = self._seconds_a_step(size * self._places) if size > 1 else alone
        self._run_step = float(np.clip((together - alone) / max(size - 1, 1), 0.02 * together, together / size))
        self._group_step = together - size * self._run_step

    def _seconds_a_step(self, runs: int, again: bool = True) -> float:
        planned = self._trials.plan([self._trials.example_point], range(runs), self._lines)
        with tempfile.TemporaryDirectory() as scratch:
            (sweep := SweepFolder(Path(scratch))).keep_initial(run.initial for run in planned)
            sweep.create(SweepRecord("", "", {}, ""), [(run.record, run.config) for run in planned])
            schedule(unfinished(sweep.runs()), bars=False, deadline=self._deadline, quiet=True)
            if not (done := [run for run in sweep.runs() if run.record().status == "finished"]):
                cause = sweep.runs()[0].record().error or "hydra.sweeper.minutes ran out"
                raise UsageError(f"A first short run, to time the others by, did not finish: {cause}")
            rows = done[0].metrics()
            if again and len(rows) < _FEWEST_ROWS:
                return self._seconds_a_step(runs, again=False)
            self._episode = 0.0  # it falls with the size of a group
            self._note_evaluations(done, self._episodes)
        start = rows[(len(rows) - 1) // 2] if len(rows) > 1 else {"step": 0, "time/elapsed": 0}
        return max(rows[-1]["time/elapsed"] - start["time/elapsed"], 1e-3) / (rows[-1]["step"] - start["step"])

    def _note_evaluations(self, runs: Sequence[RunFolder], episodes: int) -> None:
        """Episodes tend to lengthen as agents learn."""
        seconds = [
            rows[-1][EVALUATION_SECONDS] / int(run.record().tags["group_size"])
            for run in runs
            if not run.damage() and (rows := run.metrics()) and EVALUATION_SECONDS in rows[-1]
        ]
        if seconds:
            self._episode = sum(seconds) / len(seconds) / episodes

    def seconds(self, runs: int, steps: int, episodes: int) -> float:
        """For so many runs to take so many steps each, and to be evaluated on so many episodes."""
        return self._modelled(runs, steps, episodes) * (self._took / self._expected if self._expected else 1)

    def _modelled(self, runs: int, steps: int, episodes: int) -> float:
        load = math.ceil(runs / self._places)
        groups = math.ceil(load / self._largest) * (_SECONDS_A_GROUP + steps * self._group_step)
        return groups + load * (_SECONDS_A_RUN + steps * self._run_step + episodes * self._episode)

    def correct(self, runs: Sequence[RunFolder], steps: int, episodes: int, seconds: float) -> None:
        """By what these runs have just taken."""
        self._note_evaluations(runs, episodes)
        self._took, self._expected = self._took + seconds, self._expected + self._modelled(len(runs), steps, episodes)
