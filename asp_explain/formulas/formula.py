"""The one representation of lineage: a graph whose leaves say that a row is present.

Every node has a value on each subset of the rows; Boolean nodes have 0 or 1. A node's inputs come
before it, except in recursion, where the least fixpoint is meant.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NewType, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asp_explain.arrays import Array, Bools, Floats, Ints, Nodes, Numbers, Rows
from asp_explain.formulas.ragged import distinct, gather, owners_of, starts_of

Kind = NewType("Kind", int)
Kinds = NDArray[np.int8]

# Plain integers and no enumeration, as compiled loops and arrays hold them. Boolean nodes:
ROW = Kind(0)  # A leaf: whether its row is present.
AND = Kind(1)
OR = Kind(2)
NOT = Kind(3)
ABOVE = Kind(4)  # Whether the first input exceeds the second.
# Numeric nodes:
SUM = Kind(5)  # Of the inputs times their weights.
FIRST = Kind(6)  # The weight of the first true input, else 0. Each input implies the next.
TIMES = Kind(7)
DIVIDE = Kind(8)  # This and the two below give 0 where they are undefined.
POWER = Kind(9)
LOGARITHM = Kind(10)  # To the base 2 or 10 if that is its weight, else to the base e.
FLOOR = Kind(11)
ROUND = Kind(12)  # The whole number nearest to a float's exact value times the second input.
# The weight of the k-th true input after the first, or 0 if there is none. The weights are sorted,
# and k, counted from 0, is the whole part of the first input.
NTH = Kind(13)

FALSE, TRUE = 0, 1  # Nodes of every formula. As numbers they are 0 and 1.


@dataclass(frozen=True)
class Formula:
    """Node n reads `inputs[starts[n]:starts[n + 1]]`. `rows[n]` is the row of a ROW node."""

    kinds: Kinds
    starts: Ints
    inputs: Nodes
    weights: Numbers
    rows: Rows

    def __len__(self) -> int:
        return len(self.kinds)

    def inputs_of(self, node: int) -> Nodes:
        return self.inputs[self.starts[node] : self.starts[node + 1]]

    def weights_of(self, node: int) -> Floats:
        return self.weights[self.starts[node] : self.starts[node + 1]]

    def is_boolean(self, nodes: Nodes | int | slice = slice(None)) -> Any:
        """For each of the nodes, whether it is true or false, and not a number."""
        return self.kinds[nodes] <= ABOVE

    @property
    def is_monotone(self) -> bool:
        """Whether there are only rows, ANDs and ORs."""
        return bool((self.kinds <= OR).all())

    @property
    def compares(self) -> bool:
        """Whether some node compares numbers."""
        return ABOVE in self.kinds

    @property
    def is_rational(self) -> bool:
        """Whether fractions can hold every node's value."""
        return not np.isin(self.kinds, (POWER, LOGARITHM)).any()

    @cached_property
    def leaves(self) -> Nodes:
        """The ROW nodes, sorted by row."""
        nodes = np.flatnonzero(self.kinds == ROW)
        return nodes[np.argsort(self.rows[nodes], kind="stable")]

    @cached_property
    def recursive(self) -> Bools:
        """Whether each node lies between some node and an input that comes after it."""
        readers = owners_of(self.starts)
        forward = self.inputs >= readers
        if not forward.any():
            return np.zeros(len(self), dtype=bool)
        reach = np.full(len(self), -1)
        np.maximum.at(reach, readers[forward], self.inputs[forward])
        return np.maximum.accumulate(reach) >= np.arange(len(self))

    def fans(self) -> tuple[Ints, Nodes, Ints]:
        """The edges by the node that they leave: list starts, readers, and places in `inputs`."""
        edges = np.argsort(self.inputs, kind="stable")
        starts = starts_of(np.bincount(self.inputs, minlength=len(self)))
        return starts, owners_of(self.starts)[edges], edges

    def below(self, roots: ArrayLike, through: Array | None = None) -> Nodes:
        """The sorted nodes that the roots reach, by way of the nodes marked in `through`."""
        seen = np.zeros(len(self), dtype=bool)
        frontier: Nodes = np.asarray(roots, dtype=np.int64)
        found = [frontier[:0]]
        while len(frontier):
            frontier = frontier if through is None else frontier[through[frontier]]
            frontier = distinct(frontier, nearly_sorted=True)
            seen[frontier] = True
            found.append(frontier)
            frontier = self.inputs[gather(self.starts, frontier)[1]]
            frontier = frontier[~seen[frontier]]
        return np.sort(np.concatenate(found), kind="stable")

    def part(self, roots: Nodes) -> tuple[Self, Nodes]:
        """What some roots depend on, and their numbers in it."""
        nodes = self.below(np.append([FALSE, TRUE], roots))
        return (self, roots) if len(nodes) == len(self) else self.renumbered(nodes, roots)

    def cone(self, root: int) -> "Cone":
        part, [place] = self.part(np.array([root]))
        return Cone(part, int(place))

    def renumbered(self, nodes: Nodes, roots: Nodes) -> tuple[Self, Nodes]:
        """These nodes, which include their inputs, in this order; and the roots among them."""
        place = np.empty(len(self), dtype=np.int64)
        place[nodes] = np.arange(len(nodes))
        starts, edges = gather(self.starts, nodes)
        inputs, weights = place[self.inputs[edges]], self.weights[edges]
        formula = type(self)(self.kinds[nodes], starts, inputs, weights, self.rows[nodes])
        return formula, place[roots]


class Cone(NamedTuple):
    """A root, in a formula that has only what the root depends on."""

    formula: Formula
    root: int

    @property
    def rows(self) -> Rows:
        """Sorted, as the leaves are."""
        return self.formula.rows[self.formula.leaves]

    @property
    def is_boolean(self) -> bool:
        return bool(self.formula.is_boolean(self.root))


class FormulaBuilder:
    """Makes nodes an array at a time, and folds constants away. It can extend a `base` formula."""

    def __init__(self, base: Formula | None = None) -> None:
        self._layers: dict[int, Formula] = {}
        self._size = 0
        if base is None:
            self.add(OR, np.zeros((1, 0), dtype=np.int64))
            self.add(AND, np.zeros((1, 0), dtype=np.int64))
        else:
            self._append(base)

    def __len__(self) -> int:
        return self._size

    def build(self) -> Formula:
        layers = self._layers.values()
        return Formula(
            np.concatenate([layer.kinds for layer in layers]),
            starts_of(np.concatenate([np.diff(layer.starts) for layer in layers])),
            np.concatenate([layer.inputs for layer in layers]),
            np.concatenate([layer.weights for layer in layers]),
            np.concatenate([layer.rows for layer in layers]),
        )

    def rows(self, ids: Rows) -> Nodes:
        """A leaf for each row. Ask once per row."""
        nothing = np.zeros(0, dtype=np.int64)
        starts = np.zeros(len(ids) + 1, dtype=np.int64)
        return self._append(Formula(np.full(len(ids), ROW, np.int8), starts, nothing, nothing, ids))

    def add(self, kind: Kind, inputs: Nodes, weights: ArrayLike = 1.0) -> Nodes:
        """One node per line of `inputs`."""
        count, fan_in = inputs.shape
        weights = np.broadcast_to(weights, inputs.shape).ravel()
        return self._append(_layer(kind, fan_in * np.arange(count + 1), inputs.ravel(), weights))

    def grouped(
        self, kind: Kind, groups: "Groups", inputs: Nodes, weights: ArrayLike = 1.0
    ) -> Nodes:
        """One node per group, which reads the inputs of that group."""
        return self._append(_grouped_layer(kind, groups, inputs, weights))

    def all_of(self, *columns: ArrayLike) -> Nodes:
        """Line by line, the AND of some columns of nodes."""
        return self._fold(AND, columns, neutral=TRUE)

    def any_of(self, *columns: ArrayLike) -> Nodes:
        return self._fold(OR, columns, neutral=FALSE)

    def negation(self, nodes: Nodes) -> Nodes:
        negated, open_ = 1 - nodes, nodes > TRUE
        negated[open_] = self.add(NOT, nodes[open_, None])
        return negated

    def some_in(self, groups: "Groups", inputs: Nodes) -> Nodes:
        """Group by group, the OR of the inputs. A TRUE among others stays: they are witnesses."""
        groups, inputs = groups[inputs != FALSE], inputs[inputs != FALSE]
        nodes = np.full(groups.count, FALSE)
        np.maximum.at(nodes, groups.of, inputs)
        open_ = (groups.sizes > 1) & (nodes != TRUE)
        kept = open_[groups.of]
        renumbered = Groups((np.cumsum(open_) - 1)[groups.of[kept]], int(open_.sum()))
        nodes[open_] = self.grouped(OR, renumbered, inputs[kept])
        return nodes

    def reserve(self, count: int) -> Nodes:
        """OR nodes whose inputs `define` gives later, so that they may depend on themselves."""
        return self.add(OR, np.zeros((count, 0), dtype=np.int64))

    def define(self, reserved: Nodes, groups: "Groups", inputs: Nodes) -> None:
        if len(reserved):
            self._layers[int(reserved[0])] = _grouped_layer(OR, groups, inputs, 1.0)

    def _fold(self, kind: Kind, columns: tuple[ArrayLike, ...], neutral: int) -> Nodes:
        inputs = np.stack(np.broadcast_arrays(*columns), axis=1).astype(np.int64, copy=False)
        real = inputs > TRUE
        sizes, decided = real.sum(axis=1), (inputs == 1 - neutral).any(axis=1)
        nodes = np.where(decided, 1 - neutral, inputs.max(axis=1))
        open_ = (sizes > 1) & ~decided
        kept = inputs[real & open_[:, None]]
        nodes[open_] = self._append(_layer(kind, starts_of(sizes[open_]), kept, np.ones(len(kept))))
        return nodes

    def _append(self, layer: Formula) -> Nodes:
        if len(layer):
            self._layers[self._size] = layer
            self._size += len(layer)
        return np.arange(self._size - len(layer), self._size)


@dataclass(frozen=True)
class Groups:
    """Item i is in group `of[i]`, of `count` groups. A group may be empty."""

    of: Ints
    count: int

    def __getitem__(self, items: Array) -> Self:
        return type(self)(self.of[items], self.count)

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.of, minlength=self.count)


def _layer(kind: Kind, starts: Ints, inputs: Nodes, weights: Numbers) -> Formula:
    count = len(starts) - 1
    kinds, rows = np.full(count, kind, dtype=np.int8), np.full(count, -1)
    return Formula(kinds, starts, inputs.astype(np.int64), weights.astype(float), rows)


def _grouped_layer(kind: Kind, groups: Groups, inputs: Nodes, weights: ArrayLike) -> Formula:
    order = np.argsort(groups.of, kind="stable")
    weights = np.broadcast_to(weights, inputs.shape)
    return _layer(kind, starts_of(groups.sizes), inputs[order], weights[order])
