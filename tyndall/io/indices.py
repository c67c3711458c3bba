"""A user's refractive index by wavelength, for the aerosol workflows."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from tyndall.core.errors import UserError
from tyndall.io.table import read_whole

VISIBLE_NM = (350.0, 1100.0)
"""Where an index that was measured in visible light is taken to hold."""

_COLUMNS = {
    "wavelengthnm": "wavelength_nm",
    "wavelengthum": "wavelength_um",
    "n": "n",
    "k": "k",
    "regime": "regime",
}


def is_visible(wavelength_nm: ArrayLike) -> NDArray[np.bool_]:
    """Whether a visible index holds at each wavelength."""
    wavelength = np.asarray(wavelength_nm)
    return (wavelength >= VISIBLE_NM[0]) & (wavelength <= VISIBLE_NM[1])


@dataclass(frozen=True)
class IndexTable:
    """n + ik at rising wavelengths."""

    wavelength_nm: NDArray[np.float64]
    index: NDArray[np.complex128]

    def at(self, wavelength_nm: ArrayLike) -> NDArray[np.complex128]:
        """Interpolated linearly, and NaN beyond the table's ends."""
        wavelength = np.asarray(wavelength_nm, float)
        return np.asarray(np.interp(wavelength, self.wavelength_nm, self.index, np.nan, np.nan), complex)


def _column_name(heading: str) -> str | None:
    plain = heading.casefold().replace("\N{GREEK SMALL LETTER MU}", "u")
    return _COLUMNS.get(re.sub(r"[^a-z]", "", plain))


def read_index_tables(path: Path) -> dict[int | None, IndexTable]:
    """A file's tables, by its column `regime`. Without that column there is one table, under None.

    The other columns are `wavelength_nm` or `wavelength_um`, `n` and `k`.
    """
    rows = read_whole(path, _column_name)
    if not {"n", "k"} <= set(rows) or ("wavelength_nm" in rows) == ("wavelength_um" in rows):
        raise UserError(f"{path} needs the columns n and k, and either wavelength_nm or wavelength_um.")
    if "wavelength_um" in rows:
        rows["wavelength_nm"] = (1e3 * rows["wavelength_um"]).round(6)
    valid = (rows["wavelength_nm"] > 0) & (rows["n"] > 0) & (rows["k"] >= 0)
    if not valid.all():
        raise UserError(f"{path}, line {valid.idxmin()}: the wavelength and n must be above 0, and k at least 0.")
    if "regime" not in rows:
        return {None: _table(rows, path)}
    whole = rows["regime"] % 1 == 0
    if not whole.all():
        raise UserError(f"{path}, line {whole.idxmin()}: the regime must be given by its number.")
    return {int(regime): _table(rows[rows["regime"] == regime], path) for regime in rows["regime"].unique()}


def _table(rows: pd.DataFrame, path: Path) -> IndexTable:
    rows = rows.drop_duplicates(["wavelength_nm", "n", "k"])
    repeated = rows["wavelength_nm"].duplicated()
    if repeated.any():
        raise UserError(f"{path}, line {repeated.idxmax()}: this wavelength already has another index. Keep one.")
    rows = rows.sort_values("wavelength_nm")
    return IndexTable(rows["wavelength_nm"].to_numpy(), (rows["n"] + 1j * rows["k"]).to_numpy())
