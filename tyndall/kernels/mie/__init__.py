"""Mie scattering by homogeneous and coated spheres, in a host that may absorb."""

from tyndall.kernels.mie.spheres import Scattering, coated_sphere, sphere

__all__ = ["Scattering", "coated_sphere", "sphere"]
