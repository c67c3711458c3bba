"""The four packings against Maxwell's equations, and what the default costs.

    python -m benchmarks.packing [PICTURE]

With a file name, it also draws how titania's scattering levels off as it crowds.
"""

import json
import sys
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from benchmarks.timing import race
from tests.reference import ROOT, dense_slab_recipe
from tyndall.workflows import coating

PACKINGS = ("full-wave", "percus-yevick", "none", "paper")
EXAMPLE = ROOT / "tyndall/workflows/coating/example/paint.toml"
SLABS = json.loads((ROOT / "tests/data/dense_slabs.json").read_text())
_SWEEP_POINTS = {"adding-doubling": 16, "surrogate": 256}


def accuracy() -> None:
    """Diffuse reflectance of the reference slabs, which no model trains on."""
    print(f"{'case':24}{'um':>5}{'Maxwell':>9}" + "".join(f"{name:>15}" for name in PACKINGS))
    errors = []
    for slab in SLABS:
        recipe = dense_slab_recipe(slab)
        found = np.array([coating.spectrum(recipe | {"packing": name}).reflectance.item() for name in PACKINGS])
        errors.append(abs(found - slab["diffuse_reflectance"]))
        case = f"{slab['case']:24}{slab['thickness_um']:5}{slab['diffuse_reflectance']:9.3f}"
        print(case + "".join(f"{value:15.3f}" for value in found))
    for name, summary in (("mean error", np.mean), ("worst error", np.max)):
        print(f"{name:38}" + "".join(f"{value:15.4f}" for value in summary(errors, axis=0)))


def speed() -> None:
    """The example paint with the default packing, beside the same with none."""
    unpacked = {"packing": "none"}
    spectrum = partial(coating.spectrum, EXAMPLE)
    times = race(spectrum, partial(spectrum, changes=unpacked))
    print(f"\nA spectrum: {times.our_seconds:.3f} s, and {times.peer_seconds:.3f} s with no packing")
    for solver, points in _SWEEP_POINTS.items():
        sweep = partial(coating.sweep, EXAMPLE, {"diameter_um": np.linspace(0.2, 0.8, points)}, solver)
        times = race(sweep, partial(sweep, changes=unpacked), rounds=3)
        print(f"{points} points by {solver}: {times.our_seconds:.2f} s, {1 / times.speedup:.1f} times that with none")


def crowding_figure() -> Figure:
    """mu_s (1 - g) of the reference slabs' titania, and their reflectance beside Maxwell's equations'."""
    titania = [slab for slab in SLABS if slab["case"].removeprefix("titania_").isdigit()]
    thicker = titania[1::2]
    fractions = np.linspace(0.005, 0.45, 60)
    slab_fractions = [slab["particles"][0]["volume_fraction"] for slab in thicker]

    figure = Figure((9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    for name in PACKINGS:
        recipe = dense_slab_recipe(titania[0]) | {"packing": name}
        layers = [coating.spectrum(recipe, changes={"volume_fraction": float(each)}) for each in fractions]
        left.plot(fractions, [(layer.mu_s_per_um * (1 - layer.g)).item() for layer in layers], label=name)
        spectra = [coating.spectrum(dense_slab_recipe(slab) | {"packing": name}) for slab in thicker]
        right.plot(slab_fractions, [spectrum.reflectance.item() for spectrum in spectra], ".-")
    solved = [slab["diffuse_reflectance"] for slab in thicker]
    right.errorbar(slab_fractions, solved, 0.01, fmt="ko", mfc="none", label="Maxwell's equations")

    left.set(xlabel="volume fraction", ylabel="mu_s (1 - g), per \N{MICRO SIGN}m")
    right.set(xlabel="volume fraction", ylabel="diffuse reflectance")
    left.set_title("0.25 \N{MICRO SIGN}m titania at 550 nm", fontsize="medium")
    right.set_title("Slabs of 6, 4, 3 and 2.5 \N{MICRO SIGN}m", fontsize="medium")
    left.legend(fontsize="small")
    right.legend(fontsize="small")
    return figure


if __name__ == "__main__":
    accuracy()
    speed()
    if sys.argv[1:]:
        crowding_figure().savefig(sys.argv[1], dpi=110)
