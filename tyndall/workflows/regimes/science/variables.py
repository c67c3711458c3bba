"""The fields that a classifier takes, under MERRA-2's names, and how other models' fields add up to them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import UserError

MASSES = ["DUCMASS", "BCCMASS", "OCCMASS", "SSCMASS", "SO4CMASS"]
DIRECT_SUN = "direct-sun"
AOD, SCATTERING, ANGSTROM = "TOTEXTTAU", "TOTSCATAU", "TOTANGSTR"

Sums = dict[str, dict[str, float]]
"""For each name, the files' variables that it sums, in upper case, with their factors."""

_TERM = re.compile(r"\s*([A-Za-z_][\w.-]*)\s*(?:([*/])\s*(\d+\.?\d*(?:e-?\d+)?)\s*)?", re.IGNORECASE)


def sums(names: Sequence[str], mapping: Mapping[str, str]) -> Sums:
    """A name stands for itself, unless `mapping` gives a sum such as "aermsssss / 4.3 + aermssssm / 4.3"."""
    given, found = {name.upper(): text for name, text in mapping.items()}, {}
    if unknown := set(given) - {*names, AOD, SCATTERING, ANGSTROM}:
        raise UserError(f"The variables map {min(unknown)}, which is not one of {', '.join(names)}.")
    for name in names:
        terms = [_TERM.fullmatch(term) for term in str(given.get(name, name)).split("+")]
        if not all(term and float(term[3] or 1) for term in terms):
            raise UserError(
                f'{name} = "{given.get(name, name)}" must be variables joined by +, each perhaps * or / a number.'
            )
        found[name] = {term[1].upper(): float(term[3] or 1) ** (-1 if term[2] == "/" else 1) for term in terms if term}
    return found


def sources(recipe: Sums) -> list[str]:
    return sorted({source for terms in recipe.values() for source in terms})


def added(terms: Mapping[str, float], values: Any) -> Any:
    return sum(factor * values[source] for source, factor in terms.items())


def features(values: NDArray, names: Sequence[str], derived: str) -> tuple[NDArray, list[str]]:
    """Trees split on one input at a time, so they gain from being given shares or ratios."""
    positive = np.maximum(values, 1e-30)
    if derived == "fractions":
        total = positive.sum(axis=1, keepdims=True)
        return np.hstack([values, positive / total, total]), [*names, *(f"{name} fraction" for name in names), "total"]
    if derived == "ratios":
        first, second = np.triu_indices(len(names), 1)
        ratios = [f"{names[i]} / {names[j]}" for i, j in zip(first.tolist(), second.tolist(), strict=True)]
        return np.hstack([values, np.log(positive[:, first] / positive[:, second])]), [*names, *ratios]
    return values, list(names)
