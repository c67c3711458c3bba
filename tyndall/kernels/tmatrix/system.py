"""The linear system of an aggregate at one wavelength, with lengths times the wavenumber.

With t = -a or -b and s = sqrt(t), the scaled amplitudes x of all multipoles solve (I - s H s) x = s p for an incident
field p. That matrix is complex symmetric and well conditioned.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import RunError, UserError
from tyndall.kernels.arrays import Array
from tyndall.kernels.mie.coefficients import coefficients
from tyndall.kernels.tmatrix import krylov, neighbours
from tyndall.kernels.tmatrix.aggregate import Aggregate
from tyndall.kernels.tmatrix.modes import Modes
from tyndall.kernels.tmatrix.neighbours import COLUMNS, NearCoupling
from tyndall.kernels.tmatrix.translation import dense_matrix
from tyndall.kernels.tmatrix.waves import Waves, full_band, half_grid, incident_waves

SIZE_RANGE = (1e-4, 15.0)
MAX_EXTENT = 1000.0
_SOLVED_DIRECTLY = 256  # Unknowns up to which LU in double precision is as quick.
_IMBALANCE = 5.0  # Residuals by which the optical theorem may miss absorption plus scattering.
_BATCH_BYTES = 2**26


class SizeOutOfRangeError(UserError):
    """The particle is too small or too large for the method, on any machine."""


class NotEnoughMemoryError(UserError, MemoryError):
    """The problem does not fit here and now, but may on another machine, or once the GPU is free."""


class NoRoomForLUError(RunError, MemoryError):
    """The iteration stalled, and only a lack of memory kept LU from taking over."""


@dataclass(frozen=True)
class Accuracy:
    """Shares that may be neglected.

    Attributes:
        waves: of the incident light that reaches the modes.
        residual: of the right-hand sides, by norm.
        far: a mode whose Mie term is a smaller share of the strongest couples only to near neighbours.
        near: the weakest coupling that those keep.
    """

    waves: float
    residual: float
    far: float = 0.0
    near: float = 0.0


@dataclass(frozen=True)
class Solution:
    """Cross-sections times k**2 / 2 pi, and the T-matrix between the fields solved for and all of `Waves`."""

    absorbed: float
    scattered: float
    t_matrix: NDArray


class System:
    """What stays the same while the order rises."""

    def __init__(
        self, particle: Aggregate, wavenumber: float, accuracy: Accuracy, xp: ModuleType, memory: float, by_angle: bool
    ) -> None:
        self.accuracy, self.xp, self.memory, self.by_angle = accuracy, xp, memory, by_angle
        centred = wavenumber * (particle.centres_nm - particle.centres_nm.mean(axis=0))
        axes = np.linalg.eigh(centred.T @ centred)[1]
        self.centres, self.radii = centred @ (axes * np.sign(np.linalg.det(axes))), wavenumber * particle.radii_nm
        low, high = SIZE_RANGE
        if self.radii.min() < low or self.radii.max() > high or np.ptp(self.centres) > MAX_EXTENT:
            raise SizeOutOfRangeError(
                f"2 pi r / wavelength is {self.radii.min():.3g} to {self.radii.max():.3g} for the spheres, and "
                f"{np.ptp(self.centres):.3g} across the aggregate. It must be {low:g} to {high:g}, and up to "
                f"{MAX_EXTENT:g}. Are all lengths in nm?"
            )
        if (particle.m == 1).all() and ((particle.m_core == 1) | (particle.core_radii_nm == 0)).all():
            raise UserError("Every index is 1, so nothing scatters.")
        cored = particle.core_radii_nm > 1e-6 * particle.radii_nm
        spheres = (
            np.where(cored, particle.m_core, particle.m),
            particle.m,
            np.where(cored, particle.core_radii_nm, particle.radii_nm) * wavenumber,
            self.radii,
        )
        kinds: dict[tuple[complex, ...], int] = {}
        self._kind_of = [
            kinds.setdefault(sphere, len(kinds))
            for sphere in zip(*(column.tolist() for column in spheres), strict=True)
        ]
        self._kinds = [np.array(column) for column in zip(*kinds, strict=True)]
        self._mie: tuple[NDArray, NDArray] | None = None

    def mie(self, orders: int) -> tuple[NDArray, NDArray]:
        """a and b, and what they absorb, as (kinds of mode, orders, spheres)."""
        if self._mie is None or self._mie[0].shape[1] < orders:
            m_core, m, x_core, x = self._kinds
            with np.errstate(over="ignore", invalid="ignore"):  # The highest orders of a tiny sphere come to 0.
                values, losses = map(np.nan_to_num, coefficients(m_core, m, x_core, x, max(orders, 8)))
            self._mie = values[..., self._kind_of], losses[..., self._kind_of]
        return self._mie

    def shares(self, orders: int) -> Array:
        """Each Mie term's largest size over that of the strongest, as (kinds of mode, orders)."""
        terms = abs(self.mie(orders)[0][:, :orders]).max(axis=2) * (2 * np.arange(1, orders + 1) + 1)
        return terms / max(terms.max(), 1e-300)

    def strong(self, modes: Modes, share: float) -> Modes:
        """The leading modes, up to the last whose Mie term reaches that share."""
        shares = self.shares(modes.order)
        return modes.leading(
            1 + max((i for i, (kind, n) in enumerate(modes.shells) if shares[kind, n - 1] >= share), default=0)
        )

    def prepare(self, modes: Modes) -> None:
        """Choose, from the most modes that will be used, those that radiate and those that couple at any distance."""
        self.far, count = self.strong(modes, self.accuracy.far), len(self.centres)
        self.exact = self.far == modes and (count == 1 or len(modes) * count <= _SOLVED_DIRECTLY)
        if self.exact:
            self.accuracy = replace(self.accuracy, waves=1e-12)
        self.radiating = self.strong(modes, self.accuracy.waves)
        self.dtype = np.complex128 if self.exact else np.complex64
        self.require_memory(modes)

    def _bytes_needed(self, modes: Modes, factorised: bool) -> float:
        """The peak, either while the fields are found or while they are solved."""
        count, grid = len(self.centres), (self.centres, self.radiating.order, self.accuracy.waves)
        rows, columns = count * len(self.radiating), 4 * len(half_grid(*grid)[0])
        rank, real = min(rows, columns // 2), 4 if self.accuracy.waves >= 1e-5 else 8
        finding = real * (rows * columns + 2 * min(rows, columns) ** 2 + (rows + 3 * columns) * rank)
        solving = 8 * (count * len(self.far)) ** 2 + 48 * rank**2 + 2 * real * rows * rank
        solving += 7 * min(_BATCH_BYTES, 8 * count * len(modes) * rank)
        if len(modes) > len(self.far):
            solving += 8 * neighbours.links(modes, len(self.far), self.centres, self.radii, self.accuracy.near)[1]
        solving += self.by_angle * 96 * full_band(*grid) ** 2 * rank + factorised * 24 * (count * len(modes)) ** 2
        return max(finding, solving)

    def require_memory(self, modes: Modes, factorised: bool = False) -> None:
        if (needed := self._bytes_needed(modes, factorised)) > self.memory:
            remedy = (
                "Leave the order open, which keeps high orders sparse" if not self.accuracy.far else "Use fewer spheres"
            )
            raise NotEnoughMemoryError(
                f"{len(self.centres):,} spheres at order {modes.order} need about {needed / 1e9:.3g} GB, and "
                f"{self.memory / 1e9:.3g} GB are available. {remedy}, or find more memory."
            )

    def _roots(self, modes: Modes) -> NDArray[np.complex128]:
        return np.sqrt(-modes.spread(self.mie(modes.order)[0]))

    @property
    def strengths(self) -> Array:
        return np.abs(self._roots(self.radiating))

    @cached_property
    def waves(self) -> Waves:
        return incident_waves(self.radiating, self.centres, self.strengths, self.accuracy.waves, self.xp)

    @cached_property
    def _dense(self) -> NDArray:
        return self.xp.asarray(dense_matrix(self.far, self.centres, self._roots(self.far), self.dtype))

    def _operator(self, modes: Modes, columns: int) -> krylov.Operator:
        """The matrix, as a function. It returns the same memory each time, because fresh memory is slow to touch."""
        if len(modes) == len(self.far):
            return lambda flat: self._dense @ flat
        xp, count, far = self.xp, len(self.centres), len(self.far)
        near = NearCoupling(modes, far, self.centres, self.radii, self._roots(modes), self.accuracy.near, xp)
        spare = xp.empty(count * len(modes) * columns, self.dtype)

        def apply(flat: NDArray) -> NDArray:
            x = flat.reshape(count, len(modes), -1)
            out = spare[: x.size].reshape(x.shape) if x.size <= spare.size else xp.empty(x.shape, x.dtype)
            out[:, far:] = x[:, far:]
            out[:, :far] = (self._dense @ x[:, :far].reshape(count * far, -1)).reshape(count, far, -1)
            near.add_product(x, out)
            return out.reshape(flat.shape)

        return apply

    def _amplitudes(self, modes: Modes, drive: NDArray, phases: NDArray) -> Iterator[tuple[NDArray, NDArray]]:
        """Batches of the fields, each with its solution as (spheres, modes, fields and some padding)."""
        (count, lit, fields), size = drive.shape, len(drive) * len(modes)
        step = COLUMNS * min(max(_BATCH_BYTES // (8 * COLUMNS * size), 2), 15 if self.xp is np else 256)
        apply, matrix = self._operator(modes, step), self._dense if self.exact else None
        for first in range(0, fields, step):
            some = drive[..., first : first + step]
            rhs = self.xp.zeros((count, len(modes), -(-some.shape[2] // COLUMNS) * COLUMNS), self.dtype)
            rhs[:, :lit, : some.shape[2]] = phases * some
            flat = rhs.reshape(size, -1)
            x = None if matrix is not None else krylov.cocg(apply, flat, self.accuracy.residual**2 / fields)
            if x is None:
                matrix = self._whole_matrix(modes, apply) if matrix is None else matrix
                x = np.linalg.solve(matrix, flat).copy(order="C")  # CuPy's comes in Fortran's order.
            yield some, x.reshape(rhs.shape)

    def solve(self, modes: Modes, drive: NDArray) -> Solution:
        """The response to the fields of `drive`, which is laid out as in `Waves`."""
        roots, lit, power = self._roots(modes), min(len(modes), len(self.radiating)), float(self.waves.weights.sum())
        size = np.maximum(abs(roots), 1e-150)
        phases = self.xp.asarray((roots / size)[:, :lit, None].astype(self.dtype))
        absorbing = self.xp.asarray(modes.spread(self.mie(modes.order)[1]) / size**2)
        real = phases.real.dtype
        outgoing = (self.waves.drive[:, :lit] / power**0.5).reshape(len(roots) * lit, -1).T.astype(real, copy=False)

        absorbed, forward, parts = 0.0, 0j, []
        for fields, x in self._amplitudes(modes, drive[:, :lit] / power**0.5, phases):
            absorbed += float((absorbing * (x.view(real) ** 2).sum(axis=2)).sum())
            radiated = phases * x[:, :lit, : fields.shape[2]]
            forward += complex((fields * radiated).sum(dtype=np.complex128))
            parts.append((outgoing @ radiated.reshape(-1, fields.shape[2]).view(real)).view(self.dtype))
        t_matrix = np.concatenate(parts, axis=1)
        scattered = power * float((abs(t_matrix) ** 2).sum(dtype=np.float64))
        if not abs(forward.real + absorbed + scattered) <= _IMBALANCE * self.accuracy.residual * abs(forward):
            raise RunError(f"The solution at order {modes.order} does not conserve energy, so it is not returned.")
        return Solution(power * absorbed, power * scattered, t_matrix)

    def _whole_matrix(self, modes: Modes, apply: krylov.Operator) -> NDArray:
        """For LU, when conjugate gradients have failed, as they can near a metal's resonance."""
        try:
            self.require_memory(modes, factorised=True)
        except NotEnoughMemoryError as error:
            message = f"The iteration did not converge, and a direct solution does not fit: {error}"
            raise NoRoomForLUError(message) from None
        size = len(self.centres) * len(modes)
        return apply(self.xp.asarray(np.eye(size, -(-size // COLUMNS) * COLUMNS, dtype=self.dtype)))[:, :size]
