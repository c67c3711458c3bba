"""Optics averaged over a size distribution: a laboratory's sample, or a model's look-up table."""

from __future__ import annotations

import itertools
import math
import warnings
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from tyndall.core.errors import ResultWarning, UserError, suggestion
from tyndall.core.progress import Progress, silent
from tyndall.core.version import VERSION
from tyndall.io import write
from tyndall.io.sizes import read_sizes
from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.checks import finite, require
from tyndall.kernels.soot_materials import SOOT_DENSITY_G_PER_CM3
from tyndall.workflows.soot.predictor import load_surrogate
from tyndall.workflows.soot.science import materials, population
from tyndall.workflows.soot.science.averaging import Averager, Distribution
from tyndall.workflows.soot.science.mobility import PROJECTED_AREA, checked_law
from tyndall.workflows.soot.science.particle import CORE_RADIUS_NM

MAX_CELLS = 10**6
_NOTABLE_MASS_OUTSIDE = 0.01

_WEIGHTINGS = ("number", "mass", "volume")
_LIMITS = {"geometric_std": (1.0, 4.0), "coating_percent": (0.0, 99.0)}
_OTHER_LIMITS = (1.0, 1e6)
_UNITS = {
    "median_nm": "nm",
    "coating_percent": "percent",
    "wavelength_nm": "nm",
    "mac_m2_per_g": "m2 g-1",
    "msc_m2_per_g": "m2 g-1",
    "mac_coating_m2_per_g": "m2 g-1",
}
_CHOICES_IN_CSV = ("diameter", "weighting", "mobility", "soot_index", "shell_index")


def bulk(
    wavelength_nm: ArrayLike = (467.0, 530.0, 660.0),
    *,
    fractal_dimension: ArrayLike,
    coating_percent: ArrayLike = 0.0,
    median_nm: ArrayLike | None = None,
    geometric_std: ArrayLike | None = None,
    sizes: str | Path | None = None,
    diameter: str = "mobility",
    weighting: str | None = None,
    core_radius_nm: float = CORE_RADIUS_NM,
    indices: str = materials.AMBIENT,
    mobility: str = PROJECTED_AREA,
    m_core: materials.OwnIndex = None,
    m_shell: materials.OwnIndex = None,
    model: str | Path | None = None,
    output: str | Path | None = None,
    progress: Progress = silent,
) -> xr.Dataset:
    """Average the optics of soot over a size distribution, beside those of core-shell Mie spheres.

    The distribution is log-normal, or comes from a file of `sizes`. Each of the first five
    arguments may have several values, and then becomes a dimension. The particles are those of
    Romshoo et al. (2024), doi:10.5194/acp-24-8821-2024, with their optics from the surrogate.

    Args:
        wavelength_nm: in vacuum, in nm.
        fractal_dimension: from 1.5 (open) to 2.9 (compact).
        coating_percent: the shell's share of each monomer's volume, in percent.
        median_nm: the median diameter of a log-normal distribution, in nm.
        geometric_std: its geometric standard deviation, from 1 to 4.
        sizes: or else a file of diameters and amounts, in nm unless its header says otherwise.
        diameter: which diameter the distribution is of: "mobility", or the volume-equivalent one
            with the shells ("volume") or without them ("core").
        weighting: whether it counts "number" or "mass". None is what the file's header says, or
            else number.
        core_radius_nm: the radius of a monomer's soot core, in nm.
        indices: "ambient" is 1.95+0.96i in a clear coating of 1.5, and "paper" is that of Romshoo
            et al. Both hold from 350 to 1,100 nm.
        mobility: the law of the mobility diameter: "projected-area", or "paper" for theirs, which
            takes no account of the fractal dimension.
        m_core: your own index n + ik for the soot, or a file with a table of them.
        m_shell: likewise, for the coating.
        model: a job's `model/` folder, to use instead of the shipped one.
        output: a .csv, .nc or .zarr file to write.
        progress: is called with the stage, the populations done, and their total.

    Returns:
        `mac_m2_per_g` and `msc_m2_per_g` per mass of soot, `ssa`, `g`, and with several wavelengths
        the Angstrom exponents. Each has core-shell Mie's beside it as `mie_`. Also the coating's
        `absorption_enhancement`, and the `mass_outside` the model's range, which is left out.

    Raises:
        UserError: if over 5% of the mass is outside the model's range.

    Example:
        >>> from tyndall.workflows import soot
        >>> optics = soot.bulk(550, fractal_dimension=1.8, median_nm=120, geometric_std=1.5)
        >>> round(optics["mac_m2_per_g"].item(), 1), round(optics["ssa"].item(), 2)
        (7.4, 0.09)
    """
    indices = materials.checked_choice(indices)
    mobility = checked_law(mobility)
    _check_one_distribution(median_nm, geometric_std, sizes)
    distribution = _distribution(sizes, diameter, weighting, mobility)
    axes = _checked_axes(
        median_nm=median_nm,
        geometric_std=geometric_std,
        fractal_dimension=fractal_dimension,
        coating_percent=coating_percent,
        wavelength_nm=wavelength_nm,
        core_radius_nm=core_radius_nm,
    )
    del axes["core_radius_nm"]  # It is checked like the rest, but has one value.
    wavelengths = axes.pop("wavelength_nm")
    write.check_output(output, inputs=materials.files_among(sizes, m_core, m_shell))

    surrogate = load_surrogate(model)
    soot, shell = materials.named_indices(wavelengths, indices)
    soot = materials.index_at(wavelengths, m_core, soot, "--m-core")
    shell_source = "no coating"
    if axes["coating_percent"].any():
        shell = materials.index_at(wavelengths, m_shell, shell, "--m-shell")
        shell_source = materials.described(m_shell, indices)
    averager = Averager(surrogate, distribution, wavelengths, core_radius_nm, soot, shell)

    dataset = _tabulate(averager, axes, progress)
    dataset.attrs = {
        "diameter": distribution.diameter,
        "weighting": "number" if distribution.by_number else "mass",
        "mobility": mobility,
        "soot_index": materials.described(m_core, indices),
        "shell_index": shell_source,
        "core_radius_nm": core_radius_nm,
        "soot_density_g_per_cm3": SOOT_DENSITY_G_PER_CM3,
        "model": str(model) if model else "shipped",
        "tyndall_version": VERSION,
    }
    _warn_of_mass_outside(dataset)
    if output:
        _write(dataset, Path(output))
    return dataset


def _check_one_distribution(
    median_nm: ArrayLike | None,
    geometric_std: ArrayLike | None,
    sizes: str | Path | None,
) -> None:
    log_normal = median_nm is not None and geometric_std is not None and sizes is None
    measured = median_nm is None and geometric_std is None and sizes is not None
    if not (log_normal or measured):
        raise UserError("Give either --median-nm and --geometric-std, or a file of --sizes.")


def _distribution(
    sizes: str | Path | None,
    diameter: str,
    weighting: str | None,
    mobility: str,
) -> Distribution:
    diameter = _checked_word("diameter", diameter, population.DIAMETERS)
    by_number = True
    if weighting:
        weighting = _checked_word("weighting", weighting, _WEIGHTINGS)
        by_number = weighting == "number"
    if not sizes:
        return Distribution(None, diameter, by_number, mobility)

    measured = read_sizes(Path(sizes), usually_nm=True, weighting="number" if by_number else "volume")
    if measured.weighting:
        file_by_number = measured.weighting == "number"
        if weighting and by_number != file_by_number:
            conflict = f"{sizes} is by {measured.weighting}"
            raise UserError(f'The weighting is "{weighting}", but {conflict}.')
        by_number = file_by_number
    return Distribution(measured, diameter, by_number, mobility)


def _checked_word(name: str, word: str, choices: tuple[str, ...]) -> str:
    word = word.lower()
    if word not in choices:
        raise UserError(f'{name} cannot be "{word}". {suggestion(word, choices)}')
    return word


def _checked_axes(**given: ArrayLike | None) -> dict[str, Array]:
    """The distinct values of each argument that was given, in rising order."""
    axes = {}
    for name, argument in given.items():
        if argument is None:
            continue
        values = np.unique(finite(name, argument, np))
        low, high = _LIMITS.get(name, _OTHER_LIMITS)
        within = (values >= low) & (values <= high)
        require(name, values, within, f"lie between {low:g} and {high:g}")
        axes[name] = values
    cells = math.prod(len(values) for values in axes.values())
    if not 0 < cells <= MAX_CELLS:
        raise UserError(f"A table has 1 to {MAX_CELLS:,} cells, wavelengths included.")
    return axes


def _tabulate(averager: Averager, axes: dict[str, Array], progress: Progress) -> xr.Dataset:
    """The averages of every cell. An axis with one value does not become a dimension."""
    shape = tuple(len(values) for values in axes.values())
    averages = []
    for values in itertools.product(*axes.values()):
        averages.append(averager.average(dict(zip(axes, values, strict=True))))
        progress("Cells", len(averages), math.prod(shape))

    variables = {}
    for name in averages[0]:
        by_cell = np.array([average[name] for average in averages])
        dimensions = list(axes)
        if by_cell.ndim > 1:
            dimensions.append("wavelength_nm")
        variables[name] = (dimensions, by_cell.reshape(shape + by_cell.shape[1:]), _units(name))
    every_axis = axes | {"wavelength_nm": averager.wavelengths}
    coordinates = {name: (name, axis, _units(name)) for name, axis in every_axis.items()}
    single = [name for name, axis in axes.items() if len(axis) == 1]
    return xr.Dataset(variables, coordinates).squeeze(single)


def _units(name: str) -> dict[str, str]:
    return {"units": _UNITS.get(name.removeprefix("mie_"), "1")}


def _warn_of_mass_outside(dataset: xr.Dataset) -> None:
    most = float(dataset["mass_outside"].max())
    if most > _NOTABLE_MASS_OUTSIDE:
        message = f"Up to {most:.1%} of the mass is outside the model's range, and is left out."
        warnings.warn(message, ResultWarning, stacklevel=3)


def _write(dataset: xr.Dataset, path: Path) -> None:
    if path.suffix.lower() == ".csv":  # It has no attributes, so the choices become columns.
        choices = {name: dataset.attrs[name] for name in _CHOICES_IN_CSV}
        write.write_table(dataset.to_dataframe(dataset["g"].dims).assign(**choices), path)
    else:
        write.write_dataset(dataset, path)
