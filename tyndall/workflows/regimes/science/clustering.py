"""k-means on standardised retrievals, and tests of how stable each number of regimes is.

After do Rosário et al. (2026).
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tyndall.core.errors import ResultWarning, UserError
from tyndall.core.progress import Progress, silent
from tyndall.core.spread import Spread, here
from tyndall.kernels.arrays import Array
from tyndall.surrogates.kmeans import nearest, optima
from tyndall.surrogates.stability import Stability, stability
from tyndall.workflows.regimes.science import catalogue, daily_means
from tyndall.workflows.regimes.science.screening import (
    DEFAULT_SCREENING,
    OUTLIER,
    Screening,
    explain,
    feature_columns,
    is_outlier,
    screen,
)

SCANNED_K = range(2, 11)
TESTS = {"noise_5": 0.05, "noise_10": 0.1, "noise_20": 0.2, "bootstrap": None}
"""Each stability test's Gaussian noise, in standard deviations. The bootstrap has none."""

STABLE_RAND_INDEX = 0.8

_STARTS = 100
_MIN_ROWS_PER_REGIME = 2
_MIN_RUNS = 5
_MAX_RUNS = 200
_ROWS_PER_TEST = 600_000
_TINY_REGIME_SHARE = 0.01
_TINY_REGIME_ROWS = 3


@dataclass(frozen=True)
class Clustering:
    """What `cluster` finds.

    Attributes:
        regimes: a row for each regime, with its `name`, `count`, means and standard deviations.
        retrievals: those that were kept, each with its `regime`.
        left_out: how many of the others there are, by reason.
        scan: a row for each k, with the inertia and each test's mean adjusted Rand index.
        tests: the stability tests of the chosen k, by name.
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
    def mixed_days(self) -> str:
        """A sentence on how many daily means mix different retrievals, or "" if there are none."""
        features = catalogue.features_of(self.regimes)
        return daily_means.describe_mixing(daily_means.averaged_share(self.retrievals, features))

    @property
    def elbow(self) -> int | None:
        """The k whose inertia lies furthest below the line between the scan's ends."""
        inertia = self.scan["inertia"]
        if len(inertia) < 3:
            return None
        chord = np.linspace(inertia.iloc[0], inertia.iloc[-1], len(inertia))
        return int((chord - inertia).idxmax())


@dataclass(frozen=True)
class _Fit:
    """The best clustering for one k, and in `rivals` the centres of the next best."""

    centres: Array
    inertia: float
    rivals: Array


def find_regimes(
    table: pd.DataFrame,
    k: int,
    features: str | Sequence[str] | None = None,
    *,
    screening: Screening = DEFAULT_SCREENING,
    runs: int | None = 0,
    seed: int = 0,
    spread: Spread = here,
    progress: Progress = silent,
) -> Clustering:
    """`cluster`, for a table of retrievals that is already in memory."""
    columns = feature_columns(features)
    kept, left_out = _screened(table, columns, screening)
    values = kept[columns]
    distinct_rows = len(values.drop_duplicates())
    needed = _MIN_ROWS_PER_REGIME * k
    if distinct_rows < needed:
        problem = f"{k} regimes need at least {needed} retrievals, and {distinct_rows} are usable."
        raise UserError(f"{problem} {explain(table, columns, screening)}".strip())

    mean = values.mean()
    varies = values.max() > values.min()
    scale = values.std(ddof=0).where(varies, 1.0)
    x = ((values - mean) / scale).to_numpy(np.float32)

    if runs is None:
        runs = _default_runs(len(x))
    k_values = _k_values_to_scan(k, distinct_rows) if runs else [k]
    by_k = spread(partial(_fit, x, seed), k_values, name=lambda count: f"k-means with k = {count}")
    fits = dict(zip(k_values, by_k, strict=True))

    labels, _ = nearest(x, fits[k].centres)
    clusters = pd.Series(labels, kept.index)
    regimes = catalogue.tabulate(kept, clusters, scale, screening)
    _warn_of_tiny_regimes(regimes)

    # The same clusters again, in the order of the regimes. An empty cluster has no regime.
    centroids = ((regimes[columns] - mean) / scale).to_numpy()
    if len(centroids) == k:
        fits[k] = replace(fits[k], centres=centroids)
    labels, _ = nearest(x, centroids)

    scan, tests = _scan(x, fits, runs, seed, spread, progress)
    return Clustering(regimes, kept.assign(regime=labels + 1), left_out, scan, tests[k])


def _screened(
    table: pd.DataFrame,
    columns: list[str],
    screening: Screening,
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The retrievals to cluster, and the number of the others by reason."""
    reason = screen(table, columns, screening)
    passed = table.loc[reason == "", columns]
    if not passed.empty:
        outliers = is_outlier(passed).reindex(table.index, fill_value=False)
        reason[outliers] = OUTLIER
    is_kept = reason == ""
    return table[is_kept], reason[~is_kept].value_counts().to_dict()


def _default_runs(rows: int) -> int:
    """The paper's 200, and fewer past 3,000 rows: a run on more rows varies less."""
    return int(np.clip(_ROWS_PER_TEST // rows, _MIN_RUNS, _MAX_RUNS))


def _k_values_to_scan(chosen: int, distinct_rows: int) -> list[int]:
    possible = {k for k in SCANNED_K if _MIN_ROWS_PER_REGIME * k <= distinct_rows}
    return sorted(possible | {chosen})


def _fit(x: NDArray[np.float32], seed: int, k: int) -> _Fit:
    ranked = optima(x, k, _STARTS, seed)
    centres = np.array([optimum.centres for optimum in ranked])
    return _Fit(centres=centres[0], inertia=ranked[0].inertia, rivals=centres[1:])


def _warn_of_tiny_regimes(regimes: pd.DataFrame) -> None:
    counts = regimes.set_index("name")["count"]
    fewest = max(_TINY_REGIME_SHARE * counts.sum(), _TINY_REGIME_ROWS)
    for name, count in counts[counts < fewest].items():
        message = f'The regime "{name}" has only {count} retrievals. Try a smaller k.'
        warnings.warn(message, ResultWarning, stacklevel=3)


def _scan(
    x: NDArray[np.float32],
    fits: dict[int, _Fit],
    runs: int,
    seed: int,
    spread: Spread,
    progress: Progress,
) -> tuple[pd.DataFrame, dict[int, dict[str, Stability]]]:
    """The table of scores by k, and each test's whole result by k and name."""
    inertias = [fit.inertia for fit in fits.values()]
    scan = pd.DataFrame({"inertia": inertias}, pd.Index(list(fits), name="k"))
    tests: dict[int, dict[str, Stability]] = {k: {} for k in fits}
    if runs == 0:
        return scan, tests

    cases = list(product(fits, TESTS))
    results = spread(partial(_run_test, x, fits, runs, seed), cases, name=_test_name)
    for done, (case, result) in enumerate(zip(cases, results, strict=True), start=1):
        k, name = case
        scan.loc[k, name] = result.rand.mean()
        tests[k][name] = result
        progress("Stability", done, len(cases))
    return scan, tests


def _test_name(case: tuple[int, str]) -> str:
    k, name = case
    return f'the stability test "{name}" with k = {k}'


def _run_test(
    x: NDArray[np.float32],
    fits: dict[int, _Fit],
    runs: int,
    seed: int,
    case: tuple[int, str],
) -> Stability:
    k, name = case
    return stability(x, fits[k].centres, TESTS[name], runs, seed, rivals=fits[k].rivals)
