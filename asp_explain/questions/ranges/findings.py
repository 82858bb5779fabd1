"""Answering `Database.consistent_answers(ranges=True)`."""

from collections.abc import Sequence
from dataclasses import dataclass

from asp_explain.arrays import Rows
from asp_explain.errors import UnsupportedError, notify
from asp_explain.questions.consistent_answers.findings import (
    deciding,
    float_notes,
    one_repair,
    require_plain_keys,
    unanswered,
)
from asp_explain.questions.consistent_answers.question import ConsistentQuestion
from asp_explain.questions.ranges.group_ranges import GroupRange
from asp_explain.questions.ranges.methods import METHODS, AggregateOverRepairs, KnownRanges
from asp_explain.questions.ranges.rows import refuse
from asp_explain.questions.repairs.problem import RepairProblem, pose
from asp_explain.relational.answers import AnswerShape
from asp_explain.relational.queries import Query, SqlQuery
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import solve


@dataclass(frozen=True)
class RangeFindings:
    problem: RepairProblem
    shape: AnswerShape
    ranges: Sequence[GroupRange]
    repair: Rows | None  # The players that one repair deletes.
    methods: tuple[str, ...]
    notes: tuple[str, ...]


def ask_ranges(question: ConsistentQuestion, budget: Budget) -> RangeFindings:
    query, repairs = question.query, pose(question.repairs, budget)
    aggregates = [output for output in query.outputs if output.aggregated]
    if not isinstance(query, SqlQuery) or not aggregates:
        refuse("this query returns no aggregate")
    if len(aggregates) > 1:
        notify(f"the ranges are those of the first aggregate, `{aggregates[0].name}`.")
    shape, catalog = range_shape(query), repairs.players.catalog
    require_plain_keys(query, shape.keys, catalog, budget)
    repair = one_repair(question, repairs, budget)
    solution = solve(METHODS, AggregateOverRepairs(query, shape, repairs), KnownRanges(), budget)
    if not solution.known.settled:
        raise unanswered(solution, budget)
    ranges = solution.known.ranges()
    if len({one.answer for one in ranges}) < len(ranges):
        raise UnsupportedError(
            "two groups have keys that Python cannot tell apart, as with times a nanosecond "
            "apart. Cast the key to text."
        )
    methods, notes = deciding(solution), float_notes(query, solution)
    return RangeFindings(repairs, shape, ranges, repair, methods, notes)


def range_shape(query: Query) -> AnswerShape:
    keys = [output for output in query.outputs if not output.aggregated]
    return AnswerShape(keys, next(output for output in query.outputs if output.aggregated))
