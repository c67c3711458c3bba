"""Spectra in tables: a user's own, and the text exports of PerkinElmer, Cary, Shimadzu, Ocean Optics and JASCO.

Some of them state their units apart from the table. Those become its header, so that all are then read alike.
"""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from tyndall.core.errors import UserError
from tyndall.io.columns import (
    WAVELENGTH,
    axis_unit,
    header_lines,
    names_each_column,
    stated_axis_unit,
    with_whole_headings,
)
from tyndall.io.table import Table, read_table, split_line
from tyndall.io.table.cells import separator_of
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.io.spectra.quantities import quantity_of
from tyndall.workflows.coating.io.spectra.traces import Trace

_GAPS = ("", "nan", "na", "n/a", "#n/a", "-")
_EMPTY_LINE = r"[,;\s]*$"
_CARY_HEADER = re.compile(r'"?Wave(length|number) \(')
_CARY_LOG = re.compile(r"^\"?(Collection Time|Scan Software Version|Instrument +Cary)", re.MULTILINE)
_JAZ_HEADER = ["w", "d", "r", "s", "p"]  # Wavelength, dark, reference, sample and processed.


def table_traces(path: Path, text: str) -> list[Trace]:
    """The curves of a file whose content is `text`."""
    if re.search(r"^#GR\b", text, re.MULTILINE):
        return _traces(_perkin_elmer_table(path))
    if re.search(r"^>+ ?Begin", text, re.MULTILINE):
        return _traces(_ocean_optics_table(path))
    if re.search(r"^XYDATA\b", text, re.MULTILINE):
        return _traces(_jasco_table(path))

    title, header, *_ = [*text.splitlines()[:2], "", ""]
    has_log = _CARY_LOG.search(text) is not None
    if _CARY_HEADER.match(header) and (has_log or len(_CARY_HEADER.findall(header)) > 1):
        table = with_whole_headings(_cary_table(path, has_log))
        return _traces(table, split_line(title.lower(), separator_of(header)))
    return _traces(_without_title(with_whole_headings(read_table(path))))


def _without_title(table: Table) -> Table:
    """PerkinElmer's "nm,%T" is the whole header, and not the units of the title above it."""
    for line in header_lines(table)[-1:]:
        cells = split_line(line, separator_of(line))
        if table.width == len(cells) == 2 and axis_unit(cells[0]) and quantity_of(cells[1]):
            return replace(table, header=cells)
    return table


def _perkin_elmer_table(path: Path) -> Table:
    """An .asc file. #GR is followed by both units, a factor, an offset, the first x, its step and the count."""
    table = read_table(path, start="#DATA")
    graph = table.above.lower().partition("\n#gr")[2].split("\n")[1:]
    if len(graph) < 7 or "#DATA" not in table.above:
        raise UserError(f"{path} is not a whole PerkinElmer file: it needs its #GR and #DATA parts.")
    axis_unit, unit, _, _, _, _, count = (line.strip() for line in graph[:7])
    _check_count(table, count)
    return replace(table, header=[axis_unit, unit], above="")


def _ocean_optics_table(path: Path) -> Table:
    """SpectraSuite, OceanView or Jaz. They write nm, and R or T in percent, but do not say which quantity it is."""
    table = read_table(path, start=">+ ?Begin", stop=">+ ?End")
    _check_count(table, _setting(table, r"number of pixels in (processed )?spectrum:"))
    axis = _setting(table, "xaxis mode:")
    if not axis or axis.startswith("wavelength"):
        axis = "wavelength (nm)"
    if table.header == _JAZ_HEADER:
        return replace(table, header=[axis, "dark", "lamp", "sample", "processed (%)"], above="")
    return replace(table, header=[axis, *["processed (%)"] * (table.width - 1)], above="")


def _jasco_table(path: Path) -> Table:
    table = read_table(path, start="XYDATA", stop=_EMPTY_LINE)
    _check_count(table, _setting(table, "npoints"))
    return replace(table, header=[_setting(table, "xunits"), _setting(table, "yunits")], above="")


def _cary_table(path: Path, has_log: bool) -> Table:
    """A row of names, then two columns for each scan. The instrument's log may follow an empty line."""
    return read_table(path, start="", stop=_EMPTY_LINE if has_log else None)


def _setting(table: Table, label: str) -> str:
    """The value after a label above the table, or nothing."""
    match = re.search(rf"^{label}[ \t,;]*(?P<value>.*)", table.above.lower(), re.MULTILINE)
    return match["value"].strip(" \t,;") if match else ""


def _check_count(table: Table, stated: str) -> None:
    if stated.isdecimal() and stated.lstrip("0") != str(len(table.rows)):
        raise UserError(f"{table.path} states {stated[:20]} points, but has {len(table.rows)}. Export it again.")


def _traces(table: Table, titles: list[str] | None = None) -> list[Trace]:
    """Each column of values, with the nearest axis on its left. `titles` name the samples, over their axes."""
    if names_each_column(table):
        headings = table.names
        axes = table.named(WAVELENGTH) or [0]
    else:
        headings = _split_header(table)
        axes = [0]

    traces = []
    for column, heading in enumerate(headings):
        if column in axes:
            continue
        axis = max((place for place in axes if place < column), default=axes[0])
        name = heading
        if titles and axis < len(titles):
            name = titles[axis]
        head = replace(table, header=[headings[axis]], rows={0: [""]})
        unit = partial(stated_axis_unit, head, 0)
        read = partial(_points, table, (axis, column), [headings[axis], heading])
        traces.append(Trace(column + 1, name, headings[axis], heading, unit, read))
    return traces


def _split_header(table: Table) -> list[str]:
    """A header that does not fit the columns may be a title. Only a whole word in it can name two columns' values."""
    header = " ".join(table.header)
    headings = [""] * table.width
    if axis_unit(header) or table.named(WAVELENGTH):
        headings[0] = header
    if table.width == 2:
        named = re.findall(r"reflectance|transmittance|absorbance|f\(r\)|log ?\(1/r\)|(?<!\d)%[rt]?", header)
        headings[1] = " ".join(named)
    return headings


def _points(table: Table, columns: tuple[int, int], header: list[str]) -> Array:
    """The rows that have a value. Other samples' gaps can shorten a row, but nothing may lengthen one."""
    axis, column = columns
    most_cells = max(table.width, len(table.names))
    rows = {}
    for line, cells in table.rows.items():
        if len(cells) > most_cells:
            raise UserError(f"{table.path}, line {line}: {len(cells)} values, where {most_cells} are expected.")
        if column < len(cells) and cells[column].lower() not in _GAPS:
            rows[line] = [cells[axis] if axis < len(cells) else "", cells[column]]
    if not rows:
        raise UserError(f"{table.path}: column {column + 1} is empty.")
    return replace(table, header=header, rows=rows).numbers([0, 1]).T
