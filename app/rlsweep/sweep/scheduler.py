"""Trains runs in groups, a worker process each, as many at once as the machine allows."""

import math
import os
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from rlsweep.parallel import processes
from rlsweep.store.run import shared_words
from rlsweep.sweep.grouping import Run, form_groups
from rlsweep.sweep.limits import SpareCores
from rlsweep.sweep.machine import Machine, memory_of
from rlsweep.training.job import Notice, Placement, Progress
from rlsweep.training.progress import Display, Row


@dataclass
class _Training:
    group: list[Run]
    device: str
    row: Row
    error: str | None = None
    spare_cores: int | None = None


def schedule(runs: Sequence[Run], bars: bool = True, deadline: float = math.inf, quiet: bool = False) -> None:
    """On this machine. Returns when every run has ended, or has been saved at the monotonic `deadline`."""
    machine = Machine.for_jobs([run.job for run in runs], here=True)
    cores, devices = machine.cores, sorted({device for run in runs for device in machine.devices_for(run.job)})
    waiting = deque(form_groups(runs, min(machine.places_for(run.job) for run in runs), machine.largest_group))
    active: dict[processes.Worker, _Training] = {}
    spare = SpareCores()
    with Display(len(runs), bars, quiet) as display:
        if bars:
            display.say(f"Training {_count(len(runs), 'run')} in {_count(len(waiting), 'group')} "
                        f"on {', '.join(devices)} with {_count(cores, 'core')}")  # fmt: skip
        try:
            while (waiting or active) and time.monotonic() < deadline:
                while waiting and _has_room(machine, [training.group for training in active.values()], waiting[0]):
                    threads = max(1, cores // _at_once(machine, len(active) + len(waiting), waiting[0]))
                    in_use = [training.device for training in active.values()]
                    device = min(machine.devices_for(waiting[0][0].job), key=in_use.count)
                    worker, training = _start(waiting.popleft(), device, threads, display)
                    active[worker] = training
                processes.wait(active, seconds=0.5)
                share = max(1, spare.count() // len(active)) if len(active) < cores else 1
                for worker, training in list(active.items()):
                    alive = worker.alive  # read first, so that no last message is missed
                    if training.spare_cores != share:
                        training.spare_cores = share
                        worker.send(share)
                    for message in worker.messages():
                        if isinstance(message, Progress):
                            display.update(training.row, message)
                        elif isinstance(message, Notice):
                            display.say(message.text)
                        else:
                            training.error = message.cause
                    if not alive:
                        waiting += _wind_up(active.pop(worker), worker.death, display)
        finally:
            if active:
                display.say("Stopping: saving the runs in progress")
            processes.stop(active)


def _memory_of(group: list[Run]) -> int:
    return sum(memory_of(run.job) for run in group)


def _has_room(machine: Machine, active: list[list[Run]], group: list[Run]) -> bool:
    together = [*active, group]
    busy = sum(each[0].job.processes for each in together)
    if sum(each[0].job.isolation == "exclusive" for each in together) > 1:
        return False
    return not active or (busy <= machine.cores and sum(map(_memory_of, together)) <= machine.memory)


def _at_once(machine: Machine, groups_left: int, group: list[Run]) -> int:
    """How many groups will share the cores."""
    return max(1, min(groups_left, machine.memory // max(1, _memory_of(group))))


def _start(group: list[Run], device: str, threads: int, display: Display) -> tuple[processes.Worker, _Training]:
    jobs, folders, *_ = zip(*group, strict=True)
    placement = Placement(device, min(threads, int(os.environ.get("OMP_NUM_THREADS") or threads)))  # joblib sets it
    label = " ".join(shared_words(folder.record() for folder in folders))
    training = _Training(group, device, display.begin(label, len(group), group[0].last_step))

    def on_stall(row: int | None, notice: str) -> None:
        stalled = [folders[row]] if row is not None and len(folders) > 1 else folders
        name = stalled[0].record().name if len(stalled) == 1 else training.row.label
        display.say(f"Waiting: {name}: {stalled[0].without_credentials(notice)}")
        for folder in stalled:
            folder.log(notice)

    target = "rlsweep.training.worker:train_group"
    return processes.Worker(target, jobs, folders, placement, on_stall=on_stall), training


def _wind_up(training: _Training, death: str | None, display: Display) -> list[list[Run]]:
    """The groups to try next: if several runs went down together, each gets another go alone."""
    group, cause = training.group, training.error or death or "its process exited early"
    unfinished = [run for run in group if not run.folder.record().over]
    if unfinished and len(group) > 1:
        display.end(training.row, len(group) - len(unfinished), f"{cause}; trying its runs one by one")
        return [[run] for run in unfinished]
    for run in unfinished:
        run.folder.end("failed", cause)
    failed = sum(run.folder.record().status == "failed" for run in group)
    display.end(training.row, len(group), f"{failed} failed" if failed else "")
    return []


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
