"""The walker's inner loop: pass the change of one leaf on to the nodes that read it."""

import math
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Nodes, Numbers
from asp_explain.formulas.formula import (
    ABOVE,
    AND,
    DIVIDE,
    FIRST,
    FLOOR,
    NOT,
    NTH,
    OR,
    POWER,
    ROUND,
    ROW,
    SUM,
    TIMES,
    TRUE,
    Formula,
)
from asp_explain.formulas.ragged import owners_of, starts_of
from asp_explain.runtime.kernels import Kernel

_CANCELLATION = 1e-3  # A difference within this part of a tie is only rounding, and counts as 0.
_EDGES_PER_NODE = 16  # Looking at so many takes as long as computing one node.
_SPLITTER = 2.0**27 + 1  # Multiplying by this splits a float into two halves.


def edges_by_input(formula: Formula, exact: bool) -> tuple[Ints, Ints, Nodes, Ints, Nodes, Floats]:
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


@Kernel
def propagate(
    nodes: tuple[Ints, Ints, Nodes, Bools, Floats],
    edges: tuple[Ints, Ints, Nodes, Ints, Nodes, Floats, Numbers],
    state: Numbers,
    route: tuple[Nodes, Nodes, int],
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
    (toggles, roots, stretch), (one, tie) = route, numbers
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
                # A fall from 0 takes no support away: each sweep meets it at a negative number.
                anew = anew or (new < old and old != 0 and recursive[reader])
                if not queued[reader]:
                    push(reader, waiting)
                    queued[reader], waiting = True, waiting + 1
        for column in range(len(roots)):
            trace[step, column] = value[roots[column]]
    return len(toggles), work, logged
