"""From a question about repairs to the conflicts that the methods get."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.asp.solver import Solver
from asp_explain.errors import InputError, LimitError, OutOfTime, UnsupportedError
from asp_explain.formulas.partitions import dense, totals
from asp_explain.formulas.ragged import distinct
from asp_explain.questions.repairs.dependent_cells import blank_dependent_cells
from asp_explain.questions.repairs.found import Found, Part, Wanted
from asp_explain.questions.repairs.ground_knowledge import at_risk_under, ground_knowledge, linked
from asp_explain.questions.repairs.methods import find_repairs
from asp_explain.questions.repairs.programs import clingo_repairs, repair_program
from asp_explain.questions.repairs.question import RepairQuestion
from asp_explain.questions.repairs.reduction import Equivalence, at_risk, merge_equivalent
from asp_explain.questions.repairs.rule_conflicts import minimal_core
from asp_explain.questions.repairs.weights import WholeWeights, are_exogenous, weigh
from asp_explain.relational.constraints.conflicts import PROTECTED, Conflicts
from asp_explain.relational.constraints.general import beyond_repair
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.replay import violated
from asp_explain.relational.constraints.violations import ground, require_safe_to_null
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

    def solve(self, budget: Budget) -> Found:
        """The repairs asked for. It is an error if only protected rows stand in the way."""
        most = min(REPAIR_LIMIT, 1 + LISTED_LIMIT // max(len(self.equivalence.players), 1))
        limit = min(self.question.limit or most + 1, most + 1)
        found = find_repairs(self.merged, self.question.kind, limit, budget)
        if self.question.knowledge and not len(self.merged):  # No program had to be solved.
            found = clingo_repairs(Wanted(self.smallest), Part(self.merged), budget).found
        if len(found.deletions) > most:
            raise LimitError(
                f"there are more than {most:,} repairs, the limit for repairs of this size. Ask "
                "for fewer; the rows that some or all of them delete are known without a list."
            )
        if found.impossible is not None:
            self.refuse_conflicting_protection(found.impossible, budget)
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

    def refuse_conflicting_protection(self, part: Conflicts, budget: Budget) -> None:
        """If some protected players of these conflicts cannot all stay, name them."""
        if not (needed := _conflicting_protected(part, budget)):
            return
        cause = "the constraints or the knowledge" if part.knowledge else "the constraints"
        holds_all = totals(dense(part.group), np.isin(part.player, needed)) == len(needed)
        if holds_all.any() and not part.knowledge:
            cause = str(self.question.constraints.stated[part.constraint[holds_all.argmax()]])
        rows = "; ".join(self.players.labels(np.array(needed[:10])))
        kept = "exogenous or `not null` cells" if self.question.cells else "exogenous rows"
        repair, fate = "repair", "be deleted"
        if self.question.update:
            repair, fate = "update repair", "change"
        raise InputError(
            f"no {repair} exists, since keeping these {kept} breaks {cause}: {rows}. "
            f"Correct one of them, or let it {fate}."
        )


def _conflicting_protected(part: Conflicts, budget: Budget) -> list[int] | None:
    """A minimal set of protected players that cannot all be kept."""
    unprotected = replace(part, weight=np.ones_like(part.weight))
    with Solver(repair_program(unprotected, smallest=True), budget) as solver:
        return minimal_core(solver, np.unique(part.player[part.weight == PROTECTED]).tolist())


def pose(question: RepairQuestion, budget: Budget) -> RepairProblem:
    constraints, knowledge = question.constraints, question.knowledge
    players = Players(constraints.catalog)
    if question.cells:
        tables = [*constraints.columns, *(knowledge.repaired_tables if knowledge else ())]
        players = Players.cells_of(players.catalog, map(players.catalog.table, tables))
    every = _protected(_ground(question, players, budget), question, players, budget)
    if knowledge:
        conflicts, demanded = at_risk_under(knowledge, every, constraints, players, budget)
        conflicts = _protected(linked(conflicts, demanded), question, players, budget)
    else:
        conflicts = at_risk(every, budget)
    involved = distinct(conflicts.player)
    require_safe_to_null(involved, constraints, players)
    weights, scale = weigh(question, players.rows(involved), budget)
    conflicts = _weighted(conflicts, weights.whole)
    if knowledge:
        known = ground_knowledge(knowledge, players, involved, demanded, scale, budget)
        conflicts = replace(conflicts, knowledge=known)
    budget.check("preparing the repair")
    return RepairProblem(question, players, conflicts, *merge_equivalent(conflicts), weights)


def _weighted(conflicts: Conflicts, weights: Ints) -> Conflicts:
    """`weights` are those of the sorted players. Protected ones stay so."""
    protected = conflicts.weight == PROTECTED
    return replace(
        conflicts, weight=np.where(protected, PROTECTED, weights[dense(conflicts.player)])
    )


def _ground(question: RepairQuestion, players: Players, budget: Budget) -> Conflicts:
    constraints = question.constraints
    if question.cells:  # NULL cannot mend a `not null`, which only protects its column.
        required, constraints = constraints.split_not_null()
        if stated := violated(required, (), budget):
            raise beyond_repair(stated, "nulling cells", ", or repair by deleting rows")
    return ground(constraints, players, budget)


def _protected(
    conflicts: Conflicts, question: RepairQuestion, players: Players, budget: Budget
) -> Conflicts:
    weight = protect(conflicts, players, question.exogenous, budget).weight
    for check in question.constraints.checks:
        if question.cells and check.required:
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
