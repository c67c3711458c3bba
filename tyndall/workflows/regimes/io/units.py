"""Whether the unit that a file states is the one that a quantity must have."""

import re
import unicodedata

from tyndall.workflows.regimes.science.quantities import QUANTITIES

DIMENSIONLESS = "1"

# By our own spelling. The patterns are for a unit as `_plain` leaves it.
_SPELLINGS = {
    DIMENSIONLESS: r"1?|none|unitless|dimensionless|counts?",
    "nm": r"nm|nanomet(er|re)s?",
    "um": r"um|microns?|micromet(er|re)s?",
    "um3 um-2": r"um3/?um2",
    "sr": r"sr",
    "degrees_north": r"(°|deg|degrees?)(n|north)?",
    "degrees_east": r"(°|deg|degrees?)(e|east)?",
    "kg m-2": r"kg/?m2",
}


def is_spelling_of(unit: str, stated: str) -> bool:
    """Whether `stated` means that unit, as "kg/m²" means "kg m-2"."""
    return re.fullmatch(_SPELLINGS[unit], _plain(stated)) is not None


def fits_quantity(column: str, stated: str) -> bool:
    """Whether a column of retrievals may be in that unit. One that is no quantity has no unit."""
    return is_spelling_of(QUANTITIES.get(column, DIMENSIONLESS), stated)


def _plain(unit: str) -> str:
    """In lower case, with plain digits for exponents, and without spaces or signs."""
    unit = unicodedata.normalize("NFKC", unit).lower().replace("\N{GREEK SMALL LETTER MU}", "u")
    return re.sub(r"[\s_.·*^\N{MINUS SIGN}-]", "", unit)
