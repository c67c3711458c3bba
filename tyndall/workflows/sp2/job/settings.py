"""The `[database]` and `[train]` tables of the sp2 job."""

from typing import Literal, Self, TypeAlias

from pydantic import Field, field_validator, model_validator

from tyndall.surrogates.boosting import BoostingSettings
from tyndall.workflows.jobs.watching import Watching
from tyndall.workflows.sp2.science.settings import ChainSettings
from tyndall.workflows.workflow import DatabaseSettings, Stage

# Neighbouring samples say much the same, so a tree needs only some of them.
_LIGHTGBM_DEFAULTS = {"trees": 600, "learning_rate": 0.1, "patience": 20, "feature_share": 0.3, "bins": 127}


class Sp2Settings(DatabaseSettings, ChainSettings):
    """The `[database]` table, which also takes the options of the chain.

    Attributes:
        block_size: the particles in each simulated file.
        window_offset: moves the models' windows from the split crossing, in samples.
    """

    block_size: int = Field(1000, ge=100, le=20_000)
    window_offset: int = Field(0, ge=-500, le=500)

    @model_validator(mode="after")
    def _the_simulator_has_its_own(self) -> Self:
        given = self.model_fields_set & {"calibration", "ini", "sample_rate_hz"}
        if self.samples and given:
            raise ValueError(f"`{min(given)}` is for `files`: the simulated instrument has its own")
        return self


class TrainSettings(Watching):
    """The `[train]` table.

    Attributes:
        model: the learner.
        holdout: the fraction of the particles that each split tests on.
        repeats: how many random splits a model gets if it has few particles.
        folds: those of the cross-validation in the search.
        max_rows: a model's sample of a larger archive. With `lightgbm.distributed` the stored models learn
            from all particles, and the sample serves the search and the scores.
        search: the values to try, by the keys of `lightgbm`.
        lightgbm: the learner's other settings.
    """

    model: Literal["lightgbm"] = "lightgbm"
    holdout: float = Field(0.3, ge=0.05, le=0.5)
    repeats: int = Field(5, ge=1, le=100)
    folds: int = Field(5, ge=2, le=20)
    max_rows: int = Field(200_000, ge=100)
    search: dict[str, list[int | float]] = {"leaves": [7, 31], "min_leaf_rows": [2, 10]}
    lightgbm: BoostingSettings = Field({}, validate_default=True)

    @field_validator("lightgbm", mode="before")
    @classmethod
    def _with_our_defaults(cls, given: object) -> object:
        if isinstance(given, dict):
            return _LIGHTGBM_DEFAULTS | given
        return given


Sp2Stage: TypeAlias = Stage[Sp2Settings, TrainSettings]
