"""The columns of a table of AERONET retrievals, with their units."""

import numpy as np
import pandas as pd

from tyndall.kernels.arrays import Array

WAVELENGTHS_NM = (440, 675, 870, 1020)
"""The nominal channels of the inversion."""

RADII_UM = np.geomspace(0.05, 15.0, 22)
VOLUMES = [f"volume_{radius:.3f}" for radius in RADII_UM]
"""The columns of the size distribution: dV/dln r at each of `RADII_UM`."""

SPECTRAL = {
    "sun_aod": "1",
    "aod": "1",
    "fine_aod": "1",
    "absorption_aod": "1",
    "ssa": "1",
    "asymmetry": "1",
    "real_index": "1",
    "imaginary_index": "1",
    "lidar_ratio": "sr",
    "depolarisation": "1",
}
"""Quantities with a column for each channel. All are retrieved but the measured `sun_aod`."""

EXPONENTS = ["angstrom", "sun_angstrom", "absorption_angstrom"]

MODES = {
    "median_radius_fine": "um",
    "median_radius_coarse": "um",
    "effective_radius_fine": "um",
    "effective_radius_coarse": "um",
    "width_fine": "1",
    "width_coarse": "1",
}


def channel_columns(quantity: str) -> list[str]:
    """The four columns of a spectral quantity, from `ssa_440` to `ssa_1020` for example."""
    return [f"{quantity}_{nm}" for nm in WAVELENGTHS_NM]


TRUE_WAVELENGTHS = channel_columns("wavelength")
"""`wavelength_440` is the true wavelength of the channel that stands for 440 nm, and so on."""

QUANTITIES = {
    **{column: unit for name, unit in SPECTRAL.items() for column in channel_columns(name)},
    **dict.fromkeys(TRUE_WAVELENGTHS, "nm"),
    **dict.fromkeys(EXPONENTS, "1"),
    **MODES,
    "latitude": "degrees_north",
    "longitude": "degrees_east",
    "coincident_aod": "1",
    "retrieval_is_level2": "1",
    "aod_is_level2": "1",
    **dict.fromkeys(VOLUMES, "um3 um-2"),
    "level": "1",
}
"""The numeric columns that every table has, with their units."""

PROPERTIES = [
    *(column for name in SPECTRAL for column in channel_columns(name)),
    *EXPONENTS,
    *MODES,
    *VOLUMES,
]
"""The columns that describe the aerosol."""


def count_column(column: str) -> str:
    """The column that says how many retrievals a daily mean is of, as `n_ssa_440` for `ssa_440`."""
    return f"n_{column}"


COUNTS = [count_column(column) for column in PROPERTIES]
"""AERONET's N[...] columns, which only daily means have."""


def channel_values(table: pd.DataFrame, quantity: str, suffix: str = "") -> Array:
    """A spectral quantity by (row, channel), which is NaN where the table lacks it.

    With the suffix "_std", a table of regimes gives the standard deviations.
    """
    columns = [column + suffix for column in channel_columns(quantity)]
    return table.reindex(columns=columns).to_numpy(float)
