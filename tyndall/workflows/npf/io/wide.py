"""Tables with a column for each size: people's own, SmartSMEAR's, and those of a NanoScan, a NAIS or a Grimm."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.table import MAX_COLUMNS, Header, split_line
from tyndall.io.table.cells import SEPARATORS, bare_unit, is_number, is_units_row, trimmed
from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.io import clocks, columns, headings, long, quantities, titles
from tyndall.workflows.npf.io.flags import Flags
from tyndall.workflows.npf.io.headings import Channels
from tyndall.workflows.npf.science.scans import Scans, Times, scans_of
from tyndall.workflows.npf.science.settings import ReadSettings, SizeUnit, ValueKind

_TOTAL = re.compile(
    r"(\w+\.)?tconc|(n[ _]?)?tot(al)?([ _.]*(n|number|particles?|conc(entration)?))*\.?( ?[(\[].*cm.*)?",
    re.IGNORECASE,
)
_SITE = re.compile(r"(site|station)([ _.]?(name|id|code))?", re.IGNORECASE)
_WORDS_OF_COUNTS = {"n", "number", "count", "counts", "conc", "concentration"}


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    """The scans, a slice of rows at a time. A table with no sizes for headings is read as a long one."""
    header = _find_header(path)
    if header is None:
        yield from long.read(path, settings)
        return
    row = columns.first_row(header, path)
    header = _with_heading_for_time(header, row)
    row = columns.under_headings(row, header, path)

    channels = headings.find_channels(header.cells, _stated_size_unit(header), settings, path)
    clock = clocks.find_clock(header, row, settings, path)
    flags = Flags(header)
    texts = _total_and_site(header) | flags.columns | clock.columns
    headings.check_other_columns(header.cells, row, channels, texts, path)
    names = columns.channel_names(channels.places)

    description = _description(header, channels)
    titles.refuse_radii(description, path)
    factor = quantities.factor_in(description)
    kind = settings.values or quantities.kind_in(header.cells[channels.places[0]], path)
    kind = kind or quantities.kind_in(description, path)
    remedy = None if kind else quantities.VALUES_REMEDY
    sites: set[str] = set()
    for table in columns.slices_by_place(path, header, names, texts):
        if "site" in table:
            sites.update(table["site"].dropna().str.strip())
            _check_one_site(sites, path)
        values = titles.without_fills(table[list(names.values())], header.above)
        time = clock.times(table, path)
        _check_times_of_day(time, path)
        scans = scans_of(path, time, channels.diameter_nm, values, flags.faults(table))
        if channels.edges is not None:
            scans = replace(scans, edges=channels.edges)
        totals = columns.lenient_numbers(table.get("total", pd.Series(np.nan, table.index))).to_numpy()
        kind = kind or _unstated_kind(scans, totals, channels, factor, settings, path)
        scans = quantities.as_dndlogdp(scans, kind, factor)
        quantities.check_total(scans, totals, path, remedy)
        yield clock.zoned(titles.as_described(scans, description))
    flags.warn_of_unexplained(path)


def _find_header(path: Path) -> Header | None:
    """The line of sizes that also names the time, or else the last one above the first dated row."""
    lines = columns.first_lines(path)
    last_found = None
    for index, line in enumerate(lines):
        separator = max(SEPARATORS, key=lambda mark: _count_sizes(line, mark))
        if _count_sizes(line, separator) < headings.FEWEST_CHANNELS:
            continue
        cells = split_line(line, separator)
        if any(map(clocks.is_date, cells)):
            return last_found
        if len(cells) > MAX_COLUMNS:
            raise UserError(f"{path} is over the limit of {MAX_COLUMNS:,} columns.")
        last_found = _header_at(lines, index, separator)
        if any(map(clocks.is_time_heading, cells)):
            return None if long.has_size_column(cells) and not _has_run_of_sizes(cells) else last_found
    return None


def _count_sizes(line: str, separator: str) -> int:
    if separator not in line:
        return 0
    return sum(headings.size_heading(cell) is not None for cell in split_line(line, separator)[: MAX_COLUMNS + 1])


def _has_run_of_sizes(cells: list[str]) -> bool:
    """Whether several headings are alike but for a size, as against a few such as PM10, O3 and SO2."""
    words = pd.Series([size.words for size in map(headings.size_heading, cells) if size and "pm" not in size.words])
    return bool(words.value_counts().max() >= headings.FEWEST_CHANNELS)


def _header_at(lines: list[str], index: int, separator: str) -> Header:
    cells = split_line(lines[index], separator)
    header = Header(separator, index + 1, cells, "\n".join(lines[:index]), index + 2, text=lines[index])
    below = split_line("".join(lines[index + 1 : index + 2]), separator)
    if is_units_row(below):
        return replace(header, units=[bare_unit(cell) for cell in below], first_row=index + 3)
    if len(trimmed(below)) == 1 and clocks.is_time_heading(below[0]):  # pandas names its index there.
        corner = f"{below[0]} {cells[0]}".strip()
        return replace(header, cells=[corner, *cells[1:]], first_row=index + 3)
    return header


def _with_heading_for_time(header: Header, row: list[str]) -> Header:
    """R leaves its row names without a heading, and spaces cut a date from its time of day."""
    if is_number(header.cells[0]) and clocks.is_date(row[0]):
        header = replace(header, cells=["time", *header.cells])
    if header.separator == " " and len(row) == len(header.cells) + 1 and clocks.is_time_of_day(row[1]):
        header = replace(header, cells=[header.cells[0], *header.cells])
    return header


def _stated_size_unit(header: Header) -> SizeUnit | None:
    """From a units row, a corner such as "time / Dp (um)", or a line above that speaks of the sizes."""
    under_sizes = [unit for unit, cell in zip(header.units, header.cells, strict=False) if is_number(cell)]
    units = {unit for unit in map(headings.unit_in, under_sizes) if unit}
    units |= titles.size_units_in(f"{header.cells[0]}\n{header.above}")
    return units.pop() if len(units) == 1 else None


def _total_and_site(header: Header) -> dict[int, str]:
    found = {}
    for place, heading in enumerate(header.cells):
        if _TOTAL.fullmatch(heading):
            found["total"] = place
        if _SITE.fullmatch(heading):
            found["site"] = place
    return {place: name for name, place in found.items()}


def _description(header: Header, channels: Channels) -> str:
    """All the words about the values: their heading and unit, the table's corner, and its title."""
    place = channels.places[0]
    unit = header.units[place : place + 1]
    return "\n".join([*unit, header.cells[place], " ".join(channels.words), header.cells[0], header.above])


def _unstated_kind(
    scans: Scans, totals: Array, channels: Channels, factor: float, settings: ReadSettings, path: Path
) -> ValueKind:
    """Under bare sizes, values are dN/dlogDp unless the totals show otherwise. Other headings leave it open."""
    by_total = quantities.kind_by_total(scans, totals, factor)
    if by_total:
        return by_total
    may_be_counts = channels.are_ranges or factor != 1 or _WORDS_OF_COUNTS.intersection(channels.words)
    are_of_particles = headings.speak_of_particles(channels.words) or settings.size_unit or settings.variable
    if may_be_counts or not are_of_particles:
        raise UserError(
            f"{path} does not say whether it holds dN/dlogDp or each channel's number. {quantities.VALUES_REMEDY}"
        )
    return "dndlogdp"


def _check_times_of_day(time: Times, path: Path) -> None:
    """Many scans of one day, and all at midnight, have their times of day in a column that was not understood."""
    dates = time.astype("M8[D]")
    if (time == dates).all() and len(np.unique(dates)) < len(dates) / 2:
        raise UserError(f"{path}: its scans have dates, but no times of day. Write those as HH:MM:SS.")


def _check_one_site(sites: set[str], path: Path) -> None:
    """The scans of several sites would be averaged into the same days."""
    if len(sites) > 1:
        first, second = sorted(sites)[:2]
        raise UserError(f'{path} has the sites "{first[:40]}" and "{second[:40]}". Give the rows of one at a time.')
