"""`regimes optics`: each regime's optics, at any wavelengths or over a model's bands."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from tyndall.core.errors import ResultWarning, UserError
from tyndall.io import write
from tyndall.io.indices import VISIBLE_NM, IndexTable, read_index_tables
from tyndall.kernels.arrays import Array, Mask
from tyndall.workflows.regimes.io.saved_regimes import Regimes, input_files, load_regimes
from tyndall.workflows.regimes.science.bands import NODES_PER_BAND, Bands, band_optics
from tyndall.workflows.regimes.science.optics import REFERENCE_NM
from tyndall.workflows.regimes.science.quantities import WAVELENGTHS_NM, channel_values

_SHORTEST_NM = 200.0
_LONGEST_NM = 50_000.0
_MAX_WAVELENGTHS = 2000
_MAX_BANDS = _MAX_WAVELENGTHS // NODES_PER_BAND
_ATTRIBUTES = {
    "relative_extinction": {"units": "1", "long_name": "extinction over that at 550 nm"},
    "extinction_per_volume": {"units": "um-1", "long_name": "optical depth over column volume"},
    "ssa": {"units": "1", "long_name": "single-scattering albedo"},
    "asymmetry": {"units": "1", "long_name": "asymmetry parameter"},
    "lidar_ratio": {"units": "sr", "long_name": "extinction over backscatter"},
    "ssa_std": {"units": "1", "long_name": "observed spread"},
    "asymmetry_std": {"units": "1", "long_name": "observed spread"},
    "index_assumed": {"long_name": "reaches outside 440-1020 nm, where no index is retrieved"},
    "index_source": {"long_name": "where the index comes from"},
}


def optics(
    regimes: Regimes,
    wavelength_nm: ArrayLike | None = None,
    *,
    bands_nm: Sequence[tuple[float, float]] | None = None,
    index: complex | str | Path | None = None,
    output: str | Path | None = None,
) -> xr.Dataset:
    """Each regime's extinction, albedo, asymmetry and lidar ratio, at wavelengths or over bands.

    These come from Mie (1908) theory on the regime's mean size distribution and index. From 350 to
    1,100 nm they are corrected to pass through AERONET's means at its four channels.

    Args:
        regimes: the table that `cluster` returns or writes, or a job's model folder.
        wavelength_nm: wavelengths from 200 to 50,000 nm. By default 550 nm and AERONET's four.
        bands_nm: (low, high) edges in nm, instead of wavelengths. A band is weighted by a black
            body: the sun, or the earth if it starts at 4,000 nm or beyond.
        index: for light outside 350-1,100 nm, where AERONET's does not hold. It is one n + ik, or
            a file with the columns `wavelength_nm`, `n`, `k` and perhaps `regime`.
        output: a .csv, .nc or .zarr file for the result.

    Returns:
        By `regime`, and by `wavelength_nm` or `band`: `relative_extinction` (over that at 550 nm),
        `extinction_per_volume` (1/µm), `ssa`, `asymmetry`, `lidar_ratio` (sr), the observed
        `ssa_std` and `asymmetry_std`, and `index_source`. `index_assumed` marks what reaches
        outside 440-1,020 nm. Where there is no index, the optics are NaN, with a warning.

    Example:
        >>> from tyndall.workflows import pipeline, regimes
        >>> _ = pipeline.init("regimes")  # Simulated retrievals, in aeronet/.
        >>> table = regimes.cluster("aeronet", 3, runs=0).regimes
        >>> spectra = regimes.optics(table, [550, 870])
        >>> spectra["ssa"].sel(wavelength_nm=550).values.round(2).tolist()
        [0.92, 0.89, 0.97]
    """
    table = load_regimes(regimes)
    given_indices = _given_indices(index, table.index)
    inputs = input_files(regimes)
    if isinstance(index, str | Path):
        inputs.append(Path(index))
    write.check_output(output, inputs=inputs)
    bands = _requested_bands(wavelength_nm, bands_nm)
    axis = "band" if bands_nm else "wavelength_nm"

    values = band_optics(table, bands, given_indices)
    for name in ("ssa", "asymmetry"):
        values[f"{name}_std"] = _observed_deviation(table, name, bands)
    has_index = ~np.isnan(values["extinction_per_volume"])
    source = np.where(bands.visible, "AERONET", f"given: {index}")

    dataset = xr.Dataset(
        {name: (("regime", axis), array) for name, array in values.items()},
        _coordinates(table["name"], bands, axis),
    )
    dataset["index_assumed"] = (axis, bands.beyond_channels)
    dataset["index_source"] = (("regime", axis), np.where(has_index, source, "none").astype(object))
    for name, attributes in _ATTRIBUTES.items():
        dataset[name].attrs = attributes

    _warn_of_the_index(bands, has_index)
    if output:
        _write(dataset, axis, Path(output))
    return dataset


def _given_indices(
    index: complex | str | Path | None,
    numbers: pd.Index,
) -> list[IndexTable | None]:
    """The user's index for each regime, or None where they gave none."""
    if index is None:
        return [None] * len(numbers)
    if isinstance(index, str | Path):
        tables = read_index_tables(Path(index))
        unknown = [number for number in tables if number is not None and number not in numbers]
        if unknown:
            known = f"the regimes are 1 to {len(numbers)}"
            raise UserError(f"{index} has an index for regime {min(unknown)}, but {known}.")
        for_every_regime = tables.get(None)
        return [tables.get(number, for_every_regime) for number in numbers]

    if not (np.isfinite(index) and index.real > 0 and index.imag >= 0):
        rule = "n + ik with n above 0 and k at least 0"
        raise UserError(f"The index is {index}, but it must be {rule}.")
    constant = IndexTable(np.array([_SHORTEST_NM, _LONGEST_NM]), np.full(2, index, complex))
    return [constant] * len(numbers)


def _requested_bands(
    wavelength_nm: ArrayLike | None,
    bands_nm: Sequence[tuple[float, float]] | None,
) -> Bands:
    if bands_nm:
        if wavelength_nm is not None:
            raise UserError("Give wavelengths or bands, not both.")
        edges_nm = np.sort(np.array(bands_nm, float), axis=1)
        _check_limits(edges_nm, _MAX_BANDS)
        return Bands.black_body(edges_nm)

    if wavelength_nm is None:
        wavelength_nm = sorted([*WAVELENGTHS_NM, REFERENCE_NM])
    points_nm = np.atleast_1d(np.asarray(wavelength_nm, float))
    _check_limits(points_nm, _MAX_WAVELENGTHS)
    return Bands.monochromatic(points_nm)


def _check_limits(wavelength_nm: Array, max_count: int) -> None:
    in_range = (wavelength_nm >= _SHORTEST_NM) & (wavelength_nm <= _LONGEST_NM)
    if not (in_range.all() and 0 < len(wavelength_nm) <= max_count):
        raise UserError(
            f"Give up to {_MAX_WAVELENGTHS:,} wavelengths or {_MAX_BANDS} bands, "
            f"from {_SHORTEST_NM:,g} to {_LONGEST_NM:,g} nm."
        )


def _observed_deviation(regimes: pd.DataFrame, name: str, bands: Bands) -> Array:
    """The standard deviation within each regime, at each band's mean wavelength."""
    mean_nm = bands.mean(bands.nodes_nm)
    at_channels = channel_values(regimes, name, "_std")
    interpolated = [np.interp(mean_nm, WAVELENGTHS_NM, row) for row in at_channels]
    return np.where(bands.beyond_channels, np.nan, interpolated)


def _coordinates(names: pd.Series, bands: Bands, axis: str) -> dict[str, xr.Variable]:
    coordinates = {
        "regime": xr.Variable("regime", names.index.to_numpy()),
        "name": xr.Variable("regime", names.to_numpy(object)),
    }
    low_nm, high_nm = bands.edges_nm.T
    if axis == "band":
        coordinates["band"] = xr.Variable(axis, np.arange(1, len(low_nm) + 1))
        coordinates["low_nm"] = xr.Variable(axis, low_nm)
        coordinates["high_nm"] = xr.Variable(axis, high_nm)
    else:
        coordinates["wavelength_nm"] = xr.Variable(axis, low_nm, {"units": "nm"})
    return coordinates


def _warn_of_the_index(bands: Bands, has_index: Mask) -> None:
    messages = []
    lacking_nm = bands.edges_nm[~has_index.all(axis=0)]
    if len(lacking_nm):
        first = "-".join(f"{edge:g}" for edge in np.unique(lacking_nm[0]))
        messages.append(
            f"There is no index, and so no number, for {len(lacking_nm)} of {len(bands.edges_nm)} "
            f"wavelengths or bands, first at {first} nm. AERONET's holds from {VISIBLE_NM[0]:g} "
            f"to {VISIBLE_NM[1]:,g} nm: give --index for the rest."
        )
    if np.any(bands.beyond_channels & bands.visible):
        held = "Outside 440-1020 nm the index is held at its last value, which is an assumption."
        messages.append(held)
    if messages:
        warnings.warn(" ".join(messages), ResultWarning, stacklevel=3)


def _write(dataset: xr.Dataset, axis: str, path: Path) -> None:
    """A CSV file gets a row for each regime and wavelength."""
    if path.suffix.lower() == ".csv":
        rows = dataset.to_dataframe(["regime", axis]).set_index("name", append=True)
        write.write_table(rows, path)
    else:
        write.write_dataset(dataset, path)
