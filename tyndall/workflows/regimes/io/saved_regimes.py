"""Reading back a table of regimes, as `regimes cluster` or a job wrote it."""

from pathlib import Path
from typing import TypeAlias

import pandas as pd
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.io.table import read_whole
from tyndall.workflows.regimes.io.grids import raise_if_the_machine_failed
from tyndall.workflows.regimes.io.units import fits_quantity
from tyndall.workflows.regimes.science.catalogue import features_of
from tyndall.workflows.regimes.science.quantities import QUANTITIES

Regimes: TypeAlias = str | Path | pd.DataFrame
"""The output of `regimes cluster`, or the model folder of a job."""

REGIMES_FILE = "regimes.csv"
"""The table's name in a job's model folder."""

_SCREENING_COLUMNS = ("keep_level15", "max_imaginary_index")
_OPTIONAL_COLUMNS = ("count", "share", "keep_hazy_level15")


def load_regimes(source: Regimes) -> pd.DataFrame:
    """The table, indexed by the regimes' numbers. One that is not whole is refused."""
    if isinstance(source, pd.DataFrame):
        return source
    path = _table_file(source)
    if path.suffix.lower() in (".nc", ".zarr") and path.exists():
        table = _read_dataset(path)
    else:
        table = read_whole(path, _numeric_column, unit_fits=_unit_fits).rename(columns=str.lower)

    if not _is_whole(table):
        remedy = "`tyndall regimes cluster` writes one."
        raise UserError(f"{source} is not a whole table of regimes. {remedy}")
    if sorted(table["regime"]) != list(range(1, len(table) + 1)):
        raise UserError(f"{source}: the regimes must be numbered from 1, each once.")
    return table.astype({"regime": int, "name": str}).set_index("regime").sort_index()


def input_files(source: Regimes) -> list[Path]:
    """What an output must not replace."""
    if isinstance(source, pd.DataFrame):
        return []
    return [_table_file(source)]


def _table_file(source: str | Path) -> Path:
    in_model_folder = Path(source) / REGIMES_FILE
    if in_model_folder.is_file():
        return in_model_folder
    return Path(source)


def _read_dataset(path: Path) -> pd.DataFrame:
    """The table in a .nc or .zarr file, which is empty if the file holds something else."""
    engine = "zarr" if path.is_dir() else "netcdf4"
    try:
        with xr.open_dataset(path, engine=engine) as stored:
            if list(stored.sizes) == ["regime"]:
                return stored.to_dataframe().reset_index()
    except (OSError, ValueError) as error:
        raise_if_the_machine_failed(error, path)
    return pd.DataFrame()


def _numeric_column(heading: str) -> str | None:
    name = heading.lower()
    if _quantity_of(name) in QUANTITIES or name in ("regime", *_SCREENING_COLUMNS, *_OPTIONAL_COLUMNS):
        return name
    return None


def _quantity_of(name: str) -> str:
    return name.removeprefix("scale_").removesuffix("_std")


def _unit_fits(name: str, unit: str) -> bool:
    return fits_quantity(_quantity_of(name), unit)


def _is_whole(table: pd.DataFrame) -> bool:
    features = features_of(table)
    scales = [f"scale_{name}" for name in features]
    needed = ["regime", "name", *_SCREENING_COLUMNS, *features, *scales]
    if not features or not set(needed) <= set(table):
        return False
    return table[needed].notna().all(axis=None) and (table[scales] > 0).all(axis=None)
