"""`sp2 process`: a row for each record of any number of files."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tyndall.core.errors import ResultWarning, UserError
from tyndall.core.progress import Progress, silent
from tyndall.core.version import VERSION
from tyndall.io.config import from_keywords
from tyndall.io.find import Files, find_files, list_refused
from tyndall.io.streaming import write_slices
from tyndall.io.write import check_output
from tyndall.workflows.sp2.io import sp2b
from tyndall.workflows.sp2.io.dataset import loss_message, set_up_segments
from tyndall.workflows.sp2.io.ini import Acquisition
from tyndall.workflows.sp2.science.calibration import NOMINAL, NOMINAL_WARNING
from tyndall.workflows.sp2.science.chain import COLUMNS, ENOUGH_SCATTERERS, KINDS, Chain, ChainSettings, same_text
from tyndall.workflows.sp2.science.closure import Closure

if TYPE_CHECKING:
    from tyndall.workflows.sp2.predictor import Models

_FILES_SEARCHED = 20


def chain_settings(options: dict[str, Any]) -> ChainSettings:
    """From keyword arguments. An index is a complex number."""
    given = {
        key: [value.real, value.imag] if key.startswith("m_") and isinstance(value, complex | float) else value
        for key, value in options.items()
    }
    return from_keywords(ChainSettings, given, "sp2")


def primed(chain: Chain, paths: list[Path]) -> Chain:
    """The chain with a beam from the first files, for those that have too few scatterers of their own."""
    for path in paths[:_FILES_SEARCHED]:
        try:
            segment, setup = next(set_up_segments(path, chain.settings.ini, chain.settings.sample_rate_hz))
            chain(segment, setup)
        except UserError:
            continue  # The run itself will list it.
        if segment.geometry.channels < 4 or any(beam.particles >= ENOUGH_SCATTERERS for beam in chain.beams.values()):
            break
    return chain


@dataclass
class Run:
    """Turns segments into rows, and keeps the `summary` of all so far."""

    chain: Chain
    models: "Models | None" = None
    closure: Closure = field(default_factory=Closure)
    summary: dict[str, Any] = field(default_factory=dict)
    _said: set[str] = field(default_factory=set)

    @classmethod
    def start(cls, model: str | Path | None, options: dict[str, Any]) -> "Run":
        chain, models = Chain(chain_settings(options)), None
        if model is not None:
            from tyndall.workflows.sp2.predictor import Models

            models = Models(Path(model))
            chain = models.fitting(chain)
        settings = chain.settings.model_dump(include={"profile", "leo_level", "m_core", "m_shell"})
        counts = dict.fromkeys(("particles", *KINDS, "lost_records", "files_left_out", "out_of_range"), 0)
        return cls(chain, models, summary={"tyndall_version": VERSION, **settings, **counts, "closure_particles": 0})

    def rows(self, path: Path, segment: sp2b.Segment, setup: Acquisition, wanted: Any = slice(None)) -> pd.DataFrame:
        particles = self.chain(segment, setup)
        estimates = self.models.predict(particles) if self.models else {}
        table = particles.table({**estimates, "file": same_text(path.name, len(segment.ends))})
        columns = {name: values[wanted] for name, values in (particles.columns | estimates).items()}
        if estimates and not columns["model_in_range"].all():
            self.warn_once("Some particles are outside the model's range: see the column model_in_range.")
        self.closure.add(columns)
        added = dict(zip(KINDS, np.bincount(columns["kind"], minlength=len(KINDS)), strict=True))
        added |= {"particles": len(columns["kind"]), "out_of_range": (~columns["in_range"]).sum()}
        self.summary |= {name: self.summary[name] + int(count) for name, count in added.items()}
        self.summary |= self.closure.figures() | {"calibration": particles.calibration}
        if NOMINAL in particles.calibration:
            self.warn_once(
                NOMINAL_WARNING if particles.calibration == NOMINAL else f"Calibration: {particles.calibration}."
            )
        if setup.ini is None and setup.sample_rate_hz and not self.chain.settings.sample_rate_hz:
            self.warn_once(
                f"No .ini file is in {path.parent}, so the sample rate is taken as {setup.sample_rate_hz / 1e6:g} MHz."
            )
        return table[wanted]

    def warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            warnings.warn(message, ResultWarning, stacklevel=2)

    def slices(self, paths: list[Path], progress: Progress) -> Iterator[pd.DataFrame]:
        settings, refused, damaged = self.chain.settings, {}, []
        if len(paths) > 1:
            primed(self.chain, paths)
        for done, path in enumerate(paths, start=1):
            kept = lost = 0
            try:
                for segment, setup in set_up_segments(path, settings.ini, settings.sample_rate_hz):
                    yield self.rows(path, segment, setup)
                    kept, lost = kept + len(segment.ends), lost + segment.lost_records
                    self.summary["lost_records"] += segment.lost_records
            except UserError as error:
                if kept:
                    damaged.append(f"{error} Its first {kept:,} records are kept, but may be wrong.")
                else:
                    refused[path] = str(error)
                    self.summary["files_left_out"] += 1
            damaged += [loss_message(path, lost, kept)] * bool(lost)
            if len(paths) > 1:
                progress("Files", done, len(paths))
        for message in damaged:
            self.warn_once(message)
        list_refused(refused, len(paths))


def process(
    files: Files, *, model: str | Path | None = None, progress: Progress = silent, **options: Any
) -> pd.DataFrame:
    """A row for each record. `attrs` has the counts, and the LEO closure.

    Args:
        files: .sp2b files, folders or patterns.
        model: an `sp2` job's model folder, whose estimates join the physical ones as `model_*`.
        options: `calibration`, `ini`, `sample_rate_hz`, `profile`, `leo_level`, `m_core` and `m_shell`.
    """
    run = Run.start(model, options)
    table, *more = run.slices(find_files(files, sp2b.NAMES), progress)
    if more:
        table = pd.concat([table, *more], ignore_index=True)
        table = table.astype(dict.fromkeys(("reason", "calibration", "file"), "category"))
    table.attrs = run.summary
    return table


def process_to_file(
    files: Files, output: str | Path, *, model: str | Path | None = None, progress: Progress = silent, **options: Any
) -> dict[str, Any]:
    """`process` into a .csv, .nc or .zarr file, in bounded memory. Returns the counts and the closure."""
    paths, run = find_files(files, sp2b.NAMES), Run.start(model, options)
    check_output(output, inputs=paths)
    units = {prefix + name: unit for name, (unit, _) in COLUMNS.items() for prefix in ("", "model_", "model_true_")}
    write_slices(run.slices(paths, progress), Path(output), units, run.summary)
    return run.summary
