"""The distributions that a file offers, and the choice of one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tyndall.core.errors import UserError
from tyndall.io.sizes.classes import Readings, weighting_of

_UNUSABLE_WEIGHTING = re.compile(r"intensit(y|ies)|surface|\barea\b|\bd[sa] ?/|\blength\b|\bq[12]\b")
_MAX_NAMED = 12


class SeveralRecordsError(UserError):
    """A file has several distributions, and nothing says which is meant."""


@dataclass(frozen=True)
class Series:
    """One distribution in a file. Its numbers are read only if it is chosen.

    Attributes:
        name: its record's or its column's.
        heading: what the file says of its amounts, in lower case.
        read: gives its numbers.
    """

    name: str
    heading: str
    read: Callable[[], Readings]


def choose(found: list[Series], weighting: str, record: str | int | None, path: Path) -> Series:
    """The one distribution by number or volume, or that `record`. Where there are both, `weighting` decides."""
    usable = [series for series in found if not _UNUSABLE_WEIGHTING.search(series.heading)]
    if not usable:
        raise UserError(
            f'{path} is weighted as "{found[0].heading}". Export the distribution by number or by volume, '
            "since intensity, area and length do not settle either."
        )
    if any(weighting_of(series.heading) == weighting for series in usable):
        usable = [series for series in usable if weighting_of(series.heading) in (weighting, None)]

    names = ", ".join(f'{number} "{series.name}"' for number, series in enumerate(usable[:_MAX_NAMED], start=1))
    if record is None:
        if len(usable) > 1:
            raise SeveralRecordsError(f"{path} has {len(usable)} distributions: {names}. Keep one in the file.")
        return usable[0]
    if isinstance(record, int):
        matches = [series for number, series in enumerate(usable, start=1) if number == record]
    else:
        matches = [series for series in usable if series.name.lower() == record.strip().lower()]
    if len(matches) != 1:
        raise UserError(f'{path} has no single record "{record}". It has {names}.')
    return matches[0]
