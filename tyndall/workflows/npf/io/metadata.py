"""What the metadata of NetCDF, EBAS and ICARTT files say, in their many spellings, of sizes and values."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.science.scans import Polarity, Scans
from tyndall.workflows.npf.science.settings import ReadSettings

SIZE_UNIT_REMEDY = "Give --size-unit nm, um or m (in a job, database.size_unit)."
VALUES_REMEDY = "If they are in 1/cm3, give --values dndlogdp or --values per-channel (in a job, database.values)."
VARIABLE_REMEDY = "Choose one with --variable (in a job, database.variable)."

LENGTH_UNIT = r"(?:nm|[uµμ]m|nanomet(?:er|re)s?|micromet(?:er|re)s?|microns?)"
"""A pattern for the units in which running text gives sizes."""

_NM_PER_LENGTH = {
    r"nm|nanomet(er|re)s?": 1.0,
    r"[uµμ]m|micromet(er|re)s?|microns?": 1e3,
    r"m|met(er|re)s?": 1e9,
}

# The patterns for units of concentration apply to the text that `_plain_unit` leaves.
_CM3_PER_VOLUME = {
    r"/(cm3|cc|ml)|(cm-3|cc-1|ml-1)|/cubiccentimet(er|re)|/centimet(er|re)3": 1.0,
    r"/(l|lit(er|re)|dm3)|(l-1|dm-3)": 1e3,
    r"/m3|m-3|/cubicmet(er|re)|/met(er|re)3": 1e6,
}
_NO_UNIT = ("", "none", "unitless", "n/a", "na", "-")
_NO_PART_OF_A_UNIT = re.compile(
    r"""(d[nw]\W*d\W*|/\s*d)(log|ln)_?(10|e)?\W*(d_?p?|r)?
    | (at\W*)?(stp|ambient|amb) | std | standard | part(icles?)? | number | counts?(?=\s*(/|per|c?m))
    | [\s\#^*()\[\]{},._·]""",
    re.VERBOSE,
)
_PER_LENGTH = re.compile(r"(/(?P<over>nm|[uµμ]m)|(?P<times>nm|[uµμ]m)-1)$")
_OTHER_WEIGHT = re.compile(
    r"""(?<![a-z]) d[vsam] [\s/_]* d[\s_(]*(log|ln)
    | (?<![a-z]) ([nuµμ]m\W{0,2}[23²³] | [nuµμmk]g) \s* (/|\s+s?c?m)
    | (?<![a-z]) (volume|surface|area|mass) [\s_]* (size|distribution|concentration)""",
    re.IGNORECASE | re.VERBOSE,
)

Kind = Literal["dN/dlogDp", "dN/dlnDp", "dN/dDp", "per-channel"]
_KINDS: dict[Kind, str] = {
    "dN/dlnDp": r"(d\(?[nw]\)?[\s/_]*|3\s*/\s*)d[\s_(]*(ln|log_?e)",
    "dN/dlogDp": r"(d\(?[nw]\)?[\s/_]*|3\s*/\s*)d[\s_(]*log",
    "dN/dDp": r"(?<![a-z])dn[\s/_]*d[\s_(]*dp?(?![a-z])",
    "per-channel": r"(number|concentration|particles)s?[\s_]+(per|in[\s_]each)[\s_]+(size[\s_])?(bin|channel)",
}

_SIGNS: dict[Polarity, str] = {"negative": "n|neg|negative", "positive": "p|pos|positive"}

_CLAUSE_END = re.compile(r"[;,\n]|\.\s")
_NO_STATEMENT = re.compile(r"\b(not|no|convert|multiply|divide|obtain|get|factor|flow)\b", re.IGNORECASE)
_STANDARD = re.compile(
    r"(?<![a-z])(?<!from )(stp|stdpt|s(td)?[\s_]?cm\W{0,2}3|standard (temperature|conditions|pressure|cubic))(?![a-z])",
    re.IGNORECASE,
)
_TEMPERATURE = re.compile(r"(?<![\d.])(?P<value>\d{1,3}(\.\d+)?)\s*(°|deg\w*\.?)?\s*(?P<unit>K|C)(elvin|elsius)?\b")
_PRESSURE = re.compile(
    r"(?<![\d.])(?P<value>\d{1,6}(\.\d+)?)\s*(?P<unit>[hk]?pa|mb|bar|atm|torr)(ar)?\b", re.IGNORECASE
)
_PA_PER_UNIT = {"pa": 1.0, "hpa": 100.0, "mb": 100.0, "kpa": 1e3, "bar": 1e5, "atm": 101_325.0, "torr": 133.322}
_FREEZING_K = 273.15
_STANDARD_TEMPERATURES_K = (270, 300)
_STANDARD_PRESSURES_PA = (99_000, 102_000)


class Reference(NamedTuple):
    """The temperature and the pressure at which a cm3 is meant. None stands for the ambient one."""

    temperature_k: float | None = None
    pressure_pa: float | None = None


AMBIENT = Reference()
STP = Reference(273.15, 101_325.0)


@dataclass(frozen=True)
class Quantity:
    """What a file says that its values are.

    Attributes:
        kind: how they depend on the width of a channel, or None if it does not say.
        cm3: the volume that they are counted in, or None if it does not say, or not in a known unit.
        per_nm: for dN/dDp, the unit of its diameter in nm.
        has_unknown_unit: whether it states a unit that is not a number concentration.
        is_number: False for a distribution of surface, volume or mass.
    """

    kind: Kind | None
    cm3: float | None
    per_nm: float | None = None
    has_unknown_unit: bool = False
    is_number: bool = True

    @property
    def is_settled(self) -> bool:
        """Whether the values can be turned into dN/dlogDp in 1/cm3."""
        return self.kind is not None and self.cm3 is not None


def nm_per(unit: str) -> float | None:
    """The length of a unit in nm, or None if it is not nm, um or m."""
    for spellings, length_nm in _NM_PER_LENGTH.items():
        if re.fullmatch(spellings, unit.strip("()[] ").lower()):
            return length_nm
    return None


def quantity_of(unit: str, description: str, comments: str = "") -> Quantity:
    """From a variable's unit, and its names and description. `comments` count only where those are silent."""
    own_text = f"{unit}\n{description}"
    kind = _kind_in(own_text) or _kind_in("\n".join(_statements(comments)))
    plain = _plain_unit(unit)
    per_nm = None
    per_length = _PER_LENGTH.search(plain)
    if per_length:
        kind = "dN/dDp"
        per_nm = nm_per(per_length["over"] or per_length["times"])
        plain = plain[: per_length.start()]
    cm3 = next((cm3 for spellings, cm3 in _CM3_PER_VOLUME.items() if re.fullmatch(spellings, plain)), None)
    return Quantity(
        kind=kind,
        cm3=cm3,
        per_nm=per_nm,
        has_unknown_unit=cm3 is None and plain not in _NO_UNIT,
        is_number=not _OTHER_WEIGHT.search(own_text),
    )


def as_dndlogdp(scans: Scans, quantity: Quantity, settings: ReadSettings, path: Path) -> Scans:
    """Scans whose values are as `quantity` says, in dN/dlog10(Dp) per cm3 as far as that is settled.

    dN/dlog10(Dp) = ln(10) dN/dlnDp = ln(10) Dp dN/dDp (Seinfeld and Pandis 2016, section 8.1).
    """
    if quantity.kind == "dN/dDp" and quantity.per_nm is None:
        raise UserError(f"{path}: its dN/dDp needs a unit that names the length, such as cm-3 nm-1.")
    values = scans.dndlogdp / (quantity.cm3 or 1.0)
    if quantity.kind == "dN/dlnDp":
        values *= math.log(10)
    elif quantity.per_nm is not None:
        values *= math.log(10) * scans.diameter_nm / quantity.per_nm
    elif quantity.kind == "per-channel":
        values /= np.diff(scans.edges)
    scaled = quantity.is_settled or settings.values is not None
    return replace(scans, dndlogdp=values, scaled=scaled, settled=quantity.kind is not None)


def with_bounds(scans: Scans, bounds_nm: Array | None) -> Scans:
    """The scans with the (channel, 2) bounds that their file states, if those meet and hold the midpoints."""
    if bounds_nm is None or len(bounds_nm) != len(scans.diameter_nm) or not (bounds_nm > 0).all():
        return scans
    lower = np.sort(np.log10(bounds_nm.min(axis=1)))
    upper = np.sort(np.log10(bounds_nm.max(axis=1)))
    middle = np.log10(scans.diameter_nm)
    hold_midpoints = ((lower < middle) & (middle < upper) & np.isfinite(upper)).all()
    if not hold_midpoints or not (upper[:-1] < middle[1:]).all() or not (middle[:-1] < lower[1:]).all():
        return scans
    return replace(scans, edges=np.append(lower, upper[-1]))


def with_reference(scans: Scans, reference: Reference) -> Scans:
    """The scans, marked as counted per volume at `reference`."""
    return replace(scans, reference_temperature_k=reference.temperature_k, reference_pressure_pa=reference.pressure_pa)


def polarity_in(text: str) -> Polarity:
    """The polarity of the ions that a text names, as neg_ions and n_ion do. Empty if it names none."""
    for polarity, sign in _SIGNS.items():
        spellings = rf"(?<![a-z])(({sign})[ _]?(air[ _])?ions?|ions?[ _]({sign}))(?![a-z])"
        if re.search(spellings, text, re.IGNORECASE):
            return polarity
    return ""


def says_standard(text: str) -> bool:
    """Whether the text says that concentrations are per standard volume, and not only how to make them so."""
    return any(_STANDARD.search(clause) for clause in _statements(text))


def standard_conditions(text: str) -> Reference:
    """The temperature and pressure on the lines that speak of standard conditions, or else those of `STP`."""
    lines = "\n".join(line for line in text.splitlines() if _STANDARD.search(line))
    temperature_k = temperature_in(lines, _STANDARD_TEMPERATURES_K)
    pressure_pa = pressure_in(lines, _STANDARD_PRESSURES_PA)
    return Reference(temperature_k or STP.temperature_k, pressure_pa or STP.pressure_pa)


def temperature_in(text: str, limits_k: tuple[float, float]) -> float | None:
    """The first temperature in the text that lies within the limits, in K."""
    for match in _TEMPERATURE.finditer(text):
        kelvin = float(match["value"])
        if match["unit"] == "C":
            kelvin += _FREEZING_K
        if limits_k[0] <= kelvin <= limits_k[1]:
            return kelvin
    return None


def pressure_in(text: str, limits_pa: tuple[float, float]) -> float | None:
    """The first pressure in the text that lies within the limits, in Pa."""
    for match in _PRESSURE.finditer(text):
        pascal = float(match["value"]) * _PA_PER_UNIT[match["unit"].lower()]
        if limits_pa[0] <= pascal <= limits_pa[1]:
            return pascal
    return None


def _statements(text: str) -> list[str]:
    """The clauses of a text, without denials and recipes such as "multiply by 1.2 for STP"."""
    return [clause for clause in _CLAUSE_END.split(text) if not _NO_STATEMENT.search(clause)]


def _kind_in(text: str) -> Kind | None:
    for kind, spellings in _KINDS.items():
        if re.search(spellings, text, re.IGNORECASE):
            return kind
    return None


def _plain_unit(unit: str) -> str:
    """Such as "/cm3" from "dN/dlogDp [# per cm^3]"."""
    text = unit.lower().translate(str.maketrans("⁻\N{MINUS SIGN}¹³", "--13"))
    text = _NO_PART_OF_A_UNIT.sub("", text).replace("per", "/").replace("scm", "cm").replace("scc", "cc")
    return re.sub(r"^[1np](?=/|c?m-3|$)", "", text)
