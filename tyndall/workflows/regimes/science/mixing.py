"""The optics of a mixture of regimes, in which each has its probability's share of the AOD."""

from dataclasses import dataclass

from tyndall.kernels.arrays import Array


@dataclass(frozen=True)
class Optics:
    """Optics with a row for each regime or mixture, and a column for each wavelength.

    `extinction` is relative to that at 550 nm.
    """

    extinction: Array
    ssa: Array
    asymmetry: Array

    def mixed(self, probabilities: Array) -> "Optics":
        """The external mixture for each row of (mixture, regime) probabilities.

        Extinction and scattering add up. So the albedo is weighted by extinction, and the
        asymmetry by scattering.
        """
        regime_scattering = self.extinction * self.ssa
        extinction = probabilities @ self.extinction
        scattering = probabilities @ regime_scattering
        return Optics(
            extinction=extinction,
            ssa=scattering / extinction,
            asymmetry=probabilities @ (regime_scattering * self.asymmetry) / scattering,
        )
