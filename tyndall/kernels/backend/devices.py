"""Choosing between the CPU and a GPU. Nothing here imports CuPy until a GPU is asked for.

Throughout the kernels, `xp` is the module whose arrays are in use: NumPy or CuPy.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any, get_args

import numpy as np

from tyndall.core.choices import Device
from tyndall.core.errors import UserError, suggestion


def namespace(*arrays: object) -> ModuleType:
    """CuPy if any of these is a CuPy array, and otherwise NumPy."""
    cupy = sys.modules.get("cupy")  # If no one has imported it, there can be no such array.
    if cupy is not None and any(isinstance(array, cupy.ndarray) for array in arrays):
        return cupy
    return np


def moved(array: Any, xp: ModuleType) -> Any:
    """The array in that namespace. One that is there already is not copied."""
    on_gpu = namespace(array) is not np
    if on_gpu and xp is np:
        return array.get()
    return xp.asarray(array)


def check_device(device: str, xp: ModuleType = np) -> None:
    """Refuse a device that is not here, or that is not where the arrays of `xp` are. There is no fallback."""
    if device not in get_args(Device):
        raise UserError(f'device cannot be "{device}". {suggestion(str(device), get_args(Device))}')
    if device == "cuda":
        _require_gpu()
    elif xp is not np:
        raise UserError('This runs on the CPU, but was given CuPy arrays. Pass device="cuda", or `array.get()`.')


def _require_gpu() -> None:
    try:
        gpu = import_module("tyndall.kernels.backend.gpu")
    except ImportError as error:
        raise UserError(
            f'The device is "cuda", but its libraries are missing ({error}). '
            "In tyndall's folder, run pip install '.[cuda13]', or '.[cuda12]' for an older driver."
        ) from error
    if not gpu.available():
        raise UserError('The device is "cuda", but this machine has no usable NVIDIA GPU. Use a GPU node, or "cpu".')
