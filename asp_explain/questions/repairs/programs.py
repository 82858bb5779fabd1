"""The repair program, and clingo's search of it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.asp.program import render
from asp_explain.asp.solver import CORE_GUIDED, SUBSET_MINIMAL, Outcome, Solver
from asp_explain.errors import OutOfTime
from asp_explain.questions.repairs.found import Found, Part, Wanted
from asp_explain.relational.constraints.conflicts import PROTECTED, Conflicts
from asp_explain.relational.constraints.players import Players
from asp_explain.runtime.budget import Budget

_GROUNDING_RATE = 100_000  # More entries a second than this are never written and grounded.


def require_time(conflicts: Conflicts, budget: Budget) -> None:
    """Writing a program cannot be interrupted, so one that could not be solved is not begun."""
    if budget.remaining <= len(conflicts) / _GROUNDING_RATE:
        raise OutOfTime("the time ran out before the repair program was ground. Raise the limit.")


def repair_program(
    conflicts: Conflicts,
    smallest: bool,
    ending: str | None = None,
    names: str = "",
) -> str:
    """Its (optimal) models are the `smallest` repairs or all repairs; `ending` shows them."""
    return render(
        "repairs/repairs",
        conflicts=conflicts,
        weights=[pair for pair in conflicts.weights.items() if pair[1] != PROTECTED],
        smallest=smallest,
        names=names or (conflicts.knowledge.names if conflicts.knowledge else ""),
        ending=render("repairs/deletions") if ending is None else ending,
    )


def clingo_repairs(wanted: Wanted, part: Part, budget: Budget, effort: int | None = None) -> Part:
    """Solve a part's program, giving up after `effort` of clingo's conflicts."""
    conflicts, smallest = part.conflicts, wanted.smallest
    models_are_repairs = conflicts.models_are_repairs(smallest)
    options = list(CORE_GUIDED if models_are_repairs else SUBSET_MINIMAL)
    # Users' choice rules give one repair several models.
    if models_are_repairs and (conflicts.rules or conflicts.knowledge):
        options.append("--project")
    if effort is not None:
        options.append(f"--solve-limit={effort}")
    outcome = Outcome()
    with suppress(OutOfTime):
        require_time(conflicts, budget)
        with Solver(repair_program(conflicts, smallest), budget, options) as solver:
            search = solver.optimum if smallest else solver.models
            outcome = search(limit=wanted.limit)
    deletions = [np.array(model.values("deleted"), dtype=np.int64) for model in outcome.models]
    proved = outcome.optimal or outcome.impossible
    lower = 0 if conflicts.knowledge and conflicts.knowledge.prefers else sum(outcome.lower)
    found = Found(deletions, proved, outcome.finished and proved, lower)
    return replace(part, found=max(found, part.found, key=lambda one: one.progress))


def row_names(
    players: Players, named: Rows, values: Mapping[tuple[str, int], str] | None = None
) -> str:
    """The rules that give each deletion by its table and position, with `values` as comments."""
    names = zip(named.tolist(), players.names(named), strict=True)
    lines = [((player, *name), values and values[name[0], name[1]]) for player, name in names]
    return render("repairs/names", names=lines, cells=players.width > 0)
