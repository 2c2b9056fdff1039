"""A sweep from beginning to end: its folder, its tracking while it trains, and its report however it ends."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout

from rlsweep.config.compose import PlannedRun
from rlsweep.config.schema import as_config
from rlsweep.errors import UsageError
from rlsweep.store.sweep import SweepFolder
from rlsweep.sweep import provenance
from rlsweep.sweep.machine import Machine
from rlsweep.tracking.address import Address
from rlsweep.tracking.background import BackgroundTracker


@contextmanager
def sweep_session(path: Path, runs: Sequence[PlannedRun], launch_dir: Path) -> Iterator[SweepFolder]:
    """The caller trains the runs of the folder that this yields."""
    sweep, address = SweepFolder(launch_dir / path), Address.of(launch_dir / runs[0].job.runs_dir, launch_dir)
    Machine.for_jobs([run.job for run in runs])  # refuses what cannot run here, while there is nothing to clear up
    try:
        sweep.path.mkdir(parents=True, exist_ok=True)
        lock = sweep.lock().acquire()
    except Timeout as error:
        raise UsageError(f"Another command is using {sweep.path}. Choose another folder.") from error
    with lock:
        sweep.create(provenance.new_sweep_record(address.fingerprint), [(r.record, as_config(r.job)) for r in runs])
        tracker = BackgroundTracker(address, sweep)
        try:
            yield sweep
        finally:
            sweep.end_unfinished_runs()
            tracker.warmed_up.wait()
            from rlsweep.report.write import write_report

            print(write_report(sweep), flush=True)
            if problem := tracker.finish():
                print(f"MLflow is behind, and the next command will catch it up. {problem}", file=sys.stderr)
    if any(run.record().status != "finished" for run in sweep.runs()):
        sys.exit(1)  # the summary has said which, and why
