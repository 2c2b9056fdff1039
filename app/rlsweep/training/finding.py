"""From what a user calls an agent to its checkpoint."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from rlsweep.errors import UsageError
from rlsweep.report.lookup import look_up
from rlsweep.store.address import Address
from rlsweep.store.locate import runs_dir_of, sweep_and_runs
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder

Which = Literal["latest", "best"]


class Found(NamedTuple):
    path: Path
    run: RunFolder | None = None
    run_id: str | None = None
    address: Address | None = None


def is_run_id(where: str | Path) -> bool:
    return bool(re.fullmatch("[0-9a-f]{32}", str(where))) and not Path(where).exists()


def find_checkpoint(
    where: str | Path,
    which: Which | None,
    runs_dir: Path,
    downloads: Path,
    passed_over: Callable[[SweepFolder], bool] = lambda _: False,
) -> Found:
    """`where` is a checkpoint file, an MLflow run id, or a run as `look_up` takes it."""
    if is_run_id(where):
        address = Address.of(runs_dir, Path.cwd())
        with _tracking_for_now():
            from rlsweep.tracking.agents import download_checkpoint

            path = download_checkpoint(address, str(where), which or "latest", downloads)
        return Found(path, None, str(where), address)
    if not (path := look_up(where, runs_dir, passed_over)).is_file():
        sweep, runs = sweep_and_runs(path)
        if len(runs) != 1:
            raise UsageError(f"{sweep.path} has {len(runs)} runs. Name one, such as {where}/best or {where}/0.")
        if not (path := runs[0].checkpoint_path(which or "latest")).exists():
            raise UsageError(f"{runs[0].path} has no {which or 'latest'} checkpoint yet.")
    elif which not in (None, path.stem):
        raise UsageError(f"{path} is one checkpoint. Name its run's folder to choose the {which}.")
    run = RunFolder(path.resolve().parent.parent)
    if not ((sweep := SweepFolder(run.path.parent)).exists and run in sweep.runs()):
        return Found(path)
    return Found(path, run, None, Address.of(runs_dir_of(sweep), Path.cwd()))


@contextmanager
def _tracking_for_now() -> Iterator[None]:
    """Leaves the environment of the caller's process as it was."""
    before = dict(os.environ)
    try:
        from rlsweep import tracking

        tracking.set_variables()
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
