"""The cores, GPUs and memory that a command may use."""

import functools
import math
import operator
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from rlsweep import processes
from rlsweep.errors import UsageError
from rlsweep.training.job import Job

_CONTAINER_LIMITS = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Machine:
    cores: int
    gpus: int
    """Those that these jobs will use."""
    memory: int

    @classmethod
    def for_jobs(cls, jobs: Sequence[Job]) -> "Machine":
        """Raises UsageError if one of them cannot run here."""
        hardware = jobs[0].hardware
        wants_gpu = hardware.device == "cuda"
        machine = cls(min(_cores(), hardware.cores or _cores()), _gpus() if wants_gpu else 0, _memory())
        if wants_gpu and not machine.gpus:
            raise UsageError("hardware=cuda needs a GPU, and torch finds none. Did you mean hardware=cpu?")
        for job in jobs:
            if memory_of(job) > machine.memory:
                setting = max(job.memory_needed, key=job.memory_needed.__getitem__)
                raise UsageError(
                    f"With {setting}={operator.attrgetter(setting)(job)}, a run on {job.environment.name} "
                    f"needs {memory_of(job) / 1e9:,.1f} GB of memory, and {machine.memory / 1e9:,.1f} GB is free."
                )
        return machine

    @property
    def devices(self) -> list[str]:
        return [f"cuda:{index}" for index in range(self.gpus)] or ["cpu"]

    def largest_group(self, job: Job) -> int:
        """Beyond these sizes batching gains nothing."""
        if job.spreads_over_cores or job.network.module:
            return 1
        useful = (16 if job.trains_alone else 1024) if self.gpus else (1 if job.trains_alone else 32)
        return max(1, min(useful, self.memory // (self.gpus or self.cores) // max(1, memory_of(job))))


def memory_of(job: Job) -> int:
    return sum(job.memory_needed.values())


def _container_limit(name: str) -> list[int]:
    """The numbers in a cgroup file, or none if it sets no limit."""
    path = _CONTAINER_LIMITS / name
    words = path.read_text().split() if path.exists() else ["max"]
    return [] if words[0] == "max" else list(map(int, words))


def _cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _container_limit("cpu.max")
    return min(allowed, math.ceil(quota[0] / quota[1])) if quota else allowed


@functools.cache
def _memory() -> int:
    return min([psutil.virtual_memory().available, *_container_limit("memory.max")])


@functools.cache
def _gpus() -> int:
    return processes.Worker("rlsweep.training.worker:count_gpus").receive() or 0
