"""Reading a recipe: a TOML file, a dictionary, or a FOS input file with its several Sims."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tyndall.core.errors import UserError
from tyndall.io.config import MAX_MEGABYTES, Place, read_toml, tidy, validate
from tyndall.io.text import read_text
from tyndall.kernels.backend.devices import check_device
from tyndall.workflows.coating.io import keys
from tyndall.workflows.coating.io.fos.reader import FosFile, is_fos, read_fos
from tyndall.workflows.coating.io.inputs import Inputs
from tyndall.workflows.coating.science.medium import stack_and_properties
from tyndall.workflows.coating.science.recipe import Recipe

RecipeLike = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Draft:
    """A recipe's table before it is validated, and the inputs that it draws on. `name` is for messages."""

    name: str
    table: dict[str, Any]
    inputs: Inputs

    def recipe(self, values: Mapping[Place, Any] | None = None) -> Recipe:
        return validate(Recipe, keys.changed(self.table, values) if values else self.table, Path(self.name))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise UserError(f"{self.name}: {error}") from None

    def check(self, recipe: Recipe) -> None:
        """Read all that the recipe names, and find its mistakes before any long work."""
        check_device(recipe.device)
        quick = recipe.model_copy(update={"device": "cpu", "packing": "none", "phase_function": "henyey-greenstein"})
        with self.blamed():
            stack_and_properties(quick, self.inputs, recipe.wavelengths.grid()[[0, -1]])
            try:
                self.inputs.sun(recipe.sun)
            except UserError as error:
                raise UserError(f"sun: {error}") from None


@dataclass(frozen=True)
class Loaded:
    """A TOML file or a dictionary has the one Sim 1."""

    path: Path
    sims: dict[int, Draft]
    fos: FosFile | None
    inputs: Inputs

    @property
    def only(self) -> Draft:
        if len(self.sims) > 1:
            raise UserError(f"{self.path} has {len(self.sims)} Sims. Choose one with --sim.")
        return next(iter(self.sims.values()))

    @property
    def files(self) -> list[Path]:
        """Those read so far, which no output may replace."""
        return [path for path in (self.path, *self.inputs.paths.values()) if path.is_file()]


def load(
    recipe: RecipeLike,
    changes: Mapping[str, Any] | None = None,
    materials: str | Path | None = None,
    sim: int | None = None,
    **options: Any,
) -> Loaded:
    """Read a recipe, and put `changes` into it, and then those `options` that are not None."""
    path = Path("recipe" if isinstance(recipe, Mapping) else recipe)
    if materials is not None and not Path(materials).is_dir():
        raise UserError(f"{materials} is not a folder.")
    folders, fos = [Path(materials), path.parent] if materials else [path.parent], None
    if not isinstance(recipe, Mapping) and is_fos(text := read_text(path, MAX_MEGABYTES)):
        inputs = Inputs([*folders, Path()])  # FOS itself looks in the working folder.
        fos = read_fos(path, text, inputs)
        tables = fos.recipes
    else:
        inputs = Inputs(folders)
        tables = {1: tidy(Recipe, recipe if isinstance(recipe, Mapping) else read_toml(path), path)}
    if sim is not None and sim not in tables:
        raise UserError(f"{path} has no Sim {sim}. It has {', '.join(map(str, list(tables)[:20]))}.")

    sims, given = {}, {(key,): value for key, value in options.items() if value is not None}
    for number in tables if sim is None else [sim]:
        name = f"{path}, Sim {number}" if fos else str(path)
        try:
            table = keys.changed(tables[number], keys.places_of(changes or {}, tables[number]) | given)
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
        sims[number] = Draft(name, table, inputs)
    return Loaded(path, sims, fos, inputs)
