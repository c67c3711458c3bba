"""A map's sums over time, and how it compares with the model's own optics."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

COMPARED = {"ssa": "SSA at 550 nm", "angstrom": "Angstrom exponent"}


@dataclass(frozen=True)
class Summary:
    sums: dict[str, NDArray]

    @classmethod
    def of(
        cls,
        regime: NDArray,
        flag: NDArray,
        ours: Mapping[str, NDArray],
        comparable: Mapping[str, NDArray],
        own: Mapping[str, NDArray],
        regimes: int,
    ) -> "Summary":
        """From (time, lat, lon) arrays. `own` has those of the compared quantities that the files hold.

        `comparable` is `ours` at the wavelengths of `own`.
        """
        sums = {
            "regimes": np.array([(regime == n).sum(axis=0) for n in range(1, regimes + 1)]),
            "flags": np.bincount(flag.ravel(), minlength=8),
        }
        for name, values in ours.items():
            sums[name] = np.nansum(values, axis=0, dtype=float)
            if name in own:
                theirs = np.where(np.isnan(values), np.nan, own[name])
                difference = comparable[name] - theirs
                parts = (np.isfinite(theirs), theirs, difference, difference**2)
                sums[f"own_{name}"] = np.array([np.nansum(part, axis=0, dtype=float) for part in parts])
        return cls(sums)

    def __add__(self, other: "Summary") -> "Summary":
        return Summary({name: values + other.sums[name] for name, values in self.sums.items()})

    def means(self, lat: NDArray, lon: NDArray, names: pd.Series, flags: Mapping[str, int]) -> xr.Dataset:
        counts, flagged, grid = self.sums["regimes"], self.sums["flags"], ("lat", "lon")
        trusted = np.where(counts.any(axis=0), counts.sum(axis=0), np.nan)
        fields = {
            "commonest_regime": np.where(trusted > 0, counts.argmax(axis=0) + 1, 0),
            "trusted_share": counts.sum(axis=0) * trusted.size / flagged.sum(),
        }
        figures = {
            f"share_{name}": float(flagged[np.arange(8) & bit > 0].sum() / flagged.sum()) for name, bit in flags.items()
        }
        for name in COMPARED:
            fields[name] = self.sums[name] / trusted
            if f"own_{name}" in self.sums and (both := self.sums[f"own_{name}"])[0].any():
                fields[f"own_{name}"] = both[1] / np.where(both[0] > 0, both[0], np.nan)
                fields[f"{name}_minus_own"] = both[2] / np.where(both[0] > 0, both[0], np.nan)
                count, _, difference, square = both.sum(axis=(1, 2))
                figures |= {f"{name}_bias": difference / count, f"{name}_rms": np.sqrt(square / count)}
        frequency = {"frequency": (("regime", *grid), counts / trusted)}
        coordinates = {
            "lat": lat,
            "lon": lon,
            "regime": names.index.to_numpy(),
            "name": ("regime", names.to_numpy(object)),
        }
        return xr.Dataset(
            {**{name: (grid, values) for name, values in fields.items()}, **frequency}, coordinates, figures
        )
