"""Answers that are monotone formulas, or weighted sums of them, scored many terms at a time.

Scores are linear in the game. Each term's witnesses are listed and factored. That settles the
read-once terms, and the core that is left of any other can be compiled by elimination.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Ints, Nodes, Numbers
from asp_explain.errors import OutOfTime
from asp_explain.formulas.counting.circuit_scores import monotone_scores
from asp_explain.formulas.counting.elimination import compile_witnesses
from asp_explain.formulas.counting.problem import ScoreRequest, Tally
from asp_explain.formulas.counting.progress import Counting, Progress, Trial
from asp_explain.formulas.dnf import Extent, flatten
from asp_explain.formulas.formula import Formula
from asp_explain.formulas.polynomials import TermGroup
from asp_explain.formulas.read_once import factor
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread
from asp_explain.runtime.methods import Declined
from asp_explain.scores import Scores

_SHORT_CHAIN = 32  # Of a MIN or MAX. Listing the witnesses of its terms takes quadratic space.


def score_sums(problem: Counting, progress: Progress, eliminate: bool, budget: Budget) -> Progress:
    """Score the open answers whose terms are all read-once or, with `eliminate`, narrow."""
    terms = _SumTerms.of(problem, progress.open, budget)
    batches = problem.extent.batches(terms.nodes, terms.weights is not None)
    units = [terms.nodes[batch] for batch in batches]
    shared = problem.formula, problem.request, eliminate
    outcomes = spread(_score_batch, shared, units, budget, "counting")
    tallies, solved = [], np.zeros(len(problem.roots), dtype=bool)
    solved[terms.answers] = True
    for batch, (tally, failed) in zip(batches, outcomes, strict=True):
        tallies.append(tally.renumbered(batch))
        solved[terms.answers[batch[failed]]] = False
    by_term = Tally.concatenate(problem.request.scores, tallies)
    reason = f"no answer is a sum of {'narrow' if eliminate else 'read-once'} monotone formulas"
    by_answer = terms.added_up(by_term, solved, problem.request)
    return progress.advanced(np.flatnonzero(solved), [by_answer], budget.expired, reason)


@dataclass(frozen=True)
class _SumTerms:
    """Listable nodes, each with the answer whose sum it is in. Boolean answers have no weights."""

    answers: Ints
    nodes: Nodes
    weights: Numbers | None

    @classmethod
    def of(cls, problem: Counting, answers: Ints, budget: Budget) -> Self:
        formula, roots, extent = problem.formula, problem.roots, problem.extent
        listable = answers[extent.listable(roots[answers])]
        numeric = answers[~formula.is_boolean(roots[answers])]
        if not len(numeric):
            return cls(listable, roots[listable], None)
        exact = problem.request.any_exact
        parts = [(listable, roots[listable], np.ones(len(listable), object if exact else float))]
        for answer in (trial := Trial(problem, numeric)):
            if budget.expired:
                break
            groups = problem.polynomial(answer) or []
            size = sum(extent.entries[group.nodes].sum() for group in groups)
            fits = size <= extent.limit and all(_worth_listing(one, extent) for one in groups)
            trial.record(answer, fits and bool(groups))
            if fits:
                parts += [
                    (np.full(len(group.nodes), answer), group.nodes, group.weights(exact))
                    for group in groups
                ]
        owners, nodes, weights = map(np.concatenate, zip(*parts, strict=True))
        return cls(owners, nodes, weights)

    def added_up(self, by_term: Tally, solved: Bools, request: ScoreRequest) -> Tally:
        """The scores of the solved answers, from those of their terms."""
        if not solved[self.answers].all():
            by_term = by_term[solved[self.answers[by_term.answers]]]
        answers, rows = self.answers[by_term.answers], by_term.rows
        values = {name: scores.value for name, scores in by_term.scores.items()}
        if self.weights is not None:
            weights = self.weights[by_term.answers]
            weighted = {name: one * weights.astype(one.dtype) for name, one in values.items()}
            return Tally.summed(answers, rows, weighted, request)
        return Tally(answers, rows, {name: request.exact_scores(values[name]) for name in values})


def _worth_listing(group: TermGroup, extent: Extent) -> bool:
    """A long MIN or MAX over single rows is a circuit as it stands, and is left to the diagrams."""
    last = group.nodes[-1]
    single_rows = extent.entries[last] == extent.witnesses[last]
    is_long_chain = group.chained and single_rows and len(group.nodes) > _SHORT_CHAIN
    return not group.guards and not is_long_chain


def _score_batch(
    shared: tuple[Formula, ScoreRequest, bool], nodes: Nodes, budget: Budget
) -> tuple[Tally, Bools]:
    """The scores of some listable nodes, and which of the nodes stay open."""
    formula, request, eliminate = shared
    try:
        budget.check("counting")
        witnesses = flatten(formula, nodes)
        factored = factor(witnesses)
        values = monotone_scores(factored.trees(), request, budget)
    except OutOfTime:
        return Tally.concatenate(request.scores, []), np.ones(len(nodes), dtype=bool)
    failed = ~factored.read_once
    for term in np.flatnonzero(failed) if eliminate else ():
        with suppress(Declined, OutOfTime):
            circuit = compile_witnesses(witnesses.take(np.array([term])), budget)
            first, end = np.searchsorted(factored.formulas, [term, term + 1])
            lines = first + np.searchsorted(factored.rows[first:end], circuit.rows)
            for name, found in monotone_scores(circuit, request, budget).items():
                values[name][lines] = found
            failed[term] = False
    scores = {name: Scores.exact(value) for name, value in values.items()}
    return Tally(factored.formulas, factored.rows, scores), failed
