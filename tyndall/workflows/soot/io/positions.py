"""Position files: those of MSTM 4 (x, y, z, radius, index), MSTM 3 (the radius first) and FracVAL (x y z r).

A coated monomer is two spheres with one centre.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from tyndall.core.atomic import write_text
from tyndall.core.errors import UserError, suggestion
from tyndall.io.table import Table, read_table
from tyndall.kernels.arrays import Array
from tyndall.kernels.tmatrix.aggregate import MAX_SPHERES, overlapping

LAYOUTS = {"mstm4": [0, 1, 2, 3], "fracval": [0, 1, 2, 3], "mstm3": [1, 2, 3, 0]}
SUFFIXES = {".pos": "mstm4", ".dat": "fracval"}
_SMALLEST_LIKELY_NM = 2.0


@dataclass(frozen=True)
class Spheres:
    """A bare sphere is all core. The indices are None unless a file gave them."""

    centres_nm: Array
    radii_nm: Array
    core_radii_nm: Array
    m_shell: NDArray[np.complex128] | None = None
    m_core: NDArray[np.complex128] | None = None

    @property
    def coated(self) -> bool:
        return bool((self.core_radii_nm < self.radii_nm).any())


def _plain(line: str) -> str:
    """Without Fortran's d exponents and complex numbers."""
    line = re.sub(r"(?<=[\d.])[dD](?=[+-]?\d)", "e", line)
    return re.sub(r"[(),]", " ", line) if re.search(r"\([^a-zA-Z]*\d.*,.*\)", line) else line


def read_positions(path: Path, unit_nm: float | None = None, layout: str | None = None) -> Spheres:
    """`unit_nm` is the file's unit of length, and `layout` settles the order of its columns where they do not."""
    table = read_table(path, _plain)
    if layout is not None and layout.lower() not in LAYOUTS:
        raise UserError(f'The layout cannot be "{layout}". {suggestion(layout, LAYOUTS)}')
    if len(table.rows) > 2 * MAX_SPHERES:
        raise UserError(f"{path} has over {MAX_SPHERES:,} spheres.")
    if table.named(r"^x(?![a-z])") and table.named(r"^r(ad|(?![a-z]))"):
        spheres = _by_name(table)
    elif table.width in (3, 4, 6):
        rows = table.numbers(range(table.width))
        rows = np.column_stack([rows, np.ones(len(rows))]) if table.width == 3 else rows
        spheres = _by_layout(table, rows, "mstm4" if table.width == 3 else layout and layout.lower())
    else:
        raise UserError(f"{path} has {table.width} columns. It needs x, y, z, then perhaps a radius and an index.")

    if unit_nm is None and np.median(spheres.radii_nm) <= _SMALLEST_LIKELY_NM and not table.named(r"^r.*nm"):
        raise UserError(
            f"{path} has radii of about {np.median(spheres.radii_nm):.3g}, which can hardly be nm. "
            "Give its unit of length with --unit-nm."
        )
    if not 0 < (unit := 1.0 if unit_nm is None else unit_nm) < np.inf:
        raise UserError(f"unit_nm is {unit_nm}, but it must be above 0.")
    return replace(
        spheres, **{name: unit * getattr(spheres, name) for name in ("centres_nm", "radii_nm", "core_radii_nm")}
    )


def _by_name(table: Table) -> Spheres:
    columns = table.pick(**{axis: rf"^{axis}(?![a-z])" for axis in "xyz"}, radius=r"^r(ad|(?![a-z]))")
    rows = table.numbers(columns + table.named("core")[:1])
    return (
        _nested(table, rows[:, :3], rows[:, 3], None)
        if rows.shape[1] == 4
        else Spheres(rows[:, :3], rows[:, 3], rows[:, 4])
    )


def _by_layout(table: Table, rows: Array, layout: str | None) -> Spheres:
    m = rows[:, 4] + 1j * rows[:, 5] if rows.shape[1] == 6 else None
    found, errors = [], []
    for name in [layout] if layout else ["mstm4", "mstm3"]:
        try:
            found.append(_nested(table, rows[:, LAYOUTS[name][:3]], rows[:, LAYOUTS[name][3]], m))
        except UserError as error:
            errors.append(((rows[:, LAYOUTS[name][3]] <= 0).sum(), error))
    if not found:
        raise min(errors, key=lambda pair: pair[0])[1]
    if len(found) > 1:
        raise UserError(
            f"{table.path}: the radius could be the first column or the fourth. Give --layout mstm3 or mstm4."
        )
    return found[0]


def _nested(table: Table, centres: Array, radii: Array, m: NDArray | None) -> Spheres:
    table.require(radii > 0, "the radius must be above 0")
    shells, cores = np.arange(len(radii)), np.arange(len(radii))
    tree, reach = KDTree(centres), 1e-6 * radii.min()
    table.require(
        tree.query(centres, k=[3])[0][:, 0] > reach, "three spheres have this centre, and a monomer has up to two"
    )
    for pair in tree.query_pairs(reach, output_type="ndarray"):
        inner, outer = pair[np.argsort(radii[pair])]
        if radii[inner] < radii[outer]:
            shells[inner], cores[outer] = -1, inner
    shells = shells[shells >= 0]
    if pair := overlapping(centres[shells], radii[shells]):
        first, second = np.array(list(table.rows))[shells[list(pair)]]
        raise UserError(
            f"{table.path}: the spheres on lines {first} and {second} overlap. The T-matrix method needs them apart."
        )
    indices = (None, None) if m is None else (m[shells], m[cores[shells]])
    return Spheres(centres[shells], radii[shells], radii[cores[shells]], *indices)


def write_positions(spheres: Spheres, path: Path, layout: str) -> None:
    """Lengths are in nm. FracVAL's layout has the outer spheres alone."""
    parts = [(spheres.radii_nm, spheres.m_shell if spheres.coated else spheres.m_core)]
    if spheres.coated and layout != "fracval":
        parts.append((spheres.core_radii_nm, spheres.m_core))
    lines = []
    for radii, m in parts:
        for i, row in enumerate(np.column_stack([spheres.centres_nm, radii])[:, np.argsort(LAYOUTS[layout])]):
            cells = [f"{value:.12g}" for value in row]
            if m is not None and layout != "fracval":
                cells.append(f"({m[i].real:g},{m[i].imag:g})" if layout == "mstm4" else f"{m[i].real:g} {m[i].imag:g}")
            lines.append(("," if layout == "mstm4" else " ").join(cells))
    write_text(path, "\n".join(lines) + "\n")
