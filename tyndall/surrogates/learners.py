"""One call for every learner. The type of the settings picks it."""

from typing import TYPE_CHECKING

from tyndall.surrogates.base import LearnerSettings, Model, Rows
from tyndall.surrogates.boosting import BoostingSettings, fit_boosting
from tyndall.surrogates.forest import ForestSettings, fit_forest
from tyndall.surrogates.gp import GPSettings, fit_gp
from tyndall.surrogates.krr import KRRSettings, fit_krr
from tyndall.surrogates.mlp import MLPSettings

if TYPE_CHECKING:
    from distributed import Client


def fit(x: Rows, y: Rows, settings: LearnerSettings, client: "Client | None" = None) -> Model:
    """Fit (rows, outputs) targets from (rows, inputs), given as NumPy or Dask arrays.

    With a `client`, its workers share the work. The MLP uses this process's JAX devices instead.
    """
    match settings:
        case KRRSettings():
            return fit_krr(x, y, settings, client)
        case GPSettings():
            return fit_gp(x, y, settings, client)
        case ForestSettings():
            return fit_forest(x, y, settings, client)
        case BoostingSettings():
            return fit_boosting(x, y, settings, client)
        case MLPSettings():
            from tyndall.surrogates.training.mlp import fit_mlp

            return fit_mlp(x, y, settings)
    raise TypeError(f"No learner takes {type(settings).__name__}.")
