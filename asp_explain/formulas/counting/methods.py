"""Counting scores of many answers, each by the best method that its structure allows.

Sums are split into terms. Monotone terms are factored in batches, and their cores eliminated.
An answer that this leaves open is compiled by itself, or enumerated, or at last sampled.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Array
from asp_explain.circuits.gates import AND, Gates
from asp_explain.errors import LimitError, OutOfTime
from asp_explain.formulas.counting.averages import score_average
from asp_explain.formulas.counting.circuit_scores import TooLargeForFractions, score
from asp_explain.formulas.counting.elimination import compile_core
from asp_explain.formulas.counting.estimates import sample_formula, sample_witnesses
from asp_explain.formulas.counting.games import table_scores
from asp_explain.formulas.counting.problem import SEMIVALUE, ScoreRequest, Tally, listed_enough
from asp_explain.formulas.counting.symmetry import score_symmetric
from asp_explain.formulas.decision_diagram import compile_terms
from asp_explain.formulas.decomposition import plan_elimination
from asp_explain.formulas.dnf import Extent, flatten
from asp_explain.formulas.formula import ABOVE, Formula
from asp_explain.formulas.polynomials import Nonlinear, TermGroup, polynomial
from asp_explain.formulas.read_once import Factored, factor
from asp_explain.formulas.walker import TABULATED_ROWS, tabulate
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread
from asp_explain.scores import Scores

_EFFORT = 1_000_000  # Operations on decision diagrams, shared among the open answers.
_LEAST_EFFORT = 20_000

Values = dict[str, Array]


def count(formula: Formula, roots: Array, question: ScoreRequest, budget: Budget) -> Tally:
    """The scores of each root's game, for the rows that it depends on. Roots may be numbers."""
    extent = Extent.of(formula)
    terms = _WeightedTerms.of(formula, roots, extent, question, budget)
    batches = extent.batches(terms.nodes, terms.weights is not None)
    units = [terms.nodes[batch] for batch in batches]
    shared = formula, question, budget.share(0.8).alone()  # The rest is kept for sampling.
    outcomes = spread(_count_batch, shared, units, budget, "counting")
    parts, solved = [], np.zeros(len(roots), dtype=bool)
    solved[terms.answers] = True
    for batch, (tally, failed) in zip(batches, outcomes, strict=True):
        parts.append(tally.renumbered(batch))
        solved[terms.answers[batch[failed]]] = False
    by_term = Tally.concatenate(question.scores, parts)
    rest = _count_open(formula, roots, np.flatnonzero(~solved), question, budget)
    whole = Tally.concatenate(question.scores, [terms.combine(by_term, solved, question), rest])
    inexact = any(scores.weakest for scores in whole.scores.values())
    return replace(whole, cut_short=inexact and (by_term.cut_short or whole.cut_short))


def _count_open(
    formula: Formula, roots: Array, answers: Array, question: ScoreRequest, budget: Budget
) -> Tally:
    """The answers share the effort, and each gets an even part of the time left at its turn."""
    effort = max(_LEAST_EFFORT, _EFFORT // max(len(answers), 1))
    shares = np.minimum(1, budget.jobs / np.arange(len(answers), 0, -1))
    units = list(zip(roots[answers].tolist(), shares.tolist(), strict=True))
    parts: list[Tally] = []
    for tally in spread(_count_alone, (formula, question, effort), units, budget, "counting"):
        parts.append(tally.renumbered(answers[len(parts) :]))
        if budget.expired and listed_enough(parts):
            break
    unreached = tuple(answers[len(parts) :].tolist())
    return replace(Tally.concatenate(question.scores, parts), unreached=unreached)


@dataclass(frozen=True)
class _WeightedTerms:
    """Answers that are weighted sums of listable nodes. A Boolean answer is its own one term."""

    answers: Array
    nodes: Array
    weights: Array | None

    @classmethod
    def of(
        cls, formula: Formula, roots: Array, extent: Extent, question: ScoreRequest, budget: Budget
    ) -> "_WeightedTerms":
        boolean = np.flatnonzero(extent.listable(roots))
        if (formula.kinds[roots] <= ABOVE).all():
            return cls(boolean, roots[boolean], None)
        exact = any(map(question.is_exact, question.scores))
        parts = [(boolean, roots[boolean], np.ones(len(boolean), object if exact else float))]
        for answer in np.flatnonzero(formula.kinds[roots] > ABOVE):
            if budget.expired:
                break
            with suppress(Nonlinear):
                blocks = polynomial(formula, roots[answer])
                size = sum(extent.entries[block.nodes].sum() for block in blocks)
                if size <= extent.limit and all(_splits(block, extent) for block in blocks):
                    parts += [
                        (np.full(len(b.nodes), answer), b.nodes, b.weights(exact)) for b in blocks
                    ]
        answers, nodes, weights = map(np.concatenate, zip(*parts, strict=True))
        return cls(answers, nodes, weights)

    def combine(self, by_term: Tally, solved: Array, question: ScoreRequest) -> Tally:
        if not solved[self.answers].all():
            by_term = by_term[solved[self.answers[by_term.answers]]]
        answers, rows = self.answers[by_term.answers], by_term.rows
        values = {name: scores.value for name, scores in by_term.scores.items()}
        if self.weights is not None:
            width = int(rows.max(initial=0)) + 1
            keys, lines = np.unique(answers * width + rows, return_inverse=True)
            answers, rows = np.divmod(keys, width)
            for name, shares in values.items():
                weighted = shares * self.weights[by_term.answers].astype(shares.dtype)
                values[name] = np.zeros(len(keys), dtype=shares.dtype)
                np.add.at(values[name], lines, weighted)
        return Tally(answers, rows, _exact(values, question))


def _splits(block: TermGroup, extent: Extent) -> bool:
    """The rungs of a large MAX over single rows are better off as the one circuit that they are."""
    last = block.nodes[-1]
    single_rows = extent.entries[last] == extent.witnesses[last]
    return not block.guards and not (block.ladder and single_rows and len(block.nodes) > 32)


def _exact(values: Values, question: ScoreRequest) -> dict[str, Scores]:
    return {name: question.exact_scores(value) for name, value in values.items()}


def _count_batch(
    shared: tuple[Formula, ScoreRequest, Budget], nodes: Array, budget: Budget
) -> tuple[Tally, Array]:
    """The scores of some listable nodes, and which of them stay open."""
    formula, question, for_cores = shared
    failed = np.ones(len(nodes), dtype=bool)
    tally = Tally.concatenate(question.scores, [])
    with suppress(OutOfTime):
        budget.check("counting")
        witnesses = flatten(formula, nodes)
        factored = factor(witnesses)
        values = _score_trees(factored, question, budget)
        failed = ~factored.read_once
        with suppress(OutOfTime):
            for term in np.flatnonzero(failed):
                own = slice(*np.searchsorted(factored.formulas, [term, term + 1]))
                if found := _score_core(witnesses.take(np.array([term])), question, for_cores):
                    lines = own.start + np.searchsorted(factored.rows[own], found[0])
                    for name, value in found[1].items():
                        values[name][lines] = value
                    failed[term] = False
        scores = {name: Scores.exact(value) for name, value in values.items()}
        tally = Tally(factored.formulas, factored.rows, scores)
    return replace(tally, cut_short=for_cores.expired), failed


def _score_trees(factored: Factored, question: ScoreRequest, budget: Budget) -> Values:
    gates = factored.gates(factored.tops[1])
    return _score_all(gates, factored.rows, question, budget, _conjunction(gates, np.zeros(0)))


def _score_core(
    witnesses: Witnesses, question: ScoreRequest, budget: Budget
) -> tuple[Array, Values] | None:
    budget.check("counting")
    factored = factor(witnesses.minimal())
    if factored.read_once[0]:
        return factored.rows, _score_trees(factored, question, budget)
    if (plan := plan_elimination(factored.core)) is None:
        return None
    forest = factored.gates(plan.common)
    try:
        gates = compile_core(forest, plan, budget)
    except OutOfTime:
        raise
    except LimitError:
        return None
    ceiling = _conjunction(forest, plan.common)
    return factored.rows, _score_all(gates, factored.rows, question, budget, ceiling)


def _conjunction(forest: Gates, nodes: Array) -> Gates:
    return Gates(
        forest.variables,
        np.append(forest.kinds, np.int8(AND)),
        np.append(forest.starts, len(forest.inputs) + len(nodes)),
        np.append(forest.inputs, nodes.astype(np.int64)),
        np.array([forest.nodes]),
        np.ones(1, dtype=np.int64),
    )


def _score_all(
    gates: Gates, rows: Array, question: ScoreRequest, budget: Budget, ceiling: Gates
) -> Values:
    """A monotone formula has no negative score, whatever rounding says."""
    values = {name: score(name, gates, rows, question, budget, ceiling) for name in question.scores}
    return {n: v if v.dtype == object else np.maximum(v, 0) for n, v in values.items()}


def _count_alone(
    shared: tuple[Formula, ScoreRequest, int], unit: tuple[int, float], budget: Budget
) -> Tally:
    formula, question, effort = shared
    game = formula, _ = formula.cone(unit[0])
    rows = formula.rows[formula.leaves]
    attempt = budget.share(unit[1] / 2, at_most=budget.remaining / 2, at_least=2)
    # Where elimination failed, a diagram succeeds soon or not at all.
    patience = effort // 8 if Extent.of(formula).listable(game[1]) else effort
    with suppress(OutOfTime):
        attempt.check("counting")
        if (values := _score_exactly(game, question, patience, attempt)) is not None:
            return Tally.of(rows, _exact(values, question))
    if SEMIVALUE in question.scores:
        budget.check("computing the semivalue")
        raise TooLargeForFractions("this lineage has no exact circuit, which a semivalue needs.")
    tally = _sample(game, question, effort, budget.share(unit[1]))
    return replace(tally, cut_short=tally.cut_short or attempt.expired)


def _score_exactly(
    game: tuple[Formula, int], question: ScoreRequest, effort: int, budget: Budget
) -> Values | None:
    formula, root = game
    rows = formula.rows[formula.leaves]
    if values := score_average(formula, root, question) or score_symmetric(formula, root, question):
        return values
    with suppress(Nonlinear):
        blocks = polynomial(formula, root)
        if compiled := compile_terms(formula, blocks, effort, budget):
            gates, leaves = compiled
            values = {}
            for name in question.scores:
                exact = question.is_exact(name)
                weights = np.concatenate([np.zeros(0, int), *(b.weights(exact) for b in blocks)])
                weighted = replace(gates, weights=weights)
                values[name] = np.zeros(len(rows), dtype=object if exact else float)
                own = formula.rows[leaves]
                values[name][np.searchsorted(rows, own)] = score(
                    name, weighted, own, question, budget
                )
            return values
    if len(rows) > TABULATED_ROWS:
        return None
    table = tabulate(formula, root, question.fractions, budget)
    return {name: one.value for name, one in table_scores(table, rows, question, budget).items()}


def _sample(
    game: tuple[Formula, int], question: ScoreRequest, effort: int, budget: Budget
) -> Tally:
    formula, root = game
    rows = formula.rows[formula.leaves]
    witnesses = None
    if not budget.expired and Extent.of(formula).listable(root):
        witnesses = flatten(formula, np.array([root]))
    scores, cut_short = {}, False
    for done, name in enumerate(question.scores):
        share = budget.share(1 / (len(question.scores) - done))
        if witnesses:
            scores[name], short = sample_witnesses(name, witnesses, question, effort, share)
        else:
            scores[name], short = sample_formula(name, game, question, effort, share)
        cut_short |= short
    return Tally.of(rows, scores, cut_short)
