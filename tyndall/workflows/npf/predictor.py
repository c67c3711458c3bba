"""A stored classifier of days, and the table that it gives."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from tyndall.core import digest
from tyndall.core.errors import ResultWarning, UserError
from tyndall.surrogates.base import Rows, load_model
from tyndall.workflows.npf.io.labels import BAD, MODEL_LABELLED
from tyndall.workflows.npf.science import pictures
from tyndall.workflows.npf.science.describe import DAY_COLUMNS, EVENT_COLUMNS, WORDS

SHIPPED = Path(__file__).parent / "model"
CLASSIFIER = "classifier"
_ROWS = 512


def in_pieces(function: Callable[[NDArray], NDArray], rows: Rows, size: int = _ROWS) -> NDArray:
    return np.concatenate([function(np.asarray(rows[start : start + size])) for start in range(0, len(rows), size)])


def inputs(kind: str, notes: Mapping[str, Any], days: NDArray) -> NDArray:
    """A model's rows, from the pictures of days."""
    if kind == "resnet18":
        return pictures.colour_plots(days, notes["colours"]).reshape(len(days), -1)
    makers = {"cnn": pictures.cnn_inputs, "bands": pictures.band_features, "one-feature": pictures.one_feature}
    return makers[kind](days).reshape(len(days), -1)


def smallest_nm(days: NDArray) -> NDArray:
    return pictures.PICTURE_NM[np.isfinite(days).any(axis=1).argmax(axis=1)]


def decide(chances: NDArray, is_event: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
    """The class and the confidence in it. The classes of events compete as one, and then among themselves."""
    pooled = np.where(is_event, chances[:, is_event].sum(axis=1, keepdims=True), chances)
    return (pooled + 1e-6 * chances).argmax(axis=1), pooled.max(axis=1)


class Classifier:
    """An npf job's model folder, or the shipped one."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = Path(folder or SHIPPED)
        if (
            not (self.folder / CLASSIFIER).is_dir()
            or "events" not in (model := load_model(self.folder / CLASSIFIER)).notes
        ):
            raise UserError(f"{folder} is not the model folder of an npf job.")
        self.model, self.notes = model, model.notes
        self.classes: list[str] = list(self.notes["classes"])
        self.name = f"{self.notes['model']} {digest.of_file(self.folder / CLASSIFIER / 'arrays.safetensors')[:8]}"

    def chances(self, days: NDArray) -> NDArray[np.float64]:
        if not len(days):
            return np.empty((0, len(self.classes)))
        return in_pieces(lambda part: self.model.predict(inputs(self.notes["model"], self.notes, part)), days)

    def table(self, days: xr.Dataset) -> pd.DataFrame:
        """A row a day. A day that the rule calls bad is bad for certain, and only events keep their measurements."""
        measured = days[[*DAY_COLUMNS, *EVENT_COLUMNS, *WORDS]].to_dataframe()
        usable, classes = (measured["bad_reason"] == "").to_numpy(), [*self.classes, *[BAD] * (BAD not in self.classes)]
        seen = days["picture"].to_numpy()[usable]
        chances, is_event = np.zeros((len(usable), len(classes))), np.isin(classes, self.notes["events"])
        chances[usable, : len(self.classes)], chances[~usable, classes.index(BAD)] = self.chances(seen), 1.0
        chosen, confidence = decide(chances, is_event)
        label = np.array(classes, object)[chosen]
        (low, high) = self.notes["smallest_nm"]
        in_range = np.ones(len(usable), bool)
        in_range[usable] = (smallest_nm(seen) > low / 1.3) & (smallest_nm(seen) < high * 1.3)
        if not in_range.all():
            message = f"{(~in_range).sum():,} days start at another size than the model's training days: see in_range."
            warnings.warn(message, ResultWarning, stacklevel=2)

        measured.loc[usable & (label == BAD), "bad_reason"] = "the model takes it for an instrument fault"
        measured.loc[~is_event[chosen], list(EVENT_COLUMNS)] = np.nan
        measured.loc[~is_event[chosen], ["growth_method", "growth_declined"]] = "", "not an event"
        rises = measured["nanoparticle_rise_per_cm3"].where(label != BAD)
        first = {
            "label": label,
            "p_event": chances[:, is_event].sum(axis=1),
            **{f"p_{name}": chances[:, i] for i, name in enumerate(classes) if name != "event"},
            "confidence": confidence,
            "bad_reason": measured.pop("bad_reason"),
        }
        last = {
            "ranking_percentile": 100 * rises.groupby(measured["ranking_range"]).rank(pct=True),
            "in_range": in_range,
            "source": MODEL_LABELLED,
            "model": self.name,
        }
        return pd.concat([pd.DataFrame(first), measured.assign(**last)], axis=1)
