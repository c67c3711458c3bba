"""What every learner has in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from tyndall.core.choices import STRICT
from tyndall.core.errors import UserError
from tyndall.surrogates import model_file

Rows: TypeAlias = Any
"""A NumPy or Dask array with one row a sample."""

_KINDS = {
    "mlp": "mlp.MLP",
    "krr": "krr.KernelRidge",
    "gp": "gp.GaussianProcess",
    "cnn": "cnn.CNN",
    "resnet18": "resnet.ResNet",
    "forest": "forest.Forest",
    "lightgbm": "boosting.Boosting",
}
_PREDICTION_ROWS = 2**12  # Keeps the intermediate arrays in the CPU's cache, and memory flat.


class LearnerSettings(BaseModel):
    model_config = STRICT


def is_lazy(rows: Rows) -> bool:
    return hasattr(rows, "dask")


class Model(ABC):
    """A fitted model. It predicts (rows, outputs) from (rows, inputs), and needs none of its training code to do so.

    A classifier's outputs are the probabilities of its `classes`. `notes` is stored with the model, for what the
    workflow wants to remember: ranges, settings, scores.
    """

    kind: ClassVar[str]
    inputs: int
    outputs: int
    classes: list[int] | None = None
    notes: Mapping[str, Any] = {}

    @abstractmethod
    def _predict(self, x: NDArray[np.float64]) -> NDArray: ...

    @abstractmethod
    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        """The model as JSON values and named arrays."""

    @classmethod
    @abstractmethod
    def _restore(cls, structure: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Self: ...

    def predict(self, x: Rows) -> Rows:
        """NumPy in, NumPy out. A Dask array is predicted lazily, block by block."""
        if x.ndim != 2 or x.shape[1] != self.inputs:
            raise UserError(f"The model takes (rows, {self.inputs}) inputs, not {x.shape}.")
        if is_lazy(x):
            x = x.rechunk({1: -1})
            return x.map_blocks(self.predict, chunks=(x.chunks[0], (self.outputs,)), meta=np.empty((0, self.outputs)))
        out = np.empty((len(x), self.outputs))
        for start in range(0, len(x), _PREDICTION_ROWS):
            rows = slice(start, start + _PREDICTION_ROWS)
            out[rows] = self._predict(np.asarray(x[rows], np.float64))
        return out

    def save(self, folder: str | Path, notes: Mapping[str, Any] | None = None) -> None:
        structure, arrays = self._state()
        description = {"kind": self.kind, "structure": structure, "notes": dict(notes or self.notes)}
        model_file.write(Path(folder), description, arrays)


def load_model(folder: str | Path) -> Model:
    """A stored model of any kind."""
    description, arrays = model_file.read(Path(folder))
    if description.get("kind") not in _KINDS:
        raise UserError(f"{folder} holds a model of the unknown kind {description.get('kind')!r}. Upgrade tyndall.")
    module, name = _KINDS[description["kind"]].split(".")
    model = getattr(import_module(f"tyndall.surrogates.{module}"), name)._restore(description["structure"], arrays)
    model.notes = description["notes"]
    return model
