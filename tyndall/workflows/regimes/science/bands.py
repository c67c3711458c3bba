"""Averages of a regime's optics over the bands of a radiation scheme."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tyndall.io.indices import IndexTable, is_visible
from tyndall.kernels.arrays import Array, Mask
from tyndall.kernels.radiation import planck_shape
from tyndall.workflows.regimes.science.optics import REFERENCE_NM, regime_spectra
from tyndall.workflows.regimes.science.quantities import RADII_UM, VOLUMES, WAVELENGTHS_NM

NODES_PER_BAND = 16

_SUN_K = 5778.0
_EARTH_K = 288.0
_THERMAL_NM = 4000.0  # A band that starts here or beyond is lit by the earth, and not by the sun.
_UM_PER_NM = 1e-3


@dataclass(frozen=True)
class Bands:
    """A quadrature rule for each band. A single wavelength is a band with no width and one node.

    Attributes:
        edges_nm: each band's low and high edge.
        nodes_nm: (band, node) wavelengths.
        weights: (band, node) shares of the band's light.
    """

    edges_nm: Array
    nodes_nm: Array
    weights: Array

    @classmethod
    def monochromatic(cls, wavelength_nm: Array) -> Self:
        """A band for each wavelength."""
        edges_nm = np.column_stack([wavelength_nm, wavelength_nm])
        nodes_nm = edges_nm[:, :1]
        return cls(edges_nm, nodes_nm, np.ones_like(nodes_nm))

    @classmethod
    def black_body(cls, edges_nm: Array) -> Self:
        """Gauss-Legendre nodes in the logarithm of the wavelength, weighted by Planck's law."""
        unit_nodes, unit_weights = np.polynomial.legendre.leggauss(NODES_PER_BAND)
        low_nm = edges_nm[:, :1]
        high_nm = edges_nm[:, 1:]
        nodes_nm = low_nm * (high_nm / low_nm) ** ((unit_nodes + 1) / 2)

        temperature_k = np.where(low_nm < _THERMAL_NM, _SUN_K, _EARTH_K)
        power = planck_shape(_UM_PER_NM * nodes_nm, temperature_k)
        weights = unit_weights * power * nodes_nm  # dλ = λ dln λ
        return cls(edges_nm, nodes_nm, weights / weights.sum(axis=1, keepdims=True))

    @property
    def visible(self) -> Mask:
        """Whether each band lies wholly where AERONET's index is taken to hold."""
        return np.all(is_visible(self.edges_nm), axis=1)

    @property
    def beyond_channels(self) -> Mask:
        """Whether each band reaches outside AERONET's channels, where no index is retrieved."""
        outside = (self.edges_nm < WAVELENGTHS_NM[0]) | (self.edges_nm > WAVELENGTHS_NM[-1])
        return np.any(outside, axis=1)

    def mean(self, values: Array) -> Array:
        """The weighted mean over each band, of values whose last axes are (band, node)."""
        return (self.weights * values).sum(axis=-1)

    def has_index(self, given: IndexTable | None) -> Mask:
        """Whether each band has an index at both edges. Its nodes stop short, so cannot tell."""
        known = is_visible(self.edges_nm)
        if given is not None:
            known |= ~np.isnan(given.at(self.edges_nm))
        return np.all(known, axis=1)


def band_optics(
    regimes: pd.DataFrame,
    bands: Bands,
    given_indices: list[IndexTable | None],
) -> dict[str, Array]:
    """Each regime's optics by (regime, band), which are NaN where any of the band has no index.

    Extinction, scattering and backscattering are averaged first, and their ratios taken after.
    """
    wavelength_nm = np.append(bands.nodes_nm, REFERENCE_NM)
    spectra = regime_spectra(regimes, wavelength_nm, given_indices)
    reference_aod = spectra["aod"][:, -1:]
    shape = (len(regimes), *bands.nodes_nm.shape)
    at_nodes = {name: values[:, :-1].reshape(shape) for name, values in spectra.items()}

    scattering_at_nodes = at_nodes["aod"] * at_nodes["ssa"]
    extinction = bands.mean(at_nodes["aod"])
    scattering = bands.mean(scattering_at_nodes)
    backscattering = bands.mean(at_nodes["aod"] / at_nodes["lidar_ratio"])
    column_volume = np.trapezoid(regimes[VOLUMES], np.log(RADII_UM))[:, None]
    optics = {
        "relative_extinction": extinction / reference_aod,
        "extinction_per_volume": extinction / column_volume,
        "ssa": scattering / extinction,
        "asymmetry": bands.mean(scattering_at_nodes * at_nodes["asymmetry"]) / scattering,
        "lidar_ratio": extinction / backscattering,
    }
    has_index = np.array([bands.has_index(given) for given in given_indices])
    return {name: np.where(has_index, values, np.nan) for name, values in optics.items()}
