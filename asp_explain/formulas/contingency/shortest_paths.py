"""Smallest contingency sets as shortest paths in a decision diagram.

This settles thresholds such as "more than 60 of 120 rows", where a solver that learns clauses
needs exponentially many to prove that no smaller set will do.
"""

import math
from collections.abc import Iterator

from asp_explain.circuits.gates import Gates
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_PAIR_LIMIT = 2_000_000
_FALSE, _TRUE = 0, 1

Pair = tuple[int, int]  # Two nodes, of which the first must end in true and the second in false.


class Pivots:
    """For the gates of `Diagrams`. Taking a node's low branch deletes its variable."""

    def __init__(self, diagram: Gates, budget: Budget) -> None:
        tests, highs, lows = diagram.inputs.reshape(-1, 3).T
        self._test = [diagram.variables] * 2 + tests.tolist()
        self._high = [_FALSE, _TRUE, *(highs - diagram.variables).tolist()]
        self._low = [_FALSE, _TRUE, *(lows - diagram.variables).tolist()]
        self._descend(int(diagram.roots[0]) - diagram.variables)
        self._parting = self._part(diagram.variables, budget)
        self._best: dict[int, tuple[float, int]] = {}
        for node in range(2, len(self._test)):
            cost = self._distance[node] + self._cost((self._high[node], self._low[node]))
            if cost < self._best.get(self._test[node], (math.inf,))[0]:
                self._best[self._test[node]] = cost, node

    def removal(self) -> list[int] | None:
        return None if self._distance[_FALSE] == math.inf else list(self._path_to(_FALSE))

    def contingency(self, variable: int) -> list[int] | None:
        """The way to a node that tests the variable, then one on which its two branches part."""
        if variable not in self._best:
            return None
        node = self._best[variable][1]
        deleted, pair = list(self._path_to(node)), (self._high[node], self._low[node])
        while pair != (_TRUE, _FALSE):
            test, kept, gone = self._branches(pair)
            if self._cost(kept) > self._cost(pair):
                deleted.append(test)
                kept = gone
            pair = kept
        return deleted

    def _descend(self, root: int) -> None:
        self._distance, self._parent = [math.inf] * len(self._test), {root: root}
        self._distance[root] = 0
        for node in range(root, _TRUE, -1):
            for child, step in (self._high[node], 0), (self._low[node], 1):
                if self._distance[node] + step < self._distance[child]:
                    self._distance[child], self._parent[child] = self._distance[node] + step, node

    def _path_to(self, node: int) -> Iterator[int]:
        while (parent := self._parent[node]) != node:
            if self._low[parent] == node:
                yield self._test[parent]
            node = parent

    def _branches(self, pair: Pair) -> tuple[int, Pair, Pair]:
        """The first variable that either node tests, and the pair with it kept and with it gone."""
        test = min(self._test[node] for node in pair)
        (one_kept, one_gone), (other_kept, other_gone) = (
            (self._high[node], self._low[node]) if self._test[node] == test else (node, node)
            for node in pair
        )
        return test, (one_kept, other_kept), (one_gone, other_gone)

    def _cost(self, pair: Pair) -> float:
        return self._parting.get(pair, math.inf)

    def _part(self, variables: int, budget: Budget) -> dict[Pair, float]:
        """The fewest deletions for each pair that can arise, found from the top level down."""
        levels: list[dict[Pair, tuple[Pair, Pair]]] = [{} for _ in range(variables + 1)]
        waiting, count = list(zip(self._high, self._low, strict=True)), 0
        while waiting:
            one, other = pair = waiting.pop()
            level = levels[min(self._test[one], self._test[other])]
            can_part = one not in (other, _FALSE) and other != _TRUE
            if can_part and pair not in level:
                level[pair] = self._branches(pair)[1:]
                waiting += level[pair]
                if (count := count + 1) % 50_000 == 0:
                    budget.check("finding causes")
                if count > _PAIR_LIMIT:
                    raise Declined("the diagram has too many pairs of nodes")
        costs: dict[Pair, float] = {(_TRUE, _FALSE): 0}
        for level in reversed(levels[:-1]):
            for pair, (kept, gone) in level.items():
                costs[pair] = min(costs.get(kept, math.inf), 1 + costs.get(gone, math.inf))
        return costs
