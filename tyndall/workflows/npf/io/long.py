"""Long tables: a row for each time and size, with a column of diameters and one of values."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError, suggestion
from tyndall.io.table import Header, NoHeaderError, find_header
from tyndall.workflows.npf.io import clocks, columns, headings, quantities, titles
from tyndall.workflows.npf.io.flags import Flags
from tyndall.workflows.npf.science.scans import Scans, scans_of
from tyndall.workflows.npf.science.settings import NM_PER_UNIT, ReadSettings, SizeUnit

_SIZE = re.compile(
    r"((particle|mobility|bin|channel|mid(point)?)[ _.]?)*(diam(eter)?|dp?|size|mid(point)?)([ _.]?mid(point)?)?"
    r"([ _.(\[/]+([nuµμ]?m|microns?)[.)\]]?)?",
    re.IGNORECASE,
)
_NUMBER_DISTRIBUTION = re.compile(r"(?<![a-z])dn", re.IGNORECASE)
_ANY_VALUES = re.compile(r"conc|value|number|count|^n(?![a-z\d])|^d[svm][ _./]*dl", re.IGNORECASE)
_UNIT = re.compile(r"units?", re.IGNORECASE)
_MOST_CELLS_PER_VALUE = 20


def has_size_column(cells: list[str]) -> bool:
    """Whether any heading is that of a column of diameters."""
    return any(map(_SIZE.fullmatch, cells))


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    """The scans, whose rows may come in any order."""
    header = _find_header(path)
    row = columns.under_headings(columns.first_row(header, path), header, path)
    if any(map(clocks.is_date, header.cells)):
        raise UserError(f"{path} has a column for each time. Transpose it, so that each scan is a row.")
    clock = clocks.find_clock(header, row, settings, path)
    size_place = _size_place(header, path)
    value_place = _value_place(header, settings, path)

    units = [f"({cell})" for heading, cell in zip(header.cells, row, strict=True) if _UNIT.fullmatch(heading)]
    own_words = " ".join([_with_unit(header, value_place), *units])
    description = f"{own_words}\n{header.above}"
    kind = settings.values or quantities.kind_in(own_words, path) or quantities.kind_in(header.above, path)
    if kind is None:
        raise UserError(
            f'{path} does not say whether "{header.cells[value_place][:40]}" is dN/dlogDp or each channel\'s number. '
            f"{quantities.VALUES_REMEDY}"
        )

    flags = Flags(header)
    numbers = {size_place: "size", value_place: "value"}
    slices = []
    for table in columns.slices_by_place(path, header, numbers, flags.columns | clock.columns):
        slices.append(table[["size", "value"]].assign(time=clock.times(table, path), is_bad=flags.faults(table)))
    flags.warn_of_unexplained(path)
    rows = pd.concat(slices)
    _check_rows(rows, path)
    unit = _stated_size_unit(header, size_place) or settings.size_unit
    unit = unit or headings.unit_of_bare_sizes(rows["size"].to_numpy(), path)

    for alike in _with_like_sizes(rows):
        table = alike.pivot(index="time", columns="size", values="value")
        is_bad = alike.groupby("time")["is_bad"].any()
        values = titles.without_fills(table, header.above)
        scans = scans_of(path, table.index, table.columns * NM_PER_UNIT[unit], values, is_bad)
        scans = quantities.as_dndlogdp(scans, kind, quantities.factor_in(description))
        yield clock.zoned(titles.as_described(scans, description))


def _find_header(path: Path) -> Header:
    def naming(heading: str) -> str | None:
        is_known = _SIZE.fullmatch(heading) or _NUMBER_DISTRIBUTION.search(heading) or clocks.is_time_heading(heading)
        return heading if is_known and "," not in heading and ";" not in heading else None

    try:
        header = find_header(path, naming)
    except NoHeaderError:
        header = None
    if header is None or not has_size_column(header.cells):
        raise UserError(
            f"{path} holds no size distribution that tyndall knows. A table needs a column of times, and either "
            "a column for each diameter, or columns such as diameter_nm and dNdlogDp."
        )
    return header


def _with_unit(header: Header, place: int) -> str:
    return " ".join([header.cells[place], *(f"({unit})" for unit in header.units[place : place + 1])])


def _stated_size_unit(header: Header, place: int) -> SizeUnit | None:
    in_title = titles.size_units_in(header.above)
    own = headings.unit_in(_with_unit(header, place))
    if own is None and len(in_title) == 1:
        return in_title.pop()
    return own


def _size_place(header: Header, path: Path) -> int:
    places = [place for place, heading in enumerate(header.cells) if _SIZE.fullmatch(heading)]
    if len(places) > 1:
        listed = " and ".join(header.cells[place] for place in places[:2])
        raise UserError(f"{path} has two columns of diameters, {listed}. Keep one.")
    return places[0]


def _value_place(header: Header, settings: ReadSettings, path: Path) -> int:
    if settings.variable:
        folded = [heading.casefold() for heading in header.cells]
        if settings.variable.casefold() not in folded:
            hint = suggestion(settings.variable, header.cells[:20])
            raise UserError(f'{path} has no column "{settings.variable}". {hint}')
        return folded.index(settings.variable.casefold())
    for wording in (_NUMBER_DISTRIBUTION, _ANY_VALUES):
        places = [place for place, heading in enumerate(header.cells) if wording.search(heading)]
        if len(places) == 1:
            return places[0]
        if places:
            break
    listed = ", ".join(heading[:40] for heading in header.cells[:20])
    raise UserError(f"{path}: which of its columns is the distribution? It has {listed}. {headings.VARIABLE_REMEDY}")


def _check_rows(rows: pd.DataFrame, path: Path) -> None:
    has_size = rows["size"] > 0
    if not has_size.all():
        raise UserError(f"{path}, line {has_size.idxmin()}: the row has no diameter.")
    repeated = rows.duplicated(["time", "size"])
    if repeated.any():
        raise UserError(
            f"{path}, line {repeated.idxmax()}: this time and size came before. "
            "Give the rows of one site and one instrument at a time."
        )


def _with_like_sizes(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """All the rows if their scans share their sizes, but for gaps. Where sizes drift, each set of them by itself."""
    most_in_a_scan = rows["time"].value_counts().max()
    sizes = rows["size"].nunique()
    if sizes == most_in_a_scan and sizes * rows["time"].nunique() <= _MOST_CELLS_PER_VALUE * len(rows):
        yield rows
        return
    size_hashes = pd.Series(pd.util.hash_array(rows["size"].to_numpy()) >> np.uint64(16), rows.index)
    set_of_sizes = size_hashes.groupby(rows["time"]).transform("sum")
    for _, alike in rows.groupby(set_of_sizes):
        yield alike
