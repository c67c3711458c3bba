"""The stored model behind `packing = "full-wave"`."""

from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from tyndall.surrogates.gp_posterior import GaussianProcess
from tyndall.workflows.coating.science.full_wave import PackingModel
from tyndall.workflows.jobs.models import Notes, open_model

SHIPPED = Path(__file__).parents[1] / "packing_model"


class PackingNotes(Notes):
    """What is stored beside the process.

    Attributes:
        features: names the function `describe_crowd`. Other features need another name.
        lowest: each feature's least value in training.
        highest: its greatest.
        errors: the absolute errors of each packing's diffuse reflectance, on the held-out rows.
    """

    features: Literal["packing-1"]
    lowest: list[float]
    highest: list[float]
    errors: dict[str, dict[str, int | float] | None] = {}


def read_packing_model(folder: Path) -> PackingModel:
    """The model in the `model/` folder of a packing job."""
    process, notes = open_model(folder, "", PackingNotes, "packing")
    assert isinstance(process, GaussianProcess)
    return PackingModel(process, np.array(notes.lowest), np.array(notes.highest))


@cache
def shipped_packing_model() -> PackingModel:
    """The model that examples/packing_model.toml makes."""
    return read_packing_model(SHIPPED)
