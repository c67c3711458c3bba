"""The regimes job: read AERONET files, pair the retrievals with a model's fields, and train a classifier."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from tyndall.core.lazy import deferred
from tyndall.hpc.layout import Layout, Variable
from tyndall.io.config import Settings
from tyndall.workflows.regimes.io import aeronet
from tyndall.workflows.regimes.science import screening
from tyndall.workflows.regimes.science.variables import DIRECT_SUN, MASSES, sums
from tyndall.workflows.workflow import DatabaseSettings, Prepared, Workflow

if TYPE_CHECKING:
    from tyndall.workflows.jobs.file import Job


class RegimesSettings(DatabaseSettings):
    fields: list[str] = []
    predictors: list[str] = Field(MASSES, min_length=1, max_length=50)
    variables: dict[str, str] = {}
    regimes: Path | None = None
    k: int = Field(5, ge=2, le=50)
    features: list[str] = Field(screening.PAPER, min_length=1)
    keep_level15: bool = False
    max_imaginary_index: float = Field(screening.MAX_IMAGINARY_INDEX, gt=0)

    @field_validator("predictors", "features", "fields", mode="before")
    @classmethod
    def _one_or_several(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given

    @property
    def direct_sun(self) -> bool:
        return [name.lower().replace("_", "-") for name in self.predictors] == [DIRECT_SUN]

    @property
    def inputs(self) -> list[str]:
        return screening.GROUPS["sun_aod"] if self.direct_sun else list(dict.fromkeys(map(str.upper, self.predictors)))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.fields) == self.direct_sun:
            raise ValueError('give either `fields`, a model\'s files, or predictors = "direct-sun"')
        if self.regimes and (own := self.model_fields_set & {"k", "features", "keep_level15", "max_imaginary_index"}):
            raise ValueError(f"`{min(own)}` is set by the file in `regimes`, so leave one of them out")
        screening.feature_columns(self.features)
        sums(self.inputs, self.variables)
        return self


class TrainSettings(Settings):
    """`search` lists the values to draw from, by the learner's keys. By default the forest's are the paper's."""

    model: Literal["forest", "lightgbm"] = "forest"
    fractions: bool = True
    folds: int = Field(5, ge=2, le=20)
    trials: int = Field(5, ge=1, le=1000)
    search: dict[str, list[int | float]] | None = None
    seed: int = Field(0, ge=0, lt=2**31)


_VARIABLES = {
    "site": Variable("1", "AERONET site", "str"),
    "time": Variable("nanoseconds since 1970-01-01", "UTC", "int64"),
    "daily": Variable("1", "a mean over the day", "bool"),
    **{name: Variable(unit, name.replace("_", " ")) for name, unit in aeronet.QUANTITIES.items()},
}


def layout(_: RegimesSettings, __: Prepared) -> Layout:
    return Layout(_VARIABLES)


def read(_: RegimesSettings, __: Prepared, path: Path) -> dict[str, Any]:
    return {
        str(name): values.to_numpy() for name, values in aeronet.read_file(path).reindex(columns=[*_VARIABLES]).items()
    }


def field_files(job: "Job") -> list[Path]:
    return list(job.files("fields").values())


WORKFLOW = Workflow(
    physics_version=1,
    database_settings=RegimesSettings,
    train_settings=TrainSettings,
    example=Path(__file__).parents[1] / "example",
    example_inputs=deferred("tyndall.workflows.regimes.job.example:write_inputs"),
    layout=layout,
    read=read,
    further_files=field_files,
    finalize=deferred("tyndall.workflows.regimes.job.finalize:finalize"),
    train=deferred("tyndall.workflows.regimes.job.train:train"),
    report=deferred("tyndall.workflows.regimes.job.report:sections"),
)
