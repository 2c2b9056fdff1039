"""Which folder a command trains in: that of its own unfinished sweep, or a new one."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import Timeout

from rlsweep.config.compose import PlannedRun
from rlsweep.errors import UsageError
from rlsweep.store.sweep import SweepFolder, SweepRecord, changed_code, sweeps_in
from rlsweep.sweep import provenance


@contextmanager
def claimed(sweep: SweepFolder) -> Iterator[None]:
    """Raises Timeout if another command has it."""
    with sweep.lock():
        if not sweep.tasks_path.exists():
            with sweep.in_use(alone=True):
                pass  # the workers of a killed command have saved and gone
        with sweep.in_use():
            yield


@contextmanager
def new_or_continued(
    path: Path, runs_dir: Path, record: SweepRecord, runs: Sequence[PlannedRun]
) -> Iterator[SweepFolder]:
    new = SweepFolder(path)
    with ExitStack() as held:
        if old := _unfinished([new] if new.exists else sweeps_in(runs_dir), record, held):
            old.update(tracked=False, tracker=record.tracker)
            for run in (run for run, was in old.records().items() if was.can_continue and not run.damage()):
                config = run.config() | {key: runs[0].config[key] for key in provenance.FREE_TO_CHANGE}
                run.write_config(config) if old.tasks_path.exists() else run.reopen(config)  # a task may be training it
            yield old
            return
        path.mkdir(parents=True, exist_ok=True)
        try:
            held.enter_context(claimed(new))
        except Timeout as error:
            raise UsageError(f"Another command is using {path}. Choose another folder.") from error
        new.keep_initial(run.initial for run in runs)
        new.create(record, [(run.record, run.config) for run in runs])
        yield new


def _unfinished(sweeps: Sequence[SweepFolder], record: SweepRecord, held: ExitStack) -> SweepFolder | None:
    """The latest sweep of this command or these jobs, claimed, if it can be continued."""
    for sweep in reversed(sweeps):
        old = sweep.record()
        if old.config != record.config and old.command != record.command:
            continue
        with ExitStack() as attempt:
            try:
                attempt.enter_context(claimed(sweep))
            except Timeout:
                _say(f"Another command is training these jobs in {sweep.path}, so this one leaves it alone.")
                continue
            if old.concluded and not sweep.left_to_do():
                return None
            changes = ["the config"] * (old.config not in ("", record.config))
            changes += [f"the code of {name}" for name in sorted(changed_code(old.code, record.code))]
            if changes:
                _say(f"Starting a new sweep, because {' and '.join(changes)} changed since {sweep.path.name} stopped.")
                _say(f"To finish that one as it was set up: rlsweep resume {sweep.path}")
                return None
            records = sweep.records().values()
            finished = sum(run.status == "finished" for run in records)
            _say(f"Continuing {sweep.path}, where {finished} of {len(sweep.runs())} runs have finished.")
            if extended := sum("extended_to" in run.tags for run in records):
                _say(f"{extended} of them keep the total_steps that rlsweep resume gave them.")
            held.push(attempt.pop_all())
            return sweep
    return None


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
