"""A numba type for `LANES` float32 values held in vector registers.

LLVM maps it to whatever vector unit the processor has. It keeps a row's sums in registers, which
numba's own loops cannot do when the width is known only at run time. Nothing checks bounds:
every matrix here is C-contiguous, with its columns padded to a multiple of `LANES`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Two registers: with four rows at a time, that is enough sums to hide the latency of each.
LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 16

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT, LANES)
_FRACTION_BITS = 23
_ONE, _ROOT_HALF = 0x3F800000, 0x3F3504F3


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"Lanes{LANES}")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _FLOATS)


def _instruction(result: Any, takes: tuple[Any, ...]) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable from kernels. A number given for lanes fills them."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[0])
            given = zip(values, signature.args[0], takes, strict=True)
            return emit(builder, *(_convert(context, builder, *argument) for argument in given))

        def typer(typing_context: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), generate

        typer.__name__ = typer.__qualname__ = emit.__name__
        return intrinsic(typer)

    return define


def _convert(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if wanted is types.Array:
        return context.make_array(given)(context, builder, value)
    if wanted is _lanes and given is not _lanes:
        return _fill(builder, context.cast(builder, value, given, types.float32))
    return context.cast(builder, value, given, wanted)


def _fill(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), number, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _address(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    offset = builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), column)
    return builder.gep(matrix.data, [offset], inbounds=True)


def _is_positive(builder: Any, x: Any) -> Any:
    return builder.fcmp_ordered(">", x, _FLOATS(None))


def _ints(value: int) -> Any:
    return _INTS([value] * LANES)


_PLACE = (types.Array, types.intp, types.intp)


@_instruction(_lanes, (_lanes,))
def fill(builder: Any, number: Any) -> Any:
    return number


@_instruction(_lanes, _PLACE)
def load(builder: Any, *place: Any) -> Any:
    return builder.load(builder.bitcast(_address(builder, *place), _FLOATS.as_pointer()), align=4)


@_instruction(_lanes, _PLACE)
def load_one(builder: Any, *place: Any) -> Any:
    """One entry, in every lane."""
    return _fill(builder, builder.load(_address(builder, *place)))


@_instruction(types.none, (*_PLACE, _lanes))
def store(builder: Any, matrix: Any, row: Any, column: Any, x: Any) -> Any:
    pointer = builder.bitcast(_address(builder, matrix, row, column), _FLOATS.as_pointer())
    builder.store(x, pointer, align=4)


@_instruction(types.float32, (_lanes,))
def total(builder: Any, x: Any) -> Any:
    while (half := x.type.count // 2) > 0:
        low, high = (
            builder.shuffle_vector(x, x, ir.VectorType(_INT, half)([*range(start, start + half)]))
            for start in (0, half)
        )
        x = builder.fadd(low, high)
    return builder.extract_element(x, _INT(0))


@_instruction(_lanes, (_lanes, _lanes, _lanes))
def where_positive(builder: Any, test: Any, chosen: Any, otherwise: Any) -> Any:
    return builder.select(_is_positive(builder, test), chosen, otherwise)


@_instruction(types.uint32, (_lanes,))
def positive_bits(builder: Any, x: Any) -> Any:
    return builder.zext(builder.bitcast(_is_positive(builder, x), ir.IntType(LANES)), _INT)


@_instruction(_lanes, (types.uint32, _lanes, _lanes))
def where_bits(builder: Any, bits: Any, chosen: Any, otherwise: Any) -> Any:
    flags = builder.bitcast(
        builder.trunc(bits, ir.IntType(LANES)), ir.VectorType(ir.IntType(1), LANES)
    )
    return builder.select(flags, chosen, otherwise)


@_instruction(_lanes, (_lanes,))
def square_root(builder: Any, x: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS])
    root = cgutils.get_or_insert_function(builder.module, signature, f"llvm.sqrt.v{LANES}f32")
    return builder.call(root, [x])


# Adding this rounds a float32 to a whole number, which then lies in its lowest bits.
ROUNDER = 1.5 * 2**_FRACTION_BITS


@_instruction(_lanes, (_lanes,))
def two_to_the(builder: Any, exponent_plus_rounder: Any) -> Any:
    shifted = builder.shl(builder.bitcast(exponent_plus_rounder, _INTS), _ints(_FRACTION_BITS))
    return builder.bitcast(builder.add(shifted, _ints(_ONE)), _FLOATS)


@_instruction(_lanes, (_lanes,))
def nearest_exponent(builder: Any, x: Any) -> Any:
    """The n for which a positive x / 2ⁿ lies between √½ and √2."""
    above = builder.sub(builder.bitcast(x, _INTS), _ints(_ROOT_HALF))
    return builder.sitofp(builder.ashr(above, _ints(_FRACTION_BITS)), _FLOATS)


def _define_arithmetic(llvm_name: str, *symbols: Any) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _lanes if _lanes in (left, right) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = zip(arguments, signature.args, strict=True)
        left, right = (_convert(context, builder, *argument, _lanes) for argument in given)
        return getattr(builder, llvm_name)(left, right, flags=("contract",))

    for symbol in symbols:
        type_callable(symbol)(lambda context: typer)
        for pair in [(_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes)]:
            lower_builtin(symbol, *pair)(generate)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv)
