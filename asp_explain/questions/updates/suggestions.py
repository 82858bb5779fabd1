"""The changes of an update repair, with what speaks for each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Ints
from asp_explain.formulas.partitions import dense, totals
from asp_explain.questions.updates.clusters import Cluster
from asp_explain.questions.updates.columns import NULL, Codes
from asp_explain.questions.updates.majority import equated
from asp_explain.relational.constraints.conflicts import PROTECTED
from asp_explain.relational.constraints.edits import NO_SOURCE, ColumnName
from asp_explain.relational.constraints.values import cell_values


@dataclass(frozen=True)
class Suggestion:
    """One change of value, in all the rows that get it."""

    table: str
    column: str
    old: Any
    new: Any
    rows: Ints
    source: int  # A row that has the new value, or `NO_SOURCE` for NULL.
    support: int  # How many other rows of their groups have the new value already.
    tie: bool  # Whether some other value has as much for it.


def suggestions(cluster: Cluster, version: Codes) -> Iterator[Suggestion]:
    for name, column in cluster.columns.items():
        edits = column.edits(version[name])
        if not len(edits.rows):
            continue
        pools = equated(cluster, name, version, np.arange(len(column.codes)))
        kept = column.codes == version[name]
        support, tie = np.bincount(pools, kept), _ties(cluster, name, pools, version[name])
        lines = defaultdict(list)
        keys = column.codes[edits.rows], edits.sources, tie[edits.rows]
        for row, *key in zip(edits.rows.tolist(), *(key.tolist() for key in keys), strict=True):
            lines[tuple(key)].append(row)
        olds = _values(cluster, name, [rows[0] for rows in lines.values()])
        news = _values(cluster, name, [max(source, 0) for _, source, _ in lines])
        for ((_, source, tied), rows), old, new in zip(lines.items(), olds, news, strict=True):
            agreeing = int(support[np.unique(pools[rows])].sum())
            value = None if source == NO_SOURCE else new
            yield Suggestion(*name, old, value, np.array(rows), source, agreeing, tied)


def _ties(cluster: Cluster, name: ColumnName, pools: Ints, new: Ints) -> Bools:
    """For each cell, whether a value that its pool loses weighed as much as the one it keeps."""
    old, weights = cluster.columns[name].codes, cluster.weights[name.table]
    kept = old == new
    is_forced = totals(pools, kept & (weights == PROTECTED)) > 0
    rivalled = ~kept & (totals(dense(pools, old), weights) == totals(pools, weights * kept))
    return np.asarray((totals(pools, rivalled & (old != NULL)) > 0) & ~is_forced & (new != NULL))


def _values(cluster: Cluster, name: ColumnName, rows: Sequence[int]) -> list[Any]:
    found = cell_values(cluster.others.catalog, name.table, rows, [name.column])
    return [value for (value,) in found]
