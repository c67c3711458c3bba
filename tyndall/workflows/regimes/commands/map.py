"""`regimes map`: a classifier and its regimes' optics on a model's grid, a few time steps at a time."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from tyndall.core.errors import ResultWarning, UserError
from tyndall.core.progress import Progress, silent
from tyndall.core.version import VERSION
from tyndall.io import write
from tyndall.io.find import Files, find_files, read_each
from tyndall.io.streaming import write_parts
from tyndall.surrogates.base import Model, load_model
from tyndall.workflows.jobs.spread import Cluster, Spread, spreading
from tyndall.workflows.regimes.commands.optics import REFERENCE_NM, optics
from tyndall.workflows.regimes.io import grids
from tyndall.workflows.regimes.predictor import CLASSIFIER, probabilities
from tyndall.workflows.regimes.science.catalogue import load_regimes
from tyndall.workflows.regimes.science.map_summary import Summary
from tyndall.workflows.regimes.science.variables import ANGSTROM, AOD, SCATTERING, Sums, added, features, sources, sums

FLAGS = {"low_aod": 1, "out_of_range": 2, "no_fields": 4}
_BLOCK_CELLS, _BLOCK_STEPS = 2**19, 240
_MAX_WAVELENGTHS = 32
_MERRA_NM = (470.0, 870.0)  # The wavelengths of TOTANGSTR.
_GRID = ("time", "lat", "lon")


def _contents(names: list[str], path: Path) -> tuple[pd.DataFrame, NDArray, NDArray]:
    """Where in a file each variable is, by time."""
    with grids.open_fields(path) as fields:
        if not (held := [name for name in names if name in fields]):
            raise UserError(f"{path} has none of {', '.join(names)}. It has {', '.join(str(name) for name in fields)}.")
        places = [(path, step) for step in range(fields.sizes["time"])]
        return (
            pd.DataFrame(dict.fromkeys(held, places), fields.indexes["time"]),
            fields["lat"].to_numpy(),
            fields["lon"].to_numpy(),
        )


def _index(paths: list[Path], names: list[str], spread: Spread) -> tuple[pd.DataFrame, NDArray, NDArray]:
    """The file and step of each variable at each time, and the files' one grid."""
    contents = read_each(partial(_contents, names), paths, spread)
    first, lat, lon = next(contents)
    listings = [first]
    for listing, *axes in contents:
        if not all(len(a) == len(b) and np.allclose(a, b) for a, b in zip(axes, (lat, lon), strict=True)):
            raise UserError(
                f"{listing.iloc[0, 0][0]} is on another grid than {first.iloc[0, 0][0]}. Map each by itself."
            )
        listings.append(listing)
    return pd.concat(listings).groupby(level=0).last(), lat, lon


@dataclass(frozen=True)
class _Mapper:
    """`spectra` are the regimes' optics, with 550 nm last, and `merra_extinction` is theirs at `_MERRA_NM`."""

    model: Model
    recipe: Sums
    spectra: xr.Dataset
    angstrom: NDArray
    merra_extinction: NDArray
    min_aod: float
    shape: tuple[int, int]

    def _read(self, places: pd.DataFrame) -> dict[str, NDArray]:
        values = {name: np.full((len(places), *self.shape), np.nan, np.float32) for name in places}
        wanted = [
            (*place, name, i) for name in places for i, place in enumerate(places[name]) if isinstance(place, tuple)
        ]
        for path, rows in pd.DataFrame(wanted, columns=["path", "step", "name", "into"]).groupby("path"):
            with grids.open_fields(path) as fields:
                for name, steps in rows.groupby("name"):
                    values[name][steps["into"]] = grids.load(fields.variables[name][steps["step"].to_numpy()], path)
        return {name: added(terms, values) for name, terms in self.recipe.items()}

    def __call__(self, places: pd.DataFrame) -> tuple[xr.Dataset, Summary]:
        fields, notes = self._read(places), self.model.notes
        values = np.stack([fields[name] for name in notes["inputs"]], axis=-1)
        lowest, highest = np.array(notes["range"], np.float32)
        flag = FLAGS["out_of_range"] * ((values < lowest) | (values > highest)).any(axis=-1).astype(np.int8)
        flag[np.isnan(values.sum(axis=-1) + (fields[AOD] if self.min_aod else 0))] |= FLAGS["no_fields"]
        if self.min_aod:
            flag[fields[AOD] <= self.min_aod] |= FLAGS["low_aod"]
        trusted = flag == 0
        x = features(values[trusted].astype(float), notes["inputs"], notes["derived"])[0]
        chances = probabilities(self.model, x, len(self.angstrom))

        def gridded(cells: NDArray) -> NDArray:
            full = np.full((*flag.shape, *cells.shape[1:]), np.nan, np.float32)
            full[trusted] = cells
            return np.moveaxis(full, -1, 1) if cells.ndim > 1 else full

        extinction, ssa, g = (self.spectra[name].to_numpy() for name in ("relative_extinction", "ssa", "asymmetry"))
        scattering = chances @ (extinction * ssa)
        albedo, regime = gridded(scattering / (chances @ extinction)), np.zeros(flag.shape, np.int8)
        regime[trusted] = chances.argmax(axis=1) + 1
        spectral = ("time", "wavelength_nm", "lat", "lon")
        block = xr.Dataset(
            {
                "regime": (_GRID, regime),
                "probability": (("time", "regime_number", "lat", "lon"), gridded(chances)),
                "ssa": (spectral, albedo[:, :-1]),
                "asymmetry": (spectral, gridded(chances @ (extinction * ssa * g) / scattering)[:, :-1]),
                "angstrom": (_GRID, angstrom := gridded(chances @ self.angstrom)),
                "flag": (_GRID, flag),
            },
            {"time": places.index.to_numpy("M8[m]").view(np.int64)},
        )
        own = {"angstrom": fields[ANGSTROM]} if ANGSTROM in fields else {}
        if SCATTERING in fields and AOD in fields:
            own["ssa"] = fields[SCATTERING] / np.where(fields[AOD] > 0, fields[AOD], np.nan)
        blue, infrared = (chances @ self.merra_extinction).T
        like_merra = gridded(np.log(blue / infrared) / np.log(_MERRA_NM[1] / _MERRA_NM[0]))
        ours = {"ssa": albedo[:, -1], "angstrom": angstrom}
        comparable = ours | {"angstrom": like_merra}
        return block, Summary.of(regime, flag, ours, comparable, own, len(self.angstrom))


def _described(
    block: xr.Dataset, coordinates: dict[str, Any], names: pd.Series, attributes: dict[str, Any]
) -> xr.Dataset:
    block = block.assign_coords(coordinates).assign_attrs(attributes)
    words = " ".join(["masked", *names.str.replace(r"[^\w.+@-]", "_", regex=True)])
    meanings: dict[str, dict[str, Any]] = {
        "time": {"standard_name": "time", "units": "minutes since 1970-01-01", "calendar": "standard"},
        "lat": {"standard_name": "latitude", "units": "degrees_north"},
        "lon": {"standard_name": "longitude", "units": "degrees_east"},
        "wavelength_nm": {"standard_name": "radiation_wavelength", "units": "nm"},
        "regime_number": {"long_name": "regime", "units": "1"},
        "regime": {
            "long_name": "likeliest regime",
            "flag_values": np.arange(len(names) + 1, dtype=np.int8),
            "flag_meanings": words,
        },
        "probability": {"long_name": "probability of the regime", "units": "1"},
        "ssa": {"standard_name": "single_scattering_albedo_in_air_due_to_ambient_aerosol_particles", "units": "1"},
        "asymmetry": {"long_name": "asymmetry parameter", "units": "1"},
        "angstrom": {"long_name": "extinction Angstrom exponent, 440-870 nm", "units": "1"},
        "flag": {
            "long_name": "why a cell is masked",
            "flag_masks": np.array([*FLAGS.values()], np.int8),
            "flag_meanings": " ".join(FLAGS),
        },
    }
    for name, meaning in meanings.items():
        block[name].attrs = meaning
    return block


def map(
    files: Files,
    model: str | Path,
    output: str | Path | None = None,
    *,
    wavelength_nm: ArrayLike = REFERENCE_NM,
    index: complex | str | Path | None = None,
    min_aod: float = 0.3,
    variables: Mapping[str, str] | None = None,
    plot: str | Path | None = None,
    cluster: Cluster = None,
    progress: Progress = silent,
) -> xr.Dataset:
    """Write each cell's regime, probabilities and optics to .nc or .zarr. Returns the means over time.

    Args:
        model: a regimes job's model folder.
        index: as for `optics`. Outside 350-1,100 nm, every regime needs one.
        min_aod: cells with no more than this AOD at 550 nm are masked, since the regimes come from hazy days.
        variables: sums of the files' variables, over those that the job was given.
    """
    paths = grids.by_stream(find_files(files, grids.NAMES))
    write.check_output(output, (".nc", ".zarr"), paths)
    write.check_output(plot, write.PICTURES)
    if not (Path(model) / CLASSIFIER).is_dir():
        raise UserError(f"{model} is not the model folder of a regimes job.")
    classifier = load_model(Path(model) / CLASSIFIER)
    regimes = load_regimes(model)
    wavelengths = np.unique(wavelength_nm).astype(float)
    if classifier.notes["direct_sun"]:
        raise UserError(f"{model} takes direct-sun AODs, which a grid does not have. Train a job with `fields`.")
    if len(wavelengths) > _MAX_WAVELENGTHS or not min_aod >= 0:
        raise UserError(f"A map has up to {_MAX_WAVELENGTHS} wavelengths, and a --min-aod of 0 or more.")
    spectra = optics(regimes, [*wavelengths, REFERENCE_NM], index=index)
    lacking_nm = spectra["wavelength_nm"].values[spectra["ssa"].isnull().any("regime").values]
    if len(lacking_nm):
        raise UserError(f"A map at {lacking_nm[0]:g} nm needs an index there for every regime. Give it with --index.")
    inputs = classifier.notes["inputs"]
    recipe = sums([*inputs, AOD, SCATTERING, ANGSTROM], {**classifier.notes["variables"], **(variables or {})})

    with spreading(cluster) as spread:
        places, lat, lon = _index(paths, sources(recipe), spread)
        recipe = {name: terms for name, terms in recipe.items() if set(terms) <= set(places)}
        if lacking := [name for name in [*inputs, *[AOD] * (min_aod > 0)] if name not in recipe]:
            remedy = "Give --min-aod 0 to do without" if lacking[0] == AOD else "Download it"
            raise UserError(f"The files have no {lacking[0]}. {remedy}, or map another name to it with --variable.")
        step = grids.time_step(places.index)
        if absent := int((places.index[-1] - places.index[0]) / step) + 1 - len(places):
            first = places.index[np.argmax(np.diff(places.index) > step)]
            warnings.warn(f"The files lack {absent:,} time steps, first after {first}.", ResultWarning, stacklevel=2)

        angstrom = regimes.reindex(columns=["angstrom"])["angstrom"].to_numpy()
        merra_extinction = optics(regimes, _MERRA_NM)["relative_extinction"].to_numpy()
        mapper = _Mapper(classifier, recipe, spectra, angstrom, merra_extinction, min_aod, (len(lat), len(lon)))
        length = int(np.clip(_BLOCK_CELLS // (len(lat) * len(lon) * (1 + len(wavelengths) // 4)), 1, _BLOCK_STEPS))
        starts = range(0, len(places), length)
        summaries: list[Summary] = []
        coordinates = {
            "lat": lat,
            "lon": lon,
            "wavelength_nm": wavelengths,
            "regime_number": regimes.index.to_numpy(np.int8),
        }
        attributes = {
            "Conventions": "CF-1.9",
            "source": f"tyndall {VERSION}",
            "min_aod": min_aod,
            "accuracy_blocked_by_day": classifier.notes["accuracy"]["day"],
        } | ({"comment": "Outside 440-1020 nm the index is assumed."} if spectra["index_assumed"].any() else {})
        if index is not None:
            attributes["index_outside_350_1100_nm"] = str(index)

        def blocks() -> Iterator[xr.Dataset]:
            for done, (block, summary) in enumerate(
                spread(mapper, (places[start : start + length] for start in starts)), 1
            ):
                summaries[:] = [summaries[0] + summary if summaries else summary]
                progress("Blocks", done, len(starts))
                yield _described(block, coordinates, regimes["name"], attributes)

        if output:
            write_parts(blocks(), Path(output), "time")
        else:
            for _ in blocks():
                pass
    means = (
        summaries[0]
        .means(lat, lon, regimes["name"], FLAGS)
        .assign_attrs(start=str(places.index[0]), end=str(places.index[-1]))
    )
    if plot:
        from tyndall.workflows.regimes.plots import map_figure

        write.write_figure(map_figure(means), plot)
    return means
