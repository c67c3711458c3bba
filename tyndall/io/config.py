"""TOML files into validated settings, with one plain message for the first mistake."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ValidationError

from tyndall.core.choices import STRICT
from tyndall.core.errors import UserError, suggestion
from tyndall.io.text import read_text

S = TypeVar("S", bound=BaseModel)
Place = tuple[str | int, ...]

MAX_MEGABYTES = 5
_URL = re.compile(r"\s*[a-z][a-z0-9+.:-]+://", re.IGNORECASE)


class Settings(BaseModel):
    model_config = STRICT


def _rising(bounds: list[float]) -> list[float]:
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise ValueError("a range is [lowest, highest]")
    return bounds


RANGE = AfterValidator(_rising)
"""Marks a list as two bounds."""


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(read_text(path, MAX_MEGABYTES).splitlines()))
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Text goes in quotes, numbers have a decimal point, and a title "
            "starts with #."
        ) from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply to be a settings file.") from None


def key_name(place: Place) -> str:
    """A place in a file as users would write it: `layers[0].host`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".")


def _alternatives(annotation: Any) -> Iterator[Any]:
    yield annotation
    if get_origin(annotation) is not Literal:
        for inner in get_args(annotation):
            yield from _alternatives(inner)


def tidy(annotation: Any, value: Any, source: Path, place: Place = ()) -> Any:
    """`value` with its keys and choices in their proper spelling, and its paths relative to `source`.

    An unknown key or choice is an error that suggests the nearest one.
    """
    kinds = list(_alternatives(annotation))
    if isinstance(value, list | tuple):
        return [tidy(annotation, item, source, (*place, i)) for i, item in enumerate(value)]
    if isinstance(value, str | Path) and Path in kinds:
        if _URL.match(str(value)):
            raise UserError(f'{source}: {key_name(place)} is the URL "{value}". Give a path on a mounted disk.')
        return source.absolute().parent / Path(value).expanduser()
    if isinstance(value, bool) and bool not in kinds:
        raise UserError(f"{source}: {key_name(place)} cannot be true or false.")
    choices = [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    if isinstance(value, str) and choices:
        if (word := value.strip().lower().replace("_", "-").replace(" ", "-")) not in choices:
            raise UserError(f'{source}: {key_name(place)} cannot be "{value}". {suggestion(word, choices)}')
        return word
    model = next((k for k in kinds if get_origin(k) is None and isinstance(k, type) and issubclass(k, BaseModel)), None)
    if model is None or not isinstance(value, Mapping):
        return value
    table: dict[str, Any] = {}
    for key, item in value.items():
        if (name := key.lower().replace("-", "_")) not in model.model_fields:
            raise UserError(f"{source}: unknown key {key_name((*place, key))}. {suggestion(name, model.model_fields)}")
        if name in table:
            raise UserError(f"{source}: {key_name((*place, name))} is given twice.")
        table[name] = tidy(model.model_fields[name].annotation, item, source, (*place, name))
    return table


def validate(model: type[S], table: Any, source: Path, place: Place = ()) -> S:
    """The settings in `table`, which lies at `place` in the file `source`."""
    try:
        return model.model_validate(tidy(model, table, source, place))
    except ValidationError as errors:
        error = errors.errors()[0]
        # pydantic also lists the members of a union that it tried, such as "float" or "list[float]".
        steps = [step for step in error["loc"] if isinstance(step, int) or step.replace("_", "").isalnum()]
        key = key_name((*place, *(step for step in steps if step not in ("float", "int", "str"))))
        if error["type"] == "missing":
            raise UserError(f"{source}: {key} is missing.") from None
        if error["type"] == "value_error":
            raise UserError(f"{source}: {key + ': ' if key else ''}{error['ctx']['error']}.") from None
        rule = "it should be a table" if error["type"] == "model_type" else error["msg"].replace("Input", "it", 1)
        raise UserError(f"{source}: {key} is {str(error['input'])[:80]}, but {rule[0].lower()}{rule[1:]}.") from None


def from_keywords(model: type[S], options: Mapping[str, Any], name: str) -> S:
    """Settings from a call's keyword arguments, where None leaves the default. Messages start with `name`."""
    return validate(model, {key: value for key, value in options.items() if value is not None}, Path(name))
