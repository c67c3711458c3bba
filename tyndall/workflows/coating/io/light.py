"""Tables of light: sunlight, and the eye's response. tables/README.md gives their sources."""

from functools import cache
from pathlib import Path

import numpy as np

from tyndall.io.columns import WAVELENGTH, by_wavelength
from tyndall.io.table import read_table
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.science.colour import Observer
from tyndall.workflows.coating.science.sunlight import Sun

STANDARD_SUNS = ("global", "direct")

_TABLES = Path(__file__).parent / "tables"
_NM_PER_UM = 1000.0
_IRRADIANCE = r"irrad|power|flux|w ?[/*·]? ?m"


def _shipped_columns(name: str) -> Array:
    return np.loadtxt(_TABLES / name, delimiter=",", skiprows=1, unpack=True)


@cache
def standard_sun(kind: str) -> Sun:
    """The "global" or "direct" reference spectrum of ASTM G173-03, which spans 0.28-4 um."""
    wavelength_nm, global_tilt, direct = _shipped_columns("astm_g173.csv")
    power = {"global": global_tilt, "direct": direct}
    return Sun(f"ASTM G173 {kind}", wavelength_nm / _NM_PER_UM, power[kind])


@cache
def standard_observer() -> Observer:
    """The CIE 1931 2 degree observer, under the illuminant D65."""
    wavelength_nm, *matching = _shipped_columns("cie_1931_observer.csv")
    daylight_nm, daylight = _shipped_columns("cie_d65.csv")
    return Observer(
        wavelength_um=wavelength_nm / _NM_PER_UM,
        matching=np.array(matching),
        illuminant=np.interp(wavelength_nm, daylight_nm, daylight),
    )


def read_sun(path: Path) -> Sun:
    """A user's table of wavelength and irradiance."""
    table = read_table(path)
    columns = table.pick(wavelength=WAVELENGTH, irradiance=_IRRADIANCE)
    _, irradiance_column = columns
    table.require(table.numbers([irradiance_column])[:, 0] >= 0, "irradiance cannot be negative")
    wavelength_um, irradiance = by_wavelength(table, columns)
    return Sun(path.name, wavelength_um, irradiance)
