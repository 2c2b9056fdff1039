"""Running a command in a server process, with its output and its interrupts passed on."""

import atexit
import codecs
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from rlsweep.api import lending
from rlsweep.api.messages import Ended, Order, Started
from rlsweep.errors import UsageError

_NOTEBOOK_COLUMNS = 110


def _surroundings() -> tuple[Any, ...]:
    """What a server takes from its caller, once."""
    return os.getpid(), Path.cwd(), dict(os.environ), list(sys.path)


class _Server:
    def __init__(self) -> None:
        self.surroundings, (self._connection, theirs) = _surroundings(), multiprocessing.Pipe()
        paths = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
        variables = {"PYTHONPATH": paths, "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", "from rlsweep.api.server import serve; serve()", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={name: x for name, x in os.environ.items() if name != "MPLBACKEND"} | variables,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # so that an interrupt reaches it only once, through us
            )
        pipes: dict[Any, str] = {self._process.stdout: "stdout", self._process.stderr: "stderr"}
        self._outputs = {pipe: (name, codecs.getincrementaldecoder("utf-8")("replace")) for pipe, name in pipes.items()}

    @property
    def is_usable(self) -> bool:
        return self.surroundings == _surroundings() and self._process.poll() is None

    def run(self, order: Order) -> Ended:
        """An interrupt is raised once the runs have been saved."""
        self._connection.send(order)
        pid, interrupt = None, None
        while True:
            try:
                if isinstance(message := self._next_message(), Ended):
                    break
                pid = message.pid
            except KeyboardInterrupt as error:
                if pid is None:
                    self._process.kill()
                    raise
                interrupt = error
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGINT)
        if interrupt:
            raise interrupt
        return message

    def _next_message(self) -> Started | Ended:
        """All output before it is passed on first."""
        while True:
            ready = wait([*self._outputs, self._connection])
            if sum(self._pass_on(pipe) for pipe in ready if pipe is not self._connection) == 0:
                try:
                    return self._connection.recv()
                except EOFError, ConnectionError:
                    raise RuntimeError(f"rlsweep's process ended with the status {self._process.wait()}.") from None

    def _pass_on(self, pipe: Any) -> int:
        (name, decoder), data = self._outputs[pipe], os.read(pipe.fileno(), 2**16)
        print(decoder.decode(data), end="", file=getattr(sys, name), flush=True)
        return len(data)

    def close(self) -> None:
        """A command in progress saves its runs first."""
        self._connection.close()
        if self.surroundings[0] == os.getpid():
            self._process.communicate()


_idle: list[_Server] = []


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


def _server() -> _Server:
    with suppress(IndexError):
        while not (server := _idle.pop()).is_usable:
            server.close()
        return server
    return _Server()


def _columns() -> int | None:
    if "ipykernel" in type(sys.stderr).__module__:
        return _NOTEBOOK_COLUMNS
    return shutil.get_terminal_size().columns - 1 if sys.stderr and sys.stderr.isatty() else None


def run_command(arguments: Sequence[str], given: Mapping[str, Any], stored: str = "") -> Ended:
    """`stored` is the text of the configs that it will read. Raises UsageError for bad input."""
    with tempfile.TemporaryDirectory() as folder:
        main, server = lending.lend(" ".join([*arguments, stored]), given, Path(folder)), _server()
        try:
            ended = server.run(Order(list(arguments), main, _columns()))
        except BaseException:
            server.close()
            raise
    _idle.append(server)
    if ended.status == 130:
        raise KeyboardInterrupt
    if ended.status == 2:
        raise UsageError(ended.error or "The arguments cannot be used; the cause has been printed.")
    if ended.error:
        raise RuntimeError(ended.error)
    return ended
