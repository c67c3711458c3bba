"""The size channels among a table's headings, such as 3.16, Dp_3.16, 0.25-0.28 um or HYY_DMPS.d316e1.

Headings that differ only in their size are a family, and one family is the distribution.
"""

import logging
import re
import warnings
from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from tyndall.core.errors import ResultWarning, UserError
from tyndall.io.table.cells import is_number
from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.science.settings import NM_PER_UNIT, ReadSettings, SizeUnit

log = logging.getLogger(__name__)

FEWEST_CHANNELS = 3
UNIT_REMEDY = "Give --size-unit nm, um or m (in a job, database.size_unit)."
VARIABLE_REMEDY = "Name one with --variable (in a job, database.variable)."

_LONGEST_HEADING = 100
_SMARTSMEAR = re.compile(r"(?P<table>\w+\.)?d(?P<picometres>\d{3}e\d)")
_DIGITS_OF_WORDS = re.compile(r"(?<=log)_?10(?=[ _(]?d)|(?<=m)(?<![nuµμa]m)\^?-?3(?![\d.,a-z])")
_NUMBER = r"(?:\d+(?:[.,p_]\d+|\.(?!\.))?|(?<![a-z.])\.\d+)(?:e[+.-]?\d+)?"
_SIZE = re.compile(
    rf"(?P<before>(?:[a-z][^,;|\t<>]*?[a-z]\d{{1,4}}[ _])?[^\d,;|\t<>]*?)(?P<size>{_NUMBER})"
    rf"(?:(?: ?[nuµμ]m)?[ _]?(?:-|\N{{EN DASH}}|to)[ _]?(?P<upper>{_NUMBER}))?(?P<after>[^\d,;|\t]*)"
)
_UNITS: dict[SizeUnit, re.Pattern[str]] = {
    "nm": re.compile(r"(?<![a-z])(nm|nanomet(er|re)s?)(?![a-z])"),
    "um": re.compile(r"(?<![a-z])([uµμ?\ufffd]m|microns?|micromet(er|re)s?)(?![a-z])"),
    "m": re.compile(r"(?<![a-z/#µμ?\ufffd])(m|met(er|re)s?)(?![a-z\d^³⁻-])"),
}
_WORDS_OF_SIZES = re.compile(
    r"x|dp?|diam(eter)?|size|mid(point)?|bin|ch(annel)?|[sdf]mps|nais|aps|opc|ops|pn?sd|"
    r"(dn)?d?(log|ln)(dp?)?|dn|n|conc(entration)?|number|counts?|particles?|cm|cc|l|per"
)
_WORDS_OF_SPECTRA = re.compile(
    r"([sdft]+mps|mpss|sems|n?ais|psm|uhsas|aps|opc)\d*|dist(ribution)?|mobility|stp|scm|amb(ient)?|"
    r"ions?|neg(ative)?|pos(itive)?"
)
_NOT_SIZES = re.compile(
    r"tot|conc|flag|status|error|qc|qa|temp|press|humid|flow|mean|median|mode|gmd|gsd|sigma|dens|wind|sink|sample|"
    r"scan|index|site|station|instrument|lat|lon|alt|time|date|year|month|day|hour|minute|second|doy|volt|cpc|"
    r"dilution|mass|volume|surface|comment|label|event|dir|speed|rain|rad|"
    r"(?<![a-z])(t|p|n|rh|ws|wd|id|no|cs|coags|pm|bc|o3|so2|nox?|co)(?![a-z])"
)
_OPEN_ENDED = re.compile(r"[<>≤≥]=? ?\d")

# No instrument sizes particles below the first. Below the second, bare sizes could well be an optical counter's um.
_LEAST_NM = 0.1
_LEAST_SURE_NM = 0.7
_MOST_METRES = 1e-3


@dataclass(frozen=True)
class SizeHeading:
    """A heading with a size in it, or a range of sizes. `words` are what it says besides the size and its unit."""

    size: float
    upper: float | None
    unit: SizeUnit | None
    words: tuple[str, ...]


@dataclass(frozen=True)
class Channels:
    """The size columns of a table, from the smallest size to the largest.

    Attributes:
        places: of the columns.
        diameter_nm: their midpoints.
        edges: in log10 nm, if the headings are ranges that meet.
        words: what their headings say besides the size.
        are_ranges: whether the headings are ranges.
    """

    places: list[int]
    diameter_nm: Array
    edges: Array | None
    words: tuple[str, ...]
    are_ranges: bool


@lru_cache(maxsize=2**12)
def size_heading(heading: str) -> SizeHeading | None:
    """The size in a heading, if it has one."""
    if len(heading) > _LONGEST_HEADING:
        return None
    smartsmear = _SMARTSMEAR.fullmatch(heading.lower())
    if smartsmear:
        table = re.findall(r"[^\W_]+", smartsmear["table"] or "")
        return SizeHeading(float(smartsmear["picometres"]) / 1000, None, "nm", (*table, "dndlogdp"))
    match = _SIZE.fullmatch(_DIGITS_OF_WORDS.sub(_masked, heading.lower()))
    if not match:
        return None
    text = f"{match['before']} {match['after']}"
    unit = unit_in(text)
    if unit:
        text = _UNITS[unit].sub(" ", text)
    text = re.sub(r"\b(bin|ch|channel)\d+", r"\1", text)
    upper = _value(match["upper"]) if match["upper"] else None
    return SizeHeading(_value(match["size"]), upper, unit, tuple(re.findall(r"[^\W_³]+", text)))


def _masked(digits: re.Match[str]) -> str:
    """The digits of log10 and cm3 are no size."""
    return "" if "10" in digits[0] else "³"


def _value(number: str) -> float:
    """R and MATLAB make names of numbers: X3.16e.09, x3_16 and 3p16."""
    return float(re.sub(r"[,p_]", ".", number.replace("e.", "e-")))


def unit_in(text: str) -> SizeUnit | None:
    """The unit of length that a text names, if it names just one."""
    named = [unit for unit, spelling in _UNITS.items() if spelling.search(text.lower())]
    return named[0] if len(named) == 1 else None


def unit_of_bare_sizes(sizes: Array, path: Path) -> SizeUnit:
    """Sizes with no unit are in nm, unless no particle could be that small."""
    if sizes.max() < _MOST_METRES:
        return "m"
    if sizes.min() < _LEAST_NM:
        return "um"
    if sizes.min() < _LEAST_SURE_NM:
        raise UserError(f"{path}: its sizes, {sizes.min():g} to {sizes.max():g}, could be nm or um. {UNIT_REMEDY}")
    return "nm"


def find_channels(headings: list[str], stated_unit: SizeUnit | None, settings: ReadSettings, path: Path) -> Channels:
    """The family of headings that is the distribution. `stated_unit` is what the rest of the file says of sizes."""
    family = _chosen(_families(headings), headings, settings, path)
    members = list(family.values())
    words = members[0].words
    lower = np.array([member.size for member in members])
    upper = np.array([member.upper or member.size for member in members])
    _refuse_ranges_as_decimals([headings[place] for place in family], path)

    units = {member.unit for member in members if member.unit}
    unit = units.pop() if len(units) == 1 else stated_unit or settings.size_unit
    if unit is None and not all(member.unit for member in members):
        if not (speak_of_particles(words) or settings.variable):
            raise UserError(f'{path}: are headings like "{headings[min(family)]}" diameters? {UNIT_REMEDY}')
        unit = unit_of_bare_sizes(lower, path)
    to_nm = np.array([NM_PER_UNIT[member.unit or unit or "nm"] for member in members])

    are_ranges = bool((upper != lower).any())
    if are_ranges and not ((upper > lower) & (lower > 0)).all():
        raise UserError(f"{path}: some of its size headings are rising ranges, and some are not.")
    order = np.argsort(lower * to_nm)
    lower_nm = (lower * to_nm)[order]
    upper_nm = (upper * to_nm)[order]
    edges = None
    if are_ranges and np.allclose(upper_nm[:-1], lower_nm[1:], rtol=0.01):
        edges = np.log10([*lower_nm, upper_nm[-1]])
    diameter_nm = np.sqrt(lower_nm * upper_nm) if are_ranges else lower_nm
    return Channels(np.array(list(family))[order].tolist(), diameter_nm, edges, words, are_ranges)


def _families(headings: list[str]) -> list[dict[int, SizeHeading]]:
    """Those that could be a distribution, each with its headings by their places."""
    by_words: dict[tuple[str, ...], dict[int, SizeHeading]] = {}
    for place, heading in enumerate(headings):
        size = size_heading(heading)
        if size:
            by_words.setdefault(size.words, {})[place] = size
    large_enough = [family for words, family in by_words.items() if len(family) >= FEWEST_CHANNELS]
    return [family for family in large_enough if not _is_of_other_things(list(family.values()))]


def _is_of_other_things(members: list[SizeHeading]) -> bool:
    """Whether the headings are like PM1, PM2.5 and PM10, or only count their columns, like Bin 1, Bin 2 and Bin 3."""
    counts_up = all(second.size == first.size + 1 for first, second in pairwise(members))
    is_numbering = counts_up and not members[0].unit and (members[0].size <= 1 or bool(members[0].words))
    return is_numbering or not {"pm", "pn"}.isdisjoint(members[0].words)


def _are_known(words: tuple[str, ...]) -> bool:
    return all(map(_WORDS_OF_SIZES.fullmatch, words))


def speak_of_particles(words: tuple[str, ...]) -> bool:
    """Whether the words of size headings are all usual ones, unlike those of mass_10nm or scattering_450nm."""
    return all(_WORDS_OF_SIZES.fullmatch(word) or _WORDS_OF_SPECTRA.fullmatch(word) for word in words)


def _chosen(
    families: list[dict[int, SizeHeading]], headings: list[str], settings: ReadSettings, path: Path
) -> dict[int, SizeHeading]:
    if not families:
        raise UserError(
            f"{path} holds no size distribution: it needs three or more headings that are diameters, "
            "such as 3.16, Dp_3.16, 0.25-0.28 um or HYY_DMPS.d316e1."
        )
    if len(families) == 1:
        return families[0]
    fitting = []
    for family in families:
        first = min(family)
        if settings.variable and headings[first].casefold().startswith(settings.variable.casefold()):
            fitting.append(family)
        if not settings.variable and _are_known(family[first].words):
            fitting.append(family)
    if len(fitting) != 1:
        listed = ", ".join(f'"{headings[min(family)]}"' for family in families[:5])
        raise UserError(f"{path} has several sets of size columns, which start at {listed}. {VARIABLE_REMEDY}")
    return fitting[0]


def _refuse_ranges_as_decimals(headings: list[str], path: Path) -> None:
    """Dp_3_6 is 3.6 nm, but not if Dp_6_10 follows it."""
    pairs = [re.search(r"(\d+)_(\d+)", heading) for heading in headings]
    if all(first and second and first[2] == second[1] for first, second in pairwise(pairs)):
        raise UserError(f'{path}: write ranges of sizes with a hyphen, and not as "{headings[0]}".')


def check_other_columns(
    headings: list[str], first_row: list[str], channels: Channels, used: Container[int], path: Path
) -> None:
    """No column that could be a size channel is left out in silence. `used` are those of the time and the total."""
    first = min(channels.places)
    last = max(channels.places)
    accounted_for = set(channels.places)
    for family in _families(headings):
        accounted_for |= set(family)

    left_out = []
    for place, (heading, cell) in enumerate(zip(headings, first_row, strict=True)):
        is_among_sizes = first < place < last
        is_blank = not heading and (place == 0 or not (cell or is_among_sizes))
        if place in used or place in channels.places or is_blank:
            continue
        shown = heading[:40]
        left_out.append(f'"{shown}"')
        rest = _without_words(heading, channels.words)
        if place in accounted_for or _NOT_SIZES.search(rest) or _OPEN_ENDED.match(heading):
            continue
        is_beside_sizes = place in (first - 1, last + 1)
        starts_as_size = re.match(r"[\W_]*\d", rest) and not re.search(r"[a-z]{3}", rest)
        if is_among_sizes or starts_as_size:
            raise UserError(f'{path}: the heading "{shown}" lies among the sizes, and is not one. Mend or rename it.')
        could_hold_values = is_number(cell) or cell.lower() in ("", "nan", "na")
        if could_hold_values and (is_beside_sizes or re.search(r"\d[.,]\d|\d ?[nuµμ]m", heading)):
            message = f'{path}: the column "{shown}" was left out. If it is a size channel, mend its heading.'
            warnings.warn(message, ResultWarning, stacklevel=2)
    if left_out:
        log.info("In %s, these columns were not taken for size channels: %s.", path, ", ".join(left_out))


def _without_words(heading: str, words: tuple[str, ...]) -> str:
    """What is left of a heading without the words that the size channels share."""
    return re.sub(r"[^\W\d_]+", lambda word: "" if word[0] in words else word[0], heading.lower())
