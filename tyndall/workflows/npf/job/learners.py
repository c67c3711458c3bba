"""The ways to learn classes from labelled days. Each can be fitted to any part of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from tyndall.core.errors import UserError
from tyndall.core.progress import silent
from tyndall.kernels.arrays import Array, Mask
from tyndall.surrogates.base import Model
from tyndall.surrogates.data.batches import in_batches
from tyndall.surrogates.logistic import fit_logistic
from tyndall.surrogates.training.schedule import Schedule
from tyndall.workflows.npf.job.labelled import LabelledDays
from tyndall.workflows.npf.job.prepare import imagenet_weights
from tyndall.workflows.npf.job.settings import NpfStage, TrainSettings
from tyndall.workflows.npf.predictor import BATCH_DAYS, Classifier, model_inputs
from tyndall.workflows.npf.science import features, pictures
from tyndall.workflows.npf.science.classes import EVENT, EVENTS, Classes
from tyndall.workflows.npf.science.pictures import ColourScale, Pictures

_INVERSE_REGULARISATION = 0.3  # scikit-learn's C.
_MAX_RESNET_DAYS = 20_000

_FROM_SCRATCH = Schedule(epochs=8, learning_rate=2e-3, balanced=False)
_FINE_TUNING = Schedule(epochs=10, learning_rate=3e-4, batch_size=32)
_PAPERS_SGD = Schedule(optimizer="sgd")


@dataclass(frozen=True)
class Learner:
    """A kind of model, with its inputs made ready once for all folds.

    Attributes:
        fit: a mask of days -> a model that has learnt from them.
        predict: (a model from `fit`, a mask of days) -> their probabilities by (day, class).
        colours: the scale of the plots, if the model sees any.
    """

    fit: Callable[[Mask], Model]
    predict: Callable[[Any, Mask], Array]
    colours: ColourScale | None = None


def learners_for(stage: NpfStage, days: LabelledDays) -> dict[str, Learner]:
    """The three baselines, and the network if the job asks for one, by name."""
    learners = {
        "season": _logistic(days, features.season_features(days.dates)),
        "one-feature": _logistic(days, days.map_pictures(features.one_feature)),
        "bands": _logistic(days, days.map_pictures(features.band_features)),
    }
    if stage.job.train.model == "cnn":
        learners["cnn"] = _cnn(stage, days)
    elif stage.job.train.model == "resnet18":
        learners["resnet18"] = _resnet(stage, days)
    return learners


def _logistic(days: LabelledDays, inputs: Array) -> Learner:
    def fit(rows: Mask) -> Model:
        targets = days.targets[rows]
        return fit_logistic(inputs[rows], targets, len(days.classes), _INVERSE_REGULARISATION)

    def predict(model: Model, rows: Mask) -> Array:
        return model.predict(inputs[rows])

    return Learner(fit, predict)


def _schedule(default: Schedule, settings: TrainSettings) -> Schedule:
    """The default, with whatever the job sets."""
    keys = {"epochs", "learning_rate", "seed", "device"}
    return default.model_copy(update=settings.model_dump(include=keys, exclude_none=True))


def _cnn(stage: NpfStage, days: LabelledDays) -> Learner:
    """From scratch on simulated days, and from the shipped model on a site's own."""
    from tyndall.surrogates.cnn import CNN, fit_cnn
    from tyndall.surrogates.jax_devices import local_devices

    settings = stage.job.train
    local_devices(settings.device)  # The first weights are drawn on the CPU, which would start JAX without the card.
    simulated = stage.job.database.simulated
    if simulated and not settings.start_from:
        start = CNN.untrained(pictures.CNN_SHAPE, len(days.classes), settings.seed)
        schedule = _schedule(_FROM_SCRATCH, settings)
    else:
        earlier = Classifier(settings.start_from)
        if not isinstance(earlier.model, CNN):
            raise UserError(f"train.start_from: {settings.start_from} is not a cnn.")
        start = earlier.model.with_classes(_class_mixture(earlier.notes.classes, days.classes))
        schedule = _schedule(_FINE_TUNING, settings)
    progress = stage.progress if simulated else silent  # A site's progress is counted in folds.

    def fit(rows: Mask) -> Model:
        return fit_cnn(
            start,
            days.pictures[rows],
            days.targets[rows],
            pictures.cnn_inputs,
            schedule,
            stage.checkpoints,
            progress,
        )

    def predict(model: Model, rows: Mask) -> Array:
        return days.map_pictures(lambda batch: model.predict(model_inputs("cnn", batch)), rows)

    return Learner(fit, predict)


def _class_mixture(old: Classes, new: Classes) -> Array:
    """By (old, new) class: a new class starts as the mean of the old ones that share a label."""
    shares_label = np.zeros((len(old), len(new)))
    for column, members in enumerate(new.values()):
        labels = set(members)
        if EVENT in labels:
            labels.update(EVENTS)
        shares_label[:, column] = [not labels.isdisjoint(earlier) for earlier in old.values()]
    return shares_label / np.maximum(shares_label.sum(axis=0), 1)


def _resnet(stage: NpfStage, days: LabelledDays) -> Learner:
    """Transfer learning from ImageNet on colour plots, after Joutsensaari et al. (2018)."""
    from tyndall.surrogates.resnet import ResNet, fit_resnet, read_weights

    settings = stage.job.train
    if len(days.targets) > _MAX_RESNET_DAYS:
        raise UserError(
            f'{stage.job.path}: ResNet takes up to {_MAX_RESNET_DAYS:,} days. Use model = "cnn".',
        )
    loaded: Pictures = np.asarray(days.pictures)
    colours = pictures.colour_scale(loaded)
    as_plots = partial(pictures.colour_plots, scale=colours)
    plot_shape = as_plots(loaded[:1]).shape[1:]
    start = ResNet(read_weights(imagenet_weights(settings)), plot_shape, settings.image_size)

    # The body stays frozen, so each day goes through it only once.
    body = in_batches(lambda batch: start.body(as_plots(batch), np.float16, settings.device), loaded, BATCH_DAYS)
    pooled = start.pooled(body, settings.device)
    schedule = None
    if settings.retrain == "last-block":
        schedule = _schedule(_PAPERS_SGD, settings)

    def fit(rows: Mask) -> Model:
        return fit_resnet(
            start,
            body[rows],
            pooled[rows],
            days.targets[rows],
            len(days.classes),
            schedule,
            stage.checkpoints,
        )

    def predict(model: ResNet, rows: Mask) -> Array:
        return softmax(model.logits(body[rows], settings.device), axis=1)

    return Learner(fit, predict, colours)
