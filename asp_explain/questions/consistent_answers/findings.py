"""Answering `Database.consistent_answers`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.asp.program import Program, render
from asp_explain.errors import Error, InputError, OutOfTime, UnsupportedError, notify
from asp_explain.questions.consistent_answers.methods import METHODS, KnownAnswers, QueryOverRepairs
from asp_explain.questions.consistent_answers.question import ConsistentQuestion
from asp_explain.questions.repairs.consequences import Consequences
from asp_explain.questions.repairs.export import exported_program
from asp_explain.questions.repairs.problem import RepairProblem, pose
from asp_explain.relational.answers import (
    AnswerList,
    Answers,
    returned_rows,
)
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.general import encode
from asp_explain.relational.provenance.rounding import OF_FLOATS, float_order_notes
from asp_explain.relational.queries import Output, Query, SqlQuery
from asp_explain.relational.selection import describe
from asp_explain.relational.views import tables_behind
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Solution, solve


@dataclass(frozen=True)
class ConsistentFindings:
    problem: RepairProblem
    candidates: AnswerList  # What some sub-instance returns. Traced ones have their lineage.
    verdicts: Consequences  # By position among the candidates.
    repair: Rows | None  # The players that one repair deletes.
    methods: tuple[str, ...]
    notes: tuple[str, ...]

    def program(self) -> Program:
        if not isinstance(self.candidates, Answers):
            raise UnsupportedError(
                "this query has no lineage, so no program holds it. Take the program of `repairs`."
            )
        lineage, nodes = encode(self.candidates.formula, self.candidates.presence, Budget())
        answers = list(map(describe, self.candidates.keys))
        goals = zip(answers, nodes.tolist(), strict=True)
        ending = render("repairs/goals", goals=goals, lineage=lineage, deletions=False)
        return exported_program(self.problem, ending, answers)


def ask_consistently(question: ConsistentQuestion, budget: Budget) -> ConsistentFindings:
    query, problem = question.query, pose(question.repairs, budget)
    require_plain_keys(query, query.outputs, problem.players.catalog, budget)
    repair = one_repair(question, problem, budget)
    solution = solve(METHODS, QueryOverRepairs(query, problem), KnownAnswers(), budget)
    known = solution.known
    if known.candidates is None or not (known.settled or solution.out_of_time):
        raise unanswered(solution, budget)
    _require_distinct(known.candidates, known.verdicts)
    methods, notes = deciding(solution), float_notes(query, solution)
    return ConsistentFindings(problem, known.candidates, known.verdicts, repair, methods, notes)


def _require_distinct(candidates: AnswerList, verdicts: Consequences) -> None:
    """Results hold the answers in sets, where one would take on the verdict of its double."""
    counts = Counter(candidates.keys[at] for at in verdicts.sometimes.tolist())
    uncertain = np.setdiff1d(verdicts.sometimes, verdicts.always).tolist()
    if any(counts[candidates.keys[at]] > 1 for at in uncertain):
        raise UnsupportedError(
            "two answers have values that Python cannot tell apart, as with times a nanosecond "
            "apart. Cast them to text."
        )


def unanswered(solution: Solution[Any], budget: Budget) -> Error:
    """Why neither the lineage nor replay gave an answer."""
    if solution.out_of_time:
        budget.check("tracing the query")
        return OutOfTime("the time ran out while tracing the query. Raise the time limit.")
    return UnsupportedError(" ".join(filter(None, solution.reasons)))


def deciding(solution: Solution[Any]) -> tuple[str, ...]:
    """The methods that a result names. Tracing decides nothing, and replay starts afresh."""
    if "replay" in solution.methods:
        return ("replay",)
    return tuple(name for name in solution.methods if name != "tracing") or ("evaluation",)


def float_notes(query: Query, solution: Solution[Any]) -> tuple[str, ...]:
    """Where DuckDB's floats may leave the lineage. Replay goes by those floats."""
    if "replay" in solution.methods:
        return float_order_notes(query.doubts)
    return tuple(str(one) for one in query.doubts if one in OF_FLOATS)


def one_repair(question: ConsistentQuestion, problem: RepairProblem, budget: Budget) -> Rows | None:
    """Make sure that the question has a meaning, and return a repair if one is proved in time."""
    if isinstance(question.query, SqlQuery) and question.query.limited:
        notify("LIMIT and OFFSET are ignored: each repair would have its own first rows.")
    _require_no_stale_view(question.query, problem, budget)
    found = problem.solve(budget.share(0.5))
    if not found.deletions:
        broken = "constraints and the knowledge" if question.repairs.knowledge else "constraints"
        raise InputError(f"no subset of the rows satisfies the {broken}. Relax one of them.")
    problem.require_exact_ties(found.deletions[0], budget)
    return found.deletions[0] if found.proved else None


def _require_no_stale_view(query: Query, problem: RepairProblem, budget: Budget) -> None:
    """A view that is read as a table does not follow a repair of the tables behind it."""
    catalog = problem.players.catalog
    for name in (name for name, stored in query.tables.items() if stored.table.view):
        if catalog.view(name, budget) is None:
            notify(catalog.view_notes[name])
        repaired = problem.players.by_table(problem.conflicts.player)
        if stale := tables_behind(name, catalog, budget).intersection(repaired) - {name}:
            table = min(stale)
            raise UnsupportedError(
                f"the view `{name}` is read as it is, though a repair deletes rows of `{table}` "
                f"behind it. Write the view's query out, over `{table}`.",
                query.text.name,
            )


def require_plain_keys(
    query: Query, keys: Sequence[Output], catalog: Catalog, budget: Budget
) -> None:
    """Results hold the answers in sets, which a list or a struct cannot join."""
    if not isinstance(query, SqlQuery):
        return
    with catalog.scratch() as scratch:
        types = catalog.describe(returned_rows(query, scratch, budget))
    for key in keys:
        if is_nested(types[key.column]):
            message = f"`{key.name}` is a list or a struct. Cast it to text, or return its parts."
            raise UnsupportedError(message, query.text.name)


def is_nested(sql_type: str) -> bool:
    return sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP"))
