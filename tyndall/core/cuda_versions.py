"""Which drivers and cards each release of CUDA runs on, for the kernels and for training alike.

A release is CUDA's major version, as in the names of the `cuda12` and `cuda13` extras.
"""

from typing import NamedTuple

from tyndall.core.errors import UserError


class TooOldError(UserError):
    """The NVIDIA driver, or the card, is older than the installed CUDA libraries allow."""


class Oldest(NamedTuple):
    """The first series of drivers, and the first compute capability, that a release supports."""

    driver: int
    capability: tuple[int, int]


OLDEST = {
    12: Oldest(driver=525, capability=(5, 0)),
    13: Oldest(driver=580, capability=(7, 5)),
}
"""By release."""

# Two releases of CuPy overwrite each other's files.
_INSTALL_CUDA_12 = "install tyndall in a new environment with pip install '.[cuda12]'"


def release_of(version: int) -> int:
    """The release in a version as CUDA's own functions give it: 12 for 12040, which is 12.4."""
    return version // 1000


def check_driver(driver_version: int, release: int) -> None:
    """Refuse a driver that is too old for libraries of that release.

    Args:
        driver_version: the newest CUDA that the driver runs, such as 12040, or 0 if there is no driver.
        release: that of the installed libraries.
    """
    driver_release = release_of(driver_version)
    if driver_version == 0 or driver_release >= release:
        return
    minor = driver_version % 1000 // 10
    remedy = "Update the driver"
    if release in OLDEST:
        remedy += f" to {OLDEST[release].driver} or later"
    if driver_release == 12:
        remedy += f", or {_INSTALL_CUDA_12}"
    raise TooOldError(
        f"The NVIDIA driver is too old: it runs CUDA up to {driver_release}.{minor}, "
        f"and the installed libraries are for CUDA {release}. {remedy}."
    )


def check_card(capability: tuple[int, int], release: int) -> None:
    """Refuse a card whose compute capability is too low for libraries of that release."""
    if release not in OLDEST or capability >= OLDEST[release].capability:
        return
    needed = OLDEST[release].capability
    remedy = "Use a newer card"
    if capability >= OLDEST[12].capability:
        remedy += f", or {_INSTALL_CUDA_12}"
    raise TooOldError(
        f"The GPU is too old: its compute capability is {capability[0]}.{capability[1]}, "
        f"and the installed libraries, for CUDA {release}, need {needed[0]}.{needed[1]}. {remedy}."
    )
