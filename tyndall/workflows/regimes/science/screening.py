"""Which properties are clustered, and which retrievals are trusted."""

import re
from collections.abc import Sequence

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


def screen(
    table: pd.DataFrame,
    columns: list[str],
    keep_level15: bool,
    max_imaginary_index: float,
) -> pd.Series:
    """Why each retrieval is left out, or "" to keep it. The first rule that fits is given."""
    complete = table[columns].notna().all(axis=1)
    if not complete.any():
        raise UserError(_no_complete_row_message(table, columns))
    rules = {"lacks a feature": ~complete}

    if not keep_level15:
        level15 = table["level"] < 2
        fails_checks = (table["retrieval_is_level2"] == 0) | (table["aod_is_level2"] == 0)
        rules["Level 1.5 that fails Level 2.0's checks"] = level15 & fails_checks
        if any(name.startswith(_NEED_HIGH_AOD) for name in columns):
            aod = table["coincident_aod"].fillna(table["sun_aod_440"]).fillna(table["aod_440"])
            hazy = aod >= _LEVEL2_MIN_AOD
            rules[f"Level 1.5 with AOD at 440 nm below {_LEVEL2_MIN_AOD}"] = level15 & ~hazy

    too_absorbing = (table[GROUPS["imaginary_index"]] >= max_imaginary_index).any(axis=1)
    rules[f"imaginary index of {max_imaginary_index:g} or more"] = too_absorbing

    reasons = np.select(list(rules.values()), list(rules), default="")
    return pd.Series(reasons, table.index)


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
        f"its fellows. Pick others with --features (in a job, database.features), from: {choices}."
    )


def is_outlier(features: pd.DataFrame) -> pd.Series:
    """Whether each row is so far from the rest that it would take a cluster to itself."""
    levels = [_WINSORISED_SHARE, 0.5, 1 - _WINSORISED_SHARE]
    low, median, high = features.quantile(levels, interpolation="nearest").to_numpy()
    # Winsorised, since an outlier would otherwise widen the deviation that it is judged by.
    deviation = features.clip(low, high, axis=1).std().replace(0, np.inf)
    return (abs(features - median) > _OUTLIER_DEVIATIONS * deviation).any(axis=1)
