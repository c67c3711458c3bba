"""A copy of a job's products inside its database, for those who lack the files that made them.

It is the Zarr group `finalized`, which xarray passes over. Its attributes hold the SHA-256 of each
of its files.
"""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import xarray as xr
from zarr.core.buffer import cpu

from tyndall.core import digest, ownership
from tyndall.core.atomic import recover, replacing
from tyndall.core.errors import RunError
from tyndall.hpc import checksums
from tyndall.hpc.metadata import ROOT_FILE
from tyndall.hpc.place import Place

GROUP = "finalized"
RECORD = f"{GROUP}/{ROOT_FILE}"


def store(products: Sequence[Path], database: Path) -> None:
    """Copy these Zarr stores into the database, unless it has them. Only for when nothing else is writing."""
    wanted = {}
    for product in products:
        for path in sorted(product.rglob("*")):
            if path.is_file():
                wanted[path.relative_to(product.parent).as_posix()] = digest.of_file(path)
    recover(database / GROUP)
    if wanted == listed(Place(str(database))):
        return
    group = {"zarr_format": 3, "node_type": "group", "attributes": {"checksums": wanted}}
    with replacing(database / GROUP) as draft:
        for product in products:
            shutil.copytree(product, draft / product.name)
        (draft / ROOT_FILE).write_text(json.dumps(group), encoding="utf-8")
        ownership.take_inventory(draft)


def listed(database: Place) -> dict[str, str] | None:
    """The checksum of each file of the copy. Empty if there is no copy, and None if that list is damaged."""
    record = database.read(RECORD)
    if record is None:
        return {}
    try:
        return json.loads(record)["attributes"]["checksums"]
    except (KeyError, ValueError):
        return None


def faults(database: Place) -> list[str]:
    """What is wrong with the copy, if there is one."""
    files = listed(database)
    if files is None:
        return [f"{RECORD} is damaged"]
    found = []
    for name, checksum in _of_zarr(files).items():
        content = database.read(f"{GROUP}/{name}")
        if content is None:
            found.append(f"{GROUP}/{name} is missing")
        elif checksums.of_bytes(content) != checksum:
            found.append(f"{GROUP}/{name} is damaged")
    return found


def load(database: Place, name: str) -> xr.Dataset:
    """The product of that name, in memory."""
    prefix = f"{name}.zarr/"
    files = {}
    for file, checksum in _of_zarr(listed(database) or {}).items():
        if not file.startswith(prefix):
            continue
        content = database.read(f"{GROUP}/{file}")
        if content is None or checksums.of_bytes(content) != checksum:
            raise RunError(f"{database.location}: {GROUP}/{file} is missing or damaged.")
        files[file.removeprefix(prefix)] = cpu.Buffer.from_bytes(content)
    return xr.open_zarr(files).load()


def _of_zarr(files: dict[str, str]) -> dict[str, str]:
    """Without the hidden lists of our own, which some ways of copying leave behind."""
    return {name: checksum for name, checksum in files.items() if not name.endswith(ownership.INVENTORY)}
