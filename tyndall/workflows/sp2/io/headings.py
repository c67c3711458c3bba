"""What a heading of a calibration sheet says: its quantity, unit, detector and gain."""

import re
from dataclasses import dataclass
from typing import Literal

Quantity = Literal["diameter", "equivalent diameter", "mass", "height"]
Detector = Literal["scattering", "broadband"]
Gain = Literal["high", "low"]

_MATERIALS = {
    "psl": r"\bpsls?\b|polystyrene|\blatex\b",
    "aquadag": r"aqua ?dag",
    "fullerene": r"fulleren",
}
MATERIALS = tuple(_MATERIALS)

_NM_PER_UNIT = {r"nm|nanomet\w+": 1.0, r"um|microns?|micromet\w+": 1e3, "mm": 1e6, "cm": 1e7, "m": 1e9}
_FG_PER_UNIT = {
    "ag|attograms?": 1e-3,
    "fg|femtograms?": 1.0,
    "pg|picograms?": 1e3,
    "ng|nanograms?": 1e6,
    "g|grams?": 1e15,
    "kg": 1e18,
}

# Operators keep their statistics and their own fits beside the measurements.
_NOT_A_MEASUREMENT = re.compile(
    r"\b(std\w*|stdev|sd|dev|deviation|sigma|err|error|uncertainty|residuals?|ratio|slope|intercept|predicted"
    r"|fwhm|width|position|pos|time|noise|threshold|conc|concentration|density|area|section|log|ln|number|flow)\b|±|\+/-"
)
_DIAMETER = re.compile(r"\b(diameters?|diam|dia|size|mobility|dp|dm|dmob|dve|dme|ved|med)\b|^d\b(?! counts)")
_EQUIVALENT = re.compile(r"\b((mass|volume|vol) eq\w*|dve|dme|ved|med|core|optical|aerodynamic)\b")
_MASS = re.compile(r"\bmass\b|^(m|mp|r?bc) [fp]g$")
_HEIGHT = re.compile(r"\b(heights?|ht|pkht|peak|pk|amplitude|amp|signal|adc|a d|response)\b")
_NOT_A_HEIGHT = re.compile(r"\b(baseline|offset|pmt)\b")
_SCALED_HEIGHT = re.compile(r"\b(scaled|normali[sz]ed|0 75)\b")
_VOLTS = re.compile(r"\b(m?v|volts?|voltage)\b")
_POWER_OF_TEN = re.compile(r"\b(10 ?\^|10 ?\*\*|10-\d|10⁻|1e[+-]?\d|[x\N{MULTIPLICATION SIGN}] ?10)", re.IGNORECASE)

# Channels are numbered as in the records, and abbreviated as in the maker's software: BBHG is
# broadband at high gain.
_CHANNEL = r"\b(ch|chan|channel) ?"
_DETECTORS: dict[Detector, str] = {
    "scattering": rf"\b(scat\w*|sca|sc|sc[hl]g)\b|{_CHANNEL}[04]\b",
    "broadband": rf"\b(broad ?band|incan\w*|inc|lii|bb|bb[hl]g)\b|{_CHANNEL}[15]\b",
}
_OTHER_DETECTOR = re.compile(rf"\b(narrow\w*|nb|nb[hl]g|split|sp[hl]g)\b|{_CHANNEL}[2367]\b")
_GAINS: dict[Gain, str] = {
    "high": rf"\b(hi(gh)? ?gain|(sc|bb)?hg)\b|{_CHANNEL}[01]\b",
    "low": rf"\b(low? ?gain|(sc|bb)?lg)\b|{_CHANNEL}[45]\b",
}


@dataclass(frozen=True)
class Meaning:
    """What a column holds.

    Attributes:
        quantity: an equivalent diameter is one that is worked out from a mass or a signal.
        factor: turns the values into nm, fg or counts. None if the unit is missing or unknown.
        detector: that of a height, if the heading names it.
        gain: likewise.
    """

    quantity: Quantity
    factor: float | None
    detector: Detector | None = None
    gain: Gain | None = None


STANDARD_COLUMNS = {
    "diameter_nm": Meaning("diameter", 1.0),
    "mass_fg": Meaning("mass", 1.0),
    "height_high_gain": Meaning("height", 1.0, gain="high"),
    "height_low_gain": Meaning("height", 1.0, gain="low"),
}
"""What a user may declare a column to be."""


def words_of(text: str) -> str:
    """The text in lower case, with one space between words and no punctuation."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)  # As in PeakHeight.
    text = text.casefold().replace("\N{GREEK SMALL LETTER MU}", "u")
    return " ".join(re.findall(r"[^\W_]+|±|\+/-", text))


def materials_in(text: str) -> set[str]:
    """Those of `MATERIALS` that a text names."""
    words = words_of(text)
    return {name for name, pattern in _MATERIALS.items() if re.search(pattern, words)}


def gain_in(text: str) -> Gain | None:
    """The gain that a text names, unless it names both."""
    words = words_of(text)
    gains = [gain for gain, pattern in _GAINS.items() if re.search(pattern, words)]
    return gains[0] if len(gains) == 1 else None


def names_a_detector(text: str) -> bool:
    """Whether a text names any of the instrument's detectors."""
    words = words_of(text)
    return bool(_detector(words) or _OTHER_DETECTOR.search(words))


def meaning_of(heading: str) -> Meaning | None:
    """None for a column that a calibration does not need."""
    words = words_of(heading)
    if _NOT_A_MEASUREMENT.search(words):
        return None
    meaning = _particle_meaning(heading, words) or _height_meaning(words)
    if meaning and _POWER_OF_TEN.search(heading):
        return Meaning(meaning.quantity, None, meaning.detector, meaning.gain)
    return meaning


def _particle_meaning(heading: str, words: str) -> Meaning | None:
    """A diameter without a unit is in nm. A mass has no such convention."""
    if re.search(r"\b(radius|wavelength)\b", words):
        return None
    is_length = re.search(r"\b[nu]m$", words) and not _HEIGHT.search(words) and not _detector(words)
    if _DIAMETER.search(words) or is_length:
        factor = _factor(words.removeprefix("d m "), _NM_PER_UNIT)
        has_brackets = re.search(r"[(\[]", heading)
        if factor is None and not has_brackets:
            factor = 1.0
        return Meaning("equivalent diameter" if _EQUIVALENT.search(words) else "diameter", factor)
    if _MASS.search(words) and not _HEIGHT.search(words):
        return Meaning("mass", _factor(words, _FG_PER_UNIT))
    return None


def _factor(words: str, factors: dict[str, float]) -> float | None:
    """That of the first unit in the list that is named. One after a number, as in 0.7 g/cm3, is a remark."""
    for unit, factor in factors.items():
        if re.search(rf"(?<!\d )\b({unit})\b(?! (cm|cc|m3|ml))", words):
            return factor
    return None


def _detector(words: str) -> Detector | None:
    detectors = [detector for detector, pattern in _DETECTORS.items() if re.search(pattern, words)]
    return detectors[0] if detectors else None


def _height_meaning(words: str) -> Meaning | None:
    if _OTHER_DETECTOR.search(words) or _SCALED_HEIGHT.search(words):
        return None
    detector = _detector(words)
    gains = [gain for gain, pattern in _GAINS.items() if re.search(pattern, words)]
    if len(gains) > 1:
        return None  # One gain over the other.
    if not gains:
        gains = [gain for gain in _GAINS if gain in words.split()]
    names_a_channel = bool(detector or gains) and not _NOT_A_HEIGHT.search(words)
    if not _HEIGHT.search(words) and not names_a_channel:
        return None
    factor = None if _VOLTS.search(words) else 1.0
    return Meaning("height", factor, detector, gains[0] if gains else None)
