"""`rlsweep resume`: continuing or extending a sweep from its folder alone."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import Timeout

from rlsweep.config.code_digests import code_digests
from rlsweep.config.compose import compose_plain
from rlsweep.config.pairing import check_pairing
from rlsweep.config.schema import parse_job, stored_config
from rlsweep.errors import UsageError
from rlsweep.store.locate import runs_dir_of, sweep_and_runs
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder, changed_code
from rlsweep.sweep import claim
from rlsweep.sweep.dispatch import train_runs
from rlsweep.sweep.machine import Machine
from rlsweep.sweep.session import exit_unless_finished, reported
from rlsweep.tracking.address import Address

_MAY_CHANGE = ("total_steps", "hardware", "checkpoint_seconds", "keep_replay")


def resume(path: Path, overrides: Sequence[str]) -> None:
    """`path` is a sweep's folder, or that of one of its runs."""
    sweep, runs = sweep_and_runs(path)
    changes = _changes(overrides)
    address = Address.of(runs_dir_of(sweep), Path.cwd())
    try:
        with claim.claimed(sweep):
            _reopen(sweep, runs, changes)
            sweep.update(tracked=False, tracker=address.fingerprint)
            with reported(sweep, address):
                train_runs(runs)
    except Timeout as error:
        raise UsageError(f"Another command is training {sweep.path}.") from error
    exit_unless_finished(runs)


def _changes(overrides: Sequence[str]) -> dict[str, Any]:
    keys = {line.partition("=")[0].partition(".")[0] for line in overrides}
    for key in keys - set(_MAY_CHANGE):
        raise UsageError(
            f"A resumed run keeps its settings, so {key} cannot change. These can: {', '.join(_MAY_CHANGE)}."
        )
    return {key: value for key, value in compose_plain(overrides).items() if key in keys} if keys else {}


def _dropped_its_replay(config: dict[str, Any]) -> bool:
    return "replay_size" in config["algorithm"] and not config["keep_replay"]


def _reopen(sweep: SweepFolder, runs: Sequence[RunFolder], changes: dict[str, Any]) -> None:
    plans = []
    for run in runs:
        old = run.config()
        job = parse_job(old | changes)
        check_pairing(job)
        if job.total_steps < old["total_steps"] and job.total_steps <= run.resume_step:
            raise UsageError(f"{run.path.name} has taken {run.resume_step} steps, and can only be extended.")
        if run.record().can_continue or (job.total_steps > old["total_steps"] and not run.record().diverged):
            plans.append((run, job, old))
    if any(run.record().stage for run in runs) and len(runs) > 1:
        raise UsageError(f"A study is continued by its own command: {sweep.record().command}")
    if not plans:
        print("Nothing is left to train. To extend the runs, add a larger total_steps=N.", file=sys.stderr)
        return
    if sweep.tasks_path.exists():
        if changes:
            raise UsageError("Slurm may still be training this sweep. Resume it without changes first.")
        return
    Machine.for_jobs([job for _, job, _ in plans])
    new_code = sorted(changed_code(sweep.record().code, code_digests()))
    if new_code:
        print(f"The code of {' and '.join(new_code)} has changed, and the runs are tagged so.", file=sys.stderr)
    if extends := any(job.total_steps != old["total_steps"] for _, job, old in plans):
        sweep.update(config="")  # it is no longer what its command asks for
    if any(run.record().status == "finished" and _dropped_its_replay(old) for run, _, old in plans):
        print("The replay was dropped at the end, and fills up again. keep_replay=true keeps it.", file=sys.stderr)
    for run, job, old in plans:
        run.reopen(old | {key: stored_config(job, ())[key] for key in changes})
        if extends:
            run.tag(extended_to=str(job.total_steps))
        if new_code:
            run.tag(resumed_with_changed_code=" ".join(new_code))
