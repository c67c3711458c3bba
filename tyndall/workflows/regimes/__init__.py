"""Aerosol optical regimes: clusters of AERONET retrievals, and their optics on a model's grid.

`cluster` finds the regimes, `assign` gives further retrievals the nearest one, and `optics`
gives their spectra. A job learns them from a model's fields, and `map` puts them on its grid.

The method is that of do Rosário et al., Geosci. Model Dev. 19, 2691 (2026).
"""

import lazy_loader

# __init__.pyi lists the public names. Each is imported on first use, so that no command waits for
# another's libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
