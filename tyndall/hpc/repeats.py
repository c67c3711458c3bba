"""Finding the rows that several archives' databases share.

A row's key comes from its file's name. So a file that two databases hold under one name is on the
same side of any split in both, and need only count once. Under two names it would be on both sides.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from tyndall.hpc.layout import Values

_ROWS_COMPARED = 10**6


class File(NamedTuple):
    """The rows that one input file gave to one of the databases, which are numbered."""

    database: int
    name: str
    rows: range


def files_of(database: int, dataset: xr.Dataset) -> list[File]:
    """The input files of an archive's database, in the order of their rows."""
    names = dataset["file"].values.tolist()
    counts = dataset["file_rows"].values.tolist()
    files = []
    start = 0
    for name, count in zip(names, counts, strict=True):
        files.append(File(database, name, range(start, start + count)))
        start += count
    return files


def repeated_files(datasets: Sequence[xr.Dataset], variables: Sequence[str]) -> set[File]:
    """The files whose rows another database has under the same name, perhaps with more after them."""
    by_name: dict[str, list[File]] = defaultdict(list)
    for database, dataset in enumerate(datasets):
        for file in files_of(database, dataset):
            by_name[file.name].append(file)

    # Each file, with the start of a namesake that is at least as long.
    pairs = []
    for namesakes in by_name.values():
        namesakes.sort(key=lambda file: len(file.rows), reverse=True)
        for place, file in enumerate(namesakes):
            for longer in namesakes[:place]:
                pairs.append((file, longer._replace(rows=longer.rows[: len(file.rows)])))

    digests: dict[File, int] = {}
    for database, dataset in enumerate(datasets):
        compared = [file for pair in pairs for file in pair if file.database == database]
        digests |= _digests(dataset, [*variables, "row_key"], compared)
    return {file for file, longer in pairs if digests[file] == digests[longer]}


def _digests(dataset: xr.Dataset, variables: Sequence[str], files: Sequence[File]) -> dict[File, int]:
    """The sum of the hashes of each file's rows, from one pass over the database."""
    if not files:
        return {}
    hashes = _row_hashes(dataset, variables)
    totals_before = da.concatenate([da.zeros(1, dtype=np.uint64), hashes.cumsum(axis=0)])
    edges = sorted({edge for file in files for edge in (file.rows.start, file.rows.stop)})
    total_at = dict(zip(edges, totals_before[edges].compute().tolist(), strict=True))
    return {file: (total_at[file.rows.stop] - total_at[file.rows.start]) % 2**64 for file in files}


def renamed_repeat(datasets: Sequence[xr.Dataset], variables: Sequence[str]) -> tuple[File, File] | None:
    """Two files, of two databases, that share a row under different keys. None if there are none.

    Up to a million rows are all compared. Of more, as many are picked by their hashes, which picks
    both copies of a row or neither.
    """
    row_count = sum(dataset.sizes["row"] for dataset in datasets)
    step = max(row_count // _ROWS_COMPARED, 1)
    samples = [_sample(dataset, variables, step).assign(database=number) for number, dataset in enumerate(datasets)]
    rows = pd.concat(samples, ignore_index=True)
    rows = rows[rows.duplicated("hash", keep=False)]
    variety = rows.groupby("hash")[["database", "key"]].nunique()
    shared = variety.index[(variety > 1).all(axis=1)]
    if shared.empty:
        return None
    copies = rows[rows["hash"] == shared[0]].drop_duplicates("database")
    files = []
    for database, row in zip(copies["database"], copies["row"], strict=True):
        files += [file for file in files_of(database, datasets[database]) if row in file.rows]
    return files[0], files[1]


def _sample(dataset: xr.Dataset, variables: Sequence[str], step: int) -> pd.DataFrame:
    """The hash, the key and the place of one row in `step`."""
    hashes = _row_hashes(dataset, variables)
    places = da.arange(len(hashes), chunks=hashes.chunks)
    picked = hashes % np.uint64(step) == 0
    columns = {"hash": hashes[picked], "key": dataset["row_key"].data[picked], "row": places[picked]}
    (loaded,) = dask.compute(columns)
    return pd.DataFrame(loaded)


def _row_hashes(dataset: xr.Dataset, variables: Sequence[str]) -> da.Array:
    """64 bits for each row, from its values of those variables."""
    arguments = []
    for name in variables:
        arguments += [dataset[name].data, dataset[name].dims]
    meta = np.empty(0, np.uint64)
    return da.blockwise(_hash_block, ("row",), *arguments, concatenate=True, meta=meta)


def _hash_block(*variables: Values) -> NDArray[np.uint64]:
    hashes = np.zeros(len(variables[0]), np.uint64)
    for values in variables:
        if values.dtype.kind in "TU":
            values = values.astype(object)
        for column in np.ndindex(values.shape[1:]):
            hashes = pd.util.hash_array(hashes ^ pd.util.hash_array(values[:, *column]))
    return hashes
