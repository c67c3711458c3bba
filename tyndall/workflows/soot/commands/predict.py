"""Optics for a table of particles, from the surrogate."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from tyndall.core.errors import ResultWarning, UserError
from tyndall.core.version import VERSION
from tyndall.io import streaming, write
from tyndall.io import table as frames
from tyndall.kernels.arrays import Array
from tyndall.workflows.soot.io import particles as tables
from tyndall.workflows.soot.job.blocks import OUTPUTS
from tyndall.workflows.soot.predictor import Surrogate, load_surrogate
from tyndall.workflows.soot.science import materials
from tyndall.workflows.soot.science.mobility import PROJECTED_AREA, checked_law

Source: TypeAlias = str | Path | pd.DataFrame

_PARTS = ("total", "bc", "organics")
_BOUNDS = [f"{name}_{side}" for name in OUTPUTS for side in ("lower", "upper")]
RESULTS = (
    {"length_scale_factor": "nm-1"}
    | {f"{what}_{part}": unit for what, unit in (("volume", "nm3"), ("mass", "g")) for part in _PARTS}
    | dict.fromkeys(["mr_total/bc", "mr_nonBC/BC", "q_ext", *OUTPUTS], "1")
    | {"c_geo": "nm2", "c_ext": "um2", "c_abs": "um2", "c_sca": "um2", "ssa": "1"}
    | {f"mac_{part}": "m2 g-1" for part in _PARTS}
    | dict.fromkeys(["absorption_enhancement", *_BOUNDS, "in_range", "lensing_enhancement"], "1")
    | {"c_abs_coating": "um2"}
)
"""The columns that are computed, with their units."""
_REPLACED = {tables.squeezed(name) for name in (*RESULTS, "mie_epsilon", "mobility_law")}
_INDEX_INPUTS = ("soot_n", "soot_k", "shell_n", "shell_k")


def _results(used: dict[str, Array], surrogate: Surrogate, level: float) -> dict[str, np.ndarray]:
    particles = tables.dimensionless(used)
    found = surrogate.predict(particles, level)
    q_abs, q_sca, g = found.mean.T
    bare = surrogate.q_abs_without_coating(particles, q_abs)
    lensed = surrogate.q_abs_with_clear_coating(particles, q_abs)
    outer, inner = used["vol_equi_radius_outer"], used["vol_equi_radius_inner"]
    volumes = 4.0 / 3.0 * np.pi * np.array([outer**3, inner**3, outer**3 - inner**3])
    soot, shell = 1e-21 * volumes[1:] * [used["density_bc"], used["density_organics"]]
    masses, area = np.array([soot + shell, soot, shell]), np.pi * outer**2
    columns = (
        2.0 * np.pi / used["wavelength"],
        *volumes,
        *masses,
        *(masses[[0, 2]] / soot),
        *(efficiencies := np.array([q_abs + q_sca, q_abs, q_sca])),
        g,
        area,
        *(1e-6 * area * efficiencies),
        q_sca / efficiencies[0],
        *(1e-18 * area * q_abs / np.where(masses > 0, masses, np.nan)),
        q_abs / bare,
        *(side[:, i] for i in range(len(OUTPUTS)) for side in (found.lower, found.upper)),
        found.in_range,
        lensed / bare,
        1e-6 * area * (q_abs - lensed),
    )
    return dict(zip(RESULTS, columns, strict=True))


def _frame_slices(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    named = table.rename(columns=lambda heading: tables.input_name(str(heading)) or str(heading))
    if named.empty or named.columns.has_duplicates:
        raise UserError("The table needs rows, and each of its columns once.")
    try:
        named = named.astype({name: float for name in named if name in tables.UNITS})
    except ValueError as error:
        raise UserError(f"The table holds text where it needs a number: {error}.") from None
    return (named.iloc[first : first + frames.ROWS] for first in range(0, len(named), frames.ROWS))


@dataclass
class _Predictor:
    """Works through a table a slice at a time, and counts the rows that get no optics."""

    surrogate: Surrogate
    level: float
    indices: str
    mobility: str
    rows: int = 0
    without_index: int = 0
    out_of_range: int = 0
    by_limit: Counter[str] = field(default_factory=Counter)

    def slices(self, table: Source) -> Iterator[pd.DataFrame]:
        if isinstance(table, pd.DataFrame):
            slices = _frame_slices(table)
            source = "The table"
            place = "Row"
        else:
            slices = frames.read_slices(Path(table), tables.input_name)
            source = str(table)
            place = f"{table}, line"
        for frame in slices:
            frame = frame.drop(columns=[name for name in frame if tables.squeezed(name) in _REPLACED])
            tables.check_headings(list(frame.columns), source)
            used = tables.completed(frame, place, self.indices, self.mobility, self.surrogate.box.prefactor)
            results = _results(used, self.surrogate, self.level)
            self._count(used)
            own = {name: values.array for name, values in frame.items() if name not in tables.UNITS}
            law = pd.Categorical.from_codes(np.zeros(len(frame), np.int8), pd.Index([self.mobility]))
            yield pd.DataFrame(own | used | results | {"mobility_law": law}, frame.index, copy=False)

    def _count(self, used: dict[str, Array]) -> None:
        without_index = tables.lacks_an_index(used)
        broken = self.surrogate.box.outside(tables.dimensionless(used))
        for name in _INDEX_INPUTS:
            broken[name] &= ~without_index
        self.rows += len(without_index)
        self.without_index += int(without_index.sum())
        self.out_of_range += int(np.any(list(broken.values()), axis=0).sum())
        self.by_limit.update({name: int(rows.sum()) for name, rows in broken.items()})

    def warn(self) -> None:
        messages = []
        if self.out_of_range:
            reasons = ", ".join(f"{number:,} in {name}" for name, number in self.by_limit.items() if number)
            messages.append(
                f"{self.out_of_range:,} of {self.rows:,} rows are outside the model's range ({reasons}), and have no "
                f"optics. It covers {self.surrogate.box}. `tyndall soot solve` has no such limits."
            )
        if self.without_index:
            messages.append(
                f"{self.without_index:,} of {self.rows:,} rows have no index, and so no optics. "
                f"{materials.WHERE_THEY_HOLD}. Beyond that, give m_real_bc and m_im_bc, and for a coating "
                "m_real_organics and m_im_organics."
            )
        if messages:
            warnings.warn(" ".join(messages), ResultWarning, stacklevel=3)


def predict(
    table: Source,
    *,
    level: float = 0.9,
    model: str | Path | None = None,
    indices: str = materials.AMBIENT,
    mobility: str = PROJECTED_AREA,
) -> pd.DataFrame:
    """Each particle's properties as used, its mean optics, and the interval that holds `level` of single aggregates.

    Args:
        table: a CSV file or a DataFrame, in the columns of Romshoo et al. Other columns are passed through.
        model: a job's `model/` folder, to use instead of the shipped one.
        indices: for rows that give none. "ambient" is 1.95+0.96i in a clear coating of 1.5, and "paper" is that of
            Romshoo et al. Both hold from 350 to 1,100 nm.
        mobility: "projected-area", or "paper" for their law, which takes no account of the fractal dimension.
    """
    predictor = _Predictor(load_surrogate(model), level, materials.checked_choice(indices), checked_law(mobility))
    found = pd.concat(predictor.slices(table), ignore_index=not isinstance(table, pd.DataFrame))
    predictor.warn()
    return found


def predict_to_file(
    table: Source,
    output: str | Path,
    *,
    level: float = 0.9,
    model: str | Path | None = None,
    indices: str = materials.AMBIENT,
    mobility: str = PROJECTED_AREA,
) -> int:
    """As `predict`, into a .csv, .nc or .zarr file, in memory that does not grow with the table. It gives the rows."""
    write.check_output(output, inputs=[Path(table)] if isinstance(table, str | Path) and Path(table).exists() else [])
    predictor = _Predictor(load_surrogate(model), level, materials.checked_choice(indices), checked_law(mobility))
    attributes = {
        "model": str(model or "shipped"),
        "indices": predictor.indices,
        "mobility": predictor.mobility,
        "interval_level": str(level),
        "tyndall_version": VERSION,
    }
    streaming.write_slices(predictor.slices(table), Path(output), tables.UNITS | RESULTS, attributes)
    predictor.warn()
    return predictor.rows
