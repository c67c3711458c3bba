"""`regimes cluster` and `regimes assign`."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tyndall.core.atomic import write_text
from tyndall.core.errors import ResultWarning, UserError
from tyndall.core.progress import Progress, silent
from tyndall.io import write
from tyndall.io.find import Files, find_files
from tyndall.io.streaming import write_slices
from tyndall.kernels.backend.checks import whole_number
from tyndall.surrogates.kmeans import nearest, optima
from tyndall.surrogates.stability import Stability, stability
from tyndall.workflows.jobs.spread import Cluster, Spread, spreading
from tyndall.workflows.regimes.io import aeronet
from tyndall.workflows.regimes.science import catalogue, screening

SCANNED = range(2, 11)
TESTS = {"noise_5": 0.05, "noise_10": 0.1, "noise_20": 0.2, "bootstrap": None}
STARTS = 100
_MOST_RUNS = 200
_FEWEST_RUNS = 5
_ROWS_A_TEST = 600_000
_TINY_SHARE = 0.01


@dataclass(frozen=True)
class Clustering:
    """`retrievals` are those kept, with their `regime`, and `left_out` counts the others by reason.

    `scan` has a row for each k: the inertia, and each test's mean Rand index. `tests` are the chosen k's.
    """

    regimes: pd.DataFrame
    retrievals: pd.DataFrame
    left_out: dict[str, int]
    scan: pd.DataFrame
    tests: dict[str, Stability]

    @property
    def runs(self) -> int:
        """How often each stability test was run."""
        return max((len(test.rand) for test in self.tests.values()), default=0)

    @property
    def elbow(self) -> int | None:
        """The k whose inertia lies furthest below the line between the scan's ends."""
        inertia = self.scan["inertia"]
        if len(inertia) < 3:
            return None
        return int((np.linspace(inertia.iloc[0], inertia.iloc[-1], len(inertia)) - inertia).idxmax())


def _fit(x: NDArray, seed: int, k: int) -> tuple[NDArray, float]:
    """The centres of the best clusterings, from the very best down, and the inertia of that one."""
    found = optima(x, k, STARTS, seed)
    return np.array([each.centres for each in found]), found[0].inertia


def _test(x: NDArray, centres: dict[int, NDArray], runs: int, seed: int, case: tuple[int, str]) -> Stability:
    k, test = case
    return stability(x, centres[k][0], TESTS[test], runs, seed, rivals=centres[k][1:])


def default_runs(rows: int) -> int:
    """The paper's 200, and fewer past 3,000 rows: each run takes all the rows, and with more of them it varies less."""
    return int(np.clip(_ROWS_A_TEST // rows, _FEWEST_RUNS, _MOST_RUNS))


def find_regimes(
    table: pd.DataFrame,
    k: int,
    features: str | Sequence[str] | None = None,
    *,
    keep_level15: bool = False,
    max_imaginary_index: float = screening.MAX_IMAGINARY_INDEX,
    runs: int | None = 0,
    seed: int = 0,
    spread: Spread = map,
    progress: Progress = silent,
) -> Clustering:
    columns = screening.feature_columns(features)
    reason = screening.screen(table, columns, keep_level15, max_imaginary_index)
    if (reason == "").any():
        reason[screening.far_out(table.loc[reason == "", columns]).reindex(table.index, fill_value=False)] = (
            screening.FAR_OUT
        )
    kept, left_out = table[reason == ""], reason[reason != ""].value_counts().to_dict()
    if (distinct := len(kept[columns].drop_duplicates())) < 2 * k:
        why = "".join(f" Left out {count:,}: {text}." for text, count in left_out.items())
        raise UserError(f"{k} regimes need at least {2 * k} retrievals, and {distinct} are usable.{why}")
    scale = kept[columns].std(ddof=0).where(kept[columns].max() > kept[columns].min(), 1.0)
    x = ((kept[columns] - kept[columns].mean()) / scale).to_numpy(np.float32)
    if runs is None:
        runs = default_runs(len(x))

    counts = sorted({k, *(count for count in SCANNED if runs and 2 * count <= distinct)})
    fits = dict(zip(counts, spread(partial(_fit, x, seed), counts), strict=True))
    labels = pd.Series(nearest(x, fits[k][0][0])[0], kept.index)
    rules = {"keep_level15": float(keep_level15), "max_imaginary_index": max_imaginary_index}
    regimes = catalogue.summarised(kept, labels, scale, rules)
    centres = {count: fit[0] for count, fit in fits.items()}
    centroids = ((regimes[columns] - kept[columns].mean()) / scale).to_numpy()
    if len(centroids) == k:
        centres[k][0] = centroids  # The same clusters, in the order of the regimes.
    for name, count in regimes.set_index("name")["count"].items():
        if count < max(_TINY_SHARE * len(kept), 3):
            warnings.warn(
                f'The regime "{name}" has only {count} retrievals. Try a smaller k.', ResultWarning, stacklevel=2
            )

    scan = pd.DataFrame({"inertia": [fit[1] for fit in fits.values()]}, pd.Index(counts, name="k"))
    tests: dict[str, Stability] = {}
    cases = list(product(counts, TESTS)) if runs else []
    for done, ((count, name), found) in enumerate(
        zip(cases, spread(partial(_test, x, centres, runs, seed), cases), strict=True), 1
    ):
        scan.loc[count, name] = found.rand.mean()
        tests |= {name: found} if count == k else {}
        progress("Stability", done, len(cases))
    return Clustering(regimes, kept.assign(regime=nearest(x, centroids)[0] + 1), left_out, scan, tests)


def cluster(
    files: Files,
    k: int = 5,
    output: str | Path | None = None,
    *,
    features: str | Sequence[str] | None = None,
    report: str | Path | None = None,
    runs: int | None = None,
    keep_level15: bool = False,
    max_imaginary_index: float = screening.MAX_IMAGINARY_INDEX,
    seed: int = 0,
    cluster: Cluster = None,
    progress: Progress = silent,
) -> Clustering:
    """Screen, standardise and cluster AERONET retrievals, and test each k from 2 to 10.

    Args:
        output: gets `regimes`, which the job, `optics` and `assign` read.
        features: groups such as "ssa,angstrom", or single columns. By default the paper's 25.
        report: an .html file.
        runs: of each stability test. By default 200, and fewer past 3,000 rows. With 0, only the chosen k is fitted.
        keep_level15: keep Level 1.5 rows that Level 2.0 would not have.
    """
    k = whole_number("k", k, 2, 50)
    if runs is not None:
        runs = whole_number("runs", runs, 0, 10_000)
    seed = whole_number("seed", seed, 0, 2**32)
    paths = find_files(files, aeronet.NAMES)
    screening.feature_columns(features)
    write.check_output(output, inputs=paths)
    write.check_output(report, (".html",), paths)
    options: dict[str, Any] = {
        "keep_level15": keep_level15,
        "max_imaginary_index": max_imaginary_index,
        "runs": runs,
        "seed": seed,
    }
    with spreading(cluster) as spread, ThreadPoolExecutor(numba.get_num_threads()) as threads:
        table = aeronet.read_aeronet(paths, progress, spread)
        found = find_regimes(
            table, k, features, spread=threads.map if spread is map else spread, progress=progress, **options
        )
    if output:
        write.write_dataset(found.regimes.astype({"name": object}).to_xarray(), output)
    if report:
        from tyndall.workflows.regimes.commands.cluster_report import sections
        from tyndall.workflows.report import render

        write_text(Path(report), render("Aerosol regimes", sections(found)))
    return found


def assign(
    files: Files, regimes: catalogue.Regimes, output: str | Path | None = None, progress: Progress = silent
) -> pd.DataFrame:
    """The `regime` of each retrieval, and its `distance` from it in deviations. Regime 0 has a `reason`."""
    paths, known = find_files(files, aeronet.NAMES), catalogue.load_regimes(regimes)
    write.check_output(output, inputs=paths + catalogue.input_files(regimes))
    table = aeronet.read_aeronet(paths, progress)
    found = catalogue.assigned(table, known)
    found = pd.concat([table[["site", "time", "latitude", "longitude"]], found], axis=1)
    found.insert(5, "name", found["regime"].map(known["name"]).fillna(""))
    if output:
        write_slices([found], Path(output), {}, {})
    return found
