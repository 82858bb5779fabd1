"""Between a formula's monotone nodes and their lists of witnesses."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Nodes, Rows
from asp_explain.formulas.formula import AND, OR, ROW, Formula, FormulaBuilder, Groups
from asp_explain.formulas.ragged import gather, owners_of, starts_of
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.runtime.kernels import Kernel

_BATCH = 2**16  # Entries that stay in the processor's cache.
_ALONE = 2**9  # A formula this large may have a hard core, so it is a unit of work by itself.


@dataclass(frozen=True)
class Extent:
    """For each node, its witnesses and their rows in all; infinite if it has no such list."""

    witnesses: Floats
    entries: Floats
    limit: int  # Past this many entries, listing is a blow-up.

    @classmethod
    def of(cls, formula: Formula) -> Self:
        witnesses, entries = np.full((2, len(formula)), np.inf)
        run = _measure.sized(len(formula) + 3 * len(formula.inputs))
        with np.errstate(all="ignore"):
            run(formula.kinds, formula.starts, formula.inputs, witnesses, entries)
        return cls(witnesses, entries, max(5_000_000, 4 * len(formula.inputs)))

    def listable(self, nodes: Nodes | int) -> Bools:
        return np.asarray(self.entries[nodes] + self.witnesses[nodes] <= self.limit)

    def batches(self, nodes: Nodes, terms: bool = False) -> list[Ints]:
        """Positions in `nodes`, in batches of like size, the small ones first.

        Large `terms` of sums share batches: the chain of ORs in a MAX is flattened in as many steps
        as it is long, whether one term at a time or all at once.
        """
        size_class = np.ceil(np.log2(self.entries[nodes] + 1) / 2).astype(np.int8)
        batches: list[Ints] = []
        for power in np.flatnonzero(np.bincount(size_class)).tolist():
            members = np.flatnonzero(size_class == power)
            step = 1 if 4**power > _ALONE and not terms else max(1, _BATCH // 4**power)
            batches += [members[start : start + step] for start in range(0, len(members), step)]
        return batches


@Kernel
def _measure(kinds: Ints, starts: Ints, inputs: Nodes, witnesses: Floats, entries: Floats) -> None:
    for node in range(len(kinds)):
        kind = kinds[node]
        if kind in (ROW, AND, OR):
            ways = 0.0 if kind == OR else 1.0
            rows = 1.0 if kind == ROW else 0.0
            for child in inputs[starts[node] : starts[node + 1]]:
                if kind == OR:
                    ways, rows = ways + witnesses[child], rows + entries[child]
                else:
                    rows = rows * witnesses[child] + ways * entries[child]
                    ways *= witnesses[child]
            if rows < np.inf:
                witnesses[node], entries[node] = ways, rows


def flatten(formula: Formula, roots: Nodes) -> Witnesses:
    """The witnesses of listable nodes: open ANDs, and branch on one OR a witness, until done."""
    owner, nodes = np.arange(len(roots)), np.asarray(roots)
    starts: Ints = np.arange(len(roots) + 1)
    done: list[tuple[Ints, Ints, Rows]] = [(owner[:0], owner[:0], owner[:0])]
    while len(owner):
        while (opened := formula.kinds[nodes] == AND).any():
            sizes = np.where(opened, formula.starts[nodes + 1] - formula.starts[nodes], 1)
            children = formula.inputs[gather(formula.starts, nodes[opened])[1]]
            starts, nodes = starts_of(sizes)[starts], np.repeat(nodes, sizes)
            nodes[np.repeat(opened, sizes)] = children
        choices = np.flatnonzero(formula.kinds[nodes] == OR)
        branching, first = np.unique(owners_of(starts)[choices], return_index=True)
        finished = np.delete(np.arange(len(owner)), branching)
        rows = formula.rows[nodes[gather(starts, finished)[1]]]
        done.append((owner[finished], np.diff(starts)[finished], rows))

        # Copy each unfinished witness once for every input of its first OR.
        spans, edges = gather(formula.starts, nodes[choices[first]])
        copies = np.repeat(branching, np.diff(spans))
        slots = np.repeat(choices[first] - starts[branching], np.diff(spans))
        starts, entries = gather(starts, copies)
        owner, nodes = owner[copies], nodes[entries]
        nodes[starts[:-1] + slots] = formula.inputs[edges]
    owner, sizes, rows = map(np.concatenate, zip(*done, strict=True))
    starts, entries = gather(starts_of(sizes), np.argsort(owner, kind="stable"))
    return Witnesses(starts_of(np.bincount(owner, minlength=len(roots))), starts, rows[entries])


def to_formula(witnesses: Witnesses) -> tuple[Formula, Nodes]:
    """A formula with one root for each list of witnesses."""
    builder = FormulaBuilder()
    rows, members = np.unique(witnesses.rows, return_inverse=True)
    by_witness = Groups(owners_of(witnesses.starts), len(witnesses.starts) - 1)
    complete = builder.grouped(AND, by_witness, builder.rows(rows)[members])
    roots = builder.grouped(OR, Groups(owners_of(witnesses.spans), len(witnesses)), complete)
    return builder.build(), roots
