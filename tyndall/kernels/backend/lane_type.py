"""The numba type behind `lanes`, and its operators.

numba learns each operation in two steps. A typer gives the type of the result, or None if the
operands do not suit it. A lowering then writes the LLVM instructions.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import lower_builtin, models, overload_attribute, register_model, type_callable

INT32 = ir.IntType(32)

Operands = tuple[ir.Value, ...]
Typer = Callable[..., types.Type | None]
UnaryEmitter = Callable[[ir.IRBuilder, ir.Value, ir.Type], ir.Value]
"""Writes an operation, from the operand and the LLVM type of the result."""
BinaryEmitter = Callable[[ir.IRBuilder, ir.Value, ir.Value, bool], ir.Value]
"""Writes an operation, from the two operands and whether they are floats."""


class LanesType(types.Type):
    """`width` values of one real, unsigned or boolean type."""

    def __init__(self, dtype: types.Type, width: int) -> None:
        self.dtype = dtype
        self.width = width
        super().__init__(f"lanes({dtype} x {width})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def common_type(*operands: types.Type) -> LanesType | None:
    """The one lanes type among operands that are otherwise real scalars."""
    others = {operand for operand in operands if not isinstance(operand, types.Integer | types.Float)}
    if len(others) != 1:
        return None
    only = others.pop()
    return only if isinstance(only, LanesType) else None


def as_lanes(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, source: types.Type, target: LanesType
) -> ir.Value:
    """Copy a scalar into every lane. A value that is lanes already stays as it is."""
    if source == target:
        return value
    empty = ir.Constant(context.get_value_type(target), ir.Undefined)
    scalar = context.cast(builder, value, source, target.dtype)
    in_first_lane = builder.insert_element(empty, scalar, INT32(0))
    all_zeros = ir.Constant(ir.VectorType(INT32, target.width), None)
    return builder.shuffle_vector(in_first_lane, empty, all_zeros)


def call_intrinsic(name: str, builder: ir.IRBuilder, operand: ir.Value, result: ir.Type) -> ir.Value:
    """Call the form of an LLVM intrinsic that suits the operand, such as `llvm.sqrt.v32f32`."""
    if isinstance(operand.type, ir.VectorType):
        suffix = f"v{operand.type.count}{operand.type.element.intrinsic_name}"
    else:
        suffix = operand.type.intrinsic_name
    signature = ir.FunctionType(result, [operand.type])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, [operand])


def define_unary(function: Callable[..., Any], emit: UnaryEmitter, dtype: types.Type | None = None) -> None:
    """Teach numba `function` of lanes. `dtype` is that of the result, if it is not the operand's."""

    def result_type(a: types.Type) -> LanesType | None:
        if not isinstance(a, LanesType):
            return None
        return LanesType(dtype or a.dtype, a.width)

    type_callable(function)(lambda _: result_type)

    @lower_builtin(function, LanesType)
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Operands) -> ir.Value:
        return emit(builder, args[0], context.get_value_type(signature.return_type))


def define_binary(function: Callable[..., Any], emit: BinaryEmitter, dtype: types.Type | None = None) -> None:
    """As `define_unary`, for two operands of which one may be a scalar."""

    def result_type(a: types.Type, b: types.Type) -> LanesType | None:
        lanes = common_type(a, b)
        if lanes is None:
            return None
        return LanesType(dtype or lanes.dtype, lanes.width)

    type_callable(function)(lambda _: result_type)

    @lower_builtin(function, LanesType, LanesType)
    @lower_builtin(function, LanesType, types.Number)
    @lower_builtin(function, types.Number, LanesType)
    def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Operands) -> ir.Value:
        lanes = common_type(*signature.args)
        assert lanes is not None
        a = as_lanes(context, builder, args[0], signature.args[0], lanes)
        b = as_lanes(context, builder, args[1], signature.args[1], lanes)
        return emit(builder, a, b, isinstance(lanes.dtype, types.Float))


def compare(symbol: str, builder: ir.IRBuilder, a: ir.Value, b: ir.Value, floats: bool) -> ir.Value:
    """Write the comparison `a symbol b`."""
    if floats:
        return builder.fcmp_ordered(symbol, a, b)
    return builder.icmp_unsigned(symbol, a, b)


def _define_operator(name: str, on_floats: str = "", on_integers: str = "") -> None:
    """Make a Python operator, and its in-place form, one instruction of LLVM's builder."""

    def emit(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, floats: bool) -> ir.Value:
        if floats:
            # "contract" lets a multiply and an add fuse. Other fast-math flags would undo careful formulas.
            return getattr(builder, on_floats)(a, b, flags=("contract",))
        return getattr(builder, on_integers)(a, b)

    define_binary(getattr(operator, f"__{name}__"), emit)
    define_binary(getattr(operator, f"__i{name}__"), emit)


_define_operator("add", on_floats="fadd", on_integers="add")
_define_operator("sub", on_floats="fsub", on_integers="sub")
_define_operator("mul", on_floats="fmul", on_integers="mul")
_define_operator("truediv", on_floats="fdiv")
_define_operator("and", on_integers="and_")
_define_operator("or", on_integers="or_")
_define_operator("xor", on_integers="xor")
_define_operator("lshift", on_integers="shl")
_define_operator("rshift", on_integers="lshr")

define_binary(operator.lt, partial(compare, "<"), types.boolean)
define_binary(operator.le, partial(compare, "<="), types.boolean)
define_binary(operator.gt, partial(compare, ">"), types.boolean)
define_binary(operator.ge, partial(compare, ">="), types.boolean)
define_binary(operator.eq, partial(compare, "=="), types.boolean)

define_unary(operator.neg, lambda builder, a, _: builder.fneg(a))
define_unary(operator.invert, lambda builder, a, _: builder.not_(a))
define_unary(abs, partial(call_intrinsic, "fabs"))


@overload_attribute(LanesType, "real", jit_options={"forceinline": True})
def _real(a):  # type: ignore[no-untyped-def]
    return lambda a: a
