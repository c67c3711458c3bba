"""Teaching a ResNet-18 from ImageNet the classes of a job's days."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from tyndall.kernels.arrays import Array, Indices
from tyndall.surrogates.arrays import AnyArray
from tyndall.surrogates.resnet import ResNet, fit_resnet, read_weights
from tyndall.workflows.jobs.kept import kept
from tyndall.workflows.npf.job.prepare import imagenet_weights
from tyndall.workflows.npf.job.settings import NpfStage, TrainSettings
from tyndall.workflows.npf.predictor import BATCH_DAYS
from tyndall.workflows.npf.science.pictures import Pictures, colour_plots, colour_scale


class Transfer:
    """The pretrained network, and the two ways to retrain it.

    Args:
        settings: name the weights, the size of the images and the device.
        days: the pictures of all labelled days, which set the scale of the plots.
        classes: how many there are.

    Attributes:
        colours: that scale.
        start: the pretrained network.
    """

    def __init__(self, settings: TrainSettings, days: Pictures, classes: int) -> None:
        self.colours = colour_scale(days)
        plot_shape = colour_plots(days[:1], self.colours).shape[1:]
        self.start = ResNet(read_weights(imagenet_weights(settings)), plot_shape, settings.image_size)
        self._classes = classes
        self._device = settings.device

    def body(self, stage: NpfStage, days: Pictures) -> AnyArray:
        """The output of the frozen layers. Each day goes through them only once, even if the run is killed."""
        parts = []
        for first in range(0, len(days), BATCH_DAYS):
            plots = colour_plots(days[first : first + BATCH_DAYS], self.colours)
            through_body = partial(self.start.body, plots, np.float16, self._device)
            parts.append(kept(stage, f"ResNet's body from day {first}", through_body))
        return np.concatenate(parts)

    def fit_head(self, pooled: AnyArray, targets: Indices) -> ResNet:
        """A network with a new head, which is a logistic regression on the pooled features."""
        return fit_resnet(self.start, np.empty(0), pooled, targets, self._classes, schedule=None)

    def fit_last_block(self, body: AnyArray, targets: Indices, **training: Any) -> ResNet:
        """One whose last block has been trained too. `training` holds the keywords of `fit_resnet`."""
        pooled = self.start.pooled(body, self._device)
        return fit_resnet(self.start, body, pooled, targets, self._classes, **training)

    @staticmethod
    def probabilities_from_pooled(model: ResNet, pooled: AnyArray) -> Array:
        """By (day, class), for a model from `fit_head`."""
        return softmax(pooled @ model.arrays["head/kernel"] + model.arrays["head/bias"], axis=1)

    def probabilities_from_body(self, model: ResNet, body: AnyArray) -> Array:
        """By (day, class), for a model from `fit_last_block`."""
        return softmax(model.logits(body, self._device), axis=1)
