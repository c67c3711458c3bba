"""Optics of bare and coated fractal aggregates of black carbon: exactly, or from a surrogate."""

from typing import TYPE_CHECKING

from tyndall.core.lazy import exports

if TYPE_CHECKING:
    from tyndall.workflows.soot.commands.aggregate import aggregate as aggregate
    from tyndall.workflows.soot.commands.bulk import bulk as bulk
    from tyndall.workflows.soot.commands.predict import predict as predict
    from tyndall.workflows.soot.commands.predict import predict_to_file as predict_to_file
    from tyndall.workflows.soot.commands.solve import solve as solve
    from tyndall.workflows.soot.predictor import load_surrogate as load_surrogate

_HOMES = {
    "aggregate": "growing",
    "bulk": "populations",
    "load_surrogate": "surrogate",
    "predict": "prediction",
    "predict_to_file": "prediction",
    "solve": "solving",
}
__all__ = [*_HOMES]
__getattr__ = exports(__name__, _HOMES)
