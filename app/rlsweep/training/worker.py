"""What a worker process does with a group: build its trainer, restore what was saved, and train."""

import functools
import time
import traceback
from collections.abc import Sequence
from contextlib import closing, suppress

import torch

from rlsweep.errors import describe
from rlsweep.nn import precision_of
from rlsweep.parallel import actor
from rlsweep.parallel.actors import ActorSetup
from rlsweep.parallel.processes import Channel, Failure
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.training import torchrun
from rlsweep.training.building import backend_for, build_trainer, cluster_of
from rlsweep.training.evaluation import Evaluator
from rlsweep.training.independence import require_independent_runs
from rlsweep.training.job import Job, Notice, Placement
from rlsweep.training.loop import train
from rlsweep.training.recorder import Recorder
from rlsweep.training.warm_start import begin_from, stored_starts


def train_group(channel: Channel, jobs: Sequence[Job], folders: Sequence[RunFolder], placement: Placement) -> None:
    """An error that cannot be pinned on one run goes to the parent as text, and leaves the runs unfinished."""
    with SweepFolder(folders[0].path.parent).in_use():
        try:
            if channel.parent_is_alive:  # or another command may have the sweep by now
                _train_group(channel, jobs, folders, placement)
        except (Exception, SystemExit) as error:
            channel.abandon_on_stop(False)
            channel.send(Failure(folders[0].without_credentials(describe(error))))
            with suppress(OSError):  # a full disk may be the error
                for folder in folders:
                    folder.log(traceback.format_exc().rstrip())


def _train_group(channel: Channel, jobs: Sequence[Job], folders: Sequence[RunFolder], placement: Placement) -> None:
    job, first_step = jobs[0], folders[0].resume_step
    for folder in folders:
        folder.update(status="running", started=folder.record().started or time.time())
    channel.abandon_on_stop(True)
    channel.follow_spare_cores()
    if len(jobs) > 1:
        require_independent_runs(jobs)

    @functools.cache
    def notify(text: str) -> None:
        channel.send(Notice(f"{folders[0].record().algorithm}: {folders[0].without_credentials(text)}."))
        for folder in folders:
            folder.log(text)

    backend, starts = backend_for(job, placement, notify), stored_starts(folders)
    with (
        closing(build_trainer(jobs, backend, first_step, [start["state"] for start in starts])) as trainer,
        closing(Evaluator(job, [job.seed for job in jobs], backend.threads)) as evaluator,
    ):
        if starts and not first_step:
            begin_from(trainer, starts)
        channel.abandon_on_stop(False)
        precision = precision_of(trainer.policy) if isinstance(trainer.policy, torch.nn.Module) else "fp32"
        for folder in folders:
            folder.tag(device=placement.device, precision=precision, group_size=str(len(jobs)))
            folder.log(f"training in a group of {len(jobs)} on {placement.device} in {precision}")
            if first_step:
                note = (
                    "" if job.environment.resumable else "; this environment cannot be saved, so its episodes restart"
                )
                folder.log(f"continuing from step {first_step}{note}")
        recorder = Recorder(folders, trainer, job, first_step)
        for text in recorder.notices:
            channel.send(Notice(text))
        train(trainer, job, evaluator, recorder, channel, backend)


def act(channel: Channel, job: Job) -> None:
    """For the processes of torchrun that are not the learner."""
    cluster, rank = cluster_of(job.hardware), torchrun.rank()
    assert cluster and rank
    actor.act(channel, ActorSetup(job.environment, job.network), cluster, rank, None)
