"""Whether a result may take the place of what is at its path."""

from pathlib import Path

from tyndall.core import ownership
from tyndall.core.errors import UserError


def check_replaceable(path: Path) -> None:
    """Only a plain file may be replaced, or a Zarr store that holds an earlier result and nothing else."""
    for parent in path.absolute().parents:
        if (parent / "zarr.json").exists():
            raise UserError(f"{path} is inside the Zarr store {parent}. Choose another folder.")
    if path.is_dir():
        _check_earlier_result(path)
    elif path.is_symlink():
        raise UserError(f"{path} is a link to {path.readlink()}. Name that file to replace it, or choose another name.")
    elif path.exists() and not path.is_file():
        raise UserError(f"{path} is not a plain file. Choose another name.")


def _check_earlier_result(folder: Path) -> None:
    ours = ownership.inventory(folder)
    is_part_of_a_job = folder.name in (ownership.inventory(folder.parent) or ())
    if folder.suffix.lower() != ".zarr" or ours is None or is_part_of_a_job:
        raise UserError(f"{folder} is a folder that may hold other work. Move it, or choose another name.")
    stranger = next(ownership.strangers(folder, ours), None)
    if stranger:
        raise UserError(f"{folder} holds {stranger}, which tyndall did not write. Move it, or choose another name.")
