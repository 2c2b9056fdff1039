"""Runs a list of elementwise operations in one call. On small tensors, starting each costs more than its arithmetic.

Only operations that round alike everywhere are here, so the bits are torch's.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from rlsweep.jit import helper, kernel

COPY, ADD, SUBTRACT, MULTIPLY, DIVIDE, ABSOLUTE, SIGN, MINIMUM, MAXIMUM, CLAMP = range(10)
WHERE, AT_LEAST, ABOVE, EQUAL = range(10, 14)

UNUSED, CONTIGUOUS, FLOATS, BOOLS = range(4)
"""How an operand is laid out. The last two have strides, and go through scratch memory."""


@intrinsic
def _pointer(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(numba.int64), emit


@helper
def _transfer(memory: np.ndarray, operand: np.ndarray, shape: np.ndarray, flat: np.ndarray, reading: np.bool_) -> None:
    at, count, stride = np.uintp(0), np.uintp(shape[2]), np.uintp(operand[4])
    for plane in range(shape[0]):
        for row in range(shape[1]):
            start = np.uintp(plane * operand[2] + row * operand[3])
            if not reading:
                for index in range(count):
                    memory[start + np.uintp(index) * stride] = flat[at + np.uintp(index)]
            elif stride == 0:
                value = np.float32(memory[start])
                for index in range(count):
                    flat[at + np.uintp(index)] = value
            else:
                for index in range(count):
                    flat[at + np.uintp(index)] = memory[start + np.uintp(index) * stride]
            at += count


@kernel
def _move(operand: np.ndarray, shape: np.ndarray, flat: np.ndarray, reading: np.bool_) -> None:
    if operand[0] == FLOATS:
        _transfer(numba.carray(_pointer(operand[1]), 0, np.float32), operand, shape, flat, reading)
    else:
        _transfer(numba.carray(_pointer(operand[1]), 0, np.uint8), operand, shape, flat, reading)


@helper
def _floats(operand: np.ndarray, shape: np.ndarray, spare: np.int64, reading: bool) -> np.ndarray:
    address = operand[1] if operand[0] == CONTIGUOUS else spare
    flat = numba.carray(_pointer(address), shape[0] * shape[1] * shape[2], np.float32)
    if reading and operand[0] > CONTIGUOUS:
        _move(operand, shape, flat, np.bool_(True))
    return flat


@helper
def _least(a: float, b: float) -> float:
    return a if (a < b) | (a != a) else b


@helper
def _greatest(a: float, b: float) -> float:
    return a if (a > b) | (a != a) else b


@kernel
def run(program: np.ndarray, scratch: np.ndarray) -> None:
    """An instruction is five rows: its code and three lengths; then for the result and each of three operands, the
    layout, the address and three strides. `scratch` has a row for each of those four.
    """
    spare, step = np.int64(scratch.ctypes.data), scratch.strides[0]
    for line in range(len(program)):
        code, shape = program[line, 0, 0], program[line, 0, 1:]
        out, a = _floats(program[line, 1], shape, spare, False), _floats(program[line, 2], shape, spare + step, True)
        b = _floats(program[line, 3], shape, spare + 2 * step, True)
        c = _floats(program[line, 4], shape, spare + 3 * step, True)
        if code == COPY:
            for i in range(len(out)):
                out[i] = a[i]
        elif code == ADD:
            for i in range(len(out)):
                out[i] = a[i] + b[i]
        elif code == SUBTRACT:
            for i in range(len(out)):
                out[i] = a[i] - b[i]
        elif code == MULTIPLY:
            for i in range(len(out)):
                out[i] = a[i] * b[i]
        elif code == DIVIDE:
            for i in range(len(out)):
                out[i] = a[i] / b[i]
        elif code == ABSOLUTE:
            for i in range(len(out)):
                out[i] = abs(a[i])
        elif code == SIGN:
            for i in range(len(out)):
                out[i] = np.float32(a[i] > 0) - np.float32(a[i] < 0)
        elif code == MINIMUM:
            for i in range(len(out)):
                out[i] = _least(a[i], b[i])
        elif code == MAXIMUM:
            for i in range(len(out)):
                out[i] = _greatest(a[i], b[i])
        elif code == CLAMP:
            for i in range(len(out)):
                out[i] = _least(_greatest(a[i], b[i]), c[i])
        elif code == WHERE:
            for i in range(len(out)):
                then, otherwise = b[i], c[i]
                out[i] = then if a[i] != 0 else otherwise
        elif code == AT_LEAST:
            for i in range(len(out)):
                out[i] = a[i] >= b[i]
        elif code == ABOVE:
            for i in range(len(out)):
                out[i] = a[i] > b[i]
        else:
            for i in range(len(out)):
                out[i] = a[i] == b[i]
        if program[line, 1, 0] != CONTIGUOUS:
            _move(program[line, 1], shape, out, np.bool_(False))
