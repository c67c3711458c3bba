"""Tables of light: sunlight, and the eye's response. tables/README.md gives their sources."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from tyndall.core.errors import UserError
from tyndall.io.columns import WAVELENGTH, by_wavelength, heading_of, stated_axis_unit, with_whole_headings
from tyndall.io.table import read_table
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.science.colour import Observer
from tyndall.workflows.coating.science.sunlight import Sun

STANDARD_SUNS = ("global", "direct")

_TABLES = Path(__file__).parent / "tables"
_NM_PER_UM = 1000.0
_IRRADIANCE = r"irrad|power|flux|w ?[/*·]? ?m"
_SUN_AXIS = rf"^(?!.*({_IRRADIANCE})).*?({WAVELENGTH})"
_PER_WAVELENGTH = r"(/ ?|per[ _]|2[ .*·_])([nuµμ]m|micron|å)|[nuµμ]m\^?[-⁻]"
_PER_ENERGY = r"(/ ?\(?|per[ _]|[2²][ .*·_])(m?ev|cm\^?[-⁻][1¹]|1/cm|[tg]?hz|wavenumber)|(ev|hz)\^?[-⁻][1¹]"
_PHOTONS = r"photon(?!.?energy)|mol\b|quant(a|um)"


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
    """A user's table of wavelength and irradiance. One per eV or wavenumber, or in photons, is converted."""
    table = with_whole_headings(read_table(path))
    columns = table.pick(wavelength=_SUN_AXIS, irradiance=_IRRADIANCE)
    axis_column, irradiance_column = columns
    table.require(table.numbers([irradiance_column])[:, 0] >= 0, "irradiance cannot be negative")
    wavelength_um, power = by_wavelength(table, columns)

    heading = heading_of(table, irradiance_column)
    if re.search("cumul|integrated", heading):
        raise UserError(f'{path} has "{heading}" above its numbers. Give the spectral irradiance itself.')
    unit = stated_axis_unit(table, axis_column)
    if re.search(_PER_ENERGY, heading):
        power = power / wavelength_um**2  # |dE / d wavelength|, to within a factor.
    elif unit and unit.is_reciprocal and not re.search(_PER_WAVELENGTH, heading):
        raise UserError(f'{path}: what is the irradiance per? Head it as in "W/m2/nm", "W/m2/eV" or "W/m2/cm-1".')
    if re.search(_PHOTONS, heading):
        power = power / wavelength_um  # A photon's energy, to within a factor.
    return Sun(path.name, wavelength_um, power)
