"""The ways to find the range of a block. Each takes the terms that those before it left open."""

from collections.abc import Iterable, Sequence

import numpy as np

from asp_explain.formulas.formula import FALSE, TRUE
from asp_explain.questions.ranges.blocks import Blocks, KnownBlocks, RangeProblem
from asp_explain.questions.ranges.programs import (
    TermBatch,
    Worlds,
    blocks_in,
    extreme_repairs,
    listed_repairs,
    term_batches,
)
from asp_explain.questions.ranges.single_key import single_key_blocks
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread
from asp_explain.runtime.methods import Declined

BATCH = 300  # Entries in one program, which is solved three times for each group.
MOST_REPAIRS = 5_000  # That are listed for one component.


def by_evaluation(problem: RangeProblem, known: KnownBlocks, _: Budget) -> KnownBlocks:
    """A term that no open conflict touches counts in every repair, or in none."""
    roots = problem.lineage.roots[known.open]
    if (roots > TRUE).all():
        raise Declined("conflicts touch every term")
    terms = known.open[roots == TRUE]
    groups, label = np.unique(problem.group[terms], return_inverse=True)
    blocks = Blocks.of_outcomes(np.arange(len(groups)), groups, problem.aggregate(label, terms), 1)
    return known.adding(blocks, known.open[(roots == TRUE) | (roots == FALSE)])


def by_single_key(problem: RangeProblem, known: KnownBlocks, _: Budget) -> KnownBlocks:
    blocks, covered = single_key_blocks(problem, known.open)
    if not len(covered):
        raise Declined("no term hangs on just one key")
    return known.adding(blocks, covered)


def by_clingo(problem: RangeProblem, known: KnownBlocks, budget: Budget) -> KnownBlocks:
    batches = term_batches(problem, known.open, BATCH, budget)
    found = spread(extreme_repairs, None, batches, budget, "finding ranges", compiled=True)
    return _with_worlds(problem, known, batches, found)


def by_enumeration(problem: RangeProblem, known: KnownBlocks, budget: Budget) -> KnownBlocks:
    """For numbers that clingo cannot hold, and for S-repairs that need its heuristic."""
    batches = term_batches(problem, known.open, 1, budget)
    found = spread(listed_repairs, MOST_REPAIRS, batches, budget, "listing", compiled=True)
    return _with_worlds(problem, known, batches, found)


def by_intervals(problem: RangeProblem, known: KnownBlocks, _: Budget) -> KnownBlocks:
    """Bounds: each open term may come or go by itself."""
    numbers, every = problem.number[known.open], np.ones(len(known.open), dtype=bool)
    blocks = Blocks(problem.group[known.open], numbers, numbers, may_be_empty=every, exact=~every)
    return known.adding(blocks, known.open)


def _with_worlds(
    problem: RangeProblem,
    known: KnownBlocks,
    batches: Sequence[TermBatch],
    found: Iterable[Worlds | None],
) -> KnownBlocks:
    solved = [pair for pair in zip(batches, found, strict=True) if pair[1] is not None]
    if not solved:
        raise Declined("it finished no component")
    blocks = Blocks.concatenate(
        [blocks_in(problem, batch, worlds or []) for batch, worlds in solved]
    )
    return known.adding(blocks, np.concatenate([batch.terms for batch, _ in solved]))
