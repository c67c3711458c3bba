"""Gradient-boosted trees by LightGBM, kept in its own text format."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tyndall.core.errors import UserError
from tyndall.surrogates.base import LearnerSettings, Model, Rows
from tyndall.surrogates.data.blocks import Blocks, labels_in

if TYPE_CHECKING:
    from distributed import Client


class BoostingSettings(LearnerSettings):
    """`distributed` trains on all rows where they lie, but LightGBM then opens ports of its own, outside Dask's TLS.

    With `patience`, a fifth of the rows is set aside until that many trees bring them no gain. The number of
    trees that did best is then grown on all rows.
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

        self.boosters, self.classes = [lightgbm.Booster(model_str=text) for text in texts], classes
        self.inputs, self.outputs = self.boosters[0].num_feature(), len(classes or texts)

    def _predict(self, x: NDArray[np.float64]) -> NDArray:
        out = np.column_stack([np.asarray(booster.predict(x)) for booster in self.boosters])
        return (
            out if out.shape[1] == self.outputs else np.column_stack([1.0 - out, out])
        )  # Two classes give one column.

    def contributions(self, x: NDArray, output: int = 0) -> NDArray[np.float64]:
        """A regressor's exact SHAP values, a column an input. The last column is the mean prediction."""
        return np.asarray(self.boosters[output].predict(x, pred_contrib=True))

    @property
    def importances(self) -> NDArray[np.float64]:
        """Each input's share of the gain from all splits."""
        gain = np.sum([booster.feature_importance("gain") for booster in self.boosters], axis=0)
        return gain / max(gain.sum(), 1e-300)

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        texts = (booster.model_to_string().encode() for booster in self.boosters)
        return {"classes": self.classes}, {str(i): np.frombuffer(text, np.uint8) for i, text in enumerate(texts)}

    @classmethod
    def _restore(cls, structure: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Self:
        return cls([arrays[str(i)].tobytes().decode() for i in range(len(arrays))], structure["classes"])


def fit_boosting(x: Rows, y: Rows, settings: BoostingSettings, client: "Client | None" = None) -> Boosting:
    import lightgbm

    blocks = Blocks(x, y, client)
    classifies = settings.task == "classification"
    options: dict[str, Any] = {
        "n_estimators": settings.trees,
        "num_leaves": settings.leaves,
        "learning_rate": settings.learning_rate,
        "min_child_samples": settings.min_leaf_rows,
        "reg_lambda": settings.l2,
        "colsample_bytree": settings.feature_share,
        "max_bin": settings.bins,
        "min_data_in_bin": min(settings.min_leaf_rows, 3),
        "random_state": settings.seed,
        "deterministic": True,
        "force_row_wise": True,
        "verbose": -1,
    }
    if not settings.distributed:
        x, y = blocks.in_memory(settings.max_rows, settings.seed)
        classes = Blocks(x, y).classes() if classifies else None
        learner: Any = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
        options["n_jobs"] = 0  # OpenMP's own count, which follows the allocation. The default is every core.
    elif settings.patience:
        raise UserError("LightGBM cannot stop early when it is distributed. Leave out `patience` or `distributed`.")
    elif client is None:
        raise UserError('train.distributed needs a cluster, and [cluster] has kind = "serial".')
    else:
        # Each worker bins features and numbers classes from its own rows, so each needs a fair sample.
        x, y = blocks.dealt()
        classes = blocks.classes() if classifies else None
        if classes and any(len(found) < len(classes) for found in Blocks(x, y, client).map(labels_in)):
            raise UserError("A class has too few rows to reach every worker. Use fewer, or `distributed = false`.")
        learner = lightgbm.DaskLGBMClassifier if classifies else lightgbm.DaskLGBMRegressor
        options["client"] = client
    with client.as_current() if client else nullcontext():
        texts = []
        for i in range(blocks.outputs):
            trees = _best_trees(learner(**options), x, y[:, i], settings) if settings.patience else settings.trees
            texts.append(learner(**options | {"n_estimators": trees}).fit(x, y[:, i]).booster_.model_to_string())
    return Boosting(texts, classes)


def _best_trees(learner: Any, x: NDArray, y: NDArray, settings: BoostingSettings) -> int:
    import lightgbm

    aside = np.random.default_rng(settings.seed).permutation(len(x)) % 5 == 4
    if settings.task == "classification":
        aside &= np.isin(y, y[~aside])
    if not aside.any():
        return settings.trees
    stop = lightgbm.early_stopping(settings.patience or 1, verbose=False)
    with warnings.catch_warnings(action="ignore"):  # LightGBM 4.7 renames eval_set, and 4.6 has no other name.
        return learner.fit(x[~aside], y[~aside], eval_set=[(x[aside], y[aside])], callbacks=[stop]).best_iteration_
