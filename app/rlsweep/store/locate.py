"""From a path that the user gives to the folders it means."""

from pathlib import Path

from rlsweep.errors import UsageError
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


def runs_dir_of(sweep: SweepFolder) -> Path:
    """The folder around it, which may have been moved, unless Hydra was told to put the sweep somewhere else."""
    around, configured = sweep.path.parent, Path(sweep.runs()[0].config()["runs_dir"] if sweep.runs() else "runs")
    return configured if (configured / "mlflow.db").exists() and not (around / "mlflow.db").exists() else around
