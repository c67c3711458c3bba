"""The coating job: slabs from a Sobol design, labelled by a transport solver, and a network fitted to them."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tyndall.core.choices import Device
from tyndall.core.lazy import deferred
from tyndall.hpc.layout import Layout, Variable
from tyndall.kernels import transport
from tyndall.surrogates.mlp import MLPSettings
from tyndall.workflows.coating.box import Box, stack_of
from tyndall.workflows.coating.predictor import OUTPUTS
from tyndall.workflows.workflow import DatabaseSettings, Prepared, Workflow

SHARES = {
    "reflectance": Variable("1", "reflectance at normal incidence, with the specular part"),
    "absorptance": Variable("1", "absorptance"),
    "transmittance": Variable("1", "transmittance, with the unscattered part"),
}


class SlabSettings(DatabaseSettings):
    solver: Literal["monte-carlo", "adding-doubling"] = "monte-carlo"
    photons: int = Field(30_000, ge=2, le=10**9)
    tolerance: float = Field(5e-5, ge=1e-7, le=1e-2)
    box: Box = Box()
    device: Device = "cpu"

    @model_validator(mode="after")
    def _solver_has_the_device(self) -> Self:
        if self.uses_gpu and self.solver != "monte-carlo":
            raise ValueError(f'{self.solver} runs on the CPU, so its device cannot be "cuda"')
        return self


class TrainSettings(MLPSettings):
    model: Literal["mlp"] = "mlp"
    holdout: float = Field(0.05, ge=0, le=0.9)
    start_from: Path | None = None


def layout(settings: SlabSettings, _: Prepared) -> Layout:
    inputs = {
        "n": Variable("1", "refractive index of the slab, which lies in air"),
        "g": Variable("1", "asymmetry of the Henyey-Greenstein phase function"),
        "scattering_depth": Variable("1", "scattering coefficient times thickness"),
        "absorption_depth": Variable("1", "absorption coefficient times thickness"),
    }
    if settings.solver == "monte-carlo":
        errors = {f"{name}_error": Variable("1", f"standard error of the {name}", "float32") for name in OUTPUTS}
    else:
        errors = {"error": Variable("1", "estimated largest error of the three shares", "float32")}
    return Layout(inputs | SHARES | errors)


def simulate(
    settings: SlabSettings, prepared: Prepared, rows: range, seed: np.random.SeedSequence
) -> dict[str, NDArray]:
    slabs = settings.box.draw(rows, settings.seed)
    response: transport.Response
    try:
        if settings.solver == "monte-carlo":
            response = transport.monte_carlo(stack_of(slabs), settings.photons, seed, device=settings.device)
        else:
            response = transport.adding_doubling(stack_of(slabs), settings.tolerance)
    except Exception as error:
        error.add_note(f"The block's slabs: {slabs}")
        raise
    return slabs | {name: getattr(response, name) for name in layout(settings, prepared).variables if name not in slabs}


WORKFLOW = Workflow(
    physics_version=1,
    database_settings=SlabSettings,
    train_settings=TrainSettings,
    example=Path(__file__).parents[1] / "example",
    layout=layout,
    simulate=simulate,
    train=deferred("tyndall.workflows.coating.job.train:train_surrogate"),
    report=deferred("tyndall.workflows.coating.job.report:sections"),
)
