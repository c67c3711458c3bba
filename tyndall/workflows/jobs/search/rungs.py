"""Moving a search on: its plan, and who trains next. Optuna is imported only to decide those."""

import shutil
from collections import defaultdict
from typing import Any

from tyndall.core.errors import UserError
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.jobs.search.board import Board, Leg, Plan
from tyndall.workflows.jobs.search.space import space_of
from tyndall.workflows.workflow import Stage


def candidates_of(job: Job) -> list[dict[str, Any]]:
    """The values of each trial. They depend on `[train]` alone."""
    from tyndall.workflows.jobs.search.candidates import candidates

    seed = job.train.searched_learner().seed
    return candidates(space_of(job.train, job.path), job.train.trials, seed)


def begun(stage: Stage) -> Plan:
    """The search's plan, which is stored first if there is none. Whoever makes it makes the same one."""
    from tyndall.workflows.jobs.search.halving import rung_shares

    board = Board(stage.checkpoints)
    plan = board.plan()
    if plan is not None:
        return plan
    job = stage.job
    assert job.workflow.networks is not None
    names = [network.name for network in job.workflow.networks(stage)]
    if not names:
        raise UserError(f"{job.path}: train.search: this job trains no network.")
    drawn = candidates_of(job)
    plan = Plan(names, drawn, rung_shares(len(drawn)))
    board.begin(plan)
    return plan


def unfinished_legs(board: Board, rung: int) -> list[Leg]:
    """What is still to do of a rung, which is opened if need be. The rung before it must be finished."""
    legs = board.legs(rung)
    if legs is None:
        legs = _open(board, rung)
    return [leg for leg in legs if board.result(leg) is None]


def next_legs(board: Board, plan: Plan) -> list[Leg]:
    """What is still to do of the first unfinished rung. Empty once the search is over."""
    for rung in range(len(plan.shares)):
        legs = unfinished_legs(board, rung)
        if legs:
            return legs
    return []


def _open(board: Board, rung: int) -> list[Leg]:
    """Let in the survivors of the rung before, and delete the checkpoints of the others."""
    from tyndall.workflows.jobs.search.halving import survivors

    before = board.legs(rung - 1) or []
    legs = []
    for network, errors in _errors_by_network(board, before).items():
        legs += [Leg(network, trial, rung) for trial in survivors(errors)]
    board.open_rung(rung, legs)

    going_on = set(legs)
    for leg in before:
        if leg._replace(rung=rung) not in going_on:
            shutil.rmtree(board.state_folder(leg), ignore_errors=True)
    return legs


def _errors_by_network(board: Board, legs: list[Leg]) -> dict[int, dict[int, float]]:
    """For each network, the validation error of each trial that did not diverge."""
    errors: dict[int, dict[int, float]] = defaultdict(dict)
    for leg in legs:
        result = board.result(leg)
        if result is not None and result.error is not None:
            errors[leg.network][leg.trial] = result.error
    return errors
