"""`init_from`, before launch: finding the agent, and holding it against the job."""

import atexit
import functools
import os
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from rlsweep.config.arguments import command_line
from rlsweep.errors import UsageError
from rlsweep.parallel.pool import WorkerError, call_in_worker
from rlsweep.store.sweep import SweepFolder
from rlsweep.training.finding import find_checkpoint
from rlsweep.training.job import Job


class StartingPoint(NamedTuple):
    source: str
    """Unlike `latest`, this means the same on any day."""
    description: str
    path: Path
    """A copy of all that is taken from the source, which may train on or be deleted."""


_fitted: dict[str, StartingPoint] = {}


def starting_point_of(job: Job) -> StartingPoint | None:
    if job.init_from is None:
        return None
    if job.group_key not in _fitted:
        try:
            source, checkpoint = _found(job.init_from, job.runs_dir)
            path, step = call_in_worker("rlsweep.training.warm_start:prepare", job, checkpoint, _scratch())
        except (UsageError, WorkerError) as error:
            raise UsageError(f"Cannot use init_from={job.init_from}. {error}") from None
        _fitted[job.group_key] = StartingPoint(source, f"{source} at step {step}", path)
    return _fitted[job.group_key]


@functools.cache
def _found(where: str, runs_dir: str) -> tuple[str, Path]:
    found = find_checkpoint(where, None, Path(runs_dir), Path(tempfile.mkdtemp(dir=_scratch())), _is_being_continued)
    return found.run_id or os.path.relpath(found.path), found.path.resolve()


def _is_being_continued(sweep: SweepFolder) -> bool:
    """By this command, to which `latest` must then mean what it meant the first time."""
    return sweep.record().command == shlex.join(command_line) and (sweep.left_to_do() or not sweep.record().concluded)


@functools.cache
def _scratch() -> Path:
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(), ignore_errors=True)
    return Path(folder)
