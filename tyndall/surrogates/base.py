"""What every learner has in common: its settings, its fitted model, and how that is stored."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from pydantic import BaseModel

from tyndall.core.choices import STRICT
from tyndall.core.errors import UserError
from tyndall.surrogates import model_file
from tyndall.surrogates.arrays import AnyArray, Array, Floats

Rows: TypeAlias = Any
"""A NumPy or Dask array with one row a sample. Dask's arrays have no types to check against."""

Structure: TypeAlias = Mapping[str, Any]
"""The part of a model that is stored as JSON."""

NamedArrays: TypeAlias = Mapping[str, AnyArray]
"""The part of a model that is stored as arrays."""

# By name, so that loading one kind of model imports nothing that only another kind needs.
_MODEL_CLASSES = {
    "mlp": "tyndall.surrogates.mlp:MLP",
    "krr": "tyndall.surrogates.krr:KernelRidge",
    "gp": "tyndall.surrogates.gp_posterior:GaussianProcess",
    "cnn": "tyndall.surrogates.cnn:CNN",
    "resnet18": "tyndall.surrogates.resnet:ResNet",
    "forest": "tyndall.surrogates.forest:Forest",
    "lightgbm": "tyndall.surrogates.boosting:Boosting",
}
_PREDICTION_ROWS = 2**12  # Keeps the intermediate arrays in the CPU's cache, and memory flat.


class LearnerSettings(BaseModel):
    """The base of each learner's settings, which are frozen and refuse unknown keys."""

    model_config = STRICT


def is_lazy(rows: Rows) -> bool:
    """Whether `rows` belong to Dask. Asking does not import it."""
    return hasattr(rows, "dask")


class Model(ABC):
    """A fitted model, which needs none of its training code to predict.

    Attributes:
        kind: its name in a stored model.
        inputs: how many columns it takes.
        outputs: how many columns it predicts.
        classes: a classifier's labels, whose probabilities are its outputs. None for a regressor.
        notes: what the workflow stored with the model, such as ranges, settings and scores.
    """

    kind: ClassVar[str]
    inputs: int
    outputs: int
    classes: list[int] | None = None
    notes: Mapping[str, Any] = {}

    def predict(self, x: Rows) -> Rows:
        """Predict the targets, or a classifier's probabilities.

        Args:
            x: (rows, inputs), in the units of the training rows.

        Returns:
            (rows, outputs). NumPy gives NumPy, and a Dask array is predicted lazily, by blocks.
        """
        if x.ndim != 2 or x.shape[1] != self.inputs:
            raise UserError(f"The model takes (rows, {self.inputs}) inputs, not {x.shape}.")
        if is_lazy(x):
            whole_rows = x.rechunk({1: -1})
            chunks = (whole_rows.chunks[0], (self.outputs,))
            no_rows = np.empty((0, self.outputs))
            return whole_rows.map_blocks(self.predict, chunks=chunks, meta=no_rows)

        predicted = np.empty((len(x), self.outputs))
        for start in range(0, len(x), _PREDICTION_ROWS):
            batch = slice(start, start + _PREDICTION_ROWS)
            predicted[batch] = self._predict(np.asarray(x[batch], np.float64))
        return predicted

    def save(self, folder: str | Path, notes: Mapping[str, Any] | None = None) -> None:
        """Store the model for `load_model`, whole or not at all.

        Args:
            folder: a new or empty folder, or an earlier model, which is then replaced.
            notes: JSON values to keep with the model. By default, its own `notes`.
        """
        structure, arrays = self._state()
        description = {
            "kind": self.kind,
            "structure": structure,
            "notes": dict(notes or self.notes),
        }
        model_file.write(Path(folder), description, arrays)

    @abstractmethod
    def _predict(self, x: Array) -> Floats:
        """The outputs for one batch of rows in memory."""

    @abstractmethod
    def _state(self) -> tuple[Structure, NamedArrays]:
        """The model as JSON values and named arrays."""

    @classmethod
    @abstractmethod
    def _restore(cls, structure: Structure, arrays: NamedArrays) -> Self:
        """The model that `_state` described."""


def load_model(folder: str | Path) -> Model:
    """Open a stored model of any kind, after checking its format version and checksum.

    Args:
        folder: where `Model.save` or a job's training put `model.json` and `arrays.safetensors`.

    Returns:
        The model, with the `notes` that were stored with it.

    Raises:
        UserError: if the folder is not a whole model, is damaged, or needs a later release.

    Example:
        >>> import numpy as np
        >>> from tyndall.surrogates.krr import KRRSettings, fit_krr
        >>> x = np.linspace(0, 1, 20)[:, None]
        >>> fit_krr(x, x**2, KRRSettings()).save("square", notes={"unit": "m2"})
        >>> model = load_model("square")
        >>> model.predict(np.array([[0.5]])).round(3).tolist(), model.notes
        ([[0.25]], {'unit': 'm2'})
    """
    description, arrays = model_file.read(Path(folder))
    kind = description.get("kind")
    if kind not in _MODEL_CLASSES:
        raise UserError(f"{folder} holds a model of the unknown kind {kind!r}. Upgrade tyndall.")
    model_class: type[Model] = resolve_name(_MODEL_CLASSES[kind])
    model = model_class._restore(description["structure"], arrays)
    model.notes = description["notes"]
    return model
