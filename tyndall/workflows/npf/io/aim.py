"""Text exports of TSI's Aerosol Instrument Manager, by row or by column, up to version 11: SMPS, APS and OPS."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import parse_times
from tyndall.io.text import line_blocks
from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.io import headings, quantities
from tyndall.workflows.npf.io.aim_tables import TABLE_START, Table, find_tables
from tyndall.workflows.npf.science.scans import Scans, Times, scans_of
from tyndall.workflows.npf.science.settings import DATE_REMEDY, NM_PER_UNIT, ReadSettings, ValueKind

_MAX_MEGABYTES = 200
_REMEDY = "Export it with its header, in dw/dlogDp, and by number."
_UNITS = re.compile(r"(concentration \()?d(?P<weight>[wndsvm])(?P<by_log>/dlogdp)?\)?")
_WEIGHT_BY_LETTER = {"n": "number", "d": "diameter", "s": "surface", "v": "volume", "m": "mass"}
_CHANNELS_PER_DECADE = re.compile(r"[1-9]\d{0,2}")
_APS_CHANNELS_PER_DECADE = 32
_APS_UNDER_RANGE_DECADES = 0.25  # The width by which AIM normalises the channel "<0.523".

_MOMENTS = {
    "number": (1.0, 0),
    "diameter": (1.0, 1),
    "surface": (np.pi, 2),
    "volume": (np.pi / 6, 3),
    "mass": (np.pi / 6, 3),
}
"""By the header's Weight, the factor and the power in: weight = factor * diameter**power."""
_SMPS_PREFIXES = {"diameter": "m", "surface": "n", "volume": "n", "mass": "u"}
"""AIM gives an SMPS's weights in mm/cm3, nm2/cm3, nm3/cm3 and ug/m3."""
_NANO_PER_PREFIX = {"n": 1.0, "u": 1e3, "m": 1e6}
_NG_PER_M3 = 1e-6
"""Of 1 nm3/cm3 at a density of 1 g/cm3."""


def recognises(head: str) -> bool:
    """Whether a file that starts with this text is an export of AIM."""
    return bool(TABLE_START.search(head))


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    """The scans of each of the file's tables."""
    tables = find_tables(list(chain.from_iterable(line_blocks(path, _MAX_MEGABYTES))), path)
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
        scans = _as_dndlogdp(table, _as_exported(table, times[start:stop], settings, path), settings, path)
        yield replace(scans, utc=parsed.dt.tz is not None)
        start = stop


def _as_exported(table: Table, time: Times, settings: ReadSettings, path: Path) -> Scans:
    """The file's own values, on its true channels."""
    sizes = np.array(table.sizes)
    unit = table.size_unit or settings.size_unit or headings.unit_of_bare_sizes(sizes, path)
    scans = scans_of(path, time, sizes * NM_PER_UNIT[unit], table.values, table.flagged)
    if table.bounds:
        return replace(scans, edges=np.log10(np.array(table.bounds) * NM_PER_UNIT[unit]))

    per_decade = table.header.get("channels/decade", "")
    if table.is_aerodynamic:
        diameter_nm = _unrounded(scans.diameter_nm, _APS_CHANNELS_PER_DECADE)
    elif _CHANNELS_PER_DECADE.fullmatch(per_decade):
        diameter_nm = _unrounded(scans.diameter_nm, int(per_decade))
    else:
        return scans
    return scans_of(path, time, diameter_nm, scans.dndlogdp, table.flagged)


def _as_dndlogdp(table: Table, exported: Scans, settings: ReadSettings, path: Path) -> Scans:
    kind, weight = _quantity(table, exported, settings, path)
    by_weight = quantities.as_dndlogdp(exported, kind)
    under_range = table.under_range
    if kind == "dndlogdp":
        under_range = under_range * _APS_UNDER_RANGE_DECADES
    quantities.check_total(by_weight, table.totals - under_range, path, _REMEDY)
    return replace(by_weight, dndlogdp=by_weight.dndlogdp / _weight_of_a_particle(table, weight, exported, path))


def _quantity(table: Table, exported: Scans, settings: ReadSettings, path: Path) -> tuple[ValueKind, str]:
    """How the values are normalised, and by what they are weighted. Without a header, the totals may tell."""
    units = table.header.get("units", "")
    stated = _UNITS.fullmatch(units)
    weight = table.header.get("weight", "")
    if stated and not weight:
        weight = _WEIGHT_BY_LETTER.get(stated["weight"], "")
    if not weight and (table.total_unit.startswith("#") or (settings.values and not table.total_unit)):
        weight = "number"

    kind: ValueKind | None = None
    if stated:
        kind = "dndlogdp" if stated["by_log"] else "per-channel"
    elif not units:
        kind = settings.values or quantities.kind_by_total(exported, table.totals)
    if kind is None or weight not in _MOMENTS:
        remedy = _REMEDY if units or weight else f"{_REMEDY} Or: {quantities.VALUES_REMEDY}"
        raise UserError(f'{path} has Units "{units}" and Weight "{weight}". {remedy}')
    return kind, weight


def _weight_of_a_particle(table: Table, weight: str, exported: Scans, path: Path) -> Array:
    """What one particle per cm3 adds to the export, by channel, and for mass also by scan."""
    factor, power = _MOMENTS[weight]
    in_nm = factor * exported.diameter_nm**power
    if weight == "number":
        if table.total_unit[:2] in ("nm", "mm", "mg"):
            raise UserError(f"{path} has Weight Number, but its total is in {table.total_unit}. {_REMEDY}")
        return in_nm
    if table.is_aerodynamic and not (table.density == 1).all():
        raise UserError(f"{path} is by {weight}, at sizes that depend on its density. {_REMEDY}")

    nano_per_unit = _NANO_PER_PREFIX[_prefix(table, weight, path)]
    if weight != "mass":
        return in_nm / nano_per_unit**power
    if not (table.density > 0).all():
        raise UserError(f"{path} is by mass, but does not give each scan's density. {_REMEDY}")
    return np.outer(table.density, in_nm) * _NG_PER_M3 / nano_per_unit


def _prefix(table: Table, weight: str, path: Path) -> str:
    """The metric prefix of the weight's unit. A micro sign comes in many encodings, or is lost."""
    if not table.total_unit and table.size_unit != "um":
        return _SMPS_PREFIXES[weight]
    base = "g" if weight == "mass" else "m"
    unit = re.match(rf"(?P<prefix>[nm]|u|[^a-z#]{{0,2}}){base}[^/a-z]*/", table.total_unit)
    if not unit:
        raise UserError(f'{path} has Weight "{weight}", but its total is in "{table.total_unit}". {_REMEDY}')
    return unit["prefix"] if unit["prefix"] in ("n", "m") else "u"


def _unrounded(diameter_nm: Array, per_decade: int) -> Array:
    """The true midpoints behind rounded headings. They lie half a channel off powers of ten."""
    channel = np.round(np.log10(diameter_nm) * per_decade - 0.5)
    exact_nm = 10 ** ((channel + 0.5) / per_decade)
    if np.allclose(exact_nm, diameter_nm, rtol=0.006):
        return exact_nm
    return diameter_nm
