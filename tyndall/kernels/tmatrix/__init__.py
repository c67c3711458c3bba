"""Light scattering by clusters of spheres in random orientation: the superposition T-matrix method."""

from tyndall.kernels.tmatrix.aggregate import Aggregate
from tyndall.kernels.tmatrix.average import Optics, random_orientation

__all__ = ["Aggregate", "Optics", "random_orientation"]
