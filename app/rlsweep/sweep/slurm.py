"""Submitting groups as the tasks of a Slurm job array, and following them through their run folders.

The tasks outlive the command. Their job's name is noted before they are submitted, so the next command finds them.
"""

import getpass
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from rlsweep.errors import UsageError, describe, missing_extra
from rlsweep.store.files import read_json, write_json
from rlsweep.store.run import MetricsReader, RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.sweep.grouping import Run, form_groups, unfinished
from rlsweep.sweep.machine import Machine
from rlsweep.training.job import Progress
from rlsweep.training.progress import Display

try:
    import submitit
except ImportError as error:
    raise missing_extra("hardware=slurm", "slurm") from error

from rlsweep.sweep.slurm_task import Task

_SECONDS_BETWEEN_QUERIES = 10
_SECONDS_TO_SAVE = 90  # before the time limit; Slurm may send the warning up to a minute early
_MOST_TIMEOUTS = 1000


def train_on_slurm(runs: Sequence[Run]) -> None:
    sweep = SweepFolder(runs[0].folder.path.parent)
    logs = _submit(sweep, runs)
    _follow(sweep, runs)
    for run in unfinished(list(logs)):
        run.folder.end("failed", f"its Slurm task was cancelled or died; see {logs[run.folder]}")


def pick_up(sweep: SweepFolder, runs: Sequence[Run]) -> None:
    print("Picking up the tasks that were submitted before.", file=sys.stderr)
    _follow(sweep, runs)


def _submit(sweep: SweepFolder, runs: Sequence[Run]) -> dict[RunFolder, Path]:
    """Returns where each run's task logs."""
    hardware, name = runs[0].job.hardware, f"rlsweep-{sweep.record().id[:12]}"
    if hardware.executor == "slurm" and not shutil.which("sbatch"):
        raise UsageError("hardware=slurm needs sbatch, which is not on the PATH. Did you mean hardware=cpu?")
    tasks = min(hardware.tasks or 1, os.cpu_count() or 1) if hardware.executor == "local" else hardware.tasks or 1
    groups = form_groups(runs, tasks, Machine.for_jobs([run.job for run in runs]).largest_group)
    folder, minutes = sweep.tasks_path.parent, hardware.minutes or 1
    folder.mkdir(exist_ok=True)
    executor = submitit.AutoExecutor(folder, hardware.executor, slurm_max_num_timeout=_MOST_TIMEOUTS)
    executor.update_parameters(
        name=name,
        timeout_min=minutes,
        cpus_per_task=hardware.cores or 1,
        mem_gb=hardware.memory_gb,
        stderr_to_stdout=True,
        slurm_partition=hardware.partition,
        slurm_signal_delay_s=min(_SECONDS_TO_SAVE, 15 * minutes),
        slurm_additional_parameters={"requeue": True, **(hardware.sbatch or {})},
        **({"gpus_per_node": hardware.gpus} if hardware.gpus else {}),
    )
    write_json(sweep.tasks_path, {"name": name, "processes": None})
    try:
        with executor.batch():
            jobs = [executor.submit(Task([run.folder for run in group], Path.cwd())) for group in groups]
    except submitit.core.utils.FailedJobError as error:
        sweep.tasks_path.unlink()
        raise UsageError(f"Slurm refused the job. {describe(error).partition(': ')[2]}") from error
    if hardware.executor == "local":
        write_json(sweep.tasks_path, {"name": name, "processes": [int(job.job_id) for job in jobs]})
    print(f"Submitted {len(runs)} runs as {len(groups)} tasks of the job {name}", file=sys.stderr, flush=True)
    return {run.folder: job.paths.stdout for group, job in zip(groups, jobs, strict=True) for run in group}


def _follow(sweep: SweepFolder, runs: Sequence[Run]) -> None:
    """Until the tasks have left the queue. The progress shown is that of all runs together."""
    tasks, asked = read_json(sweep.tasks_path), 0.0
    readers, steps = {run.folder: MetricsReader(run.folder) for run in runs}, {run.folder: 0 for run in runs}
    with Display(len(runs), bars=True) as display:
        row = display.begin(tasks["name"], 1, sum(run.last_step for run in runs))
        try:
            while True:
                for folder, reader in list(readers.items()):
                    if folder.record().over:
                        del readers[folder]
                    steps[folder] = max([steps[folder], *(metrics["step"] for metrics in reader.new_rows())])
                display.update(row, Progress(sum(steps.values()), None))
                if not readers or time.monotonic() - asked > _SECONDS_BETWEEN_QUERIES:
                    asked = time.monotonic()
                    if not _any_left(tasks["name"], tasks["processes"]):
                        break
                time.sleep(1)
        except KeyboardInterrupt:
            how = ["kill", *tasks["processes"]] if tasks["processes"] else ["scancel --name", tasks["name"]]
            display.say(f"The tasks go on without this command. To stop them: {' '.join(map(str, how))}")
            raise
        display.end(row, len(runs) - len(readers))
    sweep.tasks_path.unlink()


def _any_left(name: str, local_processes: list[int] | None) -> bool:
    if local_processes is not None:
        return any(
            p.pid in local_processes and p.info["status"] != psutil.STATUS_ZOMBIE
            for p in psutil.process_iter(["status"])
        )
    # squeue, because submitit's own view needs sacct, which a cluster without accounting lacks.
    queue = subprocess.run(
        ["squeue", "--noheader", "--all", "--user", getpass.getuser(), "--name", name], capture_output=True
    )
    return bool(queue.returncode or queue.stdout.strip())  # a controller that does not answer may still have them
