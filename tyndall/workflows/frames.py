"""Tables with named columns and any number of rows, read and written a slice at a time."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from tyndall.core.atomic import replacing
from tyndall.core.errors import UserError
from tyndall.workflows.outputs import FORMULA, check_output
from tyndall.workflows.text import decoded

ROWS = 2**16
_HEAD_BYTES = 2**16
_SPARE = "\0spare"

Naming = Callable[[str], str | None]
"""The proper name of a numeric column, from its heading. None marks another column, which is kept as text."""


def _layout(path: Path, naming: Naming) -> tuple[str, str, int, list[str]]:
    """The encoding, the separator, and the header's line and cells."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    if len(head) == _HEAD_BYTES:  # End on a whole character, in UTF-16 too.
        head = head[: head.rfind(b"\n") + 1].ljust(head.rfind(b"\n") // 2 * 2 + 2, b"\0")
    text = decoded(head, path)
    candidates = [
        (sum(naming(cell) is not None for cell in cells), -number, separator, cells)
        for number, line in enumerate(str(text).replace("\0", "").splitlines()[:50], start=1)
        for separator in (",", ";", "\t", "|", " ")
        for cells in [line.split() if separator == " " else next(csv.reader([line], delimiter=separator), [])]
    ]
    known, number, separator, cells = max(candidates, key=lambda each: each[:2], default=(0, 0, "", []))
    if not known:
        raise UserError(f"{path} has no header with the names of its columns.")
    return text.encoding, r"\s+" if separator == " " else separator, -number, [cell.strip() for cell in cells]


def read_slices(path: Path, naming: Naming) -> Iterator[pd.DataFrame]:
    """Slices whose index is the line in the file. An empty numeric cell is NaN, and empty rows are left out."""
    encoding, separator, line, cells = _layout(path, naming)
    names = [naming(cell) or cell or f"{_SPARE}{i}" for i, cell in enumerate(cells)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"{path} has two columns of {twice[0]}. Keep one.")
    numeric, found = [name for cell in cells if (name := naming(cell))], False
    options = {"sep": separator, "header": None, "skip_blank_lines": False, "keep_default_na": False, "na_values": [""]}
    text = {name: str for name in [*names, _SPARE] if name not in numeric}
    try:
        with pd.read_csv(
            path,
            names=[*names, _SPARE],
            dtype=text,
            encoding=encoding,
            skiprows=line,
            chunksize=ROWS,
            low_memory=False,
            skipinitialspace=True,
            **options,
        ) as reader:
            for frame in reader:
                if not isinstance(frame.index, pd.RangeIndex) or frame[_SPARE].notna().any():
                    at = line + 1 + (frame[_SPARE].first_valid_index() if isinstance(frame.index, pd.RangeIndex) else 0)
                    raise UserError(f"{path}, line {at}: there are more values than the header has names.")
                frame = frame.set_axis(frame.index + line + 1).dropna(how="all")
                frame = frame.drop(columns=[name for name in frame if name.startswith(_SPARE)])
                if len(frame):
                    found = True
                    yield frame.assign(**_numbers(path, frame[numeric]))
    except (pd.errors.ParserError, UnicodeError) as error:
        raise UserError(f"{path} is not a whole CSV table in one encoding: {str(error).strip()}") from None
    if not found:
        raise UserError(f"{path} has no rows below its header.")


def _numbers(path: Path, frame: pd.DataFrame) -> dict[str, pd.Series]:
    text = frame.select_dtypes(exclude="number").astype("str").apply(lambda column: column.str.strip())
    typed = text.stack().dropna().astype("str")
    commas = typed[typed.str.fullmatch(r"[+-]?\d*,\d+([eE][+-]?\d+)?")]
    if len(commas):
        points = (frame.select_dtypes("number") % 1 > 0).any(axis=None) or typed.str.contains(".", regex=False).any()
        if points or commas.str.fullmatch(r"[1-9]\d{0,2},\d{3}").all():
            (line, name), cell = next(iter(commas.items()))
            raise UserError(
                f'{path}, line {line}: {name} is "{cell}". Use one decimal mark, and no thousands separator.'
            )
    columns = {}
    for name, cells in frame.items():
        cells = text[name].replace("", np.nan) if name in text else cells
        values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce") if name in text else cells
        if (wrong := cells.notna() & ~np.isfinite(values.astype(float))).any():
            line = wrong.idxmax()
            raise UserError(f'{path}, line {line}: {name} is "{cells[line]}", which is not a finite number.')
        columns[str(name)] = values.astype(float)
    return columns


def write_slices(
    slices: Iterable[pd.DataFrame], path: Path, units: Mapping[str, str], attributes: Mapping[str, str]
) -> None:
    """Write .csv, .nc or .zarr, whole or not at all. In the last two, a / in a name becomes _per_."""
    check_output(path)
    rest = iter(slices)
    first = next(rest)

    def labelled(frame: pd.DataFrame) -> xr.Dataset:
        columns = {
            re.sub(r"[^\w.+-]", "_", str(name).replace("/", "_per_")): (
                "row",
                values.to_numpy() if values.dtype.kind in "fbi" else values.fillna("").to_numpy(object),
                {"units": units[name]} if name in units else {},
            )
            for name, values in frame.items()
        }
        return xr.Dataset(columns, attrs=dict(attributes))

    if path.suffix.lower() == ".zarr":
        from tyndall.hpc import store

        store.write_dataset(labelled(first), path, map(labelled, rest))
        return
    with replacing(path) as draft:
        if path.suffix.lower() == ".csv":
            _write_csv(chain([first], rest), draft)
        else:
            _write_netcdf(labelled(first), map(labelled, rest), draft)


def _write_netcdf(first: xr.Dataset, rest: Iterable[xr.Dataset], path: Path) -> None:
    import netCDF4

    chunks = {name: {"chunksizes": (first.sizes["row"],)} for name in first}
    first.to_netcdf(path, engine="netcdf4", unlimited_dims=["row"], encoding=chunks)
    with netCDF4.Dataset(path, "a") as file:
        for variable in file.variables.values():
            variable.set_var_chunk_cache(size=2**20)  # By default each column would keep 16 MB.
        for part in rest:
            start = len(file.dimensions["row"])
            for name, values in part.items():
                file[str(name)][start : start + len(values)] = (
                    values.to_numpy().view(np.int8) if values.dtype == bool else values.to_numpy()
                )


def _write_csv(slices: Iterable[pd.DataFrame], path: Path) -> None:
    """Arrow formats numbers twenty times as fast as pandas."""
    import pyarrow as pa
    import pyarrow.csv

    def column(values: pd.Series) -> pa.Array:
        if values.dtype.kind == "f":
            with np.errstate(all="ignore"):  # Ten significant digits.
                power = 10.0 ** np.clip(9 - np.floor(np.log10(abs(values.to_numpy()))), 0, 40)
                return pa.array(np.round(values.to_numpy() * power) / power, from_pandas=True)
        return pa.array(
            values if values.dtype.kind in "bi" else values.astype("str").replace(FORMULA, "'", regex=True),
            from_pandas=True,
        )

    with path.open("wb") as file:
        for frame in slices:
            if not file.tell():
                file.write(
                    pd.DataFrame([frame.columns])
                    .replace(FORMULA, "'", regex=True)
                    .to_csv(header=False, index=False)
                    .encode()
                )
            table = pa.table([column(values) for _, values in frame.items()], names=list(frame.columns))
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))
