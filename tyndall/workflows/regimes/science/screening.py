"""Which properties are clustered, and which retrievals are trusted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError, suggestion
from tyndall.workflows.regimes.science.quantities import (
    EXPONENTS,
    MODES,
    QUANTITIES,
    SPECTRAL,
    VOLUMES,
    channel_columns,
)

GROUPS = {
    **{name: channel_columns(name) for name in SPECTRAL},
    **{name: [name] for name in EXPONENTS},
    "modes": list(MODES),
    "volume": VOLUMES,
}
"""The columns behind each name that `--features` takes."""

PAPER_FEATURES = [
    "ssa",
    "asymmetry",
    "real_index",
    "imaginary_index",
    "lidar_ratio",
    "depolarisation",
    "angstrom",
]
MAX_IMAGINARY_INDEX = 0.1

# Level 2.0 gives these quantities only where the AOD at 440 nm is high enough to show absorption.
_NEED_HIGH_AOD = ("ssa", "absorption", "real_index", "imaginary_index", "lidar", "depolarisation")
_LEVEL2_MIN_AOD = 0.4

_OUTLIER_DEVIATIONS = 12.0
_WINSORISED_SHARE = 0.005
OUTLIER = f"over {_OUTLIER_DEVIATIONS:g} deviations from the median"
_INCOMPLETE = "lacks a feature"
_FAILS_CHECKS = "Level 1.5 that fails Level 2.0's checks"
_UNCHECKED = "Level 1.5 without the flags of Level 2.0's checks"
_LOW_AOD = f"Level 1.5 with AOD at 440 nm below {_LEVEL2_MIN_AOD}"
_NO_AOD = "Level 1.5 without an AOD at 440 nm"


@dataclass(frozen=True)
class Screening:
    """Which retrievals are trusted. By default they are those that Level 2.0 would have.

    Attributes:
        keep_level15: keep all of Level 1.5.
        keep_hazy_level15: keep Level 1.5 where the AOD at 440 nm is 0.4 or more, whatever its flags.
        max_imaginary_index: leave out a retrieval whose imaginary index reaches this.
    """

    keep_level15: bool = False
    keep_hazy_level15: bool = False
    max_imaginary_index: float = MAX_IMAGINARY_INDEX


DEFAULT_SCREENING = Screening()


def feature_columns(features: str | Sequence[str] | None) -> list[str]:
    """Columns from the names of groups, or of single columns. By default they are the paper's."""
    if isinstance(features, str):
        features = re.split(r"[,\s]+", features.strip())
    if not features:
        features = PAPER_FEATURES

    columns: list[str] = []
    for given in features:
        name = given.lower().replace("-", "_").replace("polariz", "polaris")
        if name in GROUPS:
            columns.extend(GROUPS[name])
        elif name in QUANTITIES:
            columns.append(name)
        else:
            raise UserError(f'There is no feature "{name}". {suggestion(name, GROUPS)}')
    return list(dict.fromkeys(columns))


def screen(table: pd.DataFrame, columns: list[str], screening: Screening) -> pd.Series:
    """Why each retrieval is left out, or "" to keep it. The first rule that fits is given."""
    complete = table[columns].notna().all(axis=1)
    if not complete.any():
        raise UserError(_no_complete_row_message(table, columns))
    rules = {_INCOMPLETE: ~complete}
    if not screening.keep_level15:
        rules |= _level15_rules(table, columns, screening.keep_hazy_level15)
    high_index = f"imaginary index of {screening.max_imaginary_index:g} or more"
    rules[high_index] = _too_absorbing(table, screening)

    reasons = np.select(list(rules.values()), list(rules), default="")
    return pd.Series(reasons, table.index)


def _too_absorbing(table: pd.DataFrame, screening: Screening) -> pd.Series:
    return (table[GROUPS["imaginary_index"]] >= screening.max_imaginary_index).any(axis=1)


def _level15_rules(table: pd.DataFrame, columns: list[str], keep_hazy: bool) -> dict[str, pd.Series]:
    """The rows of Level 1.5 that each reason leaves out.

    Daily means have no flags, and Version 2 has only one of the two, so nothing vouches for those.
    """
    level15 = table["level"] < 2
    flags = table[["retrieval_is_level2", "aod_is_level2"]]
    in_doubt = level15 & ~(flags == 1).all(axis=1)
    rules = {}
    if not keep_hazy:
        rules[_FAILS_CHECKS] = in_doubt & (flags == 0).any(axis=1)
        rules[_UNCHECKED] = in_doubt

    has_absorption = any(name.startswith(_NEED_HIGH_AOD) for name in columns)
    must_be_hazy = level15 if has_absorption else in_doubt
    aod = table["coincident_aod"].fillna(table["sun_aod_440"]).fillna(table["aod_440"])
    rules[_LOW_AOD] = must_be_hazy & (aod < _LEVEL2_MIN_AOD)
    rules[_NO_AOD] = must_be_hazy & aod.isna()
    return rules


def _level15_remedies(table: pd.DataFrame, columns: list[str], screening: Screening) -> list[str]:
    """A sentence for each option that would keep more of Level 1.5, with how many rows pass then."""

    def passing(choice: Screening) -> int:
        return int((screen(table, columns, choice) == "").sum())

    now = passing(screening)
    keeping_hazy = replace(screening, keep_hazy_level15=True)
    with_hazy = passing(keeping_hazy)
    with_all = passing(replace(screening, keep_level15=True))
    remedies = []
    if with_hazy > now:
        hazy = f"Level 1.5 whose AOD at 440 nm is {_LEVEL2_MIN_AOD} or more"
        remedies.append(f"--keep-hazy-level15 keeps {hazy}, and then {with_hazy:,} rows pass.")
    if with_all > with_hazy:
        remedies.append(f"--keep-level15 keeps Level 1.5 at any AOD, and then {with_all:,} rows pass.")
    if (screen(table, columns, keeping_hazy) == _NO_AOD).any():
        remedies.append("To tell which rows are hazy, add the site's .cad or .aod file.")
    return remedies


def explain(table: pd.DataFrame, columns: list[str], screening: Screening) -> str:
    """For a message: how many rows each reason leaves out, and the options that keep them."""
    reasons = screen(table, columns, screening)
    left_out = reasons[reasons != ""].value_counts()
    sentences = [f"Left out {count:,}: {reason}." for reason, count in left_out.items()]
    sentences += _level15_remedies(table, columns, screening)
    if _INCOMPLETE in left_out:
        sentences.append("With fewer --features, more rows have them all.")
    if _too_absorbing(table, screening).any():
        sentences.append("--max-imaginary-index sets the limit of the index.")
    return " ".join(sentences)


def _no_complete_row_message(table: pd.DataFrame, columns: list[str]) -> str:
    available = []
    lacking = []
    for name, group in GROUPS.items():
        if table[group].notna().all(axis=1).any():
            available.append(name)
        elif set(group) & set(columns):
            lacking.append(name)

    problem = "No retrieval has all the features"
    if lacking:
        problem += f": the data lack {', '.join(lacking)}"
    choices = ",".join(available) if available else "none"
    return (
        f"{problem}. Version 2 has no lidar ratio or depolarisation, and a one-product file needs "
        f"its fellows. Pick others with --features, from: {choices}."
    )


def is_outlier(features: pd.DataFrame) -> pd.Series:
    """Whether each row is so far from the rest that it would take a cluster to itself."""
    levels = [_WINSORISED_SHARE, 0.5, 1 - _WINSORISED_SHARE]
    low, median, high = features.quantile(levels, interpolation="nearest").to_numpy()
    # Winsorised, since an outlier would otherwise widen the deviation that it is judged by.
    deviation = features.clip(low, high, axis=1).std().replace(0, np.inf)
    return (abs(features - median) > _OUTLIER_DEVIATIONS * deviation).any(axis=1)
