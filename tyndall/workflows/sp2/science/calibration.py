"""A calibration: from pulse heights to soot mass and detected cross-section."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from tyndall.core.atomic import write_text
from tyndall.core.errors import UserError
from tyndall.io.config import RANGE, Settings, validate
from tyndall.io.text import read_text
from tyndall.kernels.arrays import Array, Mask

Instrument = Literal["sp2", "sp2-xr"]

NOMINAL = "nominal"
NOMINAL_WARNING = "Sizes and masses are nominal: they use another instrument's constants. See `tyndall sp2 calibrate`."

_MAX_MEGABYTES = 1
_CHECKED_HEIGHTS = 200


class Curve(Settings):
    """A polynomial in the pulse height, or straight lines between the points of a table.

    Beyond the heights that it was made from, it goes on in proportion.

    Attributes:
        coefficients: those of a polynomial. The constant comes first.
        points: the [height, value] of each point of a table.
        heights: the lowest and highest that were fitted, in high-gain counts.
        source: the points that it was fitted to.
    """

    coefficients: list[float] | None = Field(None, min_length=2, max_length=3)
    points: list[Annotated[list[float], Field(min_length=2, max_length=2)]] | None = Field(None, min_length=2)
    heights: Annotated[list[Annotated[float, Field(gt=0)]], RANGE]
    source: str = ""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if (self.coefficients is None) == (self.points is None):
            raise ValueError("the curve needs either coefficients or points")
        if self.points and (np.diff(self.points, axis=0) <= 0).any():
            raise ValueError("the points must rise in both height and value")
        lowest, highest = self.heights
        # A little past the highest, so that a curve from a single height has a span to rise over.
        values = self(np.geomspace(lowest, 1.001 * highest, _CHECKED_HEIGHTS))
        if values[0] <= 0 or (np.diff(values) <= 0).any():
            raise ValueError("the curve must be positive and rise with height")
        return self

    @model_serializer(mode="wrap")
    def _without_the_other_form(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A watch compares this with its record, where a polynomial has no key `points`."""
        return {key: value for key, value in serialize(self).items() if value is not None}

    def __call__(self, height: Array) -> Array:
        lowest, highest = self.heights
        nearest_fitted = np.clip(height, lowest, highest)
        if self.coefficients:
            value = np.polynomial.polynomial.polyval(nearest_fitted, self.coefficients)
        else:
            known_heights, known_values = np.array(self.points).T
            value = np.interp(nearest_fitted, known_heights, known_values)
        return value * (height / nearest_fitted)

    def covers(self, height: Array) -> Mask:
        """Whether each height lies among those that were fitted."""
        lowest, highest = self.heights
        return (height >= lowest) & (height <= highest)


# The SP2's are PySP2's defaults, from serial 24 in 2010. The XR's are round figures from one unit
# at PSI in 2018.
_NOMINAL_MASS_FG = {
    "sp2": Curve(coefficients=[0, 1.896e-4], heights=[200, 7e5]),
    "sp2-xr": Curve(coefficients=[0, 1.5e-7], heights=[5e4, 9e8]),
}
_NOMINAL_DETECTED_NM2 = {
    "sp2": Curve(coefficients=[0, 7.8141e-3], heights=[250, 7e5]),
    "sp2-xr": Curve(coefficients=[0, 4e-5], heights=[2e4, 6e8]),
}


class Calibration(Settings):
    """The contents of a calibration file. A curve that is missing is nominal."""

    format: Literal[1] = 1
    name: str
    instrument: Instrument = "sp2"
    mass_fg: Curve | None = None
    detected_nm2: Curve | None = None

    @property
    def label(self) -> str:
        """What the `calibration` column says."""
        if self.mass_fg and self.detected_nm2:
            return self.name
        if self.mass_fg:
            return f"{self.name}, {NOMINAL} scattering"
        if self.detected_nm2:
            return f"{self.name}, {NOMINAL} mass"
        return NOMINAL

    def curves(self) -> tuple[Curve, Curve]:
        """The curves of mass and of detected cross-section."""
        mass = self.mass_fg or _NOMINAL_MASS_FG[self.instrument]
        detected = self.detected_nm2 or _NOMINAL_DETECTED_NM2[self.instrument]
        return mass, detected

    def save(self, path: Path) -> None:
        """Write the calibration as JSON."""
        write_text(path, self.model_dump_json(indent=2, exclude_none=True) + "\n")


def load_calibration(path: str | Path) -> Calibration:
    """Read a file that `sp2 calibrate` wrote."""
    try:
        table = json.loads(read_text(Path(path), _MAX_MEGABYTES))
    except (json.JSONDecodeError, RecursionError):
        raise UserError(f"{path} is not a calibration file. `tyndall sp2 calibrate` makes one from points.") from None
    return validate(Calibration, table, Path(path))
