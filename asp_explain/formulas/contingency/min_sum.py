"""Smallest contingency sets of monotone formulas, by the same factoring and elimination.

With (min, +) in place of (+, ×), a pass up gives the fewest deletions that make each node false,
and a pass down the fewest others that leave the answer hanging on that node alone.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from asp_explain.arrays import Array, Floats, Nodes, Rows
from asp_explain.circuits.gates import AND
from asp_explain.formulas.contingency.bounds import Contingencies
from asp_explain.formulas.decomposition import Bucket, EliminationOrder
from asp_explain.formulas.ragged import firsts_of
from asp_explain.formulas.read_once import Factored
from asp_explain.runtime.budget import Budget


class Forest:
    """The read-once part. `costs[n]` deletions make node n false."""

    def __init__(self, factored: Factored) -> None:
        self.factored = factored
        self.costs = np.ones(factored.nodes)
        self._parents = np.full(factored.nodes, -1)
        for level in factored.levels:
            combine = np.minimum if level.kind == AND else np.add
            self.costs[level.nodes] = combine.reduceat(self.costs[level.inputs], level.starts[:-1])
            gates = np.arange(level.nodes.start, level.nodes.stop)
            self._parents[level.inputs] = np.repeat(gates, np.diff(level.starts))

    def leading_rows(self) -> Floats:
        """For each node, how many rows are in one of the smallest sets that make it false."""
        counts = np.ones(self.factored.nodes)
        for level in self.factored.levels:
            is_cheapest = self.costs[level.inputs] == self.costs[self._parents[level.inputs]]
            needed = is_cheapest if level.kind == AND else True
            counts[level.nodes] = np.add.reduceat(counts[level.inputs] * needed, level.starts[:-1])
        return counts

    def contingency_sizes(self, tops: Nodes, sizes: Floats | float) -> Floats:
        """For each leaf, given the sizes for the roots of the trees. Infinite for no cause."""
        found = np.full(self.factored.nodes, np.inf)
        found[tops] = sizes
        for level in reversed(self.factored.levels):
            parents = self._parents[level.inputs]
            siblings = 0 if level.kind == AND else self.costs[parents] - self.costs[level.inputs]
            found[level.inputs] = found[parents] + siblings
        return found[: len(self.factored.rows)]

    def path_up(self, leaf: int) -> tuple[int, list[int]]:
        """The root of a leaf's tree, and the nodes that must fail for it to hang on the leaf."""
        node, siblings = leaf, list[int]()
        while (parent := int(self._parents[node])) >= 0:
            kind, inputs = self._gate(parent)
            if kind != AND:
                siblings += inputs[inputs != node].tolist()
            node = parent
        return node, siblings

    def deletions(self, nodes: Iterable[int]) -> Rows:
        """The fewest rows whose deletion makes all these nodes false."""
        false = np.zeros(self.factored.nodes, dtype=bool)
        false[list(nodes)] = True
        for level in reversed(self.factored.levels):
            parents = self._parents[level.inputs]
            needed = false[parents]
            if level.kind == AND:
                is_cheapest = self.costs[level.inputs] == self.costs[parents]
                cheapest = np.flatnonzero(needed & is_cheapest)
                needed = cheapest[firsts_of(parents[cheapest])]  # One input of each AND will do.
            false[level.inputs[needed]] = True
        return self.factored.rows[false[: len(self.factored.rows)]]

    def _gate(self, node: int) -> tuple[int, Array]:
        level = next(level for level in self.factored.levels if node < level.nodes.stop)
        gate = node - level.first
        return level.kind, level.inputs[level.starts[gate] : level.starts[gate + 1]]


def eliminate(plan: EliminationOrder, costs: Floats, budget: Budget) -> Contingencies:
    """Settle a core without common nodes, where `costs[n]` is the price of making node n false.

    A witness lies inside one table. Once that table has heard from the whole tree, it holds the
    least cost given "this node deleted, the rest of the witness kept".
    """
    prices = costs[plan.nodes]
    messages = _upward(plan, prices, budget)
    resilience = float(sum(messages[root.scope[0]] for root in plan.roots))
    above = {root.scope[0]: resilience - messages[root.scope[0]] for root in plan.roots}
    sizes, spared = np.full(len(prices), np.inf), {}
    for bucket in reversed(plan.buckets):
        budget.check("finding contingency sets")
        table = _table(bucket, prices, messages)
        table += above.pop(bucket.scope[0])
        for witness in bucket.witnesses:
            for variable in witness:
                where = list(bucket.where_present(witness))
                where[bucket.scope.index(variable)] = 0
                size = float(table[tuple(where)].min()) - prices[variable]
                if size < sizes[variable]:
                    sizes[variable], spared[int(plan.nodes[variable])] = size, witness
        for child in bucket.children:
            above[child.scope[0]] = _least_over(table, bucket, child) - messages[child.scope[0]]
    order = np.argsort(plan.nodes)
    bounds = plan.nodes[order], sizes[order], sizes[order]
    return _Eliminated(
        *bounds, {}, (resilience, resilience), plan=plan, prices=prices, spared=spared
    )


@dataclass
class _Eliminated(Contingencies):
    """Knows the sizes, and finds a set by another pass over the tables."""

    plan: EliminationOrder = field(kw_only=True)
    prices: Floats = field(kw_only=True)  # By variable.
    spared: dict[int, list[int]] = field(kw_only=True)  # The witness that a node's set keeps.

    @property
    def steps_per_set(self) -> int:
        return sum(30_000 + 10 * 2 ** len(bucket.scope) for bucket in self.plan.buckets)

    def best_set(self, row: int, budget: Budget) -> Rows:
        prices = self.prices.copy()
        prices[self.spared[row]] = prices.sum() + 1
        prices[self.plan.nodes == row] = 0
        deleted = _hitting_set(self.plan, prices, budget)
        return np.asarray(deleted[deleted != row])

    def best_removal(self, budget: Budget) -> Rows:
        return _hitting_set(self.plan, self.prices, budget)


def _hitting_set(plan: EliminationOrder, prices: Floats, budget: Budget) -> Nodes:
    """The cheapest nodes whose deletion leaves no witness."""
    messages = _upward(plan, prices, budget)
    present = [1] * len(plan.buckets)
    for bucket in reversed(plan.buckets):
        variable = bucket.scope[0]
        options = [prices[variable], 0.0]
        for state in 0, 1:
            present[variable] = state
            for child in bucket.children:
                cell = tuple(present[other] for other in child.scope[1:])
                options[state] += messages[child.scope[0]][cell]
        allowed = not any(all(present[v] for v in witness) for witness in bucket.witnesses)
        present[variable] = int(allowed and options[1] < options[0])
    return np.asarray(plan.nodes[np.array(present) == 0])


def _upward(plan: EliminationOrder, prices: Floats, budget: Budget) -> list[Floats]:
    messages: list[Floats] = []
    for bucket in plan.buckets:
        budget.check("finding contingency sets")
        messages.append(np.minimum(*_table(bucket, prices, messages)))
    return messages


def _table(bucket: Bucket, prices: Floats, messages: list[Floats]) -> Array:
    table = np.zeros([2] + [1] * (len(bucket.scope) - 1))
    table[0] = prices[bucket.scope[0]]
    for child in sorted(bucket.children, key=lambda child: len(child.scope)):
        table = table + messages[child.scope[0]].reshape(child.shape_in(bucket))
    if table.size < 2 ** len(bucket.scope):
        table = np.broadcast_to(table, [2] * len(bucket.scope)).copy()
    for witness in bucket.witnesses:
        table[bucket.where_present(witness)] = np.inf
    return table


def _least_over(table: Array, bucket: Bucket, child: Bucket) -> Floats:
    """Minimise out what the child does not see, an axis at a time, from the outermost."""
    axis = 0
    for variable in bucket.scope:
        if variable in child.scope:
            axis += 1
        else:
            table = np.minimum(*np.moveaxis(table, axis, 0))
    return table
