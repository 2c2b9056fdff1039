"""`rlsweep resume`: continuing or extending a sweep from its folder alone."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from filelock import Timeout

from rlsweep import credentials
from rlsweep.code_digests import code_digests
from rlsweep.config.compose import compose_plain
from rlsweep.config.later_overrides import applied
from rlsweep.config.pairing import check_pairing
from rlsweep.config.schema import parse_job, stored_config
from rlsweep.errors import Unfinished, UsageError
from rlsweep.settings import dotted
from rlsweep.store.added_settings import with_added_top
from rlsweep.store.address import Address
from rlsweep.store.locate import runs_dir_of, sweep_and_runs
from rlsweep.store.run import RunFolder, RunRecord
from rlsweep.store.sweep import SweepFolder, changed_code
from rlsweep.sweep import claim, more_seeds
from rlsweep.sweep.dispatch import train_runs
from rlsweep.sweep.machine import Machine
from rlsweep.sweep.session import exit_unless_finished, reported
from rlsweep.training.job import Job

_MAY_CHANGE = ("total_steps", "stop", "hardware", "checkpoint_seconds", "keep_replay")


def resume(path: Path, overrides: Sequence[str], empty_replay: bool = False, accept_code: bool = False) -> None:
    """`path` is a sweep's folder, or that of one of its runs."""
    sweep, runs = sweep_and_runs(path)
    sweep.require_variables()
    address, changes = Address.of(runs_dir_of(sweep), Path.cwd()), _Changes(overrides)
    try:
        with claim.claimed(sweep):
            if len(runs) + len(changes.seeds) > 1 and any(record.stage for record in sweep.records().values()):
                raise UsageError(f"A study is continued by its own command: {sweep.record().command}")
            new: list[tuple[RunRecord, dict[str, Any]]] = []
            if changes.seeds:
                runs, new = more_seeds.plan(sweep, runs, changes.seeds, changes.made_to, accept_code)
            all_could = _reopen(sweep, runs, changes, empty_replay, bool(new))
            runs += sweep.add(new)
            sweep.update(tracked=False, tracker=address.fingerprint)
            with reported(sweep, address):
                train_runs(runs)
    except Timeout as error:
        raise UsageError(f"Another command is training {sweep.path}.") from error
    exit_unless_finished(runs)
    if not all_could:
        raise Unfinished


class _Changes:
    def __init__(self, overrides: Sequence[str]) -> None:
        self.seeds = more_seeds.parse(seeds := [line for line in overrides if line.lstrip("+").startswith("seed=")])
        overrides = [line for line in overrides if line not in seeds]
        self.keys = {line.partition("=")[0].partition(".")[0].lstrip("+~") for line in overrides}
        for key in self.keys - set(_MAY_CHANGE):
            raise UsageError(
                f"A resumed run keeps its settings, so {key} cannot change. These can: seed, {', '.join(_MAY_CHANGE)}."
            )
        groups = [line for line in overrides if line.startswith("hardware=") and "{" not in line]
        self._hardware = {"hardware": compose_plain(groups)["hardware"]} if groups else {}
        self._values = [line for line in overrides if line not in groups]

    def made_to(self, config: dict[str, Any]) -> dict[str, Any]:
        """Another choice of hardware brings its own settings, and any other override changes only its key."""
        return applied(with_added_top(config) | self._hardware, self._values, *_MAY_CHANGE) if self.keys else config


class _Plan(NamedTuple):
    run: RunFolder
    job: Job
    old: dict[str, Any]


def _plan(run: RunFolder, changes: _Changes, empty_replay: bool) -> _Plan | None:
    """None if it has nothing to train. Raises UsageError if it cannot go on without losing something."""
    record, old, metrics = run.read()
    job, step = parse_job(changes.made_to(old)), run.resume_step
    if job.total_steps < old["total_steps"] and job.total_steps <= max(step, *(row["step"] for row in metrics[-1:]), 0):
        raise UsageError(f"It has taken {step or metrics[-1]['step']} steps, and can only be extended.")
    if not (record.can_continue or record.abandoned or (not record.diverged and _has_further_to_go(job, metrics[-1]))):
        return None
    check_pairing(job)
    if record.status == "finished" and step < metrics[-1]["step"]:
        raise UsageError(f"It cannot be extended, as {run.resume_path(metrics[-1]['step'])} is missing or damaged.")
    if record.status == "finished" and "replay_size" in old["algorithm"] and not (run.has_replay or empty_replay):
        raise UsageError(
            "Its replay was not kept, so it would learn from an empty one, and may get worse for a while. "
            "Add --empty-replay to extend it all the same."
        )
    return _Plan(run, job, old)


def _has_further_to_go(job: Job, last: dict[str, Any]) -> bool:
    in_time = last["time/elapsed"] < 60 * (job.stop.minutes or math.inf)
    return last["step"] < job.total_steps and in_time and not job.objective.reaches(job.stop.score, last)


def _reopen(sweep: SweepFolder, runs: Sequence[RunFolder], changes: _Changes, empty_replay: bool, grows: bool) -> bool:
    """Returns whether every run could be. The others are named, and left as they are."""
    plans: list[_Plan] = []
    refusals = []
    for run in runs:
        try:
            plans += filter(None, [_plan(run, changes, empty_replay)])
        except UsageError as error:
            refusals.append(f"{run.path.name}: {credentials.scrub(str(error), credentials.in_use)}")
    if len(refusals) == len(runs) > 0:
        raise UsageError(refusals[0])
    for refusal in refusals:
        print(f"Left as it is: {refusal}", file=sys.stderr)
    if sweep.tasks_path.exists() and (grows or (plans and changes.keys)):
        raise UsageError("Slurm may still be training this sweep. Resume it without changes first.")
    if plans and not sweep.tasks_path.exists():
        _rewrite(sweep, plans, changes)
    elif not (plans or grows):
        print("Nothing is left to train. Add a larger total_steps=N, a later stop, or more seeds.", file=sys.stderr)
    return not refusals


def _rewrite(sweep: SweepFolder, plans: Sequence[_Plan], changes: _Changes) -> None:
    Machine.for_jobs([plan.job for plan in plans])
    new_code = sorted(changed_code(sweep.record().code, code_digests()))
    if new_code:
        print(f"The code of {' and '.join(new_code)} has changed, and the runs are tagged so.", file=sys.stderr)
    for run, job, old in plans:
        was_stopped = not run.record().can_continue
        run.reopen(new := old | {key: stored_config(job, ())[key] for key in changes.keys})
        if was_stopped or "total_steps" in changes.keys:
            run.update(pause_at=None)  # a trial that was stopped early
        before, after, swept = dotted(old), dotted(new), run.record().swept
        run.update(swept=swept | {key: str(after[key]) for key in swept if before.get(key) != after.get(key)})
        if job.total_steps != old["total_steps"]:
            run.tag(extended_to=str(job.total_steps))
        if new_code:
            run.tag(resumed_with_changed_code=" ".join(new_code))
