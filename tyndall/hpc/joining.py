"""The rows of several finished databases as one dataset, in which none counts twice."""

import logging
from collections.abc import Collection, Sequence
from functools import lru_cache

import dask.array as da
import numpy as np
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.hpc import repeats
from tyndall.hpc.repeats import File
from tyndall.hpc.source import Source

log = logging.getLogger(__name__)

_OF_FILES = ["file", "file_rows"]


def join_simulated(sources: Sequence[Source]) -> xr.Dataset:
    """Databases of different seeds. A row keeps its number as `row_key`, and its seed as `row_seed`."""
    datasets = []
    for source in sources:
        dataset = source.open()
        chunks = (dataset.chunksizes["row"],)
        keys = da.arange(source.rows, chunks=chunks, dtype=np.uint64)
        seeds = da.full(source.rows, source.seed, chunks=chunks, dtype=np.uint64)
        datasets.append(dataset.assign(row_key=("row", keys)).assign_coords(row_seed=("row", seeds)))
    return _end_to_end(datasets)


def join_archives(sources: Sequence[Source], row_identity: Sequence[str]) -> xr.Dataset:
    """Databases that were read from files. A file that several hold under one name counts once.

    If there is a `row_identity`, those variables must show no row under two names.
    """
    if len(sources) == 1:
        return sources[0].open()
    repeated = _repeated_files(tuple(sources), tuple(row_identity))
    datasets = [_without(repeated, number, source.open()) for number, source in enumerate(sources)]
    files = xr.concat([dataset[_OF_FILES] for dataset in datasets], "file", combine_attrs="drop_conflicts")
    rows = _end_to_end([dataset.drop_vars(_OF_FILES) for dataset in datasets])
    return rows.assign(file_rows=files["file_rows"])


@lru_cache(maxsize=1)  # Each stage of a job opens the rows anew.
def _repeated_files(sources: tuple[Source, ...], row_identity: tuple[str, ...]) -> set[File]:
    datasets = [source.open() for source in sources]
    repeated = repeats.repeated_files(datasets, row_identity or _plain_variables(datasets))
    if row_identity:
        remaining = [_without(repeated, number, dataset) for number, dataset in enumerate(datasets)]
        _refuse_renamed(sources, repeats.renamed_repeat(remaining, row_identity))
    if repeated:
        rows = sum(len(file.rows) for file in repeated)
        first = min(file.name for file in repeated)
        log.info("The databases share %d files, such as %s. Their %d rows count once.", len(repeated), first, rows)
    return repeated


def _refuse_renamed(sources: Sequence[Source], files: tuple[File, File] | None) -> None:
    if files is None:
        return
    first, second = [f"{file.name} in {sources[file.database].location}" for file in files]
    raise UserError(
        f"database.files differs: {first} and {second} share rows. Rows are held out by their file's name, "
        "so test rows of one would train in the other. Leave one database out, or make one without that file."
    )


def _without(repeated: Collection[File], number: int, dataset: xr.Dataset) -> xr.Dataset:
    """The database of that number, less its repeated files."""
    files = repeats.files_of(number, dataset)
    is_kept = np.array([file not in repeated for file in files])
    stretches = []
    start = 0
    for file in files:
        if file in repeated:
            stretches.append(range(start, file.rows.start))
            start = file.rows.stop
    stretches.append(range(start, dataset.sizes["row"]))

    of_kept_files = dataset.isel(file=is_kept)
    filled = [rows for rows in stretches if rows] or [range(0)]
    return _end_to_end([of_kept_files.isel(row=slice(rows.start, rows.stop)) for rows in filled])


def _common_variables(datasets: Sequence[xr.Dataset]) -> list[str]:
    """Those that all have. Any other only says how its database was made."""
    return [str(name) for name in datasets[0].data_vars if all(name in dataset for dataset in datasets)]


def _plain_variables(datasets: Sequence[xr.Dataset]) -> list[str]:
    """The common variables with one value in a row."""
    return [name for name in _common_variables(datasets) if datasets[0][name].dims == ("row",)]


def _end_to_end(datasets: Sequence[xr.Dataset]) -> xr.Dataset:
    if len(datasets) == 1:
        return datasets[0]
    names = _common_variables(datasets)
    return xr.concat(
        [dataset[names] for dataset in datasets],
        "row",
        data_vars="minimal",
        coords="minimal",
        compat="override",
        join="exact",
        combine_attrs="drop_conflicts",
    )
