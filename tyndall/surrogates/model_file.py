"""A model on disk: a folder with `model.json` and plain arrays. No pickle, and no tie to a library's version."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from tyndall.core import digest
from tyndall.core.atomic import check_reachable, replacing
from tyndall.core.errors import UserError
from tyndall.core.version import check_stamp, stamp

FORMAT_VERSION = 1
_DESCRIPTION, _ARRAYS = "model.json", "arrays.safetensors"


def to_bytes(arrays: Mapping[str, NDArray]) -> bytes:
    # safetensors silently scrambles an array that is not in C order.
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def write(folder: Path, description: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> None:
    """Store a model, whole or not at all, in the place of an earlier model but of nothing else."""
    check_reachable(folder)
    if folder.exists() and not is_model(folder) and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} exists and is not a model. Move it, or choose another folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with replacing(folder) as draft:
        draft.mkdir()
        (draft / _ARRAYS).write_bytes(to_bytes(arrays))
        record = {**stamp(FORMAT_VERSION), **description, "arrays_sha256": digest.of_file(draft / _ARRAYS)}
        (draft / _DESCRIPTION).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def is_model(folder: Path) -> bool:
    """Whether tyndall stored a model in `folder`. Other programs have a model.json too."""
    description = folder / _DESCRIPTION
    return description.is_file() and b'"tyndall_version"' in description.read_bytes()


def read(folder: Path) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """A stored model's description and arrays."""
    try:
        description = json.loads((folder / _DESCRIPTION).read_bytes())
        checksum = digest.of_file(folder / _ARRAYS)
    except (OSError, ValueError) as error:
        raise UserError(f"{folder} is not a whole model ({error}). Name the model/ folder of a job's output.") from None
    check_stamp(description, FORMAT_VERSION, folder)
    if checksum != description.get("arrays_sha256"):
        raise UserError(f"{folder / _ARRAYS} is damaged. Copy or train the model again.")
    return description, safetensors.numpy.load_file(folder / _ARRAYS)
