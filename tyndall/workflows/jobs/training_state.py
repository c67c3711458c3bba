"""How a job's training stands, for `status`. This only reads, so it is safe while another process trains."""

import time
from dataclasses import dataclass, field

from tyndall.workflows.jobs import provenance, records
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.jobs.learning_curve import LearningCurve
from tyndall.workflows.jobs.records import Fit
from tyndall.workflows.jobs.search import progress


@dataclass(frozen=True)
class TrainingState:
    """What an unfinished training has recorded so far, or else what the model's training did.

    Attributes:
        fits: each model's loss and validation error, step by step.
        curves: the validation error against the number of rows. `learning_curve.verdict` puts one into words.
        search: a few lines on a search that is under way.
        silent_s: how long ago an unfinished training last recorded something. None, if the records are the model's.
    """

    fits: list[Fit]
    curves: list[LearningCurve]
    search: list[str] = field(default_factory=list)
    silent_s: float | None = None


def training_state(job: Job, up_to_date: bool) -> TrainingState:
    """The latest training of the job. If the model is `up_to_date`, any unfinished one had other settings."""
    latest = max(job.checkpoint_folder.glob("*/"), key=records.last_written, default=None)
    if latest and not up_to_date and records.last_written(latest) > _trained_at(job):
        so_far = records.so_far(latest)
        search = progress.lines(latest)
        if so_far.fits or so_far.curves or search:
            silent_s = max(time.time() - records.last_written(latest), 0.0)  # A file server has its own clock.
            return TrainingState(so_far.fits, so_far.curves, search, silent_s)
    stored = records.stored(job.model_folder)
    return TrainingState(stored.fits, stored.curves)


def _trained_at(job: Job) -> float:
    try:
        return (job.model_folder / provenance.FILE).stat().st_mtime
    except (FileNotFoundError, NotADirectoryError):
        return 0.0
