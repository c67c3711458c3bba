"""The rows of the job's database: a file of an archive, or a file that the simulator has just written."""

import logging
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field, model_validator

from tyndall.hpc.layout import Layout, Variable
from tyndall.kernels.sp2.leo import Beam
from tyndall.workflows.sp2 import instrument
from tyndall.workflows.sp2.commands.process import primed
from tyndall.workflows.sp2.io import sp2b
from tyndall.workflows.sp2.io.dataset import set_up_segments
from tyndall.workflows.sp2.io.ini import possible_inis
from tyndall.workflows.sp2.science.chain import COLUMNS, KINDS, Chain, ChainSettings
from tyndall.workflows.sp2.science.windows import OFFSETS, WINDOWS, windows
from tyndall.workflows.workflow import DatabaseSettings, Prepared

if TYPE_CHECKING:
    from tyndall.workflows.jobs.file import Job

log = logging.getLogger(__name__)

_MEASURED = {
    "time": Variable("nanoseconds since 1970-01-01", "UTC", "int64"),
    "kind": Variable("1", ", ".join(f"{code} {kind}" for code, kind in enumerate(KINDS)), "int8"),
    **{name: Variable(unit, meaning, "float32") for name, (unit, meaning) in COLUMNS.items()},
    "incandescent": Variable("1", "holds black carbon", "bool"),
    "low_gain": Variable("1", "the scattering height is from the low gain", "bool"),
    "in_range": Variable("1", "the heights are within the calibration", "bool"),
    "reason": Variable("1", "why values are missing, as the bits of chain.Reason", "int32"),
    "lost_records": Variable("1", "records lost to damage next to this one", "int64"),
    "sample_rate_hz": Variable("Hz", "0 if unknown", "float32"),
    **{name: Variable("1", meaning, "float32", ("position",)) for name, meaning in WINDOWS.items()},
}
_TRUE = {
    "true_core_diameter_nm": Variable("nm", "simulated core, or 0", "float32"),
    "true_diameter_nm": Variable("nm", "simulated particle", "float32"),
    "block": Variable("1", "the simulated file, which has conditions of its own", "int64"),
    "unseen": Variable("1", "conditions that the model of the truth is not trained on", "bool"),
    **{name: Variable("1", "a condition of the simulated file", "float32") for name in instrument.RANGES},
}


class Sp2Settings(DatabaseSettings, ChainSettings):
    block_size: int = Field(1000, ge=100, le=20_000)
    window_offset: int = Field(0, ge=-500, le=500)

    @model_validator(mode="after")
    def _the_simulator_has_its_own(self) -> Self:
        if self.samples and (given := self.model_fields_set & {"calibration", "ini", "sample_rate_hz"}):
            raise ValueError(f"`{min(given)}` is for `files`: the simulated instrument has its own")
        return self


def layout(settings: Sp2Settings, _: Prepared) -> Layout:
    position = Variable("1", "samples from the window's centre"), OFFSETS
    return Layout(_MEASURED | (_TRUE if settings.samples else {}), {"position": position})


def prepare(job: "Job") -> Prepared:
    """The beam for files with too few scatterers of their own."""
    chain = Chain(job.database)
    if job.database.files:
        primed(chain, paths := list(job.files().values()))
        if not (job.database.ini or job.database.sample_rate_hz) and (
            lone := next((path for path in paths if not possible_inis(path)), None)
        ):
            log.warning("No .ini file is in %s, so its sample rate is assumed. Add one, and run again.", lone.parent)
    return {"beams": {key: asdict(beam) for key, beam in chain.beams.items()}}


def companions(settings: Sp2Settings, path: Path) -> list[Path]:
    return [] if settings.ini else possible_inis(path)


def read(settings: Sp2Settings, prepared: Prepared, path: Path) -> dict[str, Any]:
    return _rows(Chain(settings, beams={key: Beam(**beam) for key, beam in prepared["beams"].items()}), settings, path)


def _rows(chain: Chain, settings: Sp2Settings, path: Path) -> dict[str, Any]:
    pieces: list[dict[str, Any]] = []
    for segment, setup in set_up_segments(path, settings.ini, settings.sample_rate_hz):
        if len(segment.ends):
            particles = chain(segment, setup)
            more = {
                "lost_records": segment.lost,
                "sample_rate_hz": np.full(len(segment.ends), setup.sample_rate_hz or 0),
            }
            pieces.append(particles.columns | windows(particles, settings.window_offset) | more)
        pieces[-1]["lost_records"][-1] += segment.lost_after
    return {name: np.concatenate([piece.pop(name) for piece in pieces]) for name in _MEASURED}


def simulate(settings: Sp2Settings, _: Prepared, rows: range, seed: np.random.SeedSequence) -> dict[str, Any]:
    """Every third block has conditions that the others never have. A short block is the start of a whole one."""
    random, block, size = np.random.default_rng(seed), rows.start // settings.block_size, settings.block_size
    conditions = instrument.Conditions.draw(random, unseen := block % 3 == 2)
    core, diameter = instrument.draw_particles(random, size)
    counts, flags = instrument.record(core, diameter, conditions, random)
    seconds = 1.7e9 + 0.01 * (rows.start + np.arange(size))
    with TemporaryDirectory() as folder:
        (path := Path(folder, "block.sp2b")).write_bytes(sp2b.encode(counts, seconds, instrument.SAMPLE_RATE_HZ, flags))
        Path(folder, "block.ini").write_text(instrument.INI)
        measured = _rows(Chain(settings, instrument.calibration()), settings, path)
    truth = {
        "true_core_diameter_nm": core,
        "true_diameter_nm": diameter,
        "block": block,
        "unseen": unseen,
        **asdict(conditions),
    }
    arrays = measured | {name: np.broadcast_to(value, size) for name, value in truth.items()}
    return {name: values[: len(rows)] for name, values in arrays.items()}
