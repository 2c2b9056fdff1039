"""`rlsweep resume SWEEP seed=...`: the runs that a sweep lacks."""

import dataclasses
import sys
from collections.abc import Callable, Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser

from rlsweep.code_digests import code_digests
from rlsweep.config.grid import axes_of
from rlsweep.config.pairing import check_pairing
from rlsweep.config.schema import parse_job, stored_config
from rlsweep.errors import UsageError
from rlsweep.settings import dotted
from rlsweep.store.run import RunFolder, RunRecord
from rlsweep.store.sweep import SweepFolder, changed_code
from rlsweep.sweep.machine import Machine

Config = dict[str, Any]
_INSTEAD = "A new sweep can be merged with this one by rlsweep report."


def parse(lines: Sequence[str]) -> list[int]:
    """The last line counts, as in Hydra."""
    values = [
        line.partition("=")[2]
        for axis in axes_of(OverridesParser.create().parse_overrides(list(lines[-1:])))
        for line in axis
    ]
    if lines and not (values and all(value.isdecimal() for value in values)):
        raise UsageError(f"{lines[-1]} should be whole numbers from 0 up, such as seed='range(10)'.")
    return list(dict.fromkeys(map(int, values)))


def plan(
    sweep: SweepFolder,
    runs: Sequence[RunFolder],
    seeds: Sequence[int],
    changed: Callable[[Config], Config],
    accept_code: bool,
) -> tuple[list[RunFolder], list[tuple[RunRecord, Config]]]:
    """For the configurations of these runs: the folders that have one of the seeds, and the runs that are missing."""
    records = sweep.records()
    models = {(records[run].environment, records[run].configuration): run for run in runs if not run.damage()}
    present = {(r.environment, r.configuration, r.seed): run for run, r in records.items()}
    old = [run for key, run in present.items() if key[:2] in models and key[2] in seeds]
    new, jobs = [], []
    for key, model in models.items():
        if missing := [seed for seed in seeds if (*key, seed) not in present]:
            record, config = records[model], changed(model.config())
            if record.follows_seed or "seed}" in sweep.record().command:
                raise UsageError(f"Another setting of {record.name} depends on its seed. {_INSTEAD}")
            for name in record.swept:
                if dotted(config).get(name) != dotted(model.config()).get(name):
                    raise UsageError(f"{name} is swept, so new seeds cannot have another value of it. {_INSTEAD}")
            check_pairing(job := parse_job(config))
            jobs.append(job)
            config |= {name: stored_config(job, ())[name] for name in ("total_steps", "hardware")}
            new += [(_unstarted(record, seed), config | {"seed": seed}) for seed in missing]
    if not new:
        return old, new
    Machine.for_jobs(jobs)
    new_code = sorted(changed_code(sweep.record().code, code_digests()))
    if (users := [name for name in new_code if name != "rlsweep"]) and not accept_code:
        raise UsageError(
            f"The code of {' and '.join(users)} has changed, so new seeds may not be runs of the same thing. "
            f"If they are, add --changed-code. {_INSTEAD}"
        )
    for record, _ in new if new_code else ():
        record.tags["resumed_with_changed_code"] = " ".join(new_code)
    print(f"Adding {len(new)} run{'s' * (len(new) > 1)} to {sweep.path}.", file=sys.stderr)
    return old, new


def _unstarted(model: RunRecord, seed: int) -> RunRecord:
    new = RunRecord(model.environment, model.algorithm, seed, model.swept, compared_at=model.compared_at)
    return dataclasses.replace(
        new, initial=model.initial, tags={k: v for k, v in model.tags.items() if k == "init_from"}
    )
