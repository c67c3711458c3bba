"""What training records about itself: among the checkpoints while it runs, and then with the model.

Each record is a small file that is replaced whole, so another process can read them at any time.
"""

import logging
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from pydantic import BaseModel, ConfigDict, ValidationError

from tyndall.core.atomic import write_text
from tyndall.surrogates.history import History
from tyndall.workflows.jobs.learning_curve import LearningCurve
from tyndall.workflows.workflow import Stage

log = logging.getLogger(__name__)

FILE = "training.json"
"""In a job's model folder."""

_FOLDER = "records"
_HISTORY = ".history.json"
_CURVE = ".curve.json"
_SEPARATOR = "@"  # `quote` never leaves one in a name.


class Fit(BaseModel):
    """The training of one model.

    Attributes:
        group: what the model is of. The fits of a group share a panel of the report.
        name: tells it from the others of its group, as "member 2" does. It may be empty.
        history: its loss and validation error, step by step.
    """

    group: str
    name: str
    history: History

    @property
    def title(self) -> str:
        """Its group and its name."""
        return ", ".join(filter(None, [self.group, self.name]))


class Records(BaseModel):
    """All that a job's training has recorded. Later releases must still read it, so a new field needs a default.

    Attributes:
        fits: each model's loss and validation error, step by step.
        curves: the validation error against the number of training rows.
    """

    model_config = ConfigDict(ser_json_inf_nan="constants")

    fits: list[Fit] = []
    curves: list[LearningCurve] = []


def history_file(stage: Stage, group: str, fit: str = "") -> Path:
    """Where a fit writes its `History`, for `status` and the report to show it. `Fit` explains the two names."""
    name = _SEPARATOR.join([quote(group, safe=""), quote(fit, safe="")])
    return stage.checkpoints / _FOLDER / (name + _HISTORY)


def write_curve(stage: Stage, curve: LearningCurve) -> None:
    """Record a learning curve, for `status` and the report to show it."""
    path = stage.checkpoints / _FOLDER / (quote(curve.name, safe="") + _CURVE)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, curve.model_dump_json())


def so_far(checkpoints: Path) -> Records:
    """What the training with these checkpoints has recorded. It may be running, and may delete them meanwhile."""
    records = Records()
    for path in _files(checkpoints, _HISTORY):
        group, _, name = path.name.removesuffix(_HISTORY).partition(_SEPARATOR)
        with suppress(FileNotFoundError):
            records.fits.append(Fit(group=unquote(group), name=unquote(name), history=History.read(path)))
    for path in _files(checkpoints, _CURVE):
        with suppress(FileNotFoundError):
            records.curves.append(LearningCurve.model_validate_json(path.read_bytes()))
    return records


def last_written(checkpoints: Path) -> float:
    """When the training with these checkpoints last recorded something, in seconds since 1970. 0 if it is gone."""
    for path in (checkpoints / _FOLDER, checkpoints):
        with suppress(FileNotFoundError):
            return path.stat().st_mtime
    return 0.0


def store(checkpoints: Path, model_folder: Path) -> None:
    """Put a finished training's records with its model, if it made any."""
    records = so_far(checkpoints)
    if records.fits or records.curves:
        write_text(model_folder / FILE, records.model_dump_json() + "\n")


def stored(model_folder: Path) -> Records:
    """The records of a job's model. A model of an earlier release has none."""
    path = model_folder / FILE
    try:
        return Records.model_validate_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return Records()
    except ValidationError:
        log.warning("%s is damaged, so the course of training cannot be shown. The model does not need it.", path)
        return Records()


def _files(checkpoints: Path, suffix: str) -> list[Path]:
    return sorted((checkpoints / _FOLDER).glob(f"*{suffix}"), key=_natural_order)


def _natural_order(path: Path) -> str:
    """Puts "member 2" before "member 10"."""
    return re.sub(r"\d+", lambda number: number[0].zfill(10), unquote(path.name))
