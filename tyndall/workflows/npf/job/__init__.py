"""The npf job: simulate days or read a site's files, and train a classifier of days."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from tyndall.core.choices import Device
from tyndall.core.errors import UserError
from tyndall.core.lazy import deferred
from tyndall.io.config import Settings
from tyndall.workflows.npf.job import blocks
from tyndall.workflows.npf.science import describe
from tyndall.workflows.workflow import Prepared, Stage, Workflow

if TYPE_CHECKING:
    from tyndall.workflows.jobs.file import Job

HUB_WEIGHTS = "timm/resnet18.a1_in1k"


class TrainSettings(Settings):
    """docs/npf.md explains each key."""

    model: Literal["cnn", "resnet18", "bands", "one-feature"] = "cnn"
    labels: Path | None = None
    classes: dict[str, list[str | int]] | list[str] | None = None
    events: list[str] | None = None
    split: Literal["month", "year"] = "month"
    folds: int = Field(6, ge=2, le=50)
    epochs: int | None = Field(None, ge=1, le=10**4)
    learning_rate: float | None = Field(None, gt=0, le=1)
    start_from: Path | None = None
    weights: Path | None = None
    retrain: Literal["head", "last-block"] = "head"
    image_size: int = Field(224, ge=32, le=512)
    seed: int = Field(0, ge=0, lt=2**32)
    device: Device = "cpu"


def imagenet_weights(settings: TrainSettings) -> Path:
    """The user's file, or the hub's, which is fetched once and then comes from its cache."""
    if settings.weights:
        return settings.weights
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(HUB_WEIGHTS, "model.safetensors"), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(HUB_WEIGHTS, "model.safetensors"))
    except MemoryError:
        raise
    except Exception as error:  # The hub's client has errors of many kinds, from its own HTTP library too.
        raise UserError(
            f"{HUB_WEIGHTS} could not be fetched from the Hugging Face hub ({type(error).__name__}). Download its "
            "model.safetensors elsewhere, and name that file in train.weights."
        ) from None


def prepare(job: "Job") -> Prepared:
    """Compute nodes are often offline, and faulty labels should show before any work."""
    from tyndall.workflows.npf.io.labels import read_labels

    if job.train.labels:
        read_labels(job.train.labels, job.database.date_order)
    if job.train.model == "resnet18":
        imagenet_weights(job.train)
    return {}


def finalize(stage: Stage) -> dict[str, xr.Dataset]:
    """Join scans into days, a month at a time, whichever files they came from."""
    if stage.job.database.samples:
        return {}
    rows = stage.rows[list(blocks.SCAN_VARIABLES)]
    months = pd.Series(np.arange(rows.sizes["row"])).groupby(rows["time"].to_numpy().astype("M8[M]")).indices
    file_ends, parts = stage.rows["file_rows"].to_numpy().cumsum(), []
    for done, members in enumerate(months.values(), start=1):
        month = {str(name): values.to_numpy() for name, values in rows.isel(row=members).load().items()}
        month["file"] = file_ends.searchsorted(members, side="right")
        parts.append(describe.describe(stage.job.database, month))
        stage.progress("Months", done, len(months))
    return {"days": describe.joined(parts)}


WORKFLOW = Workflow(
    physics_version=2,
    database_settings=blocks.NpfSettings,
    train_settings=TrainSettings,
    example=Path(__file__).parents[1] / "example",
    example_inputs=deferred("tyndall.workflows.npf.job.example:write_inputs"),
    prepare=prepare,
    layout=blocks.layout,
    simulate=blocks.simulate,
    read=blocks.read,
    finalize=finalize,
    train=deferred("tyndall.workflows.npf.job.train:train"),
    report=deferred("tyndall.workflows.npf.job.report:sections"),
)
