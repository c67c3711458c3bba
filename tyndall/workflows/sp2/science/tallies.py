"""One particle file, reduced to sums that can be added to those of other files."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.workflows.sp2.io.dataset import loss_message, set_up_segments
from tyndall.workflows.sp2.io.hk import Air, Sampling, air_of
from tyndall.workflows.sp2.io.ini import Acquisition
from tyndall.workflows.sp2.science import coatings
from tyndall.workflows.sp2.science.chain import INTERNAL, SCATTERING, Chain, Particles
from tyndall.workflows.sp2.science.closure import Closure

CORE_EDGES_NM, DIAMETER_EDGES_NM = np.arange(20.0, 601, 10), np.arange(20.0, 1001, 10)
LAG_EDGES_US = np.arange(-4.0, 14.01, 0.4)
_PAUSE_S = 10.0
_MISSED = 10
_MAX_BINS = 10**7


@dataclass
class Tally:
    """`bins` is by the bin's number since 1970. Its particles are those saved, and `one_of_every` is not applied."""

    path: Path
    setup: Acquisition
    calibration: str = ""
    span: tuple[float, float] = (np.inf, -np.inf)
    bins: pd.DataFrame = field(default_factory=pd.DataFrame)
    sizes: NDArray = field(default_factory=lambda: np.zeros((len(CORE_EDGES_NM) - 1, len(DIAMETER_EDGES_NM) - 1)))
    cores: NDArray = field(default_factory=lambda: np.zeros(len(CORE_EDGES_NM) - 1))
    lags: NDArray = field(default_factory=lambda: np.zeros(len(LAG_EDGES_US) - 1))
    closure: Closure = field(default_factory=Closure)
    notes: list[str] = field(default_factory=list)


def tally(chain: Chain, sampling: Sampling, windows: list[coatings.Window], bin_s: float, path: Path) -> Tally:
    chain = Chain(chain.settings, chain.calibration, dict(chain.beams))  # So that the order of files does not matter.
    result, air, pieces, stretches, last, kept, lost = None, None, [], [], -np.inf, 0, 0
    for segment, setup in set_up_segments(path, chain.settings.ini, chain.settings.sample_rate_hz):
        kept, lost = kept + len(segment.ends), lost + segment.lost_records
        if not len(segment.ends):
            continue
        if result is None:
            result = Tally(path, setup)
            if segment.geometry.is_xr:
                result.notes.append("An SP2-XR keeps traces of only some particles, so they give no concentrations.")
            elif setup.ini is None:
                raise UserError(f"{path} has no .ini file beside it to say how many particles were saved. Give --ini.")
            else:
                offset_h = round((float(segment.local_s[0]) - segment.buffer_s[0] + 43_200) % 86_400 / 900) / 4 - 12
                air = air_of(path, offset_h, sampling)
        particles = chain(segment, setup)
        columns, result.calibration = particles.columns, particles.calibration
        seconds = columns["time"].view(np.int64) / 1e9
        result.span = min(result.span[0], seconds.min()), max(result.span[1], seconds.max())
        _count_sizes(result, columns)
        if air:
            stretches.append(_stretches(seconds, last, segment.lost > 0, setup, air))
            pieces.append(_sums(particles, windows, air.covers(seconds), (seconds // bin_s).astype(np.int64)))
            last = seconds.max()
    assert result is not None
    if air:
        sampled = _sampled(np.concatenate(stretches), bin_s, air, path)
        result.bins = pd.concat([*pieces, sampled]).groupby(level=0).sum()
        if not result.bins["seconds"].sum() and kept > 1:
            raise UserError(
                f"{path}: no housekeeping file has a valid flow, with the laser on, for the time of its particles. "
                "Give --hk, or --least-laser-v if the laser's monitor reads too low."
            )
    result.notes += [loss_message(path, lost, kept)] * bool(lost)
    return result


def _count_sizes(result: Tally, columns: dict[str, NDArray]) -> None:
    core, diameter = columns["core_diameter_nm"], columns["diameter_nm"]
    sized = np.isfinite(core + diameter)
    result.sizes += np.histogram2d(core[sized], diameter[sized], (CORE_EDGES_NM, DIAMETER_EDGES_NM))[0]
    result.cores += np.histogram(core[np.isfinite(core)], CORE_EDGES_NM)[0]
    result.lags += np.histogram(columns["lag_us"][np.isfinite(columns["lag_us"])], LAG_EDGES_US)[0]
    result.closure.add(columns)


def _sums(particles: Particles, windows: list[coatings.Window], used: NDArray[np.bool_], bins: NDArray) -> pd.DataFrame:
    columns = particles.columns
    soot = columns["incandescent"]
    amounts = {
        "soot": soot,
        "others": ~soot,
        "scatterers": columns["kind"] == SCATTERING,
        "internal": columns["kind"] == INTERNAL,
        "mass_fg": particles.least_mass_fg,
        "unweighed": soot & np.isnan(columns["core_mass_fg"]),
        **coatings.amounts(columns["core_diameter_nm"], columns["coating_thickness_nm"], windows),
    }
    return pd.DataFrame(amounts)[used].groupby(bins[used]).sum()


def _stretches(seconds: NDArray, last: float, damage: NDArray[np.bool_], setup: Acquisition, air: Air) -> NDArray:
    """The (start, end) of each stretch in which particles were being recorded, going on from the time `last`.

    A long wait for a particle is clean air, unless the instrument counted particles in it, or was set to pause.
    """
    order = np.argsort(seconds, kind="stable")
    ends = np.maximum(seconds[order], last)
    starts = np.append(last, ends[:-1])
    wait, broken = ends - starts, damage[order] | np.isinf(starts)
    if setup.minutes_on < setup.minutes_of:
        broken |= wait > 0.98 * 60 * (setup.minutes_of - setup.minutes_on)
    long = np.flatnonzero((wait > _PAUSE_S) & ~broken)
    broken[long] = air.between("particles", starts[long] + 2, ends[long] - 2) > _MISSED + 2 * setup.one_of_every
    firsts = np.union1d(0, np.flatnonzero(broken))
    return np.column_stack([np.where(broken, ends, starts)[firsts], ends[np.append(firsts[1:], len(ends)) - 1]])


def _sampled(stretches: NDArray, bin_s: float, air: Air, path: Path) -> pd.DataFrame:
    """The time, the volume and the instrument's own count in each bin."""
    first, last = (stretches // bin_s).astype(np.int64).T
    if (last - first + 1).sum() > _MAX_BINS:
        raise UserError(f"{path} spans over {_MAX_BINS:,} bins. Choose a longer --bin-minutes.")
    bins = np.concatenate([np.arange(low, high + 1) for low, high in zip(first, last, strict=True)])
    starts, ends = np.clip(stretches.repeat(last - first + 1, axis=0).T, bins * bin_s, (bins + 1) * bin_s)
    return pd.DataFrame({name: air.between(name, starts, ends) for name in ("seconds", "cm3", "particles")}, bins)
