"""Random forests: grown by scikit-learn, a group of trees a task, and kept as arrays of nodes.

Plain arrays do not tie a stored forest to one version of scikit-learn.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tyndall.surrogates.arrays import Array, Array32, Indices
from tyndall.surrogates.base import LearnerSettings, Model, NamedArrays, Rows, Structure
from tyndall.surrogates.data.blocks import Blocks
from tyndall.surrogates.jit import compiled
from tyndall.surrogates.sharing import Sharers, spread_of

if TYPE_CHECKING:
    from sklearn.tree import BaseDecisionTree

_TREES_PER_TASK = 10
_SEED_STRIDE = 1_000_003  # A prime, which keeps apart the tasks' seeds in forests of nearby seeds.


class ForestSettings(LearnerSettings):
    """A random forest (Breiman, 2001), whose model also has `importances`.

    Args:
        task: "regression", or "classification" of one column of whole-number labels.
        trees: how many to grow.
        max_depth: the most splits from root to leaf. By default there is no limit.
        min_leaf_rows: the fewest rows that a leaf may hold.
        feature_share: the fraction of the inputs that each split tries. By default a regressor
            tries all, and a classifier the square root of their number.
        max_rows: of more rows than this, a random sample is fitted, with a warning.
        seed: for that sample, and for the trees.

    Example:
        >>> import numpy as np
        >>> x = np.linspace(0, 1, 100)[:, None]
        >>> labels = np.where(x < 0.5, 3, 7)
        >>> model = fit_forest(x, labels, ForestSettings(task="classification", trees=10))
        >>> model.classes, model.predict(np.array([[0.9]])).tolist()
        ([3, 7], [[0.0, 1.0]])
    """

    task: Literal["regression", "classification"] = "regression"
    trees: int = Field(100, ge=1, le=100_000)
    max_depth: int | None = Field(None, ge=1)
    min_leaf_rows: int = Field(1, ge=1)
    feature_share: float | None = Field(None, gt=0, le=1)
    max_rows: int = Field(1_000_000, ge=1)
    seed: int = Field(0, ge=0, lt=2**32)


@dataclass(frozen=True)
class Trees:
    """Decision trees end to end, under the names that are stored.

    Attributes:
        sizes: (trees,) counts of nodes.
        children: (nodes, 2), left and right, counted from the tree's own root. A leaf's are -1.
        feature: (nodes,), the input that each node tests.
        threshold: (nodes,). A row whose input is above it goes right.
        value: (nodes, outputs), the mean targets or the classes' probabilities.
        importances: (trees, inputs), each input's fraction of a tree's decrease in impurity.
    """

    sizes: Indices
    children: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: Array
    value: Array
    importances: Array


class Forest(Model):
    """It predicts the mean over its trees of the leaf that a row reaches."""

    kind = "forest"

    def __init__(self, trees: Trees, classes: list[int] | None) -> None:
        self.trees = trees
        self.classes = classes
        self.inputs = trees.importances.shape[1]
        self.outputs = trees.value.shape[1]

    @property
    def importances(self) -> Array:
        """Each input's fraction of the decrease in impurity."""
        return self.trees.importances.mean(axis=0)

    def _predict(self, x: Array) -> Array:
        # The trees were grown on float32, so a row near a threshold must round as it did then.
        rows = np.ascontiguousarray(x, np.float32)
        trees = self.trees
        return _mean_leaf(
            rows,
            trees.sizes,
            trees.children,
            trees.feature,
            trees.threshold,
            trees.value,
        )

    def _state(self) -> tuple[Structure, NamedArrays]:
        return {"classes": self.classes}, vars(self.trees)

    @classmethod
    def _restore(cls, structure: Structure, arrays: NamedArrays) -> Self:
        return cls(Trees(**arrays), structure["classes"])


@compiled()
def _mean_leaf(
    x: Array32,
    sizes: Indices,
    children: NDArray[np.int32],
    feature: NDArray[np.int32],
    threshold: Array,
    value: Array,
) -> Array:
    outputs = value.shape[1]
    total = np.zeros((len(x), outputs))
    root = 0
    for size in sizes:
        for row in range(len(x)):
            node = root
            while children[node, 0] >= 0:
                goes_right = x[row, feature[node]] > threshold[node]
                node = root + children[node, int(goes_right)]
            for output in range(outputs):
                total[row, output] += value[node, output]
        root += size
    return total / len(sizes)


def fit_forest(x: Rows, y: Rows, settings: ForestSettings, client: Sharers = None) -> Forest:
    """Grow a random forest. The arguments are those of `learners.fit`.

    Every tree sees rows from all blocks: on sorted data, a tree for each block would only guess.
    """
    data = Blocks(x, y, client).in_memory(settings.max_rows, settings.seed)
    classes = None
    if settings.task == "classification":
        classes = Blocks(*data).classes()

    first_trees = range(0, settings.trees, _TREES_PER_TASK)
    grow = partial(_grow, data, settings)
    groups = spread_of(client)(grow, first_trees, name=lambda first: f"the trees from number {first + 1} on")
    return Forest(_joined(list(groups)), classes)


def _grow(data: tuple[Array, Array], settings: ForestSettings, first_tree: int) -> Trees:
    """One task's trees. Their seed depends on their place in the forest, and not on the worker."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    default_features: str | float
    if settings.task == "classification":
        forest_class = RandomForestClassifier
        default_features = "sqrt"
    else:
        forest_class = RandomForestRegressor
        default_features = 1.0
    forest = forest_class(
        n_estimators=min(_TREES_PER_TASK, settings.trees - first_tree),
        max_depth=settings.max_depth,
        min_samples_leaf=settings.min_leaf_rows,
        max_features=settings.feature_share or default_features,
        random_state=(settings.seed + _SEED_STRIDE * first_tree) % 2**32,
    )

    x, y = data
    if y.shape[1] == 1:
        y = y[:, 0]  # scikit-learn wants a single target as a vector.
    forest.fit(x, y)
    return _joined([_as_arrays(estimator) for estimator in forest.estimators_])


def _as_arrays(estimator: BaseDecisionTree) -> Trees:
    tree = estimator.tree_
    return Trees(
        sizes=np.array([tree.node_count]),
        children=np.column_stack([tree.children_left, tree.children_right]).astype(np.int32),
        feature=tree.feature.astype(np.int32),
        threshold=tree.threshold,
        value=tree.value.reshape(tree.node_count, -1),
        importances=np.array([estimator.feature_importances_]),
    )


def _joined(groups: list[Trees]) -> Trees:
    return Trees(
        sizes=np.concatenate([group.sizes for group in groups]),
        children=np.concatenate([group.children for group in groups]),
        feature=np.concatenate([group.feature for group in groups]),
        threshold=np.concatenate([group.threshold for group in groups]),
        value=np.concatenate([group.value for group in groups]),
        importances=np.concatenate([group.importances for group in groups]),
    )
