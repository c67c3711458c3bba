"""A calibration: from pulse heights to soot mass and detected cross-section."""

import json
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tyndall.core.atomic import write_text
from tyndall.core.errors import UserError
from tyndall.io.config import RANGE, Settings, validate
from tyndall.io.text import read_text

NOMINAL = "nominal"
NOMINAL_WARNING = "Sizes and masses are nominal: they use another instrument's constants. See `tyndall sp2 calibrate`."


class Curve(Settings):
    """A polynomial in high-gain counts, constant first. Beyond the fitted `heights`, it goes on in proportion."""

    coefficients: list[float] = Field(min_length=2, max_length=3)
    heights: Annotated[list[Annotated[float, Field(gt=0)]], RANGE]
    source: str = ""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        values = self(np.geomspace(self.heights[0], 1.001 * self.heights[1], 200))
        if values[0] <= 0 or (np.diff(values) <= 0).any():
            raise ValueError("the curve must be positive and rise with height")
        return self

    def __call__(self, height: NDArray) -> NDArray[np.float64]:
        inside = np.clip(height, self.heights[0], self.heights[1])
        return np.polynomial.polynomial.polyval(inside, self.coefficients) * (height / inside)

    def covers(self, height: NDArray) -> NDArray[np.bool_]:
        return (height >= self.heights[0]) & (height <= self.heights[1])


class Calibration(Settings):
    """A curve that is missing is nominal."""

    format: Literal[1] = 1
    name: str
    instrument: Literal["sp2", "sp2-xr"] = "sp2"
    mass_fg: Curve | None = None
    detected_nm2: Curve | None = None

    @property
    def label(self) -> str:
        """What the `calibration` column says."""
        if self.mass_fg and self.detected_nm2:
            return self.name
        if self.mass_fg or self.detected_nm2:
            return f"{self.name}, {NOMINAL} {'scattering' if self.mass_fg else 'mass'}"
        return NOMINAL

    def curves(self) -> tuple[Curve, Curve]:
        mass, detected = _NOMINAL[self.instrument]
        return self.mass_fg or mass, self.detected_nm2 or detected

    def save(self, path: Path) -> None:
        write_text(path, self.model_dump_json(indent=2, exclude_none=True) + "\n")


# The SP2's are PySP2's defaults, from serial 24 in 2010. The XR's are round figures from one unit at PSI in 2018.
_NOMINAL = {
    "sp2": (
        Curve(coefficients=[0, 1.896e-4], heights=[200, 7e5]),
        Curve(coefficients=[0, 7.8141e-3], heights=[250, 7e5]),
    ),
    "sp2-xr": (Curve(coefficients=[0, 1.5e-7], heights=[5e4, 9e8]), Curve(coefficients=[0, 4e-5], heights=[2e4, 6e8])),
}


def load_calibration(path: str | Path) -> Calibration:
    try:
        table = json.loads(read_text(Path(path), 1))
    except (json.JSONDecodeError, RecursionError):
        raise UserError(f"{path} is not a calibration file. `tyndall sp2 calibrate` makes one from points.") from None
    return validate(Calibration, table, Path(path))
