"""Measures of inconsistency as formulas over the rows, for the engine that scores lineages."""

import numpy as np

from asp_explain.arrays import Ints, Nodes
from asp_explain.formulas.formula import AND, FALSE, OR, SUM, Formula, FormulaBuilder, Groups
from asp_explain.formulas.partitions import dense, totals
from asp_explain.formulas.ragged import owners_of
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.questions.blame.game import InconsistencyGame
from asp_explain.questions.repairs.minimal_conflicts import listed_violations
from asp_explain.relational.constraints.conflicts import DENIED, NEEDS, OFFERS, Conflicts
from asp_explain.runtime.budget import Budget


def drastic_formula(game: InconsistencyGame) -> tuple[Formula, Nodes]:
    """Whether anything is violated."""
    conflicts, (base, traced) = game.conflicts, game.traced or (None, np.zeros(0, dtype=np.int64))
    builder, leaves = FormulaBuilder(base), np.full(game.players, FALSE)
    if base is not None:
        known = base.leaves[base.rows[base.leaves] < game.players]
        leaves[base.rows[known]] = known
    new = np.unique(conflicts.player[leaves[conflicts.player] == FALSE])
    leaves[new] = builder.rows(new)
    sets = conflicts[conflicts.side == DENIED]
    violations = [traced, builder.grouped(AND, _groups(sets.claim), leaves[sets.player])]
    violations += _two_classes(builder, leaves, conflicts[conflicts.side >= 0])
    keyed = conflicts[(conflicts.side == NEEDS) | (conflicts.side == OFFERS)]
    violations.append(_missing_keys(builder, leaves, keyed))
    root = builder.add(OR, np.concatenate(violations)[None])
    return builder.build(), root


def _missing_keys(builder: FormulaBuilder, leaves: Nodes, keyed: Conflicts) -> Nodes:
    """For each key of an inclusion: some row needs it, and none offers it."""
    keys, needs = _groups(keyed.group), keyed.side == NEEDS
    needed = builder.some_in(keys[needs], leaves[keyed.player[needs]])
    offered = builder.some_in(keys[~needs], leaves[keyed.player[~needs]])
    return builder.all_of(needed, builder.negation(offered))


def _two_classes(builder: FormulaBuilder, leaves: Nodes, classes: Conflicts) -> list[Nodes]:
    """Two classes of a group differ in some bit of their numbers, so no pairs need be listed."""
    group, number = dense(classes.group), dense(classes.group, classes.side)
    first = np.full(len(classes), len(classes))
    np.minimum.at(first, group, number)
    number = number - first[group]
    violations = []
    for bit in range(int(number.max(initial=0)).bit_length()):
        half = (number >> bit) & 1
        split = totals(group, half) > 0
        halves = _groups(dense(group[split], half[split]))
        present = builder.grouped(OR, halves, leaves[classes.player[split]])
        violations.append(builder.add(AND, present.reshape(-1, 2)))
    return violations


def rows_formula(conflicts: Conflicts, budget: Budget) -> tuple[Formula, Nodes]:
    """For each component, the number of its rows for which some violating set is complete."""
    sets, builder = Witnesses.of(listed_violations(conflicts, budget)), FormulaBuilder()
    rows, first = np.unique(conflicts.player, return_index=True)
    members, owners = np.searchsorted(rows, sets.rows), owners_of(sets.starts)
    complete = builder.grouped(AND, _groups(owners), builder.rows(rows)[members])
    counts = builder.grouped(OR, _groups(members), complete[owners])
    roots = builder.grouped(SUM, _groups(conflicts.components()[first]), counts)
    return builder.build(), roots


def _groups(labels: Ints) -> Groups:
    numbers = dense(labels)
    return Groups(numbers, int(numbers.max(initial=-1)) + 1)
