"""Each method alone on random lineages. The spot check cannot see a fault in one of them."""

from contextlib import suppress
from math import comb
from random import Random

import numpy as np
import pytest

from asp_explain.formulas.contingency import methods as contingency
from asp_explain.formulas.contingency.causes import Causes
from asp_explain.formulas.counting import methods as counting
from asp_explain.formulas.counting.problem import ScoreRequest
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, only
from asp_explain.scores import Status
from tests.formulas.random_formulas import RandomFormula, evaluated
from tests.seeds import seeds

ROWS = 6
MASKS = np.arange(2**ROWS)
PRESENT = (MASKS[:, None] >> np.arange(ROWS) & 1).astype(bool)

#: Sizes that send a small lineage down the paths of a large one.
SMALL_LIMITS = {
    "read_once._ROUNDS": 1,
    "dnf._BATCH": 4,
    "dnf._ALONE": 3,
    "binomials._SHORT": 1,
    "shapes._ROOTS_AT_ONCE": 1,
    "tree_circuits._ROOTS_AT_ONCE": 1,
    "counting.methods.FEWEST_RATIO_ROWS": 2,
    "counting.repeated_terms._FEWEST_REPEATS": 1,
    "counting.monotone_sums._SHORT_CHAIN": 1,
    "counting.ratios._FIXED_RULE_ROWS": 0,
    "counting.ratios._CELLS": 64,
    "counting.circuit_scores._FEWER_POINTS_FROM": 0,
    "counting.circuit_scores._PANELS_FROM": 2,
}


def true_scores(values, chances, row):
    without = MASKS[~PRESENT[:, row]]
    gains, sizes = values[without + 2**row] - values[without], PRESENT[without].sum(axis=1)
    others = np.delete(np.where(PRESENT[without], chances, 1 - chances), row, axis=1)
    return {
        "shapley": gains @ [1 / (ROWS * comb(ROWS - 1, size)) for size in sizes],
        "banzhaf": gains.mean(),
        "causal_effect": gains @ others.prod(axis=1),
        "responsibility": (1 / (ROWS - sizes[gains > 0])).max(initial=0),
    }


def require_true(tally, games, chances, method):
    """A row that the tally lacks must score 0."""
    lines = {key: line for line, key in enumerate(zip(tally.answers, tally.rows, strict=True))}
    for answer, row in np.ndindex(len(games), ROWS):
        truth, line = true_scores(games[answer], chances, row), lines.get((answer, row))
        slack = 1e-9 * max(1, np.abs(games[answer]).max())
        for name, scores in tally.scores.items():
            low, high = (0, 0) if line is None else (scores.low[line], scores.high[line])
            if line is None or scores.status[line] != Status.SAMPLED:
                assert low - slack <= truth[name] <= high + slack, (method, name, answer, row)


@pytest.mark.parametrize("seed", seeds(20))
def test_every_method_agrees_with_the_definitions(seed, monkeypatch):
    random = Random(seed)
    for name in random.sample(list(SMALL_LIMITS), 9):
        monkeypatch.setattr(f"asp_explain.formulas.{name}", SMALL_LIMITS[name])
    formula, roots = RandomFormula(random, ROWS).with_roots(random.randint(1, 2))
    games = evaluated(formula, ROWS)[:, roots].T
    chances = np.array(random.choices([0, 0.1, 0.5, 0.9, 1], k=ROWS))
    scores = tuple(random.sample(["shapley", "banzhaf", "causal_effect"], 2))
    request, tallies = ScoreRequest(scores, random.random() < 0.2, chances), {}
    for name in dict.fromkeys(method.name for method in counting.METHODS):
        with only(counting.METHODS, name), suppress(Declined):
            tallies[name] = counting.count(formula, roots, request, Budget(samples=2))
    assert "enumeration" in tallies
    for name, tally in tallies.items():
        require_true(tally, games, chances, name)

    holds = formula.is_boolean(roots) & (games[:, -1] == 1)
    for name in dict.fromkeys(method.name for method in contingency.METHODS if holds.any()):
        with only(contingency.METHODS, name):
            tally = Causes(formula, roots[holds]).responsibility(False, Budget())
        require_true(tally, games[holds], chances, name)
