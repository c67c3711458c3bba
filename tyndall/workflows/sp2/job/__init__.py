"""The sp2 job: ingest an archive or simulate one, and train the paper's LightGBM models."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from tyndall.core.lazy import deferred
from tyndall.io.config import Settings
from tyndall.surrogates.boosting import BoostingSettings
from tyndall.workflows.sp2.job import blocks
from tyndall.workflows.workflow import Workflow


class TrainSettings(Settings):
    """`search` lists the values to try, by the keys of `lightgbm`. Few particles get `repeats` splits."""

    model: Literal["lightgbm"] = "lightgbm"
    holdout: float = Field(0.3, ge=0.05, le=0.5)
    repeats: int = Field(5, ge=1, le=100)
    folds: int = Field(5, ge=2, le=20)
    max_rows: int = Field(200_000, ge=100)
    search: dict[str, list[int | float]] = {"leaves": [7, 31], "min_leaf_rows": [2, 10]}
    lightgbm: BoostingSettings = Field({}, validate_default=True)

    @field_validator("lightgbm", mode="before")
    @classmethod
    def _stop_early(cls, given: object) -> object:
        """Neighbouring samples say much the same, so a tree needs only some of them."""
        usual = {"trees": 600, "learning_rate": 0.1, "patience": 20, "feature_share": 0.3, "bins": 127}
        return usual | given if isinstance(given, dict) else given


WORKFLOW = Workflow(
    physics_version=2,
    database_settings=blocks.Sp2Settings,
    train_settings=TrainSettings,
    example=Path(__file__).parents[1] / "example",
    example_inputs=deferred("tyndall.workflows.sp2.commands.simulate:write_inputs"),
    prepare=blocks.prepare,
    layout=blocks.layout,
    simulate=blocks.simulate,
    read=blocks.read,
    companions=blocks.companions,
    train=deferred("tyndall.workflows.sp2.job.train:train"),
    report=deferred("tyndall.workflows.sp2.job.report:sections"),
)
