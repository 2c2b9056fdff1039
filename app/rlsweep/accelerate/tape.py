"""What a CUDA graph is to a GPU: a list of the operations that a function did on a CPU, forward and backward.

Every tensor stays where it was, so a replay repeats only the arithmetic. It gives the same bits as the function.
"""

import itertools
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from rlsweep.accelerate.instructions import Instruction, as_one_call, instruction, instructions_for, new_scratch
from rlsweep.accelerate.kernels.elementwise import COPY

_CONSTANTS = "scalar_tensor", "full_like", "zeros_like", "ones_like", "zeros", "ones", "full", "new_zeros", "lift_fresh"
_MOST_BYTES = 2**27  # a tape keeps every intermediate, such as a weight gradient for each step of an LSTM

_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


class Observer(TorchDispatchMode):
    """Sees each operation of a call. While there is one, accelerated functions within that call run as they are."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its compiler, which takes seconds

    def __enter__(self) -> Self:
        _observer.set(self)
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        _observer.set(None)
        super().__exit__(*error)

    def call_on_host(self, call: Callable[[], object]) -> None:
        with _disable_current_modes():  # the call is repeated as a whole, so its own operations must not be
            call()

    def give_up(self) -> None:
        """The call cannot be replayed, and that is nothing for a user to mend."""


is_observed = _observer.get


def taped(kernel: Callable[..., object], *arguments: Any) -> None:
    """Call something that works on arrays in place. torch cannot see that, so this tells any observer."""
    if observer := _observer.get():
        observer.call_on_host(partial(kernel, *arguments))
    else:
        kernel(*arguments)


def leave_to_torch() -> None:
    """For a layer whose work may differ from call to call."""
    if observer := _observer.get():
        observer.give_up()


class Tape(Observer):
    def __init__(self) -> None:
        super().__init__()
        self._entries: list[Callable[[], object] | Instruction] = []
        self._calls: list[Callable[[], object]] = []
        self._bytes = 0

    @property
    def is_whole(self) -> bool:
        """False once it has given up, as it would hold too much memory."""
        return self._bytes <= _MOST_BYTES

    def call_on_host(self, call: Callable[[], object]) -> None:
        super().call_on_host(call)
        if self.is_whole:
            self._entries.append(call)

    def __torch_dispatch__(self, operation: Any, _: Any, arguments: Any = (), options: Any = None) -> Any:
        result, name = operation(*arguments, **(options or {})), operation.overloadpacket.__name__
        only_views = operation.is_view or torch.Tag.inplace_view in operation.tags or name == "_unsafe_view"
        if only_views and name != "lift_fresh":  # which is `torch.tensor`
            return result
        if not operation._schema.is_mutable:
            self._bytes += sum(tensor.nbytes for tensor in pytree.tree_leaves(result) if isinstance(tensor, Tensor))
        if not self.is_whole:
            self._entries.clear()
        elif not name.startswith(("empty", "new_empty")):
            plain = pytree.tree_map_only(Tensor, Tensor.detach, (arguments, options or {}, result))
            self._entries += _repetition(operation, *plain)
        return result

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        scratch = new_scratch()
        for elementwise, entries in itertools.groupby(self._entries, lambda entry: isinstance(entry, Instruction)):
            run: list[Any] = list(entries)
            self._calls += [as_one_call(run, scratch)] if elementwise else run

    def replay(self) -> None:
        for call in self._calls:
            call()


def _repetition(operation: Any, arguments: tuple[Any, ...], options: dict[str, Any], result: Any) -> list[Any]:
    """The quickest way to do an operation again, into the same result."""
    name, again = operation.overloadpacket.__name__, partial(operation, *arguments, **options)
    if isinstance(result, Tensor) and (instructions := instructions_for(name, arguments, options, result)):
        return instructions
    if operation._schema.is_mutable or not isinstance(result, Tensor | tuple | list):
        return [again]
    if not isinstance(result, Tensor):
        return [lambda: [old.copy_(new) for old, new in zip(result, again(), strict=True) if old is not None]]
    expected = result.clone()
    if name in _CONSTANTS:  # later operations may write to it
        return [instruction(COPY, result, expected) or partial(result.copy_, expected)]
    for functions in (torch, torch._C._nn) if torch.Tag.nondeterministic_seeded not in operation.tags else ():
        with suppress(AttributeError, TypeError, RuntimeError):  # not every operation has a function with `out`
            into_result = partial(getattr(functions, name), *arguments, **options, out=result)
            into_result()
            if torch.equal(*(x.reshape(-1).view(torch.uint8) for x in (result.contiguous(), expected))):
                return [into_result]
            result.copy_(expected)
    return [lambda: result.copy_(again())]
