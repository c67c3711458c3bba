"""A particle file with its settings, piece by piece or as one dataset."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import xarray as xr

from tyndall.core.errors import ResultWarning
from tyndall.workflows.sp2.io.ini import Acquisition, acquisition
from tyndall.workflows.sp2.io.sp2b import Segment, segments


def set_up_segments(
    path: Path, ini: Path | None = None, sample_rate_hz: float | None = None, start: int = 0
) -> Iterator[tuple[Segment, Acquisition]]:
    setup = None
    for segment in segments(path, start):
        setup = setup or acquisition(path, segment, ini, sample_rate_hz)
        yield segment, setup


def loss_message(path: str | Path, lost: int, kept: int) -> str:
    return f"{path} is cut off or damaged: {kept:,} records are good, and {lost:,} {'are' if lost > 1 else 'is'} lost."


def iter_sp2b(path: str | Path, ini: str | Path | None = None) -> Iterator[xr.Dataset]:
    """`read_sp2b` in pieces of about 16 MB, for a file of any size. Each counts its own `lost_records`."""
    path, setup = Path(path), None
    for segment in segments(path):
        if segment.geometry.channels > 1:
            setup = setup or acquisition(path, segment, Path(ini) if ini else None)
        rate = setup.sample_rate_hz if setup else None
        yield xr.Dataset(
            {
                "counts": (("particle", "sample", "channel"), segment.counts, {"units": "1"}),
                "flags": ("particle", segment.flags),
                "buffer_index": ("particle", segment.index),
            },
            {"time": ("particle", segment.times(rate))},
            {"lost_records": segment.lost_records} | ({"sample_rate_hz": rate} if rate else {}),
        )


def read_sp2b(path: str | Path, ini: str | Path | None = None) -> xr.Dataset:
    """The raw `counts(particle, sample, channel)` of a .sp2b file, with each particle's `time` in UTC.

    A damaged file gives its good records, a warning, and the attribute `lost_records`.
    """
    pieces = list(iter_sp2b(path, ini))
    whole = pieces[0] if len(pieces) == 1 else xr.concat(pieces, "particle")
    if lost := sum(piece.attrs["lost_records"] for piece in pieces):
        warnings.warn(loss_message(path, lost, whole.sizes["particle"]), ResultWarning, stacklevel=2)
    return whole.assign_attrs(lost_records=lost)
