"""The mean and the spread of exact results over random aggregates."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from tyndall.kernels.arrays import Array
from tyndall.workflows.soot.science.exact import Results

_UNITS = {
    "c_abs_nm2": "nm2",
    "c_sca_nm2": "nm2",
    "mac_m2_per_g": "m2 g-1",
    "mac_coating_m2_per_g": "m2 g-1",
}
_WORST_CASE = ("order", "error")
_WITHOUT_SPREAD = (*_WORST_CASE, "soot_", "shell_", "mie_", "rdg_")  # By the start of the name.

# In random orientation, ten elements of the scattering matrix are independent.
_ELEMENTS = ((1, 1), (1, 2), (1, 3), (1, 4), (2, 2), (2, 3), (2, 4), (3, 3), (3, 4), (4, 4))


def summarise(
    solutions: list[Results],
    wavelength_nm: Array,
    angles_deg: ArrayLike | None,
) -> xr.Dataset:
    """Each result's mean by wavelength, with its deviation as `_std` and its values as `_each`.

    `solutions` has every wavelength of the first realisation, then of the second, and so on.
    """
    results = _by_realisation(solutions, len(wavelength_nm))
    matrices = results.pop("matrix", None)
    means = {}
    spreads = {}
    for name, values in results.items():
        units = {"units": _UNITS.get(name, "1")}
        if name in _WORST_CASE:
            means[name] = xr.Variable("wavelength_nm", values.max(axis=0), units)
        else:
            means[name] = xr.Variable("wavelength_nm", values.mean(axis=0), units)
        if not name.startswith(_WITHOUT_SPREAD):
            spreads[f"{name}_std"] = xr.Variable("wavelength_nm", _deviation(values), units)
            spreads[f"{name}_each"] = xr.Variable(("realisation", "wavelength_nm"), values, units)

    wavelengths = xr.Variable("wavelength_nm", wavelength_nm, {"units": "nm"})
    dataset = xr.Dataset(coords={"wavelength_nm": wavelengths}).assign(means | spreads)
    if matrices is None or angles_deg is None:
        return dataset
    angles = xr.Variable("angle_deg", np.ravel(angles_deg).astype(float), {"units": "degree"})
    return dataset.assign_coords(angle_deg=angles).assign(_mean_matrix(matrices, results["q_sca"]))


def _by_realisation(solutions: list[Results], wavelengths: int) -> dict[str, Array]:
    """Each result as an array that starts with the axes (realisation, wavelength)."""
    results = {}
    for name in solutions[0]:
        values = np.array([solution[name] for solution in solutions])
        results[name] = values.reshape(-1, wavelengths, *values.shape[1:])
    return results


def _deviation(values: Array) -> Array:
    """The sample standard deviation over realisations. One realisation has none."""
    if len(values) == 1:
        return np.full(values.shape[1], np.nan)
    return values.std(axis=0, ddof=1)


def _mean_matrix(matrices: Array, q_sca: Array) -> dict[str, xr.Variable]:
    """The ensemble's matrix elements. Each aggregate counts by how much it scatters."""
    weights = q_sca / q_sca.sum(axis=0)
    mean = (matrices * weights[..., None, None, None]).sum(axis=0)
    dimensions = ("wavelength_nm", "angle_deg")
    return {
        f"s{row}{column}": xr.Variable(dimensions, mean[..., row - 1, column - 1], {"units": "1"})
        for row, column in _ELEMENTS
    }
