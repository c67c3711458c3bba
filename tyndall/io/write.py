"""Result files. The suffix picks the format, and a file appears whole or not at all.

Each format's library is imported when that format is written.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tyndall.core.atomic import check_reachable, replacing
from tyndall.core.errors import UserError
from tyndall.io.containers import on_disk
from tyndall.io.destination import check_replaceable

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

DATA = (".csv", ".nc", ".zarr")
PICTURES = (".png", ".svg", ".pdf")
_ZARR_ROWS = 2**17
_DOTS_PER_INCH = 130


def check_output(path: str | Path | None, suffixes: tuple[str, ...] = DATA, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that cannot be written, or whose content would be a loss. Call this before long work."""
    if path is None:
        return
    path = Path(path)
    if path.suffix.lower() not in suffixes:
        raise UserError(f"{path}: the name must end in {_one_of(suffixes)}.")
    check_reachable(path)
    if not path.parent.is_dir():
        raise UserError(f"{path}: there is no folder {path.parent}. Make it first.")
    sources = (on_disk(Path(source)) for source in inputs)
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise UserError(f"{path} is one of the inputs. Choose another name.")
    check_replaceable(path)


def _one_of(words: tuple[str, ...]) -> str:
    *others, last = words
    if not others:
        return last
    return f"{', '.join(others)} or {last}"


def write_dataset(dataset: xr.Dataset, path: str | Path) -> None:
    """Write .nc, .zarr or .csv. A CSV file holds the variables that run along the first dimension alone."""
    path = Path(path)
    check_output(path)
    if path.suffix.lower() == ".zarr":
        _write_zarr(iter([dataset]), path, along="row")
    elif path.suffix.lower() == ".nc":
        with replacing(path) as draft:
            dataset.to_netcdf(draft, engine="netcdf4")
    else:
        further_dimensions = list(dataset.sizes)[1:]
        write_table(dataset.drop_dims(further_dimensions).to_dataframe(), path)


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write a .csv file for people to read: the index first, dates without a needless time, and no needless quotes."""
    from tyndall.io.csv_rows import append_csv

    check_output(path, (".csv",))
    table = table.reset_index()
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind in "bM":
            values = table.iloc[:, position]
            table.isetitem(position, values.astype("str").where(values.notna()))
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        append_csv(table, file, quote_all_text=False)


def write_slices(
    slices: Iterable[pd.DataFrame], path: Path, units: Mapping[str, str], attributes: Mapping[str, Any]
) -> None:
    """Write a table of any number of rows to .csv, .nc or .zarr. In the last two, a / in a name becomes _per_.

    `attributes` are stored as they stand once the slices have ended.
    """
    check_output(path)
    if path.suffix.lower() == ".zarr":
        from tyndall.io.variables import as_dataset

        parts = (as_dataset(frame, units, attributes) for frame in _joined(slices))
        _write_zarr(parts, path, along="row")
    elif path.suffix.lower() == ".nc":
        from tyndall.io import netcdf

        with replacing(path) as draft:
            netcdf.write_frames(iter(slices), draft, units, attributes)
    else:
        from tyndall.io.csv_rows import append_csv

        with replacing(path) as draft, draft.open("wb") as file:
            for frame in slices:
                append_csv(frame, file)


def write_parts(parts: Iterator[xr.Dataset], path: Path, along: str) -> None:
    """Write .nc or .zarr from datasets of numbers that follow each other `along` their variables' first dimension."""
    check_output(path, (".nc", ".zarr"))
    if path.suffix.lower() == ".zarr":
        _write_zarr(parts, path, along)
        return
    from tyndall.io import netcdf

    with replacing(path) as draft:
        netcdf.write_datasets(parts, draft, along)


def write_figure(figure: Figure, path: str | Path) -> None:
    """Write .png, .svg or .pdf."""
    path = Path(path)
    check_output(path, PICTURES)
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=_DOTS_PER_INCH)


def _write_zarr(parts: Iterator[xr.Dataset], path: Path, along: str) -> None:
    from tyndall.hpc import store

    store.write_zarr(next(parts), path, parts, along)


def _joined(slices: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Fewer and larger slices, since each costs Zarr a tenth of a second. The last comes once all are read."""
    waiting: list[pd.DataFrame] = []
    for frame in slices:
        if sum(map(len, waiting)) >= _ZARR_ROWS:
            yield pd.concat(waiting)
            waiting = []
        waiting.append(frame)
    yield pd.concat(waiting)
