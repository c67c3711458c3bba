"""Starting JAX on the device that was asked for. All our JAX work gets its device here first.

Left to itself, JAX starts every platform that is installed at its first use, even a use of the CPU. On a GPU node that
reserves 75% of each card, and on a login node it prints a traceback. Whatever the program or its environment has
already chosen for JAX is kept.
"""

import ctypes
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import jax
import jax.extend.backend

from tyndall.core import cuda_versions
from tyndall.core.choices import Device
from tyndall.core.errors import UserError

log = logging.getLogger(__name__)

_MEMORY_VARIABLES = ("XLA_PYTHON_CLIENT_PREALLOCATE", "XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION")

_starting = threading.Lock()  # Dask predicts on several threads.
_we_hid_the_cards = False


def local_devices(device: Device) -> list[Any]:
    """This process's JAX devices of that kind. Having none is an error."""
    with _starting:
        # JAX reads this once, as it loads its CUDA plugin, and does that for the CPU too.
        if os.environ.keys().isdisjoint(_MEMORY_VARIABLES):
            os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        if device == "cpu":
            return _cpus()
        return _cards()


@contextmanager
def running_on(device: Device) -> Iterator[None]:
    """Run this thread's JAX work on the first device of that kind, whatever JAX's default is."""
    with jax.default_device(local_devices(device)[0]):
        yield


def _cpus() -> list[Any]:
    if not _platform_is_chosen():
        _start_without_cards()
    _check_allowed("cpu")
    with _plugin_failures() as failures:
        try:
            cpus = jax.local_devices(backend="cpu")
        except RuntimeError as error:  # The user's settings ask for a card too.
            raise UserError(f'The device is "cpu", but JAX did not start. Set JAX_PLATFORMS=cpu. {error}') from error
    for failure in failures:
        log.warning("JAX is set to use a GPU too, but cannot: %s", failure)
    return cpus


def _platforms() -> str | None:
    """Those that JAX may start, such as "cuda,cpu", or None if no one has said."""
    return jax.config.values["jax_platforms"]


def _platform_is_chosen() -> bool:
    if _platforms() is not None:
        return True
    settings = jax.config.values
    return bool(settings["jax_default_device"] or settings.get("jax_platform_name"))


def _start_without_cards() -> None:
    global _we_hid_the_cards
    jax.config.update("jax_platforms", "cpu")
    _we_hid_the_cards = list(jax.extend.backend.backends()) == ["cpu"]
    if not _we_hid_the_cards:  # The program had started JAX on its cards already.
        jax.config.update("jax_platforms", None)


def _show_the_cards() -> None:
    """Undo `_start_without_cards`. Our models hold NumPy arrays, so they lose only their compiled code."""
    global _we_hid_the_cards
    if _platforms() == "cpu":  # The program may have set its own since.
        jax.config.update("jax_platforms", None)
    jax.extend.backend.clear_backends()
    _we_hid_the_cards = False


def _check_allowed(device: Device) -> None:
    """Refuse a device that the user's own list of platforms leaves out."""
    platforms = _platforms()
    if platforms and device not in platforms.replace("gpu", "cuda").split(","):
        raise UserError(
            f'This runs on the device "{device}", but JAX_PLATFORMS is "{platforms}", so JAX finds no such device. '
            f'Unset it, or set it to "{platforms},{device}".'
        )


def _cards() -> list[Any]:
    release = _cuda_release()
    if release is not None:
        cuda_versions.check_driver(_driver_version(), release)
    if _we_hid_the_cards:
        _show_the_cards()
    _check_allowed("cuda")
    cards = _start_cards()
    if release is not None:
        for card in cards:
            major, minor = card.compute_capability.split(".")
            cuda_versions.check_card((int(major), int(minor)), release)
    _free_cupys_spare_memory()
    return cards


def _cuda_release() -> int | None:
    """That of the plugin which JAX will load, if one is installed."""
    installed = [release for release in cuda_versions.OLDEST if find_spec(f"jax_cuda{release}_plugin")]
    return max(installed, default=None)


def _driver_version() -> int:
    """The newest CUDA that the NVIDIA driver runs, or 0 if there is no driver."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value


def _free_cupys_spare_memory() -> None:
    """CuPy keeps what the kernels have freed, where JAX cannot get at it."""
    cupy = sys.modules.get("cupy")
    if cupy is not None and cupy.cuda.is_available():
        cupy.get_default_memory_pool().free_all_blocks()


def _start_cards() -> list[Any]:
    with _plugin_failures() as failures:
        try:
            return jax.local_devices(backend="cuda")
        except RuntimeError as error:
            reason: BaseException | None = error
            if failures:
                reason = failures[0]
            raise UserError(
                f'train.device is "cuda", but JAX finds no such device here ({reason}). '
                'Install the cuda12 or cuda13 extra and run on a GPU node, or set device = "cpu". '
                "`tyndall doctor` checks the driver and the card."
            ) from error


@contextmanager
def _plugin_failures() -> Iterator[list[BaseException | None]]:
    """Collect the errors of plugins that fail to load, which JAX would log with their tracebacks."""
    failures = []

    def is_shown(record: logging.LogRecord) -> bool:
        if not record.exc_info:
            return True
        failures.append(record.exc_info[1])
        return False

    jax_log = logging.getLogger("jax._src.xla_bridge")
    jax_log.addFilter(is_shown)
    try:
        yield failures
    finally:
        jax_log.removeFilter(is_shown)
