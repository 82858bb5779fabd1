"""Follow a formula's value while rows come and go, touching only the nodes that change."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Nodes, Numbers
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import (
    ABOVE,
    AND,
    DIVIDE,
    FIRST,
    FLOOR,
    LOGARITHM,
    NOT,
    NTH,
    OR,
    POWER,
    ROUND,
    ROW,
    SUM,
    TIMES,
    TRUE,
    Cone,
    Formula,
)
from asp_explain.formulas.ragged import owners_of, starts_of
from asp_explain.formulas.rationals import MOST_DIGITS, as_fractions, decimal_places
from asp_explain.formulas.truth_table import TruthTable
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_STRETCH = 20_000  # Nodes that Python computes between two looks at the clock; compiled, 500 times.
_TIE = 1e-12  # Numbers that are no short decimals count as equal within this relative distance.
_CANCELLATION = 1e-3  # A difference within this part of a tie is only rounding, and counts as 0.
_EDGES_PER_NODE = 16  # Looking at so many takes as long as computing one node.
_SPLITTER = 2.0**27 + 1  # Multiplying by this splits a float into two halves.


class Walker:
    """Starts with the `present` leaves, by default none. `clear` goes back there.

    In floats, a node that is known to hold a decimal of a few digits is rounded to them at every
    step, so that 0.1 + 0.2 equals 0.3 whatever came and went before.
    """

    def __init__(self, formula: Formula, exact: bool = False, present: Nodes | None = None) -> None:
        if exact and not formula.is_rational:
            raise UnsupportedError("a power or logarithm has no exact fraction. Ask for floats.")
        self._exact, self._size = exact, len(formula) + len(formula.inputs)
        readers = owners_of(formula.starts)
        weights = _exact_weights(formula) if exact else formula.weights.copy()
        # Each input of a FIRST implies the next, so the node is a sum of the weights' differences.
        has_next = np.diff(readers, append=-1) == 0
        chained = np.flatnonzero((formula.kinds[readers] == FIRST) & has_next)
        weights[chained] -= weights[chained + 1]
        units = np.zeros(len(formula)) if exact else _units(formula)
        self._nodes = formula.kinds, formula.starts, formula.inputs, formula.recursive, units
        self._readers = *_readers(formula, exact), weights
        self._state = np.zeros((3, len(formula)), dtype=weights.dtype)
        self.work = 0
        self.jump(formula.inputs[:0] if present is None else present)
        self._start = self._state.copy()

    @property
    def values(self) -> Numbers:
        """Every node's value now."""
        return np.asarray(self._state[0])

    def clear(self) -> None:
        self._state[:] = self._start
        self.work += self._size // 50

    def jump(self, present: Nodes) -> None:
        """To the world of just these leaves."""
        self._state[:] = 0
        self._state[0, present] = 1
        self.walk(np.array([-1]), 0)

    def walk(self, toggles: Nodes, root: int, budget: Budget | None = None) -> Numbers:
        """Add or remove each leaf in turn; the root's value after each step."""
        trace = np.zeros(len(toggles), dtype=self._state.dtype)
        for _ in self._stretches(toggles, root, trace, np.zeros(0, dtype=np.int64), budget):
            pass
        return trace

    def changes(self, toggles: Nodes, roots: Nodes, budget: Budget) -> tuple[Ints, Ints, Floats]:
        """As `walk`, for distinct roots: each change's step, its root's position, and its size."""
        watched = np.full(len(self.values), -1)
        watched[roots] = np.arange(len(roots))
        logs = self._stretches(toggles, 0, np.zeros(len(toggles)), watched, budget)
        steps, positions, sizes = np.concatenate([np.zeros((0, 3)), *logs]).T
        return steps.astype(np.int64), positions.astype(np.int64), sizes

    def _stretches(
        self, toggles: Nodes, root: int, trace: Numbers, watched: Ints, budget: Budget | None
    ) -> Iterator[Floats]:
        """Walk, with a look at the clock after each stretch. Yields its log of watched changes."""
        numbers = (Fraction(1), 0) if self._exact else (1.0, _TIE)
        log = np.empty((2 * len(watched) + 1, 3))
        done, work = 0, self._size + 4 * len(toggles)  # A guess, until a stretch has been walked.
        while done < len(toggles):
            if budget:
                budget.check("evaluating the lineage")
            run = _walk.plain if self._exact else _walk.sized(10 * work)
            route = toggles[done:], root, _STRETCH if run is _walk.plain else 500 * _STRETCH
            record = trace[done:], watched, log
            with np.errstate(all="ignore"):
                steps, work, logged = run(
                    self._nodes, self._readers, self._state, route, record, numbers
                )
            yield log[:logged] + np.array([done, 0, 0])
            done, self.work = done + steps, self.work + work

    def values_along(self, toggles: Nodes, root: int, budget: Budget | None = None) -> Numbers:
        """As `walk`, with the root's value before the first step in front."""
        return np.concatenate([self.values[[root]], self.walk(toggles, root, budget)])


def _readers(formula: Formula, exact: bool) -> tuple[Ints, Ints, Nodes, Ints, Nodes, Floats]:
    """The edges by the node that they leave. Comparisons with constants come last, in their order.

    Returns where each node's edges start, and where those comparisons do; then for each edge its
    reader, its place in `inputs`, the other side of its comparison or else −1, and the constant.
    """
    readers, bounds = owners_of(formula.starts), np.full(len(formula.inputs), -np.inf)
    edges = np.flatnonzero((formula.kinds[readers] == ABOVE) & (not exact))  # Floats decide it.
    others = formula.inputs[edges.reshape(-1, 2)[:, ::-1].ravel()]
    sides = np.full(len(formula.inputs), -1)
    sides[edges] = others
    is_single_sum = (formula.kinds[others] == SUM) & (np.diff(formula.starts)[others] == 1)
    edges, terms = edges[is_single_sum], formula.starts[others[is_single_sum]]
    is_constant = formula.inputs[terms] == TRUE
    bounds[edges[is_constant]] = formula.weights[terms[is_constant]]
    order = np.lexsort((bounds, formula.inputs) if is_constant.any() else (formula.inputs,))
    fans = starts_of(np.bincount(formula.inputs, minlength=len(formula)))
    compared = fans[1:] - np.bincount(formula.inputs[edges[is_constant]], minlength=len(formula))
    return fans, compared, readers[order], order, sides[order], bounds[order]


def _exact_weights(formula: Formula) -> Numbers:
    """Whole numbers are kept as integers, which add far faster than fractions."""
    weights = as_fractions(formula.weights)
    return np.array([int(one) if one.denominator == 1 else one for one in weights], dtype=object)


def root_values(cone: Cone, toggles: Nodes, exact: bool, budget: Budget | None = None) -> Numbers:
    """On no rows, and after each toggle. A test of a logarithm is exactly 0 or 1 in floats too."""
    if exact and cone.is_boolean and not cone.formula.is_rational:
        return root_values(cone, toggles, False, budget).astype(int).astype(object)
    return Walker(cone.formula, exact).values_along(toggles, cone.root, budget)


def tabulate(cone: Cone, exact: bool, budget: Budget) -> TruthTable:
    """The root's value on every subset of the leaves, visited by a Gray code: one moves a step."""
    leaves = cone.formula.leaves
    steps = np.arange(2 ** len(leaves))
    toggles = leaves[::-1][np.log2(steps[1:] & -steps[1:]).astype(np.int64)]
    walked = root_values(cone, toggles, exact, budget)
    values = np.empty_like(walked)
    values[steps ^ (steps >> 1)] = walked
    return TruthTable(values.reshape((2,) * len(leaves)))


def _units(formula: Formula) -> Floats:
    """For each node, the power of ten that makes its value whole; 0 where none is known."""
    if formula.is_boolean().all():
        return np.ones(len(formula))
    digits = np.zeros(len(formula))
    run = _count_digits.sized(len(formula) + 3 * len(formula.inputs))
    run(formula.kinds, formula.starts, formula.inputs, decimal_places(formula.weights), digits)
    return np.where(digits <= MOST_DIGITS, 10 ** np.minimum(digits, MOST_DIGITS), 0)


@Kernel
def _count_digits(kinds: Ints, starts: Ints, inputs: Nodes, own: Floats, digits: Floats) -> None:
    """The decimal places of each node's value, from the `own` ones of the weights."""
    for node in range(len(kinds)):
        kind = kinds[node]
        if kind in (DIVIDE, POWER, LOGARITHM):
            digits[node] = np.inf
        elif kind in (SUM, FIRST, NTH, TIMES):
            for edge in range(starts[node], starts[node + 1]):
                if kind == TIMES:
                    digits[node] += digits[inputs[edge]]
                else:
                    theirs = 0 if kind == NTH else digits[inputs[edge]]
                    digits[node] = max(digits[node], theirs + own[edge])


@Kernel
def _walk(
    nodes: tuple[Ints, Ints, Nodes, Bools, Floats],
    edges: tuple[Ints, Ints, Nodes, Ints, Nodes, Floats, Numbers],
    state: Numbers,
    route: tuple[Nodes, int, int],
    record: tuple[Numbers, Ints, Floats],
    numbers: tuple[Any, Any],
) -> tuple[int, int, int]:
    """The toggles done, the nodes computed, which end soon after `stretch`, and the changes logged.

    A toggle of -1 computes every node anew. `total` is the weighted sum of a node's inputs, and
    `lost` what rounding has dropped from it. An NTH keeps in their place how many true inputs lie
    before its `cursor`.

    Changed nodes wait in a heap, so that each is computed once, after its inputs. Computing anew
    sweeps over all nodes in order, and only those on a cycle come back by way of the heap.
    """
    kinds, starts, inputs, recursive, units = nodes
    fans, compared, readers, places, sides, bounds, weights = edges
    trace, watched, log = record
    value, total, lost, cursor = state[0], state[1], state[2], state[2]
    (toggles, root, stretch), (one, tie) = route, numbers
    heap, queued = np.empty(len(kinds), np.int64), np.zeros(len(kinds), np.bool_)

    def nth(node: int) -> Any:
        first, end = starts[node] + 1, starts[node + 1]
        wanted, at, before = max(value[inputs[first - 1]] // 1, 0), int(cursor[node]), total[node]
        while before > wanted:
            at -= 1
            before -= value[inputs[first + at]]
        while first + at < end and (before < wanted or value[inputs[first + at]] == 0):
            before += value[inputs[first + at]]
            at += 1
        cursor[node], total[node] = at, before
        return weights[first + at] if first + at < end else 0

    def rounded(number: float, unit: float) -> int:
        """What the product lost in rounding decides a tie (Dekker 1971)."""
        size = abs(number)
        high = _SPLITTER * size - (_SPLITTER * size - size)
        error = (high * unit - size * unit) + (size - high) * unit
        whole = math.floor(size * unit + 0.5)
        if whole - size * unit == 0.5 and error < 0:
            whole -= 1
        return whole if number > 0 else -whole

    def operation(node: int) -> Any:
        """The value of a node with one or two inputs."""
        kind, first, last = kinds[node], starts[node], starts[node + 1] - 1
        a, b = value[inputs[first]], value[inputs[last]]
        if kind == SUM:
            a, b = weights[first] * a, weights[last] * b if last > first else 0
            cancels = units[node] == 0 and abs(a + b) <= tie * _CANCELLATION * abs(a)
            return 0 if cancels else a + b
        if kind == ABOVE:
            are_decimals = units[inputs[first]] > 0 and units[inputs[last]] > 0
            return 1 if a - b > (0 if are_decimals else tie * abs(a)) else 0
        if kind == TIMES:
            return a * b
        if kind == DIVIDE:
            return one * a / b if b != 0 else 0
        if kind == FLOOR:
            return a // 1
        if kind == ROUND:
            return rounded(float(a), float(b))
        if kind == POWER:
            is_real = a > 0 or (b % 1 == 0 and (a < 0 or b >= 0))
            return a**b if is_real else 0
        if a <= 0:
            return 0
        base = weights[first]
        return math.log10(a) if base == 10 else math.log2(a) if base == 2 else math.log(a)

    def add(node: int, term: Any) -> None:
        """Keep what rounding drops (Knuth's two-sum), or a running total would drift."""
        before = total[node]
        total[node] = after = before + term
        lost[node] += (before - (after - (after - before))) + (term - (after - before))

    def push(node: int, slot: int) -> None:
        """Into a heap that ends before `slot`. Compiled, `heapq` takes several times as long."""
        while slot > 0 and heap[(slot - 1) >> 1] > node:
            heap[slot], slot = heap[(slot - 1) >> 1], (slot - 1) >> 1
        heap[slot] = node

    def pop(size: int) -> Any:
        """The least node, which leaves `size` others."""
        least, last, slot, child = heap[0], heap[size], 0, 1
        while child < size:
            if heap[child + 1] < heap[child]:
                child += 1
            if last <= heap[child]:
                break
            heap[slot], slot, child = heap[child], child, 2 * child + 1
        heap[slot] = last
        return least

    work, logged, swept = 0, 0, len(kinds)
    for step in range(len(toggles)):
        if work > stretch or logged > len(watched):
            return step, work, logged
        anew, waiting = toggles[step] < 0, 0
        if not anew:
            total[toggles[step]] = 1 - value[toggles[step]]
            heap[0], waiting = toggles[step], 1
        while anew or waiting or swept < len(kinds):
            if anew:
                for node in range(len(kinds)):
                    total[node] = value[node] if kinds[node] == ROW else 0
                    queued[node], value[node], lost[node] = True, 0, 0
                swept, waiting, anew = 0, 0, False
            if waiting:
                waiting -= 1
                node = pop(waiting)
            else:
                node, swept = swept, swept + 1
            queued[node], work = False, work + 1

            kind, fan_in, new = kinds[node], starts[node + 1] - starts[node], total[node]
            if kind == AND:
                new = 1 if new == fan_in else 0
            elif kind in (OR, NOT):
                new = 1 if (new > 0) == (kind == OR) else 0
            elif kind == FIRST or (kind == SUM and fan_in not in (1, 2)):
                new += lost[node]
            elif kind == NTH:
                new = nth(node)
            elif kind != ROW:
                new = operation(node)
            if kind > ABOVE and units[node] > 0 and abs(new) * units[node] < 2**52:
                new = np.rint(new * units[node]) / units[node]
            old, value[node] = value[node], new
            if new == old:
                continue
            if len(watched) and watched[node] >= 0:
                log[logged, 0], log[logged, 1], log[logged, 2] = step, watched[node], new - old
                logged += 1

            # A comparison changes only if its other side lies between the old value and the new.
            middle = (old + new) * 0.5
            radius = abs(new - old) * 0.5 + 2 * tie * (abs(old) + abs(new))
            always, first, end = compared[node] - fans[node], compared[node], fans[node + 1]
            if first < end:
                end = first + np.searchsorted(bounds[first:end], middle + radius, side="right")
                first += np.searchsorted(bounds[first:end], middle - radius)
            work += always // _EDGES_PER_NODE
            for turn in range(always + end - first):
                edge = fans[node] + turn if turn < always else first + turn - always
                if sides[edge] >= 0 and abs(value[sides[edge]] - middle) > radius:
                    continue
                reader, place = readers[edge], places[edge]
                if kinds[reader] <= NOT:
                    total[reader] += new - old
                elif kinds[reader] == NTH:
                    if 0 < place - starts[reader] <= cursor[reader]:
                        total[reader] += new - old
                elif tie == 0:
                    total[reader] += weights[place] * (new - old)
                elif kinds[reader] in (SUM, FIRST):
                    if new != 0:
                        add(reader, weights[place] * new)
                    if old != 0:
                        add(reader, -weights[place] * old)
                # Nodes on a cycle would keep each other true after their support is gone.
                anew = anew or (new < old and recursive[reader])
                if not queued[reader]:
                    push(reader, waiting)
                    queued[reader], waiting = True, waiting + 1
        trace[step] = value[root]
    return len(toggles), work, logged
