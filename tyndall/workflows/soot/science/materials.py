"""The refractive indices of the soot and of its coating: a named pair, or the user's own."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tyndall.core.errors import UserError, suggestion
from tyndall.io.containers import on_disk
from tyndall.io.indices import VISIBLE_NM, is_visible, read_index_tables
from tyndall.kernels.arrays import Array, ComplexArray
from tyndall.kernels.soot_materials import COATING_INDEX, SOOT_INDEX

OwnIndex: TypeAlias = complex | str | Path | None
"""One index for every wavelength, or a file with a table of them."""

AMBIENT = "ambient"
PAPER = "paper"
CHOICES = (AMBIENT, PAPER)
WHERE_THEY_HOLD = f"The built-in indices hold from {VISIBLE_NM[0]:g} to {VISIBLE_NM[1]:,g} nm"

# Kim et al. (2015), as Table A2 of Romshoo et al. (2024) has them. The shell is brown carbon.
_PAPER_WAVELENGTHS_NM = (467.0, 530.0, 660.0)
_PAPER_SOOT = (1.92 + 0.67j, 1.96 + 0.65j, 2.0 + 0.63j)
_PAPER_SHELL = (1.59 + 0.11j, 1.47 + 0.04j, 1.47 + 0j)


def checked_choice(indices: str) -> str:
    """One of `CHOICES`, from a user's word in any case."""
    if indices.lower() not in CHOICES:
        raise UserError(f'indices cannot be "{indices}". {suggestion(indices, CHOICES)}')
    return indices.lower()


def named_indices(wavelength_nm: ArrayLike, indices: str) -> tuple[ComplexArray, ComplexArray]:
    """The soot's index and the shell's, for one of `CHOICES`. They are NaN outside `VISIBLE_NM`."""
    wavelength = np.asarray(wavelength_nm, float)
    soot: ArrayLike = SOOT_INDEX
    shell: ArrayLike = COATING_INDEX
    if indices == PAPER:
        soot = np.interp(wavelength, _PAPER_WAVELENGTHS_NM, _PAPER_SOOT)
        shell = np.interp(wavelength, _PAPER_WAVELENGTHS_NM, _PAPER_SHELL)
    visible = is_visible(wavelength)
    unknown = complex(np.nan, np.nan)
    return np.where(visible, soot, unknown), np.where(visible, shell, unknown)


def index_at(wavelength_nm: Array, own: OwnIndex, named: ComplexArray, option: str) -> ComplexArray:
    """The user's `own` index if there is one, or else the `named` one.

    A wavelength with neither is refused, and the message names the command's `option`.
    """
    if own is None:
        found = named
        limit = f"{WHERE_THEY_HOLD}. Give {option} an index, or a table of them."
    elif isinstance(own, str | Path):
        table = read_index_tables(Path(own)).get(None)
        if table is None:
            raise UserError(f"{own} has a column regime, but {option} takes one material.")
        found = table.at(wavelength_nm)
        limit = f"{own} covers {table.wavelength_nm[0]:g} to {table.wavelength_nm[-1]:g} nm."
    else:
        return np.full(len(wavelength_nm), own, complex)
    uncovered_nm = wavelength_nm[np.isnan(found)]
    if len(uncovered_nm):
        raise UserError(f"There is no index at {uncovered_nm[0]:g} nm. {limit}")
    return found


def files_among(*own: OwnIndex) -> list[Path]:
    """The inputs that an output must not replace."""
    return [Path(each) for each in own if isinstance(each, str | Path) and on_disk(Path(each)).exists()]


def described(own: OwnIndex, indices: str) -> str:
    """Where an index came from, for an output to record."""
    if own is None:
        return indices
    if isinstance(own, str | Path):
        return str(own)
    return f"{own.real:g}{own.imag:+g}i"
