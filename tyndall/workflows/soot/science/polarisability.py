"""How a coated sphere that is far smaller than the wavelength responds to a field."""

import numpy as np
from numpy.typing import ArrayLike

from tyndall.kernels.arrays import ComplexArray


def polarisability(
    m_core: ArrayLike,
    m_shell: ArrayLike,
    radius_ratio: ArrayLike,
    order: int = 1,
) -> ComplexArray:
    """The electrostatic polarisability of one multipole, in units of the outer radius.

    At order 1 this is the coated sphere of Bohren and Huffman (1983), chapter 5, and for a bare
    sphere it is (m**2 - 1) / (m**2 + 2). `radius_ratio` is the core's radius over the shell's.
    """
    eps_core = np.asarray(m_core) ** 2
    eps_shell = np.asarray(m_shell) ** 2
    coupling = order * eps_core + (order + 1) * eps_shell
    contrast = np.asarray(radius_ratio) ** (2 * order + 1) * (eps_core - eps_shell)
    numerator = (eps_shell - 1) * coupling + contrast * (order + (order + 1) * eps_shell)
    from_shell = (order * eps_shell + order + 1) * coupling
    from_core = order * (order + 1) * (eps_shell - 1) * contrast
    return order * numerator / (from_shell + from_core)
