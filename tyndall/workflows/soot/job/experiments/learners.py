"""The models that the experiments compare: the paper's kernel ridge regression, and ours."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from scipy import stats

from tyndall.core.spread import Spread
from tyndall.io.indices import VISIBLE_NM
from tyndall.kernels.aggregates import PREFACTOR
from tyndall.kernels.arrays import Array, Mask
from tyndall.surrogates.krr import MAX_CENTRES, KRRSettings, fit_krr
from tyndall.surrogates.search import search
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


def box_cox(inputs: Array, training: Mask) -> Array:
    """The paper's inputs: each column under a Box-Cox transform, and then standardised.

    The power is the likeliest for the training rows. A column that is constant there is left out.
    """
    columns = []
    for values in inputs.T + _BOX_COX_OFFSET:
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


def searched_settings(
    inputs: Array,
    optics: Array,
    split: Split,
    spread: Spread,
) -> KRRSettings:
    """The best of the paper's grid, on a sample of the training rows.

    For the random split, the best few of that screening are then tried on all training rows.
    """
    x = inputs[split.training]
    y = optics[split.training]
    base = _base_settings(split)
    grid = {"alpha": _PAPERS_ALPHAS, "gamma": _PAPERS_GAMMAS}
    step = math.ceil(len(x) / _SCREENING_ROWS)
    sample = slice(None, None, step)
    if split.groups is not None:
        groups = split.groups[sample]
        found = search(x[sample], y[sample], base, grid, groups=groups, folds=FOLDS, client=spread)
        return found.best

    screening = search(x[sample], y[sample], base, grid, folds=1, client=spread)
    if step == 1:
        return screening.best
    # More rows resolve more, so they call for no wider kernel and no more regularisation.
    finalists = screening.trials.head(_FINALISTS)
    final_grid = {
        "alpha": sorted(set(finalists["alpha"]))[:2],
        "gamma": [gamma for gamma in _PAPERS_GAMMAS if gamma >= finalists["gamma"].min()],
    }
    return search(x, y, base, final_grid, folds=1, client=spread).best


def _base_settings(split: Split) -> KRRSettings:
    if split.training.sum() <= MAX_CENTRES:
        return KRRSettings(standardise=False, landmarks=None)
    return KRRSettings(standardise=False, landmarks=_LANDMARKS)


def predict_on_physics(rows: pd.DataFrame, split: Split, spread: Spread) -> Array:
    """The test rows' optics, by KRR on the surrogate's baseline and features."""
    known = physics(_particles(rows), PREFACTOR)
    # The archive has dipoles alone, except for coated particles in the blue.
    second_order = (rows["wavelength"] < 500) & (rows["fraction_of_coating"] > 0)
    columns = [known.named_features[name] for name in _PHYSICS_FEATURES]
    features = np.column_stack([*columns, second_order])
    corrections = to_logs(rows[list(OUTPUTS)].to_numpy()) - known.baseline

    training = split.training & unflagged(rows)
    x = features[training]
    base = KRRSettings(landmarks=_SEARCH_LANDMARKS)
    predicted = []
    # Absorption is far smoother than the other two, so each output gets settings of its own.
    for correction in corrections.T:
        y = correction[training, None]
        found = search(x, y, base, _PHYSICS_GRID, groups=split.groups, folds=FOLDS, client=spread)
        settings = found.best.model_copy(update={"landmarks": _FINAL_LANDMARKS})
        predicted.append(fit_krr(x, y, settings).predict(features))
    return from_logs(known.baseline + np.hstack(predicted))[split.test]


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
