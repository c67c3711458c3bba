"""Which properties are clustered, and which retrievals are trusted."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError, suggestion
from tyndall.workflows.regimes.io.aeronet import MODES, QUANTITIES, SPECTRAL, VOLUMES, WAVELENGTHS_NM

GROUPS = {
    **{name: [f"{name}_{nm}" for nm in WAVELENGTHS_NM] for name in SPECTRAL},
    **{name: [name] for name in ("angstrom", "sun_angstrom", "absorption_angstrom")},
    "modes": [*MODES],
    "volume": VOLUMES,
}
PAPER = ["ssa", "asymmetry", "real_index", "imaginary_index", "lidar_ratio", "depolarisation", "angstrom"]
MAX_IMAGINARY_INDEX = 0.1
_LEAST_AOD = 0.4
_FAR_DEVIATIONS = 12.0


def feature_columns(features: str | Sequence[str] | None) -> list[str]:
    """Columns from the names of groups, or of single columns."""
    names = re.split(r"[,\s]+", features.strip()) if isinstance(features, str) else features or PAPER
    columns: list[str] = []
    for name in (name.lower().replace("-", "_").replace("polariz", "polaris") for name in names):
        if name not in GROUPS and name not in QUANTITIES:
            raise UserError(f'There is no feature "{name}". {suggestion(name, GROUPS)}')
        columns += GROUPS.get(name, [name])
    return list(dict.fromkeys(columns))


def screen(table: pd.DataFrame, columns: list[str], keep_level15: bool, max_imaginary_index: float) -> pd.Series:
    """Why each retrieval is left out, or "" to keep it."""
    if (complete := table[columns].notna().all(axis=1)).sum() == 0:
        held = [name for name, group in GROUPS.items() if table[group].notna().all(axis=1).any()]
        lacking = [name for name, group in GROUPS.items() if name not in held and set(group) & set(columns)]
        raise UserError(
            f"No retrieval has all the features{': the data lack ' + ', '.join(lacking) if lacking else ''}. Version 2 "
            "has no lidar ratio or depolarisation, and a one-product file needs its fellows. Pick others with "
            f"--features (in a job, database.features), from: {','.join(held) or 'none'}."
        )
    provisional = (table["level"] < 2) & (not keep_level15)
    aod = table["coincident_aod"].fillna(table["sun_aod_440"]).fillna(table["aod_440"])
    absorbing = any(name.startswith(("ssa", "absorption", "real", "imaginary", "lidar", "depol")) for name in columns)
    rules = {
        "lacks a feature": ~complete,
        "Level 1.5 that fails Level 2.0's checks": provisional
        & (table[["retrieval_is_level2", "aod_is_level2"]] == 0).any(axis=1),
        f"Level 1.5 with AOD at 440 nm below {_LEAST_AOD}": provisional & absorbing & ~(aod >= _LEAST_AOD),
        f"imaginary index of {max_imaginary_index:g} or more": (
            table[GROUPS["imaginary_index"]] >= max_imaginary_index
        ).any(axis=1),
    }
    return pd.Series(np.select(list(rules.values()), list(rules), ""), table.index)


def far_out(values: pd.DataFrame) -> pd.Series:
    """Rows so far from the rest that they would take a cluster to themselves."""
    low, middle, high = values.quantile([0.005, 0.5, 0.995], interpolation="nearest").to_numpy()
    deviation = values.clip(low, high, axis=1).std().replace(0, np.inf)
    return (abs(values - middle) > _FAR_DEVIATIONS * deviation).any(axis=1)


FAR_OUT = f"over {_FAR_DEVIATIONS:g} deviations from the median"
