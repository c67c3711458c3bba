"""Gradient-boosted trees by LightGBM, kept in its own text format.

LightGBM is imported where it is used, so that reading a job's settings does not load it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field

from tyndall.core import digest
from tyndall.core.errors import UserError
from tyndall.surrogates.arrays import Array, Floats
from tyndall.surrogates.base import LearnerSettings, Model, NamedArrays, Rows, Structure
from tyndall.surrogates.boosting_checkpoint import TreeCheckpoint
from tyndall.surrogates.data.blocks import Blocks
from tyndall.surrogates.sharing import Sharers, dask_client_of

if TYPE_CHECKING:
    from distributed import Client

    from tyndall.surrogates.boosting_rounds import Plan, Stopping, Table

_SMALLEST_GAIN = 1e-300  # Trees with no split have no gain to divide by.


class BoostingSettings(LearnerSettings):
    """Gradient-boosted trees by LightGBM (Ke et al., 2017).

    The model also has `importances` and `contributions`.

    Args:
        task: "regression", or "classification" of one column of whole-number labels.
        trees: how many rounds of boosting to make, or with `patience` the most.
        leaves: the most that a tree may have.
        learning_rate: the factor on each tree's contribution.
        min_leaf_rows: the fewest rows that a leaf may hold.
        l2: the L2 regularisation of the leaves' values.
        feature_share: the fraction of the inputs that each tree may use.
        bins: the most intervals into which an input is cut.
        patience: stop early. A fifth of the rows is set aside until this many trees in a row bring
            them no gain. The number of trees that did best is then grown on all rows.
        max_rows: of more rows than this, a random sample is fitted, with a warning.
        distributed: train on all rows, with a shard of them on each worker of a Dask client. LightGBM
            then opens ports of its own, on every interface and outside Dask's TLS, so use it only
            on a trusted cluster. `patience` then sets aside 20,000 rows at most.
        seed: for the samples, and for the trees.

    Example:
        >>> import numpy as np
        >>> x = np.random.default_rng(0).random((500, 2))
        >>> step = np.where(x[:, :1] < 0.5, 10.0, 20.0)
        >>> model = fit_boosting(x, step, BoostingSettings(trees=100))
        >>> model.predict(np.array([[0.9, 0.5]])).round(1).tolist()
        [[20.0]]
        >>> model.importances.round(2).tolist()
        [1.0, 0.0]
    """

    task: Literal["regression", "classification"] = "regression"
    trees: int = Field(300, ge=1, le=100_000)
    leaves: int = Field(31, ge=2, le=131_072)
    learning_rate: float = Field(0.1, gt=0, le=1)
    min_leaf_rows: int = Field(20, ge=1)
    l2: float = Field(0.0, ge=0)
    feature_share: float = Field(1.0, gt=0, le=1)
    bins: int = Field(255, ge=2, le=65_535)
    patience: int | None = Field(None, ge=1)
    max_rows: int = Field(10_000_000, ge=1)
    distributed: bool = False
    seed: int = Field(0, ge=0, lt=2**31)


@dataclass(frozen=True)
class Watch:
    """What a fit keeps as it goes. None of it changes the trees.

    Attributes:
        checkpoints: a folder for the trees so far, from which the same fit goes on after a kill.
        histories: for each output, a file in which to keep its `History`.
        validation: (inputs, targets) in memory that do not train, for the error in the histories.
            Without them, the histories are those of the rows that `patience` sets aside, if any.
    """

    checkpoints: Path | None = None
    histories: Sequence[Path] = ()
    validation: tuple[Array, Array] | None = None


UNWATCHED = Watch()
"""Keeps nothing."""


class Boosting(Model):
    """One booster for each output, or one for all `classes`."""

    kind = "lightgbm"

    def __init__(self, texts: Sequence[str], classes: list[int] | None) -> None:
        import lightgbm

        self.boosters = [lightgbm.Booster(model_str=text) for text in texts]
        self.classes = classes
        self.inputs = self.boosters[0].num_feature()
        self.outputs = len(classes) if classes else len(texts)

    @property
    def importances(self) -> Array:
        """Each input's fraction of the gain from all splits."""
        gain = np.sum([booster.feature_importance("gain") for booster in self.boosters], axis=0)
        return gain / max(gain.sum(), _SMALLEST_GAIN)

    @property
    def workers(self) -> int:
        """How many processes shared the rows that it learnt from."""
        return int(self.boosters[0].params["num_machines"])

    def contributions(self, x: Floats, output: int = 0) -> Array:
        """A regressor's exact SHAP values (Lundberg et al., 2020).

        Args:
            x: (rows, inputs).
            output: which target to explain.

        Returns:
            (rows, inputs + 1), in that target's units. The last column is the mean prediction,
            and a row sums to its own prediction.
        """
        return np.asarray(self.boosters[output].predict(x, pred_contrib=True))

    def _predict(self, x: Array) -> Array:
        predicted = np.column_stack([np.asarray(booster.predict(x)) for booster in self.boosters])
        if self.classes and len(self.classes) == 2:
            # Of two classes, LightGBM gives the probability of the second alone.
            return np.column_stack([1.0 - predicted, predicted])
        return predicted

    def _state(self) -> tuple[Structure, NamedArrays]:
        arrays = {}
        for number, booster in enumerate(self.boosters):
            arrays[str(number)] = np.frombuffer(booster.model_to_string().encode(), np.uint8)
        return {"classes": self.classes}, arrays

    @classmethod
    def _restore(cls, structure: Structure, arrays: NamedArrays) -> Self:
        texts = [arrays[str(number)].tobytes().decode() for number in range(len(arrays))]
        return cls(texts, structure["classes"])


def fit_boosting(
    x: Rows,
    y: Rows,
    settings: BoostingSettings,
    client: Sharers = None,
    watch: Watch = UNWATCHED,
) -> Boosting:
    """Fit boosted trees. `watch` says what to keep as they grow. The other arguments are those of `learners.fit`."""
    if settings.distributed:
        workers = dask_client_of(client)
        if workers is None:
            raise UserError("Distributed LightGBM needs a cluster: pass a Dask client, or leave out `distributed`.")
        return fit_sharded(Blocks(x, y, client), settings, workers, watch)

    from tyndall.surrogates.boosting_rounds import Table, grow_boosters

    blocks = Blocks(x, y, client)
    training = Table(*blocks.in_memory(settings.max_rows, settings.seed))
    classes = None
    if settings.task == "classification":
        classes = Blocks(*training).classes()
    plan = _plan(blocks, len(training.x), classes, settings, watch)
    return Boosting(grow_boosters(plan, training, _stopping(training, settings)), classes)


def fit_sharded(blocks: Blocks, settings: BoostingSettings, client: Client | None, watch: Watch) -> Boosting:
    """Fit all rows, with a shard of them on each worker. With no `client`, this process holds the only shard."""
    from tyndall.surrogates.boosting_workers import grow_on_workers

    classes = None
    if settings.task == "classification":
        classes = blocks.classes()
    plan = _plan(blocks, blocks.rows, classes, settings, watch)
    return Boosting(grow_on_workers(plan, blocks, client), classes)


def _plan(blocks: Blocks, rows: int, classes: list[int] | None, settings: BoostingSettings, watch: Watch) -> Plan:
    from tyndall.surrogates.boosting_rounds import Plan, Table

    checkpoint_file = None
    if watch.checkpoints is not None:
        # Only a fit of the same settings to the same rows picks the file up.
        summary = blocks.summary
        identity = [settings.model_dump(), blocks.rows, summary.mean.tolist(), summary.scale.tolist()]
        checkpoint_file = watch.checkpoints.absolute() / f"{digest.of_value(identity)}.trees"

    validation = None
    if watch.validation is not None:
        validation = Table(*watch.validation)
        if classes is not None:  # A class that is never trained on cannot be scored.
            validation = validation.where(np.isin(validation.y[:, 0], classes))
        if len(validation.x) == 0:
            validation = None
    histories = [path.absolute() for path in watch.histories]
    return Plan(settings, classes, rows, TreeCheckpoint(checkpoint_file), histories, validation)


def _stopping(training: Table, settings: BoostingSettings) -> Stopping | None:
    """A random fifth of the rows, if the fit is to stop early and has rows to spare."""
    from tyndall.surrogates.boosting_rounds import VALIDATE_ONE_IN, Stopping

    if not settings.patience:
        return None
    ranks = np.random.default_rng(settings.seed).permutation(len(training.x))
    left_out = ranks % VALIDATE_ONE_IN == VALIDATE_ONE_IN - 1
    if settings.task == "classification":
        labels = training.y[:, 0]
        left_out &= np.isin(labels, labels[~left_out])
    if not left_out.any():
        return None
    return Stopping(left_out, training.where(left_out))
