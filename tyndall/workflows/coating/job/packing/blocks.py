"""The rows of a packing database: a random slab of a mixture, and what Maxwell's equations say of it."""

from collections.abc import Mapping

import numpy as np

from tyndall.hpc.layout import Layout, Variable
from tyndall.kernels.arrays import Array
from tyndall.kernels.tmatrix import SlabOptics
from tyndall.workflows.coating.job.packing.cells import SIGNS, Cell, cells_averaged, plan_cell, solve_cell
from tyndall.workflows.coating.job.packing.design import MAIN_CLASSES, Mixture, draw_mixtures
from tyndall.workflows.coating.job.packing.settings import CellSettings
from tyndall.workflows.workflow import Prepared

_CLASS = ("size_class",)
_CELL = {
    "size_parameter": Variable("1", "pi times the outer diameter over the wavelength in the binder", dims=_CLASS),
    "volume_fraction": Variable("1", "fraction of the slab that the class fills", dims=_CLASS),
    "n": Variable("1", "index of the main kind over the binder's, inside any shell"),
    "k": Variable("1", "its imaginary part"),
    "core_ratio": Variable("1", "diameter inside the shell over the outer one, or 1 without a shell"),
    "n_shell": Variable("1", "index of the shell over the binder's"),
    "n_second": Variable("1", "index of the second kind, which is the last class, over the binder's"),
    "width": Variable("1", "width of the cell times the wavenumber in the binder"),
    "thickness": Variable("1", "span of the spheres' centres times the wavenumber in the binder"),
    "spheres": Variable("1", "spheres in the cell", "int32"),
}
_LIGHT = {
    "diffuse_reflectance": Variable("1", "reflectance for Lambertian light in the binder"),
    "diffuse_transmittance": Variable("1", "transmittance for the same light"),
    "steep_reflectance": Variable("1", "reflectance for a radiance that falls as the squared cosine"),
}


def layout(settings: CellSettings, prepared: Prepared) -> Layout:
    """The variables of a row."""
    errors = {f"{name}_error": Variable("1", f"standard error of {name}") for name in _LIGHT}
    classes = (Variable("1", "number of the size class", "int32"), np.arange(MAIN_CLASSES + 1, dtype=np.int32))
    return Layout(_CELL | _LIGHT | errors, fixed={"size_class": classes})


def simulate(
    settings: CellSettings,
    prepared: Prepared,
    rows: range,
    seed: np.random.SeedSequence,
) -> dict[str, Array]:
    """Draw the mixtures of one block, and solve several random cells of each."""
    solved = []
    for row, mixture in zip(rows, draw_mixtures(settings, rows), strict=True):
        try:
            cell = plan_cell(mixture, settings.unknowns)
            solved.append(_description(cell) | _light(cell, settings, row))
        except Exception as error:
            error.add_note(f"Row {row}: {mixture}")
            raise
    return {name: np.array([row[name] for row in solved]) for name in solved[0]}


def mixture_of(row: Mapping[str, Array]) -> Mixture:
    """The mixture that a stored row describes."""
    return Mixture(
        x=row["size_parameter"],
        fractions=row["volume_fraction"],
        m=complex(row["n"], row["k"]),
        core_ratio=float(row["core_ratio"]),
        n_shell=float(row["n_shell"]),
        n_second=float(row["n_second"]),
    )


def _description(cell: Cell) -> dict[str, float | Array]:
    mixture = cell.mixture
    return {
        "size_parameter": mixture.x,
        "volume_fraction": mixture.fractions,
        "n": mixture.m.real,
        "k": mixture.m.imag,
        "core_ratio": mixture.core_ratio,
        "n_shell": mixture.n_shell,
        "n_second": mixture.n_second,
        "width": cell.width,
        "thickness": cell.thickness,
        "spheres": int(cell.counts.sum()),
    }


def _light(cell: Cell, settings: CellSettings, row: int) -> dict[str, float]:
    """The mean of `_LIGHT` over the realisations, and its standard error. A row's seeds are its own."""
    realisations = cells_averaged(cell.width, settings.realisations)
    seeds = np.random.SeedSequence([settings.seed, row]).spawn(realisations)
    shares = []
    for number, seed in enumerate(seeds, start=2 * row):
        optics = solve_cell(cell, SIGNS[number % len(SIGNS)], seed, settings.device)
        shares.append(_shares(optics))
    means = np.mean(shares, axis=0)
    errors = np.std(shares, axis=0, ddof=1) / np.sqrt(len(shares))
    light = {}
    for i, name in enumerate(_LIGHT):
        light[name] = float(means[i])
        light[f"{name}_error"] = float(errors[i])
    return light


def _shares(optics: SlabOptics) -> list[float]:
    steep_reflectance = np.average(optics.channel_reflectance, weights=optics.cosines**2)
    return [optics.diffuse_reflectance, optics.diffuse_transmittance, float(steep_reflectance)]
