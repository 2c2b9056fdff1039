"""From torch's operations to the instructions of `kernels.elementwise`."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlsweep.accelerate.kernels import elementwise as e

_MOST_ELEMENTS = 2**13  # beyond this, torch's start is lost in the work, and it needs no scratch memory

# From an operation's arguments to a code and its operands. One with other arguments, such as `alpha`, does not match.
_TRANSLATIONS: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda a, b: (e.ADD, a, b),
    "sub": lambda a, b: (e.SUBTRACT, a, b),
    "rsub": lambda a, b: (e.SUBTRACT, b, a),
    "mul": lambda a, b: (e.MULTIPLY, a, b),
    "div": lambda a, b: (e.DIVIDE, a, b),
    "neg": lambda a: (e.MULTIPLY, a, -1),
    "abs": lambda a: (e.ABSOLUTE, a),
    "sgn": lambda a: (e.SIGN, a),
    "pow": lambda a, power: {1: (e.COPY, a), 2: (e.MULTIPLY, a, a)}[power],
    "clone": lambda a, memory_format=None: (e.COPY, a),
    "copy": lambda _, a: (e.COPY, a),
    "minimum": lambda a, b: (e.MINIMUM, a, b),
    "maximum": lambda a, b: (e.MAXIMUM, a, b),
    "clamp": lambda a, low, high=None: (
        e.CLAMP,
        a,
        -math.inf if low is None else low,
        math.inf if high is None else high,
    ),
    "where": lambda condition, a, b: (e.WHERE, condition, a, b),
    "masked_fill": lambda a, mask, value: (e.WHERE, mask, value, a),
    "ge": lambda a, b: (e.AT_LEAST, a, b),
    "le": lambda a, b: (e.AT_LEAST, b, a),
    "gt": lambda a, b: (e.ABOVE, a, b),
    "lt": lambda a, b: (e.ABOVE, b, a),
    "eq": lambda a, b: (e.EQUAL, a, b),
    "logical_and": lambda a, b: (e.WHERE, a, b, 0) if b.dtype == torch.bool else (),
    "logical_or": lambda a, b: (e.WHERE, a, 1, b) if b.dtype == torch.bool else (),
    "bitwise_and": lambda a, b: (e.MULTIPLY, a, b),
    "sum": lambda a, axes, keepdim=False: _short_sum(a, axes, keepdim),
}
_GIVE_BOOLS = "ge", "le", "gt", "lt", "eq", "logical_and", "logical_or", "bitwise_and"


def _short_sum(a: Tensor, axes: Sequence[int], keepdim: bool) -> tuple[Any, ...]:
    """Of one term, as over the dimensions of a single action. Longer sums depend on their order."""
    if not axes or any(a.shape[axis] != 1 for axis in axes):
        return ()
    return e.ADD, a if keepdim else a.squeeze(list(axes)), 0


class Instruction(NamedTuple):
    rows: list[list[int]]
    tensors: Sequence[Tensor]
    """The result and the operands, whose memory must stay."""


def instructions_for(name: str, arguments: Any, options: dict[str, Any], result: Tensor) -> list[Instruction] | None:
    """None if the kernel cannot do it."""
    name = name.removesuffix("_")
    if result.dtype != (torch.bool if name in _GIVE_BOOLS else torch.float32):
        return None
    if name in ("cat", "stack") and not options:
        parts, axis = arguments[0], arguments[1] if len(arguments) > 1 else 0
        if not all(part.numel() for part in parts):
            return None
        places = result.unbind(axis) if name == "stack" else result.split([part.shape[axis] for part in parts], axis)
        each = [instruction(e.COPY, place, part) for place, part in zip(places, parts, strict=True)]
    else:
        try:
            code, *operands = _TRANSLATIONS[name](*arguments, **options)
        except KeyError, TypeError, ValueError, IndexError:
            return None
        each = [instruction(code, result, *operands)]
    return [one for one in each if one] if all(each) else None


def instruction(code: int, result: Tensor, *operands: Tensor | float) -> Instruction | None:
    tensors = [result, *(x if isinstance(x, Tensor) else torch.tensor(float(x)) for x in operands)]
    suited = (x.dtype in (torch.float32, torch.bool) and x.ndim <= result.ndim for x in tensors)
    if not (0 < result.numel() <= _MOST_ELEMENTS and all(suited)):
        return None
    axes: list[tuple[int, Sequence[int]]] = []  # a length and each tensor's stride; neighbours are merged
    for length, *strides in zip(result.shape, *(x.expand(result.shape).stride() for x in tensors), strict=True):
        if axes and all(outer == inner * length for outer, inner in zip(axes[-1][1], strides, strict=True)):
            axes[-1] = axes[-1][0] * length, strides
        elif length > 1:
            axes.append((length, strides))
    if len(axes) > 3:
        return None
    axes = [(1, [0] * len(tensors))] * (3 - len(axes)) + axes
    rows = [[code, *(length for length, _ in axes), 0]]
    for index, x in enumerate(tensors):
        whole = x.numel() == result.numel() and x.is_contiguous()
        layout = e.BOOLS if x.dtype == torch.bool else e.CONTIGUOUS if whole else e.FLOATS
        rows.append([layout, x.data_ptr(), *(strides[index] for _, strides in axes)])
    return Instruction(rows + [[e.UNUSED] * 5] * (5 - len(rows)), tensors)


def as_one_call(instructions: Sequence[Instruction], scratch: np.ndarray) -> Callable[[], None]:
    """The caller keeps the instructions."""
    return partial(e.run, np.array([each.rows for each in instructions], np.int64), scratch)


def new_scratch() -> np.ndarray:
    return torch.empty(4, _MOST_ELEMENTS + 80).numpy()  # rows a power of two apart would share cache sets
