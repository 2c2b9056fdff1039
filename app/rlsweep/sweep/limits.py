"""What the system allows this process, and what others leave of it."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from rlsweep.parallel.fork_server import own_processes

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_SHORTEST_LOOK = 0.8  # seconds; the system counts in hundredths


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's own and all above it, in either version. Slurm and systemd set their limits below the root."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (_CGROUPS / (controller if controllers else "") / each for each in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    """None of them unless all set a limit."""
    with suppress(OSError, ValueError):
        numbers = [int(word) for file in files for word in file.read_text().split()]
        return numbers if min(numbers) > 0 else []
    return []


def _allowed() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))


def cores() -> int:
    quotas = (
        _numbers(folder / "cpu.max") or _numbers(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
        for folder in _cgroups("cpu")
    )
    return min([len(_allowed()), *(math.ceil(quota[0] / quota[1]) for quota in quotas if quota)])


def memory() -> int:
    files = "memory.max", "memory.high", "memory.limit_in_bytes"
    limits = [limit for folder in _cgroups("memory") for name in files for limit in _numbers(folder / name)]
    return min([psutil.virtual_memory().available, *limits])


class SpareCores:
    """Those of the allowed cores that other programs leave idle."""

    def __init__(self) -> None:
        self._allowed = _allowed()
        self._spare, self._last = len(self._allowed), self._look()

    def _look(self) -> tuple[float, float]:
        """The time, and the seconds of CPU that other programs have used."""
        each = psutil.cpu_times(percpu=True)
        busy = sum(each[core].user + each[core].system for core in self._allowed if core < len(each))  # nice ones yield
        own = 0.0
        for process in own_processes():
            with suppress(psutil.Error):
                own += sum(process.cpu_times()[:4])
        return time.monotonic(), busy - own

    def count(self) -> int:
        if time.monotonic() - self._last[0] >= _SHORTEST_LOOK:
            (then, before), self._last = self._last, self._look()
            others = (self._last[1] - before) / (self._last[0] - then)
            self._spare = max(1, len(self._allowed) - math.floor(others + 0.65))  # sharing a core, it gets half of it
        return self._spare
