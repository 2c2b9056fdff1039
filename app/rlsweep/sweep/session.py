"""A sweep from beginning to end: its folder, its tracking while it trains, and its report however it ends."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rlsweep.config.compose import PlannedRun
from rlsweep.config.notes import notes_on, preset_notes
from rlsweep.errors import Unfinished
from rlsweep.store.address import Address
from rlsweep.store.links import Links
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.sweep import claim, provenance
from rlsweep.sweep.machine import Machine
from rlsweep.tracking.background import BackgroundTracker
from rlsweep.training import torchrun

last_reported: Path | None = None


@contextmanager
def sweep_session(
    path: Path, runs: Sequence[PlannedRun], launch_dir: Path, study: tuple[PlannedRun, str] | None = None
) -> Iterator[SweepFolder]:
    """The caller trains the runs of the folder that this yields, which is at `path` unless it is an unfinished one.

    A study begins with these runs, and is told from others by the run and the text that it gives.
    """
    address = Address.of(launch_dir / runs[0].job.runs_dir, launch_dir)
    torchrun.check(runs[0].job.hardware)
    Machine.for_jobs([run.job for run in runs])  # refuses what cannot run here, while there is nothing to clear up
    named, text = (study[:1], study[1]) if study else (runs, "")
    for note in [*preset_notes(named), *notes_on([run.job for run in runs])]:
        print(note, file=sys.stderr)
    record = provenance.new_sweep_record([run.config for run in named], text, address.fingerprint, runs[0].variables)
    with claim.new_or_continued(launch_dir / path, address.runs_dir, record, runs) as sweep, reported(sweep, address):
        yield sweep
    exit_unless_finished([run for run in sweep.runs() if run.damage() or not run.record().abandoned])


@contextmanager
def reported(sweep: SweepFolder, address: Address) -> Iterator[None]:
    """Tracks a sweep that this command has claimed, and writes its report at the end."""
    global last_reported
    last_reported = sweep.path.resolve()
    sweep.update(concluded=False)
    tracker = BackgroundTracker(address, sweep)
    try:
        yield
    finally:
        sweep.end_unfinished_runs()
        tracker.warmed_up.wait()
        from rlsweep.report.write import write_report

        report = write_report([sweep], sweep.report_path)
        print(report, flush=True)
        if sweep.left_to_do():
            print("The same command continues what has not finished.", file=sys.stderr)
        if problem := tracker.finish(report.write_page):
            print(f"MLflow is behind, and the next command will catch it up. {problem}", file=sys.stderr)
        else:
            links = Links.of(sweep.path)
            for link in links.to_views():
                print(f"MLflow{'' if links.server else ', once `rlsweep ui` runs'}: {link}")
    sweep.update(concluded=True)


def exit_unless_finished(runs: Sequence[RunFolder]) -> None:
    if any(run.damage() or run.record().status != "finished" for run in runs):
        raise Unfinished
