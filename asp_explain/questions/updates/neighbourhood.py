"""The part of a cluster that clingo sees: rows near a violation, and likely values for their cells.

Each cell may also take `OTHER`, which stands for all the values that are not listed for it and
is given the benefit of the doubt. So no repair costs less than the program's optimum.

In all but small tables, only values that a dependency speaks for are listed. Moving a row into
some unrelated group can save a change, but is hardly ever the correction that a user wants.
"""

from collections import defaultdict
from itertools import product
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Ints
from asp_explain.asp.solver import AnswerSet
from asp_explain.asp.terms import LARGEST_INTEGER
from asp_explain.formulas.partitions import dense, totals
from asp_explain.questions.updates.clusters import Cluster
from asp_explain.questions.updates.columns import (
    NULL,
    Codes,
    contested,
    groups_of,
    right_of,
)
from asp_explain.questions.updates.other_violations import Cell, OtherViolations
from asp_explain.relational.constraints.conflicts import PROTECTED
from asp_explain.relational.constraints.edits import ColumnName
from asp_explain.runtime.budget import Budget

OTHER = -2

_VALUES_A_GROUP = 3  # That are listed for a cell from each of its groups.
_FEW_OPTIONS = 2_000  # Up to this many, every cell may take any value.
_MOST_RARITY = LARGEST_INTEGER // 4


class UpdateScope:
    """`merge` lets equal rows change together, which loses no optimum but hides its variants."""

    def __init__(self, cluster: Cluster, merge: bool, budget: Budget) -> None:
        self._cluster, self._merge, self._budget = cluster, merge, budget
        self.numbers = {name: number for number, name in enumerate(cluster.columns)}
        tables = dict.fromkeys(name.table for name in cluster.columns)
        self._inside = {
            table: np.zeros(len(cluster.weights[table]), dtype=bool) for table in tables
        }
        self._demanded: dict[str, Ints] = {}  # The rows whose change the knowledge may ask for.
        self._values: dict[Cell, set[int]] = defaultdict(set)
        self._representatives: dict[str, Ints] = {}  # As in the latest `facts`.
        self._others = OtherViolations(cluster)
        self._hints: list[Codes] = [cluster.codes]  # The versions whose groups suggest values.
        self._in_conflict = {name: self._contested_in(name) for name in cluster.columns}
        for name in cluster.required:
            self.include(name.table, cluster.columns[name].codes == NULL)
        self.admit_violations(cluster.codes)

    def hint(self, codes: Codes) -> None:
        """Make sure that the program can give this version."""
        self._hints.append(codes)
        for name, column in self._cluster.columns.items():
            changed = codes[name] != column.codes
            self.include(name.table, changed)
            for row in np.flatnonzero(changed & (codes[name] != NULL)).tolist():
                self._values[name, row].add(int(codes[name][row]))

    def include(self, table: str, rows: Bools) -> None:
        """Take in some rows, and those that share a group with them."""
        self._inside[table] |= rows
        for dependency in self._cluster.dependencies:
            if dependency.table.name == table and rows.any():
                group = groups_of(dependency, self._cluster.codes)
                self._inside[table] |= totals(group, rows) > 0

    def include_everything(self) -> None:
        for inside in self._inside.values():
            inside[:] = True

    def admit_violations(self, codes: Codes) -> bool:
        """Take in what a version violates in the whole tables. False if that is nothing."""
        found = {table: np.zeros_like(inside) for table, inside in self._inside.items()}
        for dependency in self._cluster.dependencies:
            found[dependency.table.name] |= contested(dependency, codes)
        for name, row in self._others.learn(codes, self._budget):
            found[name.table][row] = True
        for table, rows in found.items():
            self.include(table, rows)
        return any(rows.any() for rows in found.values())

    def knowledge_text(self) -> str:
        """The user's knowledge about these rows, after taking in those whose change it demands."""
        if not (knowledge := self._cluster.knowledge):
            return ""
        while True:
            rows = {table: np.flatnonzero(inside) for table, inside in self._inside.items()}
            self._demanded, before = knowledge.demanded(rows, self._budget), self.cells
            for table, inside in self._inside.items():
                is_demanded = np.isin(np.arange(len(inside)), self._demanded.get(table, ()))
                self.include(table, is_demanded & ~inside)
            if self.cells == before:
                return knowledge.text(rows, self._cluster.scale, self._budget)

    def facts(self, every_value: bool = False) -> dict[str, list[tuple[Any, ...]]]:
        """The arguments of each predicate that `updates.lp.j2` reads."""
        cluster, facts = self._cluster, defaultdict[str, list[tuple[Any, ...]]](list)
        self._representatives = {table: self._represent(table) for table in self._inside}
        every_value = every_value or self._size_with_every_value <= _FEW_OPTIONS
        for name, column in cluster.columns.items():
            representative, number = self._representatives[name.table], self.numbers[name]
            rows = np.unique(representative[self._inside[name.table]])
            for row, code in zip(rows.tolist(), column.codes[rows].tolist(), strict=True):
                if code != NULL:
                    facts["given"].append((row, number, code))
                elif name in cluster.required:
                    facts["missing"].append((row, number))
            self._add_options(facts, name, rows, every_value)
        return {**facts, **self._others.facts(self.numbers)}

    @property
    def cells(self) -> int:
        return sum(int(self._inside[name.table].sum()) for name in self._cluster.columns)

    @property
    def _size_with_every_value(self) -> int:
        columns = self._cluster.columns
        return sum(
            int(self._inside[name.table].sum()) * len(columns[name].counts)
            for name in self._cluster.updatable
        )

    def version(self, model: AnswerSet) -> Codes:
        """The tables after a model of the latest `facts`."""
        names, taken = list(self.numbers), defaultdict(list)
        for row, number, code in model.arguments("takes"):
            taken[names[number]].append((row, code))
        codes = dict(self._cluster.codes)
        for name, pairs in taken.items():
            rows, new = np.array(pairs).T
            codes[name] = codes[name].copy()
            codes[name][rows] = new
            codes[name] = codes[name][self._representatives[name.table]]
        return codes

    def _add_options(
        self, facts: dict[str, list[tuple[Any, ...]]], name: ColumnName, rows: Ints, every: bool
    ) -> None:
        cluster, column, number = self._cluster, self._cluster.columns[name], self.numbers[name]
        representative, weights = self._representatives[name.table], cluster.weights[name.table]
        sizes, costs = np.bincount(representative), np.bincount(representative, weights)
        is_gap = column.codes == NULL
        may_fill = np.isin(rows, self._demanded.get(name.table, ())) | (name in cluster.required)
        may_change = ~is_gap[rows] | may_fill
        rows = rows[may_change & (weights[rows] != PROTECTED)]
        updatable = cluster.updatable
        commonest = max(int(one.counts.max(initial=0)) for one in cluster.columns.values())
        for row, values in zip(rows.tolist(), self._candidates(name, rows, every), strict=True):
            listed = values | {int(column.codes[row])}
            counts = {code: column.counts[code] for code in sorted(values - {column.codes[row]})}
            if name in updatable and len(listed - {NULL}) < len(column.counts):
                counts[OTHER] = 0
            may_blank = name not in cluster.required and not is_gap[row]
            if may_blank and (name, row) in self._others.cells:
                # NULL is the remedy for other constraints, unless a dependency has a value.
                counts[NULL] = 0 if self._in_conflict[name][row] else commonest + 1
            for code, rows_with_it in counts.items():
                rarity = int(sizes[row] * (commonest + 1 - rows_with_it))
                facts["option"].append((row, number, code, min(rarity, _MOST_RARITY)))
            if counts:
                facts["weight"].append((row, number, int(costs[row])))

    def _candidates(self, name: ColumnName, rows: Ints, every: bool) -> list[set[int]]:
        """For each row, the commonest values of the rows that a dependency compares it with."""
        if name not in self._cluster.updatable:
            return [set() for _ in rows]
        if every:
            return [set(range(len(self._cluster.columns[name].counts))) for _ in rows]
        found = [set(self._values.get((name, row), ())) for row in rows.tolist()]
        for codes, dependency in product(self._hints, self._cluster.dependencies):
            if right_of(dependency) == name:
                group = groups_of(dependency, codes)
                commonest = _commonest_by_group(group, codes[name], group[rows])
                for values, number in zip(found, group[rows].tolist(), strict=True):
                    values.update(commonest[number])
        return found

    def _represent(self, table: str) -> Ints:
        """For each row, the first of those that change together with it."""
        inside = self._inside[table]
        rows = np.arange(len(inside))
        if not self._merge:
            return rows
        apart = ~inside
        apart[[row for name, row in self._others.cells if name.table == table]] = True
        keys = [codes for name, codes in self._cluster.codes.items() if name.table == table]
        protected = self._cluster.weights[table] == PROTECTED
        label = dense(np.where(apart, rows, -1), protected.astype(np.int64), *keys)
        return np.unique(label, return_index=True)[1][label]

    def _contested_in(self, name: ColumnName) -> Bools:
        found = np.zeros_like(self._inside[name.table])
        for dependency in self._cluster.dependencies:
            if right_of(dependency) == name:
                found |= contested(dependency, self._cluster.codes)
        return found


def _commonest_by_group(group: Ints, codes: Ints, wanted: Ints) -> dict[int, list[int]]:
    chosen = (codes >= 0) & np.isin(group, wanted)
    group, codes = group[chosen], codes[chosen]
    _, first, sizes = np.unique(dense(group, codes), return_index=True, return_counts=True)
    found: dict[int, list[int]] = defaultdict(list)
    ranked = first[np.argsort(-sizes, kind="stable")]
    for number, code in zip(group[ranked].tolist(), codes[ranked].tolist(), strict=True):
        if len(found[number]) < _VALUES_A_GROUP:
            found[number].append(code)
    return found
