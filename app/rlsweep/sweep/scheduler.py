"""Trains runs in groups, a worker process each, as many at once as the machine allows."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from rlsweep import processes
from rlsweep.config.schema import parse_job
from rlsweep.store.run import RunFolder
from rlsweep.sweep import grouping, machine
from rlsweep.sweep.grouping import Run
from rlsweep.training.job import Placement, Progress
from rlsweep.training.progress import Display, Row


@dataclass
class _Training:
    group: list[Run]
    device: str
    row: Row
    error: str | None = None


def schedule(folders: Sequence[RunFolder], bars: bool = True) -> None:
    """Returns when every run has ended. Its folder says how."""
    runs = [Run(parse_job(folder.config()), folder) for folder in folders]
    cores, devices = machine.usable_cores(runs[0].job.hardware), machine.choose_devices([run.job for run in runs])
    if devices == ["cpu"]:
        waiting = deque(grouping.form_groups(runs, cores, grouping.LARGEST_CPU_GROUP))
    else:
        waiting = deque(grouping.form_groups(runs, len(devices), grouping.LARGEST_GPU_GROUP))
    threads = max(1, cores // len(waiting))
    active: dict[processes.Worker, _Training] = {}
    with Display(len(runs), bars) as display:
        if bars:
            display.say(f"Training {_count(len(runs), 'run')} in {_count(len(waiting), 'group')} "
                        f"on {', '.join(devices)} with {_count(cores, 'core')}")  # fmt: skip
        try:
            while waiting or active:
                while waiting and len(active) < cores:
                    device = min(devices, key=[training.device for training in active.values()].count)
                    worker, training = _start(waiting.popleft(), device, threads, display)
                    active[worker] = training
                processes.wait(active, seconds=1)
                for worker, training in list(active.items()):
                    alive = worker.alive  # read first, so that no last message is missed
                    for message in worker.messages():
                        if isinstance(message, Progress):
                            display.update(training.row, message)
                        else:
                            training.error = message
                    if not alive:
                        waiting += _wind_up(active.pop(worker), worker.death, display)
        finally:
            if active:
                display.say("Stopping: saving the runs in progress")
            processes.stop(active)


def _start(group: list[Run], device: str, threads: int, display: Display) -> tuple[processes.Worker, _Training]:
    jobs, folders = zip(*group, strict=True)
    # Threads do not help small dense networks, and would make their sums depend on the size of the group.
    placement = Placement(device, threads if grouping.convolutional(jobs[0]) else 1)
    record = folders[0].record()
    label = record.name if len(group) == 1 else f"{record.environment} {record.algorithm}"
    training = _Training(group, device, display.begin(label, len(group), jobs[0].total_steps))
    return processes.Worker("rlsweep.training.worker:train_group", jobs, folders, placement), training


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
