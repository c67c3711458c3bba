"""A workflow's public names, imported on first use, so that one command does not wait for another's libraries."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from pkgutil import resolve_name
from typing import Any


def exports(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, from the module that holds each name."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return find


def deferred(name: str) -> Callable[..., Any]:
    """The function "module:function", imported when it is called. Workers then need not load JAX or matplotlib."""
    return partial(_call, name)


def _call(name: str, *args: Any) -> Any:
    return resolve_name(name)(*args)
