"""Classes of days, and the files in which scientists list them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import DateOrder, parse_times
from tyndall.io.table import find_header, read_whole
from tyndall.io.text import read_text
from tyndall.workflows.npf.science.scans import DATE_REMEDY

SIX = ("class_1", "class_2", "class_3", "nonevent", "undefined", "bad")
CLASS_1, CLASS_2, CLASS_3, NONEVENT, UNDEFINED, BAD = SIX
EVENT = "event"
EVENTS = (CLASS_1, CLASS_2, CLASS_3, EVENT)
MODEL_LABELLED = "model-labelled"
MATLAB_1970 = 719_529

_SPELLINGS = {
    CLASS_1: "0?1|ia|1a",
    CLASS_2: "0?2|ib|1b",
    CLASS_3: "0?3|ii",
    NONEVENT: "ne|non?event|nonnpf",
    UNDEFINED: "0?0|undef(ined)?|undecided",
    BAD: "bd|bad(data)?",
    EVENT: "event|npf",
}
_HYYTIALA = {1: CLASS_1, 2: CLASS_2, 3: CLASS_3, 8: NONEVENT, 9: UNDEFINED, 10: BAD}
_HEADINGS = {"date": "date|day", "label": r"label|class(ification)?|(day[ ._]?)?type", "source": "source"}
_MAX_MEGABYTES = 20


def canonical(label: str) -> str:
    """Our name for one of the paper's or Hyytiala's classes. Any other label is kept, in lower case."""
    word = re.sub(r"^(class|event)(?=[0-9ineb])|\.0$", "", re.sub(r"[\s_-]", "", label.lower()))
    return next((name for name, pattern in _SPELLINGS.items() if re.fullmatch(pattern, word)), label.strip().lower())


def _heading(cell: str) -> str | None:
    return next((name for name, pattern in _HEADINGS.items() if re.fullmatch(pattern, cell.lower())), None)


def read_labels(path: str | Path, date_order: DateOrder | None = None) -> pd.Series:
    """Classes by date, from a table with `date` and `label`, or a list in Hyytiala's layout.

    Days with no class are left out, and so are rows whose `source` says that a model labelled them.
    """
    text = read_text(path := Path(path), _MAX_MEGABYTES)
    if re.search(r"^\s*7\d{5}(\s+[01]){11}\s+\d+\s*$", text, re.MULTILINE):
        table = _hyytiala(text, path)
    else:
        header = find_header(path, _heading)
        table = read_whole(path, lambda _: None, words=_heading, header=header)
        if not {"date", "label"} <= set(table):
            raise UserError(f"{path} needs the columns date and label.")
        table = table[table["label"].fillna("").str.strip() != ""]
        if "source" in table:
            table = table[table["source"].fillna("").str.lower() != MODEL_LABELLED]
        if len(table):
            dates = parse_times(table["date"], path, date_order, DATE_REMEDY).dt.tz_localize(None).dt.floor("D")
            table = table.assign(date=dates, label=table["label"].map(canonical))
    if table.empty:
        raise UserError(f"{path} has no labels, other than any that are {MODEL_LABELLED}.")
    if (twice := (table := table.drop_duplicates(["date", "label"])).duplicated("date")).any():
        raise UserError(
            f"{path}, line {twice.idxmax()}: {table['date'][twice.idxmax()]:%Y-%m-%d} has two different labels."
        )
    return table.set_index("date")["label"].sort_index()


def _hyytiala(text: str, path: Path) -> pd.DataFrame:
    """The checksum is often wrong in real lists, and "partly bad" comes with a class, so neither is used."""
    rows = {}
    for number, line in enumerate(text.replace("\r\r\n", "\n").splitlines(), start=1):
        if cells := line.partition("%")[0].split():
            if not re.fullmatch(r"7\d{5}( [01]){11} \d+", " ".join(cells)):
                raise UserError(f"{path}, line {number}: a row needs a MATLAB day, eleven flags and a checksum.")
            marked = [name for column, name in _HYYTIALA.items() if cells[column] == "1"]
            if len(marked) == 1 or BAD in marked:
                rows[number] = np.datetime64(int(cells[0]) - MATLAB_1970, "D"), marked[-1]
    return pd.DataFrame.from_dict(rows, orient="index", columns=["date", "label"])


def class_set(
    given: Mapping[str, Sequence[str]] | Sequence[str] | None, present: Sequence[str]
) -> dict[str, list[str]]:
    """Each class with the labels that it takes in, its own name among them.

    By default each label that is `present` is a class. A plain "event" takes in the three classes of events.
    """
    if isinstance(given, Mapping):
        classes = {canonical(name): [canonical(str(label)) for label in labels] for name, labels in given.items()}
    else:
        usual = [name for name in (EVENT, *SIX) if name in present and not (EVENT in present and name in SIX[:3])]
        classes = {name: [] for name in map(canonical, given or usual + sorted(set(present) - {EVENT, *SIX}))}
        if EVENT in classes:
            classes[EVENT] = [name for name in EVENTS if name not in classes]
    members = [label for labels in classes.values() for label in labels]
    if len(set(members)) < len(members):
        raise UserError("train.classes has a label in two classes.")
    return {name: labels + [name] * (name not in members) for name, labels in classes.items()}
