"""The linear system of an aggregate at one wavelength, with lengths times the wavenumber.

These are the interaction equations of Mackowski and Mishchenko (1996), scaled. With t = -a or -b
the Mie terms, s = sqrt(t), and H the translations between spheres, the amplitudes x of all
multipoles under incident fields p solve

    (I - s H s) x = s p

That matrix is complex symmetric and well conditioned. In units of 2 pi / k**2,

    C_ext = -Re sum (s p) x
    C_abs = sum w |x|**2,    w = -(Re t + |t|**2) / |t|
    C_sca = sum |T|**2,      T = p^T s x

The three are found apart, so that C_ext = C_abs + C_sca checks each solution.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType

import numpy as np

from tyndall.core.errors import RunError, UserError
from tyndall.kernels.arrays import Array
from tyndall.kernels.tmatrix import krylov
from tyndall.kernels.tmatrix.aggregate import Aggregate
from tyndall.kernels.tmatrix.arrays import COLUMNS, DeviceComplex, DeviceReal, padded
from tyndall.kernels.tmatrix.modes import Modes
from tyndall.kernels.tmatrix.neighbours import NearCoupling, find_links
from tyndall.kernels.tmatrix.spheres import MieTerms
from tyndall.kernels.tmatrix.translation import dense_matrix
from tyndall.kernels.tmatrix.waves import Waves, full_band, half_grid, incident_waves, real_type

SIZE_RANGE = (1e-4, 15.0)
MAX_EXTENT = 1000.0
_SOLVED_DIRECTLY = 256  # Unknowns up to which LU in double precision is as quick.
_IMBALANCE = 5.0  # Residuals by which extinction may miss absorption plus scattering.

_COMPLEX_BYTES = 8  # In single precision.
_BATCH_BYTES = 2**26
_MIN_BATCH_COLUMNS = 2 * COLUMNS
_MAX_BATCH_COLUMNS_ON_CPU = 15 * COLUMNS
_MAX_BATCH_COLUMNS_ON_GPU = 256 * COLUMNS


class SizeOutOfRangeError(UserError):
    """The particle is too small or too large for the method, on any machine."""


class NotEnoughMemoryError(UserError, MemoryError):
    """The problem does not fit here and now, but may elsewhere, or once the GPU is free."""


class NoRoomForLUError(RunError, MemoryError):
    """The iteration stalled, and only a lack of memory kept LU from taking over."""


@dataclass(frozen=True)
class Accuracy:
    """Fractions that may be neglected.

    Attributes:
        waves: of the incident light that reaches the modes.
        residual: of the right-hand sides, by norm.
        far: a mode whose Mie term is a smaller fraction of the strongest couples only to near
            neighbours.
        near: the weakest coupling that those keep.
    """

    waves: float
    residual: float
    far: float = 0.0
    near: float = 0.0


@dataclass(frozen=True)
class Solution:
    """The response to some incident fields.

    Attributes:
        absorbed: the absorption cross-section, times k**2 / (2 pi).
        scattered: the scattering cross-section, likewise.
        t_matrix: from the fields that were solved for to all of `Waves`.
    """

    absorbed: float
    scattered: float
    t_matrix: DeviceComplex


class System:
    """What stays the same while the order rises. Call `prepare` once, and then `solve`.

    Args:
        particle: the spheres.
        wavenumber: 2 pi / wavelength [1/nm].
        accuracy: what may be neglected.
        xp: NumPy or CuPy.
        memory_bytes: what the solution may take.
        by_angle: whether to leave room for the scattering matrix.
    """

    def __init__(
        self,
        particle: Aggregate,
        wavenumber: float,
        accuracy: Accuracy,
        xp: ModuleType,
        memory_bytes: float,
        by_angle: bool,
    ) -> None:
        self.accuracy = accuracy
        self.xp = xp
        self.memory_bytes = memory_bytes
        self.by_angle = by_angle
        centred_nm = particle.centres_nm - particle.centres_nm.mean(axis=0)
        self.centres = _on_principal_axes(wavenumber * centred_nm)
        self.radii = wavenumber * particle.radii_nm
        _check_size(self.centres, self.radii)
        _check_contrast(particle)
        self.mie = MieTerms(particle, wavenumber)

    def prepare(self, modes: Modes) -> None:
        """Choose, from the most modes to be used, those that radiate and those that reach far."""
        spheres = len(self.centres)
        self.far = self.mie.strong(modes, self.accuracy.far)
        is_small = spheres == 1 or spheres * len(modes) <= _SOLVED_DIRECTLY
        self.direct = is_small and self.far == modes
        if self.direct:
            self.accuracy = replace(self.accuracy, waves=1e-12)
        self.dtype = np.complex128 if self.direct else np.complex64
        self.radiating = self.mie.strong(modes, self.accuracy.waves)
        self.require_memory(modes)

    @property
    def strengths(self) -> Array:
        """|s| of the radiating modes, as (spheres, modes)."""
        return np.abs(self.mie.roots(self.radiating))

    @cached_property
    def waves(self) -> Waves:
        """The incident fields that stand for light from every direction."""
        accuracy = self.accuracy.waves
        return incident_waves(self.radiating, self.centres, self.strengths, accuracy, self.xp)

    def solve(self, modes: Modes, drive: DeviceReal) -> Solution:
        """The response to the fields of `drive`, which is laid out as in `Waves`."""
        lit = min(len(modes), len(self.radiating))  # The modes that incident light reaches.
        # The fields are scaled to a power of 1, which keeps single precision clear of underflow.
        power = float(self.waves.powers.sum())
        incident = drive[:, :lit] / power**0.5

        # The drive is |s| p, so only the phase of s is still to be applied.
        roots = self.mie.roots(modes)
        strengths = np.maximum(abs(roots), 1e-150)
        phases = self.xp.asarray((roots / strengths)[:, :lit, None].astype(self.dtype))
        absorbing = self.xp.asarray(self.mie.losses(modes) / strengths**2)
        real = phases.real.dtype
        outgoing = (self.waves.drive[:, :lit] / power**0.5).reshape(len(roots) * lit, -1)
        outgoing = outgoing.T.astype(real, copy=False)

        absorbed = 0.0
        forward = 0j
        t_columns = []
        for fields, x in self._amplitudes(modes, incident, phases):
            count = fields.shape[2]
            intensities = (x.view(real) ** 2).sum(axis=2)
            absorbed += float((absorbing * intensities).sum())
            radiated = phases * x[:, :lit, :count]
            forward += complex((fields * radiated).sum(dtype=np.complex128))
            # A real matrix times a complex one is one real product.
            t_columns.append((outgoing @ radiated.reshape(-1, count).view(real)).view(self.dtype))
        t_matrix = np.concatenate(t_columns, axis=1)
        scattered = power * float((abs(t_matrix) ** 2).sum(dtype=np.float64))

        extinguished = -forward.real  # The optical theorem.
        imbalance = abs(absorbed - extinguished + scattered)
        if not imbalance <= _IMBALANCE * self.accuracy.residual * abs(forward):  # NaN fails too.
            subject = f"The solution at order {modes.order}"
            raise RunError(f"{subject} does not conserve energy, so it is not returned.")
        return Solution(power * absorbed, power * scattered, t_matrix)

    def _amplitudes(
        self,
        modes: Modes,
        drive: DeviceReal,
        phases: DeviceComplex,
    ) -> Iterator[tuple[DeviceReal, DeviceComplex]]:
        """Batches of the fields, each with its x as (spheres, modes, fields and some padding)."""
        spheres, lit, fields = drive.shape
        unknowns = spheres * len(modes)
        batch_columns = self._batch_columns(unknowns)
        apply = self._operator(modes, batch_columns)
        allowed = self.accuracy.residual**2 / fields
        matrix = self._dense if self.direct else None
        for first in range(0, fields, batch_columns):
            batch = drive[..., first : first + batch_columns]
            count = batch.shape[2]
            rhs = self.xp.zeros((spheres, len(modes), padded(count, COLUMNS)), self.dtype)
            rhs[:, :lit, :count] = phases * batch
            columns = rhs.reshape(unknowns, -1)
            x = None
            if matrix is None:
                x = krylov.cocg(apply, columns, allowed)
            if x is None:
                if matrix is None:
                    matrix = self._whole_matrix(modes, apply)
                x = np.linalg.solve(matrix, columns).copy(order="C")  # CuPy gives Fortran's order.
            yield batch, x.reshape(rhs.shape)

    def _batch_columns(self, unknowns: int) -> int:
        """How many fields to solve at once."""
        fitting = _BATCH_BYTES // (_COMPLEX_BYTES * unknowns) // COLUMNS * COLUMNS
        most = _MAX_BATCH_COLUMNS_ON_CPU if self.xp is np else _MAX_BATCH_COLUMNS_ON_GPU
        return min(max(fitting, _MIN_BATCH_COLUMNS), most)

    @cached_property
    def _dense(self) -> DeviceComplex:
        """I - s H s among the modes that couple at any distance."""
        roots = self.mie.roots(self.far)
        return self.xp.asarray(dense_matrix(self.far, self.centres, roots, self.dtype))

    def _operator(self, modes: Modes, columns: int) -> krylov.Operator:
        """I - s H s as a function. It reuses its result's memory, as fresh memory is slow."""
        far = len(self.far)
        if len(modes) == far:
            return lambda flat: self._dense @ flat
        xp = self.xp
        spheres = len(self.centres)
        roots = self.mie.roots(modes)
        near = NearCoupling(modes, far, self.centres, self.radii, roots, self.accuracy.near, xp)
        buffer = xp.empty(spheres * len(modes) * columns, self.dtype)

        def apply(flat: DeviceComplex) -> DeviceComplex:
            x = flat.reshape(spheres, len(modes), -1)
            fits = x.size <= buffer.size
            out = buffer[: x.size].reshape(x.shape) if fits else xp.empty(x.shape, x.dtype)
            out[:, far:] = x[:, far:]
            far_product = self._dense @ x[:, :far].reshape(spheres * far, -1)
            out[:, :far] = far_product.reshape(spheres, far, -1)
            near.add_product(x, out)
            return out.reshape(flat.shape)

        return apply

    def _whole_matrix(self, modes: Modes, apply: krylov.Operator) -> DeviceComplex:
        """For LU, when conjugate gradients have failed, as they can near a metal's resonance."""
        try:
            self.require_memory(modes, factorised=True)
        except NotEnoughMemoryError as error:
            message = f"The iteration did not converge, and a direct solution does not fit: {error}"
            raise NoRoomForLUError(message) from None
        unknowns = len(self.centres) * len(modes)
        identity = np.eye(unknowns, padded(unknowns, COLUMNS), dtype=self.dtype)
        return apply(self.xp.asarray(identity))[:, :unknowns]

    def require_memory(self, modes: Modes, factorised: bool = False) -> None:
        """Refuse to solve with these modes, by LU if `factorised`, unless that fits."""
        needed = self._peak_bytes(modes, factorised)
        if needed > self.memory_bytes:
            if self.accuracy.far:
                remedy = "Use fewer spheres"
            else:
                remedy = "Leave the order open, which keeps high orders sparse"
            raise NotEnoughMemoryError(
                f"{len(self.centres):,} spheres at order {modes.order} "
                f"need about {needed / 1e9:.3g} GB, "
                f"and {self.memory_bytes / 1e9:.3g} GB are available. "
                f"{remedy}, or find more memory."
            )

    def _peak_bytes(self, modes: Modes, factorised: bool) -> int:
        """The peak, which comes either while the fields are found or while they are solved."""
        spheres = len(self.centres)
        unknowns = spheres * len(modes)
        polar, _, _ = half_grid(self.centres, self.radiating.order, self.accuracy.waves)
        rows = spheres * len(self.radiating)
        columns = 4 * len(polar)  # Two polarisations, each with a real and an imaginary part.
        fields = min(rows, columns // 2)
        real_bytes = np.dtype(real_type(self.accuracy.waves)).itemsize

        responses = rows * columns
        gram_matrices = 2 * min(rows, columns) ** 2
        singular_vectors = (rows + 3 * columns) * fields
        finding = real_bytes * (responses + gram_matrices + singular_vectors)

        dense_coupling = _COMPLEX_BYTES * (spheres * len(self.far)) ** 2
        t_matrix_and_momentum = 6 * _COMPLEX_BYTES * fields**2
        drives = 2 * real_bytes * rows * fields
        krylov_vectors = 7 * min(_BATCH_BYTES, _COMPLEX_BYTES * unknowns * fields)
        solving = dense_coupling + t_matrix_and_momentum + drives + krylov_vectors
        if len(modes) > len(self.far):
            weakest = self.accuracy.near
            _, entries = find_links(modes, len(self.far), self.centres, self.radii, weakest)
            solving += _COMPLEX_BYTES * entries
        if self.by_angle:
            band = full_band(self.centres, self.radiating.order, self.accuracy.waves)
            solving += 12 * _COMPLEX_BYTES * band**2 * fields
        if factorised:
            solving += 3 * _COMPLEX_BYTES * unknowns**2
        return max(finding, solving)


def _on_principal_axes(centres: Array) -> Array:
    """The centres rotated so that the longest axis is z, which needs the fewest plane waves."""
    _, axes = np.linalg.eigh(centres.T @ centres)
    handedness = np.sign(np.linalg.det(axes))  # A mirror image would be another particle.
    return centres @ (axes * handedness)


def _check_size(centres: Array, radii: Array) -> None:
    low, high = SIZE_RANGE
    extent = np.ptp(centres)
    if radii.min() < low or radii.max() > high or extent > MAX_EXTENT:
        raise SizeOutOfRangeError(
            f"2 pi r / wavelength is {radii.min():.3g} to {radii.max():.3g} for the spheres, "
            f"and {extent:.3g} across the aggregate. "
            f"It must be {low:g} to {high:g}, and up to {MAX_EXTENT:g}. Are all lengths in nm?"
        )


def _check_contrast(particle: Aggregate) -> None:
    empty_cores = (particle.m_core == 1) | (particle.core_radii_nm == 0)
    if (particle.m == 1).all() and empty_cores.all():
        raise UserError("Every index is 1, so nothing scatters.")
