"""Pictures of an aggregate and of its optics."""

import numpy as np
import xarray as xr
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure


def aggregate_figure(aggregate: xr.Dataset) -> Figure:
    """Its two widest views, with nearer spheres darker."""
    centres = np.column_stack([aggregate[f"{axis}_nm"] for axis in "xyz"])
    centres = centres @ np.linalg.eigh(centres.T @ centres)[1][:, ::-1]
    radius, core = (float(aggregate[name][0]) for name in ("radius_nm", "core_radius_nm"))
    figure = Figure((10, 5), layout="constrained")
    for axes, (up, toward) in zip(figure.subplots(1, 2, sharex=True, sharey=True), ((1, 2), (2, 1)), strict=True):
        shown = centres[np.argsort(centres[:, toward])]
        grey = 0.6 - 0.45 * (shown[:, toward] - shown[0, toward]) / max(np.ptp(shown[:, toward]), radius)
        shells, cores = np.tile([0.95, 0.75, 0.35, 0.55], (len(grey), 1)), np.column_stack([grey, grey, grey, grey**0])
        sizes, colours = np.tile([2 * radius, 2 * core], len(grey)), np.stack([shells, cores], axis=1).reshape(-1, 4)
        places = np.repeat(shown[:, [0, up]], 2, axis=0)
        discs = EllipseCollection(
            sizes, sizes, 0, units="xy", offsets=places, offset_transform=axes.transData, facecolors=colours
        )
        discs.set(edgecolor="white", linewidth=0.2)
        axes.add_collection(discs)
        across, height = abs(centres[:, 0]).max() + 2 * radius, abs(centres[:, 1:]).max() + 2 * radius
        axes.set(xlim=(-across, across), ylim=(-height, height), aspect="equal", xlabel="nm")
    figure.suptitle(
        f"{len(centres):,} spheres, Df {aggregate.fractal_dimension:g}, {aggregate.method}, "
        f"Rg {aggregate.gyration_radius_nm:.0f} nm"
    )
    return figure


def optics_figure(optics: xr.Dataset) -> Figure:
    """Efficiencies and g by wavelength, with their spread and any approximations. Below, any scattering matrix."""
    rows = 1 + ("s11" in optics)
    figure = Figure((11, 3.4 * rows), layout="constrained")
    panels, wavelength = figure.subplots(rows, 3, squeeze=False), optics["wavelength_nm"]
    for axes, name in zip(panels[0], ("q_abs", "q_sca", "g"), strict=True):
        axes.errorbar(
            wavelength, optics[name], optics[f"{name}_std"].fillna(0), marker="o", capsize=3, label="T-matrix"
        )
        for prefix, label in (("mie", "core-shell Mie"), ("rdg", "Rayleigh-Debye-Gans")):
            if f"{prefix}_{name}" in optics:
                axes.plot(wavelength, optics[f"{prefix}_{name}"], ".--", label=label)
        axes.set(xlabel="wavelength (nm)", ylabel=name)
    panels[0, 0].legend(fontsize="small")
    if rows > 1:
        curves = {
            "S11": optics["s11"],
            "-S12 / S11": -optics["s12"] / optics["s11"],
            "S22 / S11": optics["s22"] / optics["s11"],
        }
        for axes, (label, values) in zip(panels[1], curves.items(), strict=True):
            axes.plot(optics["angle_deg"], values.T, label=[f"{each:g} nm" for each in wavelength.values])
            axes.set(xlabel="scattering angle (degrees)", ylabel=label, yscale="log" if label == "S11" else "linear")
        panels[1, 0].legend(fontsize="small")
    return figure
