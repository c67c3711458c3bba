"""A stand-in for CuPy under the CUDA simulator, as strict as the real one about what is on the device.

An array refuses to meet a host array, and refuses a NumPy function that CuPy does not have. So a
trip through the host either raises, or shows in the type of the result or in `copies_to_host`.
"""

import sys
from types import ModuleType

import cupy as real_cupy
import numpy as np

copies_to_host = []


def _unwrapped(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrapped, value))
    if isinstance(value, ndarray):
        return value.view(np.ndarray)
    if isinstance(value, np.ndarray):
        raise TypeError("a host array met a device array")
    return value


def _wrapped(value):
    if isinstance(value, list):
        return list(map(_wrapped, value))
    if isinstance(value, tuple):
        return tuple(map(_wrapped, value))
    if isinstance(value, np.ndarray | np.number | np.bool_):
        return np.asarray(value).view(ndarray)
    return value


class ndarray(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *args, **options):
        if method == "__call__":
            assert hasattr(real_cupy, ufunc.__name__), ufunc
        options = {name: _unwrapped(value) for name, value in options.items()}
        return _wrapped(getattr(ufunc, method)(*_unwrapped(args), **options))

    def __array_function__(self, function, _, args, options):
        module = real_cupy.linalg if "linalg" in function.__module__ else real_cupy
        assert hasattr(module, function.__name__), function
        return _wrapped(function(*_unwrapped(args), **options))

    def __getitem__(self, key):
        return _wrapped(self.view(np.ndarray)[_unwrapped(key)])

    def __setitem__(self, key, value):
        self.view(np.ndarray)[_unwrapped(key)] = _unwrapped(value)

    def get(self):
        copies_to_host.append(self.shape)
        return np.array(self)


def _on_device(make_array):
    return lambda *args, **options: _wrapped(make_array(*args, **options))


def install(monkeypatch, gpu):
    cupy = ModuleType("cupy")
    cupy.ndarray = ndarray
    cupy.asarray = _on_device(np.asarray)
    cupy.empty = _on_device(np.empty)
    cupy.zeros = _on_device(np.zeros)
    launch = gpu.launch
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(gpu, "xp", cupy)
    monkeypatch.setattr(gpu, "launch", lambda *args: launch(*_unwrapped(args)))
    copies_to_host.clear()
    return cupy
