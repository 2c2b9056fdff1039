"""The cores, GPUs and memory that a command may use."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from rlsweep.errors import UsageError
from rlsweep.parallel.pool import call_in_worker
from rlsweep.sweep import limits
from rlsweep.training.job import Job


@dataclass(frozen=True)
class Machine:
    cores: int
    gpus: int
    """Those that these jobs will use."""
    memory: int

    @classmethod
    def for_jobs(cls, jobs: Sequence[Job], here: bool = False) -> Machine:
        """This one, or what a Slurm task will get unless it is `here` already. Refuses jobs that cannot run on it."""
        hardware = jobs[0].hardware
        if hardware.executor and not here:
            machine = cls(hardware.cores or 1, hardware.gpus or 0, int((hardware.memory_gb or 0) * 2**30))
        else:
            asks = hardware.gpus != 0 and (hardware.device == "cuda" or any(job.wants_gpu for job in jobs))
            machine = cls(min(cores := limits.cores(), hardware.cores or cores), _gpus() if asks else 0, _memory())
        if (hardware.device == "cuda" or hardware.gpus) and not machine.gpus and any(job.wants_gpu for job in jobs):
            hint = "Add hardware.gpus=1." if hardware.gpus == 0 else "Torch finds none. Did you mean hardware=cpu?"
            raise UsageError(f"This hardware needs a GPU. {hint}")
        for job in {job.group_key: job for job in jobs}.values():
            if memory_of(job) > machine.memory:
                setting = max(job.memory_needed, key=job.memory_needed.__getitem__)
                room = "hardware.memory_gb allows" if hardware.executor and not here else "this machine has only"
                raise UsageError(
                    f"With {setting}={operator.attrgetter(setting)(job)}, a run on {job.environment.name} needs "
                    f"{memory_of(job) / 1e9:,.1f} GB of memory, and {room} {machine.memory / 1e9:,.1f} GB."
                )
        return machine

    def devices_for(self, job: Job) -> list[str]:
        return [f"cuda:{index}" for index in range(self.gpus if job.wants_gpu else 0)] or ["cpu"]

    def places_for(self, job: Job) -> int:
        """How many groups of such jobs it takes to keep the machine busy."""
        return self.gpus if self.gpus and job.wants_gpu else max(1, self.cores // job.processes)

    def largest_group(self, job: Job) -> int:
        """Beyond these sizes batching gains nothing."""
        if job.spreads_over_cores or job.isolation != "none" or job.environment.traits.reset_steps:
            return 1
        on_gpu = self.gpus and job.wants_gpu
        useful = (16 if job.trains_alone else 1024) if on_gpu else (1 if job.trains_alone else 32)
        return max(1, min(useful, self.memory // self.places_for(job) // max(1, memory_of(job))))


def memory_of(job: Job) -> int:
    return sum(job.memory_needed.values())


_memory = functools.cache(limits.memory)


@functools.cache
def _gpus() -> int:
    return call_in_worker("torch.cuda:device_count")
