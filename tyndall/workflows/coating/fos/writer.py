"""Results in the layout of FOS's output files, for scripts that read those."""

from pathlib import Path

import numpy as np
import xarray as xr

from tyndall.core.atomic import write_text
from tyndall.workflows.coating.fos.reader import FosFile
from tyndall.workflows.coating.medium import PROPERTIES
from tyndall.workflows.coating.surrogate import OUTPUTS


def table_path(folder: Path, fos: FosFile | None, sim: int) -> Path:
    return folder / f"{fos.prefix if fos else 'out'}{sim}.txt"


def write_table(spectrum: xr.Dataset, sim: int, fos: FosFile | None, folder: Path) -> None:
    """One Sim: its solar averages, R, A, T and each layer's properties to four decimals, and the input."""
    lines = [f"Sim {sim}", ""]
    if np.isfinite(spectrum.attrs["solar_reflectance"]):
        lines += [*(f"Solar {name[0].upper()}: {round(spectrum.attrs[f'solar_{name}'], 4)}" for name in OUTPUTS), ""]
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
    write_text(table_path(folder, fos, sim), "\n".join(lines) + "\n")
