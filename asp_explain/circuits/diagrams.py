"""Ordered binary decision diagrams, on OxiDD: how any Boolean function becomes a circuit."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from operator import itemgetter

import numpy as np
from numpy.typing import ArrayLike
from oxidd.bcdd import BCDDFunction, BCDDManager
from oxidd.util import DDMemoryError

from asp_explain.arrays import Nodes
from asp_explain.circuits.gates import AND, CHOICE, GATES_PER_CHECK, OR, Gates
from asp_explain.errors import LimitError
from asp_explain.runtime.budget import Budget

#: `~diagram` negates at no cost, and `==` tells whether two diagrams are the same function.
Diagram = BCDDFunction

# OxiDD recurses once per variable. With one thread it does so on the caller's stack; with more,
# on stacks of its own of 1 GB, at some 25 µs more per operation.
_ONE_THREAD_VARIABLES = 1_500
VARIABLE_LIMIT = 2_000_000
RESULT_LIMIT = 3_000_000
_SUMS_LIMIT = 2**16  # The partial sums that a threshold tells apart, after any one of its terms.

# Every bound above the first number, and up to the second, gives this diagram.
_Interval = tuple[float, float, Diagram]


class Diagrams:
    """Functions of `variables` variables, tested in the order 0, 1, 2, …

    An operation raises `LimitError` once the diagrams in use take more than `node_limit` nodes.
    The budget is checked between operations. One may visit every pair of its operands' nodes.
    """

    def __init__(self, variables: int, node_limit: int, budget: Budget) -> None:
        if variables > VARIABLE_LIMIT:
            raise LimitError(f"compiling takes at most {VARIABLE_LIMIT:,} variables.")
        self.variables = variables
        self._node_limit = node_limit
        self._budget = budget
        # Room for nodes costs nothing until it is used, but the cache is cleared up front.
        # With a cache smaller than the diagrams, an operation repeats its work many times over.
        cache = min(node_limit, 2 ** min(8 + variables // 2, 30))
        self._manager = BCDDManager(
            node_limit, cache, 1 if variables <= _ONE_THREAD_VARIABLES else 2
        )
        self._manager.add_vars(variables)
        self.true = self._manager.true()
        self.false = self._manager.false()

    def variable(self, index: int) -> Diagram:
        return self._apply(self._manager.var, int(index))

    def choice(self, test: Diagram, then: Diagram, otherwise: Diagram) -> Diagram:
        return self._apply(Diagram.ite, test, then, otherwise)

    def all_of(self, inputs: Iterable[Diagram]) -> Diagram:
        """Neighbours in the order are joined first, which keeps the partial results small."""
        layer = sorted(inputs, key=self._level) or [self.true]
        while len(layer) > 1:
            pairs = zip(layer[::2], layer[1::2], strict=False)
            joined = [self._apply(Diagram.__and__, *pair) for pair in pairs]
            layer = joined + layer[2 * len(joined) :]
        return layer[0]

    def any_of(self, inputs: Iterable[Diagram]) -> Diagram:
        return ~self.all_of(~diagram for diagram in inputs)

    def at_least(self, weights: Iterable[int], inputs: Iterable[Diagram], bound: int) -> Diagram:
        """Whether the weights of the true inputs sum to `bound` or more."""
        terms = [(int(weight), diagram) for weight, diagram in zip(weights, inputs, strict=True)]
        bound = int(bound) - sum(weight for weight, _ in terms if weight < 0)
        terms = [(abs(w), diagram if w > 0 else ~diagram) for w, diagram in terms if w]
        terms.sort(key=lambda term: (self._level(term[1]), -term[0]))
        return self._threshold(terms, bound)

    def gates(self, roots: Sequence[Diagram], weights: ArrayLike | None = None) -> Gates:
        """The diagrams as one circuit: false, true, then a CHOICE gate per node."""
        numbers = {self.false: 0, self.true: 1}
        tops = [numbers.setdefault(root, len(numbers)) for root in roots]
        nodes = list(numbers)[2:]
        flat: list[int] = []
        for visited, node in enumerate(nodes):  # The list grows as it is read.
            if visited % GATES_PER_CHECK == 0:
                self._budget.check("compiling")
                if len(nodes) > RESULT_LIMIT:
                    raise _outgrown(RESULT_LIMIT, "gates")
            flat.append(self._level(node))
            for branch in node.cofactors() or ():
                size = len(numbers)
                flat.append(numbers.setdefault(branch, size))
                if flat[-1] == size:
                    nodes.append(branch)
        choices = np.array(flat, dtype=np.int64).reshape(-1, 3)
        order = np.argsort(-choices[:, 0], kind="stable")
        places = self.variables + np.concatenate([[0, 1], 2 + np.argsort(order)])
        choices[:, 1:] = places[choices[:, 1:]]
        return choice_gates(self.variables, choices[order], places[tops], weights)

    def _threshold(self, terms: list[tuple[int, Diagram]], bound: int) -> Diagram:
        """Build each tail of a sum of positive weights once per interval of bounds that agree.

        Abío et al., "A new look at BDDs for pseudo-Boolean constraints" (2012).
        """
        totals = list(accumulate((weight for weight, _ in reversed(terms)), initial=0))[::-1]
        known: list[list[_Interval]] = [
            [(-math.inf, 0, self.true), (total, math.inf, self.false)] for total in totals
        ]

        def find(tail: int, bound: int) -> tuple[int, _Interval | None]:
            position = bisect_left(known[tail], bound, key=itemgetter(1))
            interval = known[tail][position]
            return position, interval if interval[0] < bound else None

        pending, built = [(0, bound)], 0
        while (whole := find(0, bound)[1]) is None:
            tail, needed = pending[-1]
            weight, test = terms[tail]
            if (then := find(tail + 1, needed - weight)[1]) is None:
                pending.append((tail + 1, needed - weight))
            elif (otherwise := find(tail + 1, needed)[1]) is None:
                pending.append((tail + 1, needed))
            elif (built := built + 1) > self._node_limit:
                raise _outgrown(self._node_limit, "nodes")
            elif len(known[tail]) > _SUMS_LIMIT:
                raise _outgrown(_SUMS_LIMIT, "partial sums for one threshold")
            else:
                low = max(_shifted(then[0], weight), otherwise[0])
                high = min(_shifted(then[1], weight), otherwise[1])
                diagram = self.choice(test, then[2], otherwise[2])
                known[tail].insert(find(*pending.pop())[0], (low, high, diagram))
        return whole[2]

    def _level(self, diagram: Diagram) -> int:
        variable = diagram.node_var()
        return self.variables if variable is None else variable

    def _apply(self, operation: Callable[..., Diagram], *operands: object) -> Diagram:
        self._budget.check("compiling")
        for _ in range(2):
            before = self._manager.approx_num_inner_nodes()
            try:
                return operation(*operands)
            except DDMemoryError:
                self._manager.gc()
            # Another try is worth its time only if much of the room was taken by garbage.
            if before - self._manager.num_inner_nodes() <= self._node_limit // 4:
                break
        raise _outgrown(self._node_limit, "nodes")


def choice_gates(
    variables: int, choices: Nodes, roots: Nodes, weights: ArrayLike | None = None
) -> Gates:
    """The gates false and true, then a CHOICE for each row of (variable, then, otherwise)."""
    return Gates(
        variables,
        np.repeat(np.array([OR, AND, CHOICE], dtype=np.int8), [1, 1, len(choices)]),
        np.concatenate([[0, 0], 3 * np.arange(len(choices) + 1)]),
        choices.ravel(),
        roots,
        np.ones(len(roots), dtype=np.int64) if weights is None else np.asarray(weights),
    )


def _outgrown(limit: int, what: str) -> LimitError:
    return LimitError(f"compiling takes more than the limit of {limit:,} {what}.")


def _shifted(end: float, weight: int) -> float:
    """Whole weights may be too large to add to an infinite float."""
    return end if isinstance(end, float) else end + weight
