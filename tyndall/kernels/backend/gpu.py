"""All that knows numba-cuda and CuPy: porting the CPU's formulas to a GPU thread, and launching kernels.

With NUMBA_ENABLE_CUDASIM=1 the same kernels run in Python, on NumPy arrays.
"""

import math
import os
import warnings
from collections.abc import Callable, Mapping
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from tyndall.kernels.backend import complex_lanes, lanes

if not hasattr(np, "row_stack"):
    vars(np)["row_stack"] = np.vstack  # NumPy 2.5 dropped it, and numba-cuda compiles nothing without it.

from numba import cuda

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM", "0") != "0"
BLOCK = 4 if SIMULATED else 128
_MAX_BATCH_BYTES = 2**33

xp: ModuleType = np if SIMULATED else import_module("cupy")
"""Where the kernels' arrays live."""


def available() -> bool:
    """Whether there is a GPU. This makes no context on it."""
    return SIMULATED or (cuda.is_available() and xp.cuda.is_available())


def names() -> list[str]:
    if SIMULATED:
        return ["the CUDA simulator"]
    properties = map(xp.cuda.runtime.getDeviceProperties, range(xp.cuda.runtime.getDeviceCount()))
    return [f"{each['name'].decode()}, {each['totalGlobalMem'] / 2**30:.0f} GiB" for each in properties]


def free_bytes() -> int:
    return (
        4 * _MAX_BATCH_BYTES if SIMULATED else xp.cuda.Device().mem_info[0] + xp.get_default_memory_pool().free_bytes()
    )


def batch_bytes() -> int:
    """What one batch may take. The rest is for scratch, for CuPy's temporaries and for the caller."""
    return min(free_bytes() // 4, _MAX_BATCH_BYTES)


def full_grid() -> int:
    """Threads that fill the GPU. Kernels loop over their work, so any number gives the same result."""
    return BLOCK if SIMULATED else 2048 * xp.cuda.Device().attributes["MultiProcessorCount"]


def launch(kernel: Any, threads: int, *args: Any) -> None:
    """Run a kernel on CuPy's current device, in order with CuPy's own work, and wait for it."""
    grid = kernel[-(-threads // BLOCK), BLOCK]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Grid size .* under-utilization")
        if SIMULATED:
            warnings.filterwarnings("ignore", "overflow encountered")  # The generator's integers wrap on purpose.
            grid(*args)
            return
        xp.cuda.get_current_stream().synchronize()
        with cuda.gpus[xp.cuda.Device().id]:
            grid(*(cuda.as_cuda_array(arg, sync=False) if isinstance(arg, xp.ndarray) else arg for arg in args))
            cuda.synchronize()


_ON_ONE_THREAD: Mapping[Any, Callable[..., Any]] = {
    lanes.where: lambda mask, a, b: a if mask else b,
    lanes.sqrt: lambda a: np.float32(math.sqrt(a)),
    lanes.floor: lambda a: np.float32(math.floor(a)),
    lanes.gather: lambda array, index: array[np.int32(index)],
    lanes.maximum: lambda a, b: max(a, b),
    lanes.minimum: lambda a, b: min(a, b),
    lanes.word: lambda a: np.uint32(a),
    lanes.bits_of: lambda a: np.float32(a).view(np.uint32),
    lanes.from_bits: lambda a: np.uint32(a).view(np.float32),
    lanes.to_float: lambda a: np.float32(np.uint32(a)),
    lanes.full_like: lambda _, value: value,
    complex_lanes.join: lambda real, imag: complex(real, imag),
}


def compile_kernel(loop: Callable[..., Any], real: type, swaps: Mapping[Any, Any], **constants: Any) -> Any:
    """A CUDA kernel from `loop`, and device functions from every formula of ours that it reaches.

    Each is a copy of the CPU's function that sees other globals: scalar forms of the lane operations, `swaps`
    for functions that know how the CPU lays out memory, and `constants` by name. Its float literals are made
    `real`, because on scalars one Python literal would turn float32 arithmetic into float64.
    """
    replacements, ported = {**_ON_ONE_THREAD, **swaps}, {}

    def literal(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(literal, value))
        return real(value) if type(value) is float else value

    def resolve(value: Any) -> Any:
        ours = callable(value) and (value in replacements or isinstance(value, FunctionType))
        if ours and value not in ported:
            function = copy(replacements.get(value, value))
            ported[value] = function if SIMULATED else cuda.jit(device=True, forceinline=True)(function)
        return ported[value] if ours else literal(value)

    def copy(function: Callable[..., Any]) -> FunctionType:
        code, scope = function.__code__, function.__globals__ | constants
        used = {name: resolve(scope[name]) for name in code.co_names if name in scope}
        return FunctionType(code.replace(co_consts=tuple(map(literal, code.co_consts))), scope | used)

    # In float32, division and roots good to 2 units in the last place take a third of the instructions.
    return cuda.jit(copy(loop), fastmath=real is np.float32)
