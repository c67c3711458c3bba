"""Result files. The suffix picks the format, and a file appears whole or not at all."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from tyndall.core import ownership
from tyndall.core.atomic import check_reachable, replacing
from tyndall.core.errors import UserError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DATA = (".csv", ".nc", ".zarr")
FORMULA = r"^(?=[=+@\t\r-])(?![+-]?[\d.]+$)"
"""Where text starts that a spreadsheet would run."""
PICTURES = (".png", ".svg", ".pdf")


def check_output(path: str | Path | None, suffixes: tuple[str, ...] = DATA, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that cannot be written, or whose content would be a loss. Call this before long work."""
    if path is None:
        return
    if (path := Path(path)).suffix.lower() not in suffixes:
        raise UserError(
            f"{path}: the name must end in {' or '.join(filter(None, (', '.join(suffixes[:-1]), suffixes[-1])))}."
        )
    check_reachable(path)
    if not path.parent.is_dir():
        raise UserError(f"{path}: there is no folder {path.parent}. Make it first.")
    if path.exists() and any(path.samefile(source) for source in inputs):
        raise UserError(f"{path} is one of the inputs. Choose another name.")
    _check_replaceable(path)


def _check_replaceable(path: Path) -> None:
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
    for stranger in ownership.strangers(folder, ours.__contains__):
        raise UserError(f"{folder} holds {stranger}, which tyndall did not write. Move it, or choose another name.")


def write_dataset(dataset: xr.Dataset, path: str | Path) -> None:
    """Write .nc, .zarr or .csv. A CSV file holds the variables that run along the first dimension alone."""
    path = Path(path)
    check_output(path)
    if path.suffix.lower() == ".zarr":
        from tyndall.hpc import store

        store.write_dataset(dataset, path)
    elif path.suffix.lower() == ".nc":
        with replacing(path) as draft:
            dataset.to_netcdf(draft, engine="netcdf4")
    else:
        write_table(dataset.drop_dims(list(dataset.sizes)[1:]).to_dataframe(), path)


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write a .csv file, with the index first. Text that a spreadsheet would run as a formula gets a leading '."""
    check_output(path, (".csv",))
    with replacing(Path(path)) as draft:
        table.reset_index().replace(FORMULA, "'", regex=True).to_csv(draft, float_format="%.9g", index=False)


def write_figure(figure: "Figure", path: str | Path) -> None:
    path = Path(path)
    check_output(path, PICTURES)
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=130)
