"""The inputs of the paper's models, and which particles each model is for. After Tian et al. (2025), section 3."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.sp2.pulses import resampled
from tyndall.workflows.sp2.science.chain import EXTERNAL, INTERNAL, SCATTERING, Particles

OFFSETS = np.arange(-22.0, 23.0)
WINDOWS = {
    "scattering_window": "scattering about the split crossing",
    "incandescence_window": "incandescence about the split crossing",
    "peak_window": "incandescence about its peak",
}


def windows(particles: Particles, offset: int) -> dict[str, NDArray[np.float32]]:
    """45 samples each, moved by `offset` from the crossing. Beyond the record's ends they hold the baseline, 0."""
    crossing = particles.columns["crossing_sample"].astype(float) + offset
    places = {
        "scattering_window": (particles.scattering, crossing),
        "incandescence_window": (particles.incandescence, crossing),
        "peak_window": (particles.incandescence, particles.glow_position.round()),
    }
    return {name: resampled(trace.signal, centres, OFFSETS, 0.0) for name, (trace, centres) in places.items()}


@dataclass(frozen=True)
class Task:
    """A model. It `applies` to particles by their signals, and is trained on those whose labels are within `limits`.

    `outputs` maps each label to the column of `process` that its estimate fills.
    """

    title: str
    inputs: tuple[str, ...]
    outputs: dict[str, str]
    applies: Callable[[Any], Any]
    limits: dict[str, tuple[float, float]]

    @property
    def size(self) -> str:
        return next(iter(self.limits))

    def usable(self, rows: Any) -> Any:
        usable = self.applies(rows)
        for name, (low, high) in self.limits.items():
            usable = usable & (rows[name] >= low) & (rows[name] <= high)
        for label in self.outputs:
            usable = usable & (rows[label] > 0)  # The models learn logarithms.
        return usable


def _has_window(rows: Any) -> Any:
    return np.isfinite(rows["crossing_sample"]) & np.isfinite(rows["scattering_height"])


def _has_core(rows: Any) -> Any:
    return np.isfinite(rows["core_diameter_nm"])


def _is_coated(rows: Any) -> Any:
    return (rows["kind"] == INTERNAL) & _has_window(rows) & _has_core(rows)


def _filling(*labels: str) -> dict[str, str]:
    return {label: f"model_{label}" for label in labels}


_CORES = {"core_diameter_nm": (90.0, 600.0)}
_BOTH = ("scattering_window", "incandescence_window")
TRUTH = "internal_truth"
TASKS = {
    "scattering": Task(
        "Pure scatterers",
        ("scattering_window",),
        _filling("diameter_nm", "c_sca_nm2"),
        lambda rows: (rows["kind"] == SCATTERING) & _has_window(rows),
        {"diameter_nm": (170.0, 600.0)},
    ),
    "core": Task("Cores", ("peak_window",), _filling("core_diameter_nm"), _has_core, _CORES),
    "external": Task(
        "Externally mixed",
        ("peak_window",),
        {"core_c_sca_nm2": "model_c_sca_nm2", "core_c_abs_nm2": "model_c_abs_nm2"},
        lambda rows: (rows["kind"] == EXTERNAL) & _has_core(rows),
        _CORES,
    ),
    "internal": Task(
        "Internally mixed, against LEO",
        _BOTH,
        _filling("diameter_nm", "c_sca_nm2", "c_abs_nm2"),
        _is_coated,
        {"diameter_nm": (120.0, 600.0), **_CORES},
    ),
    TRUTH: Task(
        "Internally mixed, against truth",
        _BOTH,
        _filling("true_diameter_nm"),
        _is_coated,
        {"true_diameter_nm": (120.0, 600.0), **_CORES},
    ),
}
