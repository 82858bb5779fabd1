"""Repair programs."""

import numpy as np

from asp_explain.asp.program import render
from asp_explain.errors import OutOfTime
from asp_explain.questions.repairs.reduction import Twins
from asp_explain.relational.constraints.conflicts import PROTECTED, Conflicts
from asp_explain.relational.constraints.players import Players
from asp_explain.runtime.budget import Budget

_GROUNDING_RATE = 100_000  # More entries a second than this are never written and grounded.


def require_time(conflicts: Conflicts, budget: Budget) -> None:
    """Writing a program cannot be interrupted, so one that could not be solved is not begun."""
    if budget.remaining <= len(conflicts) / _GROUNDING_RATE:
        raise OutOfTime("the time ran out before the repair program was ground. Raise the limit.")


def repair_program(
    conflicts: Conflicts, smallest: bool, ending: str | None = None, maximal: bool = False
) -> str:
    """Its (optimal) models are the `smallest` repairs or all repairs; `ending` shows them."""
    return render(
        "repairs/repairs",
        conflicts=conflicts,
        weights=[pair for pair in conflicts.weights.items() if pair[1] != PROTECTED],
        smallest=smallest,
        maximal=maximal or not smallest,
        ending=render("repairs/deletions") if ending is None else ending,
    )


def named_deletions(twins: Twins, players: Players) -> str:
    """The ending that shows each deletion by its table and position."""
    names = zip(twins.players.tolist(), players.names(twins.players), strict=True)
    return render(
        "repairs/named_deletions",
        twins=followers(twins),
        names=[(player, *name) for player, name in names],
        cells=players.width > 0,
    )


def followers(twins: Twins) -> list[list[int]]:
    """Each player that another stands for, with that leader."""
    pairs = np.column_stack([twins.players, twins.leaders])
    return list(pairs[twins.players != twins.leaders].tolist())
