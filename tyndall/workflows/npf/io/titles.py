"""What a wide or long table says in words about its sizes and values: in its title, its corner and its headings."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from tyndall.core.errors import UserError
from tyndall.workflows.npf.io import headings, metadata
from tyndall.workflows.npf.science.scans import Scans
from tyndall.workflows.npf.science.settings import SizeUnit

_ABOUT_SIZES = re.compile(r"(diam\w*|sizes?|dp|midpoints?|bins?)(?![a-z])[^,;\t\d\n]{0,20}", re.IGNORECASE)
_RADIUS = re.compile(r"^.*?(?<![a-z])(radi(us|i)|dlog_?r|r(?=_\d))(?![a-z]).*", re.IGNORECASE | re.MULTILINE)
_NOT_OF_THE_SIZES = re.compile(r"dma|inner|outer|tube|inlet|diam|km", re.IGNORECASE)
_STATED_FILL = re.compile(
    r"(?:missing|fill|no.?data)[ _a-z]{0,20}[:=, ]+(-?9[\d.]+(?:e[+-]?\d+)?|-\d[\d.]*)(?<!\.)", re.IGNORECASE
)
_NINES = [float(f"{'9' * whole}.{'9' * decimals}") for whole in range(3, 11) for decimals in range(5)]


def size_units_in(text: str) -> set[SizeUnit]:
    """The unit in each phrase that speaks of the sizes, such as "time / Dp (um)"."""
    phrases = [words[0] for words in _ABOUT_SIZES.finditer(text)]
    units = [headings.unit_in(phrase) for phrase in phrases if not re.search("cut|inlet", phrase)]
    return {unit for unit in units if unit}


def refuse_radii(description: str, path: Path) -> None:
    """Radii that were taken for diameters would halve every size and growth rate."""
    for line in _RADIUS.finditer(description):
        if not _NOT_OF_THE_SIZES.search(line[0]):
            raise UserError(f'{path} says "{line[0].strip()[:60]}", so its sizes seem to be radii. Give diameters.')


def without_fills(values: pd.DataFrame, title: str) -> pd.DataFrame:
    """NaN for the number that the title gives to gaps, and for scans that are nothing but nines, such as 9999.9."""
    stated = pd.to_numeric(pd.Series(_STATED_FILL.findall(title), dtype="str"), errors="coerce")
    is_filled_scan = (values.isin(_NINES) | values.isna()).all(axis=1)
    return values.mask(values.isin(stated.tolist())).mask(is_filled_scan, axis=0)


def as_described(scans: Scans, description: str) -> Scans:
    """The scans, marked as of ions or as per standard volume if their description says so."""
    if metadata.says_standard(description):
        scans = metadata.with_reference(scans, metadata.standard_conditions(description))
    if "particle" in description.lower():
        return scans
    return replace(scans, ions=metadata.polarity_in(description))
