"""The files in which scientists list the class of each day."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import DateOrder, parse_times
from tyndall.io.table import Header, NoHeaderError, find_header, read_whole
from tyndall.io.text import read_text
from tyndall.workflows.npf.io.helsinki import MATLAB_DAY_OF_1970
from tyndall.workflows.npf.science import classes
from tyndall.workflows.npf.science.settings import DATE_REMEDY

_MAX_MEGABYTES = 20
_HEADINGS = {
    "date": r"(date|datum|date[ _]?time)( ?[(\[].*)?",
    "day": "day",
    "month": "month",
    "year": "year",
    "label": r"((day|event|npf)[ ._]?)?(labels?|class(ification)?|type|category)|(event|npf)[ ._]?flag"
    r"|is[ ._]?(event|npf)",
    "source": "source",
}
_DATE_LIKE = re.compile(r"([a-z]+,? )?(\d{1,4}[./ -]\w{1,9}[./ -]\d{1,4}([ t]00:00(:00)?)?|\d{5}|\d{8})", re.IGNORECASE)
_NO_LABEL = ("", "na", "nan", "n/a", "-")
_FILL = r"-99+(?:\.[09]*)?"
_ZONE = r"(?<=\d:\d\d) ?(?:Z|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)$"
_MARKED = ("1", "1.0", "x", "true", "yes")
_DENIED = ("0", "0.0", "false", "no")
_UNMARKED = (*_DENIED, *_NO_LABEL)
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
    Their class I becomes `event`. In a list of 0 and 1 alone, 0 is `nonevent` and 1 is `event`.
    Any other label is kept, in lower case.

    Args:
        path: a table with the columns `date` and `label`, or those two without a header, or with
            a column of 0 and 1 for each class; or a list in Hyytiala's layout.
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


def _known_heading(heading: str) -> str | None:
    for name, spellings in _HEADINGS.items():
        if re.fullmatch(spellings, heading.lower()):
            return name
    return None


def _column_name(heading: str) -> str | None:
    """One of `_HEADINGS`, or the class that a column of a one-hot list marks."""
    if classes.is_known(heading):
        return classes.canonical(heading)
    return _known_heading(heading)


def _read_table(path: Path, date_order: DateOrder | None) -> pd.DataFrame:
    """`date` and `label` by line number."""
    header = _find_header(path)
    has_label_column = "label" in map(_column_name, header.cells)

    def wanted(heading: str) -> str | None:
        name = _column_name(heading)
        return None if has_label_column and name not in (*_HEADINGS, classes.EVENT) else name

    table = read_whole(path, lambda _: None, words=wanted, header=header).fillna("")
    table = table.apply(lambda column: column.str.strip())
    if not has_label_column:
        table["label"] = _labels_from_marks(table, path)
    elif classes.EVENT in table:
        table["label"] = table["label"].mask(_is_no_label(table["label"]), _events_and_nonevents(table[classes.EVENT]))
    table = table[~_is_no_label(table["label"])]
    if "source" in table:
        table = table[table["source"].str.lower() != classes.MODEL_LABELLED]
    if table.empty:
        return table

    is_negative = table["label"].str.match(r"-\d")
    if is_negative.any():
        raise UserError(f"{path}, line {is_negative.idxmax()}: a negative number is no class. Write the class's name.")
    local_dates = _dates(table, path).str.replace(_ZONE, "", regex=True)  # In UTC, midnight may fall on the day before.
    times = parse_times(local_dates, path, date_order, DATE_REMEDY)
    try:
        names = classes.canonical_in_list(set(table["label"]))
    except ValueError as doubt:
        raise UserError(f"{path}: {doubt}. Write nonevent or undefined in its place.") from None
    return pd.DataFrame({"date": times.dt.tz_localize(None).dt.floor("D"), "label": table["label"].map(names)})


def _is_no_label(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(_NO_LABEL) | cells.str.fullmatch(_FILL)


def _events_and_nonevents(marks: pd.Series) -> pd.Series:
    """From a column of 0 and 1 beside the classes, which a list may give only to its events."""
    meanings = dict.fromkeys(_MARKED, classes.EVENT) | dict.fromkeys(_DENIED, classes.NONEVENT)
    return marks.str.lower().map(meanings).fillna("")


def _find_header(path: Path) -> Header:
    """The line that names the dates. Without one, the list is of dates and labels from its first row on."""
    with suppress(NoHeaderError):
        header = find_header(path, _known_heading)
        if any(map(_names_the_date, header.cells)):
            return header
    try:
        first_row = find_header(path, _date_like)
    except NoHeaderError:
        raise UserError(f"{path} needs the columns date and label.") from None
    filled = [place for place, cell in enumerate(first_row.cells) if cell]
    if len(filled) != 2 or not _date_like(first_row.cells[filled[0]]):
        raise UserError(f"{path} needs the columns date and label. Head them so.")
    headings = [""] * len(first_row.cells)
    headings[filled[0]] = "date"
    headings[filled[1]] = "label"
    return Header(first_row.separator, 0, headings, first_row.above, first_row=first_row.line)


def _names_the_date(heading: str) -> bool:
    return _column_name(heading) in ("date", "day")


def _date_like(cell: str) -> str | None:
    return "date" if _DATE_LIKE.fullmatch(cell) else None


def _dates(table: pd.DataFrame, path: Path) -> pd.Series:
    if "date" in table:
        return table["date"]
    if "day" not in table:
        raise UserError(f"{path} needs the columns date and label.")
    if "year" in table and "month" in table:
        return table["year"] + "/" + table["month"] + "/" + table["day"]
    return table["day"]


def _labels_from_marks(table: pd.DataFrame, path: Path) -> pd.Series:
    """The labels of a one-hot list, which has a column for each class. A lone column holds labels itself."""
    columns = table.drop(columns=list(_HEADINGS), errors="ignore")
    if list(columns) == [classes.EVENT]:
        return columns[classes.EVENT]
    if columns.shape[1] < 2:
        raise UserError(f"{path} needs the columns date and label.")

    cells = columns.apply(lambda column: column.str.lower())
    marked = cells.isin(_MARKED)
    is_clear = (marked | cells.isin(_UNMARKED)).all(axis=1)
    if not is_clear.all():
        raise UserError(f"{path}, line {is_clear.idxmin()}: a column of a class must hold 0 or 1.")
    if classes.EVENT in marked:  # A graded event may be marked as an event too.
        marked[classes.EVENT] &= ~marked.filter(classes.GRADED_EVENTS).any(axis=1)

    labels = marked.idxmax(axis=1).where(marked.sum(axis=1) == 1, "")
    if classes.BAD in marked:
        labels[marked[classes.BAD]] = classes.BAD
    contradicts = marked.any(axis=1) & (labels == "")
    if contradicts.any():
        raise UserError(f"{path}, line {contradicts.idxmax()}: the day is marked as two classes. Keep one.")
    return labels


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
