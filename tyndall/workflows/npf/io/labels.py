"""The files in which scientists list the class of each day."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import DateOrder, parse_times
from tyndall.io.table import find_header, read_whole
from tyndall.io.text import read_text
from tyndall.workflows.npf.io.helsinki import MATLAB_DAY_OF_1970
from tyndall.workflows.npf.science import classes
from tyndall.workflows.npf.science.settings import DATE_REMEDY

_MAX_MEGABYTES = 20
_HEADINGS = {
    "date": "date|day",
    "label": r"label|class(ification)?|(day[ ._]?)?type",
    "source": "source",
}
_HYYTIALA_ROW = re.compile(r"^\s*7\d{5}(\s+[01]){11}\s+\d+\s*$", re.MULTILINE)
_HYYTIALA_COLUMNS = {
    classes.CLASS_1: 1,
    classes.CLASS_2: 2,
    classes.CLASS_3: 3,
    classes.NONEVENT: 8,
    classes.UNDEFINED: 9,
    classes.BAD: 10,
}


def read_labels(path: str | Path, date_order: DateOrder | None = None) -> pd.Series:
    """Read the classes that people have given to days.

    The usual spellings become the classes of Joutsensaari et al. (2018): Ia, Ib and II of
    Dal Maso et al. (2005) become `class_1`, `class_2` and `class_3`, and NE becomes `nonevent`.
    Any other label is kept, in lower case.

    Args:
        path: a table with the columns `date` and `label`, or a list in Hyytiala's layout.
        date_order: "day-first", "month-first" or "year-first", for dates that read either way.

    Returns:
        The label of each date, in order. Days with no class are left out, and so are rows whose
        column `source` says "model-labelled".

    Example:
        >>> from pathlib import Path
        >>> from tyndall.workflows import npf
        >>> _ = Path("labels.csv").write_text("date,label\\n2024-05-01,Ia\\n2024-05-02,NE\\n")
        >>> npf.read_labels("labels.csv").tolist()
        ['class_1', 'nonevent']
    """
    path = Path(path)
    text = read_text(path, _MAX_MEGABYTES)
    is_hyytiala = _HYYTIALA_ROW.search(text) is not None
    table = _read_hyytiala(text, path) if is_hyytiala else _read_table(path, date_order)
    if table.empty:
        raise UserError(f"{path} has no labels, other than any that are {classes.MODEL_LABELLED}.")

    table = table.drop_duplicates(["date", "label"])
    contradicts = table.duplicated("date")
    if contradicts.any():
        line = contradicts.idxmax()
        date = table["date"][line]
        raise UserError(f"{path}, line {line}: {date:%Y-%m-%d} has two different labels.")
    return table.set_index("date")["label"].sort_index()


def _column_name(heading: str) -> str | None:
    for name, spellings in _HEADINGS.items():
        if re.fullmatch(spellings, heading.lower()):
            return name
    return None


def _read_table(path: Path, date_order: DateOrder | None) -> pd.DataFrame:
    """`date` and `label` by line number."""
    header = find_header(path, _column_name)
    table = read_whole(path, lambda _: None, words=_column_name, header=header)
    if "date" not in table or "label" not in table:
        raise UserError(f"{path} needs the columns date and label.")
    table = table[table["label"].fillna("").str.strip() != ""]
    if "source" in table:
        table = table[table["source"].fillna("").str.lower() != classes.MODEL_LABELLED]
    if table.empty:
        return table
    times = parse_times(table["date"], path, date_order, DATE_REMEDY)
    dates = times.dt.tz_localize(None).dt.floor("D")
    return table.assign(date=dates, label=table["label"].map(classes.canonical))


def _read_hyytiala(text: str, path: Path) -> pd.DataFrame:
    """`date` and `label` by line number.

    The checksum is often wrong in real lists, and "partly bad" comes with a class, so neither is
    used.
    """
    rows = {}
    lines = text.replace("\r\r\n", "\n").splitlines()
    for number, line in enumerate(lines, start=1):
        without_comment = line.partition("%")[0]
        cells = without_comment.split()
        if not cells:
            continue
        if not _HYYTIALA_ROW.fullmatch(without_comment):
            raise UserError(
                f"{path}, line {number}: a row needs a MATLAB day, eleven flags and a checksum.",
            )
        date = np.datetime64(int(cells[0]) - MATLAB_DAY_OF_1970, "D")
        marked = [name for name, column in _HYYTIALA_COLUMNS.items() if cells[column] == "1"]
        if classes.BAD in marked:
            rows[number] = (date, classes.BAD)
        elif len(marked) == 1:
            rows[number] = (date, marked[0])
    return pd.DataFrame.from_dict(rows, orient="index", columns=["date", "label"])
