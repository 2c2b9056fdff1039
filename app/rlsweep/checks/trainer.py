"""The checks of a trainer and its network, on a stand-in for the environment."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from rlsweep import generators
from rlsweep.accelerate import TunedBackend
from rlsweep.checks.verdict import OK, Verdict, failed
from rlsweep.nn import Backend
from rlsweep.settings import per_run_names
from rlsweep.state import Stateful
from rlsweep.store import checkpoints
from rlsweep.training.building import build_trainer
from rlsweep.training.independence import find_coupling
from rlsweep.training.job import Job
from rlsweep.training.trials import differing, for_trials, rows_of, train_until, trial


def alone_against_grouped(job: Job) -> Verdict:
    if job.spreads_over_cores:
        return Verdict("skipped", "Its runs always train apart.")
    values = {name: getattr(job.algorithm, name) for name in per_run_names(job.algorithm.__class__)}
    others = {name: value * 0.75 or 0.01 for name, value in values.items() if isinstance(value, float)}
    cause = find_coupling(job, others)
    return failed(f"Its runs will train apart: {cause}.") if cause else OK


def fast_against_plain(job: Job) -> Verdict:
    brief, longer, notes = for_trials(job, 3), for_trials(job, 16), list[str]()
    fused = trial([longer])
    if found := differing(fused.end, trial([longer]).end):
        return failed(f"Even without replay, {found[0]} differs each time. Draw all chance from group.streams(NAME).")
    if found := differing(fused.end, trial([longer], backend=TunedBackend(notify=notes.append)).end):
        return failed(f"Replay changes {found[0]}. Call the function without group.backend.accelerate.")
    if found := trial([brief]).far_from(trial([brief], backend=Backend())):
        return failed(f"The kernels change {found[0]} by more than rounding. Train with hardware.tuned=false.")
    return Verdict("ok", "\n".join(f"{note}." for note in dict.fromkeys(notes)))


def resumed_against_straight(job: Job) -> Verdict:
    job = for_trials(job, 12)
    with closing(build_trainer([job], TunedBackend(record=False))) as straight, tempfile.TemporaryDirectory() as folder:
        step = train_until(straight, job.total_steps // 2)
        checkpoints.save(path := Path(folder) / "state.pt", straight.state, 0)
        had, chance = _checksums(straight), generators.Generators().position
        train_until(straight, job.total_steps)
        expected, draws_globally = rows_of(straight.state, 0), generators.Generators().position != chance
        with closing(build_trainer([job], TunedBackend(record=False), step)) as resumed:
            checkpoints.restore(resumed.state, 0, checkpoints.load(path)["state"])
            lost = [name for name, checksum in _checksums(resumed).items() if checksum != had.get(name)]
            train_until(resumed, job.total_steps)
            found = differing(expected, rows_of(resumed.state, 0))
    if not found:
        return OK
    if lost:
        advice = f"A restart loses {', '.join(lost[:3])}: name each in `state`"
    elif draws_globally:
        advice = "It draws from a global generator: use group.streams(NAME), and name that in `state`"
    else:
        advice = "Name in `state` all that changes in training"
    return failed(f"After a restart, {found[0]} differs. {advice}, as an array [runs, ...] that changes in place.")


def _checksums(trainer: object) -> dict[str, int]:
    """Of the numbers in each of its attributes, to tell which of them a restart loses."""

    def checksum(part: Any) -> int:
        if isinstance(part, torch.optim.Optimizer) or (
            isinstance(part, torch.nn.Module) and not isinstance(part, Stateful)
        ):
            part = part.state_dict()
        leaves = tree_leaves(dict(part.state) if isinstance(part, Stateful) else part)
        arrays = (x.detach().numpy() if isinstance(x, Tensor) else x for x in leaves)
        return hash(
            tuple(np.asarray(x).tobytes() for x in arrays if isinstance(x, np.ndarray | np.number | int | float))
        )

    return {f"self.{name}": checksum(part) for name, part in vars(trainer).items()}
