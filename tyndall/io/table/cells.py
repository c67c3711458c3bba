"""Single lines and cells: how they split, and what they look like."""

import csv
import re

SEPARATORS = (",", ";", "\t", "|", " ")
"""A space stands for any run of spaces and tabs."""

_NUMBER = re.compile(r"[+\N{MINUS SIGN}-]?(\d[\d.,']*|[.,]\d+)(e[+\N{MINUS SIGN}-]?\d+)? ?%?", re.IGNORECASE)
_MEANT_AS_NUMBER = re.compile(r"[+\N{MINUS SIGN}-]?[.,]?\d|(nan|n/a|-?inf|#[a-z/0]+[!?]|#n/a)$", re.IGNORECASE)
_UNIT = re.compile(
    r"""[(\[].*[)\]]             # anything in brackets
    | [nuµμmck]?m\^?[-⁻]?[23²³¹1]? | [fpnuµμmk]?g | å | ev | s | h | min | k | [hk]?pa | v | w | °c?
    | % | %[rt] | - | abs | a\.?u\.? | counts? | deg(rees?)? | sr | [dr]\.[nuµμ]m
    | utc | percent | (nano|micro)(ns?|met\w+)
    | [^\d\s]\S*/[^\d\s]\S* | 1/\S+ | \S*\ ?[cd]?m\^?-[123]
    | (yy|dd|mm|hh)[ymdhs./:\ -]+""",
    re.IGNORECASE | re.VERBOSE,
)
_DECIMAL_COMMAS = re.compile(r"[^\s,.]+(,\d[^\s,.]*)?(\s+[^\s,.]+(,\d[^\s,.]*)?)+")
_ONE_CELL = re.compile(r'[^\s,]*|[+-]?\d+,\d+([eE][+-]?\d+)?|"[^"]*"')
_SPACE_BETWEEN_NUMBERS = re.compile(r"\d +(?!\d{3}(?!\d))[\d.+-]|[.,]\d+ +\d")


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line, without quotes or the spaces around them."""
    if separator == " ":
        line = line.replace("\t", " ").strip()
    elif separator != "\t":
        line = line.strip("\t")
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # A cell of over 128 kB.
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def separator_of(line: str) -> str:
    """What separates the cells of a line that is judged alone."""
    for mark in ";|":
        if mark in line:
            return mark
    content = line.strip()
    if "\t" in content:
        return " " if _SPACE_BETWEEN_NUMBERS.search(line) else "\t"
    if "\t" in line and _ONE_CELL.fullmatch(content):  # Around several cells, a tab is only padding.
        return "\t"
    if "," in line and not _DECIMAL_COMMAS.fullmatch(content):
        return ","
    return " "


def trimmed(cells: list[str]) -> list[str]:
    """The cells from the first that is filled to the last."""
    filled = [place for place, cell in enumerate(cells) if cell]
    if not filled:
        return []
    return cells[filled[0] : filled[-1] + 1]


def is_number(cell: str) -> bool:
    """Whether a cell is a number, in any of the spellings that `numbers` may accept."""
    return _NUMBER.fullmatch(cell) is not None


def is_meant_as_number(cell: str) -> bool:
    """Whether a cell starts like a number or a date, or marks one that is missing."""
    return _MEANT_AS_NUMBER.match(cell) is not None


def is_units_row(cells: list[str]) -> bool:
    """Whether every filled cell is a unit, as in the row that some tables have under their header."""
    filled = [cell for cell in cells if cell]
    if any(len(cell) > 1 for cell in filled):  # Beside a plain unit, a 1 is that of a pure number.
        filled = [cell for cell in filled if cell != "1"]
    return bool(filled) and all(map(_UNIT.fullmatch, filled))


def bare_unit(cell: str) -> str:
    """A cell of a units row without its brackets. Empty if it says that there is no unit."""
    unit = cell.strip("()[] ")
    return "" if unit in ("-", "1") else unit
