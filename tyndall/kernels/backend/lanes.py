"""Lanes: a fixed number of values that move through the CPU's vector units together.

Each operator is one LLVM vector instruction, which LLVM splits into whatever registers the CPU has.
So a kernel written on lanes is vectorised by construction, where a loop left to the auto-vectoriser
turns scalar without a word. Scalars mix freely with lanes and take their type, so a Python literal
cannot widen float32 to float64.

The plain functions here also work on NumPy arrays, and so do formulas built on them. Each is
followed by its compiled form. `gpu` has their forms for a GPU thread, and `lane_type` has the
operators.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, lower_builtin, type_callable

from tyndall.kernels.backend.dtypes import AnyArray
from tyndall.kernels.backend.lane_type import (
    INT32,
    LanesType,
    Operands,
    Typer,
    as_lanes,
    call_intrinsic,
    common_type,
    compare,
    define_binary,
    define_unary,
)

Lanes: TypeAlias = Any
"""Lanes in compiled code, and an array or a number in Python."""

_Intrinsic = tuple[Signature, Callable[..., ir.Value]]
_ALIGNMENT = 4  # Bytes. A load may start at any element.


def sqrt(a: Lanes) -> Lanes:
    """The square root."""
    return np.sqrt(a)


def floor(a: Lanes) -> Lanes:
    """The nearest whole number below, as a float."""
    return np.floor(a)


define_unary(sqrt, partial(call_intrinsic, "sqrt"))
define_unary(floor, partial(call_intrinsic, "floor"))


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger of the two, lane by lane."""
    return np.maximum(a, b)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller of the two, lane by lane."""
    return np.minimum(a, b)


def _select_if(symbol: str, builder: ir.IRBuilder, a: ir.Value, b: ir.Value, floats: bool) -> ir.Value:
    return builder.select(compare(symbol, builder, a, b, floats), a, b)


define_binary(maximum, partial(_select_if, ">"))
define_binary(minimum, partial(_select_if, "<"))


def word(a: Lanes) -> Lanes:
    """The low 32 bits. Lanes never have more, but numba widens every operation on scalar integers."""
    return a


def bits_of(a: Lanes) -> Lanes:
    """The bits of a float32, as a uint32."""
    return a.view(np.uint32)


def from_bits(a: Lanes) -> Lanes:
    """The float32 that has these bits."""
    return a.view(np.float32)


def to_float(a: Lanes) -> Lanes:
    """The float32 nearest to a uint32 below 2**31."""
    return a.astype(np.float32)


def to_double(a: Lanes) -> Lanes:
    """float32 as float64."""
    return a.astype(np.float64)


define_unary(word, lambda builder, a, _: a)
define_unary(bits_of, ir.IRBuilder.bitcast, types.uint32)
define_unary(from_bits, ir.IRBuilder.bitcast, types.float32)
define_unary(to_float, ir.IRBuilder.sitofp, types.float32)
define_unary(to_double, ir.IRBuilder.fpext, types.float64)


def where(mask: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """`a` where the mask is set, and `b` elsewhere. Both are always computed."""
    return np.where(mask, a, b)


@type_callable(where)
def _type_where(_: Context) -> Typer:
    def result_type(mask: types.Type, a: types.Type, b: types.Type) -> LanesType | None:
        two_scalars = isinstance(a, types.Float) and a == b
        if isinstance(mask, LanesType) and two_scalars:
            return LanesType(a, mask.width)
        return common_type(a, b)

    return result_type


@lower_builtin(where, LanesType, types.Any, types.Any)
def _lower_where(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Operands) -> ir.Value:
    a = as_lanes(context, builder, args[1], signature.args[1], signature.return_type)
    b = as_lanes(context, builder, args[2], signature.args[2], signature.return_type)
    return builder.select(args[0], a, b)


def gather(array: AnyArray, index: Lanes) -> Lanes:
    """`array[index]` of a 1-D, contiguous array, unchecked. `index` holds whole numbers as floats."""
    return array[np.asarray(index, np.intp)]


@type_callable(gather)
def _type_gather(_: Context) -> Typer:
    def result_type(array: types.Array, index: LanesType) -> LanesType | None:
        if array.layout != "C":
            return None
        return LanesType(array.dtype, index.width)

    return result_type


@lower_builtin(gather, types.Array, LanesType)
def _lower_gather(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Operands) -> ir.Value:
    array_type, index_type = signature.args
    data = context.make_array(array_type)(context, builder, args[0]).data
    indices = builder.fptosi(args[1], ir.VectorType(INT32, index_type.width))
    values = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
    for lane in range(index_type.width):
        index = builder.extract_element(indices, INT32(lane))
        value = builder.load(builder.gep(data, [index]))
        values = builder.insert_element(values, value, INT32(lane))
    return values


# The rest exist only in compiled code. Each gets the types of its arguments, and returns its lowering.


def _address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Operands, lanes: LanesType
) -> ir.Value:
    """A pointer to lanes, for a call whose first two arguments are an array and a place in it."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    first = builder.gep(data, [args[1]])
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Context, array: types.Array, start: types.Integer, width: types.Integer) -> _Intrinsic | None:
    """`array.flat[start : start + width]` of a C-contiguous array, unchecked. `width` is a constant."""
    if not isinstance(width, types.IntegerLiteral) or array.layout != "C":
        return None
    lanes = LanesType(array.dtype, width.literal_value)

    def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Operands) -> ir.Value:
        return builder.load(_address(context, builder, signature, args, lanes), align=_ALIGNMENT)

    return lanes(array, types.intp, width), lower


@intrinsic
def store(_: Context, array: types.Array, start: types.Integer, lanes: LanesType) -> _Intrinsic | None:
    """The reverse of `load`."""
    if array.dtype != lanes.dtype or array.layout != "C":
        return None

    def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Operands) -> ir.Value:
        builder.store(args[2], _address(context, builder, signature, args, lanes), align=_ALIGNMENT)
        return context.get_dummy_value()

    return types.none(array, types.intp, lanes), lower


@intrinsic
def full_like(_: Context, like: LanesType, value: types.Number) -> _Intrinsic:
    """One scalar in every lane."""

    def lower(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Operands) -> ir.Value:
        return as_lanes(context, builder, args[1], value, like)

    return like(like, value), lower


@intrinsic
def count(_: Context, mask: LanesType) -> _Intrinsic:
    """How many lanes of a mask are set."""

    def lower(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Operands) -> ir.Value:
        bits = builder.bitcast(args[0], ir.IntType(mask.width))
        ones = call_intrinsic("ctpop", builder, bits, bits.type)
        return builder.zext(ones, ir.IntType(64))

    return types.int64(mask), lower


@intrinsic
def without_first(_: Context, mask: LanesType) -> _Intrinsic:
    """The mask with its first set lane cleared, which as an integer is `bits & (bits - 1)`."""

    def lower(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Operands) -> ir.Value:
        bits = builder.bitcast(args[0], ir.IntType(mask.width))
        cleared = builder.and_(bits, builder.sub(bits, bits.type(1)))
        return builder.bitcast(cleared, args[0].type)

    return mask(mask), lower
