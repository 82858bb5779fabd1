"""An average over rows that count each on their own has its scores in closed form.

A row that joins k > 0 others moves their average by (its value − their mean) / (k + 1), and over
all coalitions of one size, their mean is that of all the other rows. Alone, it adds its value.
"""

from fractions import Fraction

import numpy as np

from asp_explain.circuits.lineage.formula import DIVIDE, OR, ROW, SUM, TIMES, Formula, as_fractions
from asp_explain.circuits.lineage.question import BANZHAF, SHAPLEY, Question
from asp_explain.circuits.lineage.segments import distinct
from asp_explain.scores import Array


def score_average(formula: Formula, root: int, question: Question) -> dict[str, Array] | None:
    """The scores by leaf, or None if the root is no such average."""
    guards = []
    if formula.kinds[root] == SUM and formula.weights_of(root).tolist() == [1]:
        [root] = formula.inputs_of(root)
    while formula.kinds[root] == TIMES:
        guard, root = formula.inputs_of(root)
        guards.append(guard)
    if formula.kinds[root] != DIVIDE or not set(question.scores) <= {SHAPLEY, BANZHAF}:
        return None
    total, size = formula.inputs_of(root)
    rows = formula.inputs_of(total)
    if not (
        formula.kinds[total] == formula.kinds[size] == SUM
        and np.array_equal(rows, formula.inputs_of(size))
        and (formula.weights_of(size) == 1).all()
        and (formula.kinds[rows] == ROW).all()
        and len(distinct(rows)) == len(rows) > 1
        and all(
            formula.kinds[g] == OR and np.isin(rows, formula.inputs_of(g)).all() for g in guards
        )
    ):
        return None
    n, one = len(rows), Fraction(1) if question.fractions else 1.0
    own = (
        as_fractions(formula.weights_of(total)) if question.fractions else formula.weights_of(total)
    )
    lead = own - one * (own.sum() - own) / (n - 1)
    # The weight of the empty coalition, and the mean of 1 / (k + 1) over all coalitions.
    harmonic = (one / np.arange(1, n + 1).astype(own.dtype)).sum()
    empty = (one / 2) ** (n - 1)
    weights = {SHAPLEY: (one / n, harmonic / n), BANZHAF: (empty, (2 - empty) / n)}
    scores = {}
    for name in question.scores:
        alone, mean = weights[name]
        by_node = np.zeros(len(formula), dtype=own.dtype)
        by_node[rows] = alone * own + (mean - alone) * lead
        scores[name] = by_node[formula.leaves]
    return scores
