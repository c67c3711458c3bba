"""The particle: spheres that do not overlap, each perhaps with a concentric core."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from tyndall.core.errors import UserError
from tyndall.kernels.backend.checks import finite, require

MAX_SPHERES = 20_000
OVERLAP = 1e-3
"""The share of their radii by which two spheres may overlap, because position files are rounded."""


class Aggregate:
    """Spheres in a vacuum. For another clear medium, divide the indices and the wavelength by its index.

    Args:
        centres_nm: (N, 3).
        radii_nm: the outer radii. This and the rest are one value, or one a sphere.
        m: the index n + ik. With cores, it is the shell's.
        core_radii_nm, m_core: concentric cores. A radius of 0 means none.
    """

    def __init__(
        self,
        centres_nm: ArrayLike,
        radii_nm: ArrayLike,
        m: ArrayLike,
        core_radii_nm: ArrayLike | None = None,
        m_core: ArrayLike | None = None,
    ) -> None:
        self.centres_nm = np.atleast_2d(finite("centres_nm", centres_nm, np)).copy()
        if self.centres_nm.shape[1:] != (3,) or not 1 <= len(self.centres_nm) <= MAX_SPHERES:
            raise UserError(f"centres_nm is {self.centres_nm.shape}, but must be (N, 3) with N up to {MAX_SPHERES:,}.")
        if (core_radii_nm is None) != (m_core is None):
            raise UserError("core_radii_nm and m_core go together.")
        self.radii_nm, self.m = self._each("radii_nm", radii_nm, np.float64), self._index("m", m)
        require("radii_nm", self.radii_nm, self.radii_nm > 0, "be above 0")
        cores = self._each("core_radii_nm", 0.0 if core_radii_nm is None else core_radii_nm, np.float64)
        require(
            "core_radii_nm", cores, (cores >= 0) & (cores <= self.radii_nm * (1 + 1e-9)), "lie between 0 and radii_nm"
        )
        self.core_radii_nm = np.minimum(cores, self.radii_nm)
        self.m_core = self.m if m_core is None else self._index("m_core", m_core)
        if pair := overlapping(self.centres_nm, self.radii_nm):
            i, j = pair
            raise UserError(
                f"Spheres {i} and {j} (counting from 0) overlap: their centres are "
                f"{np.linalg.norm(self.centres_nm[i] - self.centres_nm[j]):.6g} nm apart, and their radii sum to "
                f"{self.radii_nm[i] + self.radii_nm[j]:.6g} nm. The T-matrix method holds only for separate spheres."
            )

    def _each(self, name: str, values: ArrayLike, dtype: type) -> NDArray:
        if (array := finite(name, values, np, dtype)).shape not in ((), (1,), (len(self),)):
            raise UserError(f"{name} has the shape {array.shape}, but there are {len(self)} spheres.")
        return np.broadcast_to(array, len(self)).copy()

    def _index(self, name: str, values: ArrayLike) -> NDArray[np.complex128]:
        m = self._each(name, values, np.complex128)
        require(name, m, m.imag >= 0, "have k >= 0: an index is n + ik")
        require(
            name, m, (m.real > 0) & (abs(m) >= 1e-2) & (abs(m) <= 1e3), "have n > 0, and a modulus of 0.01 to 1,000"
        )
        return m

    def __len__(self) -> int:
        return len(self.centres_nm)

    @property
    def volume_radius_nm(self) -> float:
        """The radius of a sphere of the same volume, shells included."""
        return float(np.cbrt((self.radii_nm**3).sum()))


def overlapping(centres: NDArray, radii: NDArray) -> tuple[int, int] | None:
    """A pair of spheres that overlap, if there is one. The larger of the two finds it."""
    tree = KDTree(centres)
    for i, (centre, radius) in enumerate(zip(centres, radii, strict=True)) if _may_overlap(tree, radii) else ():
        near = np.array(tree.query_ball_point(centre, 2.0 * radius))
        inside = (np.linalg.norm(centres[near] - centre, axis=1) < (1 - OVERLAP) * (radius + radii[near])) & (near != i)
        if inside.any():
            j = int(near[inside].min())
            return min(i, j), max(i, j)
    return None


def _may_overlap(tree: KDTree, radii: NDArray) -> bool:
    return bool((tree.query(tree.data, k=[2])[0][:, 0] < (1 - OVERLAP) * (radii + radii.max())).any())
