"""Pictures of spectra and sweeps."""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tyndall.workflows.coating.io.measured import Measured
from tyndall.workflows.coating.io.solar import Sun, named_means
from tyndall.workflows.coating.predictor import OUTPUTS

_COLOURS = dict(zip(OUTPUTS, ("#1f4e9c", "#b3261e", "#2e7d32"), strict=True))
_WAVELENGTH = "wavelength (\N{MICRO SIGN}m)"
_MAX_LINES = 10


def _text(value: object) -> str:
    return str(value).replace("$", r"\$")


def _choices(dataset: xr.Dataset) -> str:
    return "{solver}, {light}, {phase_function}, packing: {packing}".format(**dataset.attrs)


def _sunlit(axes: Axes, wavelength: xr.DataArray, sun: Sun) -> None:
    axes.fill_between(
        sun.wavelength_um, sun.power / sun.power.max(), color="#f6e7b4", linewidth=0, label="sunlight, scaled"
    )
    axes.set(ylim=(0, 1.02), xlabel=_WAVELENGTH)
    if wavelength.size > 1:
        axes.set(
            xscale="log" if wavelength[-1] > 30 * wavelength[0] else "linear", xlim=(wavelength[0], wavelength[-1])
        )


def _share(axes: Axes, spectrum: xr.Dataset, name: str, label: str, colour: str | None = None) -> None:
    """One share of the whole sample, as in the figures of merit: what the substrate takes up is absorbed."""
    band, means = named_means(spectrum.attrs)
    mean = means[OUTPUTS.index(name)]
    if np.isfinite(mean):
        label = f"{label}, {band} {mean:.4f}"
    moved = {"reflectance": 0, "absorptance": 1, "transmittance": -1}[name]
    share = spectrum[name] + moved * spectrum.get("substrate_absorptance", 0.0)
    wavelength = spectrum["wavelength_um"]
    axes.plot(wavelength, share, color=colour, label=label, marker="." if wavelength.size < 20 else "")


def spectrum_figure(
    spectrum: xr.Dataset, sun: Sun, others: Mapping[str, xr.Dataset] | None = None, measured: Measured | None = None
) -> Figure:
    """R, A and T over the sun's spectrum. Below them, how the reflectance of any `others` differs, or the depths."""
    below = bool(others) or "depth_absorptance" in spectrum
    figure = Figure((8, 6 if below else 4), layout="constrained")
    panels = figure.subplots(1 + below, sharex=True, squeeze=False, height_ratios=[3, 2][: 1 + below])[:, 0]
    wavelength = spectrum["wavelength_um"]
    _sunlit(panels[0], wavelength, sun)
    for name, colour in _COLOURS.items():
        _share(panels[0], spectrum, name, name, colour)
        if measured and name in measured.shares:
            panels[0].plot(
                measured.wavelength_um, measured.shares[name], ".", color="0.15", markersize=2, label=f"measured {name}"
            )
    if "substrate_absorptance" in spectrum:
        in_substrate = spectrum["substrate_absorptance"]
        panels[0].plot(wavelength, in_substrate, ":", color=_COLOURS["absorptance"], label="absorbed in the substrate")
    panels[0].set(ylabel="share of the light", xlabel="")
    panels[0].set_title(_choices(spectrum), fontsize="medium")
    panels[0].legend(fontsize="small")
    if others:
        for (label, other), colour in zip(others.items(), ("0.65", "#6a1b9a", "#e07b00"), strict=False):
            panels[1].plot(
                wavelength, other["reflectance"] - spectrum["reflectance"], color=colour, linewidth=1, label=label
            )
        panels[1].set_ylabel("difference in reflectance")
        panels[1].legend(fontsize="small")
    elif below:
        _depths(figure, panels[1], spectrum)
    panels[-1].set_xlabel(_WAVELENGTH)
    return figure


def _depths(figure: Figure, axes: Axes, spectrum: xr.Dataset) -> None:
    widths = np.repeat(spectrum["thickness_um"].values / spectrum.sizes["depth_bin"], spectrum.sizes["depth_bin"])
    density = spectrum["depth_absorptance"].values.reshape(-1, len(widths)).T / np.maximum(widths, 1e-300)[:, None]
    wavelength, top = spectrum["wavelength_um"].values, max(density.max(), 1e-12)
    edges = np.r_[wavelength[0], (wavelength[1:] + wavelength[:-1]) / 2, wavelength[-1]]
    mesh = axes.pcolormesh(
        edges,
        np.r_[0, np.cumsum(widths)],
        np.maximum(density, top * 1e-5),
        norm="log",
        cmap="magma",
        vmin=top * 1e-5,
        vmax=top,
    )
    axes.set_ylabel("depth (\N{MICRO SIGN}m)")
    axes.invert_yaxis()
    figure.colorbar(mesh, label="absorbed share per \N{MICRO SIGN}m")


def spectra_figure(sims: Mapping[int, xr.Dataset], sun: Sun) -> Figure:
    """A panel for each share, with a line for each Sim."""
    first = next(iter(sims.values()))
    if len(sims) == 1:
        return spectrum_figure(first, sun)
    figure = Figure((9, 8), layout="constrained")
    for axes, name in zip(figure.subplots(3, sharex=True), OUTPUTS, strict=True):
        _sunlit(axes, first["wavelength_um"], sun)
        for number, spectrum in sims.items():
            _share(axes, spectrum, name, f"Sim {number}")
        axes.set_ylabel(name)
        axes.label_outer()
        if len(sims) <= _MAX_LINES:
            axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def sweep_figure(sweep: xr.Dataset, merit: xr.DataArray) -> Figure:
    """The figure of merit along each key, through the best point. Beside it, a map over two keys or the spectra."""
    merit = merit.sortby([name for name in merit.dims if merit[name].dtype.kind in "if"] or [])
    best, label = merit.fillna(-1).argmax(...), str(merit.name)
    assert isinstance(best, dict)
    smooth = [name for name in merit.dims if merit[name].dtype.kind in "if" and merit.sizes[name] > 1]
    count = merit.ndim + bool(smooth)
    columns = 2 if count == 4 else min(count, 3)
    figure = Figure((4.8 * columns, 3.8 * -(-count // columns)), layout="constrained")
    figure.suptitle(_choices(sweep), fontsize="medium")
    panels = [figure.add_subplot(-(-count // columns), columns, i + 1) for i in range(count)]

    for axes, name in zip(panels, merit.dims, strict=False):
        line = merit.isel({other: at for other, at in best.items() if other != name})
        x = line[name].values if name in smooth else [_text(value) for value in line[name].values]
        axes.plot(
            x, line, "-" if name in smooth else "", marker="." if line.size < 30 else "", color=_COLOURS["reflectance"]
        )
        peak, top = x[int(best[name])], float(merit.isel(best))
        axes.plot([peak], [top], "o", color="#e07b00", label=f"best: {top:.4f} at {peak}")
        axes.set(xlabel=name, ylabel=label)
        axes.legend(fontsize="small")
    if smooth:
        shown = merit if len(smooth) > 1 else sweep["reflectance"].sel({name: merit[name] for name in merit.dims})
        x_name, y_name = smooth[:2] if len(smooth) > 1 else ("wavelength_um", smooth[0])
        plane = shown.isel({name: at for name, at in best.items() if name not in (x_name, y_name)}).transpose(
            y_name, x_name
        )
        mesh = panels[-1].pcolormesh(plane[x_name], plane[y_name], plane, shading="nearest", rasterized=True)
        panels[-1].set(xlabel=x_name, ylabel=y_name)
        figure.colorbar(mesh, label=label if len(smooth) > 1 else "reflectance")
    return figure
