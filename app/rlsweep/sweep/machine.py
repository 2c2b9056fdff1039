"""The cores and GPUs that a command may use."""

import functools
import math
import os
from collections.abc import Sequence
from pathlib import Path

from rlsweep import processes
from rlsweep.errors import UsageError
from rlsweep.sweep.grouping import convolutional
from rlsweep.training.job import Hardware, Job

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores(hardware: Hardware) -> int:
    """The fewest that CPU affinity, a container's quota and the settings allow."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(), hardware.cores]
    quota, period = _CPU_QUOTA.read_text().split() if _CPU_QUOTA.exists() else ("max", "")
    if quota != "max":
        limits.append(math.ceil(int(quota) / int(period)))
    return min((limit for limit in limits if limit), default=1)


def choose_devices(jobs: Sequence[Job]) -> list[str]:
    """`auto` takes GPUs for convolutional networks only: small dense ones are faster on the cores."""
    wanted = jobs[0].hardware.device
    kinds = {job.group_key: job for job in jobs}.values()
    if wanted == "cpu" or (wanted == "auto" and not any(map(convolutional, kinds))):
        return ["cpu"]
    gpus = _count_gpus()
    if wanted == "cuda" and not gpus:
        raise UsageError("hardware=cuda needs a GPU, and torch finds none. Did you mean hardware=cpu?")
    return [f"cuda:{index}" for index in range(gpus)] or ["cpu"]


@functools.cache
def _count_gpus() -> int:
    counter = processes.Worker("rlsweep.training.worker:count_gpus")
    processes.wait([counter], None)
    return next(counter.messages(), 0)
