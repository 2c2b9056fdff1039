"""The server that workers are forked from.

It has already imported torch, so each starts in milliseconds and the command itself never pays for that import.
"""

import atexit
import functools
import multiprocessing
import multiprocessing.forkserver
import multiprocessing.resource_tracker
import multiprocessing.util
import os
import resource
import signal
import tempfile
from collections.abc import Collection
from contextlib import suppress

import psutil

from rlsweep.parallel import stalls

ENDINGS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2, stalls.HURRY
_LONGEST_SOCKET_FOLDER = 60
_SERVER_ENVIRONMENT = {
    # A worker asks torch for more threads when it has the cores to itself.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # By default torch's idle threads spin for milliseconds, on the cores that an emulator's threads need.
    "GOMP_SPINCOUNT": "50000",
    # Otherwise glibc returns each large tensor to the kernel, and the next one faults its pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),  # the most that glibc accepts
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}
_owner = psutil.Process()
preloaded = ["rlsweep.training.preload"]


@functools.cache
def start_server() -> None:
    """Begin importing what workers will need. Returns at once."""
    global _owner
    _owner = psutil.Process()
    multiprocessing.set_start_method("forkserver", force=True)  # joblib leaves a method that children cannot load
    multiprocessing.set_forkserver_preload(preloaded)
    _make_room()
    added = {name: value for name, value in _SERVER_ENVIRONMENT.items() if name not in os.environ}
    os.environ.update(added)
    multiprocessing.resource_tracker.ensure_running()  # first, as it unblocks signals
    before = set(psutil.Process().children())
    # Inherited. A terminal or Slurm signals every process, and workers cannot be watched once their server has gone.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)
    try:
        multiprocessing.forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for name in added:
            del os.environ[name]
    # Left alone it would finish its imports first, and hold the command's output open meanwhile.
    atexit.register(send_signal, signal.SIGKILL, set(psutil.Process().children()) - before)


def revive() -> None:
    """Start it again if it has died."""
    start_server.cache_clear()
    start_server()


def share_the_parents() -> None:
    """In a forked process, which may not wait for its parent's server as multiprocessing would."""
    multiprocessing.forkserver._forkserver.ensure_running = lambda: None  # type: ignore[method-assign]


def own_processes() -> list[psutil.Process]:
    """The one that started the server, and all below it."""
    return [_owner, *_owner.children(recursive=True)]


def _make_room() -> None:
    """For the server's socket, whose path may have 107 bytes at most, and for the descriptors of many workers."""
    usual = tempfile.gettempdir()
    if len(os.fsencode(usual)) > _LONGEST_SOCKET_FOLDER:
        tempfile.tempdir = next((path for path in ("/tmp", "/var/tmp", "/dev/shm") if os.access(path, os.W_OK)), usual)
        multiprocessing.util.get_temp_dir()  # which remembers it, for workers too
        tempfile.tempdir = usual
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2**16)), hard))


def send_signal(ending: int, processes: Collection[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(ending)
