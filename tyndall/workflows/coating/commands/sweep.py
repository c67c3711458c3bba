"""Spectra over a grid of recipe values, on any kind of cluster."""

import itertools
import logging
import math
import shutil
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tyndall.core import digest
from tyndall.core.errors import ResultWarning, UserError
from tyndall.core.progress import Progress, silent
from tyndall.core.version import VERSION
from tyndall.hpc.build import build
from tyndall.hpc.cluster import check_cluster
from tyndall.hpc.database import Definition
from tyndall.hpc.layout import Layout, Variable
from tyndall.hpc.lock import locked
from tyndall.hpc.simulated import MAX_CHUNKS, SimulatedDatabase
from tyndall.io import write
from tyndall.io.config import Place, key_name
from tyndall.workflows.coating.commands.spectrum import surrogate_for, warn_of_packing
from tyndall.workflows.coating.io import keys
from tyndall.workflows.coating.io.recipes import Draft, RecipeLike, load
from tyndall.workflows.coating.predictor import OUTPUTS, Surrogate
from tyndall.workflows.coating.science.medium import stack_and_properties
from tyndall.workflows.coating.science.merits import MERITS, merits
from tyndall.workflows.coating.science.recipe import Recipe
from tyndall.workflows.coating.science.solvers import answered, solve, with_substrate
from tyndall.workflows.jobs.spread import Cluster, cluster_settings

log = logging.getLogger(__name__)

MAX_POINTS = 10**6
MAX_VALUES = 10**8  # Points times wavelengths: the result then takes about 3 GB.
_BLOCK_SIZE = {"surrogate": 128, "adding-doubling": 4, "monte-carlo": 1}
_SPECTRA = (*OUTPUTS, "error")
_UNSETTLED = 1e-4


@dataclass(frozen=True)
class _Grid:
    draft: Draft
    axes: dict[Place, list[Any]]
    surrogate: Surrogate | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    def recipe(self, index: Iterable[Any]) -> Recipe:
        point = {place: values[i] for (place, values), i in zip(self.axes.items(), index, strict=True)}
        try:
            return self.draft.recipe(point)
        except UserError as error:
            where = ", ".join(f"{key_name(place)} = {value}" for place, value in point.items())
            raise UserError(f"{error} That is at {where}.") from None

    def along_axes(self) -> list[Recipe]:
        """Enough recipes to hold every value."""
        return [self.recipe(np.minimum(i, np.subtract(self.shape, 1))) for i in range(max(self.shape))]

    def corners(self) -> list[Recipe]:
        """Limits between values, such as the sum of the fractions, are first broken at these."""
        ends = [
            {values.index(min(values)), values.index(max(values))} if _numeric(values) else range(len(values))
            for values in self.axes.values()
        ]
        return [self.recipe(index) for index in itertools.islice(itertools.product(*ends), 1024)]

    def block(self, rows: range, seed: np.random.SeedSequence) -> dict[str, list[Any]]:
        """Every point has the recipe's own seed, so it equals that recipe's spectrum alone."""
        spectra, figures = [], []
        for row in rows:
            recipe = self.recipe(np.unravel_index(row, self.shape))
            with warnings.catch_warnings(action="ignore", category=ResultWarning):  # The driver sums them up.
                stack = stack_and_properties(recipe, self.draft.inputs, recipe.wavelengths.grid())[0]
                columns = solve(stack, recipe, self.draft.inputs, self.surrogate)
                shares = np.array([columns[name] for name in OUTPUTS])
                found, _ = merits(recipe, self.draft.inputs, with_substrate(shares, stack), self.surrogate)
            figures.append(list(found.values()))
            spectra.append([*shares, columns.get("error", columns.get("reflectance_error", np.nan * shares[0]))])
        return {"spectra": spectra, "merits": figures}


def sweep(
    recipe: RecipeLike,
    vary: Mapping[str, Iterable[Any]],
    solver: str | None = None,
    *,
    cluster: Cluster = None,
    photons: int | None = None,
    seed: int | None = None,
    model: str | Path | None = None,
    device: str | None = None,
    changes: Mapping[str, Any] | None = None,
    materials: str | Path | None = None,
    sim: int | None = None,
    output: str | Path | None = None,
    plot: str | Path | None = None,
    progress: Progress = silent,
) -> xr.Dataset:
    """The spectrum and the figures of merit at every combination of the values in `vary`.

    Finished blocks wait in a hidden folder beside `output`, or else in the working folder, so a sweep that was
    stopped goes on where it was. The other arguments are those of `spectrum`.

    Args:
        vary: the values of each key, such as `{"diameter_um": [0.3, 0.4], "host": [1.4, "PMMA/Zhang-Tomson"]}`.
        cluster: a profile file, or a `[cluster]` table as a dictionary. By default the work is done in this process.
    """
    loaded = load(recipe, changes, materials, sim, solver=solver, photons=photons, seed=seed, device=device)
    draft = loaded.only
    with draft.blamed():
        axes = _axes(keys.places_of(vary, draft.table))
    samples = _Grid(draft, axes).along_axes()
    wavelength, points = samples[0].wavelengths.grid(), math.prod(map(len, axes.values()))
    if points * len(wavelength) > MAX_VALUES:
        raise UserError(f"A sweep holds up to {MAX_VALUES:.0e} points times wavelengths. Split it, or raise step_um.")
    solvers = {each.solver for each in samples}
    grid = _Grid(draft, axes, surrogate_for(set(solvers), model))
    corners = grid.corners()
    _check(grid, corners, samples)
    write.check_output(output, inputs=loaded.files)
    write.check_output(plot, write.PICTURES)

    files = [*loaded.inputs.paths.values(), *(sorted(Path(model).glob("*.*")) if model else [])]
    contents = [digest.of_file(path) for path in files]
    identity = digest.of_value([repr(draft.table), repr(samples[0]), repr(axes), contents, VERSION])
    folder = (Path(output).parent if output else Path()).absolute() / f".sweep-{identity[:16]}"
    settings = cluster_settings(cluster)
    if samples[0].device == "cuda" and cluster is not None and not settings.gpus:
        settings = settings.model_copy(update={"gpus": 1})
    check_cluster(settings, folder)
    block_size = max(min(_BLOCK_SIZE[name] for name in solvers), -(-points // MAX_CHUNKS))
    spent = folder.with_suffix(".spent")
    with locked(folder):
        database = SimulatedDatabase(folder, points, block_size, seed=0)
        build(database, Definition({}, {}, _layout(wavelength)), grid.block, settings, progress)
        dataset = _labelled(database.open()[["spectra", "merits"]].load(), grid, samples)
        dataset.attrs["packing_note"] = max(recipe.packing_note for recipe in corners)
        if output:
            _write(dataset, Path(output))
        if plot:
            from tyndall.workflows.coating.plots import sweep_figure

            write.write_figure(sweep_figure(dataset, headline(dataset)), plot)
        # Out of the way in one step: a later run must never go on from a folder that is half deleted.
        shutil.rmtree(spent, ignore_errors=True)
        folder.rename(spent)
    shutil.rmtree(spent, ignore_errors=True)
    warn_of_packing(corners)
    _warn(dataset, solvers)
    return dataset


def headline(sweep: xr.Dataset) -> xr.DataArray:
    """The figure of merit to show, named in words: the first that the sweep has, or else the mean reflectance."""
    band = "band" if sweep.attrs["band"] == "varied" else sweep.attrs["band"]
    candidates = {
        "solar reflectance": sweep["solar_reflectance"],
        f"{band} reflectance": sweep["band_reflectance"].where(sweep["solar_coverage"] > 0.5),
        "window emittance": sweep["window_emittance"],
    }
    for name, merit in candidates.items():
        if merit.notnull().any():
            return merit.rename(name)
    return sweep["reflectance"].mean("wavelength_um").rename("mean reflectance")


def _axes(given: Mapping[Place, Any]) -> dict[Place, list[Any]]:
    axes = {}
    for place, values in given.items():
        if place[0] == "wavelengths" or place[0] in ("device", "depth_bins"):
            raise UserError(f"{key_name(place)} must be the same all over a sweep.")
        listed = (
            []
            if isinstance(values, str) or not isinstance(values, Iterable)
            else itertools.islice(values, MAX_POINTS + 1)
        )
        axes[place] = [value.item() if isinstance(value, np.generic) else value for value in listed]
        if not axes[place] or len(set(map(repr, axes[place]))) < len(axes[place]):
            raise UserError(f"{key_name(place)} needs a list of values that differ.")
    if not axes or math.prod(map(len, axes.values())) > MAX_POINTS:
        raise UserError(f"A sweep varies at least one value, over up to {MAX_POINTS:,} points in all.")
    return axes


def _check(grid: _Grid, corners: list[Recipe], samples: list[Recipe]) -> None:
    for recipe in corners + (samples if not all(map(_numeric, grid.axes.values())) else []):
        grid.draft.check(recipe)
    if grid.surrogate and all(recipe.solver == "surrogate" for recipe in samples):
        for recipe in corners + samples:
            stack = stack_and_properties(recipe, grid.draft.inputs, recipe.wavelengths.grid())[0]
            if answered(stack, recipe, grid.draft.inputs, grid.surrogate).any():
                return
        reasons = grid.surrogate.covers(stack)[1]
        raise UserError(f"{grid.draft.name}: The surrogate gives no result, because {reasons}. Use adding-doubling.")


def _numeric(values: list[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def _layout(wavelength_um: np.ndarray) -> Layout:
    fixed = {"quantity": np.arange(len(_SPECTRA)), "wavelength_um": wavelength_um, "merit": np.arange(len(MERITS))}
    return Layout(
        {
            "spectra": Variable("1", ", ".join(_SPECTRA), dims=("quantity", "wavelength_um")),
            "merits": Variable("1", ", ".join(MERITS), dims=("merit",)),
        },
        {name: (Variable("", name, str(values.dtype), (name,)), values) for name, values in fixed.items()},
    )


def _labelled(rows: xr.Dataset, grid: _Grid, samples: list[Recipe]) -> xr.Dataset:
    names = keys.labels(list(grid.axes))
    spectra = rows["spectra"].values.reshape(*grid.shape, len(_SPECTRA), -1)
    figures = rows["merits"].values.reshape(*grid.shape, -1)
    coordinates = {
        name: (
            name,
            values if _numeric(values) else [*map(str, values)],
            {"units": keys.units(at), "key": key_name(at)},
        )
        for name, (at, values) in zip(names, grid.axes.items(), strict=True)
    }
    choices = []
    for recipe in samples:
        sun = grid.draft.inputs.sun(recipe.sun)
        choices.append(recipe.choices | {"sun": sun.name, "band": sun.band(rows["wavelength_um"].values)})
    return xr.Dataset(
        {name: (names, figures[..., i], {"units": "1"}) for i, name in enumerate(MERITS)}
        | {name: ([*names, "wavelength_um"], spectra[..., i, :], {"units": "1"}) for i, name in enumerate(_SPECTRA)},
        coordinates | {"wavelength_um": ("wavelength_um", rows["wavelength_um"].values, {"units": "um"})},
        {key: value if all(each[key] == value for each in choices) else "varied" for key, value in choices[0].items()}
        | {"recipe": samples[0].model_dump_json(exclude_none=True), "tyndall_version": VERSION},
    )


def _write(dataset: xr.Dataset, path: Path) -> None:
    """A CSV file has a row for each point, with its figures of merit but not its spectrum."""
    if path.suffix.lower() != ".csv":
        write.write_dataset(dataset, path)
        return
    table = dataset[list(MERITS)].to_dataframe(dataset["solar_reflectance"].dims)
    choices = ["band", "solver", "light", "phase_function", "packing", "sun"]
    if dataset.attrs["packing_note"]:
        choices.append("packing_note")
    write.write_table(table.assign(**{key: dataset.attrs[key] for key in choices if key not in dataset.dims}), path)


def _warn(dataset: xr.Dataset, solvers: set[Any]) -> None:
    gaps = dataset["reflectance"].isnull().any("wavelength_um")
    if gaps.any():
        message = (
            f"{int(gaps.sum())} of {gaps.size} points lie partly outside the surrogate's range, and are NaN there."
        )
        warnings.warn(f"{message} Use adding-doubling for those.", ResultWarning, stacklevel=3)
    if solvers == {"surrogate"} and (count := int(dataset["error"].count())):
        message = "Crowding takes %d of %d cases out of the network's range. Adding-doubling solved those."
        log.info(message, count, dataset["error"].size)
    if solvers == {"adding-doubling"} and (worst := float(dataset["error"].max())) > _UNSETTLED:
        warnings.warn(
            f"Adding-doubling did not settle everywhere: `error` reaches {worst:.1e}.", ResultWarning, stacklevel=3
        )
