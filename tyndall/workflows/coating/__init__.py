"""Spectra of nanoparticle coatings, their design, and the slab surrogate."""

from typing import TYPE_CHECKING

from tyndall.workflows.lazy import exports

if TYPE_CHECKING:
    from tyndall.workflows.coating.design import optimize as optimize
    from tyndall.workflows.coating.materials.catalogue import search_materials as search_materials
    from tyndall.workflows.coating.spectra import spectrum as spectrum
    from tyndall.workflows.coating.surrogate import Surrogate as Surrogate
    from tyndall.workflows.coating.surrogate import load_surrogate as load_surrogate
    from tyndall.workflows.coating.sweeps import sweep as sweep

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
