"""Particle optics and aerosol science at cluster scale."""

from tyndall.core.errors import ResultWarning, UserError
from tyndall.core.version import VERSION as __version__

__all__ = ["ResultWarning", "UserError", "__version__"]
