"""A `Strip` type for numba: `WIDTH` adjacent float32 values, held in vector registers.

numba's own vectoriser cannot keep a tile of a matrix product in registers. With strips, a kernel says so directly and
LLVM picks the instructions for the CPU at hand. Strips have `+ - * /`, with each other and with numbers.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.extending import intrinsic, models, overload, register_model

from rlsweep.jit import helper

_FEATURES = codegen.get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES

# A product keeps four strips of sums in registers, so a strip takes at most a sixth of them.
WIDTH = 64 if "+avx512f" in _FEATURES else 16
SQUARE = 8

Strip = Any
"""For annotations: strips exist only in compiled code."""

_FLOAT, _INT, _LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_FLOATS, _MASK = ir.VectorType(_FLOAT, WIDTH), ir.VectorType(ir.IntType(1), WIDTH)
_INTS = ir.VectorType(_INT, WIDTH)
_ZEROS = ir.Constant(_FLOATS, None)


@helper
def share_of(size: int, part: int, parts: int) -> tuple[int, int]:
    """Where one of several parts of a row starts and ends, at the edges of strips."""
    strips = -(-size // WIDTH)
    return strips * part // parts * WIDTH, strips * (part + 1) // parts * WIDTH


class _StripType(types.Type):
    def __init__(self) -> None:
        super().__init__("Strip")


@register_model(_StripType)
class _StripModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_STRIP = _StripType()


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(value.type, WIDTH), None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTS, None))


def _pick(builder: Any, a: Any, b: Any, lanes: range) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes)))


def _join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        parts = [_pick(builder, a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _call(builder: Any, name: str, returns: Any, *arguments: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **flags)


def _lanewise(emit: Callable[..., Any], returns: Any = _STRIP) -> Callable[..., Any]:
    """Type and generate an operation on strips, where a number stands for a strip full of it."""

    def typer(*kinds: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            strips = [
                value if kind == _STRIP else _repeat(builder, context.cast(builder, value, kind, types.float32))
                for kind, value in zip(kinds, values, strict=True)
            ]
            return emit(builder, *strips)

        return returns(*kinds), generate

    return typer


@intrinsic
def full(_: Any, value: Any) -> Any:
    """A strip of one number."""
    return _lanewise(lambda _, strip: strip)(value)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return _lanewise(lambda builder, *abc: _call(builder, f"llvm.fmuladd.v{WIDTH}f32", _FLOATS, *abc))(a, b, c)


@intrinsic
def pair(_: Any, low: Any, high: Any) -> Any:
    """Each lane holds both values, rounded to bfloat16, for `multiply_add_pairs`."""

    def emit(builder: Any, *strips: Any) -> Any:
        lower, upper = (builder.add(builder.bitcast(x, _INTS), _repeat(builder, _INT(0x8000))) for x in strips)
        lower, upper = (
            builder.lshr(lower, _repeat(builder, _INT(16))),
            builder.and_(upper, _repeat(builder, _INT(-0x10000))),
        )
        return builder.bitcast(builder.or_(lower, upper), _FLOATS)

    return _lanewise(emit)(low, high)


@intrinsic
def multiply_add_pairs(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a.low * b.low + a.high * b.high + c: with AVX-512's bfloat16, two products for the price of one."""

    def emulated(builder: Any, left: Any, right: Any, sums: Any) -> Any:
        for operation, operand in (builder.shl, 16), (builder.and_, -0x10000):
            x, y = (
                operation(builder.bitcast(pairs, _INTS), _repeat(builder, _INT(operand))) for pairs in (left, right)
            )
            sums = builder.fadd(sums, builder.fmul(builder.bitcast(x, _FLOATS), builder.bitcast(y, _FLOATS)))
        return sums

    def native(builder: Any, left: Any, right: Any, sums: Any) -> Any:
        parts = []
        for start in range(0, WIDTH, 16):
            x, y, part = (_pick(builder, strip, strip, range(start, start + 16)) for strip in (left, right, sums))
            x, y = (builder.bitcast(pairs, ir.VectorType(_INT, 16)) for pairs in (x, y))
            # LLVM upgrades this older signature, which needs no bfloat type in llvmlite.
            parts.append(_call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", part.type, part, x, y))
        return _join(builder, parts)

    return _lanewise(native if "+avx512bf16" in _FEATURES else emulated)(a, b, c)


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a < b, else `otherwise`; so `otherwise` where either is NaN."""

    def emit(builder: Any, left: Any, right: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), *choices)

    return _lanewise(emit)(a, b, then, otherwise)


@intrinsic
def sqrt(_: Any, strip: Any) -> Any:
    return _lanewise(lambda builder, x: _call(builder, f"llvm.sqrt.v{WIDTH}f32", _FLOATS, x))(strip)


@intrinsic
def total(_: Any, strip: Any) -> Any:
    """The sum of a strip's values."""

    def emit(builder: Any, x: Any) -> Any:
        return _call(builder, f"llvm.vector.reduce.fadd.v{WIDTH}f32", _FLOAT, _FLOAT(-0.0), x, fastmath=["reassoc"])

    return _lanewise(emit, types.float32)(strip)


@intrinsic
def nonzero_lanes(_: Any, strip: Any) -> Any:
    """An integer with a bit set for each value that is not 0."""

    def emit(builder: Any, x: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_unordered("!=", x, _ZEROS), ir.IntType(WIDTH)), _LONG)

    return _lanewise(emit, types.int64)(strip)


@intrinsic
def take_lowest_bit(_: Any, bits: Any) -> Any:
    """Its position, and the other bits. Some bit must be set."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        others = builder.and_(*values, builder.sub(*values, _LONG(1)))  # numba's own subtraction may not overflow
        return context.make_tuple(builder, signature.return_type, [builder.cttz(*values, cgutils.true_bit), others])

    return numba.types.UniTuple(types.int64, 2)(types.int64), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(*values)


def _define_operator(python_operator: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, x, y: getattr(builder, instruction)(x, y))(a, b)

    overload(python_operator, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if _STRIP in (a, b) else None
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _locate(context: Any, builder: Any, matrix_type: Any, matrix: Any, row: Any, column: Any) -> tuple[Any, Any, Any]:
    """The address of matrix[row, column], whether a whole strip follows in that row, and which lanes do."""
    array = context.make_array(matrix_type)(context, builder, matrix)
    pointer = cgutils.get_item_pointer(context, builder, matrix_type, array, [row, column])
    left = builder.trunc(builder.sub(builder.extract_value(array.shape, 1), column), _INT)
    lanes = ir.Constant(_INTS, list(range(WIDTH)))
    mask = builder.icmp_signed("<", lanes, _repeat(builder, left))
    return builder.bitcast(pointer, _FLOATS.as_pointer()), builder.icmp_signed(">=", left, _INT(WIDTH)), mask


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + WIDTH], with zeros past the row's end. Each row must be contiguous."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer, whole, mask = _locate(context, builder, matrix, *values)
        strip = cgutils.alloca_once(builder, _FLOATS)
        with builder.if_else(whole, likely=True) as (all_lanes, some_lanes):
            with all_lanes:
                builder.store(builder.load(pointer, align=4), strip)
            with some_lanes:
                name = f"llvm.masked.load.v{WIDTH}f32.p0"
                builder.store(_call(builder, name, _FLOATS, pointer, _INT(4), mask, _ZEROS), strip)
        return builder.load(strip)

    return _STRIP(matrix, types.intp, types.intp), generate


@intrinsic
def load_whole(_: Any, matrix: Any, offset: Any) -> Any:
    """The strip that starts `offset` values into a matrix's memory. It has no branch, as it ignores the rows' ends."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = builder.gep(context.make_array(matrix)(context, builder, values[0]).data, [values[1]])
        return builder.load(builder.bitcast(pointer, _FLOATS.as_pointer()), align=4)

    return _STRIP(matrix, types.intp), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, strip: Any) -> Any:
    """The inverse of `load`: lanes past the row's end are dropped."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        pointer, whole, mask = _locate(context, builder, matrix, *values[:3])
        with builder.if_else(whole, likely=True) as (all_lanes, some_lanes):
            with all_lanes:
                builder.store(values[3], pointer, align=4)
            with some_lanes:
                _call(builder, f"llvm.masked.store.v{WIDTH}f32.p0", ir.VoidType(), values[3], pointer, _INT(4), mask)

    return types.void(matrix, types.intp, types.intp, _STRIP), generate


@intrinsic
def at(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column], without the test for negative indices."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(builder.bitcast(_locate(context, builder, matrix, *values)[0], _FLOAT.as_pointer()))

    return types.float32(matrix, types.intp, types.intp), generate


@intrinsic
def transpose_square(_: Any, source: Any, row: Any, column: Any, destination: Any, to_row: Any, to_column: Any) -> Any:
    """Copy the `SQUARE` x `SQUARE` block at source[row, column], transposed, to destination[to_row, to_column]."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        def line(matrix_type: Any, matrix: Any, first: Any, offset: int, start: Any) -> Any:
            pointer = _locate(context, builder, matrix_type, matrix, builder.add(first, first.type(offset)), start)[0]
            return builder.bitcast(pointer, ir.VectorType(_FLOAT, SQUARE).as_pointer())

        parts = [builder.load(line(source, values[0], values[1], index, values[2]), align=4) for index in range(SQUARE)]
        block = _join(builder, parts)
        for index in range(SQUARE):
            picked = _pick(builder, block, block, range(index, SQUARE**2, SQUARE))
            builder.store(picked, line(destination, values[3], values[4], index, values[5]), align=4)

    return types.void(source, types.intp, types.intp, destination, types.intp, types.intp), generate
