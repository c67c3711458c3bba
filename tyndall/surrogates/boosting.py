"""Gradient-boosted trees by LightGBM, kept in its own text format.

LightGBM is imported where it is used, so that reading a job's settings does not load it.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field

from tyndall.core.errors import UserError
from tyndall.surrogates.arrays import Array, Floats
from tyndall.surrogates.base import LearnerSettings, Model, NamedArrays, Rows, Structure
from tyndall.surrogates.data.blocks import Blocks, labels_in
from tyndall.surrogates.sharing import Sharers, dask_client_of

if TYPE_CHECKING:
    from distributed import Client
    from lightgbm import LGBMModel

_VALIDATE_ONE_IN = 5  # Early stopping sets aside one row in this many.
_MIN_ROWS_IN_BIN = 3  # LightGBM's default, which would stand in the way of smaller leaves.
_OPENMP_THREADS = 0  # Means OpenMP's own count, which follows the allocation, and not every core.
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
        distributed: train on all rows, on the workers of a Dask client. LightGBM then opens ports
            of its own, outside Dask's TLS, so use it only on a trusted cluster.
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
) -> Boosting:
    """Fit boosted trees. The arguments are those of `learners.fit`."""
    blocks = Blocks(x, y, client)
    if settings.distributed:
        return _fit_on_workers(blocks, settings, dask_client_of(client))
    return _fit_in_memory(blocks, settings)


def _fit_in_memory(blocks: Blocks, settings: BoostingSettings) -> Boosting:
    import lightgbm

    x, y = blocks.in_memory(settings.max_rows, settings.seed)
    learner_class: type[LGBMModel] = lightgbm.LGBMRegressor
    classes = None
    if settings.task == "classification":
        learner_class = lightgbm.LGBMClassifier
        classes = Blocks(x, y).classes()

    def new_learner(trees: int) -> LGBMModel:
        return learner_class(n_estimators=trees, n_jobs=_OPENMP_THREADS, **_parameters(settings))

    texts = []
    for target in y.T:
        trees = settings.trees
        if settings.patience:
            trees = _best_tree_count(new_learner(trees), x, target, settings)
        fitted = new_learner(trees).fit(x, target)
        texts.append(fitted.booster_.model_to_string())
    return Boosting(texts, classes)


def _fit_on_workers(blocks: Blocks, settings: BoostingSettings, client: Client | None) -> Boosting:
    import lightgbm

    if settings.patience:
        raise UserError("LightGBM cannot stop early when it is distributed. Leave out `patience` or `distributed`.")
    if client is None:
        raise UserError('train.distributed needs a cluster, and [cluster] has kind = "serial".')

    # Each worker bins features and numbers classes from its own rows, so each needs a fair sample.
    x, y = blocks.partition_by_worker(client)
    learner_class: type[LGBMModel] = lightgbm.DaskLGBMRegressor
    classes = None
    if settings.task == "classification":
        learner_class = lightgbm.DaskLGBMClassifier
        classes = blocks.classes()
        _check_every_shard_has(classes, y, client)

    texts = []
    with client.as_current():
        for output in range(blocks.outputs):
            learner = learner_class(
                n_estimators=settings.trees,
                client=client,
                **_parameters(settings),
            )
            learner.fit(x, y[:, output])
            texts.append(learner.booster_.model_to_string())
    return Boosting(texts, classes)


def _check_every_shard_has(classes: list[int], y: Rows, client: Client) -> None:
    import dask

    by_shard = [dask.delayed(labels_in)(shard) for shard in y.to_delayed().ravel()]
    for labels in dask.compute(*by_shard, scheduler=client):
        if len(labels) < len(classes):
            raise UserError("A class has too few rows to reach every worker. Use fewer, or `distributed = false`.")


def _parameters(settings: BoostingSettings) -> dict[str, Any]:
    """Our settings under LightGBM's names, apart from the number of trees."""
    return {
        "num_leaves": settings.leaves,
        "learning_rate": settings.learning_rate,
        "min_child_samples": settings.min_leaf_rows,
        "reg_lambda": settings.l2,
        "colsample_bytree": settings.feature_share,
        "max_bin": settings.bins,
        "min_data_in_bin": min(settings.min_leaf_rows, _MIN_ROWS_IN_BIN),
        "random_state": settings.seed,
        "deterministic": True,
        "force_row_wise": True,
        "verbose": -1,
    }


def _best_tree_count(learner: LGBMModel, x: Array, y: Array, settings: BoostingSettings) -> int:
    """The number of trees that does best on rows that `learner` is not fitted to."""
    import lightgbm

    assert settings.patience is not None
    ranks = np.random.default_rng(settings.seed).permutation(len(x))
    validation = ranks % _VALIDATE_ONE_IN == _VALIDATE_ONE_IN - 1
    if settings.task == "classification":
        # A class that is never trained on cannot be scored.
        validation &= np.isin(y, y[~validation])
    if not validation.any():
        return settings.trees

    # LightGBM 4.7 warns that eval_set has a new name, which 4.6 does not know.
    with warnings.catch_warnings(action="ignore"):
        learner.fit(
            x[~validation],
            y[~validation],
            eval_set=[(x[validation], y[validation])],
            callbacks=[lightgbm.early_stopping(settings.patience, verbose=False)],
        )
    return learner.best_iteration_
