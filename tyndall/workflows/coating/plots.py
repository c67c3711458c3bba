"""Pictures of spectra."""

from collections.abc import Mapping

import xarray as xr
from matplotlib.figure import Figure

from tyndall.workflows.coating.solar import irradiance
from tyndall.workflows.coating.surrogate import OUTPUTS


def spectrum_figure(spectrum: xr.Dataset, others: Mapping[str, xr.Dataset] | None = None) -> Figure:
    """R, A and T over the sun's spectrum. Below them, how the reflectance of any `others` differs."""
    figure = Figure((8, 6 if others else 4), layout="constrained")
    panels = figure.subplots(2 if others else 1, sharex=True, squeeze=False, height_ratios=[2, 1] if others else None)[
        :, 0
    ]
    wavelength = spectrum["wavelength_um"]
    grid, power = irradiance(spectrum.attrs["sun"].split()[-1])
    panels[0].fill_between(grid, power / power.max(), color="#f6e7b4", linewidth=0, label="sunlight, scaled")
    for name, colour in zip(OUTPUTS, ("#1f4e9c", "#b3261e", "#2e7d32"), strict=True):
        label = f"{name}, solar {spectrum.attrs[f'solar_{name}']:.4f}".replace(", solar nan", "")
        panels[0].plot(
            wavelength, spectrum[name], color=colour, label=label, marker="." if wavelength.size < 20 else ""
        )
    panels[0].set(ylim=(0, 1.02), ylabel="share of the light", title=f"By {spectrum.attrs['solver']}")
    if wavelength.size > 1:
        panels[0].set_xlim(wavelength[0], wavelength[-1])
    for (label, other), colour in zip((others or {}).items(), ("0.65", "#6a1b9a", "#e07b00"), strict=False):
        panels[1].plot(
            wavelength, other["reflectance"] - spectrum["reflectance"], color=colour, linewidth=1, label=label
        )
        panels[1].set_ylabel("difference in reflectance")
    for axes in panels:
        axes.legend(fontsize="small", loc="best")
    panels[-1].set_xlabel("wavelength (\N{MICRO SIGN}m)")
    return figure
