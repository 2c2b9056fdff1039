"""Objects in other processes, and calling their methods. This is the only request-and-reply loop."""

import functools
import itertools
import pkgutil
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple, Protocol

from rlsweep import loading
from rlsweep.errors import describe
from rlsweep.parallel import processes
from rlsweep.parallel.processes import Failure


class Request(NamedTuple):
    method: str
    arguments: Sequence[Any]


class Reply(NamedTuple):
    value: Any


class WorkerError(Exception):
    pass


class Connection(Protocol):
    """A remote object's line to its owner."""

    def receive(self) -> Request | None:
        """None once the owner has finished with it."""

    def send(self, message: Reply | Failure) -> None: ...


class Remote(Protocol):
    """The owner's side. Each request gets one reply, unless the object has failed."""

    def send(self, request: Request) -> None: ...

    def receive(self) -> Reply | Failure: ...


def serve(connection: Connection, build: Callable[[], Any]) -> None:
    """Build an object, answer requests for its public methods, and close it. An error is sent, and then raised."""
    try:
        with closing(build()) as target:
            while request := connection.receive():
                if request.method.startswith("_"):
                    raise WorkerError(f"{request.method} is not a public method")
                connection.send(Reply(getattr(target, request.method)(*request.arguments)))
    except Exception as error:
        with suppress(Exception):
            connection.send(Failure(describe(error)))
        raise


def _serve_in_worker(channel: processes.Channel, modules: Collection[str], build: Callable[[], Any]) -> None:
    def after_imports() -> Any:
        loading.import_all(modules)  # one of them may register an environment
        return build()

    with suppress(Exception):  # which the owner has been sent
        serve(channel, after_imports)


class InWorker:
    """An object in a new process on this machine. What builds it is pickled."""

    def __init__(self, build: Callable[[], Any], about: str = "") -> None:
        """`about` names it in notices of a stall."""
        self.worker = processes.Worker(
            f"{__name__}:_serve_in_worker",
            loading.named_modules,
            build,
            on_stall=lambda run, notice: processes.print_notice(run, f"{about}: {notice}" if about else notice),
        )

    def send(self, request: Request) -> None:
        self.worker.send(request)

    def receive(self, seconds: float | None = None) -> Reply | Failure:
        if not processes.wait([self.worker], seconds):
            return Failure(f"it did not answer within {seconds:g} s")
        if (message := next(self.worker.messages(), None)) is None:
            self.worker.join(None)
        return message or Failure(self.worker.death or "its process exited early")


class InThisProcess:
    """It works while the others do, as it waits until its reply is wanted."""

    def __init__(self, target: Any) -> None:
        self.target = target

    def send(self, request: Request) -> None:
        self._request = request

    def receive(self) -> Reply:
        return Reply(getattr(self.target, self._request.method)(*self._request.arguments))


class Pool:
    """Objects that work at the same time. Their replies come in order, whoever finishes first."""

    def __init__(self, members: Sequence[Remote], name: str = "worker", first_number: int = 0) -> None:
        self.members, self._name, self._first_number = members, name, first_number

    @classmethod
    def start(cls, kind: Callable[..., Any], arguments: Sequence[Sequence[Any]], here: bool = False) -> Pool:
        """An object for each set of arguments, in a process of its own. If `here`, the first is in this process."""
        members: list[Remote] = [InWorker(functools.partial(kind, *own)) for own in arguments[here:]]
        return cls([InThisProcess(kind(*arguments[0])), *members] if here else members)

    def call(self, method: str, arguments: Iterable[Sequence[Any]]) -> list[Any]:
        """On as many members as there are sets of arguments. Raises WorkerError if one fails or dies."""
        asked = list(zip(self.members, arguments, strict=False))
        for member, own in asked:
            member.send(Request(method, own))
        values = []
        for number, (member, _) in enumerate(asked, self._first_number):
            if isinstance(reply := member.receive(), Failure):
                raise WorkerError(f"{self._name} {number} failed: {reply.cause}")
            values.append(reply.value)
        return values

    def call_all(self, method: str, *arguments: Any) -> list[Any]:
        return self.call(method, itertools.repeat(arguments))

    def close(self, seconds: float = 2) -> None:
        """Those that take longer to close are killed."""
        processes.stop([member.worker for member in self.members if isinstance(member, InWorker)], seconds)
        for member in self.members:
            if isinstance(member, InThisProcess):
                member.target.close()


class _Functions:
    def call(self, name: str, *arguments: Any) -> Any:
        return pkgutil.resolve_name(name)(*arguments)

    def close(self) -> None:
        pass


def call_in_worker(function: str, *arguments: Any, about: str = "") -> Any:
    """The result of `module:function` in a new process, which has gone by then. Raises WorkerError with the cause."""
    remote = InWorker(_Functions, about)
    with closing(Pool([remote])):
        remote.send(Request("call", (function, *arguments)))
        if isinstance(reply := remote.receive(), Failure):
            raise WorkerError(reply.cause)
        return reply.value


def even_shares(count: int, parts: int) -> list[slice]:
    return list(itertools.starmap(slice, itertools.pairwise(count * part // parts for part in range(parts + 1))))
