"""The files and database pages that a recipe names. Each is read once, and goes to workers as numbers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tyndall.core.errors import UserError, suggestion
from tyndall.io.containers import on_disk
from tyndall.io.home import expand_home
from tyndall.io.sizes import Histogram, SeveralRecordsError, read_sizes
from tyndall.kernels.arrays import Array, ComplexArray
from tyndall.workflows.coating.io import light, skies, substrates
from tyndall.workflows.coating.io.materials import files
from tyndall.workflows.coating.io.materials.lookup import MaterialLookup
from tyndall.workflows.coating.io.materials.source import Source
from tyndall.workflows.coating.io.packing_model import read_packing_model, shipped_packing_model
from tyndall.workflows.coating.io.properties import read_properties
from tyndall.workflows.coating.science.colour import Observer
from tyndall.workflows.coating.science.data import Coverage
from tyndall.workflows.coating.science.full_wave import PackingModel
from tyndall.workflows.coating.science.material import Material
from tyndall.workflows.coating.science.recipe import Recipe
from tyndall.workflows.coating.science.sky import Sky
from tyndall.workflows.coating.science.sunlight import Sun
from tyndall.workflows.coating.science.surroundings import Substrate

_MODEL_FILE = "model.json"  # It holds the checksum of the rest, so it stands for the whole folder.


def without_case_or_blanks(text: str) -> str:
    """The form in which names are compared, as in FOS."""
    return "".join(text.split()).casefold()


class Inputs:
    """A recipe's `RecipeData`. A file is looked for in each of `folders` in turn, in any letter case.

    Attributes:
        folders: where to look.
        paths: the files found so far, by the name that the recipe gave.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = list(dict.fromkeys(folder.absolute() for folder in folders))
        self.paths: dict[str, Path] = {}
        self._materials = MaterialLookup(self.names_a_file, self.path)
        self._properties: dict[str, Array] = {}
        self._sizes: dict[tuple[object, ...], Histogram] = {}
        self._suns: dict[str, Sun] = {}
        self._skies: dict[str, Sky] = {}
        self._reflectances: dict[tuple[object, ...], tuple[Array, Array]] = {}
        self._packing_models: dict[str, PackingModel] = {}

    def find(self, name: str) -> Path | None:
        """The file of that name, if there is one."""
        if name in self.paths:
            return self.paths[name]
        for folder in self.folders:
            path = _find_in(folder, name)
            if path:
                self.paths[name] = path
                return path
        return None

    def path(self, name: str) -> Path:
        """The file of that name, which must exist."""
        path = self.find(name)
        if path is None:
            folders = " or ".join(map(str, self.folders))
            remedy = "Put it there, or name its folder with --materials."
            raise UserError(f"{name}: No such file in {folders}. {remedy}")
        return path

    def names_a_file(self, name: str) -> bool:
        """Whether a material's name means a file, even a missing one, and not a database page."""
        suffixes = {Path(part).suffix.lower() for part in Path(name).parts}
        return not suffixes.isdisjoint(files.SUFFIXES) or self.find(name) is not None

    def source(self, material: Material) -> Source | None:
        """The material's data. None for a plain constant."""
        return self._materials.source(material)

    def index(self, material: Material, wavelength_um: Array) -> ComplexArray:
        """The refractive index n + ik."""
        return self._materials.index(material, wavelength_um)

    def material_note(self, recipe: Recipe) -> str:
        """Which of a recipe's indices are joined, continued or another material's. Empty if none is."""
        return self._materials.note(recipe)

    def index_coverage(self, material: Material) -> Coverage | None:
        """Where the material's file or page holds, or None for a constant."""
        source = self.source(material)
        if source is None:
            return None
        return Coverage(f'"{source.name}"', *source.span_um)

    def properties(self, name: str, wavelength_um: Array) -> list[Array]:
        """mu_a and mu_s per um, and g, from a file of precomputed properties."""
        grid, *columns = self._property_columns(name)
        remedy = f"Keep the recipe within it: wavelengths = {{ start_um = {grid[0]:g}, stop_um = {grid[-1]:g} }}."
        self.properties_coverage(name).require(wavelength_um, remedy)
        return [np.interp(wavelength_um, grid, column) for column in columns]

    def properties_coverage(self, name: str) -> Coverage:
        """Where a file of precomputed properties holds."""
        grid, *_ = self._property_columns(name)
        return Coverage(f'"{name}"', grid[0], grid[-1])

    def _property_columns(self, name: str) -> Array:
        if Path(name).suffix.lower() == ".zarr":
            raise UserError(f"{name}: `properties` cannot be a Zarr store. Write it as .csv or .nc.")
        if name not in self._properties:
            self._properties[name] = read_properties(self.path(name))
        return self._properties[name]

    def sizes(self, name: str, weighting: str | None, record: str | int | None) -> Histogram:
        """A measured size distribution. The other arguments choose among several in one file."""
        key = (name, weighting, record)
        if key not in self._sizes:
            try:
                self._sizes[key] = read_sizes(self.path(name), weighting=weighting, record=record)
            except SeveralRecordsError as error:
                raise UserError(f"{error} Or give its name or number as `sizes_record`.") from None
        return self._sizes[key]

    def packing_model(self, name: str | None) -> PackingModel:
        """The model in a packing job's `model/` folder, or the shipped one."""
        if name is None:
            return shipped_packing_model()
        if name not in self._packing_models:
            folder = name.removesuffix(_MODEL_FILE) or "."
            self.paths[name] = self.path(f"{folder}/{_MODEL_FILE}")
            self._packing_models[name] = read_packing_model(self.paths[name].parent)
        return self._packing_models[name]

    def sun(self, name: str) -> Sun:
        """A standard spectrum of sunlight, or a user's own."""
        kind = name.strip().lower()
        if kind in light.STANDARD_SUNS:
            return light.standard_sun(kind)
        if name not in self._suns:
            if not Path(name).suffix and not self.find(name):
                raise UserError(f'"{name}" is neither "global", "direct" nor a file.')
            self._suns[name] = light.read_sun(self.path(name))
        return self._suns[name]

    def sky(self, name: str) -> Sky:
        """A standard atmosphere, or a user's own."""
        standard = skies.standard_name(name)
        if standard:
            return skies.standard_sky(standard)
        if name not in self._skies:
            if not Path(name).suffix and not self.find(name):
                hint = suggestion(name.lower(), skies.STANDARD_SKIES)
                raise UserError(f'"{name}" is neither a standard atmosphere nor a file. {hint}')
            self._skies[name] = skies.read_sky(self.path(name))
        return self._skies[name]

    def reflectance(self, substrate: Substrate) -> tuple[Array, Array]:
        """The wavelengths of a measured substrate's file, and its reflectance at each."""
        key = (substrate.reflectance, substrate.column, substrate.quantity, substrate.unit)
        if key not in self._reflectances:
            self._reflectances[key] = substrates.read_reflectance(self.path(str(substrate.reflectance)), substrate)
        return self._reflectances[key]

    def observer(self) -> Observer:
        """The eye and the illuminant that colours are for."""
        return light.standard_observer()


def _find_in(folder: Path, name: str) -> Path | None:
    """The file at a relative path, which may have Windows's backslashes, and may end in a sheet or a zip's member."""
    path = folder
    for part in expand_home(name.replace("\\", "/")).parts:
        if on_disk(path / part) != path / part:
            path /= part
            continue
        entry = _entry_named(path, part)
        if entry is None:
            return None
        path = entry
    return path if on_disk(path).is_file() else None


def _entry_named(folder: Path, name: str) -> Path | None:
    """The entry with just that name, or else the only one that differs in case or blanks."""
    if (folder / name).exists():
        return folder / name
    if not folder.is_dir():
        return None
    wanted = without_case_or_blanks(name)
    alike = sorted(path for path in folder.iterdir() if without_case_or_blanks(path.name) == wanted)
    if len(alike) > 1:
        raise UserError(f'"{name}" could be {alike[0]} or {alike[1]}. Spell it as one of them.')
    return alike[0] if alike else None
