"""A learning curve, which is the validation error against the number of training rows, and what it says."""

import math

from pydantic import BaseModel

_STANDARD_ERRORS = 2  # A difference of fewer is taken for chance.
_FEWEST_VALIDATION_ROWS = 20  # With fewer, the standard errors are themselves mostly chance.
_LEAST_GAIN = 0.05  # Another seed moves a network's error by about this share.
_CLEAR_GAIN = 0.15


class Score(BaseModel):
    """How a model did that learnt from some of the training rows.

    Attributes:
        rows: how many it learnt from.
        error: its mean error on the validation rows.
        standard_error: of that mean.
        paired_error: the standard error of its difference from the curve's last point, row by row.
        training_error: its mean error on rows that it learnt from, if that is known.
    """

    rows: int
    error: float
    standard_error: float
    paired_error: float
    training_error: float | None = None


class LearningCurve(BaseModel):
    """The scores of fits to nested subsets of the training rows.

    Attributes:
        name: what the model is of.
        metric: what the error is, in words.
        unit: what the rows are, such as "days".
        validation_rows: how many rows scored each fit.
        points: at least two, by rising number of rows. The last has all training rows.
        steps: how many each fit took, if it is a network.
        model: the job's own model, if it took more steps than these fits.
    """

    name: str
    metric: str
    unit: str
    validation_rows: int
    points: list[Score]
    steps: int | None = None
    model: Score | None = None


def verdict(curve: LearningCurve) -> str:
    """Whether more rows would help, and why, in a sentence or two."""
    more = f"More {curve.unit}"
    too_few = f"{curve.validation_rows:,} validation {curve.unit} are too few to tell whether {more.lower()} would help"
    if curve.validation_rows < _FEWEST_VALIDATION_ROWS:
        return f"{too_few}."

    smallest = curve.points[0]
    half = curve.points[-2]
    if _is_a_gain(curve, half):
        return f"{more} would help: {_change(curve, half)}."
    if curve.model and _overfits(curve.model):
        return f"{more} would probably help: the model errs clearly less on the {curve.unit} that it learnt from."
    if _gain(curve, half) + _chance(half) < _CLEAR_GAIN:
        return f"{more} would do little with these settings: {_change(curve, half)}."
    if _is_a_gain(curve, smallest):
        return f"{more} may help: {_change(curve, smallest)}, though the last part of that could be chance."
    return f"{too_few}: {_change(curve, half)}, which could be chance."


def _gain(curve: LearningCurve, smaller: Score) -> float:
    """The share of a smaller subset's error that all rows take away."""
    if smaller.error == 0:
        return 0.0
    return 1 - curve.points[-1].error / smaller.error


def _chance(smaller: Score) -> float:
    """How much of that gain could come from the draw of the validation rows."""
    if smaller.error == 0:
        return 0.0
    return _STANDARD_ERRORS * smaller.paired_error / smaller.error


def _is_a_gain(curve: LearningCurve, smaller: Score) -> bool:
    return _gain(curve, smaller) > max(_LEAST_GAIN, _chance(smaller))


def _overfits(model: Score) -> bool:
    """Short fits cannot use all rows, so they may hide a lack of rows that the model's own errors show."""
    if model.training_error is None:
        return False
    chance = _STANDARD_ERRORS * math.sqrt(2) * model.standard_error  # Of a difference between two such means.
    return model.error - model.training_error > max(_CLEAR_GAIN * model.error, chance)


def _change(curve: LearningCurve, smaller: Score) -> str:
    whole = curve.points[-1]
    rows = f"from {smaller.rows:,} to {whole.rows:,} {curve.unit}"
    return f"{rows}, the validation error went from {smaller.error:.3g} to {whole.error:.3g}"
