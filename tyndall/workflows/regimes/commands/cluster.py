"""`regimes cluster`: find the regimes in AERONET files."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numba

from tyndall.core.progress import Progress, silent
from tyndall.core.spread import Item, Result
from tyndall.io import write
from tyndall.io.find import Files, find_files
from tyndall.kernels.backend.checks import whole_number
from tyndall.workflows.jobs.spread import Cluster, spreading
from tyndall.workflows.regimes.io import aeronet
from tyndall.workflows.regimes.science import screening
from tyndall.workflows.regimes.science.clustering import Clustering, find_regimes


def cluster(
    files: Files,
    k: int = 5,
    output: str | Path | None = None,
    *,
    features: str | Sequence[str] | None = None,
    report: str | Path | None = None,
    runs: int | None = None,
    keep_level15: bool = False,
    keep_hazy_level15: bool = False,
    max_imaginary_index: float = screening.MAX_IMAGINARY_INDEX,
    seed: int = 0,
    cluster: Cluster = None,
    progress: Progress = silent,
) -> Clustering:
    """Sort AERONET retrievals into regimes, and test how stable each k from 2 to 10 is.

    The retrievals are screened and standardised, and clustered by k-means, after do Rosário et al.
    (2026). Stability is the adjusted Rand index (Hubert and Arabie, 1985) between the clusters
    before and after noise or resampling.

    Args:
        files: AERONET inversion files, folders or patterns.
        k: the number of regimes, from 2 to 50.
        output: a .csv, .nc or .zarr file for the regimes, which `assign`, `optics` and a job read.
        features: groups such as "ssa,angstrom", or single columns such as "ssa_440". By default
            they are the paper's 25.
        report: an .html file for tables and plots.
        runs: how often each stability test is run. By default 200, and fewer past 3,000 rows.
            With 0, only the chosen k is fitted.
        keep_level15: keep all Level 1.5 retrievals, also those that Level 2.0 would not have.
        keep_hazy_level15: of those, keep only the ones whose AOD at 440 nm is 0.4 or more, which
            Level 2.0 asks of absorption. Recent data need this, as they fail its other checks.
        max_imaginary_index: leave out a retrieval whose imaginary index reaches this.
        seed: the seed of k-means and of the tests.
        cluster: a profile file or a `[cluster]` table, to spread the work over workers.
        progress: called with a title, the number of steps done and the number in all.

    Returns:
        A `Clustering`. Its `regimes` has a row for each regime, numbered from 1 by rising Angstrom
        exponent, with the mean and `_std` of each property. `retrievals` are those that were kept,
        `left_out` counts the others by reason, and `scan` has the scores of each k. For daily
        means, `mixed_days` says how many have features that average different retrievals.

    Example:
        >>> from tyndall.workflows import pipeline, regimes
        >>> _ = pipeline.init("regimes")  # Simulated retrievals, in aeronet/.
        >>> clustering = regimes.cluster("aeronet", 3, runs=0)
        >>> clustering.regimes["name"].to_dict()
        {1: 'pure dust', 2: 'smoke', 3: 'weakly absorbing fine'}
        >>> clustering.regimes["angstrom"].round(1).tolist()
        [0.2, 1.8, 1.9]
    """
    k = whole_number("k", k, 2, 50)
    if runs is not None:
        runs = whole_number("runs", runs, 0, 10_000)
    seed = whole_number("seed", seed, 0, 2**32)
    paths = find_files(files, aeronet.FILE_NAMES)
    columns = screening.feature_columns(features)
    write.check_output(output, inputs=paths)
    write.check_output(report, (".html",), paths)

    with spreading(cluster, output or report) as spread, ThreadPoolExecutor(numba.get_num_threads()) as threads:
        retrievals = aeronet.read_files(paths, spread, progress)
        if cluster is None:
            spread = partial(_in_threads, threads)
        clustering = find_regimes(
            retrievals,
            k,
            columns,
            screening=screening.Screening(keep_level15, keep_hazy_level15, max_imaginary_index),
            runs=runs,
            seed=seed,
            spread=spread,
            progress=progress,
        )

    if output:
        write.write_dataset(clustering.regimes.astype({"name": object}).to_xarray(), output)
    if report:
        from tyndall.workflows.regimes.commands.cluster_report import write_report

        write_report(clustering, Path(report))
    return clustering


def _in_threads(
    threads: ThreadPoolExecutor,
    function: Callable[[Item], Result],
    items: Iterable[Item],
    name: Callable[[Item], str] = str,
) -> Iterator[Result]:
    """A `Spread` within this process, which gains because k-means releases the GIL."""
    return threads.map(function, items)
