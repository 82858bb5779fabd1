"""Answering `Database.consistent_answers(ranges=True)`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.errors import UnsupportedError, notify
from asp_explain.formulas.formula import TRUE
from asp_explain.questions.consistent_answers.findings import one_repair, require_plain_keys
from asp_explain.questions.consistent_answers.open_lineage import OpenLineage
from asp_explain.questions.consistent_answers.question import ConsistentQuestion
from asp_explain.questions.consistent_answers.replay import on_each_repair
from asp_explain.questions.ranges.blocks import Blocks, KnownBlocks, RangeProblem
from asp_explain.questions.ranges.group_ranges import GroupRange, ranges_over
from asp_explain.questions.ranges.methods import METHODS
from asp_explain.questions.ranges.rows import refuse
from asp_explain.questions.ranges.terms import RangeTerms
from asp_explain.questions.repairs.problem import RepairProblem, pose
from asp_explain.relational.answers import AnswerShape
from asp_explain.relational.provenance.frames import Workspace
from asp_explain.relational.queries import Query, SqlQuery
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import distinct_names, solve


@dataclass(frozen=True)
class RangeFindings:
    problem: RepairProblem
    shape: AnswerShape
    ranges: Sequence[GroupRange]
    repair: Rows | None  # The players that one repair deletes.
    methods: tuple[str, ...]


def ask_ranges(question: ConsistentQuestion, budget: Budget) -> RangeFindings:
    query, repairs = question.query, pose(question.repairs, budget)
    aggregates = [output for output in query.outputs if output.aggregated]
    if not isinstance(query, SqlQuery) or not aggregates:
        refuse("this query returns no aggregate")
    if len(aggregates) > 1:
        notify(f"the ranges are those of the first aggregate, `{aggregates[0].name}`.")
    shape, catalog = range_shape(query), repairs.players.catalog
    require_plain_keys(query, shape.keys, catalog, budget)
    try:
        with catalog.scratch() as scratch:
            space = Workspace(catalog, scratch, question.repairs.exogenous, budget)
            terms = RangeTerms.trace(query, shape, space)
    except UnsupportedError as obstacle:
        repair = one_repair(question, repairs, budget)
        ranges = ranges_over(on_each_repair(query, shape, repairs, obstacle, budget))
        return RangeFindings(repairs, shape, ranges, repair, ("replay",))
    repair = one_repair(question, repairs, budget)
    ranges, methods = _traced(terms, repairs, budget)
    return RangeFindings(repairs, shape, ranges, repair, methods or ("evaluation",))


def range_shape(query: Query) -> AnswerShape:
    keys = [output for output in query.outputs if not output.aggregated]
    return AnswerShape(keys, next(output for output in query.outputs if output.aggregated))


def _traced(
    terms: RangeTerms, repairs: RepairProblem, budget: Budget
) -> tuple[list[GroupRange], tuple[str, ...]]:
    lineage = OpenLineage.of(repairs, terms.formula, terms.nodes, budget)
    problem = RangeProblem(repairs, lineage, terms.group, terms.number, terms.scale.adds)
    values, methods = _by_group(problem, np.flatnonzero(terms.valued), budget)
    presence = values
    if not terms.valued.all():
        counting = replace(problem, number=np.zeros(len(terms.group), dtype=np.int64))
        presence, more = _by_group(counting, _deciding_presence(problem), budget)
        methods = distinct_names(methods, more)
    return _ranges(terms, values, presence), methods


def _by_group(problem: RangeProblem, terms: Ints, budget: Budget) -> tuple[Blocks, tuple[str, ...]]:
    solution = solve(METHODS, problem, KnownBlocks(terms), budget)
    nothing = Blocks.of_outcomes(terms[:0], terms[:0], problem.number[:0], 1)
    blocks = Blocks.concatenate([nothing, *solution.known.parts])
    return blocks.by_group(problem.adds), solution.methods


def _deciding_presence(problem: RangeProblem) -> Ints:
    """A group with a term that always counts needs none of its others."""
    always = problem.lineage.roots == TRUE
    return np.flatnonzero(always | ~np.isin(problem.group, problem.group[always]))


def _ranges(terms: RangeTerms, values: Blocks, presence: Blocks) -> list[GroupRange]:
    columns = values.low.tolist(), values.high.tolist(), values.exact.tolist()
    known = dict(zip(values.group.tolist(), zip(*columns, strict=True), strict=True))
    ranges = []
    for line, group in enumerate(presence.group.tolist()):
        low, high, exact = known.get(group, (None, None, True))
        if group in known:
            low, high = terms.scale.values(low, high)
        certain, is_decided = not presence.may_be_empty[line], bool(presence.exact[line])
        ranges.append(GroupRange(terms.keys[group], low, high, certain, exact and is_decided))
    return ranges
