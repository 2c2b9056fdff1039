"""What a worker process does with a group: build its trainer, restore what was saved, and train."""

import time
import traceback
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

import torch
from hydra.utils import instantiate

from rlsweep import experience
from rlsweep.algorithms.interface import Group, Trainer
from rlsweep.envs import Spaces
from rlsweep.errors import describe
from rlsweep.nn import Backend
from rlsweep.processes import Channel, Failure
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.training import torchrun
from rlsweep.training.evaluation import Evaluator
from rlsweep.training.job import Hardware, Job, Notice, Placement
from rlsweep.training.loop import train
from rlsweep.training.recorder import Recorder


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
    backend = backend_for(job, placement)
    with (
        closing(build_trainer(jobs, backend, first_step)) as trainer,
        closing(Evaluator(job, [job.seed for job in jobs], backend.threads)) as evaluator,
    ):
        channel.abandon_on_stop(False)
        for folder in folders:
            folder.tag(device=placement.device, precision=backend.precision, group_size=str(len(jobs)))
            folder.log(f"training in a group of {len(jobs)} on {placement.device} in {backend.precision}")
            if first_step:
                note = (
                    "" if job.environment.resumable else "; this environment cannot be saved, so its episodes restart"
                )
                folder.log(f"continuing from step {first_step}{note}")
        recorder = Recorder(folders, trainer, job, first_step)
        for text in recorder.notices:
            channel.send(Notice(text))
        train(trainer, job, evaluator, recorder, channel, backend)


def build_trainer(jobs: Sequence[Job], backend: Backend, first_step: int = 0) -> Trainer:
    return instantiate({"_target_": jobs[0].trainer, "_partial_": True})(group_of(jobs, backend, first_step))


def group_of(jobs: Sequence[Job], backend: Backend, first_step: int = 0, spaces: Spaces | None = None) -> Group[Any]:
    job, settings, seeds = jobs[0], [job.algorithm for job in jobs], [job.seed for job in jobs]
    problem = job.environment, spaces or job.spaces, job.network
    return Group(settings, seeds, *problem, backend, job.total_steps, first_step, _cluster(job.hardware))


def _cluster(hardware: Hardware) -> experience.Cluster | None:
    if not hardware.actors:
        return None
    return experience.Cluster(
        hardware.actors, torchrun.rank() is None, hardware.interface, hardware.actor_timeout or 300
    )


def act(channel: Channel, job: Job) -> None:
    """For the processes of torchrun that are not the learner."""
    from rlsweep.experience.actor import serve

    cluster, rank = _cluster(job.hardware), torchrun.rank()
    assert cluster and rank
    serve(channel, experience.Stage(job.environment, job.network), cluster, rank, None)


def backend_for(job: Job, placement: Placement) -> Backend:
    # torch's threads would make a run's sums depend on the size of its group. Those of the dense kernel do not.
    torch.set_num_threads(placement.threads if job.trains_alone else 1)
    torch.set_flush_denormal(True)  # an idle weight's moments decay into that range, where some CPUs crawl
    if placement.device == "cpu":
        has_bf16 = torch.cpu._is_avx512_bf16_supported()
    else:
        torch.cuda.set_device(placement.device)
        torch.backends.cudnn.deterministic, torch.backends.cudnn.allow_tf32 = True, False  # fp32 means fp32
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    bf16 = has_bf16 if job.hardware.precision == "auto" else job.hardware.precision == "bf16"
    return Backend(placement.device, job.hardware.tuned, bf16, placement.threads)


def count_gpus(channel: Channel) -> None:
    channel.send(torch.cuda.device_count())
