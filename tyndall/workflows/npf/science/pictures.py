"""What the classifiers see of a day: half hours by sizes from 2.8 to 250 nm, and inputs made from that picture."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, uniform_filter1d

from tyndall.workflows.npf.science.days import HOURS, Day
from tyndall.workflows.npf.science.scans import DIAMETERS_NM, PER_DECADE

_SIZES = slice(9, 49)
PICTURE_NM, PICTURE_HOURS = DIAMETERS_NM[_SIZES], HOURS[1::3]
SHAPE = (len(PICTURE_HOURS), len(PICTURE_NM))
CNN_SHAPE = (*SHAPE, 4)
_COLOUR_DECADES = 3.0
_FLOOR, _BLUR = 0.2, (0, 1.0, 1.0)


def _mean(values: NDArray, axis: int | tuple[int, ...]) -> NDArray:
    return np.nansum(values, axis, keepdims=True) / np.maximum(np.isfinite(values).sum(axis, keepdims=True), 1)


def picture(day: Day) -> NDArray[np.float32]:
    thirds = day.dndlogdp[:, _SIZES].reshape(SHAPE[0], -1, SHAPE[1])
    return np.where(np.isfinite(thirds).any(axis=1), _mean(thirds, 1)[:, 0], np.nan).astype(np.float32)


def cnn_inputs(pictures: NDArray, random: np.random.Generator | None = None) -> NDArray[np.float32]:
    """The logarithm against the day's own level, its change through the day, what was measured, and the size.

    None of these changes with the unit, or with how clean a site is. With `random`, days are shifted a little.
    """
    if random is not None:
        hours = np.arange(SHAPE[0]) + random.integers(-3, 4, (len(pictures), 1))
        pictures = np.take_along_axis(pictures, hours.clip(0, SHAPE[0] - 1)[..., None], axis=1)
    measured = np.isfinite(pictures)
    level = _mean(pictures[..., (PICTURE_NM > 9) & (PICTURE_NM < 65)], (1, 2))
    # Blurred and with a floor, since single counts among zeros would otherwise be the picture's strongest features.
    weight = np.where(measured, gaussian_filter(measured.astype(np.float32), _BLUR), np.nan)
    log = np.log10(gaussian_filter(np.nan_to_num(pictures), _BLUR) / weight / np.maximum(level, 1e-30) + _FLOOR)
    channels = (2 * log, 3 * (log - _mean(log, 1)), measured, measured * np.linspace(-1, 1, SHAPE[1]))
    return np.nan_to_num(np.stack(channels, axis=-1, dtype=np.float32))


def colour_scale(pictures: NDArray) -> dict[str, float]:
    """One scale for all of a site's days, and the sizes that most of them have."""
    sizes = np.flatnonzero(np.isfinite(pictures).mean(axis=(0, 1)) > 0.3)
    return {"top": float(np.nanquantile(pictures, 0.998)), "first": int(sizes[0]), "last": int(sizes[-1])}


def colour_plots(pictures: NDArray, scale: dict[str, float]) -> NDArray[np.float32]:
    """RGB surface plots as the paper's network saw them: time across, size upward, and gaps white."""
    from matplotlib import colormaps

    shown = pictures[..., int(scale["first"]) : int(scale["last"]) + 1].transpose(0, 2, 1)[:, ::-1]
    shade = 1 + np.log10(np.maximum(shown / scale["top"], 1e-30)) / _COLOUR_DECADES
    return colormaps["jet"].with_extremes(bad="white")(shade, bytes=True)[..., :3] / np.float32(255)


def _band(pictures: NDArray, low_nm: float, high_nm: float) -> NDArray:
    """The number in a band, by half hour. Gaps get the day's median, and an unmeasured band is 0."""
    inside = pictures[..., (low_nm * 0.99 <= PICTURE_NM) & (high_nm * 0.99 > PICTURE_NM)]
    number = np.where(np.isfinite(inside).any(axis=2), np.nansum(inside, axis=2, dtype=float) / PER_DECADE, np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nan_to_num(np.where(np.isnan(number), np.nanmedian(number, axis=1, keepdims=True), number))


def one_feature(pictures: NDArray) -> NDArray:
    """The logarithm of the daily maximum minus the median, in the number from 10 to 25 nm."""
    number = _band(pictures, 10, 25)
    return np.log10(number.max(axis=1) - np.median(number, axis=1) + 1e-3)[:, None]


def band_features(pictures: NDArray) -> NDArray:
    """In three bands: the maximum, the median, day minus night, and the range, rise and peak of a 3 h mean."""
    columns, daytime, night = [], (PICTURE_HOURS > 9) & (PICTURE_HOURS < 18), PICTURE_HOURS < 6
    for limits in ((10, 14), (14, 25), (25, 60)):
        number = _band(pictures, *limits)
        log = np.log10(number + 1e-3 + 0.01 * number.mean(axis=1, keepdims=True))
        smooth = uniform_filter1d(log, 6, axis=1)
        contrast = log[:, daytime].mean(axis=1) - log[:, night].mean(axis=1)
        rise = (smooth - np.minimum.accumulate(smooth, axis=1)).max(axis=1)
        columns += [
            log.max(axis=1),
            np.median(log, axis=1),
            contrast,
            np.ptp(smooth, axis=1),
            rise,
            smooth.argmax(axis=1),
        ]
    return np.column_stack(columns)
