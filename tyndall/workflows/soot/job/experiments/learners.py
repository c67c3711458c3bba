"""The models that the experiments compare: the paper's kernel ridge regression, and ours."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from scipy import stats

from tyndall.core.spread import Spread
from tyndall.io.indices import VISIBLE_NM
from tyndall.kernels.aggregates import PREFACTOR
from tyndall.kernels.arrays import Array
from tyndall.surrogates.krr import MAX_CENTRES, KRRSettings, fit_krr
from tyndall.surrogates.search import Search, search
from tyndall.workflows.soot.job.archive import INPUTS
from tyndall.workflows.soot.job.experiments.splits import FOLDS, Split, unflagged
from tyndall.workflows.soot.science.features import from_logs, physics, to_logs
from tyndall.workflows.soot.science.materials import PAPER, named_indices
from tyndall.workflows.soot.science.particle import OUTPUTS, Particles, size_parameter

_BOX_COX_OFFSET = 1e-10  # The transform needs values above 0, and bare soot has no coating.
_LANDMARKS = 4000  # For an archive that is too large for the exact solution.

_PAPERS_ALPHAS = [1e-4, 1e-3, 0.01, 0.05, 0.1, 0.5, 1.0]
_PAPERS_GAMMAS = [1e-4, 1e-3, 0.01, 0.05, 0.5, 0.75, 1.0]
_SCREENING_ROWS = 3000
_FINALISTS = 5

_PHYSICS_GRID = {"alpha": [1e-4, 1e-3, 0.01, 0.1, 1.0], "gamma": [0.003, 0.01, 0.03, 0.1]}
_SEARCH_LANDMARKS = 300
_FINAL_LANDMARKS = 1000
# The other features tell materials or generators apart, and the archive has one of each at a
# wavelength.
_PHYSICS_FEATURES = (
    "log_monomers",
    "inverse_root_monomers",
    "fractal_dimension",
    "log_size",
    "log_k_rg",
    "log_phase_shift",
    "log_dipole_imaginary",
)


def papers_inputs(rows: pd.DataFrame, split: Split) -> Array:
    """The paper's inputs: each column under a Box-Cox transform, and then standardised.

    The power is the likeliest for the training rows. A column that is constant there is left out.
    """
    training = split.training
    columns = []
    for values in rows[list(INPUTS)].to_numpy().T + _BOX_COX_OFFSET:
        if np.ptp(values[training]) > 0:
            power = stats.boxcox_normmax(values[training], method="mle")
            transformed = stats.boxcox(values, power)
            mean = transformed[training].mean()
            deviation = transformed[training].std()
            columns.append((transformed - mean) / deviation)
    return np.column_stack(columns)


def published_settings(split: Split) -> KRRSettings:
    """The authors' settings: their released model's, or those for their hold-outs of a range."""
    if split.name in ("random", "series"):
        published = {"gamma": 0.75, "alpha": 1e-4}
    else:
        published = {"gamma": 0.01, "alpha": 1e-3}
    return _base_settings(split).model_copy(update=published)


def search_papers_grid(rows: pd.DataFrame, split: Split, spread: Spread) -> Search[KRRSettings]:
    """A search of the paper's grid, on a sample of the training rows.

    For the random split, the best few of that screening are then tried on all training rows.
    """
    x = papers_inputs(rows, split)[split.training]
    y = rows[list(OUTPUTS)].to_numpy()[split.training]
    base = _base_settings(split)
    grid = {"alpha": _PAPERS_ALPHAS, "gamma": _PAPERS_GAMMAS}
    step = math.ceil(len(x) / _SCREENING_ROWS)
    sample = slice(None, None, step)
    if split.groups is not None:
        groups = split.groups[sample]
        return search(x[sample], y[sample], base, grid, groups=groups, folds=FOLDS, client=spread)

    screening = search(x[sample], y[sample], base, grid, folds=1, client=spread)
    if step == 1:
        return screening
    # More rows resolve more, so they call for no wider kernel and no more regularisation.
    finalists = screening.trials.head(_FINALISTS)
    final_grid = {
        "alpha": sorted(set(finalists["alpha"]))[:2],
        "gamma": [gamma for gamma in _PAPERS_GAMMAS if gamma >= finalists["gamma"].min()],
    }
    return search(x, y, base, final_grid, folds=1, client=spread)


def predict_as_the_paper(rows: pd.DataFrame, settings: KRRSettings, split: Split) -> Array:
    """The test rows' optics, by KRR on the paper's inputs."""
    inputs = papers_inputs(rows, split)
    optics = rows[list(OUTPUTS)].to_numpy()
    return fit_krr(inputs[split.training], optics[split.training], settings).predict(inputs[split.test])


def _base_settings(split: Split) -> KRRSettings:
    if split.training.sum() <= MAX_CENTRES:
        return KRRSettings(standardise=False, landmarks=None)
    return KRRSettings(standardise=False, landmarks=_LANDMARKS)


def search_on_physics(rows: pd.DataFrame, split: Split, spread: Spread) -> list[Search[KRRSettings]]:
    """A search for each output, since absorption is far smoother than the other two."""
    features, corrections, _ = _on_physics(rows)
    training = split.training & unflagged(rows)
    x = features[training]
    base = KRRSettings(landmarks=_SEARCH_LANDMARKS)
    searches = []
    for correction in corrections.T:
        y = correction[training, None]
        searches.append(search(x, y, base, _PHYSICS_GRID, groups=split.groups, folds=FOLDS, client=spread))
    return searches


def predict_on_physics(rows: pd.DataFrame, by_output: list[KRRSettings], split: Split) -> Array:
    """The test rows' optics, by KRR on the surrogate's baseline and features, with settings for each output."""
    features, corrections, baseline = _on_physics(rows)
    training = split.training & unflagged(rows)
    predicted = []
    for correction, searched in zip(corrections.T, by_output, strict=True):
        settings = searched.model_copy(update={"landmarks": _FINAL_LANDMARKS})
        predicted.append(fit_krr(features[training], correction[training, None], settings).predict(features))
    return from_logs(baseline + np.hstack(predicted))[split.test]


def _on_physics(rows: pd.DataFrame) -> tuple[Array, Array, Array]:
    """The rows' features, their corrections to the baseline, and that baseline."""
    known = physics(_particles(rows), PREFACTOR)
    # The archive has dipoles alone, except for coated particles in the blue.
    second_order = (rows["wavelength"] < 500) & (rows["fraction_of_coating"] > 0)
    columns = [known.named_features[name] for name in _PHYSICS_FEATURES]
    features = np.column_stack([*columns, second_order])
    return features, to_logs(rows[list(OUTPUTS)].to_numpy()) - known.baseline, known.baseline


def _particles(rows: pd.DataFrame) -> Particles:
    """The archive's rows as the surrogate's inputs."""
    monomers = rows["number_of_primary_particles"].to_numpy()
    wavelength_nm = rows["wavelength"].to_numpy()
    core_nm = rows["vol_equi_radius_inner"].to_numpy() / np.cbrt(monomers)
    coating_fraction = 1.0 - (core_nm / rows["primary_particle_size"].to_numpy()) ** 3
    # Beyond its range the nearest index will do, since the learner corrects a rough one.
    soot, shell = named_indices(wavelength_nm.clip(*VISIBLE_NM), PAPER)
    return {
        "monomers": monomers,
        "core_size": size_parameter(core_nm, wavelength_nm),
        "fractal_dimension": rows["fractal_dimension"].to_numpy(),
        "coating_fraction": coating_fraction.round(6).clip(0.0),
        "soot_n": soot.real,
        "soot_k": soot.imag,
        "shell_n": shell.real,
        "shell_k": shell.imag,
    }
