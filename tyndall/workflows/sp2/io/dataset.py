"""A particle file with its settings, piece by piece or as one dataset."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from pathlib import Path

import xarray as xr

from tyndall.core.errors import ResultWarning
from tyndall.workflows.sp2.io.ini import Acquisition, acquisition
from tyndall.workflows.sp2.io.records import Segment
from tyndall.workflows.sp2.io.sp2b import segments


def segments_with_setup(
    path: Path, ini: Path | None = None, sample_rate_hz: float | None = None, start: int = 0
) -> Iterator[tuple[Segment, Acquisition]]:
    """Each segment from the byte `start` on, with the settings under which it was written."""
    setup = None
    for segment in segments(path, start):
        if setup is None:
            setup = acquisition(path, segment, ini, sample_rate_hz)
        yield segment, setup


def loss_message(path: str | Path, lost: int, kept: int) -> str:
    """What users are told of a damaged file."""
    verb = "are" if lost > 1 else "is"
    return f"{path} is cut off or damaged: {kept:,} records are good, and {lost:,} {verb} lost."


def iter_sp2b(path: str | Path, ini: str | Path | None = None) -> Iterator[xr.Dataset]:
    """Read a .sp2b file of any size in pieces of about 16 MB.

    Args:
        path: the particle file, which may be packed as .gz or .zip.
        ini: the instrument's settings, for the sample rate. By default, the .ini beside the file.

    Yields:
        Datasets like that of `read_sp2b`. Each counts its own `lost_records`, and none warns.

    Example:
        >>> from tyndall.workflows import sp2
        >>> truth = sp2.simulate("pieces", files=1, particles=20)
        >>> [piece.sizes["particle"] for piece in sp2.iter_sp2b("pieces/20240601x001.sp2b")]
        [20]
    """
    path = Path(path)
    ini_path = Path(ini) if ini else None
    setup = None
    for segment in segments(path):
        # A file of one channel has no settings to size it by, but its counts can be read.
        if setup is None and segment.geometry.channels > 1:
            setup = acquisition(path, segment, ini_path)
        yield _as_dataset(segment, setup.sample_rate_hz if setup else None)


def _as_dataset(segment: Segment, sample_rate_hz: float | None) -> xr.Dataset:
    dataset = xr.Dataset(
        {
            "counts": (("particle", "sample", "channel"), segment.counts, {"units": "1"}),
            "flags": ("particle", segment.flags),
            "buffer_index": ("particle", segment.buffer_index),
        },
        coords={"time": ("particle", segment.times(sample_rate_hz))},
        attrs={"lost_records": segment.lost_records},
    )
    if sample_rate_hz:
        dataset.attrs["sample_rate_hz"] = sample_rate_hz
    return dataset


def read_sp2b(path: str | Path, ini: str | Path | None = None) -> xr.Dataset:
    """Read the raw signals of a .sp2b file, from an SP2 or an SP2-XR.

    A damaged file gives its good records, and a warning.

    Args:
        path: the particle file, which may be packed as .gz or .zip.
        ini: the instrument's settings, for the sample rate. By default, the .ini beside the file.

    Returns:
        `counts(particle, sample, channel)`, with each particle's `time` in UTC, its `flags` and its
        `buffer_index` (samples). The attributes are `lost_records` and, if known, `sample_rate_hz`.
        Channels 0 to 3 are scattering, broadband incandescence, narrowband incandescence and the
        split detector. Channels 4 to 7 are the same at low gain.

    Example:
        >>> from tyndall.workflows import sp2
        >>> truth = sp2.simulate("signals", files=1, particles=20)
        >>> records = sp2.read_sp2b("signals/20240601x001.sp2b")
        >>> records["counts"].shape
        (20, 100, 8)
        >>> records.attrs
        {'lost_records': 0, 'sample_rate_hz': 2500000}
    """
    pieces = list(iter_sp2b(path, ini))
    whole = pieces[0] if len(pieces) == 1 else xr.concat(pieces, "particle")
    lost = sum(piece.attrs["lost_records"] for piece in pieces)
    if lost:
        warnings.warn(loss_message(path, lost, whole.sizes["particle"]), ResultWarning, stacklevel=2)
    return whole.assign_attrs(lost_records=lost)
