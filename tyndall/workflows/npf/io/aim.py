"""Text exports of TSI's Aerosol Instrument Manager, by row or by column, up to version 11."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import parse_times
from tyndall.io.table import MAX_COLUMNS, numbers_in, split_line
from tyndall.io.text import read_text
from tyndall.workflows.npf.io.faults import raise_if_passing
from tyndall.workflows.npf.science.scans import DATE_REMEDY, ReadSettings, Scans, scans_of

TABLE = re.compile(r'^[",;\t ]*(?:Sample #|Scan Number)"? *([,;\t|])', re.IGNORECASE | re.MULTILINE)
MAX_MEGABYTES = 200

_SIZE = re.compile(r"\d+([.,]\d*)?([eE][+-]?\d+)?")
_WHEN = re.compile(r"date|start time|datetime sample start")
_STATUS = re.compile(r"status flag|instrument errors|detector status|classifier errors")
_MOMENTS = {"number": (1.0, 0), "diameter": (1.0, 1), "surface": (np.pi, 2), "volume": (np.pi / 6, 3)}
_MAX_TABLES = 10_000


@dataclass(frozen=True)
class _Table:
    """Its index is the line in the file, or for an export by column the scan's number."""

    keys: dict[str, str]
    sizes: list[float]
    values: pd.DataFrame
    when: pd.Series
    flagged: np.ndarray


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    """The whole header comes again wherever the instrument was restarted."""
    lines = re.split(r"\r*\n|\r", read_text(path, MAX_MEGABYTES))
    starts = [i for i, line in enumerate(lines) if TABLE.match(line)]
    if not 0 < len(starts) <= _MAX_TABLES:
        raise UserError(
            f'{path} must have from 1 to {_MAX_TABLES:,} tables that start with "Sample #" or "Scan Number".'
        )
    tables = [
        _table(lines, before, start, stop, path)
        for before, (start, stop) in zip([0, *starts], pairwise([*starts, len(lines)]), strict=False)
    ]
    if not (kept := [table for table in tables if table]):
        raise UserError(f"{path} has no scans.")
    when = pd.concat([table.when for table in kept])
    times = parse_times(
        when.set_axis(when.index if when.index.is_unique else range(1, len(when) + 1)),
        path,
        settings.date_order,
        DATE_REMEDY,
    )
    for table, time in zip(
        kept, np.split(times.dt.tz_localize(None).to_numpy(), np.cumsum([len(t.when) for t in kept])), strict=False
    ):
        yield _scans(table, time, path)


def _table(lines: list[str], before: int, start: int, stop: int, path: Path) -> _Table | None:
    separator = TABLE.match(lines[start])[1]  # type: ignore[index]
    pairs = (
        [cell.lower() for cell in split_line(line[:200], separator) if cell]
        for line in lines[max(before, start - 100) : start]
    )
    keys = {pair[0]: pair[1] for pair in pairs if len(pair) > 1}
    headings, body = [cell.lower() for cell in split_line(lines[start], separator)], lines[start + 1 : stop]
    if not any(map(_WHEN.fullmatch, headings)):
        rows = [split_line(line, separator) for line in lines[start:stop] if line.strip(f" {separator}")]
        if len(rows) * len(headings) > 10**8 or len(rows) > MAX_COLUMNS:
            raise UserError(f"{path} is too large for an export by column. Export it by row.")
        for row in rows:
            if _SIZE.fullmatch(row[0]) and len(row) < len([cell for cell in rows[0] if cell]):
                raise UserError(f"{path}: the row of {row[0]} nm is cut off.")
        first, *columns = zip_longest(*(row[: len(headings)] for row in rows), fillvalue="")
        headings = [cell.lower() for cell in first]
        body = ["\t".join(each) for each in columns]
        start = -1
        separator = "\t"
        if not any(heading.startswith("total") for heading in headings):
            raise UserError(f"{path} is cut off: it ends before its row of totals.")
    scan = re.compile(rf'[" {re.escape(separator)}]*\d+"? *{re.escape(separator)}')
    rows_by_line = {number: line for number, line in enumerate(body, start=start + 2) if scan.match(line)}
    sizes = [i for i, heading in enumerate(headings) if _SIZE.fullmatch(heading)]
    when, status = (
        [i for i, heading in enumerate(headings) if pattern.fullmatch(heading)] for pattern in (_WHEN, _STATUS)
    )
    if not rows_by_line:
        return None
    if not sizes or not when or len(headings) > MAX_COLUMNS:
        raise UserError(
            f"{path}: a table has no dates or no size channels. Export the distribution, not the statistics alone."
        )
    if between := sorted(set(range(sizes[0], sizes[-1])) - set(sizes)):
        raise UserError(f'{path}: the heading "{headings[between[0]][:40]}" lies among the sizes, and is not one.')
    for number, line in rows_by_line.items():
        if line.count(separator) < min(sizes[-1] + 1, len(headings) - 1):
            raise UserError(f"{path}, line {number}: the row is cut off.")
    try:
        frame = pd.read_csv(
            io.StringIO("\n".join([separator * (len(headings) - 1) + " ", *rows_by_line.values()])),
            sep=separator,
            names=range(len(headings)),
            header=None,
            usecols=sizes + when + status,
            dtype=dict.fromkeys(when + status, str),
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )[1:].set_axis(list(rows_by_line))
    except ValueError as error:
        raise_if_passing(error)
        raise UserError(f"{path}: its table is garbled ({str(error)[:100]}).") from None
    words = frame[when + status].fillna("").astype("str").apply(lambda column: column.str.strip())
    values = numbers_in(frame[sizes].set_axis([f"channel {i + 1}" for i in range(len(sizes))], axis=1), path)
    flagged = ~words[status].map(str.lower).isin(["", "normal scan"]).all(axis=1)
    return _Table(
        keys,
        [float(headings[i].replace(",", ".")) for i in sizes],
        values,
        words[when].agg(" ".join, axis=1),
        flagged.to_numpy(),
    )


def _scans(table: _Table, time: np.ndarray, path: Path) -> Scans:
    units, weight, per_decade = (table.keys.get(key, "") for key in ("units", "weight", "channels/decade"))
    if (
        not re.fullmatch(r"dw(/dlogdp)?|concentration \(dw\)", units)
        or weight not in _MOMENTS
        or not re.fullmatch(r"[1-9]\d{0,2}", per_decade)
    ):
        raise UserError(
            f'{path} has Units "{units}", Weight "{weight}" and Channels/Decade "{per_decade}". Export it with its '
            "header, in dw/dlogDp, and by number."
        )
    scans = scans_of(path, time, table.sizes, table.values, table.flagged)
    # The headings are rounded. The true midpoints lie half a channel above whole powers of ten.
    exact = 10 ** ((np.round(np.log10(scans.diameter_nm) * int(per_decade) - 0.5) + 0.5) / int(per_decade))
    diameter = exact if np.allclose(exact, scans.diameter_nm, rtol=0.006) else scans.diameter_nm
    factor, power = _MOMENTS[weight]
    values = scans.dndlogdp / (factor * diameter**power) * (1 if "dlogdp" in units else int(per_decade))
    return scans_of(path, time, diameter, values, table.flagged)
