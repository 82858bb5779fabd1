"""Cells that must be equal take their heaviest value (Bohannon, Fan, Flaster and Rastogi 2005)."""

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.formulas.partitions import connect, dense, totals
from asp_explain.questions.updates.clusters import Cluster
from asp_explain.questions.updates.columns import Codes, contested, groups_of, right_of
from asp_explain.relational.constraints.conflicts import PROTECTED
from asp_explain.relational.constraints.edits import ColumnName


def vote(cluster: Cluster) -> Codes | None:
    """A version that satisfies the dependencies, or None if protected cells disagree.

    A new value may move its row to another group. Cells that were once equated stay so, which
    makes this end.
    """
    codes = dict(cluster.codes)
    pools: dict[ColumnName, Ints] = {
        name: np.arange(len(codes[name])) for name in cluster.updatable
    }
    while any(contested(dependency, codes).any() for dependency in cluster.dependencies):
        for name in cluster.updatable:
            pools[name] = equated(cluster, name, codes, pools[name])
            original, weights = cluster.columns[name].codes, cluster.weights[name.table]
            codes[name] = _heaviest(pools[name], original, weights)
            if (codes[name] != original)[weights == PROTECTED].any():
                return None
    return codes


def least_cost(cluster: Cluster) -> int:
    """A lower bound: under any one dependency, all but one class of each group must change."""
    bounds = []
    for dependency in cluster.dependencies:
        group, codes = groups_of(dependency, cluster.codes), cluster.codes[right_of(dependency)]
        weights = np.where(codes >= 0, cluster.weights[dependency.table.name], 0)
        heaviest = np.zeros(len(group))
        np.maximum.at(heaviest, group, totals(dense(group, codes), weights))
        bounds.append(int(weights.sum() - heaviest.sum()))
    return max(bounds)


def equated(cluster: Cluster, name: ColumnName, codes: Codes, before: Ints) -> Ints:
    """For each row, a number shared by the cells of a column that must have the same value."""
    rows = len(before)
    filled = np.flatnonzero(codes[name] >= 0)
    cells, links = [np.arange(rows)], [before]
    for dependency in cluster.dependencies:
        if right_of(dependency) == name:
            links.append(rows * len(cells) + groups_of(dependency, codes)[filled])
            cells.append(filled)
    return connect(np.concatenate(cells), np.concatenate(links))[:rows]


def _heaviest(pools: Ints, codes: Ints, weights: Ints) -> Ints:
    """For each cell, its pool's protected value, else the heaviest, else the commonest."""
    classes = dense(pools, codes)
    protected, weight = totals(classes, weights == PROTECTED) > 0, totals(classes, weights)
    _, one_each = np.unique(classes, return_index=True)
    ranked = one_each[np.lexsort((codes[one_each], -weight[one_each], ~protected[one_each]))]
    numbers, first = np.unique(pools[ranked], return_index=True)
    winner = np.zeros(len(pools), dtype=np.int64)
    winner[numbers] = codes[ranked[first]]
    return winner[pools]
