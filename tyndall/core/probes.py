"""Keeps CuPy out of our own processes until something asks for it by name.

Dask, xarray, Zarr and sparse each import CuPy if it is installed, only to recognise its arrays. That takes most of a
second, and loads CUDA's libraries on nodes that have no GPU. tyndall never hands them such an array. A user's program
might, so this is for the command line and its workers alone.
"""

import inspect
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from types import ModuleType

_PROBING_PACKAGES = {"dask", "distributed", "sparse", "xarray", "zarr"}


class _HideCupyFromProbes(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        if name in ("cupy", "cupyx") and _importing_package() in _PROBING_PACKAGES:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def _importing_package() -> str | None:
    """The package whose code asked for the import that is under way."""
    frame = inspect.currentframe()
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        package = module.partition(".")[0]
        if module != __name__ and package not in ("importlib", "_frozen_importlib"):
            return package
        frame = frame.f_back
    return None


def hide_cupy_from_probes() -> None:
    """From now on, those libraries find no CuPy unless other code has imported it."""
    sys.meta_path.insert(0, _HideCupyFromProbes())


def dask_setup(_worker: object) -> None:
    """What a Dask worker calls when it preloads this module."""
    hide_cupy_from_probes()
