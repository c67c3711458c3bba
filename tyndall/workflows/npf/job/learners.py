"""The ways to learn classes from labelled days. Each can be fitted to any part of them, and asked about any other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from tyndall.core.errors import UserError
from tyndall.surrogates.base import Model, Rows
from tyndall.surrogates.logistic import fit_logistic
from tyndall.surrogates.training.schedule import Schedule
from tyndall.workflows.npf.io.labels import EVENT, EVENTS
from tyndall.workflows.npf.job import imagenet_weights
from tyndall.workflows.npf.predictor import Classifier, in_pieces, inputs
from tyndall.workflows.npf.science import pictures
from tyndall.workflows.workflow import Stage

_MAX_RESNET_DAYS = 20_000
_WINDOW = 4096


@dataclass(frozen=True)
class Labelled:
    """`y` counts through `classes`, which lists the labels that each takes in."""

    pictures: Rows
    dates: NDArray[np.datetime64]
    y: NDArray[np.intp]
    classes: dict[str, list[str]]

    def each(self, function: Callable[[NDArray], NDArray], rows: Any = slice(None)) -> NDArray:
        return in_pieces(lambda window: in_pieces(function, window), self.pictures[rows], _WINDOW)


@dataclass(frozen=True)
class Learner:
    """`fit` and `predict` take a mask of the days. `notes` are stored with the model."""

    fit: Callable[[NDArray[np.bool_]], Model]
    predict: Callable[[Any, NDArray[np.bool_]], NDArray]
    notes: dict[str, Any] = field(default_factory=dict)


def logistic(days: Labelled, kind: str) -> Learner:
    if kind == "season":
        angle = 2 * np.pi * (days.dates - days.dates.astype("M8[Y]")) / np.timedelta64(365, "D")
        x = np.column_stack([np.sin(angle), np.cos(angle)])
    else:
        x = days.each(partial(inputs, kind, {}))
    return Learner(
        lambda rows: fit_logistic(x[rows], days.y[rows], len(days.classes), 0.3),
        lambda model, rows: model.predict(x[rows]),
    )


def _schedule(stage: Stage, **usual: Any) -> Schedule:
    given = stage.job.train.model_dump(include={"epochs", "learning_rate", "seed", "device"}, exclude_none=True)
    return Schedule(**usual | given)


def cnn(days: Labelled, stage: Stage) -> Learner:
    """From nothing on simulated days, and from the shipped model on a site's own."""
    from tyndall.surrogates.cnn import CNN, fit_cnn

    settings, simulated = stage.job.train, bool(stage.job.database.samples)
    if simulated and not settings.start_from:
        start = CNN.untrained(pictures.CNN_SHAPE, len(days.classes), settings.seed)
        schedule = _schedule(stage, epochs=8, learning_rate=2e-3, balanced=False)
    else:
        earlier = Classifier(settings.start_from)
        if not isinstance(earlier.model, CNN):
            raise UserError(f"train.start_from: {settings.start_from} is not a cnn.")
        wanted = [{*labels, *EVENTS * (EVENT in labels)} for labels in days.classes.values()]
        shares = np.array(
            [[bool(set(old) & new) for new in wanted] for old in earlier.notes["classes"].values()], float
        )
        start = earlier.model.with_classes(shares / np.maximum(shares.sum(axis=0), 1))
        schedule = _schedule(stage, epochs=10, learning_rate=3e-4, batch_size=32)

    def fit(rows: NDArray[np.bool_]) -> Model:
        told = (stage.progress,) if simulated else ()
        return fit_cnn(
            start, days.pictures[rows], days.y[rows], pictures.cnn_inputs, schedule, stage.checkpoints, *told
        )

    return Learner(fit, lambda model, rows: days.each(lambda part: model.predict(inputs("cnn", {}, part)), rows))


def resnet(days: Labelled, stage: Stage) -> Learner:
    """The paper's transfer learning on colour plots, with its optimiser for the last block."""
    from tyndall.surrogates.resnet import ResNet, fit_resnet, read_weights

    settings = stage.job.train
    if len(days.y) > _MAX_RESNET_DAYS:
        raise UserError(f'{stage.job.path}: ResNet takes up to {_MAX_RESNET_DAYS:,} days. Use model = "cnn".')
    colours = pictures.colour_scale(seen := np.asarray(days.pictures))
    start = ResNet(
        read_weights(Path(imagenet_weights(settings))),
        pictures.colour_plots(seen[:1], colours).shape[1:],
        settings.image_size,
    )
    body = in_pieces(lambda part: start.body(pictures.colour_plots(part, colours), np.float16), seen)
    pooled = start.pooled(body)
    schedule = _schedule(stage, optimizer="sgd") if settings.retrain == "last-block" else None

    def fit(rows: NDArray[np.bool_]) -> Model:
        return fit_resnet(start, body[rows], pooled[rows], days.y[rows], len(days.classes), schedule, stage.checkpoints)

    return Learner(fit, lambda model, rows: softmax(model.logits(body[rows]), axis=1), {"colours": colours})
