"""`npf classify`: a row for each day of any number of files."""

import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tyndall.core.atomic import write_text
from tyndall.core.progress import Progress, silent
from tyndall.io import write
from tyndall.io.config import from_keywords
from tyndall.io.find import Files, find_files, read_each
from tyndall.workflows.jobs.spread import Cluster, spreading
from tyndall.workflows.npf.io import files as reading
from tyndall.workflows.npf.io.labels import read_labels
from tyndall.workflows.npf.predictor import Classifier
from tyndall.workflows.npf.science import describe


def _as_table(settings: describe.DaySettings, path: Path) -> list[NDArray]:
    """A file's `gridded` scans, as records."""
    tables = []
    for rows in reading.local_rows(path, settings):
        rows["file"] = np.full(len(rows["time"]), zlib.crc32(bytes(path)))
        table = np.empty(len(rows["time"]), [(name, values.dtype, values.shape[1:]) for name, values in rows.items()])
        for name, values in rows.items():
            table[name] = values
        tables.append(table)
    return tables


def _by_month(files: Iterator[list[NDArray]], folder: Path) -> tuple[int, Iterator[dict[str, NDArray]]]:
    """Sort scans into months on disk, since a day may span files, and files may come in any order."""
    layouts: dict[Path, np.dtype] = {}
    for table in (table for tables in files for table in tables):
        months = table["time"].astype("M8[M]")
        for month in np.unique(months):
            layouts[folder / str(month)] = table.dtype
            with (folder / str(month)).open("ab") as file:
                file.write(table[months == month].tobytes())
    stored = (np.fromfile(path, layouts[path]) for path in sorted(layouts))
    return len(layouts), ({name: table[name] for name in table.dtype.names or ()} for table in stored)


def classify(
    files: Files,
    output: str | Path | None = None,
    *,
    model: str | Path | None = None,
    report: str | Path | None = None,
    labels: str | Path | None = None,
    cluster: Cluster = None,
    progress: Progress = silent,
    **options: Any,
) -> pd.DataFrame:
    """Each day's class, probabilities, sinks and ranking, and the measurements of its event.

    Args:
        model: an npf job's model folder, in the place of the shipped one.
        report: an .html page for reviewing the days.
        labels: labels to show on that page, and to keep in the file that it saves.
        options: `date_order`, `utc_offset_h`, `values`, `keep_flagged`, `temperature_k`, `pressure_pa`,
            `growth_range_nm`, `formation_nm` and `ranking_range_nm`.
    """
    paths, settings = find_files(files, reading.NAMES), from_keywords(describe.DaySettings, options, "npf")
    inputs = [*paths, Path(labels)] if labels else paths
    write.check_output(output, inputs=inputs)
    write.check_output(report, (".html",), inputs)
    given, classifier = read_labels(labels, settings.date_order) if labels else None, Classifier(model)
    with spreading(cluster) as spread, TemporaryDirectory() as folder:
        count, months = _by_month(read_each(partial(_as_table, settings), paths, spread, progress), Path(folder))
        parts = []
        for done, part in enumerate(spread(partial(describe.describe, settings), months), start=1):
            parts.append(part if report or part is None else part.drop_vars("plot"))
            progress("Months", done, count)
    table = classifier.table(days := describe.joined(parts))
    if output:
        dataset = table.astype(dict.fromkeys(table.select_dtypes(exclude=["number", "bool"]), object)).to_xarray()
        for name, unit in (describe.DAY_COLUMNS | describe.EVENT_COLUMNS).items():
            dataset[name].attrs["units"] = unit
        dataset.attrs["settings"] = settings.model_dump_json()
        write.write_dataset(dataset, output)
    if report:
        from tyndall.workflows.npf.commands import review
        from tyndall.workflows.report import render

        sections = review.sections(table, days["plot"].to_numpy(), classifier.classes, given, paths[0].parent)
        write_text(Path(report), render("New particle formation", sections))
    return table
