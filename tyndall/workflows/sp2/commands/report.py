"""`sp2 report`: concentrations over time, histograms and diurnal cycles."""

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tyndall.core.errors import ResultWarning, UserError
from tyndall.core.progress import Progress, silent
from tyndall.core.version import VERSION
from tyndall.io import write
from tyndall.io.find import Files, find_files, read_each
from tyndall.workflows.jobs.spread import Cluster, spreading
from tyndall.workflows.sp2.commands.process import chain_settings, primed
from tyndall.workflows.sp2.io import hk as housekeeping
from tyndall.workflows.sp2.io import sp2b
from tyndall.workflows.sp2.science import coatings, tallies
from tyndall.workflows.sp2.science.calibration import NOMINAL, NOMINAL_WARNING
from tyndall.workflows.sp2.science.chain import Chain

_MAX_BINS = 5 * 10**6
_COUNT_TOLERANCE = 0.1
_SOOT = ["soot", "internal", "mass_fg", "unweighed"]
_SUMS = [*_SOOT, "others", "scatterers", "seconds", "cm3", "particles", "saved"]
_SERIES = {
    "bc_mass_ng_per_m3": ("ng m-3", "refractory black carbon"),
    "bc_number_per_cm3": ("cm-3", "incandescent particles"),
    "scattering_number_per_cm3": ("cm-3", "pure scatterers"),
    "bc_number_fraction": ("1", "incandescent particles, of those and the pure scatterers"),
    "internal_fraction": ("1", "internally mixed particles, of the incandescent ones"),
    "coating_thickness_nm": ("nm", "mean over the window of core sizes, with negative values kept"),
    "coating_sized_fraction": ("1", "cores that LEO could size, of those in the window"),
    "coating_cores": ("1", "saved cores in the window"),
}


def report(
    files: Files,
    output: str | Path | None = None,
    *,
    plot: str | Path | None = None,
    hk: Files | None = None,
    bin_minutes: float = 10.0,
    utc_offset_h: float = 0.0,
    stp: bool = False,
    skipped: str | None = None,
    least_laser_v: float | None = None,
    coating_cores_nm: Sequence[float] | None = None,
    cluster: Cluster = None,
    progress: Progress = silent,
    **options: Any,
) -> xr.Dataset:
    """Concentrations by time and by hour of the day, and histograms of size and lag.

    Time counts as sampled while particles were being recorded, with the laser on and a valid flow. A bin without such
    time is missing. The mean coating is for the cores from `coating_core_min_nm` to `coating_core_max_nm`.

    Args:
        hk: housekeeping files. By default those beside the particle files are used.
        bin_minutes: it must divide an hour, or be a whole number of hours.
        utc_offset_h: of the local time for the diurnal cycles.
        stp: volumes at 273.15 K and 1013.25 hPa, and not as in the instrument.
        skipped: which particles "1 of Every" thins out. By default the housekeeping's particle count decides.
        least_laser_v: the laser is off below this reading. By default it is half of the highest steady reading.
        coating_cores_nm: the lowest and highest core diameter for the mean coating. By default they are 150 and 220,
            or higher if under 95% of those cores can be sized.
        options: those of `process`.
    """
    paths, bin_s = find_files(files, sp2b.NAMES), round(60 * bin_minutes, 6)
    if not 1 <= bin_s <= 31 * 86_400 or bin_s % 1 or (3600 % bin_s and bin_s % 3600):
        raise UserError(f"A bin of {bin_minutes:g} minutes must divide an hour into whole seconds, or be whole hours.")
    if skipped not in (None, "all", "scatterers") or not abs(utc_offset_h) <= 14:
        raise UserError('--skipped must be "all" or "scatterers", and --utc-offset-h within 14 hours.')
    if least_laser_v is not None and not np.isfinite(least_laser_v):
        raise UserError("--least-laser-v must be a number of volts.")
    windows = coatings.candidates(coating_cores_nm)
    hk_paths = find_files(hk, housekeeping.NAMES) if hk else None
    write.check_output(output, inputs=[*paths, *(hk_paths or [])])
    write.check_output(plot, write.PICTURES)
    step_s = float(np.gcd.reduce([int(bin_s), 3600, round(3600 * utc_offset_h)]))  # Local hours are whole steps too.
    chain = Chain(chain_settings(options))
    chain = primed(chain, paths) if len(paths) > 1 else chain
    work = partial(tallies.tally, chain, housekeeping.Sampling(hk_paths, stp, least_laser_v), windows, step_s)

    total, bins, spans = None, [], []
    notes: dict[str, None] = {}
    with spreading(cluster) as spread:
        for tally in read_each(work, paths, spread, progress):
            bins.append(_weighted(tally, windows))
            spans.append((*tally.span, tally.path))
            notes |= dict.fromkeys(tally.notes)
            if total is None:
                total = tally
            else:
                for name in ("sizes", "cores", "lags"):
                    getattr(total, name)[...] += getattr(tally, name)
                total.closure.counts += tally.closure.counts
    assert total is not None
    for before, after in pairwise(sorted(spans)):
        if after[0] < before[1] - 1 or after[0] == before[0]:
            raise UserError(f"{before[2]} and {after[2]} cover the same time, which would count twice. Leave one out.")
    sums = _thinning_undone(pd.concat(bins), skipped, notes).groupby(level=0).sum()
    window = coatings.choose(sums, windows)
    coating = _whole_coating(sums, window, notes)
    for note in [*notes, *[NOMINAL_WARNING] * (NOMINAL in total.calibration)]:
        warnings.warn(note, ResultWarning, stacklevel=2)

    first, last = min(span[0] for span in spans) // bin_s, max(span[1] for span in spans) // bin_s
    if last - first > _MAX_BINS:
        raise UserError(f"The files span over {_MAX_BINS:,} bins. Choose a longer --bin-minutes.")
    seconds, numbers = sums.index.to_numpy(float) * step_s, np.arange(first, last + 1)
    by_time = sums.groupby(seconds // bin_s).sum().reindex(numbers, fill_value=0)
    by_hour = sums.groupby((seconds + 3600 * utc_offset_h) // 3600 % 24).sum().reindex(np.arange(24.0), fill_value=0)
    dataset = _dataset(by_time, by_hour, total, bin_s, window).assign_attrs(
        tyndall_version=VERSION,
        calibration=total.calibration,
        volumes="at 273.15 K and 1013.25 hPa" if stp else "at the instrument's temperature and pressure",
        utc_offset_h=utc_offset_h,
        laser_on="from half of its highest steady power" if least_laser_v is None else f"from {least_laser_v:g} V",
        **chain.settings.model_dump(include={"profile", "leo_level", "m_core", "m_shell"}),
        **coating,
        **total.closure.figures(),
    )
    if output:
        write.write_dataset(dataset, output)
    if plot:
        from tyndall.workflows.sp2.plots import products_figure

        write.write_figure(products_figure(dataset), plot)
    return dataset


def _whole_coating(sums: pd.DataFrame, window: coatings.Window, notes: dict[str, None]) -> dict[str, Any]:
    """The coating of all bins together, as attributes. If too few cores are sized for a mean, `notes` says so."""
    whole = {name: values.item() for name, values in coatings.series(sums.sum().to_frame().T, window).items()}
    if whole["coating_cores"] and np.isnan(whole["coating_thickness_nm"]):
        note = (
            f"Only {whole['coating_sized_fraction']:.0%} of the cores of {window[0]:g} to {window[1]:g} nm could be "
            "sized, which is too few for a mean coating. The column reason of `tyndall sp2 process` says why."
        )
        notes[note] = None
    return {"coating_window_nm": list(window)} | {f"overall_{name}": value for name, value in whole.items()}


def describe_coating(figures: Any) -> str:
    """One line from the attributes of `report`."""
    low, high = figures["coating_window_nm"]
    cores = f"{figures['overall_coating_cores']:,.0f} cores of {low:g} to {high:g} nm"
    if figures["overall_coating_cores"]:
        cores += f", {figures['overall_coating_sized_fraction']:.0%} of them sized"
    if np.isnan(figures["overall_coating_thickness_nm"]):
        return f"Mean coating: none, from {cores}."
    return f"Mean coating: {figures['overall_coating_thickness_nm']:.1f} nm, on {cores}."


def _weighted(tally: tallies.Tally, windows: list[coatings.Window]) -> pd.DataFrame:
    bins = tally.bins.reindex(columns=[*_SUMS, *coatings.columns(windows)], fill_value=0.0).astype(float)
    setup = tally.setup
    saved, rate = bins["soot"] + bins["others"], setup.sample_rate_hz or np.inf
    lead_s = saved * setup.one_of_every * setup.pre_trigger / rate
    return bins.assign(saved=saved, lead_s=lead_s, n=setup.one_of_every)


def _thinning_undone(bins: pd.DataFrame, skipped: str | None, notes: dict[str, None]) -> pd.DataFrame:
    """Weight particles by n. The .ini does not say reliably whether incandescent ones were thinned out too."""
    n = bins.pop("n")
    weights = {"all": n, "scatterers": 1}

    def miscount(choice: str, rows: pd.Series) -> float:
        counted = bins["particles"][rows].sum()
        expected = (bins["soot"] * weights[choice] + bins["others"] * n)[rows].sum()
        return abs(counted / expected - 1) if counted and expected else np.nan

    if skipped is None and (n > 1).any():
        best, other = sorted(weights, key=lambda choice: miscount(choice, n > 1))
        if bins["soot"][n > 1].any() and not miscount(best, n > 1) < min(_COUNT_TOLERANCE, miscount(other, n > 1) / 3):
            raise UserError(
                f"One particle in {n.max():.0f} was saved, and the housekeeping does not show whether that spared "
                "the incandescent ones. Give --skipped all or --skipped scatterers."
            )
        skipped = best
    if (apart := miscount(skipped or "all", n > 0)) > _COUNT_TOLERANCE and bins["saved"].sum() > 100:
        note = f'The housekeeping counts {apart:.0%} more or fewer particles than the records. Check "1 of Every".'
        notes[note] = None
    bins[_SOOT] = bins[_SOOT].mul(weights[skipped or "all"], axis=0)
    bins[["others", "scatterers"]] = bins[["others", "scatterers"]].mul(n, axis=0)
    return bins


def _series(sums: pd.DataFrame, window: coatings.Window) -> dict[str, pd.Series]:
    sums = sums.where(sums["cm3"] > 0)
    return {
        "bc_mass_ng_per_m3": sums["mass_fg"] / sums["cm3"],
        "bc_number_per_cm3": sums["soot"] / sums["cm3"],
        "scattering_number_per_cm3": sums["scatterers"] / sums["cm3"],
        "bc_number_fraction": sums["soot"] / (sums["soot"] + sums["scatterers"]),
        "internal_fraction": sums["internal"] / sums["soot"],
        **coatings.series(sums, window),
    }


def _dataset(
    by_time: pd.DataFrame, by_hour: pd.DataFrame, total: tallies.Tally, bin_s: float, window: coatings.Window
) -> xr.Dataset:
    def described(dims: Any, values: Any, unit: str, meaning: str) -> tuple:
        return dims, np.asarray(values), {"units": unit, "long_name": meaning}

    def centres(name: str, edges: np.ndarray, unit: str) -> tuple:
        return described(name, ((edges[1:] + edges[:-1]) / 2).round(6), unit, "middle of the bin")

    variables = {name: described("time", values, *_SERIES[name]) for name, values in _series(by_time, window).items()}
    seconds = by_time["seconds"].where(by_time["seconds"] > 0)
    variables |= {
        "coating_core_min_nm": described("time", np.full(len(by_time), window[0]), "nm", "start of the window"),
        "coating_core_max_nm": described("time", np.full(len(by_time), window[1]), "nm", "end of the window"),
        "volume_cm3": described("time", by_time["cm3"], "cm3", "air sampled while particles were recorded"),
        "coverage": described(
            "time", by_time["seconds"] / bin_s, "1", "share of the bin with records, the laser on and a valid flow"
        ),
        "records": described("time", by_time["saved"], "1", "particles saved"),
        "unweighed_bc": described(
            "time", by_time["unweighed"], "1", "saturated or cut-off cores, whose mass is a lower bound"
        ),
        "dead_time_bias": described("time", -by_time["lead_s"] / seconds, "1", "relative, and not corrected for"),
        "calibration": ("time", np.full(len(by_time), total.calibration, object)),
        **{
            f"diurnal_{name}": described("hour", values, *_SERIES[name])
            for name, values in _series(by_hour, window).items()
        },
        "size_histogram": described(("core_diameter_nm", "diameter_nm"), total.sizes, "1", "saved particles"),
        "core_histogram": described("core_diameter_nm", total.cores, "1", "saved particles"),
        "lag_histogram": described("lag_us", total.lags, "1", "saved particles"),
    }
    coordinates = {
        "time": (
            "time",
            (by_time.index.to_numpy() * bin_s).astype("M8[s]").astype("M8[ns]"),
            {"long_name": "start of the bin, UTC"},
        ),
        "hour": described("hour", np.arange(24), "1", "start of the local hour"),
        "core_diameter_nm": centres("core_diameter_nm", tallies.CORE_EDGES_NM, "nm"),
        "diameter_nm": centres("diameter_nm", tallies.DIAMETER_EDGES_NM, "nm"),
        "lag_us": centres("lag_us", tallies.LAG_EDGES_US, "us"),
    }
    return xr.Dataset(variables, coordinates)
