"""What every format of spectrum is read into."""

from collections.abc import Callable
from dataclasses import dataclass

from tyndall.io.columns import AxisUnit
from tyndall.kernels.arrays import Array


@dataclass(frozen=True)
class Trace:
    """One curve in a file. Its numbers and unit are read only if it is chosen.

    Attributes:
        number: its column, or its block in JCAMP-DX, from 1.
        name: its sample's, or else its heading. Like the headings, it is in lower case.
        axis_heading: what the file says of its axis.
        heading: what the file says of its values.
        unit: gives the axis's unit, if the file states one.
        read: gives the axis and the values, as (2, points), without gaps.
    """

    number: int
    name: str
    axis_heading: str
    heading: str
    unit: Callable[[], AxisUnit | None]
    read: Callable[[], Array]
