"""The .sp2b format: big-endian records without a file header, each a particle's samples and a trailer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from tyndall.core.errors import UserError
from tyndall.io.text import opened
from tyndall.kernels.backend.jit import kernel

NAMES = r"\.sp2b(\.gz|\.zip)?$|sp2b_.*\.zip$"
SEGMENT_BYTES = 2**24
EPOCH_S = 2_082_844_800
"""From 1904, where the instrument's clock starts, to 1970."""
YEARS_S = (EPOCH_S + 946_684_800, EPOCH_S + 4_102_444_800)
"""The years 2000 to 2100, on that clock."""

_SEARCHED_BYTES = 2**22
_MAX_SPARES = 1024
_HEADER = re.compile(rb"(?=\x00\x00(?:\x00[\x10-\xff]|[\x01-\xff].)\x00\x00\x00[\x01-\x10])", re.DOTALL)
_TRAILER = np.dtype(
    [
        ("flags", ">u2"),
        ("local_s", ">f4"),
        ("reserved", ">f4"),
        ("index", ">f4"),
        ("myriads", ">f4"),
        ("remainder", ">f4"),
        ("ones", ">f4", 2),
        ("doubles", ">f8", 2),
        ("spares", ">u4"),
    ]
)
_CLOCK_TOLERANCE_S = 2.0
_DAY_S = 86_400.0


@dataclass(frozen=True)
class Geometry:
    samples: int
    channels: int
    sample_bytes: int

    @property
    def record(self) -> np.dtype:
        """Without the spare values that may follow."""
        counts = ("counts", f">i{self.sample_bytes}", (self.samples, self.channels))
        return np.dtype([("shape", ">u4", 2), counts, *_TRAILER.descr])

    @property
    def header(self) -> bytes:
        return np.array([self.samples, self.channels], ">u4").tobytes()

    @property
    def is_xr(self) -> bool:
        return self.sample_bytes == 4


@dataclass(frozen=True)
class Segment:
    """Good records that follow each other in a file.

    `buffer_s` counts from 1904 in UTC, and `local_s` from local midnight. `lost` counts the records missing
    before each one, and `lost_after` those at the file's end. `ends` are the bytes at which the records end.
    """

    geometry: Geometry
    counts: NDArray[np.signedinteger]
    flags: NDArray[np.uint16]
    buffer_s: NDArray[np.float64]
    local_s: NDArray[np.float32]
    index: NDArray[np.float32]
    ends: NDArray[np.int64]
    lost: NDArray[np.int64]
    lost_after: int

    @property
    def lost_records(self) -> int:
        return int(self.lost.sum()) + self.lost_after

    def times(self, sample_rate_hz: float | None) -> NDArray[np.datetime64]:
        """In UTC. Without a rate, the particles of one buffer share its time."""
        whole = np.floor(self.buffer_s)
        within = self.buffer_s - whole + (self.index.astype(float) / sample_rate_hz if sample_rate_hz else 0.0)
        return ((whole.astype(np.int64) - EPOCH_S) * 10**9 + np.rint(within * 1e9).astype(np.int64)).view("M8[ns]")


def segments(path: Path, start: int = 0) -> Iterator[Segment]:
    """The good records from the byte `start` on, in bounded memory. A file without any is an error."""
    with opened(path) as file:
        content, final = _read(file, _SEARCHED_BYTES if start else SEGMENT_BYTES)
        geometry, _ = first_record(content, path)
        if start:
            file.seek(start)
            content, final = _read(file, SEGMENT_BYTES)
        position, accounted, found = start, start, False
        while True:
            segment, used = _segment(content, geometry, position, accounted, final)
            if len(segment.ends):
                accounted, found = int(segment.ends[-1]), True
            if len(segment.ends) or (final and found):
                yield segment
            if final:
                break
            (content, final), position = _read(file, SEGMENT_BYTES, bytes(content[used:])), position + used
    if not (found or start):
        raise UserError(f"{path} has no whole particle record with a valid time.")


def _read(file: Any, size: int, kept: bytes = b"") -> tuple[memoryview, bool]:
    """Up to `size` more bytes, and whether they are the last. A packed file that breaks off gives what it has."""
    room = np.empty(len(kept) + size, np.uint8).data  # NumPy's large pages make this twice as fast as bytes.
    room[: (filled := len(kept))] = kept
    try:
        while filled < len(room) and (count := file.readinto1(room[filled:])):
            filled += count
    except EOFError:
        room[filled] = 255  # An odd byte, which counts as a lost record.
        return room[: filled + 1], True
    return room[:filled], filled < len(room)


def first_record(content: bytes | memoryview, path: Path) -> tuple[Geometry, bytes]:
    """Nothing stores the width of a sample. The right one leads to a valid time, and to the next header."""
    lone = None
    for _, match in zip(range(20_000), _HEADER.finditer(content, 0, _SEARCHED_BYTES), strict=False):
        samples, channels = np.frombuffer(content, ">u4", 2, match.start()).tolist()
        for width in (2, 4):
            end = match.start() + 8 + samples * channels * width + _TRAILER.itemsize
            if end <= len(content) and _is_valid(
                trailer := np.frombuffer(content, _TRAILER, 1, end - _TRAILER.itemsize)
            ):
                found = Geometry(samples, channels, width), bytes(content[match.start() : end])
                if content[end + 4 * int(trailer["spares"][0]) :][:8] == found[0].header:
                    return found
                lone = lone or found
    if lone is None:
        raise UserError(f"{path} {'has no whole SP2 particle record' if content else 'is empty'}. Is it a .sp2b file?")
    return lone


def _clock(trailers: NDArray) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        return 1e4 * trailers["myriads"].astype(float) + trailers["remainder"].astype(float)


def _is_valid(trailers: NDArray) -> NDArray[np.bool_]:
    clock, index, remainder = _clock(trailers), trailers["index"], trailers["remainder"]
    with np.errstate(invalid="ignore"):
        whole = (trailers["myriads"] % 1 == 0) & (remainder >= 0) & (remainder <= 1e4)
        return whole & (clock > YEARS_S[0]) & (clock < YEARS_S[1]) & (index >= 0) & (index < 1e8)


def _out_of_step(clock: NDArray, local_s: NDArray) -> NDArray[np.bool_]:
    """Times that are far from their neighbours', while the record's second clock made no such jump."""
    if len(clock) < 3:
        return np.zeros(len(clock), bool)
    jump = abs(clock - median_filter(clock, 5, mode="mirror"))
    with np.errstate(invalid="ignore"):
        zone = np.nan_to_num(clock - local_s)

    def differs(offset: NDArray) -> NDArray[np.bool_]:
        return abs((offset + _DAY_S / 2) % _DAY_S - _DAY_S / 2) > _CLOCK_TOLERANCE_S

    if (local_s == local_s[0]).all() or differs(np.diff(zone)).mean() > 0.5:  # The second clock was not kept.
        return jump > _DAY_S
    return (jump > _CLOCK_TOLERANCE_S) & differs(zone - median_filter(zone, 5, mode="mirror"))


def _segment(
    content: memoryview, geometry: Geometry, position: int, accounted: int, final: bool
) -> tuple[Segment, int]:
    """The records in `content`, which starts at the file's byte `position`, and how many of its bytes are done with."""
    raw, length = np.frombuffer(content, np.uint8), geometry.record.itemsize
    starts, ends, used = _spans(raw, np.frombuffer(geometry.header, np.uint8), length, final)
    if not len(starts) or starts[-1] - starts[0] == length * (len(starts) - 1):
        records = np.frombuffer(content, geometry.record, len(starts), starts[0] if len(starts) else 0)
    else:
        records = sliding_window_view(raw, length)[starts].view(geometry.record)[:, 0]
    good = _is_valid(records)
    good[good] = ~_out_of_step(_clock(records)[good], records["local_s"][good])
    if not good.all():
        records, starts, ends = records[good], starts[good], ends[good]
    gaps = np.append(starts, len(raw)) - np.append(accounted - position, ends)
    lost = -(-gaps // np.append(ends - starts, length))
    segment = Segment(
        geometry,
        _native(records, geometry),
        records["flags"].astype(np.uint16),
        _clock(records),
        records["local_s"].astype(np.float32),
        records["index"].astype(np.float32),
        ends + position,
        lost[:-1],
        int(lost[-1]) if final else 0,
    )
    return segment, used


def _native(records: NDArray, geometry: Geometry) -> NDArray[np.signedinteger]:
    """The counts, turned little-endian where they lie. A copy would cost a fifth of the whole chain's time."""
    _swap(
        records.view(np.uint8).reshape(len(records), records.itemsize),
        geometry.samples * geometry.channels,
        geometry.sample_bytes,
    )
    return records["counts"].view(f"<i{geometry.sample_bytes}")


@kernel
def _swap(records: NDArray, values: int, width: int) -> None:
    for i in range(len(records)):
        if width == 2:
            short = records[i, 8 : 8 + 2 * values].view(np.uint16)
            for j in range(values):
                short[j] = (short[j] << 8) | (short[j] >> 8)
        else:
            for j in range(8, 8 + 4 * values, 4):
                for k in range(2):
                    records[i, j + k], records[i, j + 3 - k] = records[i, j + 3 - k], records[i, j + k]


@kernel
def _next_header(raw: NDArray, header: NDArray, start: int, stop: int) -> int:
    """The first place before `stop` where the header lies, or else `stop`."""
    for place in range(start, min(stop, len(raw) - 7)):
        same = 0
        while same < 8 and raw[place + same] == header[same]:
            same += 1
        if same == 8:
            return place
    return stop


@kernel
def _spans(raw: NDArray, header: NDArray, length: int, final: bool) -> tuple[NDArray, NDArray, int]:
    """Where whole records start and end. One that has lost bytes shows by the next header lying inside it."""
    starts, ends = np.empty(len(raw) // length + 1, np.int64), np.empty(len(raw) // length + 1, np.int64)
    stop = len(raw) - length + 1 if final else len(raw) - length - 4 * _MAX_SPARES - 8
    found, place = 0, 0
    while place < stop:
        place = _next_header(raw, header, place, stop)
        if place == stop:
            break
        spares = 0
        for byte in raw[place + length - 4 : place + length]:
            spares = 256 * spares + int(byte)
        end = place + length + 4 * spares
        whole = spares <= _MAX_SPARES and end <= len(raw)
        if whole and _next_header(raw, header, end, end + 1) != end:
            whole = _next_header(raw, header, place + 8, end) == end
        if whole:
            starts[found], ends[found] = place, end
            found, place = found + 1, end
        else:
            place += 1
    return starts[:found], ends[:found], place


def encode(counts: NDArray[np.signedinteger], unix_s: NDArray, sample_rate_hz: float, flags: NDArray) -> bytes:
    """(particle, sample, channel) counts as the instrument would write them, with its clock on UTC."""
    geometry = Geometry(counts.shape[1], counts.shape[2], counts.itemsize)
    records = np.zeros(len(counts), geometry.record)
    buffer_s = np.floor(unix_s * 4) / 4
    records["shape"], records["counts"], records["flags"] = counts.shape[1:], counts, flags
    records["myriads"], records["remainder"] = np.divmod(buffer_s + EPOCH_S, 1e4)
    records["local_s"], records["index"] = buffer_s % _DAY_S, np.floor((unix_s - buffer_s) * sample_rate_hz)
    records["ones"], records["doubles"] = 1, (1, 0)
    return records.tobytes()
