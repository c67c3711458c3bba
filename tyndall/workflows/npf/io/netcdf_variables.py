"""Which of a NetCDF file's variables are its size distribution, its times and its diameters."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from tyndall.core.errors import UserError, suggestion
from tyndall.workflows.npf.io import ebas_conventions, metadata
from tyndall.workflows.npf.science.settings import NM_PER_UNIT, ReadSettings

_PREFERRED_NAMES = ("merged_dn_dlogdp", "smps_dn_dlogdp", "dn_dlogdp", "dndlogdp")
_DESCRIBING_ATTRIBUTES = ("long_name", "standard_name", "description")
_MOST_LAYERS = 50

_SIZE_NAME = re.compile(r"diam|^(d_)?d[pm]?(_|$)|size|radius|mid_?point", re.IGNORECASE)
_NOT_A_MIDPOINT = re.compile(r"bound|bnd|edge|lower|upper|min(?!al)|max|width|log|delta|distribution", re.IGNORECASE)
_NOT_A_DISTRIBUTION = re.compile(r"^(qc_|diam|meta_)|_qc$|flag|metadata", re.IGNORECASE)
_OTHER_STATISTIC = re.compile(r"_(p(er|re)c\d+|std(dev)?|sd|median|min|max|unc\w*|err(or)?)(_|$)", re.IGNORECASE)
_UNIT_IN_A_NAME = re.compile(rf"(?:_|\bin |[(\[])({metadata.LENGTH_UNIT}|m)(?:[)\]]|$)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Distribution:
    """A variable by time and size.

    Attributes:
        name: by which users choose it. One layer of a variable with a third dimension is "variable/layer".
        stored: the file, at that layer.
        values: by (time, size).
    """

    name: str
    stored: xr.Dataset
    values: xr.DataArray

    @property
    def description(self) -> str:
        """Its name, and the attributes that say what it is, a line each."""
        return f"{self.name}\n{described(self.values)}"

    @property
    def is_ebas(self) -> bool:
        """Whether it is named as EBAS names its size distributions."""
        return self.name.removeprefix("v_").startswith(ebas_conventions.COMPONENT)

    @property
    def quantity(self) -> metadata.Quantity:
        """What its own attributes say that it is."""
        attributes = self.values.attrs
        unit = str(attributes.get("units", attributes.get("unit", "")))
        return metadata.quantity_of(unit, self.description, str(attributes.get("comment", "")))


def described(variable: xr.DataArray) -> str:
    """The attributes that say what a variable is, a line each."""
    return "\n".join(str(variable.attrs.get(key, "")) for key in _DESCRIBING_ATTRIBUTES)


def find_distribution(stored: xr.Dataset, settings: ReadSettings, path: Path) -> Distribution:
    """The one that the settings name. Or else, of the mean number distributions, one with a known name, or the only."""
    candidates = {candidate.name: candidate for candidate in _candidates(stored)}
    if not candidates:
        raise UserError(
            f'{path} has no variable by time and diameter. Its times need a unit such as "seconds since 2024-01-01", '
            "and its sizes a name such as diameter."
        )
    if settings.variable is not None:
        return _named(candidates, settings.variable, path)

    means = {name.lower(): candidate for name, candidate in candidates.items() if _is_mean_number(candidate)}
    for name in _PREFERRED_NAMES:
        if name in means:
            return means[name]
    if len(means) == 1:
        return next(iter(means.values()))
    listed = ", ".join(candidates)[:400]
    if not means:
        raise UserError(f"{path} holds no mean number distribution, but {listed}. {metadata.VARIABLE_REMEDY}")
    raise UserError(f"{path} has several variables by time and diameter: {listed}. {metadata.VARIABLE_REMEDY}")


def find_time(distribution: Distribution, settings: ReadSettings, path: Path) -> xr.DataArray:
    """The times of the scans, still as numbers: those that the settings name, the coordinate, or the only ones."""
    dimension = distribution.values.dims[0]
    times = _times_along(distribution.stored, dimension)
    name = settings.time_column or str(dimension)
    if name in times:
        return times[name]
    if settings.time_column is None and len(times) == 1:
        return next(iter(times.values()))
    listed = ", ".join(times)[:200]
    raise UserError(f"{path} has the times {listed}. Choose one with --time-column (in a job, database.time_column).")


def find_sizes(distribution: Distribution, path: Path) -> tuple[xr.DataArray | None, xr.DataArray | None]:
    """The nominal sizes of the channels, and each scan's own sizes. A file has one or both."""
    time, size = distribution.values.dims
    nominal = _sizes_along(distribution.stored, {size})
    own = _sizes_along(distribution.stored, {time, size})
    if size in nominal:
        nominal = {size: nominal[size]}
    if len(nominal) > 1 or (len(own) > 1 and not nominal):
        names = ", ".join(map(str, nominal or own))[:200]
        raise UserError(f"{path} has several sizes for its channels: {names}. Make one of them the coordinate {size}.")
    of_each_scan = None
    if len(own) == 1:
        of_each_scan = next(iter(own.values())).transpose(time, size)
    return next(iter(nominal.values()), None), of_each_scan


def nm_per_unit(sizes: xr.DataArray, unstated: float | None, settings: ReadSettings, path: Path) -> float:
    """The diameter in nm for a stored size of 1. `unstated` is the unit that the file's convention gives, if any."""
    text = f"{sizes.name}\n{described(sizes)}"
    unit = str(sizes.attrs.get("units", sizes.attrs.get("unit", ""))).strip()
    in_a_name = _UNIT_IN_A_NAME.search(text)
    if not unit and in_a_name:
        unit = in_a_name[1]

    length_nm = metadata.nm_per(unit) if unit else unstated
    if length_nm is None and unit:
        raise UserError(f'{path}: {sizes.name} is in "{unit[:40]}". It must be in nm, um or m.')
    if length_nm is None:
        if settings.size_unit is None:
            raise UserError(f"{path} does not say which unit {sizes.name} is in. {metadata.SIZE_UNIT_REMEDY}")
        length_nm = NM_PER_UNIT[settings.size_unit]
    is_radius = "radius" in text.lower() and "diam" not in text.lower()
    return 2 * length_nm if is_radius else length_nm


def _is_numeric(variable: xr.Variable | xr.DataArray) -> bool:
    return variable.dtype.kind in "fiu"


def _times_along(stored: xr.Dataset, dimension: Hashable) -> dict[str, xr.DataArray]:
    times = {}
    for name, variable in stored.variables.items():
        if variable.dims == (dimension,) and _is_numeric(variable) and " since " in str(variable.attrs.get("units")):
            times[str(name)] = stored[name]
    return times


def _sizes_along(stored: xr.Dataset, dimensions: set[Hashable]) -> dict[Hashable, xr.DataArray]:
    """The variables that are named as midpoints. A coordinate named "bin" may only count them, and needs a unit."""
    sizes = {}
    for name, variable in stored.variables.items():
        if set(variable.dims) != dimensions or not _is_numeric(variable) or _NOT_A_MIDPOINT.search(str(name)):
            continue
        unit = str(variable.attrs.get("units", ""))
        has_length_unit = metadata.nm_per(unit) is not None
        is_named_size = bool(_SIZE_NAME.search(str(name)))
        if len(dimensions) > 1:
            is_size = is_named_size and (has_length_unit or (not unit and str(name).startswith("diam")))
        elif is_named_size:
            is_size = has_length_unit or not _counts_channels(variable)
        else:
            is_size = has_length_unit and bool(
                re.search("bin|diam|channel", f"{name} {described(stored[name])}".lower())
            )
        if is_size:
            sizes[name] = stored[name]
    return sizes


def _counts_channels(variable: xr.Variable) -> bool:
    numbers = variable.to_numpy().tolist()
    return numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))


def _candidates(stored: xr.Dataset) -> Iterator[Distribution]:
    time_dimensions = {dimension for dimension in stored.dims if _times_along(stored, dimension)}
    for name, variable in stored.data_vars.items():
        times = [dimension for dimension in variable.dims if dimension in time_dimensions]
        is_length = metadata.nm_per(str(variable.attrs.get("units", ""))) is not None
        if not times or is_length or not _is_numeric(variable) or _NOT_A_DISTRIBUTION.search(str(name)):
            continue
        time = max(times, key=stored.sizes.__getitem__)
        for size in variable.dims:
            if size not in times and (_sizes_along(stored, {size}) or _sizes_along(stored, {time, size})):
                yield from _layers(stored, name, time, size)
                break


def _layers(stored: xr.Dataset, name: Hashable, time: Hashable, size: Hashable) -> Iterator[Distribution]:
    """The variable, or each of its layers if it has a third dimension, such as the four modes of a NAIS."""
    others = [dimension for dimension in stored[name].dims if dimension not in (time, size)]
    stored = stored.isel({dimension: 0 for dimension in others if stored.sizes[dimension] == 1})
    others = [dimension for dimension in others if dimension in stored.dims]
    if not others:
        yield Distribution(str(name), stored, stored[name].transpose(time, size))
    elif len(others) == 1:
        for place, label in enumerate(stored[others[0]][:_MOST_LAYERS].to_numpy().astype(str)):
            layer = stored.isel({others[0]: place})
            yield Distribution(f"{name}/{label.strip()}", layer, layer[name].transpose(time, size))


def _is_mean_number(candidate: Distribution) -> bool:
    attributes = candidate.stored.attrs | candidate.values.attrs
    statistic = ebas_conventions.statistic(ebas_conventions.tags_of(attributes.items()))
    if candidate.is_ebas and statistic != ebas_conventions.MEAN and "_amean" not in candidate.name:
        return False
    return candidate.quantity.is_number and not _OTHER_STATISTIC.search(candidate.name)


def _named(candidates: dict[str, Distribution], wanted: str, path: Path) -> Distribution:
    """By its whole name, or by that of its variable or its layer if that leaves no doubt."""
    if wanted in candidates:
        return candidates[wanted]
    fitting = [name for name in candidates if wanted.casefold() in (name.casefold(), *name.casefold().split("/"))]
    if len(fitting) == 1:
        return candidates[fitting[0]]
    if fitting:
        raise UserError(f'{path}: "{wanted}" may be {", ".join(fitting)[:400]}. {metadata.VARIABLE_REMEDY}')
    raise UserError(f'{path} has no variable "{wanted}" by time and diameter. {suggestion(wanted, candidates)}')
