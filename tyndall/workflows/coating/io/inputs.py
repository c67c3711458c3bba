"""The files and database pages that a recipe names. Each is read once, and travels to workers as numbers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.io.sizes import Histogram, read_sizes
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.io import solar
from tyndall.workflows.coating.io.materials import catalogue, files
from tyndall.workflows.coating.io.materials.source import Source, check_range
from tyndall.workflows.coating.science.recipe import Material

T = TypeVar("T")


def squeezed(text: str) -> str:
    """As FOS compares names: without case or blanks."""
    return "".join(text.split()).casefold()


def _find(folder: Path, name: str) -> Path | None:
    for part in Path(name.replace("\\", "/")).expanduser().parts:
        alike = [folder / part] if (folder / part).exists() else []
        if not alike and folder.is_dir():
            alike = sorted(path for path in folder.iterdir() if squeezed(path.name) == squeezed(part))
        if len(alike) > 1:
            raise UserError(f'"{part}" could be {alike[0]} or {alike[1]}. Spell it as one of them.')
        if not alike:
            return None
        folder = alike[0]
    return folder if folder.is_file() else None


class Inputs:
    """A file is looked for in each of `folders` in turn, in any letter case. `paths` holds those found, by name."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = list(dict.fromkeys(folder.absolute() for folder in folders))
        self.paths: dict[str, Path] = {}
        self._read: dict[tuple[str, str], Any] = {}

    def find(self, name: str) -> Path | None:
        if name not in self.paths and (path := next(filter(None, (_find(at, name) for at in self.folders)), None)):
            self.paths[name] = path
        return self.paths.get(name)

    def path(self, name: str) -> Path:
        if path := self.find(name):
            return path
        folders = " or ".join(map(str, self.folders))
        raise UserError(f"{name}: No such file in {folders}. Put it there, or name its folder with --materials.")

    def _once(self, kind: str, name: str, read: Callable[[], T]) -> T:
        if (kind, name) not in self._read:
            self._read[kind, name] = read()
        return self._read[kind, name]

    def source(self, material: Material) -> Source | None:
        """None for a constant."""
        if not isinstance(name := material.n, str):
            return None

        def read() -> Source:
            is_file = Path(name).suffix.lower() in files.SUFFIXES or self.find(name)
            return files.read_source(self.path(name)) if is_file else catalogue.page(name)

        found = self._once("index", name, read)
        return found if material.k is None else replace(found, k=None)

    def index(self, material: Material, wavelength_um: Array) -> NDArray[np.complex128]:
        """n + ik."""
        source = self.source(material)
        n, k = source.at(wavelength_um) if source else (np.full_like(wavelength_um, material.n), 0 * wavelength_um)
        if material.k is not None:
            k = np.full_like(wavelength_um, material.k)
        elif k is None:
            raise UserError(
                f'"{material.n}" has no k data. Choose a source that has, or give k: {{ n = "{material.n}", k = 0 }}.'
            )
        if not (valid := (n > 0) & (k >= 0) & np.isfinite(n)).all():
            at = np.argmin(valid)
            raise UserError(
                f"n is {n[at]:g} and k is {k[at]:g} at {wavelength_um[at]:g} um, but n > 0 and k >= 0 must hold."
            )
        return n + 1j * k

    def property_rows(self, name: str) -> Array:
        return self._once("properties", name, lambda: files.read_properties(self.path(name)))

    def properties(self, name: str, wavelength_um: Array) -> list[Array]:
        """mu_a, mu_s and g."""
        grid, *columns = self.property_rows(name)
        check_range(name, grid[0], grid[-1], wavelength_um)
        return [np.interp(wavelength_um, grid, column) for column in columns]

    def sizes(self, name: str) -> Histogram:
        return self._once("sizes", name, lambda: read_sizes(self.path(name)))

    def sun(self, name: str) -> solar.Sun:
        def read() -> solar.Sun:
            if (word := name.strip().lower()) in solar.STANDARD:
                return solar.standard_sun(word)
            if not Path(name).suffix and not self.find(name):
                raise UserError(f'"{name}" is neither "global", "direct" nor a file.')
            return solar.read_sun(self.path(name))

        return self._once("sun", name, read)
