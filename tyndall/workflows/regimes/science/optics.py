"""Mie theory on a size distribution and index, anchored to what AERONET observed."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tyndall.core.errors import UserError
from tyndall.io.indices import IndexTable, is_visible
from tyndall.kernels import mie
from tyndall.kernels.arrays import Array
from tyndall.workflows.regimes.science.quantities import (
    RADII_UM,
    VOLUMES,
    WAVELENGTHS_NM,
    channel_values,
)

REFERENCE_NM = 550.0
"""Where models give their AOD, and so where a regime's relative extinction is 1."""

_NM_PER_UM = 1e3
_STEPS_PER_BIN = 20  # Summing on the 22 radii alone would put the lidar ratio off by up to 26%.
_MIN_IMAGINARY_INDEX = 1e-8  # Its logarithm is interpolated.
_SSA_MARGIN = 1e-9  # Keeps the odds of absorption finite and above 0.


def mie_optics(volumes: ArrayLike, index: ArrayLike, wavelength_nm: ArrayLike) -> dict[str, Array]:
    """The optics of a column of spheres that have an AERONET size distribution.

    Mie's (1908) efficiencies Q are integrated over the cross-section in the column, which is
    dA = 3 / (4 r) dV. Between AERONET's radii, dV/dln r is linear in ln r::

        aod         = ∫ Q_ext dA
        ssa         = ∫ Q_sca dA / aod
        asymmetry   = ∫ g Q_sca dA / ∫ Q_sca dA
        lidar_ratio = 4π aod / ∫ Q_back dA

    Args:
        volumes: (case, 22) values of dV/dln r in µm³/µm², at AERONET's radii from 0.05 to 15 µm.
        index: (case, wavelength) refractive indices, as n + ik.
        wavelength_nm: the wavelengths in nm, by (wavelength,) or by (case, wavelength).

    Returns:
        `aod`, `ssa`, `asymmetry` and `lidar_ratio` (in sr), each by (case, wavelength).

    Example:
        >>> import numpy as np
        >>> from tyndall.workflows import regimes
        >>> radius_um = np.geomspace(0.05, 15, 22)
        >>> smoke = 0.08 * np.exp(-0.5 * (np.log(radius_um / 0.16) / 0.45) ** 2)
        >>> optics = regimes.mie_optics([smoke], [[1.51 + 0.018j] * 2], [440, 870])
        >>> optics["ssa"].round(2).tolist()
        [[0.91, 0.87]]
    """
    radius_um, area = _cross_sections(volumes)
    area = area[:, None, :]  # (case, wavelength, radius)
    wavelength = np.asarray(wavelength_nm)[..., None]
    size_parameter = 2 * np.pi * _NM_PER_UM * radius_um / wavelength
    spheres = mie.sphere(np.asarray(index)[..., None], size_parameter)

    extinction = (area * spheres.q_ext).sum(axis=2)
    scattering = (area * spheres.q_sca).sum(axis=2)
    backscattering = (area * spheres.q_back).sum(axis=2)
    return {
        "aod": extinction,
        "ssa": scattering / extinction,
        "asymmetry": (area * spheres.q_sca * spheres.g).sum(axis=2) / scattering,
        "lidar_ratio": 4 * np.pi * extinction / backscattering,
    }


def _cross_sections(volumes: ArrayLike) -> tuple[Array, Array]:
    """The radii in µm of the midpoint rule in ln r, and the (case, radius) area of each step."""
    log_nodes = np.log(RADII_UM)
    step = (log_nodes[1] - log_nodes[0]) / _STEPS_PER_BIN
    steps = _STEPS_PER_BIN * (len(log_nodes) - 1)
    log_radius = log_nodes[0] + step * (np.arange(steps) + 0.5)
    radius_um = np.exp(log_radius)

    hat_functions = [np.interp(log_radius, log_nodes, unit) for unit in np.eye(len(log_nodes))]
    dv_dlnr = np.asarray(volumes) @ np.array(hat_functions)
    return radius_um, dv_dlnr * 0.75 * step / radius_um


def regime_spectra(
    regimes: pd.DataFrame,
    wavelength_nm: Array,
    given_indices: list[IndexTable | None],
) -> dict[str, Array]:
    """The quantities of `mie_optics`, by (regime, wavelength).

    In visible light they are anchored to the observations. Elsewhere they are plain Mie theory
    with the index that the user gave for the regime, or NaN without one.
    """
    visible = is_visible(wavelength_nm)
    spectra = {}
    for name, values in _anchored_optics(regimes, wavelength_nm[visible]).items():
        spectra[name] = np.full((len(regimes), len(wavelength_nm)), np.nan)
        spectra[name][:, visible] = values

    for row, table in enumerate(given_indices):
        if table is None:
            continue
        index = table.at(wavelength_nm)
        applies = ~visible & ~np.isnan(index)
        if not applies.any():
            continue
        plain = mie_optics(regimes[VOLUMES].iloc[[row]], [index[applies]], wavelength_nm[applies])
        for name, values in plain.items():
            spectra[name][row, applies] = values[0]
    return spectra


def _anchored_optics(regimes: pd.DataFrame, wavelength_nm: Array) -> dict[str, Array]:
    """Mie theory, corrected to pass through the observed means, since spheres are wrong for dust.

    The index and the corrections are interpolated between the four channels, and held beyond them.
    That is fair only in visible light.
    """
    volumes = regimes.reindex(columns=VOLUMES)
    real = channel_values(regimes, "real_index")
    imaginary = channel_values(regimes, "imaginary_index")
    if volumes.isna().any(axis=None) or np.isnan(real).any() or np.isnan(imaginary).any():
        remedy = "Cluster .all files, or add .siz and .rin."
        raise UserError(f"These regimes have no size distribution or no index. {remedy}")
    true_nm = channel_values(regimes, "wavelength")
    channels_nm = np.where(np.isnan(true_nm), WAVELENGTHS_NM, true_nm)

    def interpolated(at_channels: Array) -> Array:
        rows = zip(channels_nm, at_channels, strict=True)
        return np.array([np.interp(wavelength_nm, nodes, values) for nodes, values in rows])

    def correction(observed: Array, modelled: Array) -> Array:
        log_ratio = np.nan_to_num(np.log(observed / modelled))  # What was not observed gives 0.
        return np.exp(interpolated(log_ratio))

    log_imaginary = np.log(np.maximum(imaginary, _MIN_IMAGINARY_INDEX))
    index = interpolated(real) + 1j * np.exp(interpolated(log_imaginary))
    optics = mie_optics(volumes, index, wavelength_nm)
    modelled = mie_optics(volumes, real + 1j * imaginary, channels_nm)

    for name in ("aod", "asymmetry", "lidar_ratio"):
        optics[name] *= correction(channel_values(regimes, name), modelled[name])

    # The albedo is corrected through the odds of absorption, which keeps it between 0 and 1.
    observed_odds = _absorption_odds(channel_values(regimes, "ssa"))
    factor = correction(observed_odds, _absorption_odds(modelled["ssa"]))
    optics["ssa"] = 1 / (1 + factor * _absorption_odds(optics["ssa"]))
    return optics


def _absorption_odds(ssa: Array) -> Array:
    """Absorption over scattering."""
    return 1 / np.clip(ssa, _SSA_MARGIN, 1 - _SSA_MARGIN) - 1


def angstrom_exponent(short_aod: Array, long_aod: Array, short_nm: float, long_nm: float) -> Array:
    """The exponent of Ångström's (1929) law, AOD ∝ wavelength ** -exponent, from two AODs."""
    return np.log(short_aod / long_aod) / np.log(long_nm / short_nm)
