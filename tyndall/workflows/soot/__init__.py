"""Optics of bare and coated fractal aggregates of black carbon: exactly, or from a surrogate."""

import lazy_loader

# __init__.pyi lists the public names. Each is imported on first use, so no command waits for another's libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
