"""The label of an ensemble or a linear model, compiled to a circuit.

Features are decided in order. What is left to decide depends on the leaves still in reach, and on
the bound that their sum must exceed; bounds that give the same diagram form an interval (Abío et
al. 2012).
"""

import math
from bisect import bisect_right, insort
from operator import itemgetter

import numpy as np

from asp_explain.arrays import Array
from asp_explain.circuits.diagrams import Diagram, Diagrams
from asp_explain.circuits.expectation import passes
from asp_explain.circuits.gates import Gates
from asp_explain.circuits.gradient import gradient
from asp_explain.errors import LimitError
from asp_explain.models.kinds import ScoredModel
from asp_explain.questions.shap.cells import ValueCells
from asp_explain.questions.shap.game import Attribution, ShapGame
from asp_explain.questions.shap.leaves import Leaves, leaves_of
from asp_explain.runtime.budget import Budget

_LEAF_LIMIT = 2_000
_PLAYER_LIMIT = 200
_STEP_LIMIT = 400_000
_STATE_COST = 20  # In steps.
_NODE_LIMIT = 2_000_000

# Every bound from the first number, and below the second, gives this diagram.
_Interval = tuple[float, float, Diagram]


class Compiled:
    """A player with m cells takes m − 1 variables: its cell is the first that is true."""

    def __init__(
        self, game: ShapGame, model: ScoredModel, cells: ValueCells, budget: Budget
    ) -> None:
        self.game, self.cells = game, cells
        if len(cells.players) > _PLAYER_LIMIT:
            raise LimitError("the model is too large to compile its label.")
        self.gates = _compile(leaves_of(model, cells, _LEAF_LIMIT), game.column, budget)

    def __call__(self, entity: Array, budget: Budget) -> Attribution:
        game, cells = self.game, self.cells
        rule = game.weights.rule(len(cells.players), game.fractions)
        [own] = cells.locate(entity[None])
        kept = np.append(rule.true, 0 * rule.true[0])  # The last point gives the base value.
        chains = [_chain(cells.axes[at].chances, own[at], kept) for at in cells.players]
        true, false, rate = map(np.concatenate, zip(*chains, strict=True))
        parts = []
        for part in passes(self.gates, len(kept), kept.dtype == object):
            budget.check("evaluating the circuit")
            means, slopes = gradient(self.gates, true[:, part], false[:, part])
            parts.append(slopes * rate[:, part])
        sizes = np.array(cells.sizes)[cells.players] - 1
        values = game.numbers(np.zeros((1, len(entity))))
        by_variable = np.hstack(parts)[:, :-1] @ rule.weights
        values[0, cells.players] = np.add.reduceat(by_variable, np.cumsum(sizes) - sizes)
        return Attribution.exact(values, means[-1])


def _chain(chances: Array, own: int, kept: Array) -> tuple[Array, Array, Array]:
    """By (variable, point): its chance, the complement, and how fast it changes with `kept`."""
    rise = ((np.arange(len(chances)) == own) - chances).astype(kept.dtype)[:, None]
    mass = chances[:, None] + rise * kept
    tail, tail_rise = (np.cumsum(part[::-1], axis=0)[::-1] for part in (mass, rise))
    total = np.where(tail[:-1] > 0, tail[:-1], 1)
    true = mass[:-1] / total
    return true, 1 - true, (rise[:-1] - true * tail_rise[:-1]) / total


def _compile(leaves: Leaves, target: int, budget: Budget) -> Gates:
    """Where rounding could tip a decision, only the real model knows, and this gives up."""
    diagrams = Diagrams(sum(len(fit) - 1 for fit in leaves.fits), _NODE_LIMIT, budget)
    size = np.maximum.reduceat(abs(leaves.scores).max(axis=1), leaves.starts).sum()
    doubt = leaves.precision * (size + abs(leaves.base).max())
    surely, possibly = [], []
    for other in set(range(len(leaves.base))) - {target}:
        margins = _LeafSum(leaves, leaves.scores[:, target] - leaves.scores[:, other], diagrams)
        tie = leaves.unit / 2 if other < target else -leaves.unit / 2  # It goes to the first class.
        bound = leaves.base[other] - leaves.base[target] + tie
        surely.append(margins.exceeds(bound + doubt))
        possibly.append(margins.exceeds(bound - doubt))
    if (wins := diagrams.all_of(surely)) != diagrams.all_of(possibly):
        raise LimitError("some decisions of the model hang on rounding")
    return diagrams.gates([wins])


class _LeafSum:
    """Sets of leaves are the bits of an integer. A leaf leaves its set once it is reached."""

    def __init__(self, leaves: Leaves, margins: Array, diagrams: Diagrams) -> None:
        self.margins, self.starts, self.diagrams = margins, leaves.starts, diagrams
        self.fits = [[_packed(row) for row in fit] for fit in leaves.fits]
        pending = np.logical_or.accumulate([~fit.all(axis=0) for fit in leaves.fits[::-1]])
        self.pending = [*map(_packed, pending[-2::-1]), 0]  # After each player.
        self.first = np.cumsum([0, *(len(fit) - 1 for fit in leaves.fits)]).tolist()
        self.states: dict[tuple[int, int], tuple[list[_Interval], list[tuple[int, float]]]] = {}
        self.steps = 0

    def exceeds(self, bound: float) -> Diagram:
        return self._node(0, (1 << len(self.margins)) - 1, bound)[2]

    def _node(self, player: int, alive: int, bound: float) -> _Interval:
        if (player, alive) not in self.states:
            self.states[player, alive] = self._extremes(alive), []
        known, branches = self.states[player, alive]
        found = known[bisect_right(known, bound, key=itemgetter(1))]
        if found[0] <= bound:
            return found
        if not branches:
            branches += self._branches(player, alive)
        self._spend(len(branches))
        low, high, diagram = -math.inf, math.inf, self.diagrams.false
        for cell, (rest, gained) in reversed(list(enumerate(branches))):
            below = self._node(player + 1, rest, bound - gained)
            low, high = max(low, below[0] + gained), min(high, below[1] + gained)
            if cell == len(branches) - 1:
                diagram = below[2]
            elif below[2] != diagram:
                test = self.diagrams.variable(self.first[player] + cell)
                diagram = self.diagrams.choice(test, below[2], diagram)
        insort(known, (low, high, diagram), key=itemgetter(1))
        return low, high, diagram

    def _branches(self, player: int, alive: int) -> list[tuple[int, float]]:
        """For each cell: the leaves still to decide, and the sum of those just reached."""
        self._spend(_STATE_COST * len(self.fits[player]))
        pending = self.pending[player]
        return [
            (alive & fit & pending, float(self.margins @ self._unpacked(alive & fit & ~pending)))
            for fit in self.fits[player]
        ]

    def _extremes(self, alive: int) -> list[_Interval]:
        margins = np.where(self._unpacked(alive), self.margins, np.nan)
        least, most = (np.nansum(f.reduceat(margins, self.starts)) for f in (np.fmin, np.fmax))
        return [(-math.inf, least, self.diagrams.true), (most, math.inf, self.diagrams.false)]

    def _unpacked(self, leaves: int) -> Array:
        octets = np.frombuffer(leaves.to_bytes(len(self.margins) // 8 + 1, "little"), np.uint8)
        return np.unpackbits(octets, count=len(self.margins), bitorder="little")

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > _STEP_LIMIT:
            raise LimitError("the model is too large to compile its label")


def _packed(bits: Array) -> int:
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")
