"""All that knows numba-cuda and CuPy: porting the CPU's formulas to a GPU thread, and launching kernels.

With NUMBA_ENABLE_CUDASIM=1 the same kernels run in Python, on NumPy arrays.
"""

import math
import os
import warnings
from collections.abc import Callable
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any, TypeAlias

import numpy as np
from numba import cuda

from tyndall.core import cuda_versions
from tyndall.kernels.backend import complex_lanes, lanes

Kernel: TypeAlias = Any
"""What `cuda.jit` returns, on a card or in the simulator."""
_Function: TypeAlias = Callable[..., Any]
Swaps: TypeAlias = dict[_Function, _Function]
"""For each of some functions, the one that a GPU thread calls instead."""

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM", "0") != "0"
BLOCK = 4 if SIMULATED else 128
"""Threads in a block."""
_THREADS_PER_MULTIPROCESSOR = 2048
_MAX_BATCH_BYTES = 2**33
_BATCHES_IN_MEMORY = 4
_CAPABILITY_MAJOR = 75  # CUDA's cudaDevAttrComputeCapabilityMajor.
_CAPABILITY_MINOR = 76

xp: ModuleType = np if SIMULATED else import_module("cupy")
"""Where the kernels' arrays live."""


def _import_array_support() -> None:
    """numba-cuda's array module reads `np.row_stack` as it loads, and NumPy 2.5 dropped that name."""
    vars(np)["row_stack"] = np.vstack
    try:
        import_module("numba.cuda.np.arrayobj")
    finally:
        del vars(np)["row_stack"]


if not SIMULATED and not hasattr(np, "row_stack"):
    _import_array_support()


def available() -> bool:
    """Whether there is a GPU. This makes no context on it.

    Raises:
        TooOldError: if the driver, or the current GPU, is too old for the installed libraries.
    """
    if SIMULATED:
        return True
    runtime = xp.cuda.runtime
    release = cuda_versions.release_of(runtime.runtimeGetVersion())
    # An old driver finds no GPU, so it must be told apart first.
    cuda_versions.check_driver(runtime.driverGetVersion(), release)
    if not (cuda.is_available() and xp.cuda.is_available()):
        return False
    cuda_versions.check_card(_compute_capability(), release)
    return True


def _compute_capability() -> tuple[int, int]:
    """That of the current GPU. CuPy's `Device.compute_capability` would make a context on it."""
    runtime = xp.cuda.runtime
    card = runtime.getDevice()
    major = runtime.deviceGetAttribute(_CAPABILITY_MAJOR, card)
    minor = runtime.deviceGetAttribute(_CAPABILITY_MINOR, card)
    return major, minor


def names() -> list[str]:
    """The name and the memory of each GPU."""
    if SIMULATED:
        return ["the CUDA simulator"]
    runtime = xp.cuda.runtime
    cards = [runtime.getDeviceProperties(number) for number in range(runtime.getDeviceCount())]
    return [f"{card['name'].decode()}, {card['totalGlobalMem'] / 2**30:.0f} GiB" for card in cards]


def free_bytes() -> int:
    """Free memory on the current GPU, with what CuPy holds for reuse."""
    if SIMULATED:
        return _BATCHES_IN_MEMORY * _MAX_BATCH_BYTES
    free, _ = xp.cuda.Device().mem_info
    return free + xp.get_default_memory_pool().free_bytes()


def batch_bytes() -> int:
    """What one batch may take. The rest is for scratch, for CuPy's temporaries and for the caller."""
    return min(free_bytes() // _BATCHES_IN_MEMORY, _MAX_BATCH_BYTES)


def full_grid() -> int:
    """Threads that fill the GPU. Kernels loop over their work, so any number gives the same result."""
    if SIMULATED:
        return BLOCK
    return _THREADS_PER_MULTIPROCESSOR * xp.cuda.Device().attributes["MultiProcessorCount"]


def launch(kernel: Kernel, threads: int, *args: object) -> None:
    """Run a kernel on CuPy's current device, in order with CuPy's own work, and wait for it."""
    blocks = math.ceil(threads / BLOCK)
    with warnings.catch_warnings():
        # Where colorama is installed, numba's messages start with a colour code.
        warnings.filterwarnings("ignore", ".*Grid size .* under-utilization")
        run = kernel[blocks, BLOCK]
        if SIMULATED:
            # The generator wraps on purpose.
            warnings.filterwarnings("ignore", "overflow encountered")
            run(*args)
            return
        xp.cuda.get_current_stream().synchronize()
        with cuda.gpus[xp.cuda.Device().id]:
            run(*map(_as_numba_argument, args))
            cuda.synchronize()


def _as_numba_argument(value: object) -> object:
    if isinstance(value, xp.ndarray):
        return cuda.as_cuda_array(value, sync=False)
    return value


_SCALAR_FORMS: Swaps = {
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
"""What each operation on lanes is on one GPU thread."""


def compile_kernel(loop: _Function, real: type, swaps: Swaps, **constants: object) -> Kernel:
    """A CUDA kernel from `loop`, and device functions from every formula of ours that it reaches.

    Each is a copy of the CPU's function that sees other globals. So a formula must name the
    functions and the floats that it uses as plain globals, not as attributes of a module.

    Args:
        loop: the kernel's body.
        real: the type given to every float literal and float constant. On scalars, one Python float
            would turn float32 arithmetic into float64.
        swaps: the GPU's form of each function that knows how the CPU lays out memory.
        **constants: globals that have a value of their own in this kernel.
    """
    port = _Port(real, {**_SCALAR_FORMS, **swaps}, constants)
    if SIMULATED:
        return cuda.jit(port.copy(loop))
    # In float32, division and roots good to 2 units in the last place take a third of the instructions.
    # Link-time optimisation is not told of fastmath, and would bring the exact ones back.
    return cuda.jit(port.copy(loop), fastmath=real is np.float32, lto=False)


class _Port:
    """Copies the functions of one kernel, each of them once."""

    def __init__(self, real: type, replacements: Swaps, constants: dict[str, object]) -> None:
        self._real = real
        self._replacements = replacements
        self._constants = constants
        self._device_functions: dict[_Function, _Function] = {}

    def copy(self, function: _Function) -> FunctionType:
        """The same code, with ported literals and globals."""
        code = function.__code__
        scope = function.__globals__ | self._constants
        used = {name: self._global(scope[name]) for name in code.co_names if name in scope}
        literals = tuple(map(self._literal, code.co_consts))
        return FunctionType(code.replace(co_consts=literals), scope | used)

    def _global(self, value: object) -> object:
        if callable(value) and (value in self._replacements or isinstance(value, FunctionType)):
            return self._device_function(value)
        return self._literal(value)

    def _device_function(self, function: _Function) -> _Function:
        if function not in self._device_functions:
            ported = self.copy(self._replacements.get(function, function))
            if not SIMULATED:
                ported = cuda.jit(device=True, forceinline=True)(ported)
            self._device_functions[function] = ported
        return self._device_functions[function]

    def _literal(self, value: object) -> object:
        if type(value) is tuple:
            return tuple(map(self._literal, value))
        if type(value) is float:
            return self._real(value)
        return value
