"""Particle optics and aerosol science at cluster scale."""

from tyndall.core.errors import ResultWarning, RunError, UserError
from tyndall.core.version import VERSION as __version__

__all__ = ["ResultWarning", "RunError", "UserError", "__version__"]
