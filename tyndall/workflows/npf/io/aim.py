"""Text exports of TSI's Aerosol Instrument Manager, by row or by column, up to version 11."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import parse_times
from tyndall.io.text import read_text
from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.io.aim_tables import TABLE_START, Table, find_tables
from tyndall.workflows.npf.science.scans import Scans, Times, scans_of
from tyndall.workflows.npf.science.settings import DATE_REMEDY, ReadSettings

_MAX_MEGABYTES = 200
_UNITS = re.compile(r"dw(/dlogdp)?|concentration \(dw\)")
_CHANNELS_PER_DECADE = re.compile(r"[1-9]\d{0,2}")
_WEIGHTS = {
    "number": (1.0, 0),
    "diameter": (1.0, 1),
    "surface": (np.pi, 2),
    "volume": (np.pi / 6, 3),
}
"""By the header's Weight, the factor and the power in: weight = factor * diameter**power."""


def recognises(head: str) -> bool:
    """Whether a file that starts with this text is an export of AIM."""
    return bool(TABLE_START.search(head))


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    """The scans of each of the file's tables."""
    lines = re.split(r"\r*\n|\r", read_text(path, _MAX_MEGABYTES))
    tables = find_tables(lines, path)
    if not tables:
        raise UserError(f"{path} has no scans.")

    # The dates of all tables are parsed together, so that any of them can settle the date order.
    time_text = pd.concat([table.time_text for table in tables])
    if not time_text.index.is_unique:
        time_text = time_text.set_axis(range(1, len(time_text) + 1))
    parsed = parse_times(time_text, path, settings.date_order, DATE_REMEDY)
    times = parsed.dt.tz_localize(None).to_numpy()

    start = 0
    for table in tables:
        stop = start + len(table.time_text)
        yield _as_dndlogdp(table, times[start:stop], path)
        start = stop


def _as_dndlogdp(table: Table, time: Times, path: Path) -> Scans:
    units = table.header.get("units", "")
    weight = table.header.get("weight", "")
    per_decade = table.header.get("channels/decade", "")
    is_known_quantity = _UNITS.fullmatch(units) and weight in _WEIGHTS
    if not (is_known_quantity and _CHANNELS_PER_DECADE.fullmatch(per_decade)):
        raise UserError(
            f'{path} has Units "{units}", Weight "{weight}" and Channels/Decade "{per_decade}". '
            "Export it with its header, in dw/dlogDp, and by number."
        )
    exported = scans_of(path, time, table.diameter_nm, table.values, table.flagged)
    diameter_nm = _unrounded(exported.diameter_nm, int(per_decade))
    factor, power = _WEIGHTS[weight]
    dndlogdp = exported.dndlogdp / (factor * diameter_nm**power)
    if "dlogdp" not in units:
        dndlogdp *= int(per_decade)
    return scans_of(path, time, diameter_nm, dndlogdp, table.flagged)


def _unrounded(diameter_nm: Array, per_decade: int) -> Array:
    """The true midpoints behind rounded headings. They lie half a channel off powers of ten."""
    channel = np.round(np.log10(diameter_nm) * per_decade - 0.5)
    exact_nm = 10 ** ((channel + 0.5) / per_decade)
    if np.allclose(exact_nm, diameter_nm, rtol=0.006):
        return exact_nm
    return diameter_nm
