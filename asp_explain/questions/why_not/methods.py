"""Which methods say why an answer is missing.

Outer joins find what stops its rows. Where deleting rows could bring it in, its lineage goes to
clingo for the fewest; a small query without a lineage is run on every subset instead.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.asp.solver import Solver
from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.formulas.contingency.programs import appearance
from asp_explain.formulas.dnf import Extent
from asp_explain.questions.why_not.fan_out import fan_outs
from asp_explain.questions.why_not.findings import Deletions, Missing, Stop, StopSet
from asp_explain.questions.why_not.follower import Follower
from asp_explain.questions.why_not.limits import cut_by_limit
from asp_explain.questions.why_not.matching import WantedAnswer
from asp_explain.questions.why_not.patterns import common_value
from asp_explain.questions.why_not.plan_sql import Renderer
from asp_explain.questions.why_not.plan_stops import plan_drops, plan_reasons
from asp_explain.questions.why_not.question import WhyNotQuestion
from asp_explain.questions.why_not.rule_blocks import RuleFollower
from asp_explain.relational.answers import AnswerShape
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.replay import Removal
from asp_explain.relational.provenance.spellings import is_looked_into
from asp_explain.relational.queries import RuleQuery, SqlQuery, bound_of
from asp_explain.relational.replay import ENUMERATED_PLAYERS, all_but, only_rows
from asp_explain.relational.selection import describe
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method, solve


@dataclass(frozen=True)
class WhyNotProblem:
    question: WhyNotQuestion
    shape: AnswerShape
    is_cut: bool = False  # Whether the query would return the answer but for its outermost LIMIT.

    @property
    def wanted(self) -> WantedAnswer:
        question = self.question
        return WantedAnswer(question.catalog, question.query, self.shape, question.answer)

    def players(self, budget: Budget) -> Rows:
        question = self.question
        return question.exogenous.players(question.catalog, question.query.tables.values(), budget)

    def is_returned_without(self, rows: Rows, budget: Budget) -> bool:
        catalog = self.question.catalog
        with catalog.scratch() as scratch:
            removal = Removal(Players(catalog).names(rows), catalog, scratch)
            return self.wanted.appears_on(all_but(removal, self.question.exogenous), budget)


@contextmanager
def _declining() -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise Declined(str(error)) from error


def _by_outer_joins(problem: WhyNotProblem, known: Missing, budget: Budget) -> Missing:
    catalog, query = problem.question.catalog, problem.question.query
    if not isinstance(query, SqlQuery | RuleQuery):
        raise Declined("only SQL, and rules that need no grounding by clingo, can be followed.")
    with catalog.scratch() as scratch, _declining():
        follower = Follower(catalog, scratch, budget)
        if known.answer is None:
            return replace(known, reasons=[[stop] for stop in _all_stops(follower, query)])
        return replace(known, reasons=sorted(_reasons(follower, query, problem), key=len))


def _all_stops(follower: Follower, query: SqlQuery | RuleQuery) -> list[Stop]:
    if isinstance(query, RuleQuery):
        drops, repeats = RuleFollower.of(follower, query.datalog).drops(), []
    else:
        drops, repeats = plan_drops(follower, query.bound), fan_outs(follower, query.bound)
    catalog, budget = follower.catalog, follower.budget
    return [replace(one, mostly=common_value(catalog, one, budget)) for one in drops] + repeats


def _reasons(
    follower: Follower, query: SqlQuery | RuleQuery, problem: WhyNotProblem
) -> list[StopSet]:
    keys, given = problem.shape.keys, problem.wanted.given
    if isinstance(query, RuleQuery):
        by_place = {at: (keys[at].name, value) for at, value in given.items()}
        return RuleFollower.of(follower, query.datalog).reasons(query.predicate, by_place)
    wanted = {keys[at].column: (keys[at].name, value) for at, value in given.items()}
    if problem.is_cut:
        return [[cut_by_limit(follower, query, wanted)]]
    return plan_reasons(follower, query.bound.relation.plan, wanted, Renderer(query.bound))


def _by_tracing(problem: WhyNotProblem, known: Missing, budget: Budget) -> Missing:
    """The answer's lineage. If that is monotone, no deletion can bring the answer in."""
    question = problem.question
    if known.deletions is None:
        raise Declined
    with _declining():
        formula, roots = problem.wanted.lineage(question.exogenous, budget)
    if doubts := question.query.doubts:
        if len(problem.players(budget)) <= ENUMERATED_PLAYERS:
            raise Declined(doubts[0])
        notify(" ".join(doubts))
    if Extent.of(formula).listable(roots).all():
        return replace(known, deletions=Deletions(least=math.inf))
    return replace(known, deletions=Deletions(lineage=formula.part(roots)))


def _by_clingo(problem: WhyNotProblem, known: Missing, budget: Budget) -> Missing:
    if known.deletions is None or (lineage := known.deletions.lineage) is None:
        raise Declined
    with _declining(), Solver(appearance(*lineage, budget), budget) as solver:
        outcome = solver.optimum()
    if outcome.best is None:
        deletions = Deletions(None, math.inf if outcome.finished else 1, lineage)
    else:
        rows = np.array(outcome.best.values("deleted"), dtype=np.int64)
        if not problem.is_returned_without(rows, budget):
            raise Declined(
                "DuckDB does not return the answer after the deletions that its lineage calls for."
            )
        least = len(rows) if outcome.optimal else max([1, *outcome.lower])
        deletions = Deletions(rows, least, lineage)
    return replace(known, deletions=deletions)


def _by_replay(problem: WhyNotProblem, known: Missing, budget: Budget) -> Missing:
    if known.deletions is None or known.deletions.proved:
        raise Declined
    players = problem.players(budget)
    if len(players) > ENUMERATED_PLAYERS:
        raise Declined
    for size in range(1, len(players) + 1):
        for gone in map(list, combinations(range(len(players)), size)):
            left = only_rows(np.delete(players, gone), problem.question.exogenous)
            if problem.wanted.appears_on(left, budget):
                return replace(known, deletions=Deletions(players[gone], size))
    return replace(known, deletions=Deletions(least=math.inf))


METHODS = (
    Method("outer joins", _by_outer_joins),
    Method("tracing", _by_tracing),
    Method("clingo", _by_clingo, uses_clingo=True),
    Method("replay", _by_replay),
)


def find_missing(question: WhyNotQuestion, budget: Budget) -> Missing:
    problem, known = _posed(question, budget)
    solution = solve(METHODS, problem, known, budget)
    missing = replace(solution.known, methods=solution.methods, unranked=question.query.limited)
    obstacle = " ".join(dict.fromkeys(solution.reasons)).strip()
    has_deletions = missing.deletions is not None and bool(solution.methods)
    if missing.reasons is None and not has_deletions:
        budget.check("following the rows")
        raise UnsupportedError(obstacle)
    if missing.reasons is None:
        notify(f"the rows were not followed through the query: {obstacle}")
    elif obstacle and not missing.settled and not solution.out_of_time:
        notify(f"no deletions were looked for: {obstacle}")
        missing = replace(missing, deletions=Deletions(searched=False))
    return missing


def _posed(question: WhyNotQuestion, budget: Budget) -> tuple[WhyNotProblem, Missing]:
    if question.answer is None:
        return WhyNotProblem(question, AnswerShape([])), Missing(None)
    wanted = WantedAnswer.of(question.catalog, question.query, question.answer, budget)
    problem = WhyNotProblem(question, wanted.shape)
    words = describe(tuple(problem.wanted.given.values()))
    if problem.wanted.is_returned(budget):
        if problem.wanted.is_returned(budget, whole=False):
            raise InputError(f"the query does return {words}. Ask why.", "answer")
        return replace(problem, is_cut=True), Missing(words)
    problem.wanted.require_readable(budget)
    return problem, Missing(
        words, deletions=None if _is_monotone(question, budget) else Deletions()
    )


def _is_monotone(question: WhyNotQuestion, budget: Budget) -> bool:
    """Whether the query's form alone shows that deleting rows never adds an answer."""
    query = question.query
    if isinstance(query, RuleQuery):
        rules = (rule for stratum in query.datalog.strata for rule in stratum.rules)
        return not any(atom.negated for rule in rules for atom in rule.literals)
    if (bound := bound_of(query)) is None or query.has_aggregates:
        return False
    return not bound.found.subqueries and not any(
        (isinstance(one, plans.Join) and one.kind != "inner")
        or (isinstance(one, plans.SetOperation) and one.operator == "except")
        or _picks_a_spelling(one, bound, question.catalog, budget)
        for one in plans.walk(bound.relation.plan, {})
    )


def _picks_a_spelling(
    plan: plans.Plan, query: BoundQuery, catalog: Catalog, budget: Budget
) -> bool:
    """Whether it keeps one of `Ann` and `ann`, say, for an expression that can tell them apart."""
    match plan:
        case plans.Aggregate():
            merged = tuple(plan.keys)
        case plans.SetOperation() if not plan.is_union_all:
            merged = plan.columns
        case _:
            return False
    if not (read := [name for name in merged if is_looked_into(query, name)]):
        return False
    if plans.free_names(plan, query.found.subqueries):
        return True  # It cannot be run by itself, to see its types.
    rows = Renderer(query).rows(plan)
    kinds = (catalog.collated_type(rows, name, budget) for name in read)
    return any("COLLATE" in kind or "INTERVAL" in kind for kind in kinds)
