"""What this machine offers, and whether the kernels are right on it."""

import platform
import shutil
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata

from tyndall.core.cuda_versions import TooOldError
from tyndall.core.errors import UserError
from tyndall.core.version import VERSION
from tyndall.hpc.settings import available_cores
from tyndall.kernels.backend.devices import check_device
from tyndall.kernels.selfcheck import Check, check_kernels, describe_cpu

_PACKAGES = "numpy scipy numba numba-cuda cupy-cuda12x cupy-cuda13x dask zarr xarray jax flax scikit-learn lightgbm"
_SIMULATED_PHOTONS = 2000


@dataclass(frozen=True)
class Diagnosis:
    """`checks` has an entry for each device that is available."""

    facts: dict[str, str]
    checks: dict[str, list[Check]]

    @property
    def healthy(self) -> bool:
        return all(check.passed for checks in self.checks.values() for check in checks)


def diagnose() -> Diagnosis:
    """Look at this machine, and check the kernels on each of its devices against published values.

    Returns:
        The facts that `tyndall doctor` prints, and the checks.

    Example:
        >>> diagnose().healthy
        True
    """
    checks = {"cpu": check_kernels("cpu")}
    try:
        check_device("cuda")
    except TooOldError as error:
        gpus = f"unusable. {error}"
    except UserError as error:
        reason = error.__cause__ or "no NVIDIA driver or device was found"
        gpus = f"none: {reason}"
    else:
        from tyndall.kernels.backend import gpu

        gpus = "; ".join(gpu.names())
        if gpu.SIMULATED:
            checks["cuda"] = check_kernels("cuda", _SIMULATED_PHOTONS)
        else:
            checks["cuda"] = check_kernels("cuda")
    facts = {
        "CPU": f"{available_cores()} cores, {describe_cpu()}",
        "GPU": gpus,
        "Slurm": shutil.which("sbatch") or "sbatch is not on the PATH",
        "Versions": ", ".join(_versions()),
    }
    return Diagnosis(facts, checks)


def _versions() -> list[str]:
    versions = [f"tyndall {VERSION}", f"Python {platform.python_version()}"]
    for package in _PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return versions
