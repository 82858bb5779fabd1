"""Spell out an NTH as thresholds on counts, which is how a solver's sums can state it."""

from dataclasses import replace

import numpy as np

from asp_explain.formulas.formula import (
    ABOVE,
    FIRST,
    NTH,
    OR,
    SUM,
    TRUE,
    Formula,
    FormulaBuilder,
    Groups,
)
from asp_explain.formulas.ragged import owners_of, starts_of

_ENTRY_LIMIT = 300_000  # Rows times distinct values, in all.


def with_thresholds(formula: Formula) -> Formula:
    """Each reader of an NTH reads a new FIRST instead, unless those would be too large.

    The new nodes come last, so the result is no longer in the order of evaluation.
    """
    nodes = np.flatnonzero(formula.kinds == NTH).tolist()
    entries = (len(formula.inputs_of(one)) * len(set(formula.weights_of(one))) for one in nodes)
    if not nodes or sum(entries) > _ENTRY_LIMIT:
        return formula
    builder, read = FormulaBuilder(formula), np.arange(len(formula))
    for node in nodes:
        read[node] = _chain(builder, formula, node)
    extended = builder.build()
    inputs = np.append(read[formula.inputs], extended.inputs[len(formula.inputs) :])
    return replace(extended, inputs=inputs)


def _chain(builder: FormulaBuilder, formula: Formula, node: int) -> int:
    """The value is at least v unless more rows are below v than its place allows."""
    place, gates = formula.inputs_of(node)[0], formula.inputs_of(node)[1:]
    values, sizes = np.unique(formula.weights_of(node)[1:], return_index=True)
    values, sizes = values[::-1], sizes[:0:-1]  # From the top, and how many rows are below each.
    starts = starts_of(sizes)
    lists = Groups(owners_of(starts), len(sizes))
    below = gates[np.arange(starts[-1]) - starts[lists.of]]
    counts = builder.grouped(SUM, lists, below)
    too_many = builder.add(ABOVE, np.column_stack([counts, np.full_like(counts, place)]))
    misses = builder.all_of(too_many, builder.grouped(OR, lists, below))  # The place may be < 0.
    links = np.append(builder.negation(misses), TRUE)[: len(values)]
    return int(builder.add(FIRST, links[None], values)[0])
