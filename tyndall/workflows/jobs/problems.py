"""What a model is to learn: its training rows, its validation rows, and how its errors are measured.

A problem holds no test rows, so nothing that is given one can be steered by them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from tyndall.core.progress import Progress, silent
from tyndall.surrogates.arrays import AnyArray, Array
from tyndall.surrogates.base import Model, Rows
from tyndall.surrogates.data.batches import batch_count
from tyndall.surrogates.data.blocks import Blocks
from tyndall.surrogates.mlp import MLP, MLPSettings
from tyndall.surrogates.training.monitor import Monitor
from tyndall.surrogates.training.schedule import Schedule
from tyndall.workflows.jobs.curves import Scored
from tyndall.workflows.jobs.splits import in_subset

_QUICK_MLP_STEPS = 4000
_QUICK_MLP_PRODUCTS = 3e10  # Of a weight and a row, in all steps together.


@dataclass(frozen=True, kw_only=True)
class Problem(ABC):
    """The rows of one model.

    Attributes:
        x: the inputs of the training rows, as a NumPy or Dask array.
        y: their targets.
        keys: their keys, by which a learning curve draws its subsets.
        validation: the inputs and targets of rows that do not train. There may be none.
        unit: what the rows are, such as "days".
    """

    MOST_SCORED_ROWS: ClassVar[int]

    x: Rows
    y: Rows
    keys: Rows = None
    validation: tuple[Rows, Rows] | None = None
    unit: str = "rows"

    @property
    @abstractmethod
    def metric(self) -> str:
        """What `errors_on` measures, in words."""

    @abstractmethod
    def errors_on(self, model: Model, x: AnyArray, y: AnyArray) -> Array:
        """The error of each of these rows. It depends on no setting, so any two models can be compared."""

    @abstractmethod
    def training_sample(self) -> tuple[AnyArray, AnyArray]:
        """The inputs and targets of up to `MOST_SCORED_ROWS` training rows, in memory."""

    @abstractmethod
    def fitting(self, settings: Any, checkpoints: Path | None, monitor: Monitor) -> Callable[..., Model]:
        """The network's training, as a call that lacks only its `progress`."""

    @abstractmethod
    def quick_steps(self, settings: Any) -> int:
        """How many steps of the network take only some seconds on a CPU."""

    @cached_property
    def scored_validation(self) -> tuple[AnyArray, AnyArray] | None:
        """The validation rows that are scored, which are few enough to score often. None if there are none."""
        if self.validation is None or len(self.validation[1]) == 0:
            return None
        return self._evenly_spaced(*self.validation)

    def fit(self, settings: Any, checkpoints: Path | None, progress: Progress = silent, **watching: Any) -> Model:
        """Train the network in this process. `watching` holds further arguments of its `Monitor`."""
        monitor = Monitor(self.scored_validation, **watching)
        return self.fitting(settings, checkpoints, monitor)(progress=progress)

    def validation_errors(self, model: Model) -> Array:
        """The error of each validation row that is scored."""
        assert self.scored_validation is not None
        return self.errors_on(model, *self.scored_validation)

    def validation_error(self, model: Model) -> float:
        """Their mean."""
        return float(self.validation_errors(model).mean())

    def score(self, model: Model, learnt_from: Self) -> Scored:
        """How a model does that has learnt from this problem, or from a subset of it."""
        training_errors = self.errors_on(model, *learnt_from.training_sample())
        return Scored(learnt_from.rows, self.validation_errors(model), float(training_errors.mean()))

    @cached_property
    def rows(self) -> int:
        """How many rows train. After a mask, Dask does not know the length of an array until it counts."""
        return int(np.ones_like(self.keys, dtype=bool).sum())

    def subset(self, share: float) -> Self:
        """The same problem with about that share of the training rows. It holds every smaller subset."""
        chosen = in_subset(self.keys, share)
        return replace(self, x=self.x[chosen], y=self.y[chosen], keys=self.keys[chosen])

    def repeated(self, times: int) -> Self:
        """The same problem with each training row that many times."""
        return replace(self, x=np.concatenate([self.x] * times), y=np.concatenate([self.y] * times), keys=None)

    def _evenly_spaced(self, x: Rows, y: Rows) -> tuple[AnyArray, AnyArray]:
        chosen = slice(None, None, batch_count(len(y), self.MOST_SCORED_ROWS))
        return np.asarray(x[chosen]), np.asarray(y[chosen])


@dataclass(frozen=True, kw_only=True)
class Regression(Problem):
    """Columns of targets from columns of inputs. Its network is an MLP.

    Attributes:
        softmax: whether the targets are fractions of a whole.
        start_from: an earlier network, to train further.
    """

    MOST_SCORED_ROWS = 2**13

    softmax: bool = False
    start_from: MLP | None = None

    @property
    def metric(self) -> str:
        if self.softmax:
            return "mean absolute error of the fractions"
        return "mean absolute error of the standardised targets"

    def errors_on(self, model: Model, x: AnyArray, y: AnyArray) -> Array:
        errors = abs(model.predict(x) - y)
        if not self.softmax:
            errors /= self._target_deviations
        return errors.mean(axis=1)

    def training_sample(self) -> tuple[AnyArray, AnyArray]:
        """The first rows, so that few blocks are read."""
        blocks = Blocks(self.x, self.y)
        rows = blocks[0]
        for number in range(1, len(blocks)):
            if len(rows) >= self.MOST_SCORED_ROWS:
                break
            rows = np.vstack([rows, blocks[number]])
        x, y = np.hsplit(rows[: self.MOST_SCORED_ROWS], [blocks.inputs])
        return x, y

    def fitting(self, settings: MLPSettings, checkpoints: Path | None, monitor: Monitor) -> Callable[..., Model]:
        from tyndall.surrogates.training.mlp import fit_mlp  # Other learners, and reports, need no JAX.

        return partial(
            fit_mlp,
            self.x,
            self.y,
            settings,
            softmax=self.softmax,
            start_from=self.start_from,
            checkpoints=checkpoints,
            monitor=monitor,
        )

    def quick_steps(self, settings: MLPSettings) -> int:
        widths = [self.x.shape[1], *settings.hidden, self.y.shape[1]]
        weights = sum(fan_in * fan_out for fan_in, fan_out in pairwise(widths))
        return min(_QUICK_MLP_STEPS, int(_QUICK_MLP_PRODUCTS / (weights * settings.batch_size)))

    @cached_property
    def _target_deviations(self) -> Array:
        blocks = Blocks(self.x, self.y)
        return blocks.summary.scale[blocks.inputs :]


@dataclass(frozen=True, kw_only=True)
class Classification(Problem):
    """Classes, counted from 0, from images or features. Its network is a CNN or a ResNet.

    Attributes:
        learn: (x, y) -> a model. A network also takes the keywords of `cnn.fit_cnn`, from `schedule` on.
        probabilities: (a model, rows of x in memory) -> their probabilities by (row, class).
        quick_rows: how many rows the network learns from in some seconds on a CPU.
    """

    MOST_SCORED_ROWS = 2**10

    learn: Callable[..., Model]
    probabilities: Callable[[Any, AnyArray], Array]
    quick_rows: int = 0

    @property
    def metric(self) -> str:
        return "Brier score, with all classes weighing the same"

    def errors_on(self, model: Model, x: AnyArray, y: AnyArray) -> Array:
        """The squared error of the probabilities (Brier, 1950). Unlike the cross-entropy, no one row can rule it."""
        probabilities = self.probabilities(model, x)
        truth = np.eye(probabilities.shape[1])[y]
        weights = 1 / np.bincount(y)[y]
        return ((probabilities - truth) ** 2).sum(axis=1) * weights / weights.mean()

    def training_sample(self) -> tuple[AnyArray, AnyArray]:
        return self._evenly_spaced(self.x, self.y)

    def fitting(self, settings: Schedule, checkpoints: Path | None, monitor: Monitor) -> Callable[..., Model]:
        return partial(self.learn, self.x, self.y, schedule=settings, checkpoints=checkpoints, monitor=monitor)

    def quick_steps(self, settings: Schedule) -> int:
        return self.quick_rows // settings.batch_size
