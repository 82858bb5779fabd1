"""The one representation of lineage: a graph whose leaves say that a row is present.

Every node has a value on each subset of the rows; Boolean nodes have 0 or 1. A node's inputs come
before it, except in recursion, where the least fixpoint is meant.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from asp_explain.arrays import Array
from asp_explain.formulas.ragged import distinct, gather, owners_of, starts_of

ROW, AND, OR, NOT = range(4)
ABOVE = 4  # Whether the first input exceeds the second. The kinds after it are numbers.
SUM = 5  # Of the inputs times their weights.
LADDER = 6  # The weight of the first true input, else 0. Each input implies the next.
TIMES = 7
DIVIDE = 8  # This and the two below give 0 where they are undefined.
POWER = 9
LOGARITHM = 10
FLOOR = 11
ROUND = 12  # The whole number nearest to a float's exact value times the second input.

FALSE, TRUE = 0, 1  # Nodes of every formula. As numbers they are 0 and 1.


@dataclass(frozen=True)
class Formula:
    """Node n reads `inputs[starts[n]:starts[n + 1]]`. `rows[n]` is the row of a ROW node."""

    kinds: Array
    starts: Array
    inputs: Array
    weights: Array
    rows: Array

    def __len__(self) -> int:
        return len(self.kinds)

    def inputs_of(self, node: int) -> Array:
        return self.inputs[self.starts[node] : self.starts[node + 1]]

    def weights_of(self, node: int) -> Array:
        return self.weights[self.starts[node] : self.starts[node + 1]]

    @cached_property
    def leaves(self) -> Array:
        """The ROW nodes, sorted by row."""
        nodes = np.flatnonzero(self.kinds == ROW)
        return nodes[np.argsort(self.rows[nodes], kind="stable")]

    @cached_property
    def recursive(self) -> Array:
        """Whether each node lies between some node and an input that comes after it."""
        readers = owners_of(self.starts)
        forward = self.inputs >= readers
        reach = np.full(len(self), -1)
        np.maximum.at(reach, readers[forward], self.inputs[forward])
        return np.maximum.accumulate(reach) >= np.arange(len(self))

    def fans(self) -> tuple[Array, Array, Array]:
        """For each node as a list, by its `starts`: its readers, and its places in `inputs`."""
        edges = np.argsort(self.inputs, kind="stable")
        starts = starts_of(np.bincount(self.inputs, minlength=len(self)))
        return starts, owners_of(self.starts)[edges], edges

    def below(self, roots: ArrayLike, through: Array | None = None) -> Array:
        """The sorted nodes that the roots reach, by way of the nodes marked in `through`."""
        seen = np.zeros(len(self), dtype=bool)
        found, frontier = [np.zeros(0, dtype=np.int64)], np.asarray(roots, dtype=np.int64)
        while len(frontier):
            frontier = distinct(frontier if through is None else frontier[through[frontier]])
            seen[frontier] = True
            found.append(frontier)
            frontier = self.inputs[gather(self.starts, frontier)[1]]
            frontier = frontier[~seen[frontier]]
        return np.sort(np.concatenate(found))

    def part(self, roots: Array) -> tuple[Self, Array]:
        """What some roots depend on, and their numbers in it."""
        nodes = self.below(np.append([FALSE, TRUE], roots))
        return self.renumbered(nodes, roots, nodes.searchsorted)

    def cone(self, root: int) -> tuple[Self, int]:
        part, [place] = self.part(np.array([root]))
        return part, int(place)

    def renumbered(
        self, nodes: Array, roots: Array, place: Callable[[Array], Array]
    ) -> tuple[Self, Array]:
        """These nodes in this order, and the roots among them. `place` gives the new numbers."""
        starts, edges = gather(self.starts, nodes)
        inputs, weights = place(self.inputs[edges]), self.weights[edges]
        formula = type(self)(self.kinds[nodes], starts, inputs, weights, self.rows[nodes])
        return formula, place(roots)


class FormulaBuilder:
    """Makes nodes an array at a time, and folds constants away."""

    def __init__(self) -> None:
        self._layers: dict[int, Formula] = {}
        self._size = 0
        self.add(OR, np.zeros((1, 0), dtype=np.int64))
        self.add(AND, np.zeros((1, 0), dtype=np.int64))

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

    def rows(self, ids: Array) -> Array:
        """A leaf for each row. Ask once per row."""
        nothing = np.zeros(0, dtype=np.int64)
        starts = np.zeros(len(ids) + 1, dtype=np.int64)
        return self._append(Formula(np.full(len(ids), ROW, np.int8), starts, nothing, nothing, ids))

    def add(self, kind: int, inputs: Array, weights: ArrayLike = 1.0) -> Array:
        """One node per line of `inputs`."""
        count, fan_in = inputs.shape
        weights = np.broadcast_to(weights, inputs.shape).ravel()
        return self._append(_layer(kind, fan_in * np.arange(count + 1), inputs.ravel(), weights))

    def grouped(
        self, kind: int, groups: "Groups", inputs: Array, weights: ArrayLike = 1.0
    ) -> Array:
        """One node per group, which reads the inputs of that group."""
        return self._append(_grouped_layer(kind, groups, inputs, weights))

    def all_of(self, *columns: ArrayLike) -> Array:
        """Line by line, the AND of some columns of nodes."""
        return self._fold(AND, columns, neutral=TRUE)

    def any_of(self, *columns: ArrayLike) -> Array:
        return self._fold(OR, columns, neutral=FALSE)

    def negation(self, nodes: Array) -> Array:
        negated, open_ = 1 - nodes, nodes > TRUE
        negated[open_] = self.add(NOT, nodes[open_, None])
        return negated

    def some_in(self, groups: "Groups", inputs: Array) -> Array:
        """Group by group, the OR of the inputs. A TRUE among others stays: they are witnesses."""
        groups, inputs = groups[inputs != FALSE], inputs[inputs != FALSE]
        nodes = np.full(groups.count, FALSE)
        np.maximum.at(nodes, groups.of, inputs)
        open_ = (groups.sizes > 1) & (nodes != TRUE)
        kept = open_[groups.of]
        renumbered = Groups((np.cumsum(open_) - 1)[groups.of[kept]], int(open_.sum()))
        nodes[open_] = self.grouped(OR, renumbered, inputs[kept])
        return nodes

    def reserve(self, count: int) -> Array:
        """OR nodes whose inputs `define` gives later, so that they may depend on themselves."""
        return self.add(OR, np.zeros((count, 0), dtype=np.int64))

    def define(self, reserved: Array, groups: "Groups", inputs: Array) -> None:
        if len(reserved):
            self._layers[int(reserved[0])] = _grouped_layer(OR, groups, inputs, 1.0)

    def _fold(self, kind: int, columns: tuple[ArrayLike, ...], neutral: int) -> Array:
        inputs = np.stack(np.broadcast_arrays(*columns), axis=1).astype(np.int64, copy=False)
        real = inputs > TRUE
        sizes, decided = real.sum(axis=1), (inputs == 1 - neutral).any(axis=1)
        nodes = np.where(decided, 1 - neutral, inputs.max(axis=1))
        open_ = (sizes > 1) & ~decided
        kept = inputs[real & open_[:, None]]
        nodes[open_] = self._append(_layer(kind, starts_of(sizes[open_]), kept, np.ones(len(kept))))
        return nodes

    def _append(self, layer: Formula) -> Array:
        if len(layer):
            self._layers[self._size] = layer
            self._size += len(layer)
        return np.arange(self._size - len(layer), self._size)


@dataclass(frozen=True)
class Groups:
    """Item i is in group `of[i]`, of `count` groups. A group may be empty."""

    of: Array
    count: int

    def __getitem__(self, items: Array) -> Self:
        return type(self)(self.of[items], self.count)

    @property
    def sizes(self) -> Array:
        return np.bincount(self.of, minlength=self.count)


def _layer(kind: int, starts: Array, inputs: Array, weights: Array) -> Formula:
    count = len(starts) - 1
    kinds, rows = np.full(count, kind, dtype=np.int8), np.full(count, -1)
    return Formula(kinds, starts, inputs.astype(np.int64), weights.astype(float), rows)


def _grouped_layer(kind: int, groups: Groups, inputs: Array, weights: ArrayLike) -> Formula:
    order = np.argsort(groups.of, kind="stable")
    weights = np.broadcast_to(weights, inputs.shape)
    return _layer(kind, starts_of(groups.sizes), inputs[order], weights[order])
