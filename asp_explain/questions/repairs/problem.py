"""From a question about repairs to the conflicts that the methods get."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.asp.solver import Solver
from asp_explain.errors import InputError, LimitError, OutOfTime, UnsupportedError
from asp_explain.formulas.ragged import distinct
from asp_explain.questions.repairs.dependent_cells import blank_dependent_cells
from asp_explain.questions.repairs.found import Found
from asp_explain.questions.repairs.methods import find_repairs
from asp_explain.questions.repairs.programs import named_deletions, repair_program
from asp_explain.questions.repairs.question import RepairQuestion
from asp_explain.questions.repairs.reduction import Equivalence, at_risk, merge_equivalent
from asp_explain.questions.repairs.rule_conflicts import minimal_core
from asp_explain.questions.repairs.weights import WholeWeights, are_exogenous, weights_of
from asp_explain.relational.constraints.conflicts import (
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
    weights: WholeWeights  # Of the equivalence's players.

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
        if (
            deletions
            and found.proved
            and not self.survives_rounding(deletions[0], limit > 1, budget)
        ):
            found = replace(found, proved=False, complete=False)
        return replace(found, deletions=deletions)

    def survives_rounding(self, deleted: Rows, alone: bool, budget: Budget) -> bool:
        """Whether a repair is the lightest, or `alone` so, by the weights as they were given."""
        if not (self.weights.rounding and self.smallest):
            return True
        weights = self.weights.against(np.isin(self.equivalence.players, deleted))
        if not weights.all():  # A weight that rounds down to 0 would pass for protection.
            return False
        adverse = _weighted(self.conflicts, weights)
        with suppress(OutOfTime):
            merged, _ = merge_equivalent(adverse)
            best = find_repairs(merged, self.question.kind, 2 if alone else 1, budget)
            return (
                best.complete and len(best.deletions) == 1 and best.lower >= adverse.cost(deleted)
            )
        return False

    def require_exact_ties(self, deleted: Rows, budget: Budget) -> None:
        """What holds in all the lightest repairs depends on which of them tie."""
        if not self.survives_rounding(deleted, True, budget):
            raise UnsupportedError(
                "the weights have too many digits to tell which repairs are equally light. "
                "Round them to a few digits.",
                "weights",
            )

    def _refuse_conflicting_protection(self, part: Conflicts, budget: Budget) -> None:
        if not (needed := _conflicting_protected(part, budget)):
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


def _conflicting_protected(part: Conflicts, budget: Budget) -> list[int] | None:
    """A minimal set of protected players that cannot all be kept."""
    unprotected = replace(part, weight=np.ones_like(part.weight))
    with Solver(repair_program(unprotected, smallest=True), budget) as solver:
        return minimal_core(solver, np.unique(part.player[part.weight == PROTECTED]).tolist())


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
    conflicts = at_risk(conflicts, budget)
    rows = players.rows(distinct(conflicts.player))
    weights = WholeWeights.of(weights_of(rows, question.weights or {}, catalog, budget))
    conflicts = _weighted(conflicts, weights.whole)
    budget.check("preparing the repair")
    return RepairProblem(question, players, conflicts, *merge_equivalent(conflicts), weights)


def _weighted(conflicts: Conflicts, weights: Ints) -> Conflicts:
    """`weights` are those of the sorted players. Protected ones stay so."""
    protected = conflicts.weight == PROTECTED
    return replace(
        conflicts, weight=np.where(protected, PROTECTED, weights[dense(conflicts.player)])
    )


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
    completes_a_clash = conflicts.cannot_stand(deleted) & (conflicts.per_claim(gone) == 1)
    return conflicts[gone & (completes_a_clash | conflicts.is_ruled)]
