"""Exact scores of any formula over a few rows, from its value on every subset."""

import numpy as np

from asp_explain.arrays import Array
from asp_explain.circuits.semivalues import Semivalue
from asp_explain.formulas.counting.problem import SEMIVALUE, SHAPLEY, ScoreRequest
from asp_explain.formulas.formula import Formula
from asp_explain.formulas.walker import Walker
from asp_explain.runtime.budget import Budget

ROW_LIMIT = 20


def truth_table(formula: Formula, root: int, exact: bool, budget: Budget) -> Array:
    """The root's value by subset; bit i stands for `formula.leaves[i]`. One row moves a step."""
    walker = Walker(formula, exact)
    steps = np.arange(1, 2 ** len(formula.leaves))
    toggles = formula.leaves[np.log2(steps & -steps).astype(np.int64)]
    table = np.full(len(steps) + 1, walker.values[root], dtype=walker.values.dtype)
    table[steps ^ (steps >> 1)] = walker.walk(toggles, root, budget)
    return table


def score_table(name: str, table: Array, rows: Array, question: ScoreRequest) -> Array:
    count, exact = len(rows), table.dtype == object
    if name in (SHAPLEY, SEMIVALUE):
        semivalue = question.semivalue if name == SEMIVALUE else Semivalue.shapley(count)
        assert semivalue
        by_size = np.array(semivalue.among(count).weights, dtype=table.dtype)
        coalitions = by_size[np.bitwise_count(np.arange(len(table) // 2))]
    chances = question.chances(name, rows, exact)
    scores = []
    for row in range(count):
        halves = table.reshape(-1, 2, 2**row)
        gains = (halves[:, 1] - halves[:, 0]).ravel()
        if name in (SHAPLEY, SEMIVALUE):
            scores.append(coalitions @ gains)
            continue
        for chance in np.delete(chances, row):
            gains = gains[::2] * (1 - chance) + gains[1::2] * chance
        scores.append(gains[0])
    return np.array(scores, dtype=table.dtype)
