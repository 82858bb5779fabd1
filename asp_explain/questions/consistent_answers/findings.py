"""Answering `Database.consistent_answers`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.asp.program import Program, render
from asp_explain.errors import Error, InputError, UnsupportedError, notify
from asp_explain.questions.consistent_answers.methods import METHODS, Candidates
from asp_explain.questions.consistent_answers.open_lineage import OpenLineage
from asp_explain.questions.consistent_answers.question import ConsistentQuestion
from asp_explain.questions.consistent_answers.replay import on_each_repair
from asp_explain.questions.repairs.consequences import Consequences
from asp_explain.questions.repairs.export import exported_program
from asp_explain.questions.repairs.problem import RepairProblem, pose
from asp_explain.relational.answers import (
    AnswerList,
    Answers,
    AnswerShape,
    returned_rows,
    trace_candidates,
)
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.general import encode
from asp_explain.relational.queries import Output, Query, SqlQuery
from asp_explain.relational.selection import describe
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import solve


@dataclass(frozen=True)
class ConsistentFindings:
    problem: RepairProblem
    candidates: AnswerList  # What some sub-instance returns. Traced ones have their lineage.
    verdicts: Consequences  # By position among the candidates.
    repair: Rows | None  # The players that one repair deletes.
    methods: tuple[str, ...]

    def program(self) -> Program:
        if not isinstance(self.candidates, Answers):
            raise UnsupportedError(
                "this query has no lineage, so no program holds it. Take the program of `repairs`."
            )
        lineage, nodes = encode(self.candidates.formula, self.candidates.presence, Budget())
        goals = zip(map(describe, self.candidates.keys), nodes.tolist(), strict=True)
        ending = render("repairs/goals", goals=goals, lineage=lineage, deletions=False)
        return exported_program(self.problem, ending, (("returned", 1), ("lost", 1)))


def ask_consistently(question: ConsistentQuestion, budget: Budget) -> ConsistentFindings:
    query, problem = question.query, pose(question.repairs, budget)
    require_plain_keys(query, query.outputs, problem.players.catalog, budget)
    repair = one_repair(question, problem, budget)
    try:
        return _traced(query, problem, repair, budget)
    except UnsupportedError as obstacle:  # There is no lineage, or clingo cannot state it.
        return _replayed(query, problem, repair, obstacle, budget)


def _traced(
    query: Query, problem: RepairProblem, repair: Rows | None, budget: Budget
) -> ConsistentFindings:
    repairs = problem.question
    traced = trace_candidates(query, repairs.constraints.catalog, repairs.exogenous, budget)
    lineage = OpenLineage.of(problem, traced.formula, traced.presence, budget)
    unknown = Consequences.unknown(np.arange(len(traced.keys)))
    solution = solve(METHODS, Candidates(problem, lineage), unknown, budget)
    return ConsistentFindings(problem, traced, solution.known, repair, solution.methods)


def _replayed(
    query: Query, problem: RepairProblem, repair: Rows | None, obstacle: Error, budget: Budget
) -> ConsistentFindings:
    each = list(on_each_repair(query, AnswerShape(query.outputs), problem, obstacle, budget))
    returning = Counter(key for rows in each for key in dict(rows))
    candidates = AnswerList([output.name for output in query.outputs], list(returning))
    counts = np.array(list(returning.values()))
    always, every = np.flatnonzero(counts == len(each)), np.arange(len(counts))
    verdicts = Consequences(always=always, sometimes=every, undecided=every[:0])
    return ConsistentFindings(problem, candidates, verdicts, repair, ("replay",))


def one_repair(question: ConsistentQuestion, problem: RepairProblem, budget: Budget) -> Rows | None:
    """Make sure that the question has a meaning, and return a repair if one is proved in time."""
    if isinstance(question.query, SqlQuery) and question.query.limited:
        notify("LIMIT and OFFSET are ignored: each repair would have its own first rows.")
    found = problem.solve(budget.share(0.5))
    if not found.deletions:
        broken = "constraints and the knowledge" if question.repairs.knowledge else "constraints"
        raise InputError(f"no subset of the rows satisfies the {broken}. Relax one of them.")
    problem.require_exact_ties(found.deletions[0], budget)
    return found.deletions[0] if found.proved else None


def require_plain_keys(
    query: Query, keys: Sequence[Output], catalog: Catalog, budget: Budget
) -> None:
    """Results hold the answers in sets, which a list or a struct cannot join."""
    if not isinstance(query, SqlQuery):
        return
    with catalog.scratch() as scratch:
        types = catalog.describe(returned_rows(query, scratch, budget))
    for key in keys:
        if types[key.column].endswith("]") or types[key.column].startswith(("STRUCT", "MAP")):
            message = f"`{key.name}` is a list or a struct. Cast it to text, or return its parts."
            raise UnsupportedError(message, query.text.name)
