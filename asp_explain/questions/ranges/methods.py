"""Which method finds the ranges."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from asp_explain.errors import InputError, OutOfTime, UnsupportedError
from asp_explain.formulas.formula import TRUE
from asp_explain.questions.consistent_answers.open_lineage import OpenLineage
from asp_explain.questions.consistent_answers.replay import on_each_repair
from asp_explain.questions.ranges import block_methods
from asp_explain.questions.ranges.blocks import Blocks, KnownBlocks, RangeProblem
from asp_explain.questions.ranges.group_ranges import GroupRange, ranges_of_blocks, ranges_over
from asp_explain.questions.ranges.terms import RangeTerms
from asp_explain.questions.repairs.problem import RepairProblem
from asp_explain.relational.answers import AnswerShape
from asp_explain.relational.queries import SqlQuery
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method


@dataclass(frozen=True)
class AggregateOverRepairs:
    query: SqlQuery
    shape: AnswerShape
    repairs: RepairProblem


@dataclass(frozen=True)
class Search:
    problem: RangeProblem
    known: KnownBlocks

    def by_group(self) -> Blocks:
        no_terms = self.known.open[:0]
        nothing = Blocks.of_outcomes(no_terms, no_terms, self.problem.number[:0], 1)
        return Blocks.concatenate([nothing, *self.known.parts]).by_group(self.problem.adds)


@dataclass(frozen=True)
class KnownRanges:
    terms: RangeTerms | None = None
    #: One for the values. If some are NULL, a second one is for the presence of the groups.
    searches: tuple[Search, ...] = ()
    replayed: list[GroupRange] | None = None

    @property
    def settled(self) -> bool:
        searched = bool(self.searches) and all(one.known.settled for one in self.searches)
        return searched or self.replayed is not None

    def ranges(self) -> list[GroupRange]:
        if self.terms is None:
            return self.replayed or []
        found = [search.by_group() for search in self.searches]
        return ranges_of_blocks(self.terms, values=found[0], presence=found[-1])


def _tracing(asked: AggregateOverRepairs, _: KnownRanges, budget: Budget) -> KnownRanges:
    repairs = asked.repairs
    catalog, exogenous = repairs.players.catalog, repairs.question.exogenous
    try:
        terms = RangeTerms.trace(asked.query, asked.shape, catalog, exogenous, budget)
    except (InputError, UnsupportedError) as obstacle:  # It may meet rows that no repair has.
        raise Declined(str(obstacle)) from obstacle
    lineage = OpenLineage.of(repairs, terms.formula, terms.nodes, budget)
    problem = RangeProblem(repairs, lineage, terms.group, terms.number, terms.scale.adds)
    values = Search(problem, KnownBlocks(np.flatnonzero(terms.valued)))
    return KnownRanges(terms, (values,) if terms.valued.all() else (values, _presence(problem)))


def _presence(problem: RangeProblem) -> Search:
    """A group with a term that always counts needs none of its others."""
    always = problem.lineage.roots == TRUE
    deciding = np.flatnonzero(always | ~np.isin(problem.group, problem.group[always]))
    counting = replace(problem, number=np.zeros(len(problem.group), dtype=np.int64))
    return Search(counting, KnownBlocks(deciding))


def _by_blocks(
    method: Callable[[RangeProblem, KnownBlocks, Budget], KnownBlocks],
    _: AggregateOverRepairs,
    known: KnownRanges,
    budget: Budget,
) -> KnownRanges:
    """Let a method take what it can of each search."""
    searches, helped = list(known.searches), False
    for place, search in enumerate(searches):
        if not search.known.settled:
            with suppress(Declined, OutOfTime, UnsupportedError):
                found = method(search.problem, search.known, budget)
                searches[place], helped = replace(search, known=found), True
    if not helped:
        raise Declined
    return replace(known, searches=tuple(searches))


def _replay(asked: AggregateOverRepairs, _: KnownRanges, budget: Budget) -> KnownRanges:
    catalog = asked.repairs.players.catalog
    with on_each_repair(asked.query, asked.repairs, budget) as (table, repairs):
        return KnownRanges(replayed=ranges_over(table, repairs, asked.shape, catalog, budget))


METHODS: tuple[Method[AggregateOverRepairs, KnownRanges], ...] = (
    Method("tracing", _tracing),
    Method("evaluation", partial(_by_blocks, block_methods.by_evaluation)),
    Method("single key", partial(_by_blocks, block_methods.by_single_key)),
    Method("clingo", partial(_by_blocks, block_methods.by_clingo), uses_clingo=True),
    Method("enumeration", partial(_by_blocks, block_methods.by_enumeration), uses_clingo=True),
    Method("intervals", partial(_by_blocks, block_methods.by_intervals)),
    Method("replay", _replay),
)
