"""Exact optics of a position file or of random aggregates, at several wavelengths."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tyndall.core.errors import ResultWarning, UserError
from tyndall.core.progress import Progress, silent
from tyndall.core.version import VERSION
from tyndall.io import write
from tyndall.kernels.backend.checks import finite, require, whole_number
from tyndall.kernels.soot_materials import SOOT_DENSITY_G_PER_CM3
from tyndall.kernels.tmatrix import Aggregate, random_orientation
from tyndall.workflows.soot.commands.aggregate import aggregate, check_coating, spheres_of
from tyndall.workflows.soot.io.positions import Spheres, read_positions
from tyndall.workflows.soot.science import materials
from tyndall.workflows.soot.science.approximations import core_shell_mie, rayleigh_debye_gans

MAX_SOLUTIONS = 10**5
_UNITS = {"c_abs_nm2": "nm2", "c_sca_nm2": "nm2", "mac_m2_per_g": "m2 g-1", "mac_coating_m2_per_g": "m2 g-1"}
_ELEMENTS = ("s11", "s12", "s13", "s14", "s22", "s23", "s24", "s33", "s34", "s44")


def solve(
    positions: str | Path | None = None,
    wavelength_nm: float | Sequence[float] = (467.0, 530.0, 660.0),
    *,
    monomers: int | None = None,
    fractal_dimension: float | None = None,
    coating_percent: float | None = None,
    core_radius_nm: float | None = None,
    prefactor: float | None = None,
    method: str | None = None,
    realisations: int = 1,
    seed: int = 0,
    unit_nm: float | None = None,
    layout: str | None = None,
    indices: str = materials.AMBIENT,
    m_core: materials.OwnIndex = None,
    m_shell: materials.OwnIndex = None,
    compare: bool = False,
    output: str | Path | None = None,
    plot: str | Path | None = None,
    progress: Progress = silent,
    **solver: Any,
) -> xr.Dataset:
    """Random-orientation optics by the T-matrix method.

    Args:
        positions, unit_nm, layout: a position file. `coating_percent` then puts cores inside its bare spheres.
        monomers, fractal_dimension: or else random aggregates, as from `aggregate` with seeds from `seed` up.
        m_core, m_shell: an index for every wavelength, or a file with a table of them. By default the position
            file's, or else those that `indices` names.
        indices: "ambient" is 1.95+0.96i in a clear coating of 1.5, and "paper" is that of Romshoo et al. Both hold
            from 350 to 1,100 nm, and a wavelength with no index is refused.
        compare: add core-shell Mie and Rayleigh-Debye-Gans, as `mie_` and `rdg_` variables.
        solver: `order`, `angles_deg`, `device` and the other options of `tmatrix.random_orientation`.

    Returns:
        By wavelength, the mean of each result, its standard deviation over realisations as `_std`, and their own
        values as `_each`. The scattering matrix is that of the realisations together.
    """
    wavelengths = np.unique(finite("wavelength_nm", wavelength_nm, np))
    require("wavelength_nm", wavelengths, wavelengths >= 10, "be at least 10. The unit is nm")
    count = whole_number("realisations", realisations, 1, MAX_SOLUTIONS // max(len(wavelengths), 1))
    indices = materials.checked_choice(indices)
    write.check_output(output, inputs=materials.files_among(positions, m_core, m_shell))
    write.check_output(plot, write.PICTURES)
    shape = {"core_radius_nm": core_radius_nm, "prefactor": prefactor, "method": method}
    make: Callable[[int], Spheres]
    if positions:
        if count > 1 or any(value is not None for value in (monomers, fractal_dimension, *shape.values())):
            raise UserError("A position file fixes the geometry. Leave out the options that make one.")
        given = _coated(read_positions(Path(positions), unit_nm, layout), coating_percent)
        origin = {"positions": str(positions)}
        make = lambda _: given  # noqa: E731
    elif monomers is None or fractal_dimension is None or unit_nm is not None or layout is not None:
        raise UserError("Give either a position file, or --monomers and --fractal-dimension.")
    else:
        options: dict[str, Any] = {
            key: value for key, value in (shape | {"coating_percent": coating_percent}).items() if value is not None
        }
        first = aggregate(monomers, fractal_dimension, seed=seed, **options)
        origin = {key: first.attrs[key] for key in ("method", "seed", "fractal_dimension", "prefactor")}
        make = lambda i: spheres_of(aggregate(monomers, fractal_dimension, seed=seed + i, **options) if i else first)  # noqa: E731

    spheres = make(0)
    soot, shell = _indices(spheres, wavelengths, indices, m_core, m_shell)
    rows: list[dict[str, Any]] = []
    for realisation in range(count):
        spheres = make(realisation)
        for i, wavelength in enumerate(wavelengths):  # The shortest needs the most memory, so a refusal comes first.
            progress("Solving", len(rows), count * len(wavelengths))
            rows.append(_solved(_particle(spheres, soot[i], shell[i]), wavelength, compare, solver))
    progress("Solving", len(rows), len(rows))
    if m_shell is not None and not spheres.coated:
        warnings.warn("The spheres have no coating, so the shell's index has no effect.", ResultWarning, stacklevel=2)

    dataset = _summary(
        {name: np.array([row[name] for row in rows]) for name in rows[0]}, wavelengths, solver.get("angles_deg")
    )
    dataset.attrs = origin | {
        "monomers": len(spheres.radii_nm),
        "realisations": count,
        "soot_index": _source(m_core, spheres.m_core, indices),
        "shell_index": _source(m_shell, spheres.m_shell, indices) if spheres.coated else "no coating",
        "volume_radius_nm": float(np.cbrt((spheres.radii_nm**3).sum())),
        "tyndall_version": VERSION,
    }
    if output and Path(output).suffix.lower() == ".csv":
        write.write_table(dataset.drop_dims("realisation").to_dataframe(), output)
    elif output:
        write.write_dataset(dataset, output)
    if plot:
        from tyndall.workflows.soot.plots import optics_figure

        write.write_figure(optics_figure(dataset), plot)
    return dataset


def _coated(spheres: Spheres, percent: float | None) -> Spheres:
    if percent is None:
        return spheres
    if spheres.coated:
        raise UserError("The position file has cores of its own, so it takes no coating.")
    return replace(spheres, core_radii_nm=spheres.radii_nm * np.cbrt(1.0 - check_coating(percent)), m_shell=None)


def _indices(
    spheres: Spheres, wavelengths: np.ndarray, indices: str, m_core: materials.OwnIndex, m_shell: materials.OwnIndex
) -> tuple[np.ndarray, np.ndarray]:
    """Of the soot and of the shell, by wavelength, and also by sphere where they are a position file's."""

    def chosen(own: materials.OwnIndex, in_file: np.ndarray | None, named: np.ndarray, option: str) -> np.ndarray:
        if own is None and in_file is not None:
            return np.broadcast_to(in_file, (len(wavelengths), len(in_file)))
        return materials.index_at(wavelengths, own, named, option)

    named_soot, named_shell = materials.named_indices(wavelengths, indices)
    soot = chosen(m_core, spheres.m_core, named_soot, "--m-core")
    if not spheres.coated:
        return soot, soot
    return soot, chosen(m_shell, spheres.m_shell, named_shell, "--m-shell")


def _source(own: materials.OwnIndex, in_file: np.ndarray | None, indices: str) -> str:
    if own is None and in_file is not None:
        return "the position file's"
    return materials.described(own, indices)


def _particle(spheres: Spheres, soot: np.ndarray, shell: np.ndarray) -> Aggregate:
    outer = np.where(spheres.core_radii_nm < spheres.radii_nm, shell, soot)
    return Aggregate(spheres.centres_nm, spheres.radii_nm, outer, spheres.core_radii_nm, soot)


def _q_abs_with_clear_coating(particle: Aggregate, wavelength_nm: float, q_abs: float, solver: dict[str, Any]) -> float:
    """What is left of `q_abs` if the shells have k = 0, and only act as lenses."""
    cleared = np.where(particle.core_radii_nm < particle.radii_nm, particle.m.real, particle.m)
    if (cleared == particle.m).all():
        return q_abs
    lenses = Aggregate(particle.centres_nm, particle.radii_nm, cleared, particle.core_radii_nm, particle.m_core)
    without_angles = {key: value for key, value in solver.items() if key != "angles_deg"}
    return random_orientation(lenses, wavelength_nm, **without_angles).q_abs


def _solved(particle: Aggregate, wavelength_nm: float, compare: bool, solver: dict[str, Any]) -> dict[str, Any]:
    found, area = random_orientation(particle, wavelength_nm, **solver), np.pi * particle.volume_radius_nm**2
    soot_volume = 4.0 / 3.0 * np.pi * (particle.core_radii_nm**3).sum()
    row = {name: getattr(found, name) for name in ("q_ext", "q_abs", "q_sca", "g")} | {
        "ssa": found.q_sca / found.q_ext,
        "c_abs_nm2": found.q_abs * area,
        "c_sca_nm2": found.q_sca * area,
        "mac_m2_per_g": 1e3 * found.q_abs * area / (SOOT_DENSITY_G_PER_CM3 * soot_volume),
        "order": found.order,
        "error": np.nan if found.error is None else found.error,
    }
    if (particle.core_radii_nm < particle.radii_nm).any():
        lensed = _q_abs_with_clear_coating(particle, wavelength_nm, found.q_abs, solver)
        row["mac_coating_m2_per_g"] = 1e3 * (found.q_abs - lensed) * area / (SOOT_DENSITY_G_PER_CM3 * soot_volume)
    for name, m in (("soot", particle.m_core.mean()), ("shell", particle.m.mean())):
        row |= (
            {f"{name}_n": m.real, f"{name}_k": m.imag}
            if name == "soot" or (particle.core_radii_nm < particle.radii_nm).any()
            else {}
        )
    if found.matrix is not None:
        row |= {"q_back": found.q_back, "depolarisation": found.depolarisation, "matrix": found.matrix}
    for name, model in (("mie", core_shell_mie), ("rdg", rayleigh_debye_gans)) if compare else ():
        row |= dict(zip((f"{name}_q_abs", f"{name}_q_sca", f"{name}_g"), model(particle, wavelength_nm), strict=True))
    return row


def _summary(columns: dict[str, np.ndarray], wavelength_nm: np.ndarray, angles_deg: Any) -> xr.Dataset:
    dataset = xr.Dataset(coords={"wavelength_nm": ("wavelength_nm", wavelength_nm, {"units": "nm"})})
    each = {name: values.reshape(-1, len(wavelength_nm), *values.shape[1:]) for name, values in columns.items()}
    matrix = each.pop("matrix", None)
    spreads: dict[str, Any] = {}
    for name, values in each.items():
        units = {"units": _UNITS.get(name, "1")}
        dataset[name] = (
            "wavelength_nm",
            values.max(axis=0) if name in ("order", "error") else values.mean(axis=0),
            units,
        )
        if not name.startswith(("order", "error", "soot_", "shell_", "mie_", "rdg_")):
            deviation = values.std(axis=0, ddof=1) if len(values) > 1 else np.nan * values[0]
            spreads |= {
                f"{name}_std": ("wavelength_nm", deviation, units),
                f"{name}_each": (("realisation", "wavelength_nm"), values, units),
            }
    dataset = dataset.assign(spreads)
    if matrix is not None:
        mean = (matrix * (each["q_sca"] / each["q_sca"].sum(axis=0))[..., None, None, None]).sum(axis=0)
        dataset = dataset.assign_coords(
            angle_deg=("angle_deg", np.ravel(angles_deg).astype(float), {"units": "degree"})
        )
        for name in _ELEMENTS:
            dataset[name] = (
                ("wavelength_nm", "angle_deg"),
                mean[..., int(name[1]) - 1, int(name[2]) - 1],
                {"units": "1"},
            )
    return dataset
