"""The values that a NetCDF file's own quality variables reject.

ARM (Data File Standards 1.3) says which bits or integers are "Bad" in numbered attributes. CF (section 3.5) lists
`flag_masks` or `flag_values` with `flag_meanings`, to which ARM's toolkit ACT adds `flag_assessments`. EBAS stores its
flags of three digits along a dimension of their own.
"""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from tyndall.kernels.arrays import Array, Indices, Mask
from tyndall.workflows.npf.io import ebas_conventions
from tyndall.workflows.npf.io.netcdf_variables import Distribution

_BAD_ASSESSMENTS = ("bad", "incorrect")
_BAD_MEANING = re.compile(
    r"(?<![a-z])(?<!no_)(?<!not_)(bad|fail|invalid|not_valid|reject|missing|error|erroneous|incorrect)", re.IGNORECASE
)
_NUMBERED_ASSESSMENT = re.compile(r"(qc_)?(?P<kind>bit|flag)_(?P<number>\d{1,9})_assessment")
_PLAIN_FLAG_NAMES = ("qc_flag", "qc", "flag", "quality_flag")
_MOST_BITS = 63


def companions(distribution: Distribution) -> list[xr.DataArray]:
    """The variables that its `ancillary_variables` lists, and those that are named as its quality."""
    name = str(distribution.values.name)
    names = [*_words(distribution.values.attrs.get("ancillary_variables")), f"qc_{name}", f"{name}_qc"]
    return [distribution.stored[name] for name in dict.fromkeys(names) if name in distribution.stored]


def _flags_of_the_file(distribution: Distribution) -> list[xr.DataArray]:
    """One plain `qc_flag` may stand for all the variables, with no `ancillary_variables` that points to it."""
    named = [distribution.stored[name] for name in _PLAIN_FLAG_NAMES if name in distribution.stored]
    return [flag for flag in named if "flag_meanings" in flag.attrs and set(flag.dims) <= set(distribution.values.dims)]


def rejected(distribution: Distribution, scans: slice, values: Array) -> Mask:
    """Which of the (scan, channel) `values` of those scans are bad, or outside the variable's valid range."""
    time, size = distribution.values.dims
    is_bad = _outside_valid_range(distribution.values, values)
    for companion in companions(distribution) + _flags_of_the_file(distribution):
        if companion.dtype.kind not in "fiu":
            continue
        quality = companion.variable.isel({time: scans}, missing_dims="ignore")
        others = [dimension for dimension in quality.dims if dimension not in (time, size)]
        shape = {time: len(values), size: values.shape[1]} | {other: quality.sizes[other] for other in others}
        # With the file's other dimensions as one last axis.
        stored = quality.set_dims(shape).to_numpy().reshape(*values.shape, -1)
        flags = np.nan_to_num(stored, posinf=0, neginf=0).astype(np.int64)
        if distribution.is_ebas and "qc" in str(companion.name):
            is_bad |= ebas_conventions.is_invalid(flags)
        else:
            is_bad |= _fails_arm_test(flags, companion.attrs, distribution.stored.attrs).any(axis=-1)
            is_bad |= (_has_bad_cf_flag(flags, companion.attrs) & ~np.isnan(stored)).any(axis=-1)
    return is_bad


def _words(attribute: object) -> list[str]:
    """The items of an attribute, which may be an array or one text."""
    if attribute is None:
        return []
    if isinstance(attribute, str):
        return re.findall(r"[^\s,\[\]']+", attribute)
    return [str(item) for item in np.atleast_1d(np.asarray(attribute))]


def _integers(attribute: object) -> list[int]:
    return [int(word.removesuffix(".0").rstrip("bLU")) for word in _words(attribute)]


def _outside_valid_range(variable: xr.DataArray, values: Array) -> Mask:
    """The limits are in the units in which the values are packed (CF, section 8.1)."""
    low, high = variable.attrs.get("valid_range", (-np.inf, np.inf))
    limits = np.array([variable.attrs.get("valid_min", low), variable.attrs.get("valid_max", high)], float)
    limits = limits * variable.encoding.get("scale_factor", 1) + variable.encoding.get("add_offset", 0)
    return (values < limits.min()) | (values > limits.max())


def _numbered_assessments(attributes: Mapping[Hashable, Any]) -> dict[tuple[str, int], str]:
    assessments = {}
    for key, assessment in attributes.items():
        match = _NUMBERED_ASSESSMENT.fullmatch(str(key))
        if match:
            assessments[match["kind"], int(match["number"])] = str(assessment).strip().lower()
    return assessments


def _fails_arm_test(flags: Indices, own: Mapping[Hashable, Any], of_file: Mapping[Hashable, Any]) -> Mask:
    """The file's assessments hold for a variable that describes no tests of its own."""
    assessments = _numbered_assessments(own)
    if not assessments and "flag_meanings" not in own:
        assessments = _numbered_assessments(of_file)
    fails = np.zeros(flags.shape, bool)
    for (kind, number), assessment in assessments.items():
        if assessment not in _BAD_ASSESSMENTS:
            continue
        if kind == "flag":
            fails |= flags == number
        elif 1 <= number <= _MOST_BITS:
            fails |= (flags & (1 << (number - 1))) != 0
    return fails


def _has_bad_cf_flag(flags: Indices, attributes: Mapping[Hashable, Any]) -> Mask:
    """Where there are no assessments, a flag is bad if its meaning says so, as "fail" or "bad_data" does."""
    masks = _integers(attributes.get("flag_masks"))
    codes = _integers(attributes.get("flag_values"))
    are_bad = [word.lower() in _BAD_ASSESSMENTS for word in _words(attributes.get("flag_assessments"))]
    if not are_bad:
        are_bad = [bool(_BAD_MEANING.search(word)) for word in _words(attributes.get("flag_meanings"))]
    if any(are_bad) and any(numbers and len(numbers) != len(are_bad) for numbers in (masks, codes)):
        raise ValueError("a quality variable has not as many flags as meanings")

    has_bad_flag = np.zeros(flags.shape, bool)
    for place in np.flatnonzero(are_bad):
        if masks and codes:
            has_bad_flag |= (flags & masks[place]) == codes[place]
        elif masks:
            has_bad_flag |= (flags & masks[place]) != 0
        elif codes:
            has_bad_flag |= flags == codes[place]
    return has_bad_flag
