"""What the designs of simulated databases share."""

import numpy as np

from tyndall.kernels.arrays import Array

SHARE_ON_EACH_FACE = 0.02


def onto_faces(uniform: Array, share_on_lowest: float = SHARE_ON_EACH_FACE) -> Array:
    """Stretch draws from 0 to 1, so that some land exactly on each end.

    A model is worst at the edge of its data, and users do ask for the edge: no absorption, or no coating.
    """
    stretched = (uniform - share_on_lowest) / (1 - (share_on_lowest + SHARE_ON_EACH_FACE))
    return np.clip(stretched, 0.0, 1.0)
