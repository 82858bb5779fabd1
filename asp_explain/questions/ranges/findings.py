"""Answering `Database.consistent_answers(ranges=True)`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.formulas.formula import TRUE
from asp_explain.questions.consistent_answers.findings import one_repair
from asp_explain.questions.consistent_answers.open_lineage import OpenLineage
from asp_explain.questions.consistent_answers.question import ConsistentQuestion
from asp_explain.questions.ranges.blocks import Blocks, KnownBlocks, RangeProblem
from asp_explain.questions.ranges.methods import METHODS
from asp_explain.questions.ranges.terms import RangeTerms
from asp_explain.questions.repairs.problem import RepairProblem, pose
from asp_explain.relational.selection import Key
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import distinct_names, solve


@dataclass(frozen=True)
class GroupRange:
    answer: Key
    low: Any  # None if the aggregate is NULL in every repair.
    high: Any
    certain: bool  # Whether it is proved that every repair returns the group.
    exact: bool  # If not, the true range lies within this one, if any repair returns the group.


@dataclass(frozen=True)
class RangeFindings:
    problem: RepairProblem
    terms: RangeTerms
    ranges: Sequence[GroupRange]
    repair: Rows | None  # The players that one repair deletes.
    methods: tuple[str, ...]


def ask_ranges(question: ConsistentQuestion, budget: Budget) -> RangeFindings:
    repairs = pose(question.repairs, budget)
    catalog, exogenous = repairs.players.catalog, question.repairs.exogenous
    terms = RangeTerms.trace(question.query, catalog, exogenous, budget)
    repair = one_repair(question, repairs, budget)
    lineage = OpenLineage.of(repairs, terms.formula, terms.nodes, budget)
    problem = RangeProblem(repairs, lineage, terms.group, terms.number, terms.scale.adds)
    values, methods = _by_group(problem, np.flatnonzero(terms.valued), budget)
    presence = values
    if not terms.valued.all():
        counting = replace(problem, number=np.zeros(len(terms.group), dtype=np.int64))
        presence, more = _by_group(counting, _deciding_presence(problem), budget)
        methods = distinct_names(methods, more)
    ranges = _ranges(terms, values, presence)
    return RangeFindings(repairs, terms, ranges, repair, methods or ("evaluation",))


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
