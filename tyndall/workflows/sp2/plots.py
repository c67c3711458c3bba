"""Pictures of the products and of a calibration."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from tyndall.workflows.sp2.science.calibration import Calibration
from tyndall.workflows.sp2.science.chain import INTERNAL_LAG_US
from tyndall.workflows.sp2.science.closure import describe

_LABELS = {"bc_mass_ng_per_m3": "BC mass (ng/m³)", "bc_number_fraction": "BC number fraction"}


def products_figure(products: xr.Dataset) -> Figure:
    figure = Figure((11, 9), layout="constrained")
    panels = figure.subplot_mosaic("aab;ccd;efg")
    for (name, label), by_time, by_hour in zip(_LABELS.items(), "ac", "bd", strict=True):
        top = 1.08 * float(products[name].fillna(0).max()) or 1.0
        panels[by_time].plot(products["time"], products[name], ".-", markersize=4, linewidth=0.8)
        panels[by_time].set(ylabel=label, xlabel="UTC", ylim=(0, top))
        if products[name].notnull().any():
            panels[by_time].xaxis.set_major_formatter(ConciseDateFormatter(panels[by_time].xaxis.get_major_locator()))
        else:
            panels[by_time].set(title="no concentrations", xticks=[])
        panels[by_hour].plot(products["hour"] + 0.5, products[f"diurnal_{name}"], "o-", markersize=4)
        panels[by_hour].set(
            xlabel=f"hour (UTC{products.utc_offset_h:+g})", xlim=(0, 24), xticks=range(0, 25, 6), ylim=(0, top)
        )

    core, sizes = products["core_diameter_nm"], products["size_histogram"]
    mesh = panels["e"].pcolormesh(core, products["diameter_nm"], sizes.where(sizes > 0).T, vmin=0)
    figure.colorbar(mesh, label="particles")
    panels["e"].axline((100, 100), slope=1, color="grey", linewidth=0.8)
    panels["e"].set(xlabel="core diameter Dc (nm)", ylabel="particle diameter Dp (nm)", xlim=(20, 450), ylim=(20, 800))
    panels["f"].step(core, products["core_histogram"], where="mid", label="all")
    panels["f"].step(core, sizes.sum("diameter_nm"), where="mid", label="with Dp")
    panels["f"].set(xlabel="core diameter Dc (nm)", ylabel="particles", xlim=(20, 450), ylim=(0, None))
    panels["f"].legend()
    panels["g"].step(products["lag_us"], products["lag_histogram"], where="mid")
    panels["g"].axvline(INTERNAL_LAG_US, color="grey", linewidth=0.8)
    panels["g"].set(xlabel="lag (µs)", ylabel="particles", ylim=(0, None))
    title = f"Calibration: {products.attrs['calibration']}. Volumes {products.volumes}.\n{describe(products.attrs)}"
    figure.suptitle(title, fontsize="medium", parse_math=False)
    return figure


def calibration_figure(calibration: Calibration, points: pd.DataFrame) -> Figure:
    figure = Figure((10, 4), layout="constrained")
    curves = (
        (calibration.mass_fg, False, "mass (fg)"),
        (calibration.detected_nm2, True, "detected cross-section (nm²)"),
    )
    for axes, (curve, is_latex, label) in zip(figure.subplots(1, 2), curves, strict=True):
        axes.set(xlabel="height (high-gain counts)", ylabel=label, title=curve.source if curve else "nominal")
        if curve:
            shown = points[(points["material"] == "psl") == is_latex]
            heights = np.geomspace(curve.heights[0], curve.heights[1])
            axes.loglog(heights, curve(heights), label="fit")
            for used, group in shown.groupby("used"):
                axes.plot(
                    group["ambient_height"],
                    group["value"],
                    "o" if used else "x",
                    label="used" if used else "off the curve",
                )
            axes.legend()
    return figure
