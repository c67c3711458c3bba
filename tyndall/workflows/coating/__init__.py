"""Spectra of nanoparticle coatings, and the slab surrogate."""

from tyndall.workflows.coating.spectra import spectrum
from tyndall.workflows.coating.surrogate import Surrogate, load_surrogate

__all__ = ["Surrogate", "load_surrogate", "spectrum"]
