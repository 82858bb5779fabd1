"""Find the read-once parts of many formulas at once.

Variables that always occur together merge into an AND, and interchangeable ones into an OR.
Repeating the two reduces a read-once formula, as most key joins give, to a single variable. What
is left of any other formula is its core. Sets are compared by 64-bit hashes, so among a million
variables the odds of a false merge are below one in ten million.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asp_explain.arrays import Array, Bools, Ints, Nodes, Rows
from asp_explain.circuits.gates import AND, OR, Gates
from asp_explain.formulas.hashing import mix
from asp_explain.formulas.ragged import (
    distinct,
    firsts_of,
    gather,
    numbered,
    owners_of,
    starts_of,
    sums,
)
from asp_explain.formulas.witnesses import Witnesses

_ROUNDS = 64  # Deeper nesting stays in the core, where it has a small width.


@dataclass(frozen=True)
class GateLayer:
    """Gates of one kind, made in one round: gate g is node `first + g`."""

    kind: int
    first: int
    starts: Ints
    inputs: Nodes

    @property
    def nodes(self) -> slice:
        return slice(self.first, self.first + len(self.starts) - 1)


@dataclass(frozen=True)
class MonotoneCircuit:
    """Variable v stands for `rows[v]`. As rows get likelier, the value nears the `ceiling`'s."""

    gates: Gates
    rows: Rows
    ceiling: Gates
    degree: int  # The most variables that interact.


@dataclass(frozen=True)
class Factored:
    """A forest of gates over one leaf per formula and row, and the formulas over its trees.

    Leaves are sorted by formula, then row. A formula that is always true has no witness in
    `core`, like one that is never true: no row matters to either.
    """

    formulas: Ints
    rows: Rows
    levels: tuple[GateLayer, ...]
    core: Witnesses

    @property
    def nodes(self) -> int:
        return self.levels[-1].nodes.stop if self.levels else len(self.rows)

    @cached_property
    def read_once(self) -> Bools:
        """Whether each formula is a single tree, or a constant."""
        return self.core.sizes <= 1

    @cached_property
    def tops(self) -> tuple[Ints, Nodes]:
        """The formulas that are a single tree, and the roots of their trees."""
        formulas = np.flatnonzero(self.core.sizes == 1)
        return formulas, self.core.rows[self.core.starts[self.core.spans[formulas]]]

    def trees(self) -> MonotoneCircuit:
        """The circuit of the read-once formulas, with a root for each."""
        gates = self.gates(self.tops[1])
        largest = np.bincount(self.formulas[self.read_once[self.formulas]]).max(initial=0)
        return MonotoneCircuit(gates, self.rows, gates.under(AND, self.rows[:0]), int(largest))

    def gates(self, roots: Nodes) -> Gates:
        sizes = [np.diff(level.starts) for level in self.levels]
        nothing = np.zeros(0, dtype=np.int64)
        return Gates(
            len(self.rows),
            np.repeat(np.array([one.kind for one in self.levels], np.int8), list(map(len, sizes))),
            starts_of(np.concatenate([nothing, *sizes])),
            np.concatenate([nothing, *(level.inputs for level in self.levels)]),
            roots,
            np.ones(len(roots), dtype=np.int64),
        )


def factor(witnesses: Witnesses) -> Factored:
    formula = owners_of(witnesses.spans)
    witness = owners_of(witnesses.starts)
    width = int(witnesses.rows.max(initial=0)) + 1
    leaves, leaf = numbered(formula[witness] * width + witnesses.rows)
    entries = distinct(witness * len(leaves) + leaf, nearly_sorted=True)
    witness, leaf = np.divmod(entries, max(len(leaves), 1))
    starts = starts_of(np.bincount(witness, minlength=len(formula)))

    rest = _Rest(formula, starts, leaf, np.arange(len(leaves)))
    is_first = _first_equal(rest.hashes()) == np.arange(len(formula))
    is_certain = np.isin(formula, formula[np.diff(starts) == 0])
    rest.keep_witnesses(np.flatnonzero(is_first & ~is_certain))
    levels = tuple(rest.merge_all())

    spans = starts_of(np.bincount(rest.formula, minlength=len(witnesses)))
    core = Witnesses(spans, rest.starts, rest.nodes[rest.members])
    return Factored(leaves // width, leaves % width, levels, core)


def _first_equal(hashes: Array) -> Ints:
    """For each hash, the first position at which it occurs."""
    order = np.argsort(hashes)
    is_lead = firsts_of(hashes[order])
    first = np.empty_like(order)
    first[order] = np.minimum.reduceat(order, np.flatnonzero(is_lead))[np.cumsum(is_lead) - 1]
    return first


@dataclass
class _Rest:
    """Distinct witnesses over variables 0, 1, …, each of which stands for one of `nodes`."""

    formula: Ints
    starts: Ints
    members: Ints
    nodes: Nodes

    def merge_all(self) -> Iterator[GateLayer]:
        first, idle = len(self.nodes), 0
        for kind in (AND, OR) * _ROUNDS:
            level = self._merge(kind, first)
            idle = 0 if level else idle + 1
            if level:
                first = level.nodes.stop
                yield level
            formula_of_member = np.repeat(self.formula, np.diff(self.starts))
            all_are_single_variables = np.diff(formula_of_member).all()
            if idle == 2 or all_are_single_variables:
                return

    def hashes(self) -> Array:
        return sums(mix(self.members), self.starts) + mix(~self.formula)

    def keep_witnesses(self, kept: Array) -> None:
        self.starts, entries = gather(self.starts, kept)
        self.formula, self.members = self.formula[kept], self.members[entries]

    def _merge(self, kind: int, first: int) -> GateLayer | None:
        """Merge the variables that are in the same witnesses (AND) or beside the same ones (OR)."""
        contexts = np.repeat(self.hashes(), np.diff(self.starts))
        if kind == OR:
            contexts -= mix(self.members)
        signatures = np.zeros(len(self.nodes), dtype=np.uint64)
        np.add.at(signatures, self.members, mix(contexts))
        # A class lives on as its least variable, so that order and locality are kept.
        survivor = _first_equal(signatures)
        sizes = np.bincount(survivor, minlength=len(survivor))
        sizes[signatures == 0] = 0  # The leaves of constant formulas occur nowhere.
        survivors, merged = np.flatnonzero(sizes), np.flatnonzero(sizes > 1)
        if not len(merged):
            return None
        moved = np.flatnonzero(sizes[survivor] > 1)
        inputs = np.sort(survivor[moved] * first + self.nodes[moved], kind="stable") % first
        level = GateLayer(kind, first, starts_of(sizes[merged]), inputs)

        renamed = np.full(len(self.nodes), -1)
        renamed[survivors] = np.arange(len(survivors))
        self.nodes[merged] = first + np.arange(len(merged))
        self.nodes = self.nodes[survivors]
        self.members = renamed[self.members]
        gone = self.members < 0
        if kind == AND:
            self.starts, self.members = starts_of(sums(~gone, self.starts)), self.members[~gone]
        else:
            self.keep_witnesses(np.flatnonzero(sums(gone, self.starts) == 0))
        return level
