"""TOML files into validated settings, with one plain message for the first mistake."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tyndall.core.choices import STRICT
from tyndall.core.errors import UserError, suggestion
from tyndall.core.urls import is_url, without_secrets
from tyndall.io.home import expand_home
from tyndall.io.text import read_text

SettingsT = TypeVar("SettingsT", bound=BaseModel)
Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""

MAX_MEGABYTES = 5
_LONGEST_QUOTED_VALUE = 80


class Settings(BaseModel):
    """The base of every table of settings."""

    model_config = STRICT


def _check_range(bounds: list[float]) -> list[float]:
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise ValueError("a range is [lowest, highest]")
    return bounds


RANGE = AfterValidator(_check_range)
"""Marks a list as two bounds."""


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file in any of our encodings, and with any line ending."""
    lines = read_text(path, MAX_MEGABYTES).splitlines()
    try:
        return tomllib.loads("\n".join(lines))
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Text goes in quotes, numbers have a decimal point, and a title "
            "starts with #."
        ) from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply to be a settings file.") from None


def key_name(place: Place) -> str:
    """A place in a file as users would write it: `layers[0].host`."""
    name = ""
    for step in place:
        name += f"[{step}]" if isinstance(step, int) else f".{step}"
    return name.lstrip(".")


def normalise(annotation: Any, value: Any, source: Path, place: Place = ()) -> Any:
    """`value` with its keys and choices in their proper spelling, and its paths relative to `source`.

    An unknown key or choice is an error that suggests the nearest one.
    """
    if isinstance(value, list | tuple):
        return [normalise(annotation, item, source, (*place, i)) for i, item in enumerate(value)]
    types = list(_types_within(annotation))
    where = f"{source}: {key_name(place)}"
    if isinstance(value, str | Path) and Path in types:
        if is_url(str(value)):
            raise UserError(f'{where} is the URL "{without_secrets(str(value))}". Give a path on a mounted disk.')
        return source.absolute().parent / expand_home(value)
    if isinstance(value, bool) and bool not in types:
        raise UserError(f"{where} cannot be true or false.")
    choices = _choices(types)
    if isinstance(value, str) and choices:
        return _choice(value, choices, where)
    models = list(filter(_is_model, types))
    if isinstance(value, Mapping) and models:
        return _normalised_table(_model_of(value, models), value, source, place)
    return value


def _model_of(table: Mapping[str, Any], models: list[type[BaseModel]]) -> type[BaseModel]:
    """Of the kinds of table that a key takes, the first that knows the most of these keys, even if misspelt.

    Between equals, the table's first key decides.
    """

    def known_keys(model: type[BaseModel]) -> tuple[int, list[bool]]:
        known = [bool(difflib.get_close_matches(key.lower(), model.model_fields)) for key in table]
        return sum(known), known

    if len(set(models)) == 1:
        return models[0]
    return max(models, key=known_keys)


def _types_within(annotation: Any) -> Iterator[Any]:
    """An annotation, and every type in its unions and lists."""
    yield annotation
    if get_origin(annotation) is not Literal:
        for inner in get_args(annotation):
            yield from _types_within(inner)


def _is_model(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)


def _choices(types: list[Any]) -> list[str]:
    literals = [kind for kind in types if get_origin(kind) is Literal]
    return [choice for literal in literals for choice in get_args(literal) if isinstance(choice, str)]


def _choice(value: str, choices: list[str], where: str) -> str:
    """The choice that `value` spells, whatever its letter case and however it joins its words."""
    if value in choices:
        return value
    word = _plain_spelling(value)
    for choice in choices:
        if _plain_spelling(choice) == word:
            return choice
    raise UserError(f'{where} cannot be "{value}". {suggestion(word, choices)}')


def _plain_spelling(text: str) -> str:
    return text.strip().lower().replace("_", "-").replace(" ", "-")


def _normalised_table(model: type[BaseModel], given: Mapping[str, Any], source: Path, place: Place) -> dict[str, Any]:
    fields = model.model_fields
    table: dict[str, Any] = {}
    for key, value in given.items():
        name = key.lower().replace("-", "_")
        if name not in fields:
            raise UserError(f"{source}: unknown key {key_name((*place, key))}. {suggestion(name, fields)}")
        if name in table:
            raise UserError(f"{source}: {key_name((*place, name))} is given twice.")
        table[name] = normalise(fields[name].annotation, value, source, (*place, name))
    return table


def validate(model: type[SettingsT], table: Any, source: Path, place: Place = ()) -> SettingsT:
    """The settings in `table`, which lies at `place` in the file `source`."""
    try:
        return model.model_validate(normalise(model, table, source, place))
    except ValidationError as errors:
        raise UserError(f"{source}: {_explain(errors.errors()[0], place)}.") from None


def _explain(error: ErrorDetails, place: Place) -> str:
    key = key_name((*place, *filter(_is_key, error["loc"])))
    if error["type"] == "missing":
        return f"{key} is missing"
    if error["type"] == "value_error":
        reason = str(error["ctx"]["error"])
        return f"{key}: {reason}" if key else reason
    if error["type"] == "model_type":
        rule = "it should be a table"
    else:
        rule = error["msg"].replace("Input", "it", 1)
    value = without_secrets(str(error["input"]))[:_LONGEST_QUOTED_VALUE]
    return f"{key} is {value}, but {rule[0].lower()}{rule[1:]}"


def _is_key(step: str | int) -> bool:
    """pydantic also lists the members of a union that it tried, such as "float" or "list[float]"."""
    if isinstance(step, int):
        return True
    return step.replace("_", "").isalnum() and step not in ("float", "int", "str")


def from_keywords(model: type[SettingsT], options: Mapping[str, Any], name: str) -> SettingsT:
    """Settings from a call's keyword arguments, where None leaves the default. Messages start with `name`."""
    given = {key: value for key, value in options.items() if value is not None}
    return validate(model, given, Path(name))
