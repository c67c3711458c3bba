"""The sizes of an ICARTT file's channels.

The standard has no place for them. They are found in the variables' names, in their descriptions, or as lists in the
comments, which is how NASA Langley's files have them.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.io.metadata import LENGTH_UNIT, SIZE_UNIT_REMEDY, nm_per
from tyndall.workflows.npf.science.settings import NM_PER_UNIT, ReadSettings

NUMBER_IN_A_NAME = r"\d+(?:[.p]\d+)?"
"""A name may have a p in the place of the decimal point."""

_UNIT = rf"[\s_]?({LENGTH_UNIT})(?![a-z])"
_RANGE = re.compile(
    rf"(?<![\d.])({NUMBER_IN_A_NAME})[\s_]?(?:{LENGTH_UNIT})?[\s_]?(?:-|to)[\s_]?({NUMBER_IN_A_NAME}){_UNIT}"
)
_SINGLE = re.compile(rf"(?<![\d.])({NUMBER_IN_A_NAME}){_UNIT}")
_JOINED = re.compile(rf"(?<![\d.])({NUMBER_IN_A_NAME})_({NUMBER_IN_A_NAME}){_UNIT}")
_UNIT_IN_TEXT = re.compile(rf"(?<![a-z]){LENGTH_UNIT}(?![a-z])")
_ONE_EDGE = re.compile(r"lower|upper|edge|bound|limit")
_RADIUS = re.compile(r"radi(us|i)(?![a-z])")

_LISTED_NUMBER = r"\d+(?:\.\d*)?(?:e[+-]?\d+)?"
_LIST = re.compile(rf"(?<![\w.]){_LISTED_NUMBER}(?:[\s,;]+{_LISTED_NUMBER}){{2,}}")
_LIST_KINDS = {
    "widths": r"width|^\W*(d|delta)[\s_]?(log|ln)",
    "lower": r"lower|\bmin(imum)?\b",
    "upper": r"upper|\bmax(imum)?\b",
    "middle": r"mid|cent(er|re)|mean",
    "edges": r"edge|bound|limit",
    "sizes": r"diam|size|dp|radi",
}


@dataclass(frozen=True)
class Sizes:
    """The midpoints of the channels, and their (channel, 2) bounds if those are stated."""

    diameter_nm: Array
    bounds_nm: Array | None = None

    def times(self, factor: float) -> "Sizes":
        """The sizes in another unit, or as diameters from radii."""
        if self.bounds_nm is None:
            return Sizes(factor * self.diameter_nm)
        return Sizes(factor * self.diameter_nm, factor * self.bounds_nm)


def sizes_of(names: list[str], descriptions: list[str], comments: str, settings: ReadSettings, path: Path) -> Sizes:
    """The sizes of the variables of one distribution, from the first place that gives each a size of its own."""
    names = [name.lower() for name in names]
    descriptions = [description.lower() for description in descriptions]
    with_points = [re.sub(r"(?<=\d)_(?=\d)", ".", name) for name in names]  # 10_5nm is 10.5 nm.
    diameter_per_size = 2 if _RADIUS.search(f"{names[0]} {descriptions[0]}") else 1

    sizes = _in_joined_numbers(names) or _in_texts(descriptions) or _in_texts(with_points)
    if sizes is not None:
        sizes = sizes.times(diameter_per_size)
    else:
        sizes = _in_comments(comments.lower(), len(names), settings, path)
    if sizes is None:
        sizes = _in_bare_names(names, settings, path).times(diameter_per_size)

    steps = np.diff(sizes.diameter_nm)
    if not ((steps > 0).all() or (steps < 0).all()):
        raise UserError(f"{path}: the sizes of {names[0]} to {names[-1]} are not in order. Check them in its header.")
    return sizes


def _number(text: str) -> float:
    return float(text.replace("p", "."))


def _between(lower: Array, upper: Array) -> Sizes:
    """A channel's midpoint is the geometric mean of its bounds."""
    return Sizes(np.sqrt(lower * upper), np.column_stack([lower, upper]))


def _are_counted(numbers: Array) -> bool:
    return bool((np.diff(numbers) == 1).all())


def _found_once(pattern: re.Pattern[str], texts: list[str]) -> list[tuple[str, ...]] | None:
    """Each text's one match, if they all differ. One that all texts share, such as the instrument's range, is none."""
    matches = [set(pattern.findall(text)) for text in texts]
    shared = set.intersection(*matches)
    own = [found - shared for found in matches]
    if any(len(found) != 1 for found in own):
        return None
    return [found.pop() for found in own]


def _in_texts(texts: list[str]) -> Sizes | None:
    """From "10-12 nm" or "10.5 nm" in each text."""
    ranges = _found_once(_RANGE, texts)
    if ranges:
        bounds = np.array([[_number(low), _number(high)] for low, high, _ in ranges])
        bounds *= np.array([[nm_per(unit)] for _, _, unit in ranges])
        return _between(bounds[:, 0], bounds[:, 1])
    singles = _found_once(_SINGLE, texts)
    if singles and not _ONE_EDGE.search(texts[0]):
        return Sizes(np.array([_number(size) for size, _ in singles]) * np.array([nm_per(unit) for _, unit in singles]))
    return None


def _in_joined_numbers(names: list[str]) -> Sizes | None:
    """From names such as N_10_12nm, if the two numbers are bounds, or only the second is a size."""
    pairs = _found_once(_JOINED, names)
    if not pairs:
        return None
    first = np.array([_number(pair[0]) for pair in pairs])
    second = np.array([_number(pair[1]) for pair in pairs])
    nm_per_unit = np.array([nm_per(pair[2]) for pair in pairs])
    are_bounds = (first < second).all() and np.allclose(first[1:], second[:-1], rtol=0.1)
    if are_bounds:
        return _between(nm_per_unit * first, nm_per_unit * second)
    is_count = first[0] <= 1 and _are_counted(first)
    is_part_of_a_word = all(re.search(rf"[a-z]{pairs[0][0]}_", name) for name in names)  # As in dNdlog10_12nm.
    if is_count or is_part_of_a_word:
        return Sizes(nm_per_unit * second)
    return None


def _in_comments(comments: str, count: int, settings: ReadSettings, path: Path) -> Sizes | None:
    """From lists of numbers after labels such as "Mid points (nm):", which have a number for each channel or edge."""
    lists: dict[str, Array] = {}
    label_start = 0
    for match in _LIST.finditer(comments):
        label = comments[label_start : match.start()].strip().rpartition("\n")[2]
        label_start = match.end()
        numbers = np.array(re.findall(_LISTED_NUMBER, match[0]), float)
        kind = next((kind for kind, words in _LIST_KINDS.items() if re.search(words, label)), "widths")
        if len(numbers) == count + 1 and _ONE_EDGE.search(label):
            kind = "edges"
        elif len(numbers) != count or kind in ("widths", "edges") or _are_counted(numbers):
            continue
        numbers *= _unit_of_list(comments, match, label, settings, path)
        if _RADIUS.search(label):
            numbers *= 2
        if not np.array_equal(lists.setdefault(kind, numbers), numbers):
            raise UserError(f"{path}: its comments have several lists of sizes that fit. Keep the right one.")

    bounded = None
    if "lower" in lists and "upper" in lists:
        bounded = _between(lists["lower"], lists["upper"])
    elif "edges" in lists:
        bounded = _between(lists["edges"][:-1], lists["edges"][1:])
    middles = lists.get("middle", lists.get("sizes"))
    if middles is None:
        return bounded
    return Sizes(middles, bounded.bounds_nm if bounded else None)


def _unit_of_list(comments: str, numbers: re.Match[str], label: str, settings: ReadSettings, path: Path) -> float:
    """In nm: the unit after the list, in its label, or the last that the comments announce, as in "(in nm)"."""
    after = _UNIT_IN_TEXT.match(comments[numbers.end() : numbers.end() + 20].lstrip(" ])(["))
    announced = re.findall(rf"(?:[(\[]|\bin )({LENGTH_UNIT})(?![a-z])", comments[: numbers.start()])
    units = [*announced, *_UNIT_IN_TEXT.findall(label)]
    if after:
        units.append(after[0])
    if units:
        return nm_per(units[-1]) or np.nan
    return _given_unit(settings, path)


def _in_bare_names(names: list[str], settings: ReadSettings, path: Path) -> Sizes:
    """From names such as dNdlogDp_10.5, unless their numbers only count the channels."""
    found = _found_once(re.compile(rf"({NUMBER_IN_A_NAME})()"), names)
    numbers = np.array([_number(number) for number, _ in found or []])
    if not found or _are_counted(numbers) or any(re.search(r"\d_\d", name) for name in names):
        raise UserError(
            f"{path} does not give the sizes of {names[0]} to {names[-1]}. Add them to its OTHER_COMMENTS line, "
            f'as "Mid points (nm): 10.0, 11.2, ...", one for each of the {len(names)}.'
        )
    return Sizes(_given_unit(settings, path) * numbers)


def _given_unit(settings: ReadSettings, path: Path) -> float:
    if settings.size_unit is None:
        raise UserError(f"{path} does not say which unit its sizes are in. {SIZE_UNIT_REMEDY}")
    return NM_PER_UNIT[settings.size_unit]
