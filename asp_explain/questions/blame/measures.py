"""Shapley values for the measures that only count. The rows are numbered 0, 1, …"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Array
from asp_explain.formulas.counting.methods import count
from asp_explain.formulas.counting.problem import SHAPLEY, ScoreRequest
from asp_explain.formulas.formula import AND, OR, SUM, Formula, FormulaBuilder, Groups
from asp_explain.formulas.ragged import owners_of
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.questions.blame.neighbours import rival_sums
from asp_explain.questions.repairs.minimal_conflicts import listed_violations
from asp_explain.relational.constraints.conflicts import DENIED, Conflicts, dense, totals
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores


def violations_shapley(conflicts: Conflicts, fractions: bool, budget: Budget) -> Scores:
    """Each violating set is shared equally among its rows."""
    ones = _ones(conflicts, fractions)
    shares = rival_sums(conflicts[conflicts.side >= 0], ones, budget) / 2
    sets = conflicts[conflicts.side == DENIED]
    sizes = sets.per_claim(np.ones(len(sets))).astype(np.int64)
    np.add.at(shares, sets.player, ones[sets.player] / sizes)
    return Scores.exact(shares)


def rows_shapley(conflicts: Conflicts, fractions: bool, budget: Budget) -> Scores:
    """A row with d rivals counts once it and one of them are there.

    It comes last of the two with probability d/(d+1), and the rivals share the rest.
    """
    size = conflicts.per_claim(np.ones(len(conflicts)))
    wide = totals(conflicts.components(), size > 1) > 0
    ones, pairs = _ones(conflicts, fractions), conflicts[~wide & (conflicts.side >= 0)]
    degree = rival_sums(pairs, ones, budget)
    owed = ones / np.maximum(degree * (degree + 1), 1)
    shares = degree / (degree + 1) + rival_sums(pairs, owed, budget)
    alone = conflicts.player[~wide & (conflicts.side == DENIED)]
    shares[alone] = ones[alone]
    if not wide.any():
        return Scores.exact(shares)
    return _counted(*_rows_formula(conflicts[wide], budget), shares, budget)


def drastic_shapley(conflicts: Conflicts, fractions: bool, budget: Budget) -> Scores:
    """Two classes differ in some bit of their numbers, which keeps the formula free of pairs."""
    builder = FormulaBuilder()
    leaves = builder.rows(np.arange(conflicts.player.max() + 1))
    sets, groups = conflicts[conflicts.side == DENIED], conflicts[conflicts.side >= 0]
    violations = [builder.grouped(AND, _groups(sets.claim), leaves[sets.player])]
    group, number = dense(groups.group), dense(groups.group, groups.side)
    number -= number[np.lexsort((number, group))][np.searchsorted(np.sort(group), group)]
    for bit in range(int(number.max(initial=0)).bit_length()):
        side = number >> bit & 1
        split = totals(group, side) > 0
        halves = builder.grouped(
            OR, _groups(dense(group[split], side[split])), leaves[groups.player[split]]
        )
        violations.append(builder.add(AND, halves.reshape(-1, 2)))
    root = builder.add(OR, np.concatenate(violations)[None])
    return _counted(builder.build(), root, _ones(conflicts, fractions) * 0, budget)


def _rows_formula(conflicts: Conflicts, budget: Budget) -> tuple[Formula, Array]:
    """For each component, the number of its rows for which some violating set is complete."""
    sets, builder = Witnesses.of(listed_violations(conflicts, budget)), FormulaBuilder()
    rows, first = np.unique(conflicts.player, return_index=True)
    members, owners = np.searchsorted(rows, sets.rows), owners_of(sets.starts)
    complete = builder.grouped(AND, _groups(owners), builder.rows(rows)[members])
    counts = builder.grouped(OR, _groups(members), complete[owners])
    roots = builder.grouped(SUM, _groups(conflicts.components()[first]), counts)
    return builder.build(), roots


def _counted(formula: Formula, roots: Array, others: Array, budget: Budget) -> Scores:
    """The Shapley values of the rows under the roots, and `others` for the rest."""
    tally = count(formula, roots, ScoreRequest((SHAPLEY,), others.dtype == object), budget)
    lines = np.arange(len(others))
    lines[tally.rows] = len(others) + np.arange(len(tally.rows))
    scores = Scores.concatenate([Scores.exact(others), tally.scores[SHAPLEY]])[lines]
    return replace(scores, low=np.maximum(scores.low, others * 0))


def _groups(labels: Array) -> Groups:
    numbers = dense(labels)
    return Groups(numbers, int(numbers.max(initial=-1)) + 1)


def _ones(conflicts: Conflicts, fractions: bool) -> Array:
    return np.full(conflicts.player.max() + 1, Fraction(1) if fractions else 1.0)
