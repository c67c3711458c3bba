"""Applying the models of an `sp2` job."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.surrogates.base import load_model
from tyndall.workflows.sp2.science.calibration import load_calibration
from tyndall.workflows.sp2.science.chain import Chain, Particles
from tyndall.workflows.sp2.science.windows import TASKS, windows

INDEX = "sp2.json"
CALIBRATION = "calibration.json"


class Models:
    """A job's model folder. It has no model for a task with too few particles. The models give logarithms."""

    def __init__(self, folder: Path) -> None:
        try:
            self.index = json.loads((folder / INDEX).read_bytes())
        except (OSError, ValueError):
            raise UserError(f"{folder} is not the model folder of an sp2 job.") from None
        self.folder, self.by_task = folder, {name: load_model(folder / name) for name in self.index["tasks"]}

    def fitting(self, chain: Chain) -> Chain:
        """The chain with the calibration and indices of the model's labels. Others are refused."""
        own = load_calibration(self.folder / CALIBRATION) if (self.folder / CALIBRATION).exists() else None
        if chain.calibration and chain.calibration.curves() != (own and own.curves()):
            raise UserError(
                f"{self.folder} was trained with {f'the calibration {own.name}' if own else 'no calibration'}. "
                "Leave out --calibration, or train again with it."
            )
        indices = {name: self.index[name] for name in ("m_core", "m_shell")}
        for name, index in indices.items():
            if name in chain.settings.model_fields_set and getattr(chain.settings, name) != index:
                raise UserError(
                    f"{self.folder} was trained with {name} = {index[0]}+{index[1]}i. Leave that option out."
                )
        return Chain(chain.settings.model_copy(update=indices), own)

    def predict(self, particles: Particles) -> dict[str, NDArray]:
        """Estimates. Where a signal is weaker or stronger than any in training, they are missing."""
        if (particles.sample_rate_hz or 0) != self.index["sample_rate_hz"]:
            raise UserError(f"{self.folder} was trained on records of another sample rate.")
        rows, inputs = particles.columns, windows(particles, self.index["window_offset"])
        in_range = np.ones(len(rows["kind"]), bool)
        columns = {
            name: np.full(len(in_range), np.nan, np.float32)
            for task in self.by_task
            for name in TASKS[task].outputs.values()
        }
        for name, model in self.by_task.items():
            task = TASKS[name]
            chosen = np.flatnonzero(task.applies(rows))
            x = np.hstack([inputs[window][chosen] for window in task.inputs])
            tops, (lowest, highest) = window_tops(x, len(task.inputs)), np.array(model.notes["tops"])
            inside = ((tops >= lowest) & (tops <= highest)).all(axis=1)
            in_range[chosen[~inside]] = False
            for column, values in zip(task.outputs.values(), np.exp(model.predict(x[inside])).T, strict=True):
                columns[column][chosen[inside]] = values
        return {**columns, "model_in_range": in_range}


def window_tops(x: NDArray, windows: int) -> NDArray:
    return x.reshape(len(x), windows, x.shape[1] // windows).max(axis=2)
