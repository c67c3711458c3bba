"""Making an aggregate, as positions and a picture."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.core.version import VERSION
from tyndall.io import write
from tyndall.io.indices import is_visible
from tyndall.kernels.aggregates import PREFACTOR, Method, fractal
from tyndall.kernels.arrays import Array
from tyndall.workflows.soot.io.positions import SUFFIXES, Spheres, check_layout, write_positions
from tyndall.workflows.soot.science import materials
from tyndall.workflows.soot.science.particle import (
    CORE_RADIUS_NM,
    checked_coating_fraction,
    outer_radius_nm,
)


def aggregate(
    monomers: int,
    fractal_dimension: float,
    *,
    coating_percent: float = 0.0,
    core_radius_nm: float = CORE_RADIUS_NM,
    prefactor: float = PREFACTOR,
    method: str | None = None,
    seed: int = 0,
    output: str | Path | None = None,
    layout: str | None = None,
    wavelength_nm: float | None = None,
    indices: str = materials.AMBIENT,
    plot: str | Path | None = None,
) -> xr.Dataset:
    """Grow a random fractal aggregate of equal spheres that touch.

    It obeys the fractal law N = kf (Rg / a)**Df, where a is a monomer's radius with its shell.
    This is the particle of Romshoo et al. (2024), doi:10.5194/acp-24-8821-2024.

    Args:
        monomers: the number of spheres, N.
        fractal_dimension: Df, from about 1.5 (open) to 2.9 (compact).
        coating_percent: the shell's share of each monomer's volume, in percent.
        core_radius_nm: the radius of a monomer's soot core, in nm.
        prefactor: kf of the fractal law.
        method: "cluster-cluster" or "particle-cluster". None is the first up to a fractal
            dimension of 2.3, and the second above it.
        seed: the same seed gives the same aggregate.
        output: a file to write: .pos for MSTM 4, .dat for FracVAL, or .csv, .nc or .zarr.
        layout: "mstm4", "mstm3" or "fracval", instead of what the suffix implies.
        wavelength_nm: an MSTM file also gets the refractive indices at this wavelength, in nm.
        indices: which indices those are: "ambient" or "paper".
        plot: a .png, .svg or .pdf file for a picture.

    Returns:
        `x_nm`, `y_nm`, `z_nm`, `radius_nm` and `core_radius_nm` by sphere. The attributes hold the
        `method`, the `gyration_radius_nm`, and the `law_radius_nm` that was aimed for.

    Example:
        >>> from tyndall.workflows import soot
        >>> made = soot.aggregate(50, 1.8, coating_percent=87.5)
        >>> float(made["radius_nm"][0]), round(made.gyration_radius_nm), made.method
        (30.0, 238, 'cluster-cluster')
    """
    _check_lengths(core_radius_nm, wavelength_nm)
    indices = materials.checked_choice(indices)
    if layout is None:
        write.check_output(output, (*SUFFIXES, *write.DATA))
    else:
        layout = layout.lower()
        check_layout(layout)
        write.check_output(output, (*SUFFIXES, ".txt"))
    write.check_output(plot, write.PICTURES)
    radius_nm = float(outer_radius_nm(core_radius_nm, checked_coating_fraction(coating_percent)))

    if method is not None:
        method = method.lower()
    growth = cast(Method | None, method)  # `fractal` refuses any other word.
    made = fractal(monomers, fractal_dimension, prefactor, method=growth, seed=seed)
    dataset = _dataset_of(radius_nm * made.centres, radius_nm, core_radius_nm)
    dataset.attrs = {
        "method": made.method,
        "seed": str(seed),
        "fractal_dimension": fractal_dimension,
        "prefactor": prefactor,
        "gyration_radius_nm": radius_nm * made.gyration_radius,
        "law_radius_nm": radius_nm * made.law_radius,
        "tyndall_version": VERSION,
    }
    if output:
        _write(dataset, Path(output), layout, wavelength_nm, indices)
    if plot:
        from tyndall.workflows.soot.plots import aggregate_figure

        write.write_figure(aggregate_figure(dataset), plot)
    return dataset


def spheres_of(dataset: xr.Dataset) -> Spheres:
    """The monomers of a result of `aggregate`."""
    centres = np.column_stack([dataset["x_nm"], dataset["y_nm"], dataset["z_nm"]])
    return Spheres(centres, dataset["radius_nm"].values, dataset["core_radius_nm"].values)


def _check_lengths(core_radius_nm: float, wavelength_nm: float | None) -> None:
    lengths = [core_radius_nm]
    if wavelength_nm:
        lengths.append(wavelength_nm)
    if not all(0 < length < np.inf for length in lengths):
        raise UserError("The core's radius and the wavelength must be above 0.")
    if wavelength_nm and not is_visible(wavelength_nm):
        remedy = f"{materials.WHERE_THEY_HOLD}. Leave out the wavelength."
        raise UserError(f"There is no index at {wavelength_nm:g} nm. {remedy}")


def _dataset_of(centres_nm: Array, radius_nm: float, core_radius_nm: float) -> xr.Dataset:
    columns = {
        "x_nm": centres_nm[:, 0],
        "y_nm": centres_nm[:, 1],
        "z_nm": centres_nm[:, 2],
        "radius_nm": np.full(len(centres_nm), radius_nm),
        "core_radius_nm": np.full(len(centres_nm), float(core_radius_nm)),
    }
    units = {"units": "nm"}
    return xr.Dataset({name: ("sphere", values, units) for name, values in columns.items()})


def _write(
    dataset: xr.Dataset,
    path: Path,
    layout: str | None,
    wavelength_nm: float | None,
    indices: str,
) -> None:
    suffix = path.suffix.lower()
    if layout is None:
        layout = SUFFIXES.get(suffix)
    if layout is not None:
        spheres = spheres_of(dataset)
        if wavelength_nm:
            by_sphere = np.full(dataset.sizes["sphere"], wavelength_nm)
            soot, shell = materials.named_indices(by_sphere, indices)
            spheres = replace(spheres, m_core=soot, m_shell=shell)
        write_positions(spheres, path, layout)
    elif suffix == ".csv":
        write.write_table(dataset.to_dataframe().assign(method=dataset.method), path)
    else:
        write.write_dataset(dataset, path)
