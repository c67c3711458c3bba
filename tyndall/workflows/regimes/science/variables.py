"""A classifier's fields, under MERRA-2's names, and how other models' fields add up to them."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array

MASSES = ["DUCMASS", "BCCMASS", "OCCMASS", "SSCMASS", "SO4CMASS"]
"""Column masses in kg/m² of dust, black carbon, organic carbon, sea salt and sulphate."""

AOD = "TOTEXTTAU"
SCATTERING_AOD = "TOTSCATAU"
ANGSTROM = "TOTANGSTR"
OPTICAL = (AOD, SCATTERING_AOD, ANGSTROM)
"""The model's own optics. Both optical depths are at 550 nm."""

ANGSTROM_NM = (470.0, 870.0)
"""The wavelengths of MERRA-2's Angstrom exponent. AERONET's is from 440 to 870 nm."""

DIRECT_SUN = "direct-sun"

Field: TypeAlias = NDArray[np.float32]

Sums: TypeAlias = dict[str, dict[str, float]]
"""For each name, the files' variables that it sums, in upper case, with their factors."""

Derived: TypeAlias = Literal["fractions", "ratios", "none"]
"""Which features are added to the predictors themselves."""

_TERM = re.compile(
    r"""
    \s* (?P<variable> [A-Za-z_][\w.-]* ) \s*
    (?: (?P<operator> [*/] ) \s* (?P<number> \d+\.?\d* (?:e-?\d+)? ) \s* )?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SMALLEST_DIVISOR = 1e-30


def parse_sums(names: Sequence[str], formulas: Mapping[str, str]) -> Sums:
    """A name stands for itself, unless it has a formula such as "aermsssss/4.3 + aermssssm/4.3"."""
    formulas = {name.upper(): formula for name, formula in formulas.items()}
    unknown = set(formulas) - {*names, *OPTICAL}
    if unknown:
        known = ", ".join(names)
        raise UserError(f"The variables map {min(unknown)}, which is not one of {known}.")
    return {name: _parse_sum(name, str(formulas.get(name, name))) for name in names}


def _parse_sum(name: str, formula: str) -> dict[str, float]:
    refusal = f'{name} = "{formula}" must be variables joined by +, each perhaps * or / a number.'
    factors = {}
    for text in formula.split("+"):
        term = _TERM.fullmatch(text)
        if term is None:
            raise UserError(refusal)
        factor = float(term["number"]) if term["number"] else 1.0
        if factor == 0:
            raise UserError(refusal)
        if term["operator"] == "/":
            factor = 1 / factor
        factors[term["variable"].upper()] = factor
    return factors


def source_variables(sums: Sums) -> list[str]:
    """The variables that must be read from the files."""
    return sorted(set(chain.from_iterable(sums.values())))


def evaluate_sums(sums: Sums, sources: Mapping[str, Field]) -> dict[str, Field]:
    """The value of each sum, from those of the files' variables."""
    fields = {}
    for name, factors in sums.items():
        terms = [factor * sources[source] for source, factor in factors.items()]
        fields[name] = np.sum(terms, axis=0)
    return fields


def features(values: Array, names: Sequence[str], derived: Derived) -> tuple[Array, list[str]]:
    """The classifier's inputs and their names, from (row, predictor) values.

    Trees split on one input at a time, so they gain from being given fractions or ratios.
    """
    positive = np.maximum(values, _SMALLEST_DIVISOR)
    if derived == "fractions":
        total = positive.sum(axis=1, keepdims=True)
        fraction_names = [f"{name} fraction" for name in names]
        return np.hstack([values, positive / total, total]), [*names, *fraction_names, "total"]
    if derived == "ratios":
        first, second = np.triu_indices(len(names), 1)
        log_ratios = np.log(positive[:, first] / positive[:, second])
        ratio_names = [f"{names[i]} / {names[j]}" for i, j in np.column_stack([first, second])]
        return np.hstack([values, log_ratios]), [*names, *ratio_names]
    return values, list(names)
