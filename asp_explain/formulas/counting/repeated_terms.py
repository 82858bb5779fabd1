"""Answers whose terms have few shapes, as "this customer has just 9 orders" has for all customers.

One term of each shape is scored, and the others take over its scores.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from asp_explain.arrays import Ints, Nodes, Numbers
from asp_explain.formulas.counting.problem import Tally
from asp_explain.formulas.counting.progress import Counting, Progress, Trial
from asp_explain.formulas.formula import Formula, FormulaBuilder
from asp_explain.formulas.ragged import gather, owners_of
from asp_explain.formulas.shapes import Shapes
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_LARGEST_TERM = 1000  # Edges below it.
_MOST_SHAPES = 2000
_FEWEST_REPEATS = 4  # Of a shape, on average.


def score_repeated(
    problem: Counting, progress: Progress, solve: Callable[[Counting], Progress], budget: Budget
) -> Progress:
    """`solve` scores the chosen terms exactly, or leaves them open."""
    formula, answers, nodes, weights = _terms(problem, progress.open, budget)
    shapes, too_large = Shapes.of(formula, nodes, answers, _LARGEST_TERM, budget)
    terms = np.flatnonzero(~too_large[answers])
    _, first, shape = np.unique(shapes.keys[terms], return_index=True, return_inverse=True)
    if not 0 < len(first) <= min(_MOST_SHAPES, len(terms) // _FEWEST_REPEATS):
        raise Declined("the answers are no sums of many small terms with few shapes")
    inner = solve(replace(problem, formula=formula, roots=nodes[terms[first]]))
    solved = np.setdiff1d(answers[terms], answers[terms[np.isin(shape, inner.open)]])
    kept = np.isin(answers[terms], solved)

    model_starts, models = gather(shapes.starts, terms[first])
    starts, own = gather(shapes.starts, terms[kept])
    _, theirs = gather(model_starts, shape[kept])
    rows, model_rows = formula.rows[shapes.leaves[own]], formula.rows[shapes.leaves[models]]
    for name in problem.request.scores:
        chances = partial(problem.request.chances, name)
        if not np.array_equal(chances(rows), chances(model_rows[theirs])):
            raise Declined("terms of one shape differ in their rows' probabilities")
    by_shape = Tally.concatenate(problem.request.scores, inner.tallies)
    values = _looked_up(by_shape, owners_of(model_starts), model_rows)
    term = terms[kept][owners_of(starts)]
    parts = {name: one[theirs] * weights[term].astype(one.dtype) for name, one in values.items()}
    tally = Tally.summed(answers[term], rows, parts, problem.request)
    return progress.advanced(solved, [tally], budget.expired, "some term has no exact scores")


def _terms(problem: Counting, open_: Ints, budget: Budget) -> tuple[Formula, Ints, Nodes, Numbers]:
    """A formula with a node for each term, and for each term its answer, node and weight."""
    builder, exact = FormulaBuilder(problem.formula), problem.request.any_exact
    is_boolean = problem.formula.is_boolean(problem.roots[open_])
    boolean = open_[is_boolean]
    parts = [(boolean, problem.roots[boolean], np.ones(len(boolean), object if exact else float))]
    for answer in (trial := Trial(problem, open_[~is_boolean])):
        budget.check("comparing terms")
        groups = problem.polynomial(answer) or []
        widths = (problem.widest[[*one.guards, *one.nodes.tolist()]].max() for one in groups)
        fits = max(widths, default=np.inf) <= _LARGEST_TERM
        trial.record(answer, fits)
        if not fits:
            continue
        for group in groups:
            nodes = builder.all_of(group.nodes, *sorted(group.guards))
            parts.append((np.full(len(nodes), answer), nodes, group.weights(exact)))
    answers, nodes, weights = map(np.concatenate, zip(*parts, strict=True))
    if len(nodes) < _FEWEST_REPEATS or problem.formula.recursive.any():
        raise Declined("there are too few terms, or they are recursive")
    return builder.build(), answers, nodes, weights


def _looked_up(tally: Tally, answers: Ints, rows: Ints) -> dict[str, Numbers]:
    """The scores of some pairs of an answer and a row, which include all of the tally's."""
    width = int(rows.max(initial=0)) + 1
    keys = answers * width + rows
    order = np.argsort(keys)
    lines = order[np.searchsorted(keys, tally.answers * width + tally.rows, sorter=order)]
    values = {}
    for name, scores in tally.scores.items():
        values[name] = np.zeros(len(keys), dtype=scores.value.dtype)
        values[name][lines] = scores.value
    return values
