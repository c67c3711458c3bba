"""Aerosol optical regimes: clusters of AERONET retrievals, and their optics on a model's grid."""

from typing import TYPE_CHECKING

from tyndall.core.lazy import exports

if TYPE_CHECKING:
    from tyndall.workflows.regimes.commands.cluster import assign as assign
    from tyndall.workflows.regimes.commands.cluster import cluster as cluster
    from tyndall.workflows.regimes.commands.map import map as map
    from tyndall.workflows.regimes.commands.optics import mie_optics as mie_optics
    from tyndall.workflows.regimes.commands.optics import optics as optics
    from tyndall.workflows.regimes.io.aeronet import read_aeronet as read_aeronet
    from tyndall.workflows.regimes.io.grids import open_fields as open_fields
    from tyndall.workflows.regimes.io.series import read_series as read_series

_HOMES = {
    "assign": "clustering",
    "cluster": "clustering",
    "map": "mapping",
    "mie_optics": "spectra",
    "open_fields": "grids",
    "optics": "spectra",
    "read_aeronet": "aeronet",
    "read_series": "series",
}
__all__ = [*_HOMES]
__getattr__ = exports(__name__, _HOMES)
