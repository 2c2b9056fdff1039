"""The folder of one sweep: a folder for each run, and the report."""

import dataclasses
import fcntl
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from rlsweep.errors import UsageError
from rlsweep.store.files import Damaged, read_json, reading, replacing, write_json
from rlsweep.store.run import RunFolder, RunRecord


@dataclass(frozen=True)
class SweepRecord:
    id: str
    command: str
    versions: dict[str, str]
    tracker: str
    """Identifies the MLflow store that the sweep belongs in, without giving away its address."""
    config: str = ""
    """A digest of what its jobs learn."""
    code: dict[str, str] = field(default_factory=dict)
    """A digest of rlsweep, and of each module of the user's."""
    runs: tuple[str, ...] = ()
    tracked: bool = False
    """Whether that store has all of it."""
    concluded: bool = True
    """Whether the last command that had it got to its end, report and all."""
    variables: tuple[str, ...] = ()
    """The names of those that `hydra.job.env_set` set."""
    started: float | None = None
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @property
    def report_path(self) -> Path:
        return self.path / "report"

    @property
    def evaluations_path(self) -> Path:
        return self.path / "evaluations"

    @property
    def initial_path(self) -> Path:
        return self.path / "initial"

    @property
    def tasks_path(self) -> Path:
        """While this file exists, Slurm may be training runs, whether or not any command is."""
        return self.path / "slurm" / "tasks.json"

    @property
    def exists(self) -> bool:
        return (self.path / "sweep.json").exists()

    def lock(self) -> FileLock:
        """Held by the command that is training the sweep. The system releases it if that command dies."""
        return FileLock(self.path / ".lock", blocking=False)

    @contextmanager
    def in_use(self, alone: bool = False, wait: bool = True) -> Iterator[None]:
        """Shared by a command and its workers, which outlive a kill by seconds. Raises BlockingIOError, or waits."""
        with (self.path / ".in-use").open("a+") as file:
            fcntl.flock(file, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | (0 if wait else fcntl.LOCK_NB))
            yield

    @property
    def is_in_training(self) -> bool:
        try:
            with nullcontext() if self.record().concluded else self.in_use(alone=True, wait=False):
                return self.tasks_path.exists()
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def create(self, record: SweepRecord, runs: Sequence[tuple[RunRecord, dict[str, Any]]]) -> None:
        if self.exists:
            raise UsageError(f"{self.path} already holds a sweep. Choose another folder.")
        self.write(dataclasses.replace(record, runs=self._make_folders(runs, 0)))

    def add(self, runs: Sequence[tuple[RunRecord, dict[str, Any]]]) -> list[RunFolder]:
        old = self.record().runs
        new = self._make_folders(runs, len(old))
        self.update(runs=(*old, *new))
        return [RunFolder(self.path / name) for name in new]

    def keep_initial(self, files: Iterable[Path | None]) -> None:
        for file in set(filter(None, files)):
            self.initial_path.mkdir(exist_ok=True)
            with replacing(self.initial_path / file.name) as draft:
                shutil.copyfile(file, draft)

    def _make_folders(self, runs: Sequence[tuple[RunRecord, dict[str, Any]]], first: int) -> tuple[str, ...]:
        names = []
        for index, (run, config) in enumerate(runs, first):
            words = re.sub(r"[^A-Za-z0-9_]+", "-", f"{run.environment[:40]} {run.algorithm[:40]} seed{run.seed}"[:120])
            names.append(f"{index:0{len(str(len(runs) - 1))}}-{words}")
            RunFolder(self.path / names[-1]).create(run, config)
        return tuple(names)

    def record(self) -> SweepRecord:
        with reading(self.path / "sweep.json"):
            return SweepRecord(**read_json(self.path / "sweep.json"))

    @property
    def started(self) -> float:
        """Where its record does not say, its first run's does."""
        begun = self.record().started or next((run.started for run in self.records().values() if run.started), None)
        return begun or (self.path / "sweep.json").stat().st_mtime

    def write(self, record: SweepRecord) -> None:
        write_json(self.path / "sweep.json", dataclasses.asdict(record))

    def update(self, **changes: Any) -> None:
        self.write(dataclasses.replace(self.record(), **changes))

    def planned_runs(self) -> list[RunFolder]:
        """In the order of the jobs."""
        return [RunFolder(self.path / name) for name in self.record().runs]

    def runs(self) -> list[RunFolder]:
        """The same, less any that the user has deleted."""
        return [run for run in self.planned_runs() if run.path.is_dir()]

    def records(self) -> dict[RunFolder, RunRecord]:
        """Less those that are damaged."""
        records = {}
        for run in self.runs():
            with suppress(Damaged):
                records[run] = run.record()
        return records

    def left_to_do(self) -> bool:
        records = [record for run, record in self.records().items() if not (record.can_continue and run.damage())]
        stages = {record.stage for record in records if record.stage == "retest" or not record.diverged}
        return any(record.can_continue for record in records) or stages == {"search"} or self.tasks_path.exists()

    def end_unfinished_runs(self) -> None:
        """For when no command is training them any more."""
        for run, record in {}.items() if self.tasks_path.exists() else self.records().items():
            if not record.over:
                with suppress(FileNotFoundError):
                    run.end("interrupted")

    def require_variables(self) -> None:
        """Their values may be secret, so only their names are stored."""
        if missing := [name for name in self.record().variables if name not in os.environ]:
            raise UsageError(f"This sweep was trained with hydra.job.env_set. Set {', '.join(missing)} in the shell.")


def changed_code(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return [name for name in old.keys() & new.keys() if old[name] != new[name]]


def sweeps_in(runs_dir: Path) -> list[SweepFolder]:
    """The oldest first, less any that this version cannot read."""
    starts = {}
    for path in sorted(runs_dir.glob("*/sweep.json")):
        with suppress(UsageError, OSError):
            starts[SweepFolder(path.parent)] = SweepFolder(path.parent).started
    return sorted(starts, key=starts.__getitem__)
