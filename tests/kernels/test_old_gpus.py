"""An old driver and an old card each get their own message, with the remedy."""

import os
import shutil
import subprocess
from importlib import import_module
from importlib.util import find_spec

import pytest

from tests.project import require, tyndall
from tyndall import UserError
from tyndall.core import cuda_versions
from tyndall.core.errors import passing_fault
from tyndall.kernels import mie
from tyndall.kernels.backend.devices import check_device

DRIVER_FOR_CUDA_12_4 = "int cuDriverGetVersion(int *version) { *version = 12040; return 0; }"


@pytest.fixture
def gpu():
    require(find_spec("numba_cuda") and find_spec("cupy"), "needs numba-cuda and CuPy")
    return import_module("tyndall.kernels.backend.gpu")


@pytest.fixture
def machine(gpu, monkeypatch):
    """Makes CuPy report a driver, the libraries' version and a card of some compute capability."""
    attributes = import_module("cuda.bindings.runtime").cudaDeviceAttr
    digits = [attributes.cudaDevAttrComputeCapabilityMajor, attributes.cudaDevAttrComputeCapabilityMinor]

    def install(driver, libraries, card):
        monkeypatch.setattr(gpu.xp.cuda.runtime, "driverGetVersion", lambda: driver)
        monkeypatch.setattr(gpu.xp.cuda.runtime, "runtimeGetVersion", lambda: libraries)
        monkeypatch.setattr(gpu.xp.cuda.runtime, "getDevice", lambda: 0)
        monkeypatch.setattr(gpu.xp.cuda.runtime, "deviceGetAttribute", lambda key, _: card[digits.index(key)])
        monkeypatch.setattr(gpu.xp.cuda, "is_available", lambda: card is not None)
        monkeypatch.setattr(gpu.cuda, "is_available", lambda: card is not None)

    return install


@pytest.mark.slow
@pytest.mark.parametrize(
    ("driver", "libraries", "card", "message"),
    [
        (12040, 13020, None, r"driver is too old.* 12\.4, .* CUDA 13\. .* 580 or later, or .*\[cuda12\]"),
        (11080, 13020, None, r"driver is too old.* 11\.8, .* 580 or later\.$"),
        (11080, 12090, None, r"driver is too old.* 11\.8, .* 525 or later\.$"),
        (13000, 14000, None, r"driver is too old.* CUDA 14\. Update the driver\.$"),
        (13000, 13020, (7, 0), r"GPU is too old.* is 7\.0, .* need 7\.5\. Use a newer card, or .*\[cuda12\]"),
        (12040, 12090, (3, 7), r"GPU is too old.* is 3\.7, .* need 5\.0\. Use a newer card\.$"),
        (13000, 13020, None, "no usable NVIDIA GPU"),
        (0, 13020, None, "no usable NVIDIA GPU"),
    ],
)
def test_each_cause_has_its_own_message(machine, driver, libraries, card, message):
    machine(driver, libraries, card)
    with pytest.raises(UserError, match=message) as raised:
        mie.sphere(1.5, 1.0, device="cuda")
    assert passing_fault(raised.value) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("driver", "libraries", "card"),
    [
        (13000, 13050, (7, 5)),
        (13000, 13050, (12, 0)),
        (12000, 12090, (7, 0)),
        (13000, 12090, (6, 0)),
        (14000, 14000, (9, 0)),
    ],
)
def test_any_driver_of_the_release_and_any_supported_card_will_do(machine, driver, libraries, card):
    machine(driver, libraries, card)
    check_device("cuda")


@pytest.mark.slow
def test_the_oldest_card_is_the_oldest_that_the_compiler_knows(gpu):
    release, _ = gpu.xp.cuda.nvrtc.getVersion()
    oldest = min(gpu.xp.cuda.nvrtc.getSupportedArchs())
    assert cuda_versions.OLDEST[release].capability == divmod(oldest, 10)


@pytest.mark.slow
def test_doctor_names_an_old_driver_that_the_real_cupy_finds(gpu, tmp_path):
    require(shutil.which("gcc"), "needs gcc")
    if gpu.xp.cuda.runtime.runtimeGetVersion() < 13000:
        pytest.skip("needs the libraries of CUDA 13")
    build = ["gcc", "-shared", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(build, input=DRIVER_FOR_CUDA_12_4, text=True, check=True)
    printed = tyndall("doctor", env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}).stdout
    assert "GPU:      unusable. The NVIDIA driver is too old: it runs CUDA up to 12.4" in printed
