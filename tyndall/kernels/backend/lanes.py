"""A numba type for a fixed number of values that move through the CPU's vector units together.

Each operator is one LLVM vector instruction, which LLVM splits into whatever registers the CPU has. So a kernel
written on lanes is vectorised by construction, where a loop left to the auto-vectoriser turns scalar without a
word. Scalars mix freely with lanes and take their type, so a Python literal cannot widen float32 to float64.

`where`, `sqrt`, `maximum`, `minimum` and the bit casts also work on NumPy arrays, and so do formulas built on them.
`gpu` has their forms for a GPU thread.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, overload_attribute, register_model, type_callable

Lanes: TypeAlias = Any
"""Lanes in compiled code, and an array or a number in Python."""

_INT32 = ir.IntType(32)


class LanesType(types.Type):
    """`width` values of one real, unsigned or boolean type."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"lanes({dtype} x {width})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.width))


def _common(*kinds: Any) -> LanesType | None:
    """The one lanes type among operands that are otherwise real scalars."""
    rest = {kind for kind in kinds if not isinstance(kind, types.Integer | types.Float)}
    only = rest.pop() if len(rest) == 1 else None
    return only if isinstance(only, LanesType) else None


def _spread(context: Any, builder: Any, value: Any, source: Any, target: LanesType) -> Any:
    if source == target:
        return value
    empty = ir.Constant(context.get_value_type(target), ir.Undefined)
    one = builder.insert_element(empty, context.cast(builder, value, source, target.dtype), _INT32(0))
    return builder.shuffle_vector(one, empty, ir.Constant(ir.VectorType(_INT32, target.width), None))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call an LLVM intrinsic that is overloaded on the type of its last argument."""
    last = args[-1].type
    suffix = f"v{last.count}{last.element.intrinsic_name}" if isinstance(last, ir.VectorType) else last.intrinsic_name
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), args)


def _define_unary(function: Any, emit: Callable[..., Any], dtype: Any = None) -> None:
    @type_callable(function)
    def resolve(_: Any) -> Any:
        return lambda a: LanesType(dtype or a.dtype, a.width) if isinstance(a, LanesType) else None

    @lower_builtin(function, LanesType)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, args[0], context.get_value_type(signature.return_type))


def _define_binary(function: Any, emit: Callable[..., Any], dtype: Any = None) -> None:
    @type_callable(function)
    def resolve(_: Any) -> Any:
        return lambda a, b: (kind := _common(a, b)) and LanesType(dtype or kind.dtype, kind.width)

    @lower_builtin(function, LanesType, LanesType)
    @lower_builtin(function, LanesType, types.Number)
    @lower_builtin(function, types.Number, LanesType)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = _common(*signature.args)
        assert kind is not None
        a, b = (_spread(context, builder, *operand, kind) for operand in zip(args, signature.args, strict=True))
        return emit(builder, a, b, isinstance(kind.dtype, types.Float))


def _instruction(on_floats: str, on_bits: str) -> Callable[..., Any]:
    # "contract" lets a multiply and an add fuse. The other fast-math flags would undo careful formulas.
    return lambda builder, a, b, real: (
        getattr(builder, on_floats)(a, b, flags=("contract",)) if real else getattr(builder, on_bits)(a, b)
    )


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b, real: (builder.fcmp_ordered if real else builder.icmp_unsigned)(symbol, a, b)


def where(mask: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """`a` where the mask is set, and `b` elsewhere. Both are always computed."""
    return np.where(mask, a, b)


def sqrt(a: Lanes) -> Lanes:
    return np.sqrt(a)


def floor(a: Lanes) -> Lanes:
    return np.floor(a)


def gather(array: Any, index: Lanes) -> Lanes:
    """`array[index]` of a 1-D, contiguous array, unchecked. `index` holds whole numbers as floats."""
    return array[np.asarray(index, np.intp)]


def maximum(a: Lanes, b: Lanes) -> Lanes:
    return np.maximum(a, b)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    return np.minimum(a, b)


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


for _name, _on_floats, _on_bits in [
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and", "", "and_"),
    ("or", "", "or_"),
    ("xor", "", "xor"),
    ("lshift", "", "shl"),
    ("rshift", "", "lshr"),
]:
    for _form in (f"__{_name}__", f"__i{_name}__"):
        _define_binary(getattr(operator, _form), _instruction(_on_floats, _on_bits))
for _name, _symbol in [("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "==")]:
    _define_binary(getattr(operator, _name), _comparison(_symbol), types.boolean)
_define_binary(maximum, lambda builder, a, b, real: builder.select(_comparison(">")(builder, a, b, real), a, b))
_define_binary(minimum, lambda builder, a, b, real: builder.select(_comparison("<")(builder, a, b, real), a, b))
_define_unary(operator.neg, lambda builder, a, _: builder.fneg(a))
_define_unary(operator.invert, lambda builder, a, _: builder.not_(a))
_define_unary(abs, lambda builder, a, result: _call(builder, "fabs", result, a))
_define_unary(sqrt, lambda builder, a, result: _call(builder, "sqrt", result, a))
_define_unary(floor, lambda builder, a, result: _call(builder, "floor", result, a))
_define_unary(word, lambda builder, a, _: a)
_define_unary(bits_of, lambda builder, a, result: builder.bitcast(a, result), types.uint32)
_define_unary(from_bits, lambda builder, a, result: builder.bitcast(a, result), types.float32)
_define_unary(to_float, lambda builder, a, result: builder.sitofp(a, result), types.float32)


@type_callable(where)
def _resolve_where(_: Any) -> Any:
    def resolve(mask: Any, a: Any, b: Any) -> LanesType | None:
        if isinstance(mask, LanesType) and isinstance(a, types.Float) and a == b:
            return LanesType(a, mask.width)
        return _common(a, b)

    return resolve


@lower_builtin(where, LanesType, types.Any, types.Any)
def _lower_where(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    a, b = (_spread(context, builder, args[i], signature.args[i], signature.return_type) for i in (1, 2))
    return builder.select(args[0], a, b)


@type_callable(gather)
def _resolve_gather(_: Any) -> Any:
    return lambda array, index: LanesType(array.dtype, index.width) if array.layout == "C" else None


@lower_builtin(gather, types.Array, LanesType)
def _lower_gather(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data, width = context.make_array(signature.args[0])(context, builder, args[0]).data, signature.args[1].width
    indices = builder.fptosi(args[1], ir.VectorType(_INT32, width))
    values = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
    for lane in map(_INT32, range(width)):
        value = builder.load(builder.gep(data, [builder.extract_element(indices, lane)]))
        values = builder.insert_element(values, value, lane)
    return values


@overload_attribute(LanesType, "real", jit_options={"forceinline": True})
def _real(a):  # type: ignore[no-untyped-def]
    return lambda a: a


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, lanes: LanesType) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, start: Any, width: Any) -> Any:
    """`array.flat[start : start + width]` of a C-contiguous array, unchecked. `width` is a compile-time constant."""
    if not isinstance(width, types.IntegerLiteral) or array.layout != "C":
        return None
    kind = LanesType(array.dtype, width.literal_value)

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], kind), align=4)

    return kind(array, types.intp, width), lower


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The reverse of `load`."""
    if array.dtype != lanes.dtype or array.layout != "C":
        return None

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], lanes), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, lanes), lower


@intrinsic
def full_like(_: Any, like: Any, value: Any) -> Any:
    """One scalar in every lane."""
    return like(like, value), lambda context, builder, _, args: _spread(context, builder, args[1], value, like)


@intrinsic
def count(_: Any, mask: Any) -> Any:
    """How many lanes of a mask are set."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(mask.width))
        return builder.zext(_call(builder, "ctpop", bits.type, bits), ir.IntType(64))

    return types.int64(mask), lower


@intrinsic
def without_first(_: Any, mask: Any) -> Any:
    """The mask with its first set lane cleared."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(mask.width))
        return builder.bitcast(builder.and_(bits, builder.sub(bits, bits.type(1))), args[0].type)

    return mask(mask), lower


@intrinsic
def to_double(_: Any, a: Any) -> Any:
    """float32 lanes as float64 lanes."""
    kind = LanesType(types.float64, a.width)
    return kind(a), lambda context, builder, _, args: builder.fpext(args[0], context.get_value_type(kind))
