"""The flags and the metadata of EBAS, which are the same in its NASA-Ames and its NetCDF files."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Mask
from tyndall.workflows.npf.io.metadata import AMBIENT, STP, Reference, pressure_in, temperature_in

COMPONENT = "particle_number_size_distribution"
"""EBAS's name for dN/dlog10(Dp)."""
MEAN = "arithmetic mean"

Tags: TypeAlias = dict[str, str]
"""Metadata by their keys as `tags_of` spells them."""

# The flags that EBAS classes as invalid, hidden or missing, from the list of ebas-io 4.7.1.
_INVALID_FLAGS = [
    *(251, 256, 259, 260, 277, 278, 389, 391, 393, 395, 451, 452, 456, 459, 460, 471, 477, 478),
    *(530, 533, 534, 540, 541, 549, 565, 566, 567, 568, 578, 591, 593, 599),
    *(620, 635, 641, 646, 658, 659, 663, 664, 666, 669, 670, 672, 677, *range(681, 691), 696, 699),
    *(701, 750, 783, 784, 799, *range(890, 1000)),
]
_OVERRIDING_FLAG = 100  # The value is valid, whatever its other flags.

_NOT_STANDARD = re.compile(r"ambient|instrument", re.IGNORECASE)
_UNCORRECTED_LEVEL = re.compile(r"[01][a-z]?")  # Levels 1.5 and 2 are at standard conditions.
_TEMPERATURES_K = (200, 350)
_PRESSURES_PA = (40_000, 110_000)


def is_invalid(flags: ArrayLike) -> Mask:
    """Which values their flags make invalid. Each value's flags lie along the last axis."""
    is_overridden = np.equal(flags, _OVERRIDING_FLAG).any(axis=-1)
    has_invalid_flag = np.isin(flags, _INVALID_FLAGS).any(axis=-1)
    return np.asarray(has_invalid_flag & ~is_overridden)


def tags_of(pairs: Iterable[tuple[object, object]]) -> Tags:
    """The filled entries. "Volume std. pressure" and "ebas_volume_std_pressure" both become "volumestdpressure"."""
    tags = {}
    for key, value in pairs:
        if value is not None and str(value).strip():
            tags[re.sub(r"[^a-z]", "", str(key).lower()).removeprefix("ebas")] = str(value).strip()
    return tags


def statistic(tags: Tags) -> str:
    """What a variable holds of each interval, such as `MEAN` or "percentile:15.87"."""
    return tags.get("statistics", MEAN).lower()


def longitude(tags: Tags) -> float:
    """Of the station in degrees east, or NaN."""
    stated = tags.get("stationlongitude", tags.get("measurementlongitude", ""))
    number = re.fullmatch(r"[+-]?\d+\.?\d*", stated)
    return float(stated) if number else np.nan


def reference(tags: Tags, path: Path) -> Reference:
    """The conditions at which a cm3 is meant: those stated, or else those of the data's level."""
    temperature_k, pressure_pa = STP
    if _UNCORRECTED_LEVEL.fullmatch(tags.get("datalevel", "")):
        temperature_k, pressure_pa = AMBIENT
    if "volumestdtemperature" in tags:
        temperature_k = temperature_in(tags["volumestdtemperature"], _TEMPERATURES_K)
        _check_understood(temperature_k, tags, "temperature", path)
    if "volumestdpressure" in tags:
        pressure_pa = pressure_in(tags["volumestdpressure"], _PRESSURES_PA)
        _check_understood(pressure_pa, tags, "pressure", path)
    return Reference(temperature_k, pressure_pa)


def _check_understood(value: float | None, tags: Tags, name: str, path: Path) -> None:
    stated = tags[f"volumestd{name}"]
    if value is None and not _NOT_STANDARD.search(stated):
        raise UserError(f'{path}: the "Volume std. {name}" is "{stated[:40]}". It must be "ambient", or in K or hPa.')
