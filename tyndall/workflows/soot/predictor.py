"""A model of the mean aggregate, with the scatter of single aggregates about it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.surrogates.base import Model, load_model
from tyndall.workflows.soot.box import Box, Particles
from tyndall.workflows.soot.science.features import FEATURE_SET, from_logs, physics

SHIPPED = Path(__file__).parent / "model"
CHANCES = np.linspace(0.005, 0.995, 199)
"""Where the quantiles of the scaled residuals are stored."""


@dataclass(frozen=True)
class Prediction:
    """Rows of Qabs, Qsca and g. Where `in_range` is False they are NaN."""

    mean: Array
    lower: Array
    upper: Array
    in_range: NDArray[np.bool_]


@dataclass(frozen=True)
class Surrogate:
    """`centre` gives the step from the baseline, and `spread` the logarithm of a residual's typical size."""

    centre: Model
    spread: Model
    quantiles: Array
    box: Box

    @cached_property
    def name(self) -> str:
        return self.centre.kind

    def in_range(self, particles: Particles) -> NDArray[np.bool_]:
        return ~np.any(list(self.box.outside(particles).values()), axis=0)

    def predict(self, particles: Particles, level: float | None = 0.9) -> Prediction:
        """The mean at each point of `INPUTS`, and the interval that holds that share of single aggregates."""
        if level is not None and not 0.5 <= level <= 0.99:
            raise UserError(f"The interval's level is {level:g}, but it must lie between 0.5 and 0.99.")
        inside = self.in_range(particles)
        found = np.full((3, len(inside), 3), np.nan)
        if inside.any():
            known = physics({name: values[inside] for name, values in particles.items()}, self.box.prefactor)
            logs = known.baseline + known.weight * self.centre.predict(known.features)
            found[0, inside] = from_logs(logs)
            if level is not None:
                scale = known.weight * np.exp(self.spread.predict(known.features))
                for side, chance in ((1, 0.5 - level / 2), (2, 0.5 + level / 2)):
                    found[side, inside] = from_logs(
                        logs + scale * [np.interp(chance, CHANCES, each) for each in self.quantiles.T]
                    )
        return Prediction(found[0], np.minimum(found[0], found[1]), np.maximum(found[0], found[2]), inside)

    def q_abs_with_clear_coating(self, particles: Particles, q_abs: Array) -> Array:
        """What is left of these particles' `q_abs` if their coating has k = 0, so that it only acts as a lens.

        The rest is the coating's own absorption.
        """
        absorbing = (particles["shell_k"] > 0) & (particles["coating_fraction"] > 0) & ~np.isnan(q_abs)
        cleared = {name: values[absorbing] for name, values in particles.items()}
        cleared["shell_k"] = np.zeros(absorbing.sum())
        found = q_abs.copy()
        found[absorbing] = self.predict(cleared, None).mean[:, 0]
        return found

    def q_abs_without_coating(self, particles: Particles, q_abs: Array) -> Array:
        """The absorption of the same cores as a bare aggregate, over the same area as these particles' `q_abs`."""
        coated = (particles["coating_fraction"] > 0) & ~np.isnan(q_abs)
        bared = {name: values[coated] for name, values in particles.items()}
        area_ratio = (1.0 - bared["coating_fraction"]) ** (2 / 3)
        bared["coating_fraction"] = np.zeros(coated.sum())
        found = q_abs.copy()
        found[coated] = area_ratio * self.predict(bared, None).mean[:, 0]
        return found


def load_surrogate(folder: str | Path | None = None) -> Surrogate:
    """The shipped model, or the `model/` folder of a soot job that simulated its database."""
    folder = SHIPPED if folder is None else Path(folder)
    if (
        not (folder / "centre").is_dir()
        or (centre := load_model(folder / "centre")).notes.get("features") != FEATURE_SET
    ):
        raise UserError(f"{folder} is not the model/ folder of a soot job that simulated its database.")
    spread = load_model(folder / "spread")
    return Surrogate(centre, spread, np.array(spread.notes["quantiles"]), Box(**centre.notes["box"]))
