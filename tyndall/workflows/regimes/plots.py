"""The picture of a map's means over time."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import CenteredNorm, ListedColormap
from matplotlib.figure import Figure

from tyndall.workflows.regimes.science.map_summary import COMPARED


def map_figure(means: xr.Dataset) -> Figure:
    means, names = means.sortby(["lat", "lon"]), [str(name).replace("$", r"\$") for name in means["name"].values]
    colours = ListedColormap(
        colormaps["tab10" if len(names) <= 10 else "turbo"].resampled(max(len(names), 10))(range(len(names)))
    )
    regime = means["commonest_regime"]
    rows: list[list[tuple[str, xr.DataArray, dict[str, Any]]]] = [
        [
            ("Commonest regime", regime.where(regime > 0), {"cmap": colours, "vmin": 0.5, "vmax": len(names) + 0.5}),
            ("Share of time not masked", means["trusted_share"], {"cmap": "Greys", "vmin": 0}),
        ]
    ]
    for name, title in COMPARED.items():
        rows.append([(title, means[name], {})])
        if f"own_{name}" in means:
            label = f"Minus the model's own: {means.attrs[f'{name}_bias']:+.3f}, rms {means.attrs[f'{name}_rms']:.3f}"
            rows[-1].append((label, means[f"{name}_minus_own"], {"cmap": "RdBu_r", "norm": CenteredNorm()}))
    figure = Figure((11, 9.5), layout="constrained")
    for row, panels in enumerate(rows):
        for column, (title, values, style) in enumerate(panels):
            axes = figure.add_subplot(3, 2, 2 * row + column + 1, facecolor="0.92")
            bar = figure.colorbar(axes.pcolormesh(means["lon"], means["lat"], values, rasterized=True, **style))
            axes.set(
                title=title,
                xlabel="longitude",
                ylabel="latitude",
                aspect=1 / max(np.cos(np.radians(float(means["lat"].mean()))), 0.3),
            )
            if not row + column:
                bar.set_ticks(range(1, len(names) + 1), labels=names)
    figure.suptitle(f"Means over unmasked times, {means.start} to {means.end}")
    return figure
