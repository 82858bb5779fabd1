"""Compile a core to a circuit by variable elimination.

The tables hold gates instead of numbers: a cell is the gate for "no witness among the eliminated
variables is complete". Cells that combine the same gates share one, and few differ, so the dense
tables are passed over once and every later evaluation runs on a far smaller circuit.
"""

import math
from dataclasses import dataclass

import numpy as np

from asp_explain.arrays import Array, Ints, Nodes
from asp_explain.circuits.expectation import degree
from asp_explain.circuits.gates import AND, CHOICE, NOT, OR, Gates
from asp_explain.formulas.decomposition import Bucket, EliminationOrder, plan_elimination
from asp_explain.formulas.ragged import starts_of
from asp_explain.formulas.read_once import MonotoneCircuit, factor
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

GATE_LIMIT = 12_000_000


@dataclass(frozen=True)
class _GateTable:
    """Each cell is a position in `nodes`, which are distinct."""

    cells: Ints
    nodes: Nodes


def compile_witnesses(witnesses: Witnesses, budget: Budget) -> MonotoneCircuit:
    """The circuit of one formula, over the rows of its minimal witnesses, unless it is too wide."""
    budget.check("compiling the lineage")
    factored = factor(witnesses.minimal())
    if factored.read_once[0]:
        return factored.trees()
    plan = plan_elimination(factored.core)
    forest = factored.gates(plan.common)
    gates = _compile_core(forest, plan, budget)
    return MonotoneCircuit(gates, factored.rows, forest.under(AND, plan.common), degree(gates))


def _compile_core(forest: Gates, plan: EliminationOrder, budget: Budget) -> Gates:
    """The forest, with the core's circuit on top of its trees."""
    circuit = _GateBuilder(forest)
    messages: dict[int, _GateTable] = {}
    for bucket, node in zip(plan.buckets, plan.nodes, strict=True):
        budget.check("compiling the lineage")
        tables = [circuit.constraint(bucket)] if bucket.witnesses else []
        for child in sorted(bucket.children, key=lambda child: len(child.scope)):
            message = messages.pop(child.scope[0])
            tables.append(_GateTable(message.cells.reshape(child.shape_in(bucket)), message.nodes))
        table = tables[0]
        for other in tables[1:]:
            table = circuit.both(table, other)
        messages[bucket.scope[0]] = circuit.eliminate(node, table)
    parts = np.array([[root.nodes[root.cells] for root in messages.values()]])
    some = circuit.add(NOT, circuit.add(AND, parts)[None])
    return circuit.rooted_at(circuit.add(AND, np.append(plan.common, some)[None]))


class _GateBuilder:
    def __init__(self, forest: Gates) -> None:
        self._variables, self._nodes = forest.variables, forest.nodes
        self._parts = [(forest.kinds, np.diff(forest.starts), forest.inputs)]
        [self._false], [self._true] = (self.add(k, np.zeros((1, 0), np.int64)) for k in (OR, AND))

    def add(self, kind: int, inputs: Nodes) -> Nodes:
        """One gate per line of `inputs`."""
        count, fan_in = inputs.shape
        self._parts.append((np.full(count, kind, np.int8), np.full(count, fan_in), inputs.ravel()))
        self._nodes += count
        if self._nodes - self._variables > GATE_LIMIT:
            raise Declined(f"the circuit outgrows the limit of {GATE_LIMIT:,} gates")
        return np.arange(self._nodes - count, self._nodes)

    def rooted_at(self, root: Array) -> Gates:
        kinds, sizes, inputs = map(np.concatenate, zip(*self._parts, strict=True))
        return Gates(self._variables, kinds, starts_of(sizes), inputs, root, np.ones(1, np.int64))

    def constraint(self, bucket: Bucket) -> _GateTable:
        involved = set().union(*bucket.witnesses)
        cells = np.ones([1 + (variable in involved) for variable in bucket.scope], dtype=np.int32)
        for witness in bucket.witnesses:
            cells[bucket.where_present(witness)] = 0
        return _GateTable(cells, np.array([self._false, self._true]))

    def both(self, one: _GateTable, other: _GateTable) -> _GateTable:
        cells, left, right = _pairs(one, other)
        nodes = np.where((left == self._true) | (right == self._false), right, left)
        new = np.minimum(left, right) > self._true
        nodes[new] = self.add(AND, np.column_stack([left[new], right[new]]))
        return _table(cells, nodes)

    def eliminate(self, test: int, table: _GateTable) -> _GateTable:
        absent, present = (_GateTable(half, table.nodes) for half in table.cells)
        cells, then, nodes = _pairs(present, absent)
        new = then != nodes
        tests = np.full(np.count_nonzero(new), test)
        nodes[new] = self.add(CHOICE, np.column_stack([tests, then[new], nodes[new]]))
        return _GateTable(cells, nodes)


def _pairs(one: _GateTable, other: _GateTable) -> tuple[Array, Array, Array]:
    """The distinct pairs of nodes that meet in some cell, and each cell's position among them."""
    sizes = len(one.nodes), len(other.nodes)
    keys = one.cells * np.int64(sizes[1]) + other.cells
    if math.prod(sizes) <= 8 * keys.size + 4096:
        seen = np.zeros(math.prod(sizes), dtype=np.int32)
        seen[keys] = 1
        pairs = np.flatnonzero(seen)
        seen[pairs] = np.arange(len(pairs))
        cells: Ints = seen[keys]
    else:
        pairs, cells = np.unique(keys, return_inverse=True)
    return cells, one.nodes[pairs // sizes[1]], other.nodes[pairs % sizes[1]]


def _table(cells: Ints, nodes: Nodes) -> _GateTable:
    nodes, positions = np.unique(nodes, return_inverse=True)
    return _GateTable(positions.astype(np.int32)[cells], nodes)
