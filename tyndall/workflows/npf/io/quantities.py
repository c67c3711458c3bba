"""What the numbers of a text table are: from its words, and checked against its own totals."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from tyndall.core.errors import ResultWarning, UserError
from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.science.scans import Scans
from tyndall.workflows.npf.science.settings import ValueKind

VALUES_REMEDY = "Give --values dndlogdp or --values per-channel (in a job, database.values)."

_BY_LOG_SIZE = r"[ _./]*d[ _.]?(log|lg|ln)"
_DNDLOGDP = re.compile(rf"(?<![a-z])dn{_BY_LOG_SIZE}|dn/log")
_DNDLNDP = re.compile(r"(?<![a-z])dn[ _./]*d[ _.]?ln")
_PER_CHANNEL = re.compile(r"(?<![a-z])dn(?![a-z/])|per (size )?(channel|bin)|calculation: differential")
_OTHER_QUANTITY = re.compile(
    rf"(?<![a-z])d[savmw]{_BY_LOG_SIZE}\w*|(?<![a-z])dn[_./]?ddp?(?![a-z])|cumulative"
    r"|(volume|surface|area|mass)[ _](size[ _])?distribution|cm\^?-3 [nuµμ]m\^?-1"
)
_OTHER_UNIT = re.compile(r"[nuµμm]g ?/ ?m|[nuµμ]m\^?[23²³] ?/ ?cm|mode: mass|(?<![a-z])d[svm] ?[(\[]")
_COUNT_PER = r"(#|(?<![\d.])1|\bn|\bp|particles?|counts?) ?(/|per) ?"
_PER_LITRE = re.compile(rf"{_COUNT_PER}(l|lit(re|er)|dm\^?[3³])(?![a-z])")
_BEFORE_A_UNIT = r"(^|[(\[#_]|\bin|\bunits?\W?|dlog\w*,?|particles) ?"
_PER_CUBIC_METRE = re.compile(rf"{_COUNT_PER}m\^?[3³]|{_BEFORE_A_UNIT}(m\^?(-3|⁻³)|/m\^?[3³])|per_m3")

_SAME_TOTAL_WITHIN = 0.03
_NOTABLE_FACTOR = 1.1
_WRONG_FACTOR = 3.0


def kind_in(text: str, path: Path) -> ValueKind | None:
    """The kind of number distribution that a heading or a title names, if any. Other quantities are refused."""
    text = text.lower()
    if _DNDLOGDP.search(text):
        return "dndlogdp"
    other = _OTHER_QUANTITY.search(text) or _OTHER_UNIT.search(text)
    if other:
        raise UserError(
            f'{path} says "{other[0]}", and so seems not to hold numbers of particles by size. '
            f"Export dN/dlogDp. Or, if it does hold them: {VALUES_REMEDY}"
        )
    if _PER_CHANNEL.search(text):
        return "per-channel"
    return None


def factor_in(text: str) -> float:
    """What brings the values that a text describes to 1/cm3, and to decimal logarithms."""
    text = text.lower()
    factor = 1.0
    if _PER_LITRE.search(text):
        factor = 1e-3
    elif _PER_CUBIC_METRE.search(text):
        factor = 1e-6
    if _DNDLNDP.search(text):
        factor *= np.log(10)
    return factor


def as_dndlogdp(scans: Scans, kind: ValueKind, factor: float | Array = 1.0) -> Scans:
    """The scans as dN/dlogDp, from values that are of that kind once multiplied by `factor`."""
    values = scans.dndlogdp * factor
    if kind == "per-channel":
        values = values / np.diff(scans.edges)
    return replace(scans, dndlogdp=values, settled=True)


def total_ratio(scans: Scans, totals: Array) -> float:
    """The median of the scans' integrals over the file's totals. NaN if there is nothing to compare."""
    integrals = np.nansum(scans.dndlogdp * np.diff(scans.edges), axis=1)
    comparable = (integrals > 0) & (totals > 0)
    if not comparable.any():
        return np.nan
    return float(np.median(integrals[comparable] / totals[comparable]))


def kind_by_total(scans: Scans, totals: Array, factor: float = 1.0) -> ValueKind | None:
    """The kind under which the values add up to the file's totals, if there is one."""
    kinds: tuple[ValueKind, ...] = ("dndlogdp", "per-channel")
    for kind in kinds:
        if abs(total_ratio(as_dndlogdp(scans, kind, factor), totals) - 1) < _SAME_TOTAL_WITHIN:
            return kind
    return None


def check_total(scans: Scans, totals: Array, path: Path, remedy: str | None = None) -> None:
    """Warn if the scans do not add up to the file's totals. With a `remedy`, a wide miss is refused.

    A small miss may be real: a total can span other sizes, or come from another counter.
    """
    ratio = total_ratio(scans, totals)
    if np.isnan(ratio) or 1 / _NOTABLE_FACTOR < ratio < _NOTABLE_FACTOR:
        return
    message = f"{path}: its channels add up to {ratio:.3g} times its own total concentration."
    if remedy and not 1 / _WRONG_FACTOR < ratio < _WRONG_FACTOR:
        raise UserError(f"{message} {remedy}")
    warnings.warn(message, ResultWarning, stacklevel=2)
