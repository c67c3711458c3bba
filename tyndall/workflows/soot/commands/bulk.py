"""Optics averaged over a size distribution: a laboratory's sample, or a climate model's look-up table."""

import itertools
import math
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from tyndall.core.errors import ResultWarning, UserError, suggestion
from tyndall.core.progress import Progress, silent
from tyndall.core.version import VERSION
from tyndall.io import write
from tyndall.io.sizes import read_sizes
from tyndall.kernels import mie
from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.checks import finite, require
from tyndall.kernels.soot_materials import SOOT_DENSITY_G_PER_CM3
from tyndall.workflows.soot.predictor import Surrogate, load_surrogate
from tyndall.workflows.soot.science import materials
from tyndall.workflows.soot.science.mobility import PROJECTED_AREA, MobilityCurves, checked_law, mobility_curves
from tyndall.workflows.soot.science.particle import CORE_RADIUS_NM, outer_radius_nm

MOST_MASS_OUTSIDE = 0.05
MAX_CELLS = 10**6
DIAMETERS = ("mobility", "volume", "core")
_WEIGHTINGS = ("number", "mass", "volume")
_CLASSES = 200
_AXES = {"median_nm": "nm", "geometric_std": "1", "fractal_dimension": "1", "coating_percent": "percent"}
_SPECTRAL = {"mac_m2_per_g": "m2 g-1", "msc_m2_per_g": "m2 g-1", "ssa": "1", "g": "1"}
_UNITS = _SPECTRAL | {"mac_coating_m2_per_g": "m2 g-1"}
_CHOICES = ("diameter", "weighting", "mobility", "soot_index", "shell_index")
_EXPONENTS = ("absorption_angstrom", "scattering_angstrom", "extinction_angstrom")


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
    """Mass cross-sections of the soot, albedo, g and Angstrom exponents, with core-shell Mie's as `mie_` variables.

    An argument that has several values becomes a dimension.

    Args:
        median_nm, geometric_std: a log-normal distribution. Or `sizes`: a file of diameters and amounts.
        diameter: which one the distribution is of: "mobility", or the volume-equivalent "volume" or "core".
        weighting: whether it counts "number" or "mass". By default what the file's header says, or else number.
        indices, m_core, m_shell: the materials, as for `solve`.
        mobility: "projected-area", or "paper" for the law of Romshoo et al., which ignores the fractal dimension.
    """
    indices = materials.checked_choice(indices)
    mobility = checked_law(mobility)
    if (sizes is None) != (median_nm is not None) or (median_nm is None) != (geometric_std is None):
        raise UserError("Give either --median-nm and --geometric-std, or a file of --sizes.")
    diameter, weighting = diameter.lower(), weighting and weighting.lower()
    for name, word, choices in (("diameter", diameter, DIAMETERS), ("weighting", weighting or "number", _WEIGHTINGS)):
        if word not in choices:
            raise UserError(f'{name} cannot be "{word}". {suggestion(word, choices)}')
    measured = read_sizes(Path(sizes), usually_nm=True) if sizes else None
    said = measured.weighting if measured else None
    if said and weighting and (said == "number") != (weighting == "number"):
        raise UserError(f'The weighting is "{weighting}", but {sizes} is by {said}.')
    by_number = (weighting or said or "number") == "number"
    given = dict(zip(_AXES, (median_nm, geometric_std, fractal_dimension, coating_percent), strict=True))
    axes = _checked(
        {name: values for name, values in given.items() if values is not None} | {"wavelength_nm": wavelength_nm},
        core_radius_nm,
    )
    wavelengths = axes.pop("wavelength_nm")
    write.check_output(output, inputs=materials.files_among(sizes, m_core, m_shell))

    surrogate, shape, cells = load_surrogate(model), tuple(map(len, axes.values())), []
    named_soot, shell = materials.named_indices(wavelengths, indices)
    soot = materials.index_at(wavelengths, m_core, named_soot, "--m-core")
    coated = axes["coating_percent"].any()
    if coated:
        shell = materials.index_at(wavelengths, m_shell, shell, "--m-shell")
    for values in itertools.product(*axes.values()):
        cell = dict(zip(axes, values, strict=True))
        radius = float(outer_radius_nm(core_radius_nm, cell["coating_percent"] / 100.0))
        curves = mobility_curves(mobility, cell["fractal_dimension"], surrogate.box.prefactor)
        monomers_at = partial(_monomers, diameter, core_radius_nm, radius, curves)
        if measured:
            counts = monomers_at(1e3 * measured.diameter_um)
            amounts = measured.amount
        else:
            counts, amounts = _log_normal(cell, monomers_at, by_number)
        masses = amounts * (counts if by_number else 1.0)
        cells.append(
            _averaged(surrogate, cell, counts, masses / masses.sum(), wavelengths, core_radius_nm, soot, shell)
        )
        progress("Cells", len(cells), math.prod(shape))

    dataset = xr.Dataset(
        {
            name: (
                [*axes, "wavelength_nm"][: len(axes) + np.ndim(first)],
                np.reshape([cell[name] for cell in cells], shape + np.shape(first)),
                {"units": _UNITS.get(name.removeprefix("mie_"), "1")},
            )
            for name, first in cells[0].items()
        },
        {
            name: (name, values, {"units": _AXES.get(name, "nm")})
            for name, values in (axes | {"wavelength_nm": wavelengths}).items()
        },
        {
            "diameter": diameter,
            "weighting": "number" if by_number else "mass",
            "mobility": mobility,
            "soot_index": materials.described(m_core, indices),
            "shell_index": materials.described(m_shell, indices) if coated else "no coating",
            "core_radius_nm": core_radius_nm,
            "soot_density_g_per_cm3": SOOT_DENSITY_G_PER_CM3,
            "model": str(model or "shipped"),
            "tyndall_version": VERSION,
        },
    ).squeeze([name for name in axes if len(axes[name]) == 1])
    if (most := float(dataset["mass_outside"].max())) > 0.01:
        warnings.warn(
            f"Up to {most:.1%} of the mass is outside the model's range, and is left out.", ResultWarning, stacklevel=2
        )
    if output and Path(output).suffix.lower() == ".csv":
        recorded = {name: dataset.attrs[name] for name in _CHOICES}
        write.write_table(dataset.to_dataframe(dataset["g"].dims).assign(**recorded), output)
    elif output:
        write.write_dataset(dataset, output)
    return dataset


def _checked(given: dict[str, Any], core_radius_nm: float) -> dict[str, Array]:
    axes = {
        name: np.unique(finite(name, values, np))
        for name, values in (given | {"core_radius_nm": core_radius_nm}).items()
    }
    for name, values in axes.items():
        low, high = {"geometric_std": (1.0, 4.0), "coating_percent": (0.0, 99.0)}.get(name, (1.0, 1e6))
        require(name, values, (values >= low) & (values <= high), f"lie between {low:g} and {high:g}")
    if not 0 < math.prod(map(len, axes.values())) <= MAX_CELLS:
        raise UserError(f"A table has 1 to {MAX_CELLS:,} cells, wavelengths included.")
    return {name: axes[name] for name in given}


def _monomers(kind: str, core_nm: float, radius_nm: float, curves: MobilityCurves, diameters_nm: Array) -> Array:
    if kind == "mobility":
        return curves.monomers(diameters_nm, radius_nm)
    return (diameters_nm / 2.0 / (core_nm if kind == "core" else radius_nm)) ** 3


def _log_normal(cell: dict[str, float], monomers_at: Callable[[Array], Array], by_number: bool) -> tuple[Array, Array]:
    """Numbers of monomers and their amounts, over five deviations each side of where the mass is."""
    sigma = np.log(cell["geometric_std"])
    z = np.linspace(-5.0, 5.0, _CLASSES)
    if by_number:
        # Where mass goes as the diameter to a power, its median lies that power times sigma deviations higher.
        low, high = monomers_at(cell["median_nm"] * np.array([1.0, math.e]))
        z += np.log(high / low) * sigma
    return monomers_at(cell["median_nm"] * np.exp(sigma * z)), np.exp(-0.5 * z**2)


def _averaged(
    surrogate: Surrogate,
    cell: dict[str, float],
    counts: Array,
    masses: Array,
    wavelengths: Array,
    core_nm: float,
    soot: np.ndarray,
    shell: np.ndarray,
) -> dict[str, Any]:
    """Over the sizes that the model covers at every wavelength, so that the exponents compare like with like."""
    fraction, sizes = cell["coating_percent"] / 100.0, 2.0 * np.pi * core_nm / wavelengths
    columns: dict[str, Any] = {
        "monomers": counts[:, None],
        "core_size": sizes,
        "fractal_dimension": cell["fractal_dimension"],
        "coating_fraction": fraction,
        "soot_n": soot.real,
        "soot_k": soot.imag,
        "shell_n": shell.real,
        "shell_k": shell.imag,
    }
    particles = {name: np.broadcast_to(values, (len(counts), len(sizes))).ravel() for name, values in columns.items()}
    found = surrogate.predict(particles, None)
    kept = found.in_range.reshape(len(counts), -1).all(axis=1)
    if (outside := masses[~kept].sum()) > MOST_MASS_OUTSIDE:
        limits = {
            name: masses @ broken.reshape(len(counts), -1).any(axis=1)
            for name, broken in surrogate.box.outside(particles).items()
        }
        where = ", ".join(f"{name} {value:g}" for name, value in cell.items())
        raise UserError(
            f"At {where}, {outside:.1%} of the mass is outside the model's range, chiefly in "
            f"{max(limits, key=limits.__getitem__)}, and the limit is {MOST_MASS_OUTSIDE:.0%}. "
            f"It covers {surrogate.box}."
        )

    cores = np.cbrt(counts[kept])[:, None] * sizes
    spheres = mie.coated_sphere(soot, shell if fraction else soot, cores, outer_radius_nm(cores, fraction))
    # Cross-section per mass of soot is Q pi r_outer**2 / (4/3 pi r_core**3 density).
    per_mass = 750.0 / SOOT_DENSITY_G_PER_CM3 * (1.0 - fraction) ** (-2 / 3) / (core_nm * np.cbrt(counts[kept]))
    weights, result = per_mass * masses[kept] / masses[kept].sum(), {"mass_outside": outside}
    optics = np.moveaxis(found.mean.reshape(len(counts), -1, 3)[kept], -1, 0)
    for prefix, (q_abs, q_sca, g) in (("", optics), ("mie_", (spheres.q_abs, spheres.q_sca, spheres.g))):
        absorbed, scattered = weights @ q_abs, weights @ q_sca
        values = [absorbed, scattered, scattered / (absorbed + scattered), weights @ (q_sca * g) / scattered]
        logs = np.log([absorbed, scattered, absorbed + scattered]).T
        values += list(-np.polyfit(np.log(wavelengths), logs, 1)[0]) if len(wavelengths) > 1 else []
        result |= {prefix + name: value for name, value in zip((*_SPECTRAL, *_EXPONENTS), values, strict=False)}

    def mac(q_abs: Array) -> Array:
        return weights @ q_abs.reshape(len(counts), -1)[kept]

    q_abs = found.mean[:, 0]
    bare = mac(surrogate.q_abs_without_coating(particles, q_abs))
    lensed = mac(surrogate.q_abs_with_clear_coating(particles, q_abs))
    return result | {
        "absorption_enhancement": mac(q_abs) / bare,
        "lensing_enhancement": lensed / bare,
        "mac_coating_m2_per_g": mac(q_abs) - lensed,
    }
