"""Whether finished databases fit together and fit a job, and the settings that the job takes from them.

Rows fit together if they mean the same. So the databases must agree in all but which rows they
hold, and what their workflow's `SourceRules` leave free. That includes the accuracy of the labels,
such as `photons`: a model's errors are measured against them.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from tyndall.core.errors import UserError
from tyndall.hpc.source import Source
from tyndall.workflows.growth import check_uniform
from tyndall.workflows.jobs.identity import CHECKSUM, PHYSICS_VERSION, flat, shown
from tyndall.workflows.workflow import Workflow

OF_THE_BLOCKS = ("samples", "files", "grow")
"""The keys that ask for rows, which a job with `from` cannot have."""

_WHICH_ROWS = ("seed", "block_size", "device", "grow")


def check_fit(name: str, workflow: Workflow, sources: Sequence[Source], given: Collection[str]) -> None:
    """Refuse databases that differ in what they may not. `given` are the keys that the job sets itself."""
    for source in sources:
        _check_workflow(name, workflow, source)
    rules = workflow.source_rules
    free = {*_WHICH_ROWS, *rules.may_differ} | set(rules.may_set).intersection(given)
    for first, second in combinations(sources, 2):
        _check_physics(first, second)
        _check_settings(workflow, first, second, free)
        _check_prepared(first, second, {*rules.may_differ, *rules.may_set})
        if first.seed is not None and first.seed == second.seed:
            _check_same_draws(workflow, first, second)
    for source in sources:
        _check_files_are_held(source, {*given, *rules.may_differ})


def _check_workflow(name: str, workflow: Workflow, source: Source) -> None:
    stored = source.settings.get("workflow")
    if stored != name:
        raise UserError(f'workflow is "{name}", but {source.location} was made with {shown(stored)}.')
    if source.settings[PHYSICS_VERSION] > workflow.physics_version:
        raise UserError(f"{source.location} was made with later physics than this tyndall has. Upgrade tyndall.")


def _check_physics(first: Source, second: Source) -> None:
    versions = [source.settings[PHYSICS_VERSION] for source in (first, second)]
    if versions[0] != versions[1]:
        raise UserError(f"{_difference(PHYSICS_VERSION, versions, first, second)} Train on one of them.")


def _check_settings(workflow: Workflow, first: Source, second: Source, free: Collection[str]) -> None:
    tables = [stored_table(workflow, source) for source in (first, second)]
    key = differing_key(tables[0], tables[1], free)
    if key is None:
        return
    remedy = "Their rows do not mean the same, so train on one of them."
    if _top(key) in workflow.source_rules.may_set:
        remedy = "Set it in this job."
    values = [flat(table).get(key) for table in tables]
    raise UserError(f"{_difference(f'database.{key}', values, first, second)} {remedy}")


def _check_prepared(first: Source, second: Source, free: Collection[str]) -> None:
    for key in sorted(first.prepared.keys() & second.prepared.keys()):
        values = [first.prepared[key], second.prepared[key]]
        if key not in free and json.dumps(values[0]) != json.dumps(values[1]):
            raise UserError(f"{_difference(f'prepared.{key}', values, first, second)} Train on one of them.")


def _check_same_draws(workflow: Workflow, first: Source, second: Source) -> None:
    """Of one seed, the longer database must hold the other's rows, each in the same place."""
    tables = [stored_table(workflow, source) for source in (first, second)]
    key = differing_key(tables[0], tables[1], free=["device"])
    if key:
        values = [flat(table).get(key) for table in tables]
        raise UserError(
            f"{_difference(f'database.{key}', values, first, second)} Both have database.seed = {first.seed}, so they "
            "share draws, and test rows of one could train in the other. Train on one, or give each its own seed."
        )
    for errors in zip(_errors_by_round(first), _errors_by_round(second), strict=False):
        if all(errors) and errors[0] != errors[1]:
            raise UserError(
                f"database.seed is {first.seed} in both {first.location} and {second.location}, but different models "
                "steered their growth, so neither holds the other's rows. Train on one, or give each its own seed."
            )


def _errors_by_round(source: Source) -> list[Any]:
    """The errors of the models that steered a grown database."""
    return [each["errors"] for each in json.loads(source.header.get("rounds", "[]"))]


def _check_files_are_held(source: Source, not_needed: Collection[str]) -> None:
    """Of a file that a setting names, a database holds the checksum, and perhaps what was prepared from it."""
    for key, value in source.settings["database"].items():
        if _is_file(value) and key not in source.prepared and key not in not_needed:
            raise UserError(
                f"{source.location} was made with a file in database.{key}, which it does not hold. "
                "Name that file in this job too."
            )


def check_agrees(workflow: Workflow, sources: Sequence[Source], given: Mapping[str, Any]) -> None:
    """Refuse a key that the job has `given`, if it describes the rows and does so wrongly."""
    for source in sources:
        stored = stored_table(workflow, source)
        key = differing_key(given, {name: stored.get(name) for name in given}, workflow.source_rules.may_set)
        if key:
            raise UserError(
                f"database.{key} is {shown(flat(given).get(key))}, but {source.location} was made with "
                f"{shown(flat(stored).get(key))}. Leave it out: with `from`, the databases say how they were made."
            )


def check_can_score(sources: Sequence[Source], train: BaseModel) -> None:
    """Refuse a `[train]` that would hold out more rows than a grown database has kept uniform."""
    for source in sources:
        growth = source.settings["database"].get("grow")
        if not growth:
            continue
        try:
            check_uniform(growth["holdout"], train)
        except ValueError as reason:
            raise UserError(f"{source.location} was grown in rounds. {reason}.") from None


def stored_table(workflow: Workflow, source: Source) -> dict[str, Any]:
    """A database's `[database]`, with the default of any key that its workflow has gained since."""
    return _defaults(workflow.database_settings) | source.settings["database"]


def common_table(workflow: Workflow, sources: Sequence[Source]) -> dict[str, Any]:
    """The first database's settings, in which a list that may differ has the entries of all."""
    table = dict(sources[0].settings["database"])
    for key in workflow.source_rules.may_differ:
        values = [source.settings["database"].get(key) for source in sources]
        if all(isinstance(value, list) for value in values):
            table[key] = list(dict.fromkeys(entry for value in values for entry in value))
    return table


def inherited_table(workflow: Workflow, sources: Sequence[Source]) -> dict[str, Any]:
    """What a job file would say to describe these rows: the keys that today's workflow knows, less the files."""
    model = workflow.database_settings
    table = _known(model, common_table(workflow, sources))
    return {key: value for key, value in table.items() if key not in (*OF_THE_BLOCKS, "device") and not _is_file(value)}


def without_defaults(workflow: Workflow, table: Mapping[str, Any]) -> dict[str, Any]:
    """Some keys exclude each other by being given at all, whatever their values."""
    defaults = _defaults(workflow.database_settings)
    return {key: value for key, value in table.items() if key not in defaults or value != defaults[key]}


def differing_key(first: Mapping[str, Any], second: Mapping[str, Any], free: Collection[str]) -> str | None:
    """The first key, such as `box.n`, in which two tables differ, other than the `free` ones."""
    first = flat(first)
    second = flat(second)
    for key in {**first, **second}:
        if _top(key) not in free and first.get(key) != second.get(key):
            return key
    return None


def _defaults(model: type[BaseModel]) -> dict[str, Any]:
    optional = {key: field for key, field in model.model_fields.items() if not field.is_required()}
    return {key: to_jsonable_python(field.get_default(call_default_factory=True)) for key, field in optional.items()}


def _known(model: type[BaseModel], table: Mapping[str, Any]) -> dict[str, Any]:
    """Without the keys that a later version has dropped."""
    known = {}
    for key, value in table.items():
        if key not in model.model_fields:
            continue
        default = model.model_fields[key].default
        if isinstance(default, BaseModel) and isinstance(value, dict):
            value = _known(type(default), value)
        known[key] = value
    return known


def _is_file(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(CHECKSUM)


def _top(key: str) -> str:
    return key.partition(".")[0]


def _difference(key: str, values: Sequence[Any], first: Source, second: Source) -> str:
    return f"{key} is {shown(values[0])} in {first.location}, but {shown(values[1])} in {second.location}."
