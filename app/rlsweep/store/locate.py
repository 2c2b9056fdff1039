"""From a path that the user gives to the folders it means."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from rlsweep.errors import UsageError
from rlsweep.store.files import Damaged
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder, sweeps_in


def sweep_and_runs(path: Path) -> tuple[SweepFolder, list[RunFolder]]:
    """A sweep's folder means all its runs, and a run's folder means that one."""
    path = path.resolve()
    if (sweep := SweepFolder(path)).exists:
        return sweep, sweep.runs()
    if (sweep := SweepFolder(path.parent)).exists and RunFolder(path) in sweep.runs():
        return sweep, [RunFolder(path)]
    if not path.exists():
        raise UsageError(f"{path} does not exist.")
    hint = f" The latest in it is {inside[-1].path}." if (inside := sweeps_in(path)) else ""
    raise UsageError(f"{path} is not the folder of a sweep or of a run.{hint}")


def first_config(sweep: SweepFolder) -> dict[str, Any]:
    """Of its first run that has a readable one."""
    for run in sweep.runs():
        with suppress(Damaged):
            return run.config()
    return {}


def runs_dir_of(sweep: SweepFolder) -> Path:
    """The folder around it, which may have been moved, unless Hydra was told to put the sweep somewhere else."""
    around, configured = sweep.path.parent, Path(first_config(sweep).get("runs_dir", "runs"))
    return configured if (configured / "mlflow.db").exists() and not (around / "mlflow.db").exists() else around


def names_of(sweep: SweepFolder) -> list[str]:
    """Several, if `name` was swept."""
    if names := sweep.record().names:
        return list(names)
    return [str(first_config(sweep).get("name", ""))]
