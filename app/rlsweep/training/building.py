"""From jobs to their backend, their group and their trainer."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch
from hydra.utils import instantiate

from rlsweep import generators
from rlsweep.accelerate import new_backend
from rlsweep.algorithms.interface import Group, Trainer
from rlsweep.envs import Spaces
from rlsweep.nn import Backend
from rlsweep.parallel.actors import Cluster
from rlsweep.state import State
from rlsweep.streams import Streams
from rlsweep.training import torchrun
from rlsweep.training.job import Hardware, Job, Placement


def build_trainer(jobs: Sequence[Job], backend: Backend, first_step: int = 0, start: Sequence[State] = ()) -> Trainer:
    seed_global_generators(jobs[0], first_step)
    group = dataclasses.replace(group_of(jobs, backend, first_step), start=start)
    return instantiate({"_target_": jobs[0].trainer, "_partial_": True})(group)


def seed_global_generators(job: Job, first_step: int = 0) -> None:
    """Our trainers never use them, but a user's that does should still repeat."""
    generators.seed_globally(int(Streams([job.seed], "global generators", first_step).integers(2**32)[0]))


def group_of(jobs: Sequence[Job], backend: Backend, first_step: int = 0, spaces: Spaces | None = None) -> Group[Any]:
    job, settings, seeds = jobs[0], [job.algorithm for job in jobs], [job.seed for job in jobs]
    problem = job.environment, spaces or job.spaces, job.network
    return Group(settings, seeds, *problem, backend, job.total_steps, first_step, cluster_of(job.hardware))


def cluster_of(hardware: Hardware) -> Cluster | None:
    if not hardware.actors:
        return None
    return Cluster(hardware.actors, torchrun.rank() is None, hardware.interface, hardware.actor_timeout or 300)


def backend_for(job: Job, placement: Placement, notify: Callable[[str], None]) -> Backend:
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
    return new_backend(placement.device, job.hardware.tuned, bf16, placement.threads, notify=notify)
