"""A table of particles in the columns of Romshoo et al. (2024), completed from whichever of them it has."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.kernels.soot_materials import SOOT_DENSITY_G_PER_CM3
from tyndall.workflows.soot.box import Particles
from tyndall.workflows.soot.science import mobility
from tyndall.workflows.soot.science.materials import named_indices
from tyndall.workflows.soot.science.particle import CORE_RADIUS_NM, SHELL_DENSITY_G_PER_CM3, outer_radius_nm

UNITS = {
    "wavelength": "nm",
    "fractal_dimension": "1",
    "fraction_of_coating": "percent",
    "primary_particle_size": "nm",
    "number_of_primary_particles": "1",
    "vol_equi_radius_outer": "nm",
    "vol_equi_radius_inner": "nm",
    "equi_mobility_dia": "nm",
    "core_radius": "nm",
    "m_real_bc": "1",
    "m_im_bc": "1",
    "m_real_organics": "1",
    "m_im_organics": "1",
    "density_bc": "g cm-3",
    "density_organics": "g cm-3",
}
"""The columns that can be given."""

SIZES = ("number_of_primary_particles", "vol_equi_radius_inner", "vol_equi_radius_outer", "equi_mobility_dia")
_DISAGREEMENT = 0.02
_MAY_BE_ZERO = ("fraction_of_coating", "m_im_bc", "m_im_organics")
_ALSO = {
    "fractal_dimension": ("df",),
    "fraction_of_coating": ("coating_percent",),
    "number_of_primary_particles": ("monomers", "npp"),
    "equi_mobility_dia": ("mobility_diameter",),
    "m_real_bc": ("soot_n",),
    "m_im_bc": ("soot_k",),
    "m_real_organics": ("shell_n",),
    "m_im_organics": ("shell_k",),
}


def squeezed(heading: str) -> str:
    """Without case, separators, or a unit that is ours anyway."""
    return re.sub(r"[^a-z0-9]", "", heading.lower()).removesuffix("nm")


_NAMES = {squeezed(spelling): name for name in UNITS for spelling in (name, *_ALSO.get(name, ()))}


def input_name(heading: str) -> str | None:
    return _NAMES.get(squeezed(heading))


def check_headings(headings: list[str], source: str) -> None:
    """A misspelt column would otherwise be passed through, and its default used."""
    absent = {key: name for key, name in _NAMES.items() if name not in headings}
    for heading in (each for each in headings if each not in UNITS):
        if near := get_close_matches(squeezed(heading), absent, n=1, cutoff=0.85):
            name = absent[near[0]]
            raise UserError(
                f'{source}: is the column "{heading}" meant as {name} ({UNITS[name]})? Name it so, or unlike that.'
            )
    for choices in (["wavelength"], ["fractal_dimension"], ["fraction_of_coating", "primary_particle_size"], SIZES):
        if not set(choices) & set(headings):
            raise UserError(f"{source} needs a column {' or '.join(choices)}.")


def completed(frame: pd.DataFrame, place: str, indices: str, law: str, prefactor: float) -> dict[str, Array]:
    """Every column of `UNITS`, as used. An index that is neither given nor built in is NaN.

    Args:
        place: comes before a row's label in a message.
        indices, law: the named indices, and the mobility law.
        prefactor: of the aggregates' fractal law.
    """
    given = {name: frame[name].to_numpy(float) if name in frame else np.full(len(frame), np.nan) for name in UNITS}

    def refuse(wrong: Any, complaint: Callable[[int], str]) -> None:
        if wrong.any():
            raise UserError(f"{place} {frame.index[wrong.argmax()]}: {complaint(int(wrong.argmax()))}.")

    def filled(name: str, default: Array | float) -> Array:
        return np.where(np.isnan(given[name]), default, given[name])

    for name, values in given.items():
        wrong = np.isinf(values) | (values < 0 if name in _MAY_BE_ZERO else values <= 0)
        refuse(wrong | (values >= 100) * (name == "fraction_of_coating"), lambda i: f"{name} cannot be {values[i]:g}")  # noqa: B023
    for names in (["wavelength"], ["fractal_dimension"], ["fraction_of_coating", "primary_particle_size"], SIZES):
        refuse(np.isnan([given[name] for name in names]).all(axis=0), lambda _: f"there is no {' or '.join(names)}")  # noqa: B023

    core = filled("core_radius", CORE_RADIUS_NM)
    radius = filled("primary_particle_size", outer_radius_nm(core, given["fraction_of_coating"] / 100.0))
    refuse(
        radius < core * (1 - 1e-6),
        lambda i: f"primary_particle_size is {radius[i]:g} nm, which is below the core_radius of {core[i]:g} nm",
    )
    radius = np.maximum(radius, core)
    curves = mobility.mobility_curves(law, given["fractal_dimension"], prefactor)
    counts = np.array(
        [
            given[SIZES[0]],
            (given[SIZES[1]] / core) ** 3,
            (given[SIZES[2]] / radius) ** 3,
            curves.monomers(given[SIZES[3]], radius),
        ]
    )
    first = np.isnan(counts).argmin(axis=0)
    count = counts[first, np.arange(len(frame))]
    sizes = dict(
        zip(
            SIZES,
            (count, core * np.cbrt(count), radius * np.cbrt(count), curves.diameter_nm(count, radius)),
            strict=True,
        )
    )
    # The authors' tables have a mobility by their own law beside the other sizes.
    theirs = mobility.mobility_curves(mobility.PAPER, given["fractal_dimension"]).diameter_nm(count, radius)
    for name, values in sizes.items():
        wrong = _disagree(given[name], values)
        if name == "equi_mobility_dia":
            wrong &= _disagree(given[name], theirs)
        refuse(
            wrong,
            lambda i: (
                f"{name} is {given[name][i]:.5g}, but {SIZES[first[i]]} makes it {values[i]:.5g} with monomers "  # noqa: B023
                f"of radius {radius[i]:.4g} nm. Keep one of them, or give that radius as primary_particle_size"
            ),
        )

    soot, shell = named_indices(given["wavelength"], indices)
    defaults = {
        "m_real_bc": soot.real,
        "m_im_bc": soot.imag,
        "m_real_organics": shell.real,
        "m_im_organics": shell.imag,
    }
    used = given | sizes | {name: filled(name, values) for name, values in defaults.items()}
    return used | {
        "fraction_of_coating": (100.0 * (1.0 - (core / radius) ** 3)).round(10),
        "primary_particle_size": radius,
        "core_radius": core,
        "density_bc": filled("density_bc", SOOT_DENSITY_G_PER_CM3),
        "density_organics": filled("density_organics", SHELL_DENSITY_G_PER_CM3),
    }


def _disagree(given: Array, derived: Array) -> NDArray[np.bool_]:
    return abs(given / derived - 1) > _DISAGREEMENT


def lacks_an_index(columns: dict[str, Array]) -> NDArray[np.bool_]:
    no_soot = np.isnan(columns["m_real_bc"] + columns["m_im_bc"])
    no_shell = np.isnan(columns["m_real_organics"] + columns["m_im_organics"])
    return no_soot | (no_shell & (columns["fraction_of_coating"] > 0))


def dimensionless(columns: dict[str, Array]) -> Particles:
    return {
        "monomers": columns["number_of_primary_particles"],
        "core_size": 2.0 * np.pi * columns["core_radius"] / columns["wavelength"],
        "fractal_dimension": columns["fractal_dimension"],
        "coating_fraction": columns["fraction_of_coating"] / 100.0,
        "soot_n": columns["m_real_bc"],
        "soot_k": columns["m_im_bc"],
        "shell_n": columns["m_real_organics"],
        "shell_k": columns["m_im_organics"],
    }
