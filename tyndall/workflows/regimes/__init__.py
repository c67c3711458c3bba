"""Aerosol optical regimes: clusters of AERONET retrievals, and their optics on a model's grid."""

import lazy_loader

# __init__.pyi lists the public names. Each is imported on first use, so no command waits for another's libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
