"""Made-up inputs in the real layouts, with a planted relation: the example job's, and the tests'.

Plumes of dust, smoke and sulphate drift over a small grid, and the strongest one sets the aerosol's type.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from tyndall.workflows.regimes.commands.optics import mie_optics
from tyndall.workflows.regimes.io.aeronet import RADII_UM, WAVELENGTHS_NM
from tyndall.workflows.regimes.science.variables import ANGSTROM, AOD, MASSES, SCATTERING

SITES = {"Simulated_North": (42.4, -4.9), "Simulated_South": (37.2, -3.6), "Simulated_West": (38.6, -7.9)}
LAT, LON = np.arange(36, 44.1, 0.5), np.arange(-10, 3.2, 0.625)
# By type: the fine and coarse volumes, n, k, depolarisation, and the model's own albedo and Angstrom exponent.
_TYPES = np.array(
    [
        [0.02, 0.4, 1.46, 0.003, 0.29, 0.94, 0.2],
        [0.08, 0.03, 1.51, 0.018, 0.03, 0.87, 1.6],
        [0.1, 0.03, 1.41, 0.003, 0.04, 0.98, 1.4],
    ]
)
_MASS_PER_AOD = 1e-4 * np.array([[16, 0, 0, 0, 0], [0, 0.15, 1.2, 0, 0.05], [0, 0.02, 0.1, 0.2, 0.7]])


def write_merra2(
    folder: Path, day: pd.Timestamp, fields: dict[str, NDArray], lat: NDArray, lon: NDArray, stream: int = 400
) -> Path:
    """One day of (hour, lat, lon) fields, as MERRA-2 lays them out."""
    limits = {"valid_range": np.array([-1e15, 1e15], np.float32)}
    time = (
        "time",
        60 * np.arange(24, dtype=np.int32),
        {"units": f"minutes since {day:%Y-%m-%d} 00:30:00", "time_increment": 10000, **limits},
    )
    variables = {
        name: (("time", "lat", "lon"), np.float32(values), {"units": "kg m-2" if name in MASSES else "1"})
        for name, values in fields.items()
    }
    coordinates = {"time": time, "lat": np.where(lat == 0, -1.8e-13, lat), "lon": np.where(lon == 0, -5.9e-13, lon)}
    encoding = {
        name: {"_FillValue": 1e15, "zlib": True, "chunksizes": (1, min(91, len(lat)), min(144, len(lon)))}
        for name in fields
    }
    path = folder / f"MERRA2_{stream}.tavg1_2d_aer_Nx.{day:%Y%m%d}.SUB.nc"
    xr.Dataset(
        variables, coordinates, {"ShortName": "M2T1NXAER", "Comment": "Simulated by tyndall: not MERRA-2."}
    ).to_netcdf(path, encoding=encoding)
    return path


def write_aeronet(path: Path, site: str, times: pd.DatetimeIndex, kinds: NDArray, random: np.random.Generator) -> None:
    traits = _TYPES[kinds] * np.exp(random.normal(0, [0.25, 0.25, 0.012, 0.25, 0.12, 0, 0], (len(kinds), 7)))
    modes = np.exp(-0.5 * (np.log(RADII_UM / [[0.16], [2.2]]) / [[0.45], [0.62]]) ** 2) / [[1.13], [1.55]]
    volumes, index = traits[:, :2] @ modes, (traits[:, 2] + 1j * traits[:, 3])[:, None].repeat(4, axis=1)
    found = mie_optics(volumes, index, WAVELENGTHS_NM)
    spectral = {
        "AOD_Coincident_Input": found["aod"],
        "AOD_Extinction-Total": found["aod"],
        "Single_Scattering_Albedo": found["ssa"],
        "Refractive_Index-Real_Part": index.real,
        "Refractive_Index-Imaginary_Part": index.imag,
        "Asymmetry_Factor-Total": found["asymmetry"],
        "Lidar_Ratio": found["lidar_ratio"],
        "Depolarization_Ratio": traits[:, [4] * 4],
    }
    columns = {
        "AERONET_Site": site,
        "Date(dd:mm:yyyy)": times.strftime("%d:%m:%Y"),
        "Time(hh:mm:ss)": times.strftime("%H:%M:%S"),
        **{f"{name}[{nm}nm]": values[:, i] for name, values in spectral.items() for i, nm in enumerate(WAVELENGTHS_NM)},
        "Extinction_Angstrom_Exponent_440-870nm-Total": np.log(found["aod"][:, 0] / found["aod"][:, 2])
        / np.log(870 / 440),
        **{f"{radius:.6f}": volumes[:, i] for i, radius in enumerate(RADII_UM)},
        **dict(zip(("Latitude(Degrees)", "Longitude(Degrees)"), SITES[site], strict=True)),
        "Inversion_Data_Quality_Level": "lev20",
    }
    title = f"Simulated, in the layout of AERONET Version 3\n{site}\nAlmucantar Level 2.0 Inversion\nAll Points\n"
    path.write_text(title + pd.DataFrame(columns).to_csv(index=False, float_format="%.6f"))


def write_inputs(folder: Path, days: int = 30) -> None:
    """aeronet/ and merra2/."""
    random, hours = np.random.default_rng(0), pd.date_range("2021-07-01", periods=24 * days, freq="h")
    plumes = gaussian_filter(random.standard_normal((3, len(hours), len(LAT), len(LON))), (0, 10, 3, 3))
    eastward, northward = np.linspace(-0.6, 0.6, len(LON)), np.linspace(-0.6, 0.6, len(LAT))[:, None]
    aod = 0.13 * np.exp(
        0.8 * plumes / plumes.std() + np.stack(np.broadcast_arrays(-northward, -eastward, eastward))[:, None]
    )
    fields = dict(zip(MASSES, np.tensordot(_MASS_PER_AOD, aod, (0, 0)), strict=True)) | {AOD: aod.sum(axis=0)}
    fields |= {
        SCATTERING: np.tensordot(_TYPES[:, 5], aod, 1),
        ANGSTROM: np.tensordot(_TYPES[:, 6], aod, 1) / fields[AOD],
    }
    for name in ("aeronet", "merra2"):
        (folder / name).mkdir()
    for start in range(0, len(hours), 24):
        write_merra2(
            folder / "merra2",
            hours[start],
            {name: values[start : start + 24] for name, values in fields.items()},
            LAT,
            LON,
        )
    for site, (latitude, longitude) in SITES.items():
        here = aod[:, :, abs(LAT - latitude).argmin(), abs(LON - longitude).argmin()]
        seen = np.flatnonzero(
            (hours.hour >= 7) & (hours.hour < 18) & (here.sum(axis=0) > 0.3) & (random.random(len(hours)) < 0.6)
        )
        kinds = (here[:, seen] * random.lognormal(0, 0.2, (3, len(seen)))).argmax(axis=0)
        times = hours[seen] + pd.to_timedelta(random.integers(3600, size=len(seen)), "s")
        write_aeronet(folder / "aeronet" / f"{site}.all", site, times, kinds, random)
