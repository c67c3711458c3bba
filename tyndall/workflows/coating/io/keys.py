"""Naming a value of a recipe from outside it, as `--set` and `--vary` do."""

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any

from tyndall.core.errors import UserError, suggestion
from tyndall.io.config import Place, key_name
from tyndall.workflows.coating.science.recipe import Layer, Material, Particles, Recipe, Wavelengths

_MATERIALS = ("above", "below", "host", "material", "core")


def _tables(parent: Any, key: str) -> list[Any]:
    return found if isinstance(parent, dict) and isinstance(found := parent.get(key), list) else []


def _places(table: Mapping[str, Any]) -> Iterator[Place]:
    models: dict[Place, Any] = {(): Recipe, ("wavelengths",): Wavelengths}
    for i, layer in enumerate(_tables(table, "layers")):
        models["layers", i] = Layer
        models |= {("layers", i, "particles", j): Particles for j in range(len(_tables(layer, "particles")))}
    for place, model in models.items():
        for name in model.model_fields.keys() - {"layers", "particles", "wavelengths"}:
            yield (*place, name)
            if name in _MATERIALS:
                yield from ((*place, name, part) for part in Material.model_fields)


def place_of(key: str, table: Mapping[str, Any]) -> Place:
    """Where `key` is. Steps of `layers[0].particles[1].diameter_um` may be left out while it stays unambiguous."""
    steps = re.sub(r"\s", "", key.lower().replace("-", "_")).split(".")
    places = {key_name(place): place for place in _places(table)}

    def fits(name: str) -> bool:
        rest = iter(name.split("."))
        return name.split(".")[-1] == steps[-1] and all(step in rest for step in steps)

    found = sorted(filter(fits, places))
    if not found:
        known = places if len(steps) > 1 else sorted({name.split(".")[-1] for name in places})
        raise UserError(f"The recipe has no {key}. {suggestion('.'.join(steps), known)}")
    if len(found) > 1:
        raise UserError(f"{key} could be {' or '.join(found[:6])}. Name one of them.")
    return places[found[0]]


def places_of(keys: Mapping[str, Any], table: Mapping[str, Any]) -> dict[Place, Any]:
    found = {place_of(key, table): value for key, value in keys.items()}
    if len(found) < len(keys):
        raise UserError(f"Two of {', '.join(keys)} name the same value.")
    return found


def changed(table: Mapping[str, Any], values: Mapping[Place, Any]) -> dict[str, Any]:
    """A copy of the recipe's table that holds those values."""
    result = copy.deepcopy(dict(table))
    for (*path, last), value in sorted(values.items(), key=lambda item: len(item[0])):
        at: Any = result
        for step in path:
            if isinstance(step, str) and not isinstance(at.get(step), dict | list):
                at[step] = {"n": at.get(step, 1.0)} if step in _MATERIALS else {}
            at = at[step]
        at[last] = value
    return result


def labels(places: list[Place]) -> list[str]:
    """A name for each that suits a column: its last step, or all of them where that would not tell them apart."""
    ends = [place[-1] for place in places]
    return [
        "_".join(map(str, at if ends.count(at[-1]) > 1 else at[-2:] if at[-1] in ("n", "k") else at[-1:]))
        for at in places
    ]


def units(place: Place) -> str:
    return next((unit for suffix, unit in (("_um", "um"), ("_deg", "degree")) if str(place[-1]).endswith(suffix)), "1")
