"""Pairing each retrieval with the fields at its place and time. A task reads only the cells that it needs."""

import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tyndall.core import digest
from tyndall.core.atomic import replacing
from tyndall.core.errors import UserError
from tyndall.core.progress import Progress, silent
from tyndall.io.find import read_each
from tyndall.workflows.jobs.spread import Spread
from tyndall.workflows.regimes.io import grids
from tyndall.workflows.regimes.io.series import read_series
from tyndall.workflows.regimes.science import variables

OUTSIDE, NO_TIME = "the site is outside the fields", "no fields at that time"
_DAY = pd.Timedelta(days=1)
_SUN_UP = np.sin(np.radians(10.0))  # AERONET retrieves nothing from a lower sun.
_LEAST_DAYTIME = 0.75


class _Extract(NamedTuple):
    """One file's `values` by request and stamp, its own `stamps`, and the places that it `covers`."""

    values: pd.DataFrame
    stamps: NDArray
    covers: NDArray


def is_daytime(time: NDArray, latitude: NDArray, longitude: NDArray) -> NDArray[np.bool_]:
    """Within a degree or so of the sun's true elevation."""
    days = (time - time.astype("M8[Y]")) / np.timedelta64(1, "D")
    declination, latitude = np.radians(-23.44) * np.cos(2 * np.pi * (days + 10) / 365.25), np.radians(latitude)
    hour_angle = 2 * np.pi * (days - 0.5) + np.radians(longitude)
    return (
        np.sin(latitude) * np.sin(declination) + np.cos(latitude) * np.cos(declination) * np.cos(hour_angle) > _SUN_UP
    )


def _candidates(requests: pd.DataFrame, stamps: NDArray) -> tuple[NDArray, NDArray]:
    """Pairs of a request's label and a place in the sorted `stamps`: near its time, or in its day if it is daily."""
    first = requests["time"].dt.floor("D").where(requests["daily"], requests["time"] - grids.LONGEST_STEP / 2)
    last = (first + _DAY - pd.Timedelta(1)).where(requests["daily"], first + grids.LONGEST_STEP)
    starts, stops = stamps.searchsorted(first.to_numpy()), stamps.searchsorted(last.to_numpy(), side="right")
    counts = stops - starts
    return requests.index.to_numpy().repeat(counts), np.arange(counts.sum()) + (stops - counts.cumsum()).repeat(counts)


def _from_grid(requests: pd.DataFrame, places: pd.DataFrame, names: list[str], path: Path) -> _Extract:
    with grids.open_fields(path) as fields:
        if not (held := [name for name in names if name in fields]):
            raise UserError(
                f"{path} has none of {', '.join(names)}. It has {', '.join(map(str, fields)) or 'no fields'}."
            )
        rows = grids.cell_of(fields["lat"].to_numpy(), places["latitude"].to_numpy(), None, 0.5)
        columns = grids.cell_of(fields["lon"].to_numpy(), places["longitude"].to_numpy(), 360.0, 0.625)
        covers, order = (rows >= 0) & (columns >= 0), np.argsort(fields["time"].to_numpy())
        stamps = fields["time"].to_numpy()[order]
        request, index = _candidates(requests[covers[requests["place"]]], stamps)
        place, values = requests["place"].to_numpy()[request], np.empty((len(held), len(request)), np.float32)
        cells = pd.Series(index).groupby([rows[place], columns[place]]).indices
        for name, column_of_values in zip(held, values, strict=True):
            for (row, column), members in cells.items():
                steps = order[index[members]]
                series = grids.load(fields.variables[name][steps.min() : steps.max() + 1, row, column], path)
                column_of_values[members] = series[steps - steps.min()]
    return _Extract(
        pd.DataFrame({"request": request, "stamp": stamps[index], **dict(zip(held, values, strict=True))}),
        stamps,
        covers,
    )


def _from_series(requests: pd.DataFrame, places: pd.DataFrame, names: list[str], path: Path) -> _Extract:
    table, sites = read_series(path, names).sort_values("time"), places["site"].str.lower()
    if "site" in table:
        parts = [(sites == site, part) for site, part in table.groupby(table["site"].str.strip().str.lower())]
    elif named := [site for site in sites if re.search(rf"(?<![a-z]){re.escape(site)}(?![a-z])", path.name.lower())]:
        parts = [(sites == max(named, key=len), table)]
    elif len(table.attrs) == 2:
        near = (abs(places["latitude"] - table.attrs["lat"]) <= 0.25) & (
            abs(places["longitude"] - table.attrs["lon"]) <= 0.3125
        )
        parts = [(near, table)]
    else:
        raise UserError(
            f"{path} does not say which AERONET site it is for. Put the site in its name, or in a column site."
        )
    pieces, covers = [table[:0].assign(request=0)], np.zeros(len(places), bool)
    for here, part in parts:
        request, index = _candidates(requests[here.to_numpy()[requests["place"]]], part["time"].to_numpy())
        pieces.append(part.iloc[index].assign(request=request))
        covers |= here.to_numpy()
    values = pd.concat(pieces).rename(columns={"time": "stamp"}).drop(columns="site", errors="ignore")
    return _Extract(values, table["time"].unique().to_numpy(), covers)


def _extract(requests: pd.DataFrame, places: pd.DataFrame, names: list[str], kept: Path | None, path: Path) -> _Extract:
    """A result is `kept` on disk, so that a run which is cut short goes on where it was."""
    status = path.stat()
    store = kept and kept / f"{digest.of_value([str(path), status.st_size, status.st_mtime_ns])}.npz"
    if store and store.exists():
        with np.load(store) as arrays:
            return _Extract(pd.DataFrame(arrays["values"]), arrays["stamps"], arrays["covers"])
    found = (_from_grid if re.search(grids.NAMES, path.name, re.IGNORECASE) else _from_series)(
        requests, places, names, path
    )
    if store:
        with replacing(store) as draft, draft.open("wb") as file:
            np.savez(file, values=found.values.to_records(index=False), stamps=found.stamps, covers=found.covers)
    return found


def collocate(
    retrievals: pd.DataFrame,
    paths: list[Path],
    recipe: variables.Sums,
    spread: Spread = map,
    progress: Progress = silent,
    scratch: Path | None = None,
) -> pd.DataFrame:
    """The fields for each retrieval, or else the `gap` that says why not.

    A stamp is the middle of its step. A retrieval gets the step that holds it, and a daily mean gets the mean over
    the daytime steps of its UTC date.
    """
    names = variables.sources(recipe)
    requests = retrievals[["site", "latitude", "longitude", "time", "daily"]].reset_index(drop=True)
    by_place = requests.groupby(["site", "latitude", "longitude"])
    places, requests["place"] = by_place.size().reset_index(), by_place.ngroup()
    if scratch:
        scratch /= digest.of_value([names, int(pd.util.hash_pandas_object(requests).sum())])
        scratch.mkdir(parents=True, exist_ok=True)
    work = partial(_extract, requests[["time", "daily", "place"]], places, names, scratch)
    extracts = list(read_each(work, grids.by_stream(paths), spread, progress))
    values = pd.concat([extract.values for extract in extracts], ignore_index=True)
    if lacking := [name for name in names if name not in values]:
        raise UserError(
            f"No file of the fields has {lacking[0]}. Download it, or map another name to it in `variables`."
        )
    stamps = pd.DatetimeIndex(np.concatenate([extract.stamps for extract in extracts]))
    if (step := grids.time_step(stamps)) > grids.LONGEST_STEP:
        raise UserError(f"The fields are {step} apart. Matching a retrieval needs steps of six hours or less.")

    values = values.groupby(["request", "stamp"], as_index=False).last().dropna()
    asked = requests.iloc[values["request"]].set_axis(values.index)
    sunlit = is_daytime(values["stamp"].to_numpy(), asked["latitude"].to_numpy(), asked["longitude"].to_numpy())
    holds = (asked["time"] - values["stamp"]).between(-step / 2, step / 2, inclusive="left")
    matched = values[np.where(asked["daily"], sunlit, holds)].groupby("request")[names]
    means, counts = matched.mean().reindex(requests.index), matched.size().reindex(requests.index, fill_value=0)

    daily = requests[requests["daily"]]
    offsets = pd.timedelta_range(
        (stamps[0] - stamps[0].floor("D")) % step, _DAY - pd.Timedelta(1), freq=step
    ).to_numpy()
    due = is_daytime(
        daily["time"].dt.floor("D").to_numpy()[:, None] + offsets,
        daily[["latitude"]].to_numpy(),
        daily[["longitude"]].to_numpy(),
    )
    means.loc[daily.index[counts[daily.index] < _LEAST_DAYTIME * due.sum(axis=1)]] = np.nan
    found = pd.DataFrame({name: variables.added(terms, means) for name, terms in recipe.items()})
    covered = np.any([extract.covers for extract in extracts], axis=0)[requests["place"]]
    return found.assign(gap=np.where(found.notna().all(axis=1), "", np.where(covered, NO_TIME, OUTSIDE))).set_axis(
        retrievals.index
    )
