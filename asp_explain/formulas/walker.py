"""Follow a formula's value while rows come and go, touching only the nodes that change."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from asp_explain.arrays import Array, Floats, Nodes, Numbers
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import (
    ABOVE,
    AND,
    DIVIDE,
    FIRST,
    FLOOR,
    LOGARITHM,
    NOT,
    OR,
    POWER,
    ROUND,
    ROW,
    SUM,
    TIMES,
    Cone,
    Formula,
)
from asp_explain.formulas.ragged import owners_of
from asp_explain.formulas.rationals import as_fractions
from asp_explain.formulas.truth_table import TruthTable
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_STRETCH = 20_000  # Nodes that Python computes between two looks at the clock; compiled, 500 times.
_MOST_DIGITS = 12
_TIE = 1e-12  # Numbers that are no short decimals count as equal within this relative distance.


class Walker:
    """Starts with no row present.

    In floats, a node that is known to hold a decimal of a few digits is rounded to them at every
    step, so that 0.1 + 0.2 equals 0.3 whatever came and went before.
    """

    def __init__(self, formula: Formula, exact: bool = False) -> None:
        if exact and np.isin(formula.kinds, (POWER, LOGARITHM)).any():
            raise UnsupportedError("a power or logarithm has no exact fraction. Ask for floats.")
        self._exact, self._size = exact, len(formula) + len(formula.inputs)
        readers = owners_of(formula.starts)
        weights = _exact_weights(formula) if exact else formula.weights.copy()
        # Each input of a FIRST implies the next, so the node is a sum of the weights' differences.
        has_next = np.diff(readers, append=-1) == 0
        chained = np.flatnonzero((formula.kinds[readers] == FIRST) & has_next)
        weights[chained] -= weights[chained + 1]
        fans, readers, order = formula.fans()
        units = np.zeros(len(formula)) if exact else _units(formula)
        self._nodes = formula.kinds, formula.starts, formula.inputs, formula.recursive, units
        self._readers = fans, readers, weights[order], weights
        self._state = np.zeros((2, len(formula)), dtype=weights.dtype)
        self.work = 0
        self.walk(np.array([-1]), 0)
        self._empty = self._state.copy()

    @property
    def values(self) -> Numbers:
        """Every node's value now."""
        return np.asarray(self._state[0])

    def clear(self) -> None:
        self._state[:] = self._empty
        self.work += self._size // 50

    def jump(self, present: Nodes) -> None:
        """To the world of just these leaves."""
        self._state[:] = 0
        self._state[0, present] = 1
        self.walk(np.array([-1]), 0)

    def walk(self, toggles: Nodes, root: int, budget: Budget | None = None) -> Numbers:
        """Add or remove each leaf in turn; the root's value after each step."""
        trace = np.zeros(len(toggles), dtype=self._state.dtype)
        numbers = (Fraction(1), 0) if self._exact else (1.0, _TIE)
        done, work = 0, self._size + 4 * len(toggles)  # A guess, until a stretch has been walked.
        while done < len(toggles):
            if budget:
                budget.check("evaluating the lineage")
            run = _walk.plain if self._exact else _walk.sized(10 * work)
            stretch = _STRETCH if run is _walk.plain else 500 * _STRETCH
            route = toggles[done:], root, stretch
            with np.errstate(all="ignore"):
                steps, work = run(
                    self._nodes, self._readers, self._state, route, trace[done:], numbers
                )
            done, self.work = done + steps, self.work + work
        return trace

    def values_along(self, toggles: Nodes, root: int, budget: Budget | None = None) -> Numbers:
        """As `walk`, with the root's value before the first step in front."""
        return np.concatenate([self.values[[root]], self.walk(toggles, root, budget)])


def _exact_weights(formula: Formula) -> Numbers:
    """Whole numbers are kept as integers, which add far faster than fractions."""
    weights = as_fractions(formula.weights)
    return np.array([int(one) if one.denominator == 1 else one for one in weights], dtype=object)


def tabulate(cone: Cone, exact: bool, budget: Budget) -> TruthTable:
    """The root's value on every subset of the leaves, visited by a Gray code: one moves a step."""
    formula, root = cone
    walker, players = Walker(formula, exact), len(formula.leaves)
    steps = np.arange(1, 2**players)
    toggles = formula.leaves[::-1][np.log2(steps & -steps).astype(np.int64)]
    values = np.full(2**players, walker.values[root], dtype=walker.values.dtype)
    values[steps ^ (steps >> 1)] = walker.walk(toggles, root, budget)
    return TruthTable(values.reshape((2,) * players))


def _units(formula: Formula) -> Floats:
    """For each node, the power of ten that makes its value whole; 0 where none is known."""
    if formula.is_boolean().all():
        return np.ones(len(formula))
    own = np.full(len(formula.weights), np.inf)
    for digits in range(_MOST_DIGITS + 1):
        open_ = np.flatnonzero(own == np.inf)
        own[open_[np.round(formula.weights[open_], digits) == formula.weights[open_]]] = digits
    readers = owners_of(formula.starts)
    added = np.isin(formula.kinds[readers], (SUM, FIRST))
    multiplied = formula.kinds[readers] == TIMES
    places = np.zeros(len(formula))
    while True:
        found = np.where(np.isin(formula.kinds, (DIVIDE, POWER, LOGARITHM)), np.inf, 0)
        np.maximum.at(found, readers[added], places[formula.inputs[added]] + own[added])
        np.add.at(found, readers[multiplied], places[formula.inputs[multiplied]])
        if np.array_equal(found, places):
            return np.where(places <= _MOST_DIGITS, 10 ** np.minimum(places, _MOST_DIGITS), 0)
        places = found


@Kernel
def _walk(
    nodes: tuple[Array, Array, Array, Array, Array],
    edges: tuple[Array, Array, Array, Array],
    state: Numbers,
    route: tuple[Array, int, int],
    trace: Numbers,
    numbers: tuple[Any, Any],
) -> tuple[int, int]:
    """The toggles done and the nodes computed, which end soon after they exceed `stretch`.

    A toggle of -1 computes every node anew. `total` is the weighted sum of a node's inputs.

    Changed nodes wait in a sorted ring, so that each is computed once, after its inputs. Readers
    mostly come after all that wait, which makes inserting from the back faster than a heap. One
    that the sweep has passed is on a cycle, where any order will do, and goes to the front.
    """
    kinds, starts, inputs, recursive, units = nodes
    fans, readers, weights, factors = edges
    value, total = state[0], state[1]
    (toggles, root, stretch), (one, tie) = route, numbers
    mask = 1
    while mask < len(kinds):
        mask = 2 * mask + 1
    ring, queued, work = np.empty(mask + 1, np.int64), np.zeros(len(kinds), np.bool_), 0
    for step in range(len(toggles)):
        if work > stretch:
            return step, work
        ring[0], head, tail, passed, anew = toggles[step], 0, 1, -1, toggles[step] < 0
        if not anew:
            total[ring[0]] = 1 - value[ring[0]]
        while head < tail:
            if anew:
                for node in range(len(kinds)):
                    total[node] = value[node] if kinds[node] == ROW else 0
                    ring[node], queued[node], value[node] = node, True, 0
                head, tail, passed, anew = 0, len(kinds), -1, False
            node, head = ring[head & mask], head + 1
            queued[node], passed = False, max(passed, node)
            kind, first, end, new = kinds[node], starts[node], starts[node + 1], total[node]
            if kind == AND:
                new = 1 if new == end - first else 0
            elif kind in (OR, NOT):
                new = 1 if (new > 0) == (kind == OR) else 0
            elif kind == SUM and 0 < end - first <= 2:  # Afresh, as a running total would drift.
                new = factors[first] * value[inputs[first]]
                new += factors[end - 1] * value[inputs[end - 1]] if end - first == 2 else 0
            elif kind not in (ROW, SUM, FIRST):
                a, b = value[inputs[first]], value[inputs[end - 1]]
                if kind == ABOVE:
                    rounded = units[inputs[first]] > 0 and units[inputs[end - 1]] > 0
                    new = 1 if a - b > (0 if rounded else tie * abs(a)) else 0
                elif kind == TIMES:
                    new = a * b
                elif kind == DIVIDE:
                    new = one * a / b if b != 0 else 0
                elif kind == FLOOR:
                    new = a // 1
                elif kind == ROUND:
                    # What the product lost in rounding decides a tie (Dekker 1971).
                    x, unit = abs(float(a)), float(b)
                    high = 134217729.0 * x - (134217729.0 * x - x)
                    lost = (high * unit - x * unit) + (x - high) * unit
                    whole = math.floor(x * unit + 0.5)
                    whole -= 1 if whole - x * unit == 0.5 and lost < 0 else 0
                    new = whole if a > 0 else -whole
                elif kind == POWER:
                    new = a**b if a > 0 or (b % 1 == 0 and (a < 0 or b >= 0)) else 0
                else:
                    new = math.log(a) if a > 0 else 0
            if kind > ABOVE and units[node] > 0 and abs(new) * units[node] < 2**52:
                total[node] = new = np.rint(new * units[node]) / units[node]
            change, value[node] = new - value[node], new
            work += 1
            if change != 0:
                for edge in range(fans[node], fans[node + 1]):
                    reader = readers[edge]
                    total[reader] += weights[edge] * change
                    # Nodes on a cycle would keep each other true after their support is gone.
                    anew = anew or (change < 0 and recursive[reader])
                    if not queued[reader] and reader < passed:
                        queued[reader], head = True, head - 1
                        ring[head & mask] = reader
                    elif not queued[reader]:
                        queued[reader], place, tail = True, tail, tail + 1
                        while place > head and ring[(place - 1) & mask] > reader:
                            ring[place & mask], place = ring[(place - 1) & mask], place - 1
                        ring[place & mask] = reader
        trace[step] = value[root]
    return len(toggles), work
