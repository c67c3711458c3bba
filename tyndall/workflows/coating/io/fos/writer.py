"""Results in the layout of FOS's output files, for scripts that read those."""

from pathlib import Path

import numpy as np
import xarray as xr

from tyndall.core.atomic import write_text
from tyndall.core.errors import UserError
from tyndall.workflows.coating.io.fos.reader import FosFile
from tyndall.workflows.coating.io.solar import named_means
from tyndall.workflows.coating.predictor import OUTPUTS
from tyndall.workflows.coating.science.medium import PROPERTIES

_SIGNATURE = "# Written by tyndall"
_CHOICES = " {tyndall_version}: {solver}, {light}, {phase_function}, packing: {packing}. {packing_note}"
_LAST_BYTES = 1000


def table_path(folder: Path, fos: FosFile | None, sim: int) -> Path:
    return folder / f"{fos.prefix if fos else 'out'}{sim}.txt"


def check_replaceable(path: Path) -> None:
    """The user names only the folder, where FOS's own results may have the same names. Ours end in a signature."""
    if not path.exists() and not path.is_symlink():
        return
    if path.is_file() and not path.is_symlink():
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - _LAST_BYTES, 0))
            last_line = file.read().rstrip().rpartition(b"\n")[2]
        if last_line.startswith(_SIGNATURE.encode()):
            return
    raise UserError(
        f"{path} is in the way, and is not marked as written by tyndall. Move it, or choose another folder."
    )


def write_table(spectrum: xr.Dataset, sim: int, fos: FosFile | None, folder: Path) -> None:
    """One Sim: its means in sunlight, R, A, T and each layer's properties to four decimals, the input and choices."""
    lines = [f"Sim {sim}", ""]
    band, means = named_means(spectrum.attrs)
    if np.isfinite(means).all():
        lines += [f"{band.capitalize()} {letter}: {round(mean, 4)}" for letter, mean in zip("RAT", means, strict=True)]
        lines.append("")
    columns = {"WL": spectrum["wavelength_um"]} | {name[0].upper(): spectrum[name] for name in OUTPUTS}
    for number in spectrum["layer"].values:
        layer = spectrum.sel(layer=number)
        columns |= {f"{name.removesuffix('_per_um')}({number})": layer[name] for name in PROPERTIES}
        columns[f"t({number})"] = layer["thickness_um"].broadcast_like(layer["n"])
    lines.append("\t".join(columns))
    rows = np.column_stack([column.values for column in columns.values()]).round(4) + 0.0
    rows[:, 0] = spectrum["wavelength_um"].round(8)  # Four decimals could merge two wavelengths.
    lines += ["".join(f"{value}\t" for value in row) for row in rows.tolist()]
    lines += ["", "Input file:"]
    for line in fos.lines if fos else ["".join(spectrum.attrs["recipe"].splitlines())]:
        lines += ["", line] if line.startswith("sim") else [line]
    lines += ["", _SIGNATURE + _CHOICES.format(**spectrum.attrs).rstrip()]
    path = table_path(folder, fos, sim)
    check_replaceable(path)
    write_text(path, "\n".join(lines) + "\n")
