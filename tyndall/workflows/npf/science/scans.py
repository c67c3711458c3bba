"""Scans as an instrument gives them, and on the one size grid that the rest of the workflow uses."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from tyndall.core.errors import UserError
from tyndall.io.config import Settings
from tyndall.io.dates import DateOrder
from tyndall.kernels import aerosol

PER_DECADE = 20
DIAMETERS_NM = np.logspace(0, 3, 3 * PER_DECADE + 1)
EDGES = aerosol.log_edges(DIAMETERS_NM)
SINKS = ("condensation_sink_per_s", "coagulation_sink_3nm_per_s", "coagulation_sink_10nm_per_s")
DATE_REMEDY = "Give --date-order day-first or --date-order month-first (in a job, database.date_order)."
_FILL = -99.0
_MAX_CHANNELS = 2000


class ReadSettings(Settings):
    """Options of `classify`, and keys of the job's `[database]`."""

    date_order: DateOrder | None = None
    utc_offset_h: float | None = Field(None, ge=-14, le=14)
    values: Literal["dndlogdp", "per-channel"] | None = None
    keep_flagged: bool = False
    temperature_k: float = Field(293.15, ge=150, le=350)
    pressure_pa: float = Field(101_325.0, ge=5000, le=150_000)

    @property
    def air(self) -> aerosol.Air:
        return aerosol.Air(self.temperature_k, self.pressure_pa)


@dataclass(frozen=True)
class Scans:
    """Scans that share their channels. `edges` are log10 nm, and `dndlogdp` is NaN where nothing was measured.

    `utc` says that the file's times are known to be UTC. Unless `scaled`, the file does not say that its values are
    dN/dlogDp, so only their shape can be trusted.
    """

    time: NDArray[np.datetime64]
    diameter_nm: NDArray[np.float64]
    edges: NDArray[np.float64]
    dndlogdp: NDArray[np.float64]
    flagged: NDArray[np.bool_]
    utc: bool = False
    longitude: float = np.nan
    scaled: bool = True


def scans_of(
    path: Path, time: ArrayLike, diameter_nm: ArrayLike, values: ArrayLike, flagged: ArrayLike = False
) -> Scans:
    """With the channels in order. Fill values and all-zero scans become NaN, but single zeros are real."""
    order = np.argsort(diameter := np.asarray(diameter_nm, float))
    diameter, values = diameter[order], np.asarray(values, float)[:, order]
    if not 3 <= len(diameter) <= _MAX_CHANNELS:
        raise UserError(
            f"{path} has {len(diameter)} size channels, and a distribution needs from 3 to {_MAX_CHANNELS:,}."
        )
    if not (diameter[0] >= 0.1 and diameter[-1] <= 1e6 and (np.diff(np.log(diameter)) > 1e-6).all()):
        raise UserError(f"{path}: the diameters must all differ, and lie from 0.1 nm to 1 mm.")
    values = np.where((values > _FILL) & (values < 1e19), np.maximum(values, 0), np.nan)
    values[~(values > 0).any(axis=1)] = np.nan
    return Scans(
        np.asarray(time, "M8[ns]"), diameter, aerosol.log_edges(diameter), values, np.broadcast_to(flagged, len(values))
    )


def gridded(scans: Scans, air: aerosol.Air) -> dict[str, NDArray]:
    """A row a scan. The sinks come from the instrument's own channels, and from all of them."""
    values, width = aerosol.regrid(scans.dndlogdp, scans.edges, EDGES)
    measured, number = np.isfinite(scans.dndlogdp), np.nan_to_num(scans.dndlogdp) * np.diff(scans.edges)
    rates = np.column_stack(
        [
            aerosol.condensation_cm3_per_s(scans.diameter_nm, air),
            aerosol.coagulation_cm3_per_s([3, 10], scans.diameter_nm, air),
        ]
    )
    sinks = np.where(measured.any(axis=1, keepdims=True) & scans.scaled, number @ rates, np.nan)
    frozen = np.append(False, (number[1:] == number[:-1]).all(axis=1) & number[1:].any(axis=1))
    return {
        "time": scans.time,
        "dndlogdp": np.where(width > 0.45 / PER_DECADE, values, np.nan).astype(np.float32),
        **dict(zip(SINKS, sinks.T, strict=True)),
        "largest_nm": (measured * scans.diameter_nm).max(axis=1),
        "flagged": scans.flagged,
        "frozen": frozen[: len(number)],
    }
