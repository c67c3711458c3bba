"""Random forests: grown by scikit-learn, a group of trees a task, and kept as plain arrays of nodes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray
from pydantic import Field

from tyndall.surrogates.base import LearnerSettings, Model, Rows
from tyndall.surrogates.data.blocks import Blocks

if TYPE_CHECKING:
    from distributed import Client

_TREES_PER_TASK = 10


class ForestSettings(LearnerSettings):
    """`feature_share` of the inputs are tried at each split: by default all, or their square root to classify."""

    task: Literal["regression", "classification"] = "regression"
    trees: int = Field(100, ge=1, le=100_000)
    max_depth: int | None = Field(None, ge=1)
    min_leaf_rows: int = Field(1, ge=1)
    feature_share: float | None = Field(None, gt=0, le=1)
    max_rows: int = Field(1_000_000, ge=1)
    seed: int = Field(0, ge=0, lt=2**32)


@njit(cache=True, nogil=True)
def _mean_leaf(
    x: NDArray, sizes: NDArray, children: NDArray, feature: NDArray, threshold: NDArray, value: NDArray
) -> NDArray:
    total = np.zeros((len(x), value.shape[1]))
    root = 0
    for size in sizes:
        for row in range(len(x)):
            node = root
            while children[node, 0] >= 0:
                node = root + children[node, int(x[row, feature[node]] > threshold[node])]
            for output in range(value.shape[1]):
                total[row, output] += value[node, output]
        root += size
    return total / len(sizes)


class Forest(Model):
    """`nodes` holds the trees end to end, with the node count of each in `sizes`. A leaf's children are -1."""

    kind = "forest"

    def __init__(self, nodes: Mapping[str, NDArray], classes: list[int] | None) -> None:
        self.nodes, self.classes = dict(nodes), classes
        self.inputs, self.outputs = nodes["importances"].shape[1], nodes["value"].shape[1]

    @property
    def importances(self) -> NDArray[np.float64]:
        """Each input's share of the decrease in impurity."""
        return self.nodes["importances"].mean(axis=0)

    def _predict(self, x: NDArray[np.float64]) -> NDArray:
        arrays = (self.nodes[name] for name in ("sizes", "children", "feature", "threshold", "value"))
        # The trees were grown on float32, so a row near a threshold must round as it did then.
        return _mean_leaf(np.ascontiguousarray(x, np.float32), *arrays)

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        return {"classes": self.classes}, self.nodes

    @classmethod
    def _restore(cls, structure: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Self:
        return cls(arrays, structure["classes"])


def fit_forest(x: Rows, y: Rows, settings: ForestSettings, client: "Client | None" = None) -> Forest:
    """Every tree sees rows from all blocks: a forest of one tree a block falls to chance on sorted data."""
    blocks = Blocks(x, y, client)
    data = blocks.in_memory(settings.max_rows, settings.seed)
    classes = Blocks(*data).classes() if settings.task == "classification" else None
    firsts = range(0, settings.trees, _TREES_PER_TASK)
    if client is None:
        groups = [_grow(first, data, settings) for first in firsts]
    else:
        [shared] = client.scatter([data], broadcast=True, hash=False)
        groups = client.gather([client.submit(_grow, first, shared, settings) for first in firsts])
    return Forest({name: np.concatenate([group[name] for group in groups]) for name in groups[0]}, classes)


def _grow(first: int, data: tuple[NDArray, NDArray], settings: ForestSettings) -> dict[str, NDArray]:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    x, y = data
    classifies = settings.task == "classification"
    forest = (RandomForestClassifier if classifies else RandomForestRegressor)(
        n_estimators=min(_TREES_PER_TASK, settings.trees - first),
        max_depth=settings.max_depth,
        min_samples_leaf=settings.min_leaf_rows,
        max_features=settings.feature_share or ("sqrt" if classifies else 1.0),
        random_state=(settings.seed + 1_000_003 * first) % 2**32,
    ).fit(x, y[:, 0] if y.shape[1] == 1 else y)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    return {
        "sizes": np.array([tree.node_count for tree in trees]),
        "children": np.vstack([np.column_stack([t.children_left, t.children_right]) for t in trees], dtype=np.int32),
        "feature": np.concatenate([tree.feature for tree in trees], dtype=np.int32),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "value": np.vstack([tree.value.reshape(tree.node_count, -1) for tree in trees]),
        "importances": np.array([estimator.feature_importances_ for estimator in forest.estimators_]),
    }
