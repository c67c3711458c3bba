"""Rows of a CSV file. Arrow formats numbers twenty times as fast as pandas."""

import re
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

SIGNIFICANT_DIGITS = 10
_MOST_DECIMALS = 40
_FORMULA_START = r"^(?=[=+@\t\r-])(?![+-]?[\d.]+$)"
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def append_csv(frame: pd.DataFrame, file: IO[bytes], *, quote_all_text: bool = True) -> None:
    """Add rows, under a header if the file is empty. Text that a spreadsheet would run as a formula gets a leading '.

    Without `quote_all_text`, text is quoted only if some of it must be.
    """
    if file.tell() == 0:
        header = _inert(pd.Series(frame.columns)).to_frame().T
        file.write(header.to_csv(header=False, index=False).encode())
    columns = [_as_arrow(values) for _, values in frame.items()]
    quoting = "needed"  # By which Arrow means all text.
    if not quote_all_text and not any(map(_needs_quotes, columns)):
        quoting = "none"
    table = pa.table(columns, names=[str(name) for name in frame.columns])
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting))


def _as_arrow(values: pd.Series) -> pa.Array:
    if isinstance(values.dtype, pd.CategoricalDtype):
        categories = _as_arrow(values.cat.categories.to_series())
        codes = values.cat.codes.to_numpy()
        return categories.take(pa.array(codes, mask=codes < 0))
    if values.dtype == np.float64:
        return pa.array(_rounded(values.to_numpy()), from_pandas=True)
    if values.dtype.kind in "fbiuM":
        return pa.array(values, from_pandas=True)
    return pa.array(_inert(values), from_pandas=True)


def _rounded(values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):  # Zeros and NaN have no magnitude.
        magnitude = np.floor(np.log10(abs(values)))
        scale = 10.0 ** np.clip(SIGNIFICANT_DIGITS - 1 - magnitude, 0, _MOST_DECIMALS)
        return np.round(values * scale) / scale


def _inert(values: pd.Series) -> pd.Series:
    """As text that no spreadsheet runs. Missing cells stay missing."""
    text = values.astype("str").replace(_FORMULA_START, "'", regex=True)
    return text.where(values.notna())


def _needs_quotes(column: pa.Array) -> bool:
    if not pa.types.is_string(column.type) and not pa.types.is_large_string(column.type):
        return False
    return any(_NEEDS_QUOTES.search(text) for text in column.drop_null().unique().to_pylist())
