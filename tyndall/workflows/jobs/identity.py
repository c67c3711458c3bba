"""Whether a job still describes the database that it made, also after tyndall itself has changed."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tyndall.core.errors import UserError

PHYSICS_VERSION = "the workflow's physics version"
CHECKSUM = "checksum "
"""Starts the text that stands for a file among stored settings."""


def is_outdated(stored: Mapping[str, Any], workflow: str, physics_version: int) -> bool:
    """Whether an earlier version of this workflow made the database with those stored settings."""
    return stored.get("workflow") == workflow and stored[PHYSICS_VERSION] < physics_version


def earlier_defaults(given: Mapping[str, Any], now: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """The table that a user has `given`, with the stored value of each default that has changed since.

    `now` is the same table with today's defaults filled in. So an older database is trained on as what it is.
    """
    table = dict(given)
    for key, value in stored.items():
        if key not in now or json.dumps(now[key]) == json.dumps(value):
            continue
        if isinstance(value, dict) and isinstance(now[key], dict):
            table[key] = earlier_defaults(given.get(key, {}), now[key], value)
        elif key not in given and not str(value).startswith(CHECKSUM):
            table[key] = value
    return table


def check_unchanged(
    stored: Mapping[str, Any], identity: Mapping[str, Any], chosen: Mapping[str, Any], database: Path
) -> None:
    """Refuse a job whose `identity` differs from the `stored` one, and name the key.

    `chosen` holds the keys of `[database]` that are not at their defaults. Any other key that the database lacks
    is one that the workflow has gained since, and is no change.
    """
    before = flat(stored)
    now = flat(json.loads(json.dumps(identity)))
    chosen_keys = flat({"database": dict(chosen)})
    if before["workflow"] == now["workflow"] and before[PHYSICS_VERSION] > now[PHYSICS_VERSION]:
        raise UserError(f"{database} was made with later physics than this tyndall has. Upgrade tyndall.")

    keys = [key for key in now if key in before or key in chosen_keys]
    if before[PHYSICS_VERSION] == now[PHYSICS_VERSION]:  # A later version may have dropped a key.
        keys += [key for key in before if key not in now]
    for key in keys:
        if key != PHYSICS_VERSION and before.get(key) != now.get(key):
            raise UserError(
                f"{key} is {shown(now.get(key))}, but {database} was made with {shown(before.get(key))}. "
                "Restore that, or choose another `output`."
            )


def shown(value: Any) -> str:
    """A setting as messages quote it."""
    return "unset" if value is None else json.dumps(value)


def flat(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as one, with keys such as `database.box.n`."""
    values: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            values |= flat(value, f"{prefix}{key}.")
        else:
            values[prefix + key] = value
    return values
