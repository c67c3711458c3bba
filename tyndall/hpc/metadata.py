"""A layout as the metadata files of a Zarr group, and back.

The files are made in memory, so that the store can choose the order in which they reach the disk.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.errors import ZarrUserWarning

from tyndall.hpc.layout import Layout, Variable

ROOT_FILE = "zarr.json"
"""The group's own metadata. It is consolidated, so it holds that of every array too."""


def metadata_files(layout: Layout, attributes: Mapping[str, Any]) -> dict[str, bytes]:
    """Every file of the group other than the chunks along `row`, by its path in the group.

    The group's `attributes` include `rows` and `chunk_rows`, which shape the variables.
    """
    memory: dict[str, Any] = {}
    group = zarr.create_group(memory, attributes=dict(attributes))
    for name, variable in layout.variables.items():
        row_shape = layout.row_shape(name)
        shape = (attributes["rows"], *row_shape)
        chunks = (attributes["chunk_rows"], *row_shape)
        _create_array(group, name, variable, ("row", *variable.dims), shape, chunks)
    for name, (variable, values) in layout.fixed.items():
        dims = variable.dims or (name,)
        one_chunk = tuple(max(size, 1) for size in values.shape)
        array = _create_array(group, name, variable, dims, values.shape, one_chunk)
        array[...] = values
    # Zarr warns that consolidated metadata is not yet in its specification.
    with warnings.catch_warnings(action="ignore", category=ZarrUserWarning):
        zarr.consolidate_metadata(memory)
    return {name: buffer.to_bytes() for name, buffer in memory.items()}


def _create_array(
    group: zarr.Group,
    name: str,
    variable: Variable,
    dims: tuple[str, ...],
    shape: tuple[int, ...],
    chunks: tuple[int, ...],
) -> zarr.Array:
    is_float = np.dtype(variable.dtype).kind == "f"
    return group.create_array(
        name,
        shape=shape,
        chunks=chunks,
        dtype=variable.dtype,
        fill_value=np.nan if is_float else None,
        # Without the checksum, a flipped bit reads as a number.
        compressors=[ZstdCodec(level=3), Crc32cCodec()],
        dimension_names=dims,
        attributes={"units": variable.units, "long_name": variable.long_name},
        config={"write_empty_chunks": True},
    )


def stored_variable(metadata: Mapping[str, Any], along_row: bool) -> Variable:
    """The `Variable` that an array was made from, given that array's metadata."""
    dtype = metadata["data_type"]
    if dtype == "string":
        dtype = "str"
    dims = tuple(metadata["dimension_names"])
    if along_row:
        dims = dims[1:]
    attributes = metadata["attributes"]
    return Variable(attributes["units"], attributes["long_name"], dtype, dims)
