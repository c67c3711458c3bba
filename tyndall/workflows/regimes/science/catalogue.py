"""A set of regimes: a table with a row each, which also holds all that is needed to assign new retrievals.

A regime's centroid is the mean of its features. The `scale_*` columns name the features, and standardise them.
"""

from pathlib import Path
from typing import TypeAlias

import pandas as pd
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.io.table import read_whole
from tyndall.surrogates.kmeans import nearest
from tyndall.workflows.regimes.io.aeronet import QUANTITIES
from tyndall.workflows.regimes.io.grids import raise_if_the_machine_failed
from tyndall.workflows.regimes.science.screening import GROUPS, screen

PROPERTIES = [name for group in GROUPS.values() for name in group] + [
    name for name in QUANTITIES if name.startswith("wavelength")
]
Regimes: TypeAlias = str | Path | pd.DataFrame
"""The output of `regimes cluster`, or the model folder of a job."""

FILE = "regimes.csv"


def describe(means: pd.Series) -> str:
    """A plain name for a regime, from its Angstrom exponent, depolarisation, albedo and real index."""
    angstrom, ssa, depolarisation = means["angstrom"], means["ssa_440"], means["depolarisation_1020"]
    if pd.isna(angstrom := means["sun_angstrom"] if pd.isna(angstrom) else angstrom):
        return "aerosol"
    if angstrom < 0.8:
        if depolarisation < 0.1:
            return "coarse spherical"
        if pd.isna(ssa) and pd.isna(depolarisation):
            return "coarse"
        return "pure dust" if depolarisation >= 0.27 or (pd.isna(depolarisation) and angstrom < 0.38) else "mixed dust"
    if angstrom < 1.1 or depolarisation > 0.12:
        return "fine and coarse mixture"
    if ssa < 0.89:
        return "strongly absorbing"
    if ssa < 0.945:
        return "smoke" if means["real_index_440"] >= 1.47 else "moderately absorbing fine"
    return "fine" if pd.isna(ssa) else "weakly absorbing fine"


def summarised(kept: pd.DataFrame, labels: pd.Series, scale: pd.Series, rules: dict[str, float]) -> pd.DataFrame:
    """The regimes, numbered from 1 by rising Angstrom exponent."""
    groups = kept[PROPERTIES].groupby(labels)
    means = groups.mean().sort_values(["angstrom", "sun_angstrom", *scale.index])
    names = means.apply(describe, axis=1)
    names = names.where(~names.duplicated(keep=False), names + " " + (names.groupby(names).cumcount() + 1).astype(str))
    parts = [
        pd.DataFrame({"name": names, "count": groups.size(), "share": groups.size() / len(kept)}),
        means[["angstrom", *means.columns.drop("angstrom")]],
        groups.std()
        .add_suffix("_std")
        .drop(columns=[f"{name}_std" for name in PROPERTIES if name.startswith("wavelength")]),
        pd.DataFrame({**scale.add_prefix("scale_"), **rules}, means.index),
    ]
    table = pd.concat(parts, axis=1).loc[means.index].dropna(axis=1, how="all")
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="regime"))


def _file_of(source: str | Path) -> Path:
    if (Path(source) / FILE).is_file():
        return Path(source) / FILE
    return Path(source)


def input_files(source: Regimes) -> list[Path]:
    """What an output must not replace."""
    if isinstance(source, pd.DataFrame):
        return []
    return [_file_of(source)]


def load_regimes(source: Regimes) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    path = _file_of(source)
    if path.suffix.lower() in (".nc", ".zarr") and path.exists():
        try:
            with xr.open_dataset(path, engine="zarr" if path.is_dir() else "netcdf4") as stored:
                table = stored.to_dataframe().reset_index() if list(stored.sizes) == ["regime"] else pd.DataFrame()
        except (OSError, ValueError) as error:
            raise_if_the_machine_failed(error, path)
            table = pd.DataFrame()
    else:
        table = read_whole(path, _numeric).rename(columns=str.lower)
    features = features_of(table)
    needed = [
        "regime",
        "name",
        "keep_level15",
        "max_imaginary_index",
        *features,
        *(f"scale_{name}" for name in features),
    ]
    if (
        not features
        or set(needed) - set(table)
        or table[needed].isna().any(axis=None)
        or (table.filter(like="scale_") <= 0).any(axis=None)
    ):
        raise UserError(f"{source} is not a whole table of regimes. `tyndall regimes cluster` writes one.")
    if sorted(table["regime"]) != list(range(1, len(table) + 1)):
        raise UserError(f"{source}: the regimes must be numbered from 1, each once.")
    return table.astype({"regime": int, "name": str}).set_index("regime").sort_index()


def _numeric(heading: str) -> str | None:
    name = heading.lower()
    known = name.removeprefix("scale_").removesuffix("_std") in QUANTITIES
    return name if known or name in ("regime", "count", "share", "keep_level15", "max_imaginary_index") else None


def features_of(regimes: pd.DataFrame) -> list[str]:
    return [name.removeprefix("scale_") for name in regimes if name.startswith("scale_")]


def assigned(table: pd.DataFrame, regimes: pd.DataFrame) -> pd.DataFrame:
    """Each retrieval's `regime`, and its `distance` in deviations. Regime 0 has the `reason` why it is left out."""
    features, first = features_of(regimes), regimes.iloc[0]
    reason = screen(table, features, bool(first["keep_level15"]), first["max_imaginary_index"])
    centres, scale = regimes[features].to_numpy(), first.filter(like="scale_").to_numpy(float)
    middle = centres.mean(axis=0)
    labels, distance = nearest(
        (table.loc[reason == "", features].to_numpy() - middle) / scale, (centres - middle) / scale
    )
    found = pd.DataFrame({"regime": labels + 1, "distance": distance}, table.index[reason == ""]).reindex(table.index)
    return found.assign(regime=found["regime"].fillna(0).astype(int), reason=reason)
