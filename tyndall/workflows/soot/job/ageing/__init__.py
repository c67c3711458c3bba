"""The ageing job: soot in and around droplets by Maxwell's equations, and the model that it trains."""

from pathlib import Path

from tyndall.core.lazy import deferred
from tyndall.workflows.soot.job.ageing.growth import GROWTH
from tyndall.workflows.soot.job.ageing.settings import AgeingSettings, TrainSettings
from tyndall.workflows.source_rules import SourceRules
from tyndall.workflows.workflow import Workflow

WORKFLOW = Workflow(
    physics_version=1,
    database_settings=AgeingSettings,
    train_settings=TrainSettings,
    example=Path(__file__).parent / "example",
    layout=deferred(f"{__name__}.blocks:layout"),
    simulate=deferred(f"{__name__}.blocks:simulate"),
    growth=GROWTH,
    source_rules=SourceRules(may_differ=("emphasis",)),
    train=deferred(f"{__name__}.train:train_aged_model"),
    networks=deferred(f"{__name__}.train:networks"),
    trains_network=lambda _job: True,
    report=deferred(f"{__name__}.report:sections"),
)
