"""What `status` says of a search that is under way. This only reads."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tyndall.workflows.jobs.search.board import Board, Plan
from tyndall.workflows.jobs.search.standings import standings


def lines(checkpoints: Path) -> list[str]:
    """The rung that the search in a training's folder is in, and each network's leader. Empty if there is none."""
    board = Board(checkpoints)
    plan = board.plan()
    if plan is None:
        return []
    found = [_rung_line(board, plan)]
    for network, name in enumerate(plan.networks):
        sound = [each for each in standings(board, plan, network) if each.error is not None]
        if sound:
            trial = sound[0].leg.trial
            settings = as_text(plan.candidates[trial])
            found.append(
                f"{name}: trial {trial + 1} leads ({settings}), with a validation error of {sound[0].error:.3g}"
            )
    return found


def as_text(candidate: Mapping[str, Any]) -> str:
    """A trial's values in one line, such as `hidden = [8], optimizer = adam`."""
    return ", ".join(f"{key} = {value}" for key, value in candidate.items())


def _rung_line(board: Board, plan: Plan) -> str:
    rungs = len(plan.shares)
    opened = [rung for rung in range(rungs) if board.legs(rung) is not None]
    rung = max(opened, default=0)
    legs = board.legs(rung) or []
    done = sum(board.result(leg) is not None for leg in legs)
    return f"search: rung {rung + 1} of {rungs}, {done} of {len(legs)} trials done"
