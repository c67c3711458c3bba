"""A network in the place of a transport solver, for one layer in air."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import ResultWarning, UserError
from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.devices import namespace
from tyndall.kernels.transport import Response, Stack
from tyndall.surrogates.base import Model, load_model
from tyndall.workflows.coating.box import ABSORPTION_FLOOR, SCATTERING_FLOOR, Box

SHIPPED = Path(__file__).parent / "model"
FEATURE_SET = "coating-1"
"""Stored with each model. Other features need another name, and the old ones stay for the models that use them."""
INPUTS = ("n", "g", "scattering_depth", "absorption_depth")
OUTPUTS = ("reflectance", "absorptance", "transmittance")


def features(slabs: Array) -> Array:
    """Twelve quantities in which the response is smooth, from rows of `INPUTS`."""
    n, g, scattering, absorption = slabs.T
    transport = scattering * (1.0 - g)
    columns = (
        np.log(scattering + SCATTERING_FLOOR),
        np.log(transport + SCATTERING_FLOOR),
        np.log(absorption + ABSORPTION_FLOOR),
        np.log((absorption + 1e-12) / (absorption + transport + 1e-6) + 1e-9),  # the similarity parameter, squared
        np.log(np.sqrt(3.0 * absorption * (absorption + transport)) + 1e-4),  # the depth in diffusion lengths
        np.log(n),
        np.sqrt(np.maximum(1.0 - 1.0 / n**2, 0.0)),  # the critical cosine
        g,
        np.log(1.0 - g + 1e-4),
        np.exp(-absorption),
        np.exp(-absorption - scattering),
        1.0 / (1.0 + transport),
    )
    return np.column_stack(columns)


def _specular(slabs: Array) -> Array:
    """The top face's reflection, as rows of `OUTPUTS`. It has a closed form, so the network need not learn it."""
    return ((slabs[:, :1] - 1.0) / (slabs[:, :1] + 1.0)) ** 2 * np.array([1.0, 0.0, 0.0])


def targets(slabs: Array, outputs: Array) -> Array:
    """The fates of the light that enters the slab, which sum to one."""
    entered = np.maximum(outputs - _specular(slabs), 0.0)
    return entered / entered.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class SurrogateResponse(Response):
    """Where `in_range` is False, the three shares are NaN."""

    in_range: NDArray[np.bool_]


@dataclass(frozen=True)
class Surrogate:
    model: Model
    box: Box

    def evaluate(self, slabs: Array) -> Array:
        """Rows of `OUTPUTS` from rows of `INPUTS`, which must lie in the box."""
        shares = self.model.predict(features(slabs))
        shares[slabs[:, 3] == 0.0, 1] = 0.0  # What does not absorb absorbs exactly nothing.
        specular = _specular(slabs)
        return specular + (1.0 - specular[:, :1]) * shares / shares.sum(axis=1, keepdims=True)

    def covers(self, stack: Stack) -> tuple[NDArray[np.bool_], str]:
        """Which cases the model has learnt, and a clause on why it has not learnt the others."""
        if namespace(stack.n) is not np:
            raise UserError("The surrogate runs on the CPU. Build its stack from NumPy arrays.")
        reasons = {
            f"have {stack.layers} layers, and it models one": np.full(stack.cases, stack.layers > 1),
            "do not have air (n = 1) above and below": (stack.n_above != 1.0) | (stack.n_below != 1.0),
            "are not lit at normal incidence": (stack.incidence_deg != 0.0) | stack.diffuse,
            "have another phase function than Henyey-Greenstein": np.full(stack.cases, stack.moments is not None),
            f"lie outside its range ({self.box})": ~self.box.contains(*_top_layer(stack).T),
        }
        in_range, said = np.ones(stack.cases, bool), []
        for reason, applies in reasons.items():
            if count := np.count_nonzero(in_range & applies):
                said.append(f"{count} of {stack.cases} cases {reason}")
            in_range &= ~applies
        return in_range, "; ".join(said)

    def predict(self, stack: Stack) -> SurrogateResponse:
        """R, A and T, never negative and with a sum of one.

        A case that the model has not learnt gets NaN, `in_range` False and a `ResultWarning` that says why.
        """
        in_range, reasons = self.covers(stack)
        if not in_range.all():
            warnings.warn(
                f"The surrogate gives no result where {reasons}. Use adding-doubling there.",
                ResultWarning,
                stacklevel=2,
            )
        shares = np.full((stack.cases, 3), np.nan)
        shares[in_range] = self.evaluate(_top_layer(stack)[in_range])
        return SurrogateResponse(*(stack.shaped(values) for values in (*shares.T, in_range)))


def _top_layer(stack: Stack) -> Array:
    tau, albedo = stack.tau[:, 0], stack.albedo[:, 0]
    return np.column_stack([stack.n[:, 0], stack.g[:, 0], tau * albedo, tau * (1.0 - albedo)])


def load_surrogate(folder: str | Path | None = None) -> Surrogate:
    """The shipped model, or the `model/` folder of a coating job."""
    model = load_model(SHIPPED if folder is None else folder)
    if model.notes.get("features") != FEATURE_SET:
        raise UserError(f"{folder} is not a model of the coating workflow.")
    return Surrogate(model, Box(**model.notes["box"]))
