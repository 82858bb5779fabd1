"""The minimal sets of rows that rules with negation, recursion or aggregates cannot all keep.

They are listed by MARCO (Liffiton, Previti, Malik and Marques-Silva 2016).
"""

from collections.abc import Iterator, Sequence

from asp_explain.asp.program import render
from asp_explain.asp.solver import Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import LimitError
from asp_explain.questions.repairs.programs import repair_program
from asp_explain.relational.constraints.general import ground_general
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.rule_violations import rule_violations
from asp_explain.runtime.budget import Budget

SUBSET_LIMIT = 2_000  # That are tried for one violation.


def rule_conflicts(constraints: Constraints, budget: Budget) -> set[tuple[int, ...]]:
    """Each set lies among the rows of one violation."""
    violations = {tuple(sorted(rows.tolist())) for rows in rule_violations(constraints, budget)}
    if not violations:
        return set()
    with Solver(repair_program(ground_general(constraints, budget), True), budget) as solver:
        return {found for rows in violations for found in _minimal_sets(solver, rows, budget)}


def minimal_core(solver: Solver, players: Sequence[int]) -> list[int] | None:
    """A minimal set of the players that no model keeps, or None if one keeps them all."""
    if (needed := _core(solver, players)) is None:
        return None
    for player in list(needed):
        if player in needed:
            smaller = _core(solver, [other for other in needed if other != player])
            needed = needed if smaller is None else smaller
    return needed


def _core(solver: Solver, kept: Sequence[int]) -> list[int] | None:
    outcome = solver.models({Atom("deleted", (player,)): False for player in kept})
    core = {atom.arguments[0] for atom in outcome.core}
    return [player for player in kept if player in core] if outcome.impossible else None


def _minimal_sets(solver: Solver, rows: Sequence[int], budget: Budget) -> Iterator[tuple[int, ...]]:
    with Solver(render("repairs/unexplored", rows=rows), budget, ["--heuristic=Domain"]) as subsets:
        for _ in range(SUBSET_LIMIT):
            if not (seed := subsets.models().best):
                return
            tried = seed.values("tried")
            if (core := minimal_core(solver, tried)) is not None:
                yield tuple(core)
            others = sorted(set(rows) - set(tried))
            subsets.add(render("repairs/explored", conflict=core, others=others))
    raise LimitError(
        f"a violation of {len(rows):,} rows has more subsets to try than the limit of "
        f"{SUBSET_LIMIT:,}. `violations` lists the rows that take part."
    )
