"""What `status` says of a job's training."""

from datetime import timedelta

from tyndall.workflows.jobs.learning_curve import verdict
from tyndall.workflows.jobs.records import Fit
from tyndall.workflows.jobs.training_state import TrainingState

_NOTABLE_RISE = 1.1  # A validation error that has risen by this factor is shown with its lowest value.


def training_lines(training: TrainingState) -> list[str]:
    """Whether training is unfinished, any search, and a line for each fit. Those under way come first."""
    lines = list(training.search)
    under_way_first = sorted(training.fits, key=lambda fit: fit.history.is_finished)
    lines += [_fit_line(fit) for fit in under_way_first]
    if training.silent_s is None:
        return lines
    if not training.fits:  # A search keeps its trials' records elsewhere.
        return ["unfinished", *lines]
    return [f"unfinished, last heard from {timedelta(seconds=round(training.silent_s))} ago", *lines]


def curve_lines(training: TrainingState) -> list[str]:
    """For each model, whether more rows would help it."""
    return [f"{curve.name}: {verdict(curve)}" for curve in training.curves]


def _fit_line(fit: Fit) -> str:
    history = fit.history
    if not history.points:
        return f"{fit.title}: {history.step_name} 0 of {history.steps:,}"
    last = history.points[-1]
    line = f"{fit.title}: {history.step_name} {last.step:,} of {history.steps:,}, loss {last.loss:.3g}"
    if last.validation_error is None:
        return line

    line += f", validation error {last.validation_error:.3g}"
    errors = {point.step: point.validation_error for point in history.points if point.validation_error is not None}
    best_step = min(errors, key=lambda step: errors[step])
    if last.validation_error > _NOTABLE_RISE * errors[best_step]:
        line += f" (it was {errors[best_step]:.3g} at {history.step_name} {best_step:,})"
    return line
