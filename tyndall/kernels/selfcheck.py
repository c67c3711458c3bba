"""A short check that the kernels give published values on this machine."""

from dataclasses import dataclass

import llvmlite.binding
import numba

from tyndall.core.choices import Device
from tyndall.kernels import mie, transport


@dataclass(frozen=True)
class Check:
    name: str
    found: float
    expected: float
    tolerance: float

    @property
    def passed(self) -> bool:
        return abs(self.found - self.expected) <= self.tolerance


def describe_cpu() -> str:
    """The CPU that numba compiles for, and its widest vectors."""
    features = (numba.config.CPU_FEATURES or llvmlite.binding.get_host_cpu_features().flatten()).split(",")
    widths = {"+avx512f": "512-bit vectors (AVX-512)", "+avx2": "256-bit vectors (AVX2)"}
    width = next((text for feature, text in widths.items() if feature in features), "128-bit vectors")
    return f"{numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()}, {width}"


def check_kernels(device: Device, photons: int = 10**7) -> list[Check]:
    """Spheres of Wiscombe (1979) and of Bohren and Huffman (1983), and a slab of van de Hulst (1980)."""
    slab, wavenumber = transport.Stack(1.0, 2.0, 0.9, 0.75), 2.0943951023931953  # per um, at 3 um
    coated = mie.coated_sphere(1.59 + 0.66j, 1.409 + 0.1747j, 0.171 * wavenumber, 6.265 * wavenumber, device=device)
    traced = transport.monte_carlo(slab, photons, device=device)
    checks = [
        Check("Mie sphere, Qext", float(mie.sphere(1.5 + 1j, 100.0, device=device).q_ext), 2.097502, 1e-6),
        Check("Coated sphere, Qext", float(coated.q_ext), 2.3280286, 1e-6),
        # Five standard errors at the most, whatever the kernel says that its own are.
        Check("Monte Carlo, R", float(traced.reflectance), 0.09739, 5 * (0.09739 / photons) ** 0.5),
    ]
    if device == "cpu":
        checks.append(Check("Adding-doubling, R", float(transport.adding_doubling(slab).reflectance), 0.09739, 2e-5))
    return checks
