"""Sends runs to where their hardware setting says."""

import math
from collections.abc import Sequence

from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.sweep.grouping import unfinished
from rlsweep.sweep.scheduler import schedule


def train_runs(folders: Sequence[RunFolder], bars: bool = True, deadline: float = math.inf) -> None:
    """Returns when every run has ended. Those that had ended are left as they are."""
    if folders and (sweep := SweepFolder(folders[0].path.parent)).tasks_path.exists():
        from rlsweep.sweep.slurm import pick_up

        pick_up(sweep, unfinished(folders))
    runs = unfinished(folders)
    if runs and runs[0].job.hardware.executor:
        from rlsweep.sweep.slurm import train_on_slurm

        train_on_slurm(runs)
    elif runs:
        schedule(runs, bars, deadline)
