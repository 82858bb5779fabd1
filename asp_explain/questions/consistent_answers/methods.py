"""Which method decides whether every repair returns an answer, and whether some repair does."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from asp_explain.errors import InputError, OutOfTime, UnsupportedError
from asp_explain.formulas.formula import ABOVE, FALSE, TRUE
from asp_explain.formulas.walker import Walker
from asp_explain.questions.consistent_answers.agreement import require_agreement
from asp_explain.questions.consistent_answers.open_lineage import OpenLineage
from asp_explain.questions.consistent_answers.replay import (
    MOST_REPAIRS,
    all_repairs,
    on_each_repair,
)
from asp_explain.questions.repairs.consequences import Consequences, RepairGoals, batch_size
from asp_explain.questions.repairs.problem import RepairProblem
from asp_explain.relational.answers import AnswerList, AnswerShape, candidates_among, shape_of
from asp_explain.relational.provenance.frames import Listing, Workspace
from asp_explain.relational.queries import Query
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method
from asp_explain.tables.table import FLOATS

_MANY_CANDIDATES = 50  # Up to so many, clingo soon has their comparisons.
_LISTED_PLAYERS = 200  # In conflict. With more, even finding the repairs too many takes long.
_MOST_STEPS = 500_000_000  # The size of the lineage, times the repairs.


@dataclass(frozen=True)
class QueryOverRepairs:
    query: Query
    repairs: RepairProblem


@dataclass(frozen=True)
class KnownAnswers:
    candidates: AnswerList | None = None  # What some sub-instance returns.
    verdicts: Consequences = field(default_factory=lambda: Consequences.unknown(np.arange(0)))
    lineage: OpenLineage | None = None  # With a root for each candidate, if they were traced.
    reasoned: bool = False  # Whether clingo took the lineage. What it left, it had no time for.

    @property
    def settled(self) -> bool:
        return self.candidates is not None and (self.reasoned or self.verdicts.settled)


def _tracing(problem: QueryOverRepairs, _: KnownAnswers, budget: Budget) -> KnownAnswers:
    query, repairs = problem.query, problem.repairs
    catalog, exogenous = repairs.players.catalog, repairs.question.exogenous
    with catalog.scratch() as scratch:
        space = Workspace(catalog, scratch, exogenous, budget)
        try:
            rows = space.listing(query.trace(space, [one.column for one in query.outputs], None))
        except (InputError, UnsupportedError) as obstacle:  # It may meet rows that no repair has.
            raise Declined(str(obstacle)) from obstacle
        traced = candidates_among(rows, query.outputs, space)
        require_agreement(query, _compared(query, rows, space), rows, space, exogenous)
    lineage = OpenLineage.of(repairs, traced.formula, traced.presence, budget)
    return KnownAnswers(traced, Consequences.unknown(np.arange(len(traced.keys))), lineage)


def _compared(query: Query, rows: Listing, space: Workspace) -> AnswerShape:
    """The last digits of an aggregate of floats hang on the order of its rows, so it is no key."""
    types = space.catalog.describe(rows.table)
    floats = [one for one in query.outputs if one.aggregated and types[one.column] in FLOATS]
    keys = [one for one in query.outputs if one not in floats]
    with suppress(InputError):
        if floats and shape_of(query, space.catalog, None, space.budget).aggregate:
            return AnswerShape(keys, floats[0])  # The keys tell the rows apart.
    return AnswerShape(keys)


def _evaluation(_: QueryOverRepairs, known: KnownAnswers, __: Budget) -> KnownAnswers:
    """An answer that no open conflict touches is the same in every repair."""
    if known.lineage is None or ((roots := known.lineage.roots) > TRUE).all():
        raise Declined
    always, never = np.flatnonzero(roots == TRUE), np.flatnonzero(roots == FALSE)
    return replace(known, verdicts=known.verdicts.decided(always, never))


def _enumeration(problem: QueryOverRepairs, known: KnownAnswers, budget: Budget) -> KnownAnswers:
    """Evaluate the lineage in each repair, as aggregates can have far more candidates than that."""
    lineage, goals = known.lineage, known.verdicts.undecided
    if lineage is None or len(goals) <= _MANY_CANDIDATES:
        raise Declined
    formula, players = lineage.formula, np.unique(problem.repairs.conflicts.player)
    if len(players) > _LISTED_PLAYERS or not (formula.kinds == ABOVE).any():
        raise Declined
    most = min(MOST_REPAIRS, _MOST_STEPS // (len(formula) + len(formula.inputs)))
    if not (repairs := all_repairs(problem.repairs, most, budget.share(0.5))):
        raise Declined
    walker, leaves, counts = Walker(formula), formula.leaves, np.zeros(len(goals), dtype=np.int64)
    for deleted in repairs:
        budget.check("evaluating the lineage in each repair")
        walker.jump(leaves[~np.isin(formula.rows[leaves], deleted)])
        counts += walker.values[lineage.roots[goals]] != 0
    in_all = counts == len(repairs)
    verdicts = known.verdicts.decided(goals[in_all], goals[~in_all])
    sometimes = np.union1d(verdicts.sometimes, goals[counts > 0])
    return replace(known, verdicts=replace(verdicts, sometimes=sometimes))


def _clingo(problem: QueryOverRepairs, known: KnownAnswers, budget: Budget) -> KnownAnswers:
    """Brave reasoning over the repair program, with the lineage of each open answer."""
    repairs, lineage, undecided = problem.repairs, known.lineage, known.verdicts.undecided
    if lineage is None:
        raise Declined
    goals = undecided[lineage.roots[undecided] > TRUE]
    batches: list[RepairGoals] = []
    try:
        with suppress(OutOfTime):  # The answers of the batches not yet written stay undecided.
            batches.extend(lineage.batches(goals, batch_size(repairs), budget))
    except UnsupportedError as obstacle:
        raise Declined(str(obstacle)) from obstacle
    verdicts = known.verdicts.after(batches, repairs.smallest, budget)
    return replace(known, verdicts=verdicts, reasoned=True)


def _replay(problem: QueryOverRepairs, _: KnownAnswers, budget: Budget) -> KnownAnswers:
    outputs, catalog = problem.query.outputs, problem.repairs.players.catalog
    with on_each_repair(problem.query, problem.repairs, budget) as (table, repairs):
        items = ", ".join([*(one.column for one in outputs), "count(DISTINCT repair)"])
        select = f"SELECT {items} FROM {table} GROUP BY ALL HAVING count(*) > 0 ORDER BY ALL"
        rows = catalog.run(select, budget).fetchall()
    candidates = AnswerList([one.name for one in outputs], [row[:-1] for row in rows])
    always, every = np.flatnonzero([row[-1] == repairs for row in rows]), np.arange(len(rows))
    return KnownAnswers(candidates, Consequences(always, sometimes=every, undecided=every[:0]))


METHODS: tuple[Method[QueryOverRepairs, KnownAnswers], ...] = (
    Method("tracing", _tracing),
    Method("evaluation", _evaluation),
    Method("enumeration", _enumeration),
    Method("clingo", _clingo, uses_clingo=True),
    Method("replay", _replay),
)
