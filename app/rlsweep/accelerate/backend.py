"""The backend that records functions and fuses layers."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from torch import Tensor

from rlsweep import jit
from rlsweep.accelerate import fusing
from rlsweep.accelerate.recording import Accelerated, OnArrays
from rlsweep.accelerate.tape import taped
from rlsweep.nn.backend import Backend

Notify = Callable[[str], None]


def _say_nothing(_: str) -> None:
    pass


class TunedBackend(Backend):
    tuned = True

    def __init__(
        self,
        device: str = "cpu",
        bf16: bool = False,
        threads: int = 1,
        record: bool = True,
        notify: Notify = _say_nothing,
    ) -> None:
        """`notify` is told whenever something is left to plain torch for a reason that a user can remove."""
        super().__init__(device, bf16, threads)
        self._record, self._notify = record and self.device.type != "meta", notify

    def __getstate__(self) -> dict[str, Any]:
        """A group is sent to its workers with its backend, and `notify` belongs to this process."""
        return vars(self) | {"_notify": _say_nothing}

    def _limit_threads(self, threads: int) -> None:
        jit.limit_threads(threads)  # a kernel's parts stay as they are, and so do its results
        super()._limit_threads(threads)

    def accelerate[Function: Callable[..., object]](self, function: Function) -> Function:
        return cast(Function, Accelerated(function, self.on_cpu, self._notify)) if self._record else function

    def fuse[Part](self, part: Part) -> Part:
        return fusing.fused(part, self, self._notify) if self.on_cpu else part

    def on_arrays(self, function: Callable[..., Sequence[Tensor | None]]) -> Callable[..., list[Any]]:
        function = self.accelerate(function)
        plain = super().on_arrays(function)
        return OnArrays(function, plain, self.on_cpu) if isinstance(function, Accelerated) else plain

    def on_host(self, function: Callable[..., object], *arguments: Any) -> None:
        taped(function, *arguments)


def new_backend(
    device: str = "cpu", tuned: bool = True, bf16: bool = False, threads: int = 1, **options: Any
) -> Backend:
    """`options` are those of a `TunedBackend`."""
    return TunedBackend(device, bf16, threads, **options) if tuned else Backend(device, bf16, threads)
