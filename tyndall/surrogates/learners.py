"""One call for every learner of tables. The type of the settings picks it."""

from __future__ import annotations

from tyndall.surrogates.base import LearnerSettings, Model, Rows
from tyndall.surrogates.boosting import BoostingSettings, fit_boosting
from tyndall.surrogates.forest import ForestSettings, fit_forest
from tyndall.surrogates.gp import GPSettings, fit_gp
from tyndall.surrogates.krr import KRRSettings, fit_krr
from tyndall.surrogates.mlp import MLPSettings
from tyndall.surrogates.sharing import Sharers


def fit(x: Rows, y: Rows, settings: LearnerSettings, client: Sharers = None) -> Model:
    """Fit a model that predicts the targets `y` from the inputs `x`.

    Args:
        x: (rows, inputs), as a NumPy or Dask array, in any units.
        y: (rows, outputs), likewise. A classifier takes one column of whole-number labels.
        settings: `MLPSettings`, `KRRSettings`, `GPSettings`, `ForestSettings` or
            `BoostingSettings`. Each describes its method, and names its source.
        client: the workers that share the work, as a job's `stage.spread` or as a Dask client.
            The MLP uses this process's JAX devices instead.

    Returns:
        A model with `predict` and `save`. It predicts in the units of `y`.

    Raises:
        UserError: if the shapes disagree, there are no rows, or a value is NaN or infinite.

    Example:
        >>> import numpy as np
        >>> from tyndall.surrogates.krr import KRRSettings
        >>> x = np.random.default_rng(0).random((200, 2))
        >>> product = x[:, :1] * x[:, 1:]
        >>> model = fit(x, product, KRRSettings())
        >>> model.predict(np.array([[0.5, 0.4]])).round(3).tolist()
        [[0.2]]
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
            from tyndall.surrogates.training.mlp import fit_mlp  # Only this learner needs JAX.

            return fit_mlp(x, y, settings)
    raise TypeError(f"No learner takes {type(settings).__name__}.")
