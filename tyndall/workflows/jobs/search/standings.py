"""How far each trial got, and which one leads."""

from dataclasses import dataclass

from tyndall.workflows.jobs.search.board import Board, Leg, Plan


@dataclass(frozen=True)
class Standing:
    """One trial, after the last leg that it has ended.

    Attributes:
        leg: that leg.
        error: the validation error at its end, or None if the trial diverged in it.
    """

    leg: Leg
    error: float | None


def standings(board: Board, plan: Plan, network: int) -> list[Standing]:
    """One network's trials that have ended a leg, the best first."""
    latest = {}
    for rung in range(len(plan.shares)):
        own_legs = [leg for leg in board.legs(rung) or [] if leg.network == network]
        for leg in own_legs:
            result = board.result(leg)
            if result is not None:
                latest[leg.trial] = Standing(leg, result.error)
    return sorted(latest.values(), key=_rank)


def _rank(standing: Standing) -> tuple[bool, int, float, int]:
    """Errors of different rungs do not compare, so the trial that got further is ahead, unless it diverged."""
    diverged = standing.error is None
    return diverged, -standing.leg.rung, standing.error or 0.0, standing.leg.trial
