"""The figures of regimes, of their classifier and of a map."""

import calendar

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import CenteredNorm, Colormap, ListedColormap, Normalize
from matplotlib.figure import Figure

from tyndall.workflows.regimes.predictor import ClassifierNotes
from tyndall.workflows.regimes.science.clustering import STABLE_RAND_INDEX, TESTS, Clustering
from tyndall.workflows.regimes.science.collocation import wrapped_longitude
from tyndall.workflows.regimes.science.quantities import (
    RADII_UM,
    VOLUMES,
    WAVELENGTHS_NM,
    channel_values,
)
from tyndall.workflows.report.confusion import draw_confusion

MAX_SITES = 40
"""How many sites `occurrence_figure` shows."""

_MAX_FEATURES = 20
_SPECTRA = ("ssa", "asymmetry", "real_index", "imaginary_index", "lidar_ratio")
_STAGGER_NM = 6  # Between regimes, so that their error bars do not hide each other.
_MAPPED = {"ssa": "SSA at 550 nm", "angstrom": "Angstrom exponent"}
_LEAST_HOLE_DEGREES = 20
_MIN_COS_LATITUDE = 0.3  # Keeps a map of a polar region from becoming a sliver.


def properties_figure(regimes: pd.DataFrame) -> Figure:
    """Each regime's spectra, with their standard deviations, and its size distribution."""
    figure = Figure((11, 6.5), layout="constrained")
    *spectral_axes, size_axes = figure.subplots(2, 3).ravel()
    for axes, name in zip(spectral_axes, _SPECTRA, strict=True):
        means = channel_values(regimes, name)
        deviations = channel_values(regimes, name, "_std")
        for row, mean in enumerate(means):
            staggered_nm = np.add(WAVELENGTHS_NM, _STAGGER_NM * row)
            deviation = deviations[row]
            axes.errorbar(staggered_nm, mean, deviation, marker="o", markersize=3, elinewidth=0.7)
        axes.set(xlabel="wavelength (nm)", ylabel=name)

    volumes = regimes.reindex(columns=VOLUMES).to_numpy()
    lines = size_axes.semilogx(RADII_UM, volumes.T)
    size_axes.set(xlabel="radius (µm)", ylabel="dV/dln r (µm³/µm²)", xlim=RADII_UM[[0, -1]])
    names = [_literal(name) for name in regimes["name"]]
    figure.legend(lines, names, loc="outside upper center", ncols=5)
    return figure


def occurrence_figure(retrievals: pd.DataFrame, names: pd.Series) -> Figure:
    """The regimes' shares by month, and at the sites with the most retrievals."""
    months = list(calendar.month_abbr[1:])
    month = retrievals["time"].dt.month.map(dict(enumerate(months, start=1)))
    sites = list(retrievals["site"].value_counts().index[:MAX_SITES])
    by_month = pd.crosstab(month, retrievals["regime"])
    by_site = pd.crosstab(retrievals["site"], retrievals["regime"])

    height = max(4, 1 + 0.2 * len(sites))
    figure = Figure((11, height), layout="constrained")
    month_axes, site_axes = figure.subplots(1, 2)
    _draw_shares(month_axes, by_month.reindex(months, fill_value=0), names)
    _draw_shares(site_axes, by_site.reindex(sites), names)
    figure.legend(*site_axes.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def _draw_shares(axes: Axes, counts: pd.DataFrame, names: pd.Series) -> None:
    """A stacked bar for each row of counts by regime."""
    counts = counts.reindex(columns=names.index, fill_value=0)
    totals = counts.sum(axis=1)
    shares = counts.div(totals, axis=0).fillna(0)
    starts = shares.cumsum(axis=1) - shares
    positions = range(len(counts))
    for number, name in names.items():
        axes.barh(positions, shares[number], left=starts[number], label=name)
    labels = [f"{group} ({total})" for group, total in totals.items()]
    axes.set_yticks(positions, labels, parse_math=False)
    axes.set(xlim=(0, 1), ylim=(len(counts) - 0.5, -0.5), xlabel="share")


def stability_figure(clustering: Clustering) -> Figure:
    """The inertia and the Rand index against k, and the consensus matrix of the chosen k."""
    figure = Figure((11, 3.4), layout="constrained")
    elbow_axes, rand_axes, consensus_axes = figure.subplots(1, 3)
    elbow_axes.plot(clustering.scan["inertia"], "o-")
    elbow_axes.set(xlabel="k", ylabel="within-cluster sum of squares")

    for name, noise in TESTS.items():
        label = name if noise is None else f"noise {noise:.0%}"
        rand_axes.plot(clustering.scan[name], "o-", label=label)
    rand_axes.axhline(STABLE_RAND_INDEX, color="grey", linewidth=0.8)
    rand_axes.set(xlabel="k", ylabel="adjusted Rand index")
    rand_axes.legend(fontsize="small")

    numbers = clustering.regimes.index
    consensus = clustering.tests["bootstrap"].consensus
    mesh = consensus_axes.pcolormesh(numbers, numbers, consensus, vmin=0, vmax=1, cmap="Blues")
    figure.colorbar(mesh, label="consensus")
    consensus_axes.set(xticks=numbers, yticks=numbers, xlabel="regime", ylabel="regime")
    return figure


def classifier_figure(notes: ClassifierNotes, names: list[str]) -> Figure:
    """The confusion matrix, and the features that matter most."""
    figure = Figure((11, 4.6), layout="constrained")
    confusion_axes, importance_axes = figure.subplots(1, 2)
    draw_confusion(confusion_axes, notes.confusion, names)
    rising = pd.Series(notes.importances).nlargest(_MAX_FEATURES)[::-1]
    importance_axes.barh(rising.index, rising)
    importance_axes.set(xlabel="importance: share of the gain from splits")
    return figure


def map_figure(means: xr.Dataset) -> Figure:
    """A map's means over time, and their differences from the model's own optics."""
    means = _in_one_piece(means).sortby(["lat", "lon"])
    figure = Figure((11, 9.5), layout="constrained")
    panels = figure.add_gridspec(3, 2)

    def draw(
        place: tuple[int, int],
        title: str,
        values: xr.DataArray,
        colours: Colormap | str | None = None,
        norm: Normalize | None = None,
    ) -> Colorbar:
        axes = figure.add_subplot(panels[place], facecolor="0.92")
        lon = values["lon"]
        lat = values["lat"]
        mesh = axes.pcolormesh(lon, lat, values, cmap=colours, norm=norm, rasterized=True)
        cos_latitude = max(np.cos(np.radians(float(lat.mean()))), _MIN_COS_LATITUDE)
        axes.set(title=title, xlabel="longitude", ylabel="latitude", aspect=1 / cos_latitude)
        return figure.colorbar(mesh)

    names = [_literal(str(name)) for name in means["name"].values]
    regime = means["commonest_regime"].where(means["commonest_regime"] > 0)
    by_number = Normalize(0.5, len(names) + 0.5)
    legend = draw((0, 0), "Commonest regime", regime, _regime_colours(len(names)), by_number)
    legend.set_ticks(range(1, len(names) + 1), labels=names)
    draw((0, 1), "Share of time not masked", means["trusted_share"], "Greys", Normalize(vmin=0))

    for row, (name, title) in enumerate(_MAPPED.items(), start=1):
        draw((row, 0), title, means[name])
        if f"own_{name}" in means:
            bias = means.attrs[f"{name}_bias"]
            rms = means.attrs[f"{name}_rms"]
            comparison = f"Minus the model's own: {bias:+.3f}, rms {rms:.3f}"
            draw((row, 1), comparison, means[f"{name}_minus_own"], "RdBu_r", CenteredNorm())
    figure.suptitle(f"Means over unmasked times, {means.start} to {means.end}")
    return figure


def _in_one_piece(means: xr.Dataset) -> xr.Dataset:
    """With longitudes that do not part a region across Greenwich or the date line."""
    lon = means["lon"].to_numpy()
    conventions = [lon, wrapped_longitude(lon), lon % 360]
    spans = [round(float(np.ptp(degrees))) for degrees in conventions]
    narrowest = int(np.argmin(spans))
    if spans[0] - spans[narrowest] < _LEAST_HOLE_DEGREES:
        return means
    return means.assign_coords(lon=conventions[narrowest])


def _regime_colours(count: int) -> ListedColormap:
    """The colours of the other figures, as long as there are enough of them."""
    palette = colormaps["tab10"]
    if count > palette.N:
        palette = colormaps["turbo"].resampled(count)
    return ListedColormap(palette(range(count)))


def _literal(text: str) -> str:
    """A user's text, which matplotlib must not take for a formula."""
    return text.replace("$", r"\$")
