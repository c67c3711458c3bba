"""The packing job: random slabs of crowded spheres by Maxwell's equations, and the model that they train."""

from pathlib import Path

from tyndall.core.lazy import deferred
from tyndall.workflows.coating.job.packing.settings import CellSettings, TrainSettings
from tyndall.workflows.workflow import Workflow

WORKFLOW = Workflow(
    physics_version=1,
    database_settings=CellSettings,
    train_settings=TrainSettings,
    example=Path(__file__).parent / "example",
    layout=deferred(f"{__name__}.blocks:layout"),
    simulate=deferred(f"{__name__}.blocks:simulate"),
    train=deferred(f"{__name__}.train:train_packing"),
    report=deferred(f"{__name__}.report:sections"),
)
