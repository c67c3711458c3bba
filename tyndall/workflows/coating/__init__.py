"""Spectra of nanoparticle coatings, their design, and the slab surrogate."""

from typing import TYPE_CHECKING

from tyndall.core.lazy import exports

if TYPE_CHECKING:
    from tyndall.workflows.coating.commands.optimize import optimize as optimize
    from tyndall.workflows.coating.commands.spectrum import spectrum as spectrum
    from tyndall.workflows.coating.commands.sweep import sweep as sweep
    from tyndall.workflows.coating.io.materials.catalogue import search_materials as search_materials
    from tyndall.workflows.coating.predictor import Surrogate as Surrogate
    from tyndall.workflows.coating.predictor import load_surrogate as load_surrogate

_HOMES = {
    "Surrogate": "surrogate",
    "load_surrogate": "surrogate",
    "optimize": "design",
    "search_materials": "materials.catalogue",
    "spectrum": "spectra",
    "sweep": "sweeps",
}
__all__ = [*_HOMES]
__getattr__ = exports(__name__, _HOMES)
