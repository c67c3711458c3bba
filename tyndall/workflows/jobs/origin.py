"""Reading a `[database]` table that has `from`: where the rows are, and the settings that they bring."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tyndall.core import digest
from tyndall.core.errors import UserError
from tyndall.core.urls import is_url, without_secrets
from tyndall.hpc import stored_products
from tyndall.hpc.combined import in_order
from tyndall.hpc.source import Source, open_source
from tyndall.io.config import validate
from tyndall.io.home import expand_home
from tyndall.workflows.jobs import fitting
from tyndall.workflows.workflow import DatabaseSettings, Workflow

KEY = "from"


@dataclass(frozen=True)
class Origin:
    """Where a job with `from` gets its rows. It holds no credentials.

    Attributes:
        locations: the absolute path or the URL of each database.
        given: the other keys that the job's own `[database]` has.
        inherited: a digest of the settings that the databases had when the job was loaded.
        hold_products: whether all of them hold what their jobs made from further files.
    """

    locations: tuple[str, ...]
    given: frozenset[str]
    inherited: str
    hold_products: bool


def locations_in(value: object, path: Path, output: Path) -> tuple[str, ...]:
    """The databases that the `from` of the job file `path` names, each once."""
    entries = value if isinstance(value, list | tuple) else [value]
    if not entries or not all(isinstance(entry, str | Path) and str(entry).strip() for entry in entries):
        raise UserError(f'{path}: database.from takes paths or URLs in quotes, as in from = ["a.zarr", "b.zarr"].')
    if os.path.lexists(output / "database.zarr"):
        raise UserError(
            f"{path}: {output} has a database of its own, and a job with `from` would replace its model. "
            "Choose another `output`."
        )
    return tuple(dict.fromkeys(_location(str(entry), path, output) for entry in entries))


def _location(entry: str, path: Path, output: Path) -> str:
    if is_url(entry):
        if without_secrets(entry) != entry:
            raise UserError(
                f'{path}: database.from: "{without_secrets(entry)}" holds a login or a query, which would be stored '
                "with the job. Give credentials in the environment, or in fsspec's configuration."
            )
        if not entry.startswith("file://"):
            return entry.strip()
        entry = entry.removeprefix("file://")
    place = path.absolute().parent / expand_home(entry)
    if not place.exists():
        raise UserError(f"{path}: database.from: {place} does not exist.")
    if output.resolve().is_relative_to(place.resolve()):
        raise UserError(f"{path}: output: {output} lies in {place}, which is only read. Choose another `output`.")
    return str(place)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Start the message of any mistake with the job file and the key."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}: database.from: {error}") from None


def open_sources(name: str, workflow: Workflow, locations: Sequence[str], given: Collection[str]) -> list[Source]:
    """The databases as they are now, if they fit together."""
    sources = [open_source(location) for location in locations]
    fitting.check_fit(name, workflow, sources, given)
    return in_order(sources)


def settings_from(
    name: str, workflow: Workflow, locations: tuple[str, ...], table: Mapping[str, Any], path: Path
) -> tuple[DatabaseSettings, Origin]:
    """`[database]` as the databases describe it, with the further keys that the job's `table` has."""
    for key in fitting.OF_THE_BLOCKS:
        if key in table:
            raise UserError(f"{path}: database.{key} asks for new rows, and `from` only reads. Give one of the two.")
    given = {key: value for key, value in table.items() if key != "device"}  # Nothing is computed.
    with naming(path):
        sources = open_sources(name, workflow, locations, given)
        hold_products = workflow.further_files is not None and all(map(_holds_products, sources))

    inherited = fitting.inherited_table(workflow, sources)
    whole = fitting.without_defaults(workflow, inherited | given)
    if sources[0].seed is None:
        whole["files"] = list(locations)
    else:
        whole["samples"] = sources[0].rows
    try:
        settings = validate(workflow.database_settings, whole, path, ("database",))
    except UserError as error:
        taken = [key for key in whole if key in workflow.source_rules.may_set and key not in given]
        if not taken:
            raise
        raise UserError(f"{error} The databases bring {', '.join(taken)}, unless this job sets them.") from None

    if settings.samples:
        longest = {source.seed: source.rows for source in reversed(sources)}
        settings = settings.model_copy(update={"samples": sum(longest.values())})
    return settings, Origin(locations, frozenset(given), digest.of_value(inherited), hold_products)


def _holds_products(source: Source) -> bool:
    return stored_products.listed(source.place) != {}
