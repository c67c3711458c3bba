"""From summed tallies to the dataset of `sp2 report`."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.workflows.sp2.science import coatings
from tyndall.workflows.sp2.science.particles import Quantity
from tyndall.workflows.sp2.science.tallies import CORE_EDGES_NM, DIAMETER_EDGES_NM, LAG_EDGES_US, Histograms

_MAX_BINS = 5 * 10**6

_SERIES = {
    "bc_mass_ng_per_m3": Quantity("ng m-3", "refractory black carbon"),
    "bc_number_per_cm3": Quantity("cm-3", "incandescent particles"),
    "scattering_number_per_cm3": Quantity("cm-3", "pure scatterers"),
    "bc_number_fraction": Quantity("1", "incandescent particles, of those and the pure scatterers"),
    "internal_fraction": Quantity("1", "internally mixed particles, of the incandescent ones"),
    "coating_thickness_nm": Quantity("nm", "mean over the window of core sizes, with negative values kept"),
    "coating_sized_fraction": Quantity("1", "cores that LEO could size, of those in the window"),
    "coating_cores": Quantity("1", "saved cores in the window"),
}


def sum_by_time(sums: pd.DataFrame, first_s: float, last_s: float, bin_s: float) -> pd.DataFrame:
    """Sums that are by seconds since 1970, in every bin from the time `first_s` to `last_s`."""
    first_bin = first_s // bin_s
    last_bin = last_s // bin_s
    if last_bin - first_bin > _MAX_BINS:
        raise UserError(f"The files span over {_MAX_BINS:,} bins. Choose a longer --bin-minutes.")
    by_bin = sums.groupby(sums.index.to_numpy() // bin_s).sum()
    return by_bin.reindex(np.arange(first_bin, last_bin + 1), fill_value=0)


def sum_by_hour(sums: pd.DataFrame, utc_offset_h: float) -> pd.DataFrame:
    """Sums that are by seconds since 1970, in each local hour of the day."""
    local_s = sums.index.to_numpy() + 3600 * utc_offset_h
    by_hour = sums.groupby(local_s // 3600 % 24).sum()
    return by_hour.reindex(np.arange(24.0), fill_value=0)


def products_dataset(
    by_time: pd.DataFrame,
    by_hour: pd.DataFrame,
    histograms: Histograms,
    bin_s: float,
    window: coatings.Window,
    calibration: str,
) -> xr.Dataset:
    """The time series, the diurnal cycles and the histograms, each with its unit and meaning."""
    variables = {}
    for name, values in _series(by_time, window).items():
        variables[name] = _variable("time", values, *_SERIES[name])
    variables |= _sampling_variables(by_time, bin_s, window)
    variables["calibration"] = xr.Variable("time", np.full(len(by_time), calibration, object))
    for name, values in _series(by_hour, window).items():
        variables[f"diurnal_{name}"] = _variable("hour", values, *_SERIES[name])
    variables |= {
        "size_histogram": _variable(("core_diameter_nm", "diameter_nm"), histograms.sizes, "1", "saved particles"),
        "core_histogram": _variable("core_diameter_nm", histograms.cores, "1", "saved particles"),
        "lag_histogram": _variable("lag_us", histograms.lags, "1", "saved particles"),
    }

    bin_starts = (by_time.index.to_numpy() * bin_s).astype("M8[s]").astype("M8[ns]")
    coordinates: dict[str, Any] = {
        "time": ("time", bin_starts, {"long_name": "start of the bin, UTC"}),
        "hour": _variable("hour", np.arange(24), "1", "start of the local hour"),
        "core_diameter_nm": _bin_middles("core_diameter_nm", CORE_EDGES_NM, "nm"),
        "diameter_nm": _bin_middles("diameter_nm", DIAMETER_EDGES_NM, "nm"),
        "lag_us": _bin_middles("lag_us", LAG_EDGES_US, "us"),
    }
    return xr.Dataset(variables, coordinates)


def _series(sums: pd.DataFrame, window: coatings.Window) -> dict[str, pd.Series]:
    """The quantities of `_SERIES`. They are missing where no air was sampled."""
    sums = sums.where(sums["cm3"] > 0)
    return {
        "bc_mass_ng_per_m3": sums["mass_fg"] / sums["cm3"],  # 1 fg/cm3 is 1 ng/m3.
        "bc_number_per_cm3": sums["soot"] / sums["cm3"],
        "scattering_number_per_cm3": sums["scatterers"] / sums["cm3"],
        "bc_number_fraction": sums["soot"] / (sums["soot"] + sums["scatterers"]),
        "internal_fraction": sums["internal"] / (sums["internal"] + sums["external"]),
        **coatings.series(sums, window),
    }


def _sampling_variables(by_time: pd.DataFrame, bin_s: float, window: coatings.Window) -> dict[str, xr.Variable]:
    """What each bin's concentrations rest on."""
    sampled_s = by_time["seconds"]
    coverage = sampled_s / bin_s
    # Schwarz (2022): minus the fraction of the time that lies just before triggers.
    dead_time_bias = -by_time["pre_trigger_s"] / sampled_s.where(sampled_s > 0)
    is_from_tables = (by_time["saved"] > 0) & (by_time["pre_trigger_s"] == 0)  # They do not say how long a record is.
    dead_time_bias = dead_time_bias.mask(is_from_tables)
    core_min_nm = np.full(len(by_time), window[0])
    core_max_nm = np.full(len(by_time), window[1])
    return {
        "coating_core_min_nm": _variable("time", core_min_nm, "nm", "start of the window"),
        "coating_core_max_nm": _variable("time", core_max_nm, "nm", "end of the window"),
        "volume_cm3": _variable("time", by_time["cm3"], "cm3", "air sampled while particles were recorded"),
        "coverage": _variable("time", coverage, "1", "share of the bin with records, the laser on and a valid flow"),
        "records": _variable("time", by_time["saved"], "1", "particles saved"),
        "unweighed_bc": _variable(
            "time", by_time["unweighed"], "1", "saturated or cut-off cores, whose mass is a lower bound"
        ),
        "dead_time_bias": _variable("time", dead_time_bias, "1", "relative, and not corrected for"),
    }


def _variable(dims: str | tuple[str, ...], values: ArrayLike, unit: str, meaning: str) -> xr.Variable:
    return xr.Variable(dims, np.asarray(values), {"units": unit, "long_name": meaning})


def _bin_middles(dim: str, edges: Array, unit: str) -> xr.Variable:
    middles = (edges[1:] + edges[:-1]) / 2
    return _variable(dim, middles.round(6), unit, "middle of the bin")
