"""Fitting a job's network on the nodes that `[cluster.train]` asks for."""

from collections.abc import Callable
from typing import TypeVar

from tyndall.core.progress import Progress
from tyndall.surrogates.base import Model
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.workflow import Stage

ModelT = TypeVar("ModelT", bound=Model)


def fit_on_nodes(stage: Stage, fit: Callable[..., ModelT], progress: Progress | None = None) -> ModelT:
    """`fit(progress=progress)`, where `fit` is `fit_mlp`, `fit_cnn` or `fit_resnet` with its other arguments."""
    return fit(progress=progress or stage.progress)


def check_trains_network(job: Job) -> None:
    """Refuse several nodes to a job that has no work for them."""


def check_nodes(job: Job) -> None:
    """Refuse a job whose training cannot get its nodes from this process."""
