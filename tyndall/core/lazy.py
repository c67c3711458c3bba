"""Functions that are imported only when they are called."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any


def deferred(name: str) -> Callable[..., Any]:
    """The function "module:function", imported when it is called. Workers then need not load JAX or matplotlib."""
    return partial(_call, name)


def _call(name: str, *args: Any) -> Any:
    return resolve_name(name)(*args)
