"""Results in the layout of FOS's output files, for scripts that read those."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from tyndall.core.atomic import write_text
from tyndall.core.errors import UserError
from tyndall.io.write import check_output
from tyndall.workflows.coating.io.fos.reader import DEFAULT_PREFIX, FosFile
from tyndall.workflows.coating.science.spectra import Spectrum
from tyndall.workflows.coating.science.sunlight import band_name

_LETTERS = {"R": "reflectance", "A": "absorptance", "T": "transmittance"}
_LAYER_COLUMNS = {"n": "n", "mu_a": "mu_a_per_um", "mu_s": "mu_s_per_um", "g": "g"}
_DECIMALS = 4
_WAVELENGTH_DECIMALS = 8  # Four could merge two wavelengths.

_SIGNATURE = "# Written by tyndall"
_CHOICES = " {tyndall_version}: {solver}, {light}, {phase_function}, packing: {packing}. {packing_note}"
_LONGEST_SIGNATURE_BYTES = 1000


def check_fos_folder(folder: Path, sims: Iterable[int], fos: FosFile | None, inputs: list[Path]) -> None:
    """Refuse, before any work, a folder in which these Sims' tables cannot be written safely."""
    if folder.is_dir():
        for sim in sims:
            path = _table_path(folder, fos, sim)
            check_output(path, (".txt",), inputs)
            _check_replaceable(path)
    elif folder.exists() or not folder.parent.is_dir():
        raise UserError(f"{folder} is not a folder, and cannot be made.")


def write_fos_tables(folder: Path, sims: Mapping[int, Spectrum], fos: FosFile | None) -> None:
    """A file for each Sim: its means in sunlight, its spectrum, the input, and the choices made."""
    folder.mkdir(exist_ok=True)
    for sim, spectrum in sims.items():
        lines = [
            f"Sim {sim}",
            "",
            *_mean_lines(spectrum),
            *_table_lines(spectrum),
            "",
            "Input file:",
            *_input_lines(spectrum, fos),
            "",
            _SIGNATURE + _CHOICES.format(**spectrum.figures).rstrip(),
        ]
        path = _table_path(folder, fos, sim)
        _check_replaceable(path)
        write_text(path, "\n".join(lines) + "\n")


def _table_path(folder: Path, fos: FosFile | None, sim: int) -> Path:
    prefix = fos.prefix if fos else DEFAULT_PREFIX
    return folder / f"{prefix}{sim}.txt"


def _check_replaceable(path: Path) -> None:
    """The user names only the folder, where FOS's own results may have the same names as ours."""
    if path.is_symlink() or (path.exists() and not _is_signed(path)):
        raise UserError(
            f"{path} is in the way, and is not marked as written by tyndall. Move it, or choose another folder."
        )


def _is_signed(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _LONGEST_SIGNATURE_BYTES, 0))
        _, _, last_line = file.read().rstrip().rpartition(b"\n")
    return last_line.startswith(_SIGNATURE.encode())


def _mean_lines(spectrum: Spectrum) -> list[str]:
    means = {letter: spectrum.figures[f"band_{name}"] for letter, name in _LETTERS.items()}
    if not np.isfinite(list(means.values())).all():
        return []
    band = band_name(spectrum.figures).capitalize()
    lines = [f"{band} {letter}: {round(mean, _DECIMALS)}" for letter, mean in means.items()]
    return [*lines, ""]


def _table_lines(spectrum: Spectrum) -> list[str]:
    columns = {letter: spectrum.arrays[name] for letter, name in _LETTERS.items()}
    for layer, thickness_um in enumerate(spectrum.thickness_um):
        for heading, name in _LAYER_COLUMNS.items():
            columns[f"{heading}({layer + 1})"] = spectrum.arrays[name][:, layer]
        columns[f"t({layer + 1})"] = np.full_like(spectrum.wavelength_um, thickness_um)
    rounded = [values.round(_DECIMALS) for values in columns.values()]
    wavelength_um = spectrum.wavelength_um.round(_WAVELENGTH_DECIMALS)

    lines = ["\t".join(["WL", *columns])]
    rows = np.column_stack([wavelength_um, *rounded]) + 0.0  # Adding 0 turns -0.0 into 0.0.
    for row in rows.tolist():
        lines.append("".join(f"{value}\t" for value in row))
    return lines


def _input_lines(spectrum: Spectrum, fos: FosFile | None) -> list[str]:
    if fos is None:
        return ["".join(spectrum.figures["recipe"].splitlines())]
    lines = []
    for line in fos.lines:
        if line.startswith("sim"):
            lines.append("")
        lines.append(line)
    return lines
