"""The folder of one sweep: a folder for each run, and the report."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from rlsweep.errors import UsageError
from rlsweep.store.files import read_json, write_json
from rlsweep.store.run import RunFolder, RunRecord


@dataclass(frozen=True)
class SweepRecord:
    id: str
    command: str
    versions: dict[str, str]
    tracker: str
    """Identifies the MLflow store that the sweep belongs in, without giving away its address."""
    runs: tuple[str, ...] = ()
    tracked: bool = False
    """Whether that store has all of it."""


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @property
    def report_path(self) -> Path:
        return self.path / "report"

    @property
    def exists(self) -> bool:
        return (self.path / "sweep.json").exists()

    def lock(self) -> FileLock:
        """Held by the command that is working on the sweep. The system releases it if that command dies."""
        return FileLock(self.path / ".lock", blocking=False)

    def create(self, record: SweepRecord, runs: Sequence[tuple[RunRecord, dict[str, Any]]]) -> None:
        if self.exists:
            raise UsageError(f"{self.path} already holds a sweep. Choose another folder.")
        names = []
        for index, (run, config) in enumerate(runs):
            words = re.sub(r"[^A-Za-z0-9_]+", "-", f"{run.environment[:40]} {run.algorithm[:40]} seed{run.seed}")
            names.append(f"{index:0{len(str(len(runs) - 1))}}-{words}")
            RunFolder(self.path / names[-1]).create(run, config)
        self.write(dataclasses.replace(record, runs=tuple(names)))

    def record(self) -> SweepRecord:
        return SweepRecord(**read_json(self.path / "sweep.json"))

    def write(self, record: SweepRecord) -> None:
        write_json(self.path / "sweep.json", dataclasses.asdict(record))

    def runs(self) -> list[RunFolder]:
        """In the order of the jobs, less any that the user has deleted."""
        return [RunFolder(self.path / name) for name in self.record().runs if (self.path / name).is_dir()]

    def end_unfinished_runs(self) -> None:
        """For when nothing is training them any more."""
        for run in self.runs():
            if not run.record().over:
                run.end("interrupted")


def sweeps_in(runs_dir: Path) -> list[SweepFolder]:
    return [SweepFolder(path.parent) for path in sorted(runs_dir.glob("*/sweep.json"))]
