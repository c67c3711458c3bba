"""Keeping CuPy out of a process until a GPU is asked for. This imports only the standard library.

Dask, xarray and Zarr import CuPy whenever it is installed, to learn its array type, and do without
it if the import fails. A process that tyndall owns can spare itself that time and memory. A user's
own program must not call `hide_cupy`: its `import cupy` would fail too.
"""

import sys


class _CupyGate:
    """An import hook by which CuPy looks as if it were not installed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "cupy":
            raise ModuleNotFoundError("tyndall hides CuPy until a GPU is asked for", name=name)


_GATE = _CupyGate()


def hide_cupy() -> None:
    """Make `import cupy` fail, until `reveal_cupy` is called."""
    if _GATE not in sys.meta_path:
        sys.meta_path.insert(0, _GATE)


def reveal_cupy() -> None:
    """Let CuPy be imported again. `gpu` calls this as it loads."""
    if _GATE in sys.meta_path:
        sys.meta_path.remove(_GATE)
