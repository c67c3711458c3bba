"""What a model keeps of the searches that led to it: `search.json`, with every trial."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from tyndall.core import digest
from tyndall.core.atomic import write_text
from tyndall.surrogates.history import History
from tyndall.workflows.jobs.search.board import Board, Plan
from tyndall.workflows.jobs.search.standings import Standing, standings

if TYPE_CHECKING:
    import pandas as pd

    from tyndall.workflows.workflow import Stage

FILE = "search.json"

Outcome = Literal["won", "finished", "stopped", "diverged"]


class Trial(BaseModel):
    """One trial of a network.

    Attributes:
        number: counted from 1, in the order of the draw.
        settings: the values of the searched keys.
        outcome: how it ended. One that "finished" ran its whole schedule, and lost.
        share: of its schedule, at the end of its last rung.
        error: its validation error there. None if it diverged.
        curve: pairs of a share of its schedule and the validation error there.
    """

    number: int
    settings: dict[str, Any]
    outcome: Outcome
    share: float
    error: float | None
    curve: list[tuple[float, float]]


class Halving(BaseModel):
    """The search of one network: what its validation error is, the share at each rung, and its trials, best first."""

    name: str
    metric: str
    shares: list[float]
    trials: list[Trial]


class CrossValidation(BaseModel):
    """A search by `surrogates.search`: what its score is, and the rows of its table of trials, best first."""

    name: str
    metric: str
    trials: list[dict[str, Any]]


class Searches(BaseModel):
    """The content of `search.json`."""

    halvings: list[Halving] = []
    cross_validations: list[CrossValidation] = []


def record_table(stage: Stage, name: str, trials: pd.DataFrame, metric: str) -> None:
    """Keep the `trials` of a `surrogates.search.search` for the report. `metric` says what their score is."""
    search = CrossValidation(name=name, metric=metric, trials=trials.to_dict("records"))
    folder = _tables_folder(stage.checkpoints)
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / f"{digest.of_value(name)}.json", search.model_dump_json())


def keep_searches(checkpoints: Path, model_folder: Path) -> dict[str, dict[str, Any]]:
    """Put the searches of a finished training beside its model, and give each network's winning values by name."""
    files = _tables_folder(checkpoints).glob("*.json")
    tables = [CrossValidation.model_validate_json(path.read_bytes()) for path in files]
    searches = Searches(
        halvings=_halvings(Board(checkpoints)),
        cross_validations=sorted(tables, key=lambda table: table.name),
    )
    if searches.halvings or searches.cross_validations:
        (model_folder / FILE).write_text(searches.model_dump_json(), encoding="utf-8")
    return {halving.name: halving.trials[0].settings for halving in searches.halvings}


def read_searches(model_folder: Path) -> Searches:
    """Those that `keep_searches` put in a model's folder, if any."""
    path = model_folder / FILE
    if not path.exists():
        return Searches()
    return Searches.model_validate_json(path.read_bytes())


def _tables_folder(checkpoints: Path) -> Path:
    return Board(checkpoints).folder / "tables"


def _halvings(board: Board) -> list[Halving]:
    plan = board.plan()
    if plan is None:
        return []
    halvings = []
    for network, name in enumerate(plan.networks):
        ranked = standings(board, plan, network)
        trials = [_trial(board, plan, standing, is_first=standing is ranked[0]) for standing in ranked]
        metric = History.read(board.history_file(ranked[0].leg)).error_name
        halvings.append(Halving(name=name, metric=metric, shares=plan.shares, trials=trials))
    return halvings


def _trial(board: Board, plan: Plan, standing: Standing, is_first: bool) -> Trial:
    leg = standing.leg
    share = plan.shares[leg.rung]
    return Trial(
        number=leg.trial + 1,
        settings=plan.candidates[leg.trial],
        outcome=_outcome(standing, share, is_first),
        share=share,
        error=standing.error,
        curve=_curve(History.read(board.history_file(leg))),
    )


def _outcome(standing: Standing, share: float, is_first: bool) -> Outcome:
    if standing.error is None:
        return "diverged"
    if is_first:
        return "won"
    if share < 1:
        return "stopped"
    return "finished"


def _curve(history: History) -> list[tuple[float, float]]:
    curve = []
    for point in history.points:
        if point.validation_error is not None and math.isfinite(point.validation_error):
            curve.append((point.step / history.steps, point.validation_error))
    return curve
