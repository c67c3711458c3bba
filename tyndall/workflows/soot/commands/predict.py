"""Optics for a table of particles, from the surrogate."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import ResultWarning
from tyndall.core.version import VERSION
from tyndall.io import write
from tyndall.kernels.arrays import Array, Mask
from tyndall.workflows.soot.box import Box
from tyndall.workflows.soot.io import particles as particle_table
from tyndall.workflows.soot.io.completion import Columns, completed, dimensionless, lacks_an_index
from tyndall.workflows.soot.predictor import Surrogate, load_surrogate
from tyndall.workflows.soot.science import derived, materials
from tyndall.workflows.soot.science.mobility import PROJECTED_AREA, checked_law

RESULT_UNITS = {
    "length_scale_factor": "nm-1",
    **dict.fromkeys(["volume_total", "volume_bc", "volume_organics"], "nm3"),
    **dict.fromkeys(["mass_total", "mass_bc", "mass_organics"], "g"),
    **dict.fromkeys(["mr_total/bc", "mr_nonBC/BC"], "1"),
    **dict.fromkeys(["q_ext", "q_abs", "q_sca", "g", "ssa"], "1"),
    "c_geo": "nm2",
    **dict.fromkeys(["c_ext", "c_abs", "c_sca", "c_abs_coating"], "um2"),
    **dict.fromkeys(["mac_total", "mac_bc", "mac_organics"], "m2 g-1"),
    **dict.fromkeys(["absorption_enhancement", "lensing_enhancement"], "1"),
    **dict.fromkeys(["q_abs_lower", "q_sca_lower", "g_lower"], "1"),
    **dict.fromkeys(["q_abs_upper", "q_sca_upper", "g_upper"], "1"),
    "in_range": "1",
}

# A table that already holds results does not pass them through. The authors' have a mie_epsilon.
_EARLIER_RESULTS = {
    particle_table.normalised(name)
    for name in (
        *RESULT_UNITS,
        "mie_epsilon",
        "mobility_law",
    )
}
_INDEX_INPUTS = ("soot_n", "soot_k", "shell_n", "shell_k")


def predict(
    table: str | Path | pd.DataFrame,
    *,
    level: float = 0.9,
    model: str | Path | None = None,
    indices: str = materials.AMBIENT,
    mobility: str = PROJECTED_AREA,
    output: str | Path | None = None,
) -> pd.DataFrame:
    """Predict the optics of each particle in a table, with intervals.

    The columns are those of Romshoo et al. (2024), doi:10.5194/acp-24-8821-2024. The model is
    trained on tyndall's own T-matrix solutions. For a table too large to hold, use
    `predict_to_file`.

    Args:
        table: a CSV file or a DataFrame. It needs `wavelength` (nm), `fractal_dimension`,
            `fraction_of_coating` (percent of the volume), and one size, such as `monomers` or
            `mobility_diameter` (nm). Columns that are not inputs are passed through.
        level: the fraction of single aggregates that an interval holds, from 0.5 to 0.99.
        model: a job's `model/` folder, to use instead of the shipped one.
        indices: for rows that give none. "ambient" is 1.95+0.96i in a clear coating of 1.5, and
            "paper" is that of Romshoo et al. Both hold from 350 to 1,100 nm.
        mobility: the law of the mobility diameter: "projected-area", or "paper" for theirs, which
            takes no account of the fractal dimension.
        output: a .csv, .nc or .zarr file to write as well.

    Returns:
        A row for each particle: its inputs as used, then the mean aggregate's `q_abs`, `q_sca`,
        `g`, `ssa`, cross-sections (um2), `mac_bc` (m2/g) and more, and bounds such as `g_lower`
        and `g_upper`. Where `in_range` is False the optics are NaN, and a `ResultWarning` says why.

    Example:
        >>> import pandas as pd
        >>> from tyndall.workflows import soot
        >>> table = pd.DataFrame(
        ...     {"wavelength": 550, "df": 1.8, "coating_percent": [0, 50], "monomers": 100}
        ... )
        >>> soot.predict(table)["mac_bc"].round(1).tolist()
        [7.3, 8.0]
    """
    _check_output(output, table)
    run = _Run(model, level, indices, mobility)
    slices = list(run.slices(table))
    if output:
        run.write(slices, Path(output))
    run.warn()
    keep_index = isinstance(table, pd.DataFrame)  # That of a file is its line numbers.
    return pd.concat(slices, ignore_index=not keep_index)


def predict_to_file(
    table: str | Path | pd.DataFrame,
    output: str | Path,
    *,
    level: float = 0.9,
    model: str | Path | None = None,
    indices: str = materials.AMBIENT,
    mobility: str = PROJECTED_AREA,
) -> int:
    """Write what `predict` gives to a file, in memory that does not grow with the table.

    Args:
        table: a CSV file or a DataFrame, in the columns of Romshoo et al. (2024), as for `predict`.
        output: the .csv, .nc or .zarr file to write. It appears whole or not at all.
        level: the fraction of single aggregates that an interval holds, from 0.5 to 0.99.
        model: a job's `model/` folder, to use instead of the shipped one.
        indices: "ambient" or "paper", for rows that give no refractive indices.
        mobility: the law of the mobility diameter: "projected-area" or "paper".

    Returns:
        The number of rows.

    Example:
        >>> from pathlib import Path
        >>> from tyndall.workflows import soot
        >>> rows = ["wavelength,df,coating_percent,monomers", "550,1.8,0,100", "870,2.6,50,300"]
        >>> _ = Path("particles.csv").write_text("\\n".join(rows))
        >>> soot.predict_to_file("particles.csv", "optics.csv")
        2
    """
    _check_output(output, table)
    run = _Run(model, level, indices, mobility)
    run.write(run.slices(table), Path(output))
    run.warn()
    return run.gaps.rows


def _check_output(output: str | Path | None, table: str | Path | pd.DataFrame) -> None:
    inputs = []
    if not isinstance(table, pd.DataFrame):
        inputs = materials.files_among(table)
    write.check_output(output, inputs=inputs)


def _results(used: Columns, surrogate: Surrogate, level: float) -> dict[str, Array | Mask]:
    """The columns of `RESULT_UNITS`, in the order in which they are shown."""
    particles = dimensionless(used)
    prediction = surrogate.predict(particles, level)
    physical = derived.physical_columns(used)
    optical = derived.optical_columns(prediction.mean, used["vol_equi_radius_outer"], physical)
    q_abs = optical["q_abs"]
    q_abs_bare = surrogate.q_abs_without_coating(particles, q_abs)
    q_abs_lensed = surrogate.q_abs_with_clear_coating(particles, q_abs)
    return {
        **physical,
        **optical,
        "absorption_enhancement": q_abs / q_abs_bare,
        "q_abs_lower": prediction.lower[:, 0],
        "q_abs_upper": prediction.upper[:, 0],
        "q_sca_lower": prediction.lower[:, 1],
        "q_sca_upper": prediction.upper[:, 1],
        "g_lower": prediction.lower[:, 2],
        "g_upper": prediction.upper[:, 2],
        "in_range": prediction.in_range,
        "lensing_enhancement": q_abs_lensed / q_abs_bare,
        "c_abs_coating": derived.cross_section_um2(q_abs - q_abs_lensed, optical["c_geo"]),
    }


@dataclass
class _Gaps:
    """Counts the rows that get no optics, by their cause."""

    box: Box
    rows: int = 0
    without_index: int = 0
    out_of_range: int = 0
    by_limit: Counter[str] = field(default_factory=Counter)

    def count(self, used: Columns) -> None:
        without_index = lacks_an_index(used)
        broken = self.box.outside(dimensionless(used))
        for name in _INDEX_INPUTS:  # An index that is missing is not also out of range.
            broken[name] &= ~without_index
        self.rows += len(without_index)
        self.without_index += int(without_index.sum())
        self.out_of_range += int(np.any(list(broken.values()), axis=0).sum())
        self.by_limit.update({name: int(rows.sum()) for name, rows in broken.items()})

    def messages(self) -> Iterator[str]:
        if self.out_of_range:
            reasons = [f"{rows:,} in {name}" for name, rows in self.by_limit.items() if rows]
            yield (
                f"{self.out_of_range:,} of {self.rows:,} rows are outside the model's range "
                f"({', '.join(reasons)}), and have no optics. It covers {self.box}. "
                "`tyndall soot solve` has no such limits."
            )
        if self.without_index:
            yield (
                f"{self.without_index:,} of {self.rows:,} rows have no index, and so no optics. "
                f"{materials.WHERE_THEY_HOLD}. Beyond that, give m_real_bc and m_im_bc, "
                "and for a coating m_real_organics and m_im_organics."
            )


class _Run:
    """One pass of a model over a table, a slice at a time."""

    def __init__(self, model: str | Path | None, level: float, indices: str, mobility: str) -> None:
        self.surrogate = load_surrogate(model)
        self.model_name = str(model) if model else "shipped"
        self.level = level
        self.indices = materials.checked_choice(indices)
        self.mobility = checked_law(mobility)
        self.gaps = _Gaps(self.surrogate.box)

    def slices(self, table: str | Path | pd.DataFrame) -> Iterator[pd.DataFrame]:
        """Each slice of the table, with its results."""
        if isinstance(table, pd.DataFrame):
            for frame in particle_table.slices_of_frame(table):
                yield self._with_results(frame, source="The table", place="Row")
        else:
            for frame in particle_table.slices_of_file(Path(table)):
                yield self._with_results(frame, source=str(table), place=f"{table}, line")

    def write(self, slices: Iterable[pd.DataFrame], path: Path) -> None:
        attributes = {
            "model": self.model_name,
            "indices": self.indices,
            "mobility": self.mobility,
            "interval_level": str(self.level),
            "tyndall_version": VERSION,
        }
        write.write_slices(slices, path, particle_table.UNITS | RESULT_UNITS, attributes)

    def warn(self) -> None:
        """Tell the caller of `predict` about the rows that got no optics."""
        message = " ".join(self.gaps.messages())
        if message:
            warnings.warn(message, ResultWarning, stacklevel=3)

    def _with_results(self, frame: pd.DataFrame, source: str, place: str) -> pd.DataFrame:
        stale = [name for name in frame if particle_table.normalised(name) in _EARLIER_RESULTS]
        frame = frame.drop(columns=stale)
        particle_table.check_headings(list(frame.columns), source)
        used = completed(frame, place, self.indices, self.mobility, self.surrogate.box.prefactor)
        results = _results(used, self.surrogate, self.level)
        self.gaps.count(used)

        own = {name: frame[name].array for name in frame if name not in particle_table.UNITS}
        law = pd.Categorical.from_codes(np.zeros(len(frame), np.int8), pd.Index([self.mobility]))
        return pd.DataFrame(own | used | results | {"mobility_law": law}, frame.index, copy=False)
