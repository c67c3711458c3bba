"""Complex numbers on lanes: real and imaginary parts in separate registers, with the usual operators."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, make_attribute_wrapper, models, overload, register_model, type_callable

from tyndall.kernels.backend.jit import inline
from tyndall.kernels.backend.lanes import Lanes, LanesType

_INLINED = {"forceinline": True, "error_model": "numpy"}


class ComplexLanesType(types.Type):
    def __init__(self, part: LanesType) -> None:
        self.part = part
        super().__init__(f"complex({part})")


@register_model(ComplexLanesType)
class _ComplexLanesModel(models.StructModel):
    def __init__(self, manager: Any, kind: ComplexLanesType) -> None:
        super().__init__(manager, kind, [("real", kind.part), ("imag", kind.part)])


make_attribute_wrapper(ComplexLanesType, "real", "real")
make_attribute_wrapper(ComplexLanesType, "imag", "imag")


def join(real: Lanes, imag: Lanes) -> Lanes:
    """real + i imag."""
    return np.asarray(real) + 1j * np.asarray(imag)


@type_callable(join)
def _resolve_join(_: Any) -> Any:
    return lambda real, imag: ComplexLanesType(real) if isinstance(real, LanesType) and real == imag else None


@lower_builtin(join, LanesType, LanesType)
def _lower_join(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, args, context.get_value_type(signature.return_type))


@inline
def norm(z: Lanes) -> Lanes:
    """|z|**2."""
    return z.real * z.real + z.imag * z.imag


@inline
def dot(a: Lanes, b: Lanes) -> Lanes:
    """Re(a conj(b))."""
    return a.real * b.real + a.imag * b.imag


@inline
def _inverse(z: Lanes) -> Lanes:
    scale = 1.0 / norm(z)
    return join(z.real * scale, -z.imag * scale)


def _define(name: str, both: Callable[..., Any], left: Callable[..., Any], right: Callable[..., Any]) -> None:
    """One operator: for two complex operands, for a complex one on the left only, and on the right only."""

    def choose(a, b):  # type: ignore[no-untyped-def]
        forms = {(True, True): both, (True, False): left, (False, True): right}
        return forms.get((isinstance(a, ComplexLanesType), isinstance(b, ComplexLanesType)))

    overload(getattr(operator, name), jit_options=_INLINED)(choose)


_define(
    "add",
    lambda a, b: join(a.real + b.real, a.imag + b.imag),
    lambda a, b: join(a.real + b, a.imag),
    lambda a, b: join(a + b.real, b.imag),
)
_define(
    "sub",
    lambda a, b: join(a.real - b.real, a.imag - b.imag),
    lambda a, b: join(a.real - b, a.imag),
    lambda a, b: join(a - b.real, -b.imag),
)
_define(
    "mul",
    lambda a, b: join(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real),
    lambda a, b: join(a.real * b, a.imag * b),
    lambda a, b: join(a * b.real, a * b.imag),
)
_define("truediv", lambda a, b: a * _inverse(b), lambda a, b: a * (1.0 / b), lambda a, b: a * _inverse(b))
