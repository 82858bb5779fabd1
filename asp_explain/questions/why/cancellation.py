"""A score is made of differences of the answer's value, so floats blur it if that is far larger.

That takes exogenous rows, or millions of players. A sum is spared: its scores come from its terms.
"""

from dataclasses import replace

import numpy as np

from asp_explain.arrays import Floats, Nodes
from asp_explain.formulas.counting.methods import count
from asp_explain.formulas.counting.problem import ScoreRequest, Tally
from asp_explain.formulas.formula import Cone, Formula
from asp_explain.formulas.polynomials import Nonlinear, polynomial
from asp_explain.relational.answers import Answers
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status

BLURRING_RATIO = 1e6  # Of a value to its largest score. Floats then miss 1e-9 of that score.
_RELATIVE_ERROR = 1e-13  # Of the value: some hundreds of roundings.
_ROWS_IN_FRACTIONS = 12


def count_without_blur(
    answers: Answers, formula: Formula, roots: Nodes, request: ScoreRequest, budget: Budget
) -> Tally:
    """Blurred scores are counted again in fractions or, for many rows, are only bounded."""
    tally = count(formula, roots, request, budget)
    if request.fractions:
        return tally
    errors = _errors(answers, tally)
    for answer in np.flatnonzero(errors):
        if _is_sum(formula.cone(roots[answer])):
            errors[answer] = 0
    if not errors.any():
        return tally
    if len(formula.leaves) <= _ROWS_IN_FRACTIONS and formula.is_rational:
        tally = count(formula, roots, replace(request, fractions=True), budget)
        return replace(tally, scores={name: _as_floats(one) for name, one in tally.scores.items()})
    scores = {name: _bounded(one, errors[tally.answers]) for name, one in tally.scores.items()}
    return replace(tally, scores=scores)


def _errors(answers: Answers, tally: Tally) -> Floats:
    """For each answer, how far floats may be off; 0 where that is within what `exact` allows."""
    if not answers.numeric or answers.values is None:
        return np.zeros(0)
    sizes = np.nan_to_num(np.abs(np.array(answers.values, dtype=float)), posinf=0)
    if sizes.max(initial=0) <= BLURRING_RATIO:
        return np.zeros(0)
    largest = np.zeros(len(sizes))
    for scores in tally.scores.values():
        np.fmax.at(largest, tally.answers, np.abs(scores.value))
    blurred = (largest > 0) & (sizes > BLURRING_RATIO * np.maximum(largest, 1))
    return np.where(blurred, _RELATIVE_ERROR * sizes, 0)


def _is_sum(cone: Cone) -> bool:
    """A MIN or MAX is a sum of the steps between its values, which are exact for whole numbers."""
    try:
        has_steps = any(group.chained for group in polynomial(*cone))
    except Nonlinear:
        return False
    return not has_steps or not np.any(cone.formula.weights % 1)


def _as_floats(scores: Scores) -> Scores:
    value, low, high = (one.astype(float) for one in (scores.value, scores.low, scores.high))
    return replace(scores, value=value, low=low, high=high)


def _bounded(scores: Scores, errors: Floats) -> Scores:
    status = np.maximum(scores.status, np.where(errors > 0, Status.BOUNDED, 0)).astype(np.int8)
    return replace(scores, low=scores.low - errors, high=scores.high + errors, status=status)
