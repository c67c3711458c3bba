"""The checksums that a database holds of itself, so that `database.zarr` can be verified alone.

Each chunk's file ends in a CRC, which shows damage and says where. Two attributes show the rest:
whole files that are in the wrong place or of another version, and a change in the attributes.
Databases of release 039646f have only the CRCs.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

import google_crc32c

from tyndall.core import digest

OF_CHUNKS = "chunks_checksum"
OF_HEADER = "header_checksum"
CRC_BYTES = 4


def of_bytes(content: bytes) -> str:
    """The SHA-256 of a file's content."""
    return hashlib.sha256(content).hexdigest()


def marker_text(checksums: Mapping[str, str]) -> str:
    """What a marker holds, given the SHA-256 of each of its files."""
    return json.dumps(dict(sorted(checksums.items())))


def of_chunks(markers: Iterable[bytes]) -> str:
    """One checksum of all chunks, from the contents of their markers in order."""
    return digest.of_value([of_bytes(marker) for marker in markers])


def of_header(header: Mapping[str, Any]) -> str:
    """The checksum of all attributes other than itself."""
    return digest.of_value({name: value for name, value in header.items() if name != OF_HEADER})


def crc_matches(content: bytes) -> bool:
    """Whether a chunk's file ends in the CRC-32C of the rest, as Zarr's codec writes it."""
    stored = int.from_bytes(content[-CRC_BYTES:], "little")
    return len(content) > CRC_BYTES and google_crc32c.value(content[:-CRC_BYTES]) == stored
