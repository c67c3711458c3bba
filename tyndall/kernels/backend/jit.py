"""How kernels are compiled, cached and spread over threads."""

import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from tyndall.kernels.backend.sources import source_digest

# Python's division checks would put a branch in every formula.
inline = register_jitable(forceinline=True, error_model="numpy")
"""Decorates a formula: compiled code inlines it, and Python can still call it on NumPy arrays."""


class _KernelCache(FunctionCache):
    """numba watches only a kernel's own file, so it would keep serving a formula that has changed in another."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = source_digest(Path(inspect.getfile(function)))

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return (*super()._index_key(sig, codegen), self._sources)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial entry point that releases the GIL, and keep the machine code on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = _KernelCache(function)
    # Loading a kernel adds to numba's table of types, so no other thread may look up an argument's type meanwhile.
    compiled.typeof_pyval = global_compiler_lock(compiled.typeof_pyval)
    compiled._compile_for_args = global_compiler_lock(compiled._compile_for_args)
    return compiled


def in_threads(work: Callable[[int, int], None], count: int, batch: int) -> None:
    """Call `work(start, stop)` over `range(count)` in slices of `batch`, on `numba.get_num_threads()` threads.

    Plain threads, unlike `numba.prange`, can be entered from several threads at once, share out slices of
    uneven cost, and let Ctrl-C through between slices.
    """
    starts = range(0, count, batch)
    threads = min(numba.get_num_threads(), len(starts))

    def run(start: int) -> None:
        work(start, min(start + batch, count))

    if threads <= 1:
        for start in starts:
            run(start)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(run, starts))
