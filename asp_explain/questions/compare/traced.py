"""The game of a comparison as a formula, from the lineage of the stacked rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from asp_explain.arrays import WHOLE_FLOATS, Bools, Floats, Nodes
from asp_explain.formulas.formula import FALSE, NOT, OR, ROW, SUM, TRUE, Cone, Formula
from asp_explain.formulas.ragged import gather, owners_of, starts_of
from asp_explain.formulas.walker import Walker
from asp_explain.questions.compare.game import ChangeGame
from asp_explain.questions.compare.question import SIDES
from asp_explain.relational.answers import trace_answers
from asp_explain.runtime.budget import Budget

_DECIMALS = 6  # Weights with no more than these add up without any rounding.


@dataclass(frozen=True)
class TracedChange:
    """The `lineage` has a leaf for each side of each player, as if the two were independent."""

    game: ChangeGame
    lineage: Cone

    @classmethod
    def of(cls, game: ChangeGame, budget: Budget) -> Self:
        answers = trace_answers(game.table, game.exogenous, budget)
        formula, root = answers.formula.cone(int(answers.games[0]))
        return cls(game, Cone(_without_repeats(formula), root))

    @cached_property
    def cone(self) -> Cone:
        """With one leaf for each player that changed: its rows from before get the negation."""
        old, root = self.lineage
        player, side = np.divmod(self.lineage.rows, 2)
        players = np.unique(player[self.game.changed[player]])
        count, gates = len(players), np.flatnonzero(old.kinds != ROW)[2:]

        # The new nodes are the two constants, the leaves, their negations and the old gates.
        leaves = 2 + np.arange(count)
        places = np.arange(len(old))
        literals = 2 + players.searchsorted(player) + count * (1 - side)
        constants = np.where(side, TRUE, FALSE)
        places[old.leaves] = np.where(self.game.changed[player], literals, constants)
        places[gates] = 2 + 2 * count + np.arange(len(gates))
        starts, edges = gather(old.starts, gates)
        kinds = np.repeat([ROW, NOT], count).astype(old.kinds.dtype)
        formula = Formula(
            np.concatenate([old.kinds[:2], kinds, old.kinds[gates]]),
            starts_of(np.concatenate([np.repeat([0, 1], [2 + count, count]), np.diff(starts)])),
            np.concatenate([leaves, places[old.inputs[edges]]]),
            np.concatenate([np.ones(count, old.weights.dtype), old.weights[edges]]),
            np.concatenate([[-1, -1], players, np.full(count + len(gates), -1)]),
        )
        return formula.cone(int(places[root]))

    @property
    def reached(self) -> Bools:
        """By player: whether the value depends on any of its rows."""
        return np.isin(np.arange(self.game.size), self.lineage.rows // 2)

    def play(self, coalitions: Bools, budget: Budget) -> Floats:
        """Walk from each coalition to the next, so that only the nodes that change are computed."""
        (formula, root), present = self.cone, coalitions[:, self.cone.rows]
        moves = np.diff(present, axis=0, prepend=False)
        toggles = formula.leaves[np.nonzero(moves)[1]]
        values = Walker(formula).values_along(toggles, root, budget)
        return np.asarray(values[np.cumsum(moves.sum(axis=1))], dtype=float)

    def alone(self, budget: Budget) -> Floats:
        """By side, the value on each segment's own rows."""
        formula, root = self.lineage
        player, own_side = np.divmod(self.lineage.rows, 2)
        is_segment, walker = player < len(self.game.segments), Walker(formula)
        values = np.empty((2, len(self.game.segments)))
        for side in SIDES:
            walker.jump(formula.leaves[(own_side == side) & ~is_segment])
            values[side] = walker.values[root]
            own = (own_side == side) & is_segment
            there_and_back = np.repeat(formula.leaves[own], 2)
            values[side, player[own]] = walker.walk(there_and_back, root, budget)[::2]
        return values


def _without_repeats(formula: Formula) -> Formula:
    """Merge the inputs that a sum or an OR has many times, once for each row of a segment."""
    readers = owners_of(formula.starts)
    merges = formula.kinds[readers] == OR
    scaled = formula.weights.astype(float) * 10**_DECIMALS
    is_short = np.rint(scaled) / 10**_DECIMALS == formula.weights
    if formula.weights.dtype != object and np.abs(scaled[is_short]).sum() < WHOLE_FLOATS:
        merges |= (formula.kinds[readers] == SUM) & is_short
    # An edge that is not merged gets a negative key of its own.
    keys: Nodes = np.where(
        merges, readers * len(formula) + formula.inputs, -1 - np.arange(len(readers))
    )
    _, first, merged_into = np.unique(keys, return_index=True, return_inverse=True)
    weights = formula.weights.copy()
    is_sum = merges[first] & (formula.kinds[readers[first]] == SUM)
    weights[first[is_sum]] = np.bincount(merged_into, np.rint(scaled))[is_sum] / 10**_DECIMALS
    kept = np.sort(first)
    starts = starts_of(np.bincount(readers[kept], minlength=len(formula)))
    return Formula(formula.kinds, starts, formula.inputs[kept], weights[kept], formula.rows)
