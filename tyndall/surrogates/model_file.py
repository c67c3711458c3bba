"""A model on disk: a folder with `model.json` and plain arrays.

There is no pickle, and nothing that ties a model to one version of a library.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tyndall.core import digest
from tyndall.core.atomic import check_reachable, replacing
from tyndall.core.errors import UserError
from tyndall.core.version import check_stamp, stamp
from tyndall.surrogates.arrays import AnyArray

FORMAT_VERSION = 1
_DESCRIPTION_FILE = "model.json"
_ARRAYS_FILE = "arrays.safetensors"


def to_bytes(arrays: Mapping[str, AnyArray]) -> bytes:
    """Named arrays as the content of a safetensors file."""
    # safetensors silently scrambles an array that is not in C order.
    in_c_order = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(in_c_order)


def is_model(folder: Path) -> bool:
    """Whether tyndall stored a model in `folder`. Other programs have a model.json too."""
    description = folder / _DESCRIPTION_FILE
    return description.is_file() and b'"tyndall_version"' in description.read_bytes()


def _holds_something_else(folder: Path) -> bool:
    if not folder.exists() or is_model(folder):
        return False
    return folder.is_file() or any(folder.iterdir())


def write(folder: Path, description: Mapping[str, Any], arrays: Mapping[str, AnyArray]) -> None:
    """Store a model, whole or not at all. It may replace an earlier model, but nothing else."""
    check_reachable(folder)
    if _holds_something_else(folder):
        raise UserError(f"{folder} exists and is not a model. Move it, or choose another folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with replacing(folder) as draft:
        draft.mkdir()
        (draft / _ARRAYS_FILE).write_bytes(to_bytes(arrays))
        checksum = digest.of_file(draft / _ARRAYS_FILE)
        record = {**stamp(FORMAT_VERSION), **description, "arrays_sha256": checksum}
        text = json.dumps(record, indent=2) + "\n"
        (draft / _DESCRIPTION_FILE).write_text(text, encoding="utf-8")


def read(folder: Path) -> tuple[dict[str, Any], dict[str, AnyArray]]:
    """A stored model's description and arrays."""
    arrays_path = folder / _ARRAYS_FILE
    try:
        description = json.loads((folder / _DESCRIPTION_FILE).read_bytes())
        checksum = digest.of_file(arrays_path)
    except (OSError, ValueError) as error:
        raise UserError(f"{folder} is not a whole model ({error}). Name the model/ folder of a job's output.") from None
    check_stamp(description, FORMAT_VERSION, folder)
    if checksum != description.get("arrays_sha256"):
        raise UserError(f"{arrays_path} is damaged. Copy or train the model again.")
    return description, safetensors.numpy.load_file(arrays_path)
