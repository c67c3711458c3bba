"""`regimes assign`: give further retrievals the nearest of the saved regimes."""

from __future__ import annotations

import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd

from tyndall.core.errors import ResultWarning
from tyndall.core.progress import Progress, silent
from tyndall.core.spread import here
from tyndall.io import write
from tyndall.io.find import Files, find_files
from tyndall.io.write import write_slices
from tyndall.workflows.regimes.io import aeronet
from tyndall.workflows.regimes.io.saved_regimes import Regimes, input_files, load_regimes
from tyndall.workflows.regimes.science.catalogue import features_of, nearest_regime, screening_of
from tyndall.workflows.regimes.science.screening import explain


def assign(
    files: Files,
    regimes: Regimes,
    output: str | Path | None = None,
    progress: Progress = silent,
    *,
    keep_level15: bool = False,
    keep_hazy_level15: bool = False,
) -> pd.DataFrame:
    """Give each AERONET retrieval the regime whose centroid is nearest.

    The retrievals are screened and standardised like those that made the regimes, which are the
    k-means clusters of do Rosário et al. (2026).

    Args:
        files: AERONET inversion files, folders or patterns.
        regimes: the table that `cluster` returns or writes, or a job's model folder.
        output: a .csv, .nc or .zarr file for the result.
        progress: called with a title, the number of files done and the number in all.
        keep_level15: keep all of Level 1.5, even if the regimes were made without it.
        keep_hazy_level15: likewise, but only where the AOD at 440 nm is 0.4 or more.

    Returns:
        A row for each retrieval: its `site`, `time` (UTC), `latitude` and `longitude` (degrees),
        its `regime` and that regime's `name`, and its `distance` from the centroid in standard
        deviations. One that fails the screening has regime 0, and the `reason`. If all do, a
        warning names the remedy.

    Example:
        >>> from tyndall.workflows import pipeline, regimes
        >>> _ = pipeline.init("regimes")  # Simulated retrievals, in aeronet/.
        >>> north = regimes.cluster("aeronet/Simulated_North.all", 3, runs=0)
        >>> south = regimes.assign("aeronet/Simulated_South.all", north.regimes)
        >>> south["name"].value_counts().to_dict()
        {'pure dust': 129, 'weakly absorbing fine': 44, 'smoke': 24}
    """
    paths = find_files(files, aeronet.FILE_NAMES)
    table = load_regimes(regimes)
    write.check_output(output, inputs=paths + input_files(regimes))

    screening = screening_of(table)
    if keep_level15:
        screening = replace(screening, keep_level15=True)
    if keep_hazy_level15:
        screening = replace(screening, keep_hazy_level15=True)

    retrievals = aeronet.read_files(paths, here, progress)
    nearest = nearest_regime(retrievals, table, screening)
    if (nearest["regime"] == 0).all():
        explanation = explain(retrievals, features_of(table), screening)
        warnings.warn(f"No retrieval got a regime. {explanation}", ResultWarning, stacklevel=2)
    assigned = retrievals[["site", "time", "latitude", "longitude"]].assign(
        regime=nearest["regime"],
        name=nearest["regime"].map(table["name"]).fillna(""),
        distance=nearest["distance"],
        reason=nearest["reason"],
    )
    if output:
        write_slices([assigned], Path(output), {}, {})
    return assigned
