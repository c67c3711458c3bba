"""The soot job: simulate a database and fit the surrogate, or read the paper's database and repeat its experiments."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from pydantic import Field, field_validator

from tyndall.core.choices import Device
from tyndall.hpc.layout import Layout
from tyndall.io.config import Settings
from tyndall.surrogates.gp import GPSettings
from tyndall.surrogates.krr import KRRSettings
from tyndall.surrogates.mlp import MLPSettings
from tyndall.workflows.soot.job import archive, blocks
from tyndall.workflows.soot.job.blocks import SootSettings
from tyndall.workflows.workflow import Prepared, Stage, Workflow

if TYPE_CHECKING:
    from tyndall.workflows.report import Section

Split = Literal[
    "random", "series", "df-inside", "df-above", "df-below", "coating-inside", "coating-above", "coating-below"
]


class TrainSettings(Settings):
    model: Literal["best", "krr", "mlp", "gp"] = "best"
    holdout: float = Field(0.1, ge=0, le=0.5)
    splits: list[Split] = Field(list(get_args(Split)), min_length=1)
    grid_search: bool = True
    krr: KRRSettings = KRRSettings()
    gp: GPSettings = GPSettings()
    mlp: MLPSettings = Field({}, validate_default=True)
    device: Device = "cpu"

    @field_validator("mlp", mode="before")
    @classmethod
    def _a_small_network(cls, given: object) -> object:
        """The labels scatter, so a large network or a long training would learn their noise."""
        small = {"hidden": [32, 32, 32], "epochs": 60, "batch_size": 128, "loss": "squared"}
        return small | given if isinstance(given, dict) else given

    @property
    def network(self) -> MLPSettings:
        return self.mlp.model_copy(update={"device": self.device})


def layout(settings: SootSettings, _: Prepared) -> Layout:
    return Layout(blocks.VARIABLES if settings.samples else archive.VARIABLES)


# Workers load this module, and should not pay for JAX or matplotlib.
def _train(stage: Stage, folder: Path) -> None:
    from tyndall.workflows.soot.job import experiments
    from tyndall.workflows.soot.job import train as training

    (training.train_surrogate if stage.job.database.samples else experiments.run_experiments)(stage, folder)


def _report(stage: Stage, folder: Path) -> "list[Section]":
    from tyndall.workflows.soot.job import experiments_report, report

    return (report if stage.job.database.samples else experiments_report).sections(stage, folder)


WORKFLOW = Workflow(
    physics_version=1,
    database_settings=SootSettings,
    train_settings=TrainSettings,
    example=Path(__file__).parents[1] / "example",
    layout=layout,
    simulate=blocks.simulate,
    read=archive.read,
    spoiled_rows=blocks.spoiled_rows,
    train=_train,
    report=_report,
)
