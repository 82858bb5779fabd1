"""The constrained columns as numbers: each value is its rank, with 0 for the commonest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Ints
from asp_explain.formulas.partitions import dense, totals
from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.relational.constraints.edits import NO_SOURCE, ColumnEdits, ColumnName
from asp_explain.relational.constraints.kinds import Dependency
from asp_explain.runtime.budget import Budget

NULL = -1

#: A version of the tables: the code of each cell, by column.
Codes = Mapping[ColumnName, Ints]


@dataclass(frozen=True)
class CodedColumn:
    codes: Ints  # By row.
    counts: Ints  # By code: how many rows have the value,
    first_rows: Ints  # and the first of them.

    @classmethod
    def read(cls, catalog: Catalog, name: ColumnName, budget: Budget) -> Self:
        relation, column = catalog.load(name.table, budget, ()).sql, quote(name.column)
        first_row = f"if({column} IS NULL, {NULL}, min({ROW}) OVER (PARTITION BY {column}))"
        select = f"SELECT {first_row} AS first FROM {relation} ORDER BY {ROW}"
        first = np.asarray(catalog.run(select, budget).fetchnumpy()["first"], dtype=np.int64)
        counts = np.bincount(first[first != NULL], minlength=len(first))
        first_rows = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        code_of_first = np.full(len(first) + 1, NULL)  # The last entry is that of NULL.
        code_of_first[first_rows] = np.arange(len(first_rows))
        return cls(code_of_first[first], counts[first_rows], first_rows)

    @property
    def options(self) -> int:
        """How many ways there are to give one cell one of the values."""
        return len(self.codes) * len(self.counts)

    def edits(self, codes: Ints) -> ColumnEdits:
        """What turns the column into these codes."""
        rows = np.flatnonzero(codes != self.codes)
        return ColumnEdits(rows, np.append(self.first_rows, NO_SOURCE)[codes[rows]])


def left_of(dependency: Dependency) -> list[ColumnName]:
    return [ColumnName(dependency.table.name, column) for column in dependency.left]


def right_of(dependency: Dependency) -> ColumnName:
    return ColumnName(dependency.table.name, dependency.right)


def groups_by(keys: Sequence[Ints], rows: int) -> Ints:
    """For each row, a number shared by the rows that agree on the keys. NULL agrees with none."""
    alone = np.zeros(rows, dtype=bool)
    for key in keys:
        alone |= key < 0
    return dense(np.where(alone, np.arange(rows) + 1, 0), *keys)


def groups_of(dependency: Dependency, codes: Codes) -> Ints:
    rows = len(codes[right_of(dependency)])
    return groups_by([codes[name] for name in left_of(dependency)], rows)


def contested(dependency: Dependency, codes: Codes) -> Bools:
    """For each row, whether it is in a violation of the dependency."""
    group, value = groups_of(dependency, codes), codes[right_of(dependency)]
    filled = value >= 0
    return filled & (totals(dense(group, value), filled) < totals(group, filled))
