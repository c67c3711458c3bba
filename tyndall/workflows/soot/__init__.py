"""Optics of bare and coated fractal aggregates of black carbon: exactly, or from a surrogate."""

from typing import TYPE_CHECKING

from tyndall.workflows.lazy import exports

if TYPE_CHECKING:
    from tyndall.workflows.soot.growing import aggregate as aggregate
    from tyndall.workflows.soot.solving import solve as solve

_HOMES = {"aggregate": "growing", "solve": "solving"}
__all__ = [*_HOMES]
__getattr__ = exports(__name__, _HOMES)
