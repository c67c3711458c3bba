"""Our name for each heading of an AERONET inversion file.

The patterns are in lower case. Of two alternatives, the first is Version 3's and the second
Version 2's.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

from tyndall.workflows.regimes.science.quantities import RADII_UM, VOLUMES, count_column

# The group is the wavelength in nm.
_SPECTRAL = {
    "sun_aod": r"aod_coincident_input\[(\d+)nm\]|aot_(\d+)",
    "aod": r"aod_extinction-total\[(\d+)nm\]|aotext(\d+)-t",
    "fine_aod": r"aod_extinction-fine\[(\d+)nm\]|aotext(\d+)-f",
    "absorption_aod": r"absorption_aod\[(\d+)nm\]|aotabsp(\d+)-t",
    "ssa": r"single_scattering_albedo\[(\d+)nm\]|ssa(\d+)-t",
    "asymmetry": r"asymmetry_factor-total\[(\d+)nm\]|asym(\d+)-t",
    "real_index": r"refractive_index-real_part\[(\d+)nm\]|refr\((\d+)\)",
    "imaginary_index": r"refractive_index-imaginary_part\[(\d+)nm\]|refi\((\d+)\)",
    "lidar_ratio": r"lidar_ratio\[(\d+)nm\]",
    "depolarisation": r"depolarization_ratio\[(\d+)nm\]",
}
_SCALAR = {
    "angstrom": r"extinction_angstrom_exponent_.*|870-440angstromparam\.\[aotext\]-total",
    "sun_angstrom": r"angstrom_exponent_\S*_from_coincident_input_aod|alpha440-870",
    "absorption_angstrom": r"absorption_angstrom_exponent_.*|870-440angstromparam\.\[aotabsp\](-total)?",
    "median_radius_fine": r"vmr-f|volmedianrad-f",
    "median_radius_coarse": r"vmr-c|volmedianrad-c",
    "effective_radius_fine": r"reff-f|effrad-f",
    "effective_radius_coarse": r"reff-c|effrad-c",
    "width_fine": r"std-f|stddev-f",
    "width_coarse": r"std-c|stddev-c",
    "latitude": r"latitude\(degrees\)",
    "longitude": r"longitude\(degrees\)",
    "coincident_aod": r"coincident_aod44\dnm|tau440\(measured\)",
    "retrieval_is_level2": r"if_retrieval_is_l2.*",
    "aod_is_level2": r"if_aod_is_l2|if_level2_aod",
}
_TEXT = {
    "site": r"(aeronet_)*site",
    "site_name": r"(aeronet_)*site_name",
    "date": r"date\(.*",
    "clock": r"time\(.*",
    "level": r"inversion_data_quality_level|level|data_type",
    "mode": r"phase_function_mode",
}
_COUNT = r"n\[(?P<heading>.+)\]"
_RADIUS = r"\d+[.,]\d+|15"  # A spreadsheet saves the last radius, 15.000000, as 15.
_RADIUS_TOLERANCE = 1e-4
_CACHED_HEADINGS = 2**14  # A network's thousand files repeat the same few hundred headings.


@lru_cache(maxsize=_CACHED_HEADINGS)
def numeric_column(heading: str) -> str | None:
    """The name of a column of numbers. A spectral one has its true wavelength, as in "ssa@443"."""
    heading = heading.lower()
    count = re.fullmatch(_COUNT, heading)
    if count is None:
        return _quantity_column(heading)
    averaged = _quantity_column(count["heading"])
    return count_column(averaged) if averaged else None


def _quantity_column(heading: str) -> str | None:
    if re.fullmatch(_RADIUS, heading):
        return _volume_column(float(heading.replace(",", ".")))
    for name, pattern in _SPECTRAL.items():
        match = re.fullmatch(pattern, heading)
        if match:
            [wavelength_nm] = [group for group in match.groups() if group]
            return f"{name}@{wavelength_nm}"
    return _first_match(_SCALAR, heading)


@lru_cache(maxsize=_CACHED_HEADINGS)
def text_column(heading: str) -> str | None:
    """The name of a column of text."""
    return _first_match(_TEXT, heading.lower())


def _volume_column(radius_um: float) -> str | None:
    mismatch = abs(radius_um / RADII_UM - 1)
    if mismatch.min() < _RADIUS_TOLERANCE:
        return VOLUMES[mismatch.argmin()]
    return None


def _first_match(patterns: Mapping[str, str], heading: str) -> str | None:
    for name, pattern in patterns.items():
        if re.fullmatch(pattern, heading):
            return name
    return None
