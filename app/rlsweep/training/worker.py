"""What a worker process does with a group: build its trainer, restore what was saved, and train."""

import time
import traceback
from collections.abc import Sequence
from contextlib import closing

import torch
from hydra.utils import instantiate

from rlsweep.algorithms.interface import Group, Trainer
from rlsweep.errors import describe
from rlsweep.nn import Backend
from rlsweep.processes import Channel
from rlsweep.store import checkpoints
from rlsweep.store.run import RunFolder
from rlsweep.training.job import Job, Placement
from rlsweep.training.loop import train
from rlsweep.training.recorder import Recorder


def train_group(channel: Channel, jobs: Sequence[Job], folders: Sequence[RunFolder], placement: Placement) -> None:
    """An error that cannot be pinned on one run goes to the parent as text, and leaves the runs unfinished."""
    try:
        _train_group(channel, jobs, folders, placement)
    except Exception as error:
        for folder in folders:
            folder.log(traceback.format_exc().rstrip())
        channel.send(describe(error))


def _train_group(channel: Channel, jobs: Sequence[Job], folders: Sequence[RunFolder], placement: Placement) -> None:
    job = jobs[0]
    backend = _backend(job, placement)
    for folder in folders:
        folder.update(status="running", started=folder.record().started or time.time())
    saved = [checkpoints.load(path) for folder in folders if (path := folder.checkpoint_path("resume")).exists()]
    first_step = saved[0]["step"] if saved else 0
    with (
        closing(build_trainer(jobs, backend, first_step)) as trainer,
        closing(job.environment.make(len(jobs), job.evaluation.episodes, backend.threads)) as evaluation_envs,
    ):
        hardware = {"device": placement.device, "precision": backend.precision, "group_size": str(len(jobs))}
        for run, folder in enumerate(folders):
            folder.update(hardware=hardware)
            folder.log(f"training in a group of {len(jobs)} on {placement.device} in {backend.precision}")
            folder.rewind(saved[run]["bookmark"] if saved else None)
            if saved:
                checkpoints.restore(trainer.state, run, saved[run].pop("state"))
                note = (
                    "" if evaluation_envs.resumable else "; this environment cannot be saved, so its episodes restart"
                )
                folder.log(f"continuing from step {first_step}{note}")
        train(trainer, jobs, first_step, evaluation_envs, Recorder(folders, trainer, saved), channel)


def build_trainer(jobs: Sequence[Job], backend: Backend, first_step: int = 0) -> Trainer:
    job = jobs[0]
    settings, seeds = [job.algorithm for job in jobs], [job.seed for job in jobs]
    group = Group(settings, seeds, job.environment, job.spaces, job.network, backend, job.total_steps, first_step)
    return instantiate({"_target_": job.trainer, "_partial_": True})(group)


def _backend(job: Job, placement: Placement) -> Backend:
    torch.set_num_threads(placement.threads if job.convolutional else 1)
    torch.set_flush_denormal(True)  # an idle weight's moments decay into that range, where some CPUs crawl
    if placement.device == "cpu":
        has_bf16 = torch.cpu._is_avx512_bf16_supported()
    else:
        torch.cuda.set_device(placement.device)
        torch.backends.cudnn.deterministic = True
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    bf16 = has_bf16 if job.hardware.precision == "auto" else job.hardware.precision == "bf16"
    return Backend(placement.device, job.hardware.tuned, bf16, placement.threads, job.hardware.cuda_graphs)


def count_gpus(channel: Channel) -> None:
    channel.send(torch.cuda.device_count())
