"""How a classifier of regimes is judged, given that the retrievals of one day are alike."""

import numpy as np
import pandas as pd

from tyndall.kernels.arrays import Array, Indices, Mask
from tyndall.workflows.regimes.science.collocation import Times, wrapped_longitude
from tyndall.workflows.regimes.science.quantities import channel_values

_DEGREES_PER_HOUR = 15
_NORMAL_QUANTILE_95 = 1.96


def solar_days(retrievals: pd.DataFrame) -> Times:
    """Each retrieval's date by the sun, since an Asian or Pacific day straddles UTC midnight.

    A daily mean keeps its own date.
    """
    hours_ahead = wrapped_longitude(retrievals["longitude"]) / _DEGREES_PER_HOUR
    solar_time = retrievals["time"] + pd.to_timedelta(hours_ahead, "h")
    return solar_time.mask(retrievals["daily"], retrievals["time"]).to_numpy("datetime64[D]")


def likeliest_regime(probabilities: Array) -> Indices:
    """The regime's number, from 1, for each row of (row, regime) probabilities."""
    return probabilities.argmax(axis=1) + 1


def accuracy_interval(correct: Mask, days: Times) -> list[float]:
    """The 95% interval of the accuracy, from its cluster-robust standard error by day."""
    accuracy = float(correct.mean())
    daily_residuals = pd.Series(correct - accuracy).groupby(days).sum()
    standard_error = float(np.sqrt((daily_residuals**2).sum())) / len(correct)
    half_width = _NORMAL_QUANTILE_95 * standard_error
    return [max(accuracy - half_width, 0.0), min(accuracy + half_width, 1.0)]


def ssa_errors(
    regimes: pd.DataFrame,
    retrievals: pd.DataFrame,
    probabilities: Array,
) -> dict[str, list[float]]:
    """The root-mean-square error at each channel, of four estimates of the retrievals' SSA.

    It is empty if the regimes or the retrievals have no SSA.
    """
    regime_ssa = channel_values(regimes, "ssa")
    observed = channel_values(retrievals, "ssa")
    known = ~np.isnan(observed).any(axis=1)
    if np.isnan(regime_ssa).any() or not known.any():
        return {}

    aod = channel_values(regimes, "aod")
    aod_near_550 = np.sqrt(aod[:, :1] * aod[:, 1:2])  # The geometric mean of 440 and 675 nm.
    extinction = np.nan_to_num(aod / aod_near_550, nan=1.0)
    mixed_ssa = probabilities @ (extinction * regime_ssa) / (probabilities @ extinction)
    estimates = {
        "One mean for all": observed[known].mean(axis=0),
        "The likeliest regime": regime_ssa[likeliest_regime(probabilities) - 1],
        "Weighted by probability": mixed_ssa,
        "The true regime": regime_ssa[retrievals["regime"].to_numpy() - 1],
    }
    errors = {}
    for name, estimate in estimates.items():
        residuals = (estimate - observed)[known]
        errors[name] = np.sqrt(np.mean(residuals**2, axis=0)).tolist()
    return errors


def _majority_baseline(regime: Indices, folds: Indices) -> Indices:
    """The guess to beat for each row: the commonest regime outside its fold."""
    guess = np.zeros_like(regime)
    for fold in np.unique(folds):
        test = folds == fold
        guess[test] = np.bincount(regime[~test]).argmax()
    return guess


def accuracies(
    regime: Indices,
    held_out: dict[str, Array],
    day_folds: Indices,
) -> dict[str, float]:
    """The accuracy of each split's held-out probabilities, and that of the "majority" baseline."""
    guesses = {name: likeliest_regime(probabilities) for name, probabilities in held_out.items()}
    guesses["majority"] = _majority_baseline(regime, day_folds)
    return {name: float(np.mean(guess == regime)) for name, guess in guesses.items()}
