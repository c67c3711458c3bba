"""The check of LEO on pure scatterers, whose true height is known: fitted over true height should be 1."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tyndall.workflows.sp2.science.chain import SCATTERING

LEAST_HEIGHT = 10_000.0
_EDGES = np.linspace(-1.0, 5.0, 6001)


def ratios(columns: Any) -> NDArray[np.float64]:
    """For scatterers above 10,000 counts that do not saturate the high gain."""
    height = np.asarray(columns["scattering_height"])
    used = (np.asarray(columns["kind"]) == SCATTERING) & ~np.asarray(columns["low_gain"]) & (height > LEAST_HEIGHT)
    found = np.asarray(columns["leo_height"])[used] / height[used]
    return found[np.isfinite(found)]


@dataclass
class Closure:
    """A fine histogram of the ratios, so that any number of files can be summed."""

    counts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(len(_EDGES) - 1, np.int64))

    def add(self, columns: Any) -> None:
        self.counts += np.histogram(np.clip(ratios(columns), -1.0, 5.0), len(self.counts), (-1.0, 5.0))[0]

    def figures(self) -> dict[str, Any]:
        if not (total := int(self.counts.sum())):
            return {"closure_particles": 0}
        places = np.searchsorted(np.cumsum(self.counts), np.array([0.16, 0.5, 0.84]) * total)
        low, median, high = _EDGES[places].round(3).tolist()
        return {"closure_particles": total, "closure_median": median, "closure_16": low, "closure_84": high}


def describe(figures: Any) -> str:
    if not figures["closure_particles"]:
        return f"LEO closure: none, as no unsaturated scatterer above {LEAST_HEIGHT:,.0f} counts has a LEO fit."
    return (
        "LEO closure: fitted over true height has the median {closure_median:.2f} (16-84%: {closure_16:.2f} to "
        "{closure_84:.2f}) on {closure_particles:,} scatterers."
    ).format_map(figures)
