"""From a question about repairs to the conflicts that the methods get."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.asp.solver import Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import InputError, LimitError
from asp_explain.questions.repairs.dependent_cells import blank_dependent_cells
from asp_explain.questions.repairs.found import Found
from asp_explain.questions.repairs.methods import find_repairs
from asp_explain.questions.repairs.programs import named_deletions, repair_program
from asp_explain.questions.repairs.question import RepairQuestion
from asp_explain.questions.repairs.reduction import Equivalence, at_risk, merge_equivalent
from asp_explain.questions.repairs.weights import are_exogenous, weights_of, whole_weights
from asp_explain.relational.constraints.conflicts import (
    DENIED,
    NEEDS,
    OFFERS,
    PROTECTED,
    Conflicts,
    dense,
    totals,
)
from asp_explain.relational.constraints.general import beyond_repair
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.replay import violated
from asp_explain.relational.constraints.violations import ground
from asp_explain.relational.exogenous import Exogenous
from asp_explain.runtime.budget import Budget

REPAIR_LIMIT = 100_000
LISTED_LIMIT = 2_000_000  # Rows in all the repairs of one result, beyond the first repair.


@dataclass(frozen=True)
class RepairProblem:
    question: RepairQuestion
    players: Players
    conflicts: Conflicts  # Of every player that some repair might delete.
    merged: Conflicts  # The same, of one representative for all equivalent players.
    equivalence: Equivalence
    unit: Fraction  # What a weight of 1 in the conflicts stands for.
    rounding: float  # The most by which that moved a weight.

    @property
    def smallest(self) -> bool:
        return self.question.kind.smallest

    def program(self) -> str:
        ending = named_deletions(self.equivalence, self.players)
        return repair_program(self.merged, self.smallest, ending)

    def solve(self, budget: Budget) -> Found:
        """The repairs asked for. It is an error if only protected rows stand in the way."""
        most = min(REPAIR_LIMIT, 1 + LISTED_LIMIT // max(len(self.equivalence.players), 1))
        limit = min(self.question.limit or most + 1, most + 1)
        found = find_repairs(self.merged, self.question.kind, limit, budget)
        if len(found.deletions) > most:
            raise LimitError(
                f"there are more than {most:,} repairs, the limit for repairs of this size. Ask "
                "for fewer; the rows that some or all of them delete are known without a list."
            )
        if found.impossible is not None:
            self._refuse_conflicting_protection(found.impossible, budget)
        deletions = list(map(self.equivalence.expand, found.deletions))
        if self.question.cells and self.smallest and limit == 1 and found.proved:
            deletions = [blank_dependent_cells(self.conflicts, cells) for cells in deletions]
        return replace(found, deletions=deletions)

    def _refuse_conflicting_protection(self, part: Conflicts, budget: Budget) -> None:
        if not (needed := _minimal_core(part, budget)):
            return
        cause = "the constraints"
        holds_all = totals(dense(part.group), np.isin(part.player, needed)) == len(needed)
        if holds_all.any():
            cause = str(self.question.constraints.stated[part.constraint[holds_all.argmax()]])
        rows = "; ".join(self.players.labels(np.array(needed[:10])))
        kept = "exogenous or `not null` cells" if self.question.cells else "exogenous rows"
        raise InputError(
            f"no repair exists, since keeping these {kept} breaks {cause}: {rows}. "
            "Correct one of them, or let it be deleted."
        )


def _minimal_core(part: Conflicts, budget: Budget) -> list[int]:
    """A minimal set of protected players that cannot all be kept."""
    unprotected = replace(part, weight=np.ones_like(part.weight))
    protected = np.unique(part.player[part.weight == PROTECTED]).tolist()
    with Solver(repair_program(unprotected, smallest=True), budget) as solver:
        needed = _core(solver, protected) or []
        for player in list(needed):
            if player in needed:
                smaller = _core(solver, [other for other in needed if other != player])
                needed = needed if smaller is None else smaller
    return needed


def _core(solver: Solver, kept: list[int]) -> list[int] | None:
    """Some of the players that cannot all be kept, or None if they can."""
    outcome = solver.models({Atom("deleted", (player,)): False for player in kept})
    core = {atom.arguments[0] for atom in outcome.core}
    return [player for player in kept if player in core] if outcome.impossible else None


def pose(question: RepairQuestion, budget: Budget) -> RepairProblem:
    constraints = question.constraints
    catalog = constraints.catalog
    if question.cells:
        players = Players.cells_of(catalog, map(catalog.table, constraints.columns))
        conflicts = _ground_cells(question, players, budget)
    else:
        players = Players(catalog)
        conflicts = ground(constraints, players, budget)
        conflicts = protect(conflicts, players, question.exogenous, budget)
    conflicts, unit, rounding = at_risk(conflicts, budget), Fraction(1), 0.0
    if question.weights:
        given = weights_of(players.rows(conflicts.player), question.weights, catalog, budget)
        weight, unit = whole_weights(given, conflicts)
        rounding = float(np.abs(weight * float(unit) - given).max(initial=0))
        conflicts = replace(conflicts, weight=weight * conflicts.weight)
    budget.check("preparing the repair")
    merged, equivalence = merge_equivalent(conflicts)
    return RepairProblem(question, players, conflicts, merged, equivalence, unit, rounding)


def _ground_cells(question: RepairQuestion, players: Players, budget: Budget) -> Conflicts:
    """A `not null` cannot be mended by NULL. It only protects the cells of its column."""
    required, others = question.constraints.split_not_null()
    if stated := violated(required, (), budget):
        raise beyond_repair(stated, "nulling cells")
    conflicts = protect(ground(others, players, budget), players, question.exogenous, budget)
    weight = conflicts.weight.copy()
    for check in required.checks:
        stored = players.catalog.load(check.table.name, budget, ())
        cells = players.of(stored, np.arange(stored.size), check.columns)
        weight[np.isin(conflicts.player, cells)] = PROTECTED
    return replace(conflicts, weight=weight)


def protect(conflicts: Conflicts, players: Players, rows: Exogenous, budget: Budget) -> Conflicts:
    protected = are_exogenous(players.rows(conflicts.player), rows, players.catalog, budget)
    return replace(conflicts, weight=np.where(protected, PROTECTED, 1))


def reasons(conflicts: Conflicts, deleted: Rows) -> Conflicts:
    """The entries of deleted players whose constraint would break if they alone returned."""
    gone = np.isin(conflicts.player, deleted)
    missing, side = conflicts.per_claim(gone), conflicts.side
    group, stands = dense(conflicts.group), missing == 0
    has_rivals = totals(group, stands) > totals(dense(group, side), stands)
    lacks_offers = totals(group, stands & (side == OFFERS)) == 0
    cannot_stand = (side == DENIED) | ((side >= 0) & has_rivals) | ((side == NEEDS) & lacks_offers)
    return conflicts[gone & ((cannot_stand & (missing == 1)) | conflicts.is_ruled)]
