"""Blocks that clingo decides: by optimising their aggregates, or by listing their repairs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from asp_explain.arrays import Ints, Numbers
from asp_explain.asp.program import render
from asp_explain.asp.solver import CORE_GUIDED, SUBSET_MINIMAL, AnswerSet, Solver
from asp_explain.asp.terms import LARGEST_INTEGER, Atom
from asp_explain.errors import OutOfTime
from asp_explain.formulas.partitions import dense, reduce_by
from asp_explain.questions.ranges.blocks import Blocks, RangeProblem
from asp_explain.questions.repairs.consequences import RepairGoals
from asp_explain.questions.repairs.programs import repair_program, require_time
from asp_explain.runtime.budget import Budget

_MOST_DIGITS = 6  # After the point, of floats that clingo adds as whole numbers.

#: Repairs of a batch, each as the terms that it keeps.
Worlds = list[list[int]]


@dataclass(frozen=True)
class TermBatch:
    """Some terms, which are the goals, with the conflicts that they read."""

    goals: RepairGoals
    smallest: bool
    adds: bool
    terms: Ints
    component: Ints  # Of each term, from 0.
    block: Ints  # Of each term, from 0: its group and its component.
    number: Numbers

    def program(self, weights: Ints | None) -> str:
        columns = () if weights is None else (self.terms, self.block, weights)
        terms = np.column_stack(columns).tolist() if columns else []
        ending = render("repairs/ranges", terms=terms, adds=self.adds, goals=self.goals)
        return repair_program(self.goals.conflicts, self.smallest, ending)


def term_batches(problem: RangeProblem, terms: Ints, size: int, budget: Budget) -> list[TermBatch]:
    labels = np.zeros(len(problem.group), dtype=np.int64)
    labels[terms], _ = problem.lineage.components(terms)
    batches = []
    for goals in problem.lineage.batches(terms, size, budget):
        own = np.array([term for term, _ in goals.goals])
        component, block = dense(labels[own]), dense(labels[own], problem.group[own])
        smallest, number = problem.repairs.smallest, problem.number[own]
        batches.append(TermBatch(goals, smallest, problem.adds, own, component, block, number))
    return batches


def extreme_repairs(_: None, batch: TermBatch, budget: Budget) -> Worlds | None:
    """For each block, repairs that leave it empty if any does, and that give it its extremes.

    None if clingo cannot optimise over this batch, or if the time ran out.
    """
    weights = _whole_weights(batch)
    if weights is None or not batch.goals.conflicts.models_are_repairs(batch.smallest):
        return None
    with suppress(OutOfTime):
        require_time(batch.goals.conflicts, budget)
        with Solver(batch.program(weights), budget) as solver:
            outcomes = [solver.optimum(assumed) for assumed in _aims(batch)]
        if all(outcome.optimal for outcome in outcomes):
            return [_kept(outcome.models[0]) for outcome in outcomes]
    return None


def listed_repairs(most: int, batch: TermBatch, budget: Budget) -> Worlds | None:
    """Every way in which the repairs keep the terms, or None if those are more than `most`."""
    models_are_repairs = batch.goals.conflicts.models_are_repairs(batch.smallest)
    options = [*CORE_GUIDED, "--project"] if models_are_repairs else SUBSET_MINIMAL
    with suppress(OutOfTime):
        require_time(batch.goals.conflicts, budget)
        with Solver(batch.program(None), budget, options) as solver:
            outcome = (solver.optimum if batch.smallest else solver.models)(limit=most + 1)
        if outcome.finished and len(outcome.models) <= most:
            return list(map(_kept, outcome.models))
    return None


def blocks_in(problem: RangeProblem, batch: TermBatch, worlds: Worlds) -> Blocks:
    """The range of each block over repairs that include its extremes."""
    terms = np.array([term for kept in worlds for term in kept], dtype=np.int64)
    world = np.repeat(np.arange(len(worlds)), list(map(len, worlds)))
    block = batch.block[np.searchsorted(batch.terms, terms)]
    outcome = dense(block, world)
    one_each = np.unique(outcome, return_index=True)[1]
    values, group = problem.aggregate(outcome, terms), problem.group[terms[one_each]]
    return Blocks.of_outcomes(dense(block[one_each]), group, values, len(worlds))


def _aims(batch: TermBatch) -> Iterator[dict[Atom, bool]]:
    """The assumptions of each search. Blocks of different components are asked together."""
    component = reduce_by(np.minimum, batch.block, batch.component)
    turn = np.arange(len(component)) - np.searchsorted(component, component)
    for now in range(int(turn.max()) + 1):
        asked = {Atom("asked", (block,)): own == now for block, own in enumerate(turn.tolist())}
        for direction in (-1, 0, 1):
            yield asked | {Atom("direction", (direction,)): True}


def _whole_weights(batch: TermBatch) -> Ints | None:
    """For a sum, the terms as whole numbers, if they fit. Else each one's rank in its block."""
    if not batch.adds:
        ranks = dense(batch.block, batch.number)
        return ranks - reduce_by(np.minimum, batch.block, ranks)[batch.block]
    numbers = batch.number.astype(float)
    for digits in range(_MOST_DIGITS + 1):
        whole = np.rint(numbers * 10**digits)
        if np.abs(whole).sum() <= LARGEST_INTEGER and (whole / 10**digits == numbers).all():
            return np.asarray(whole, dtype=np.int64)
    return None


def _kept(model: AnswerSet) -> list[int]:
    return model.values("returned")
