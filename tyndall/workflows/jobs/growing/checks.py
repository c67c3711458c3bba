"""Whether a job can grow as it asks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tyndall.core.errors import UserError
from tyndall.workflows.growth import MAX_HOLDOUT, check_uniform
from tyndall.workflows.workflow import DatabaseSettings, Workflow

_WHY_NOT = {
    "npf": "its days are random stories of the weather, and its classifier needs their natural mix",
    "packing": "a row has no target of its own, so no error of the model can be measured on it",
    "sp2": "a block is a whole simulated file of one instrument, whose particles are not drawn one by one",
}


def checked_growth(
    name: str,
    workflow: Workflow,
    database: DatabaseSettings,
    train: BaseModel,
    stored: Mapping[str, Any],
    path: Path,
) -> DatabaseSettings:
    """`[database]`, with the share of uniform test rows filled in. `stored` are the settings of its database."""
    stored_grow = stored.get("database", {}).get("grow")
    if database.grow is None:
        if stored_grow:
            raise UserError(
                f"{path}: its database grew in rounds. Restore [database.grow], or choose another `output`."
            )
        return database

    if not database.samples:
        raise UserError(
            f"{path}: database.grow needs `samples`: only simulated rows can be drawn where they are needed."
        )
    if workflow.growth is None:
        reason = _WHY_NOT.get(name, "it does not say how its rows are drawn")
        raise UserError(f"{path}: database.grow does not apply to the {name} workflow: {reason}.")
    if stored and not stored_grow:
        raise UserError(
            f"{path}: its database was begun without [database.grow]. Remove that, or choose another `output`."
        )

    holdout = database.grow.holdout
    if holdout is None:
        holdout = _default_holdout(train, stored_grow)
    try:
        check_uniform(holdout, train)
    except ValueError as error:
        raise UserError(f"{path}: {error}.") from None
    return database.model_copy(update={"grow": database.grow.model_copy(update={"holdout": holdout})})


def _default_holdout(train: BaseModel, stored_grow: Mapping[str, Any] | None) -> float:
    if stored_grow:
        return stored_grow["holdout"]
    return min(getattr(train, "holdout", 0.0), MAX_HOLDOUT)
