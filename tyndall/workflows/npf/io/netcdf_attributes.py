"""What a NetCDF file says about its distribution: the quantity, the air, the place, and whether it is of ions."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from tyndall.core.errors import UserError
from tyndall.workflows.npf.io import ebas_conventions, metadata
from tyndall.workflows.npf.io.netcdf_quality import companions
from tyndall.workflows.npf.io.netcdf_variables import Distribution
from tyndall.workflows.npf.science.scans import Polarity
from tyndall.workflows.npf.science.settings import ReadSettings

# The variables of nais-processor, and its standard conditions, as its manual gives them.
_NAIS_NAMES = ("neg_ions", "pos_ions", "neg_particles", "pos_particles")
_NAIS_STANDARD = metadata.Reference(293.15, 101_325.0)

_ABOUT_CONCENTRATIONS = re.compile(r"^(?:all )?(?:data|concentrations|values) .*", re.IGNORECASE | re.MULTILINE)
_IONS = re.compile(r"(?<![a-z])ions?(?![a-z])", re.IGNORECASE)


def is_arm(distribution: Distribution) -> bool:
    """Whether the file is one of ARM's, which all have a `base_time`."""
    return "base_time" in distribution.stored


def quantity(distribution: Distribution, settings: ReadSettings, path: Path) -> metadata.Quantity:
    """What the values are, by their attributes or else by the convention of their archive."""
    stated = distribution.quantity
    if not stated.is_number:
        raise UserError(f"{path}: {distribution.name} is by surface, volume or mass. It must be by number.")
    if stated.has_unknown_unit and settings.values is None:
        unit = str(distribution.values.attrs.get("units"))[:40]
        raise UserError(f'{path}: the values of {distribution.name} are in "{unit}". {metadata.VALUES_REMEDY}')
    if stated.kind is None and (distribution.is_ebas or distribution.name in _NAIS_NAMES):
        return replace(stated, kind="dN/dlogDp")
    if stated.cm3 is None and is_arm(distribution):
        return replace(stated, cm3=1.0)
    return stated


def reference(distribution: Distribution, path: Path) -> metadata.Reference:
    """The conditions at which a cm3 of the values is meant."""
    if distribution.is_ebas:
        return ebas_conventions.reference(_ebas_tags(distribution), path)
    if str(distribution.stored.attrs.get("convert_to_standard_conditions")).lower() in ("true", "1"):
        return _NAIS_STANDARD
    text = "\n".join(map(str, [distribution.name, *distribution.values.attrs.values()]))
    if metadata.says_standard(text):
        return metadata.standard_conditions(text)
    about_all = "\n".join(_ABOUT_CONCENTRATIONS.findall("\n".join(map(str, distribution.stored.attrs.values()))))
    if metadata.says_standard(about_all) and "ambient" not in f"{text} {about_all}".lower():
        return metadata.standard_conditions(about_all)
    return metadata.AMBIENT


def longitude(distribution: Distribution) -> float:
    """In degrees east, from a variable as in CF, or from the attributes of EBAS or ACDD. NaN if there is none."""
    for name in ("lon", "longitude"):
        if name in distribution.stored:
            degrees = distribution.stored[name].to_numpy().astype(float)
            known = degrees[abs(degrees) <= 360]
            if len(known):
                return float(np.median(known))
    tags = _ebas_tags(distribution)
    tags.setdefault("measurementlongitude", tags.get("geospatiallonmin", ""))
    return ebas_conventions.longitude(tags)


def ions(distribution: Distribution, path: Path) -> Polarity:
    """The polarity of a spectrum that is named or described as one of ions, as neg_ions and n_ion are."""
    text = distribution.description
    if re.search(r"(?<![a-z])par(ticles?)?(?![a-z])", distribution.name, re.IGNORECASE):
        text = distribution.name
    polarity = metadata.polarity_in(text)
    if not polarity and _IONS.search(distribution.name):
        raise UserError(f"{path}: {distribution.name} does not say its polarity. Name it neg_ions or pos_ions.")
    return polarity


def _ebas_tags(distribution: Distribution) -> ebas_conventions.Tags:
    """EBAS has its metadata as attributes, and as JSON in an attribute or a variable. A variable's own win."""
    texts = [distribution.stored.attrs.get("ebas_metadata")]
    for companion in companions(distribution):
        if "meta" in str(companion.name) and companion.size:
            texts.append(companion[(0,) * companion.ndim].item())

    tags = ebas_conventions.tags_of(distribution.stored.attrs.items())
    for text in texts:
        with suppress(TypeError, ValueError, AttributeError):  # It is not a JSON object.
            tags |= ebas_conventions.tags_of(json.loads(text or "").items())
    return tags | ebas_conventions.tags_of(distribution.values.attrs.items())
