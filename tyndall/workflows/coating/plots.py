"""Pictures of spectra and sweeps."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.predictor import OUTPUTS
from tyndall.workflows.coating.science.spectra import Measured, Spectrum
from tyndall.workflows.coating.science.sunlight import Sun, band_name

_COLOURS = {"reflectance": "#1f4e9c", "absorptance": "#b3261e", "transmittance": "#2e7d32"}
_SUNLIGHT_COLOUR = "#f6e7b4"
_BEST_COLOUR = "#e07b00"
_COMPARED_COLOURS = ("0.65", "#6a1b9a", "#e07b00")
_WAVELENGTH_LABEL = "wavelength (\N{MICRO SIGN}m)"

_MAX_LEGEND_LINES = 10
_FEW_WAVELENGTHS = 20  # Shorter lines get a marker at each point.
_FEW_SWEEP_POINTS = 30
_LOG_AXIS_RATIO = 30  # A wider range of wavelengths gets a logarithmic axis.
_FAINTEST_ABSORPTION = 1e-5  # The foot of the colour scale, over its top.


def spectrum_figure(
    spectrum: Spectrum,
    sun: Sun,
    others: Mapping[str, Spectrum] | None = None,
    measured: Measured | None = None,
) -> Figure:
    """R, A and T over the sun's spectrum, with any `measured` points.

    A second panel shows how the reflectance of any `others` differs, or else any depth profile.
    """
    if others or "depth_absorptance" in spectrum.arrays:
        figure = Figure((8, 6), layout="constrained")
        top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    else:
        figure = Figure((8, 4), layout="constrained")
        top = bottom = figure.subplots()

    _draw_spectrum(top, spectrum, sun, measured)
    if others:
        _draw_differences(bottom, spectrum, others)
    elif "depth_absorptance" in spectrum.arrays:
        _draw_depth_profile(figure, bottom, spectrum)
    bottom.set_xlabel(_WAVELENGTH_LABEL)
    return figure


def spectra_figure(sims: Mapping[int, Spectrum], sun: Sun) -> Figure:
    """A panel for each of R, A and T, with a line for each Sim."""
    first = next(iter(sims.values()))
    if len(sims) == 1:
        return spectrum_figure(first, sun)
    figure = Figure((9, 8), layout="constrained")
    for axes, name in zip(figure.subplots(3, sharex=True), OUTPUTS, strict=True):
        _draw_sunlight(axes, first.wavelength_um, sun)
        for number, spectrum in sims.items():
            _draw_output(axes, spectrum, name, label=f"Sim {number}")
        axes.set_ylabel(name)
        axes.label_outer()
        if len(sims) <= _MAX_LEGEND_LINES:
            axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _title(choices: Mapping[str, Any]) -> str:
    return "{solver}, {light}, {phase_function}, packing: {packing}".format(**choices)


def _draw_spectrum(axes: Axes, spectrum: Spectrum, sun: Sun, measured: Measured | None) -> None:
    _draw_sunlight(axes, spectrum.wavelength_um, sun)
    for name, colour in _COLOURS.items():
        _draw_output(axes, spectrum, name, label=name, colour=colour)
        if measured and name in measured.spectra:
            axes.plot(
                measured.wavelength_um,
                measured.spectra[name],
                ".",
                color="0.15",
                markersize=2,
                label=f"measured {name}",
            )
    if "substrate_absorptance" in spectrum.arrays:
        axes.plot(
            spectrum.wavelength_um,
            spectrum.arrays["substrate_absorptance"],
            ":",
            color=_COLOURS["absorptance"],
            label="absorbed in the substrate",
        )
    axes.set(ylabel="share of the light", xlabel="")
    axes.set_title(_title(spectrum.figures), fontsize="medium")
    axes.legend(fontsize="small")


def _draw_sunlight(axes: Axes, wavelength: Array, sun: Sun) -> None:
    """Shade the sun's spectrum, and fit the axes to the wavelengths."""
    axes.fill_between(
        sun.wavelength_um,
        sun.power / sun.power.max(),
        color=_SUNLIGHT_COLOUR,
        linewidth=0,
        label="sunlight, scaled",
    )
    axes.set(ylim=(0, 1.02), xlabel=_WAVELENGTH_LABEL)
    if wavelength[-1] > _LOG_AXIS_RATIO * wavelength[0]:
        axes.set_xscale("log")
    if wavelength.size > 1:
        axes.set(xlim=(wavelength[0], wavelength[-1]))


def _draw_output(
    axes: Axes,
    spectrum: Spectrum,
    name: str,
    label: str,
    colour: str | None = None,
) -> None:
    """One of `OUTPUTS`. As in the figures of merit, what the substrate takes up is absorbed."""
    mean = spectrum.figures[f"band_{name}"]
    if np.isfinite(mean):
        label = f"{label}, {band_name(spectrum.figures)} {mean:.4f}"

    values = spectrum.arrays[name]
    in_substrate = spectrum.arrays.get("substrate_absorptance", 0.0)
    if name == "absorptance":
        values = values + in_substrate
    elif name == "transmittance":
        values = values - in_substrate

    marker = "." if values.size < _FEW_WAVELENGTHS else ""
    [line] = axes.plot(spectrum.wavelength_um, values, color=colour, label=label, marker=marker)
    if name == "reflectance" and "reflectance_uncertainty" in spectrum.arrays:
        band = spectrum.arrays["reflectance_uncertainty"]
        axes.fill_between(spectrum.wavelength_um, values - band, values + band, color=line.get_color(), alpha=0.2, lw=0)


def _draw_differences(axes: Axes, spectrum: Spectrum, others: Mapping[str, Spectrum]) -> None:
    for label, colour in zip(others, _COMPARED_COLOURS, strict=False):
        difference = others[label].arrays["reflectance"] - spectrum.arrays["reflectance"]
        axes.plot(spectrum.wavelength_um, difference, color=colour, linewidth=1, label=label)
    axes.set_ylabel("difference in reflectance")
    axes.legend(fontsize="small")


def _draw_depth_profile(figure: Figure, axes: Axes, spectrum: Spectrum) -> None:
    profile = spectrum.arrays["depth_absorptance"]
    bins_per_layer = profile.shape[-1]
    widths_um = np.repeat(spectrum.thickness_um / bins_per_layer, bins_per_layer)
    depth_edges = np.r_[0, np.cumsum(widths_um)]
    wavelength = spectrum.wavelength_um
    midpoints = (wavelength[1:] + wavelength[:-1]) / 2
    wavelength_edges = np.r_[wavelength[0], midpoints, wavelength[-1]]

    absorbed = profile.reshape(-1, len(widths_um)).T
    per_um = absorbed / np.maximum(widths_um, 1e-300)[:, None]  # A layer may have no thickness.
    strongest = max(per_um.max(), 1e-12)
    faintest = strongest * _FAINTEST_ABSORPTION
    mesh = axes.pcolormesh(
        wavelength_edges,
        depth_edges,
        np.maximum(per_um, faintest),
        norm="log",
        cmap="magma",
        vmin=faintest,
        vmax=strongest,
    )
    axes.set_ylabel("depth (\N{MICRO SIGN}m)")
    axes.invert_yaxis()
    figure.colorbar(mesh, label="absorbed share per \N{MICRO SIGN}m")


def sweep_figure(sweep: xr.Dataset, merit: xr.DataArray) -> Figure:
    """The figure of merit along each key, through the best point.

    A last panel maps it over two numeric keys, or maps the reflectance over wavelength and one.
    """
    numeric = [key for key in merit.dims if merit[key].dtype.kind in "if"]
    continuous = [key for key in numeric if merit.sizes[key] > 1]
    merit = merit.sortby(numeric)
    best = merit.fillna(-1).argmax(...)
    assert isinstance(best, dict)

    figure, panels = _panels(merit.ndim + 1 if continuous else merit.ndim)
    figure.suptitle(_title(sweep.attrs), fontsize="medium")
    for axes, key in zip(panels, merit.dims, strict=False):
        _draw_line(axes, _slice_through(merit, best, key), int(best[key]), key in continuous)

    if len(continuous) > 1:
        x_key, y_key = continuous[:2]
        plane = _slice_through(merit, best, x_key, y_key)
        _draw_map(figure, panels[-1], plane.transpose(y_key, x_key))
    elif continuous:
        [key] = continuous
        in_order = sweep["reflectance"].sel({name: merit[name] for name in merit.dims})
        spectra = _slice_through(in_order, best, key)
        _draw_map(figure, panels[-1], spectra.transpose(key, "wavelength_um"))
    return figure


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = Figure((4.8 * columns, 3.8 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _slice_through(
    values: xr.DataArray,
    point: Mapping[Hashable, xr.DataArray],
    *free_keys: Hashable,
) -> xr.DataArray:
    """`values` with every key but the free ones fixed at the index that `point` gives."""
    return values.isel({key: index for key, index in point.items() if key not in free_keys})


def _draw_line(axes: Axes, line: xr.DataArray, best: int, is_continuous: bool) -> None:
    [key] = line.dims
    if is_continuous:
        x = list(line[key].values)
        style = "-"
    else:
        # Between dollar signs, matplotlib would take a file's name for mathematics.
        x = [str(value).replace("$", r"\$") for value in line[key].values]
        style = ""
    marker = "." if line.size < _FEW_SWEEP_POINTS else ""
    axes.plot(x, line, style, marker=marker, color=_COLOURS["reflectance"])

    highest = float(line[best])
    label = f"best: {highest:.4f} at {x[best]}"
    axes.plot([x[best]], [highest], "o", color=_BEST_COLOUR, label=label)
    axes.set(xlabel=key, ylabel=str(line.name))
    axes.legend(fontsize="small")


def _draw_map(figure: Figure, axes: Axes, plane: xr.DataArray) -> None:
    y_key, x_key = plane.dims
    mesh = axes.pcolormesh(plane[x_key], plane[y_key], plane, shading="nearest", rasterized=True)
    axes.set(xlabel=x_key, ylabel=y_key)
    figure.colorbar(mesh, label=str(plane.name))
