"""JCAMP-DX (McDonald and Wilks, 1988), by the jcamp library.

That library prints its failed checks, passes over lines that it cannot parse, and decodes some compressed forms
wrongly. So it is given one block at a time, in the forms that it gets right, and its result is checked.
"""

import io
import re
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np

from tyndall.core.errors import UserError
from tyndall.io.columns import axis_unit
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.io.spectra.traces import Trace

MAX_POINTS = 10**6

_DATA = re.compile(r"^##(XYDATA|XYPOINTS) *=(?P<form>.*)\n(?P<lines>(?:(?!##).*\n)*)", re.MULTILINE | re.IGNORECASE)
_PAIRS = "(XY..XY)"
_EVEN_STEPS = "(X++(Y..Y))"
_SCALING_LABELS = ("FIRSTX", "LASTX", "NPOINTS", "XFACTOR", "YFACTOR")
_DUPLICATE = re.compile(r"([@A-Ia-i%J-Rj-r+\- ][\d.]*)([S-Zs])(\d{0,7})")
_DUPLICATE_DIGITS = "STUVWXYZs"
_VALUE_AFTER_DIFFERENCE = re.compile(r"[%J-Rj-r][\d.]*[@A-Ia-i+\-, ]")


def is_jcamp(text: str) -> bool:
    """Whether a file's text has the labels of JCAMP-DX."""
    return re.search(r"^ *##(JCAMP.?DX|XYDATA|XYPOINTS) *=", text, re.MULTILINE | re.IGNORECASE) is not None


def jcamp_traces(path: Path, text: str) -> list[Trace]:
    """The curve of each block of a file whose content is `text`."""
    lines = [line.partition("$$")[0].strip() for line in text.splitlines()]  # $$ starts a comment.
    blocks = re.split(r"(?im)^(?=##TITLE *=)", "\n".join(lines) + "\n")
    traces = []
    for number, block in enumerate(filter(_DATA.search, blocks), start=1):
        axis = _value(block, "XUNITS").lower()
        name = _value(block, "TITLE").lower()
        heading = _value(block, "YUNITS").lower()
        traces.append(Trace(number, name, axis, heading, partial(axis_unit, axis), partial(_points, block, path)))
    if not traces:
        raise UserError(f"{path} has no spectrum as ##XYDATA or ##XYPOINTS. Export it so, or as CSV.")
    return traces


def _value(block: str, label: str) -> str:
    """A label may be written with blanks, dashes or underscores in it."""
    match = re.search(rf"^##{'[ _-]?'.join(label)} *=(.*)", block, re.MULTILINE | re.IGNORECASE)
    return match[1].strip() if match else ""


def _damaged(path: Path, fault: str) -> UserError:
    return UserError(f"{path} is not a JCAMP-DX file that can be read: {fault}. Export it again, or as CSV.")


def _points(block: str, path: Path) -> Array:
    data, *more_data = _DATA.finditer(block)
    if more_data or not re.search(r"(?im)^##END *=", block):
        raise _damaged(path, "a block has no ##END")
    count = _value(block, "NPOINTS")
    if count and not (re.fullmatch(r"[0-9]{1,7}", count) and int(count) <= MAX_POINTS):
        raise _damaged(path, f"##NPOINTS must be a whole number, up to {MAX_POINTS:,}")

    form = data["form"].replace(" ", "").upper()
    lines = data["lines"]
    if "," in _value(block, "FIRSTX"):  # Ocean Optics writes the decimal commas of its computer's language.
        lines = re.sub(r"(?<=\d),(?=\d)", ".", lines)
    if form == _EVEN_STEPS:
        lines = _without_duplicates(lines, path)
        expected = int(count or 0)
    elif form == _PAIRS:
        lines = re.sub(r"[,; \t]+", " ", lines)
        expected = int(count) if count else len(lines.split()) // 2
    else:
        raise _damaged(path, f"its data are neither {_EVEN_STEPS} nor {_PAIRS}")

    labels = [f"##{label}={_value(block, label)}" for label in _SCALING_LABELS if _value(block, label)]
    x, y = _decoded([*labels, f"##XYDATA={form}", *lines.split("\n")], path)
    if not len(x) == len(y) == expected > 0:
        raise _damaged(path, f"it should have {expected} points, but {len(y)} can be read")
    points = np.array([x, y])
    if not np.isfinite(points).all():
        raise _damaged(path, "a value is not a finite number")
    return points


def _without_duplicates(lines: str, path: Path) -> str:
    """Each DUP count written out. The library takes only counts of one digit, and only after a difference."""

    def count(match: re.Match[str]) -> int:
        return int(f"{_DUPLICATE_DIGITS.index(match[2]) + 1}{match[3]}")

    if sum(len(match[1]) * count(match) for match in _DUPLICATE.finditer(lines)) > 10 * MAX_POINTS:
        raise _damaged(path, f"it has over {MAX_POINTS:,} points")
    lines = _DUPLICATE.sub(lambda match: match[1] * count(match), lines)
    if _VALUE_AFTER_DIFFERENCE.search(lines) or re.search(f"[{_DUPLICATE_DIGITS}]", lines):
        raise _damaged(path, "a line mixes the ways to compress it")
    return lines


def _decoded(lines: list[str], path: Path) -> tuple[Array, Array]:
    import jcamp

    printed = io.StringIO()
    try:
        with redirect_stdout(printed), np.errstate(all="ignore"):
            block = jcamp.read(lines)
    except Exception as error:  # The library raises a bare Exception, and whatever its parsing runs into.
        raise _damaged(path, f"{type(error).__name__}, {str(error)[:80]}") from None
    if "Y-Check failed" in printed.getvalue():
        raise _damaged(path, "a line does not start with the value that the one before ends with")
    return block["x"], block["y"]
