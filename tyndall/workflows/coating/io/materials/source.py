"""A material's data, wherever they came from."""

from dataclasses import dataclass

import numpy as np

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.io.materials.dispersion import Curve, evaluate

_ROUNDING = 1e-6  # The database stores wavelengths as float32.


@dataclass(frozen=True)
class Source:
    name: str
    n: Curve
    k: Curve | None

    @property
    def span_um(self) -> tuple[float, float]:
        """Where both n and any k are known."""
        lows, highs = zip(*(sorted(curve.wavelength_range) for curve in (self.n, self.k) if curve), strict=True)
        return max(lows), min(highs)

    def at(self, wavelength_um: Array) -> tuple[Array, Array | None]:
        """n and k. Tables are interpolated linearly, and never extrapolated."""
        try:
            check_range(self.name, *self.span_um, wavelength_um)
        except UserError as error:
            low, high = sorted(self.n.wavelength_range)
            if low <= wavelength_um[0] and wavelength_um[-1] <= high:
                raise UserError(f"{error} Only its k data fall short, so a `k` of your own will do too.") from None
            raise
        with np.errstate(all="ignore"):  # A formula past its pole is reported by the caller.
            n = evaluate(self.n, wavelength_um) + 0 * wavelength_um
        return n, evaluate(self.k, wavelength_um) if self.k else None


def check_range(name: str, low: float, high: float, wavelength: Array) -> None:
    if wavelength[0] < low * (1 - _ROUNDING):
        clash = f"starts at {wavelength[0]:g}"
    elif wavelength[-1] > high * (1 + _ROUNDING):
        clash = f"stops at {wavelength[-1]:g}"
    else:
        return
    raise UserError(
        f'"{name}" covers {low:.6g}-{high:.6g} um, but the spectrum {clash} um. '
        "Give a file that covers the range, or a page that does: "
        f"`tyndall coating materials NAME --covering {wavelength[0]:g}:{wavelength[-1]:g}` lists them."
    )
