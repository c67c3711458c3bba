"""Making an aggregate, as positions and a picture."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tyndall.core.errors import UserError, suggestion
from tyndall.core.version import VERSION
from tyndall.io import write
from tyndall.io.indices import is_visible
from tyndall.kernels.aggregates import PREFACTOR, fractal
from tyndall.workflows.soot.io.positions import LAYOUTS, SUFFIXES, Spheres, write_positions
from tyndall.workflows.soot.science import materials
from tyndall.workflows.soot.science.particle import CORE_RADIUS_NM, outer_radius_nm


def check_coating(percent: float) -> float:
    """The coating as a fraction."""
    if not 0 <= percent <= 99.9:
        raise UserError(f"The coating is {percent:g}% of the volume, but it must lie between 0 and 99.9%.")
    return percent / 100.0


def aggregate(
    monomers: int,
    fractal_dimension: float,
    *,
    coating_percent: float = 0.0,
    core_radius_nm: float = CORE_RADIUS_NM,
    prefactor: float = PREFACTOR,
    method: Any = None,
    seed: int = 0,
    output: str | Path | None = None,
    layout: str | None = None,
    wavelength_nm: float | None = None,
    indices: str = materials.AMBIENT,
    plot: str | Path | None = None,
) -> xr.Dataset:
    """A random aggregate: each sphere's place and radii, with the method and Rg as attributes.

    Args:
        method: "cluster-cluster" or "particle-cluster". By default the first up to a fractal dimension of 2.3.
        output: .pos for MSTM 4, .dat for FracVAL, or .csv, .nc or .zarr.
        layout: "mstm3", "mstm4" or "fracval", in the place of what the suffix implies.
        wavelength_nm, indices: an MSTM file also gets these indices, "ambient" or "paper", at this wavelength.
    """
    if not 0 < core_radius_nm < np.inf or not 0 < (wavelength_nm or 1) < np.inf:
        raise UserError("The core's radius and the wavelength must be above 0.")
    indices = materials.checked_choice(indices)
    if wavelength_nm and not is_visible(wavelength_nm):
        raise UserError(
            f"There is no index at {wavelength_nm:g} nm. {materials.WHERE_THEY_HOLD}. Leave out the wavelength."
        )
    if layout is not None and (layout := layout.lower()) not in LAYOUTS:
        raise UserError(f'The layout cannot be "{layout}". {suggestion(layout, LAYOUTS)}')
    write.check_output(output, (*SUFFIXES, ".txt") if layout else (*SUFFIXES, *write.DATA))
    write.check_output(plot, write.PICTURES)
    radius = float(outer_radius_nm(core_radius_nm, check_coating(coating_percent)))
    made = fractal(monomers, fractal_dimension, prefactor, method=method and method.lower(), seed=seed)

    columns = {f"{axis}_nm": radius * values for axis, values in zip("xyz", made.centres.T, strict=True)}
    columns |= {
        name: np.full(len(made.centres), value)
        for name, value in (("radius_nm", radius), ("core_radius_nm", float(core_radius_nm)))
    }
    dataset = xr.Dataset({name: ("sphere", values, {"units": "nm"}) for name, values in columns.items()})
    dataset.attrs = {
        "method": made.method,
        "seed": str(seed),
        "fractal_dimension": fractal_dimension,
        "prefactor": prefactor,
        "gyration_radius_nm": radius * made.gyration_radius,
        "law_radius_nm": radius * made.law_radius,
        "tyndall_version": VERSION,
    }
    if output and (layout := layout or SUFFIXES.get(Path(output).suffix.lower())):
        spheres = spheres_of(dataset)
        if wavelength_nm:
            soot, shell = materials.named_indices(np.full(len(made.centres), wavelength_nm), indices)
            spheres = replace(spheres, m_core=soot, m_shell=shell)
        write_positions(spheres, Path(output), layout)
    elif output and Path(output).suffix.lower() == ".csv":
        write.write_table(dataset.to_dataframe().assign(method=made.method), output)
    elif output:
        write.write_dataset(dataset, output)
    if plot:
        from tyndall.workflows.soot.plots import aggregate_figure

        write.write_figure(aggregate_figure(dataset), plot)
    return dataset


def spheres_of(dataset: xr.Dataset) -> Spheres:
    centres = np.column_stack([dataset[f"{axis}_nm"] for axis in "xyz"])
    return Spheres(centres, dataset["radius_nm"].values, dataset["core_radius_nm"].values)
