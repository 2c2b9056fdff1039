"""What a CUDA graph is to a GPU: a list of the operations that a function did on a CPU, forward and backward.

Every tensor stays where it was, so a replay repeats only the arithmetic. It gives the same bits as the function.
"""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

# These round alike everywhere, and numpy starts them in a third of torch's time.
_EXACT_IN_NUMPY: dict[str, Callable[..., object]] = {
    "add": np.add,
    "sub": np.subtract,
    "rsub": lambda a, b, out: np.subtract(b, a, out),
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "clone": np.positive,
    "ge": np.greater_equal,
    "le": np.less_equal,
}
_JOINS: dict[str, Callable[..., object]] = {"cat": np.concatenate, "stack": np.stack}

_CONSTANTS = "scalar_tensor", "full_like", "zeros_like", "zeros", "new_zeros"

_MOST_BYTES = 2**27  # a tape keeps every intermediate, such as a weight gradient for each step of an LSTM

_recording: ContextVar["Tape | None"] = ContextVar("recording", default=None)


def is_recording() -> bool:
    return _recording.get() is not None


def taped(kernel: Callable[..., object], *arguments: Any) -> None:
    """Call something that works on arrays in place. torch cannot see that, so this tells any tape that is recording."""
    kernel(*arguments)
    if (tape := _recording.get()) and tape.is_whole:
        tape.calls.append(partial(kernel, *arguments))


class Tape(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Callable[[], object]] = []
        self._bytes = 0

    @property
    def is_whole(self) -> bool:
        """False once it has given up, as it would hold too much memory."""
        return self._bytes <= _MOST_BYTES

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its compiler, which takes seconds

    def __enter__(self) -> "Tape":
        _recording.set(self)
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        _recording.set(None)
        super().__exit__(*error)

    def __torch_dispatch__(self, operation: Any, _: Any, arguments: Any = (), options: Any = None) -> Any:
        result = operation(*arguments, **(options or {}))
        name, tensors = operation.overloadpacket.__name__, pytree.tree_leaves(result)
        if not all(isinstance(tensor, Tensor) for tensor in tensors):
            raise TypeError(f"{operation} reads a tensor's value, which an accelerated function must not do")
        if name == "lift_fresh" or not (operation.is_view or operation._schema.is_mutable):  # the first is from_numpy
            self._bytes += sum(tensor.nbytes for tensor in tensors)
        if not self.is_whole:
            self.calls.clear()
        elif not (operation.is_view or name.startswith(("empty", "_unsafe_view"))):
            plain = pytree.tree_map_only(Tensor, Tensor.detach, (arguments, options or {}, result))
            self.calls.append(_repetition(operation, *plain))
        return result

    @np.errstate(all="ignore")  # like torch, say nothing about a run that has diverged
    def replay(self) -> None:
        for call in self.calls:
            call()


def _repetition(operation: Any, arguments: tuple[Any, ...], options: dict[str, Any], result: Any) -> Callable[[], Any]:
    """The quickest call that does an operation again, into the same result."""
    name, again = operation.overloadpacket.__name__, partial(operation, *arguments, **options)
    if operation._schema.is_mutable:
        return again
    if not isinstance(result, Tensor):
        return lambda: [old.copy_(new) for old, new in zip(result, again(), strict=True)]
    if name in _CONSTANTS and result.dtype == torch.float32:
        return partial(np.copyto, result.numpy(), result.numpy().copy())  # as later operations may write to it
    in_floats = all(x.dtype == torch.float32 for x in arguments if isinstance(x, Tensor))
    if name in _EXACT_IN_NUMPY and in_floats and not options.keys() - {"memory_format"}:
        arrays = (x.numpy() if isinstance(x, Tensor) else np.float32(x) for x in (*arguments, result))
        return partial(_EXACT_IN_NUMPY[name], *arrays)
    if name in _JOINS and all(x.dtype == torch.float32 and x.numel() for x in arguments[0]):
        return partial(_JOINS[name], [x.numpy() for x in arguments[0]], *arguments[1:], out=result.numpy())
    with suppress(AttributeError, TypeError):  # not every operation has a function with `out`
        into_result = partial(getattr(torch, name), *arguments, **options, out=result)
        into_result()
        return into_result
    return lambda: result.copy_(again())
