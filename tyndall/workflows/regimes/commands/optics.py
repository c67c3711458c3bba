"""`regimes optics`: Mie theory on a size distribution and index, anchored to what AERONET observed."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from tyndall.core.errors import ResultWarning, UserError
from tyndall.io import write
from tyndall.io.indices import VISIBLE_NM, IndexTable, is_visible, read_index_tables
from tyndall.kernels import mie
from tyndall.workflows.regimes.io.aeronet import RADII_UM, VOLUMES, WAVELENGTHS_NM
from tyndall.workflows.regimes.science.catalogue import Regimes, input_files, load_regimes

REFERENCE_NM = 550.0
_LIMITS_NM, _MAX_POINTS = (200.0, 50_000.0), 2000
_STEPS = 20  # Summing on the 22 radii alone would put the lidar ratio off by up to a quarter.
_BAND_NODES = 16
_SUN_K, _EARTH_K, _THERMAL_NM = 5778.0, 288.0, 4000.0
_OUTPUTS = {
    "relative_extinction": ("1", "extinction over that at 550 nm"),
    "extinction_per_volume": ("um-1", "optical depth over column volume"),
    "ssa": ("1", "single-scattering albedo"),
    "asymmetry": ("1", "asymmetry parameter"),
    "lidar_ratio": ("sr", "extinction over backscatter"),
}


def mie_optics(volumes: ArrayLike, index: ArrayLike, wavelength_nm: ArrayLike) -> dict[str, NDArray]:
    """`aod`, `ssa`, `asymmetry` and `lidar_ratio` of spheres, by (case, wavelength).

    `volumes` is (case, 22): dV/dln r at AERONET's radii. `index` is (case, wavelength), and n + ik.
    """
    nodes = np.log(RADII_UM)
    width = (nodes[1] - nodes[0]) / _STEPS
    log_radius = nodes[0] + width * (np.arange(_STEPS * (len(nodes) - 1)) + 0.5)
    spread = np.array([np.interp(log_radius, nodes, unit) for unit in np.eye(len(nodes))])
    area = (np.asarray(volumes) @ spread * 0.75 * width / np.exp(log_radius))[:, None]
    found = mie.sphere(
        np.asarray(index)[..., None], 2e3 * np.pi * np.exp(log_radius) / np.asarray(wavelength_nm)[..., None]
    )
    aod, scattered = (area * found.q_ext).sum(axis=2), (area * found.q_sca).sum(axis=2)
    return {
        "aod": aod,
        "ssa": scattered / aod,
        "asymmetry": (area * found.q_sca * found.g).sum(axis=2) / scattered,
        "lidar_ratio": 4 * np.pi * aod / (area * found.q_back).sum(axis=2),
    }


def observed(regimes: pd.DataFrame, name: str, end: str = "") -> NDArray[np.float64]:
    """(regime, channel) values, which are NaN where the table lacks them."""
    return regimes.reindex(columns=[f"{name}_{nm}{end}" for nm in WAVELENGTHS_NM]).to_numpy(float)


def anchored(regimes: pd.DataFrame, wavelength_nm: NDArray) -> dict[str, NDArray]:
    """Mie theory, corrected so that it passes through the observed means. Spheres alone would be wrong for dust.

    Between the four channels the index and the corrections are interpolated, and beyond them they are held.
    That is fair only within `VISIBLE_NM`.
    """
    volumes = regimes.reindex(columns=VOLUMES)
    real = observed(regimes, "real_index")
    imaginary = observed(regimes, "imaginary_index")
    if volumes.isna().any(axis=None) or np.isnan(real + imaginary).any():
        raise UserError(
            "These regimes have no size distribution or no index. Cluster .all files, or add .siz and .rin."
        )
    channels = np.where(np.isnan(true := observed(regimes, "wavelength")), WAVELENGTHS_NM, true)

    def between(values: NDArray) -> NDArray:
        return np.array([np.interp(wavelength_nm, *pair) for pair in zip(channels, values, strict=True)])

    log_k = np.log(np.maximum(imaginary, 1e-8))
    at_channels = mie_optics(volumes, real + 1j * imaginary, channels)
    found = mie_optics(volumes, between(real) + 1j * np.exp(between(log_k)), wavelength_nm)
    for name, values in found.items():
        # The albedo is corrected through the odds of absorption, which keeps it between 0 and 1.
        level = (lambda ssa: 1 / np.clip(ssa, 1e-9, 1 - 1e-9) - 1) if name == "ssa" else np.asarray
        factor = np.exp(between(np.nan_to_num(np.log(level(observed(regimes, name)) / level(at_channels[name])))))
        found[name] = 1 / (1 + level(values) * factor) if name == "ssa" else values * factor
    return found


def _own_indices(index: complex | str | Path | None, regimes: pd.Index) -> list[IndexTable | None]:
    """The user's index for each regime, or None where they gave none."""
    if index is None:
        return [None] * len(regimes)
    if not isinstance(index, str | Path):
        if not (np.isfinite(index) and index.real > 0 and index.imag >= 0):
            raise UserError(f"The index is {index}, but it must be n + ik with n above 0 and k at least 0.")
        return [IndexTable(np.array(_LIMITS_NM), np.full(2, index, complex))] * len(regimes)
    tables = read_index_tables(Path(index))
    if unknown := sorted(key for key in tables if key is not None and key not in regimes):
        raise UserError(f"{index} has an index for regime {unknown[0]}, but the regimes are 1 to {len(regimes)}.")
    return [tables.get(regime, tables.get(None)) for regime in regimes]


def _spectra(regimes: pd.DataFrame, wavelength_nm: NDArray, own: list[IndexTable | None]) -> dict[str, NDArray]:
    """`anchored` in visible light. Elsewhere, plain Mie theory with the user's index, or NaN without one."""
    visible = is_visible(wavelength_nm)
    found = {}
    for name, values in anchored(regimes, wavelength_nm[visible]).items():
        found[name] = np.full((len(regimes), len(wavelength_nm)), np.nan)
        found[name][:, visible] = values
    for row, table in enumerate(own):
        if table is None:
            continue
        index = table.at(wavelength_nm)
        given = ~visible & ~np.isnan(index)
        if given.any():
            for name, values in mie_optics(regimes[VOLUMES].iloc[[row]], [index[given]], wavelength_nm[given]).items():
                found[name][row, given] = values[0]
    return found


def _has_index(edges_nm: NDArray, own: IndexTable | None) -> NDArray[np.bool_]:
    """Whether each band has an index at both ends. Its nodes stop short of them, and so cannot tell."""
    known = is_visible(edges_nm)
    if own is not None:
        known |= ~np.isnan(own.at(edges_nm))
    return np.all(known, axis=1)


def _sampling(edges_nm: NDArray) -> tuple[NDArray, NDArray]:
    """(band, node) wavelengths, and weights by a black body: the sun, or the earth for bands that lie past 4 um."""
    nodes, weights = np.polynomial.legendre.leggauss(_BAND_NODES)
    low, high = np.log(edges_nm).T[..., None]
    wavelength = np.exp(low + (high - low) * (nodes + 1) / 2)
    weights = (
        weights
        / wavelength**4
        / np.expm1(1.4388e7 / wavelength / np.where(low < np.log(_THERMAL_NM), _SUN_K, _EARTH_K))
    )
    return wavelength, weights / weights.sum(axis=1, keepdims=True)


def optics(
    regimes: Regimes,
    wavelength_nm: ArrayLike | None = None,
    *,
    bands_nm: Sequence[tuple[float, float]] | None = None,
    index: complex | str | Path | None = None,
    output: str | Path | None = None,
) -> xr.Dataset:
    """Each regime's optics at wavelengths, by default 550 nm and AERONET's four, or averaged over (low, high) bands.

    Args:
        regimes: the output of `cluster`, or a job's model folder.
        index: for light outside 350-1,100 nm, where AERONET's does not hold: one n + ik, or a file with the columns
            `wavelength_nm`, `n`, `k` and perhaps `regime`. Where there is no index, the optics are NaN.
    """
    table = load_regimes(regimes)
    own = _own_indices(index, table.index)
    inputs = input_files(regimes)
    if isinstance(index, str | Path):
        inputs.append(Path(index))
    write.check_output(output, inputs=inputs)
    if bands_nm and wavelength_nm is not None:
        raise UserError("Give wavelengths or bands, not both.")
    points = np.atleast_1d(
        np.asarray(sorted([*WAVELENGTHS_NM, REFERENCE_NM]) if wavelength_nm is None else wavelength_nm, float)
    )
    edges = np.sort(np.array(bands_nm, float), axis=1) if bands_nm else np.column_stack([points, points])
    nodes = len(edges) * (_BAND_NODES if bands_nm else 1)
    if not ((edges >= _LIMITS_NM[0]) & (edges <= _LIMITS_NM[1])).all() or not 0 < nodes <= _MAX_POINTS:
        raise UserError(
            f"Give up to {_MAX_POINTS:,} wavelengths or {_MAX_POINTS // _BAND_NODES} bands, from 200 to 50,000 nm."
        )
    wavelength, weights = _sampling(edges) if bands_nm else (edges[:, :1], np.ones((len(edges), 1)))
    found = _spectra(table, np.append(wavelength, REFERENCE_NM), own)
    aod, ssa, g, lidar = (values[:, :-1].reshape(len(table), *wavelength.shape) for values in found.values())
    extinction, scattering = (weights * aod).sum(axis=2), (weights * aod * ssa).sum(axis=2)
    values = (
        extinction / found["aod"][:, -1:],
        extinction / np.trapezoid(table[VOLUMES], np.log(RADII_UM))[:, None],
        scattering / extinction,
        (weights * aod * ssa * g).sum(axis=2) / scattering,
        extinction / (weights * aod / lidar).sum(axis=2),
    )
    known = np.array([_has_index(edges, each) for each in own]) & ~np.isnan(extinction)
    axis = "band" if bands_nm else "wavelength_nm"
    assumed = ((edges < WAVELENGTHS_NM[0]) | (edges > WAVELENGTHS_NM[-1])).any(axis=1)
    variables: dict = {
        name: (("regime", axis), np.where(known, value, np.nan), {"units": unit, "long_name": meaning})
        for (name, (unit, meaning)), value in zip(_OUTPUTS.items(), values, strict=True)
    }
    for name in ("ssa", "asymmetry"):
        spread = [
            np.interp((weights * wavelength).sum(axis=1), WAVELENGTHS_NM, row) for row in observed(table, name, "_std")
        ]
        variables[f"{name}_std"] = (
            ("regime", axis),
            np.where(assumed, np.nan, spread),
            {"units": "1", "long_name": "observed spread"},
        )
    variables["index_assumed"] = (
        axis,
        assumed,
        {"long_name": "reaches outside 440-1020 nm, where no index is retrieved"},
    )
    coordinates: dict = {"regime": table.index.to_numpy(), "name": ("regime", table["name"].to_numpy(object))}
    if bands_nm:
        coordinates |= {
            "band": np.arange(1, len(edges) + 1),
            "low_nm": ("band", edges[:, 0]),
            "high_nm": ("band", edges[:, 1]),
        }
    else:
        coordinates["wavelength_nm"] = "wavelength_nm", points, {"units": "nm"}
    beyond = ~is_visible(edges).all(axis=1)
    source = np.select([~known, beyond], ["none", f"given: {index}"], "AERONET").astype(object)
    variables["index_source"] = ("regime", axis), source, {"long_name": "where the index comes from"}
    dataset = xr.Dataset(variables, coordinates)
    _warn(edges, known, held=bool(np.any(assumed & ~beyond)))
    if output and Path(output).suffix.lower() == ".csv":
        write.write_table(dataset.to_dataframe(["regime", axis]).set_index("name", append=True), output)
    elif output:
        write.write_dataset(dataset, output)
    return dataset


def _warn(edges_nm: NDArray, known: NDArray, held: bool) -> None:
    messages = []
    if not known.all():
        lacking = edges_nm[~known.all(axis=0)]
        first = "-".join(f"{edge:g}" for edge in np.unique(lacking[0]))
        messages.append(
            f"There is no index, and so no number, for {len(lacking)} of {len(edges_nm)} wavelengths or bands, "
            f"first at {first} nm. AERONET's holds from {VISIBLE_NM[0]:g} to {VISIBLE_NM[1]:,g} nm: "
            "give --index for the rest."
        )
    if held:
        messages.append("Outside 440-1020 nm the index is held at its last value, which is an assumption.")
    if messages:
        warnings.warn(" ".join(messages), ResultWarning, stacklevel=3)
