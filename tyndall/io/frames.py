"""Tables with named columns and any number of rows, read a slice at a time."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.text import decoded, opened

ROWS = 2**16
MAX_COLUMNS, MAX_VALUES = 5000, 10**8
_HEAD_BYTES, _HEAD_LINES = 2**16, 50
_SLICE_VALUES = 2**23
_SPARE = "\0spare"
_MARKED_GAPS = ["nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A"]

Naming = Callable[[str], str | None]
"""The proper name of a column, from its heading, or None for a column of another kind."""


class NoHeaderError(UserError):
    """No line of a file names a known column."""


@dataclass(frozen=True)
class Header:
    """`line` counts from 1, and `above` is the text before it."""

    encoding: str
    separator: str
    line: int
    cells: list[str]
    above: str


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    try:
        cells = line.split() if separator == " " else next(csv.reader([line], delimiter=separator), [])
    except csv.Error:  # A cell of over 128 kB.
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def find_header(path: Path, naming: Naming) -> Header:
    """The first line with the most known headings."""
    with opened(path) as file:
        head = file.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:  # End on a whole character, in UTF-16 too.
        head = head[: head.rfind(b"\n") + 1].ljust(head.rfind(b"\n") // 2 * 2 + 2, b"\0")
    text = decoded(head, path)
    lines = re.split(r"\r\n|\r|\n", str(text).replace("\0", ""))[:_HEAD_LINES]
    candidates = [
        (sum(naming(cell) is not None for cell in cells), -number, separator, cells)
        for number, line in enumerate(lines, start=1)
        for separator in (",", ";", "\t", "|", " ")
        if separator in line or separator == ","
        for cells in [split_line(line, separator)]
    ]
    known, number, separator, cells = max(candidates, key=lambda each: each[:2], default=(0, 0, "", []))
    if not known:
        raise NoHeaderError(f"{path} has no header with the names of its columns.")
    if len(cells) > MAX_COLUMNS:
        raise UserError(f"{path} is over the limit of {MAX_COLUMNS:,} columns.")
    return Header(text.encoding, separator, -number, cells, "\n".join(lines[: -number - 1]))


def read_slices(
    path: Path,
    naming: Naming,
    *,
    words: Naming | None = None,
    gaps: Literal["empty", "marked", "any"] = "empty",
    header: Header | None = None,
) -> Iterator[pd.DataFrame]:
    """Slices whose index is the line in the file. Empty rows are left out.

    Args:
        path: the file.
        header: its header, if that has been found already.
        naming: names the numeric columns.
        words: names the text columns to read. Without it, all other columns are kept as text.
        gaps: which numeric cells are NaN: empty ones, also those marked as "NaN" or "N/A", or any that is no number.
    """
    header = header or find_header(path, naming)
    numeric = [name for cell in header.cells if (name := naming(cell))]
    names = [naming(cell) or (words(cell) if words else cell) or f"{_SPARE}{i}" for i, cell in enumerate(header.cells)]
    if len(set(names)) < len(names):
        raise UserError(f"{path} has two columns of {next(name for name in names if names.count(name) > 1)}. Keep one.")
    wanted, found = [name for name in names if not name.startswith(_SPARE)], False
    options = {
        "sep": r"\s+" if header.separator == " " else header.separator,
        "names": names if words else [*names, _SPARE],
        "dtype": {name: str for name in [*names, _SPARE] if name not in numeric},
        "na_values": [""] + _MARKED_GAPS * (gaps != "empty"),
        "encoding_errors": "replace" if words else "strict",
    } | ({"usecols": wanted, "index_col": False} if words else {})
    plain = {
        "header": None,
        "skip_blank_lines": False,
        "keep_default_na": False,
        "low_memory": False,
        "skipinitialspace": True,
    }
    try:
        with (
            opened(path) as file,
            pd.read_csv(
                file,
                encoding=header.encoding,
                skiprows=header.line,
                chunksize=min(ROWS, _SLICE_VALUES // len(names)),
                **plain,
                **options,
            ) as reader,
        ):
            for frame in reader:
                if not words and (not isinstance(frame.index, pd.RangeIndex) or frame[_SPARE].notna().any()):
                    at = frame[_SPARE].first_valid_index() if isinstance(frame.index, pd.RangeIndex) else 0
                    raise UserError(
                        f"{path}, line {header.line + 1 + at}: there are more values than the header has names."
                    )
                frame = frame[wanted].set_axis(frame.index + header.line + 1).dropna(how="all")
                if len(frame):
                    found = True
                    numbers = numbers_in(frame[numeric], path, lenient=gaps == "any")
                    yield pd.concat([numbers, frame.drop(columns=numeric)], axis=1)[wanted]
    except UserError:
        raise
    except ValueError as error:
        if "out of memory" in str(error):  # pandas gives this as a parser's error.
            raise MemoryError(str(error)) from None
        raise UserError(f"{path} is not a whole CSV table in one encoding: {str(error).strip()[:200]}") from None
    if not found:
        raise UserError(f"{path} has no rows below its header.")


def read_whole(path: Path, naming: Naming, **options: Any) -> pd.DataFrame:
    """All of `read_slices`, for a table that is needed at once."""
    slices, values = [], 0
    for frame in read_slices(path, naming, **options):
        if (values := values + frame.size) > MAX_VALUES:
            raise UserError(f"{path} is over the limit of {MAX_VALUES:,} values for such a table. Split it.")
        slices.append(frame)
    return pd.concat(slices)


def numbers_in(frame: pd.DataFrame, path: Path, lenient: bool = False) -> pd.DataFrame:
    """Cells as floats, with either decimal mark. The index is the line. One that is no number is an error, or NaN."""
    values = frame
    if typed := [*frame.select_dtypes(exclude="number")]:
        text = frame[typed].astype("str").stack().dropna().astype("str").str.strip().str.replace("\N{MINUS SIGN}", "-")
        commas = text[text.str.fullmatch(r"[+-]?\d*,\d+([eE][+-]?\d+)?")]
        if len(commas):
            points = (frame.select_dtypes("number") % 1 > 0).any(axis=None) or text.str.contains(".", regex=False).any()
            if (points and not lenient) or commas.str.fullmatch(r"[1-9]\d{0,2},\d{3}").all():
                (line, name), cell = next(iter(commas.items()))
                raise UserError(
                    f'{path}, line {line}: {name} is "{cell}". Use one decimal mark, and no thousands separator.'
                )
        filled = pd.to_numeric(text[text != ""].str.replace(",", "."), errors="coerce").astype(float).fillna(np.inf)
        values = pd.concat([frame.drop(columns=typed), filled.unstack().reindex(frame.index, columns=typed)], axis=1)
    array = values[frame.columns].to_numpy(float, copy=True)
    if (wrong := np.isinf(array)).any() and not lenient:
        row, column = np.argwhere(wrong)[0]
        cell = str(frame.iloc[row, column])[:60]
        raise UserError(
            f'{path}, line {frame.index[row]}: {frame.columns[column]} is "{cell}", which is not a finite number.'
        )
    array[wrong] = np.nan
    return pd.DataFrame(array, frame.index, frame.columns)
