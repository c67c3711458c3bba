"""Every column of a table of particles, worked out from whichever of them the table has."""

from dataclasses import dataclass
from typing import NoReturn, TypeAlias

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array, Mask
from tyndall.kernels.soot_materials import SOOT_DENSITY_G_PER_CM3
from tyndall.workflows.soot.io.particles import REQUIRED, SIZES, UNITS
from tyndall.workflows.soot.science import mobility
from tyndall.workflows.soot.science.materials import named_indices
from tyndall.workflows.soot.science.particle import (
    CORE_RADIUS_NM,
    SHELL_DENSITY_G_PER_CM3,
    Particles,
    outer_radius_nm,
    size_parameter,
)

Columns: TypeAlias = dict[str, Array]

_MAY_BE_ZERO = ("fraction_of_coating", "m_im_bc", "m_im_organics")
_SIZE_TOLERANCE = 0.02  # How far two measures of one particle's size may disagree.
_RADIUS_ROUNDING = 1e-6


@dataclass(frozen=True)
class _Given:
    """What the user gave. Each column of `UNITS` is here, with NaN where there is no value."""

    columns: Columns
    labels: pd.Index
    place: str

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def or_default(self, name: str, default: Array | float) -> Array:
        return np.where(np.isnan(self[name]), default, self[name])

    def refuse(self, row: int, complaint: str) -> NoReturn:
        raise UserError(f"{self.place} {self.labels[row]}: {complaint}.")


def completed(frame: pd.DataFrame, place: str, indices: str, law: str, prefactor: float) -> Columns:
    """Every column of `UNITS`, as used. An index that is neither given nor built in is NaN.

    Args:
        frame: rows whose inputs have their names of `UNITS`.
        place: what comes before a row's label in a message, such as "in.csv, line".
        indices: the named indices, for rows that have none of their own.
        law: the mobility law.
        prefactor: of the aggregates' fractal law.
    """
    inputs = frame.reindex(columns=list(UNITS))
    given = _Given({name: inputs[name].to_numpy(float) for name in UNITS}, frame.index, place)
    _check_values(given)
    _check_required(given)

    core_nm, outer_nm = _monomer_radii(given)
    curves = mobility.mobility_curves(law, given["fractal_dimension"], prefactor)
    sizes = _sizes(given, core_nm, outer_nm, curves)
    soot, shell = named_indices(given["wavelength"], indices)
    return {
        "wavelength": given["wavelength"],
        "fractal_dimension": given["fractal_dimension"],
        "fraction_of_coating": (100.0 * (1.0 - (core_nm / outer_nm) ** 3)).round(10),
        "primary_particle_size": outer_nm,
        "number_of_primary_particles": sizes["number_of_primary_particles"],
        "vol_equi_radius_outer": sizes["vol_equi_radius_outer"],
        "vol_equi_radius_inner": sizes["vol_equi_radius_inner"],
        "equi_mobility_dia": sizes["equi_mobility_dia"],
        "core_radius": core_nm,
        "m_real_bc": given.or_default("m_real_bc", soot.real),
        "m_im_bc": given.or_default("m_im_bc", soot.imag),
        "m_real_organics": given.or_default("m_real_organics", shell.real),
        "m_im_organics": given.or_default("m_im_organics", shell.imag),
        "density_bc": given.or_default("density_bc", SOOT_DENSITY_G_PER_CM3),
        "density_organics": given.or_default("density_organics", SHELL_DENSITY_G_PER_CM3),
    }


def lacks_an_index(columns: Columns) -> Mask:
    """Which completed rows have no index for their soot, or for a coating that they have."""
    no_soot = np.isnan(columns["m_real_bc"] + columns["m_im_bc"])
    no_shell = np.isnan(columns["m_real_organics"] + columns["m_im_organics"])
    return no_soot | (no_shell & (columns["fraction_of_coating"] > 0))


def dimensionless(columns: Columns) -> Particles:
    """Completed rows as the model's inputs."""
    return {
        "monomers": columns["number_of_primary_particles"],
        "core_size": size_parameter(columns["core_radius"], columns["wavelength"]),
        "fractal_dimension": columns["fractal_dimension"],
        "coating_fraction": columns["fraction_of_coating"] / 100.0,
        "soot_n": columns["m_real_bc"],
        "soot_k": columns["m_im_bc"],
        "shell_n": columns["m_real_organics"],
        "shell_k": columns["m_im_organics"],
    }


def _check_values(given: _Given) -> None:
    for name, values in given.columns.items():
        impossible = np.isinf(values) | (values < 0)
        if name not in _MAY_BE_ZERO:
            impossible |= values == 0
        if name == "fraction_of_coating":
            impossible |= values >= 100
        if impossible.any():
            row = int(impossible.argmax())
            given.refuse(row, f"{name} cannot be {values[row]:g}")


def _check_required(given: _Given) -> None:
    for choices in REQUIRED:
        has_none = np.isnan([given[name] for name in choices]).all(axis=0)
        if has_none.any():
            given.refuse(int(has_none.argmax()), f"there is no {' or '.join(choices)}")


def _monomer_radii(given: _Given) -> tuple[Array, Array]:
    """A monomer's core radius and outer radius. A given outer radius wins over the coating's."""
    core_nm = given.or_default("core_radius", CORE_RADIUS_NM)
    from_coating = outer_radius_nm(core_nm, given["fraction_of_coating"] / 100.0)
    outer_nm = given.or_default("primary_particle_size", from_coating)
    too_small = outer_nm < core_nm * (1 - _RADIUS_ROUNDING)
    if too_small.any():
        row = int(too_small.argmax())
        limit = f"the core_radius of {core_nm[row]:g} nm"
        given.refuse(row, f"primary_particle_size is {outer_nm[row]:g} nm, which is below {limit}")
    return core_nm, np.maximum(outer_nm, core_nm)


def _sizes(
    given: _Given,
    core_nm: Array,
    outer_nm: Array,
    curves: mobility.MobilityCurves,
) -> Columns:
    """All of `SIZES`, from the first that each row has. Any others must agree with it."""
    monomers_from = {
        "number_of_primary_particles": given["number_of_primary_particles"],
        "vol_equi_radius_inner": (given["vol_equi_radius_inner"] / core_nm) ** 3,
        "vol_equi_radius_outer": (given["vol_equi_radius_outer"] / outer_nm) ** 3,
        "equi_mobility_dia": curves.monomers(given["equi_mobility_dia"], outer_nm),
    }
    candidates = np.array([monomers_from[name] for name in SIZES])
    first_given = np.isnan(candidates).argmin(axis=0)
    monomers = np.choose(first_given, candidates)
    sizes = {
        "number_of_primary_particles": monomers,
        "vol_equi_radius_inner": core_nm * np.cbrt(monomers),  # Romshoo et al. (2024), Eq. A1.
        "vol_equi_radius_outer": outer_nm * np.cbrt(monomers),
        "equi_mobility_dia": curves.diameter_nm(monomers, outer_nm),
    }

    # The authors' tables have a mobility by their own law beside the other sizes.
    papers_curves = mobility.mobility_curves(mobility.PAPER, given["fractal_dimension"])
    papers_mobility = papers_curves.diameter_nm(monomers, outer_nm)
    for name, derived in sizes.items():
        conflicting = _disagree(given[name], derived)
        if name == "equi_mobility_dia":
            conflicting &= _disagree(given[name], papers_mobility)
        if conflicting.any():
            row = int(conflicting.argmax())
            given.refuse(
                row,
                f"{name} is {given[name][row]:.5g}, but {SIZES[first_given[row]]} makes it "
                f"{derived[row]:.5g} with monomers of radius {outer_nm[row]:.4g} nm. "
                "Keep one of them, or give that radius as primary_particle_size",
            )
    return sizes


def _disagree(given: Array, derived: Array) -> Mask:
    return abs(given / derived - 1) > _SIZE_TOLERANCE
