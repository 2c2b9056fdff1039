"""The one way to start, watch and stop worker processes."""

import multiprocessing
import multiprocessing.connection
import os
import pkgutil
import signal
import sys
import threading
import time
import weakref
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import psutil

from rlsweep.parallel import stalls
from rlsweep.parallel.fork_server import ENDINGS, send_signal, start_server
from rlsweep.parallel.signals import repeat_when_lost, terminate_main_thread

GRACE_SECONDS = 20
"""How long a worker that was asked to stop may take to save its work."""


class Abandoned(BaseException):
    """Ends a worker at once, which had nothing to lose."""


class Channel:
    """A worker's line to its parent."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.stopping = False
        """Set when the worker should save its work and return: on SIGTERM, or when the parent is gone."""
        self._has_nothing_to_lose = False
        self.spare_cores: int | None = None
        """The most that it should keep busy, once it follows its parent's word on that."""

    @property
    def parent_is_alive(self) -> bool:
        return multiprocessing.parent_process().is_alive()  # type: ignore[union-attr]

    def abandon_on_stop(self, allowed: bool) -> None:
        """While this is allowed, a stop does not wait for the worker to notice it."""
        self._has_nothing_to_lose = allowed
        if self.stopping:
            self.stop()

    def stop(self, *_: object) -> None:
        self.stopping = True
        if self._has_nothing_to_lose and not isinstance(sys.exception(), Abandoned):  # let it close what it opened
            raise Abandoned

    def follow_spare_cores(self) -> None:
        """For a worker whose parent sends nothing else."""

        def follow() -> None:
            while cores := self.receive():
                self.spare_cores = cores

        threading.Thread(target=follow, daemon=True).start()

    def send(self, message: object) -> None:
        try:
            self._connection.send(message)
        except ConnectionError:
            self.stopping = True

    def receive(self) -> Any:
        """The parent's next message, or None once it has hung up."""
        with suppress(EOFError, OSError):
            return self._connection.recv()


_notices: list[Connection] = []
"""In a worker, where it and its own workers write of stalls."""
_unhurried: weakref.WeakSet[Worker] = weakref.WeakSet()


def _hurry_workers() -> None:
    while _unhurried:
        with suppress(KeyError, ProcessLookupError):
            if (process := _unhurried.pop()._process).pid:
                os.kill(process.pid, stalls.HURRY)


def _serve(
    target: str, connection: Connection, notices: Connection, variables: dict[str, str], arguments: tuple[Any, ...]
) -> None:
    os.environ.update(variables)
    channel = Channel(connection)
    _notices.append(notices)

    def outlive_parent_briefly() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        terminate_main_thread()
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    for ending in ENDINGS:
        signal.signal(ending, channel.stop if ending == signal.SIGTERM else signal.SIG_IGN)
    repeat_when_lost(Abandoned)
    stalls.Watch(notices.fileno(), lambda: channel.stopping, _hurry_workers)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
    threading.Thread(target=outlive_parent_briefly, daemon=True).start()
    with suppress(Abandoned, stalls.Stalled):
        try:
            pkgutil.resolve_name(target)(channel, *arguments)
        finally:
            channel.abandon_on_stop(False)


def print_notice(_: int | None, notice: str) -> None:
    print(f"Waiting: {notice}", file=sys.stderr, flush=True)


def _relayed(on_stall: stalls.Notify) -> Connection:
    """The writing end of a pipe for notices."""
    reading, writing = multiprocessing.Pipe(duplex=False)
    threading.Thread(target=lambda: stalls.relay(reading.fileno(), on_stall), daemon=True).start()
    return writing


class Worker:
    """Runs `module:function`(channel, *arguments) in a new process."""

    def __init__(self, target: str, *arguments: Any, on_stall: stalls.Notify = print_notice) -> None:
        """`on_stall` is called from a thread. A worker's own workers report to whoever it reports to."""
        start_server()
        context = multiprocessing.get_context("forkserver")
        self._connection, childs_end = context.Pipe()
        with nullcontext(_notices[0]) if _notices else _relayed(on_stall) as notices:
            self._process = context.Process(
                target=_serve, args=(target, childs_end, notices, dict(os.environ), arguments)
            )
            self._process.start()
        childs_end.close()
        _unhurried.add(self)

    @property
    def alive(self) -> bool:
        return self._process.is_alive()

    @property
    def death(self) -> str | None:
        """Why the process ended, if it ended badly."""
        code = self._process.exitcode
        if not code:
            return None
        return (
            f"its process was killed by {signal.Signals(-code).name}" if code < 0 else f"its process exited with {code}"
        )

    def join(self, seconds: float | None) -> None:
        self._process.join(seconds)

    def messages(self) -> Iterator[Any]:
        """Those that have arrived."""
        try:
            while self._connection.poll():
                yield self._connection.recv()
        except EOFError, ConnectionError:
            self._process.join(0.1)

    def send(self, message: object) -> None:
        with suppress(ConnectionError):  # the next `receive` says that it has gone
            self._connection.send(message)

    def receive(self) -> Any:
        """Its next message, or None if it ends without one."""
        wait([self], None)
        message = next(self.messages(), None)
        if message is None:
            self._process.join()
        return message


def wait(workers: Collection[Worker], seconds: float | None) -> bool:
    """Until one of them sends a message or ends. False if the time ran out."""
    handles: list[Any] = [handle for worker in workers for handle in (worker._connection, worker._process.sentinel)]
    return bool(multiprocessing.connection.wait(handles, seconds))


class Failure(NamedTuple):
    """What a worker sends in place of a reply."""

    cause: str


def stop(workers: Collection[Worker], seconds: float = GRACE_SECONDS) -> None:
    """Ask them to stop; kill those that overstay, or all at once on Ctrl-C."""
    deadline = time.monotonic() + seconds
    try:
        for worker in workers:
            _unhurried.discard(worker)
            worker._process.terminate()
            worker._connection.close()
        for worker in workers:
            worker._process.join(max(0, deadline - time.monotonic()))
    finally:
        for worker in workers:
            worker._process.kill()
            worker._process.join()


def stop_all_workers() -> None:
    """Those anywhere below this process. Returns when they have saved and gone."""
    workers = [process for process in psutil.Process().children(recursive=True) if _is_forked_from_server(process)]
    send_signal(signal.SIGTERM, workers)
    psutil.wait_procs(workers, GRACE_SECONDS)


@contextmanager
def stopping_workers_first() -> Iterator[None]:
    """Within this, an interrupt lets all workers below this process save before it is raised.

    Joblib answers an interrupt by killing its whole tree of processes.
    """

    def interrupt(*_: object) -> None:
        restore.close()
        stop_all_workers()
        raise KeyboardInterrupt

    with ExitStack() as restore:
        for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(ending) == signal.default_int_handler:
                restore.callback(signal.signal, ending, signal.signal(ending, interrupt))
        yield


def _is_forked_from_server(process: psutil.Process) -> bool:
    try:
        parent = process.parent()
        return parent is not None and "multiprocessing.forkserver" in " ".join(parent.cmdline())
    except psutil.NoSuchProcess:
        return False
