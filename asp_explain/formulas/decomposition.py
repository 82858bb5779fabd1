"""Plan the elimination of a core's variables along a tree decomposition."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from asp_explain.arrays import Nodes
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.runtime.methods import Declined

try:
    import goatd
except ImportError:  # It has no wheel for Linux on ARM.
    goatd = None  # type: ignore[assignment]

WIDTH_LIMIT = 23
_CELL_LIMIT = 2**27  # In all tables together.
_WORTH_REFINING = range(2**20, 2**34)  # Fewer cells are quick anyway, and more are hopeless.
_GRAPH_LIMIT = 10_000  # Vertices on which goatd's searches, which cannot be stopped, are quick.
_TOO_WIDE = "the lineage has no tree decomposition within the limits on width and size"

Edges = list[tuple[int, int]]


@dataclass
class Bucket:
    """The table that eliminates `scope[0]`, with one axis per variable: absent, present.

    The table is the product of its children's messages and its own witnesses' constraints. Its
    message ranges over the rest of the scope, and goes to the bucket of `scope[1]`.
    """

    scope: list[int]
    children: list["Bucket"] = field(default_factory=list)
    witnesses: list[list[int]] = field(default_factory=list)

    def shape_in(self, parent: "Bucket") -> list[int]:
        """The shape in which this bucket's message broadcasts over its parent's table."""
        return [1 + (variable in self.scope) for variable in parent.scope]

    def where_present(self, variables: Sequence[int]) -> tuple[int | slice, ...]:
        return tuple(1 if variable in variables else slice(None) for variable in self.scope)


@dataclass(frozen=True)
class EliminationOrder:
    """Variable v stands for `nodes[v]`. It is the v-th to go, in `buckets[v]`.

    A node that is in every witness is set aside as `common`: it would double every table.
    """

    common: Nodes
    nodes: Nodes
    buckets: list[Bucket]

    @property
    def roots(self) -> list[Bucket]:
        return [bucket for bucket in self.buckets if len(bucket.scope) == 1]


def plan_elimination(core: Witnesses) -> EliminationOrder:
    """A plan for a core of minimal witnesses, unless it is too wide. This reads no clock."""
    if np.diff(core.starts).max() > WIDTH_LIMIT + 1:
        raise Declined(_TOO_WIDE)
    if len(core.starts) == 2:
        raise Declined("one witness leaves nothing to eliminate")
    common, rest = core.without_common()
    nodes, members = np.unique(rest.rows, return_inverse=True)
    witnesses = replace(rest, rows=members).lists()
    edges = sorted({edge for witness in witnesses for edge in combinations(sorted(witness), 2)})
    order = _order(len(nodes), edges)
    if order is None:
        raise Declined(_TOO_WIDE)
    position = np.argsort(order)
    buckets = [Bucket([variable]) for variable in range(len(nodes))]
    for witness in replace(rest, rows=position[members]).lists():
        buckets[min(witness)].witnesses.append(witness)
    for bucket in buckets:
        messages = (child.scope[1:] for child in bucket.children)
        bucket.scope = sorted(set(bucket.scope).union(*bucket.witnesses, *messages))
        if len(bucket.scope) > WIDTH_LIMIT + 1:
            raise Declined(_TOO_WIDE)
        if len(bucket.scope) > 1:
            buckets[bucket.scope[1]].children.append(bucket)
    if sum(2 ** len(bucket.scope) for bucket in buckets) > _CELL_LIMIT:
        raise Declined(_TOO_WIDE)
    return EliminationOrder(common, nodes[order], buckets)


def _order(variables: int, edges: Edges) -> list[int] | None:
    if len(edges) > WIDTH_LIMIT * variables:  # A graph of width w has at most w edges per vertex.
        return None
    if goatd is None or variables > _GRAPH_LIMIT:
        return _least_degree_first(variables, edges, WIDTH_LIMIT)
    # goatd goes on to the end however wide the graph is, so a hopeless one is kept from it.
    is_large = variables > _GRAPH_LIMIT // 10
    if is_large and _least_degree_first(variables, edges, 3 * WIDTH_LIMIT) is None:
        return None
    graph = goatd.Graph(variables, edges)
    best = goatd.decompose(graph, order="minfill")
    if int(2 ** min(best.bag_mass, 64)) in _WORTH_REFINING and variables <= _GRAPH_LIMIT // 4:
        best = min(best, goatd.decompose(graph), key=lambda tree: tree.bag_mass)
    if best.treewidth > WIDTH_LIMIT:
        return None
    return list(dict.fromkeys(_from_the_root(best.bags, best.edges)))[::-1]


def _from_the_root(bags: list[list[int]], edges: Edges) -> Iterator[int]:
    neighbours = _neighbours(len(bags), edges)
    unseen = set(range(len(bags)))
    for root in sorted(unseen, key=lambda bag: -len(bags[bag])):
        pending = [root] if root in unseen else []
        while pending:
            unseen.discard(bag := pending.pop())
            yield from bags[bag]
            pending += sorted(neighbours[bag] & unseen)


def _least_degree_first(variables: int, edges: Edges, width: int) -> list[int] | None:
    neighbours = _neighbours(variables, edges)
    queue = sorted((len(around), variable) for variable, around in enumerate(neighbours))
    order: dict[int, None] = {}
    while queue:
        degree, variable = heapq.heappop(queue)
        if variable in order or degree != len(around := neighbours[variable]):
            continue
        if degree > width:
            return None
        order[variable] = None
        for other in around:
            neighbours[other] |= around
            neighbours[other] -= {other, variable}
            heapq.heappush(queue, (len(neighbours[other]), other))
    return list(order)


def _neighbours(vertices: int, edges: Edges) -> list[set[int]]:
    neighbours: list[set[int]] = [set() for _ in range(vertices)]
    for one, other in edges:
        neighbours[one].add(other)
        neighbours[other].add(one)
    return neighbours
