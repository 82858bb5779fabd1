"""The violations of keys, checks, inclusions and denials that some version of a cluster had."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.questions.updates.clusters import Cluster
from asp_explain.questions.updates.columns import NULL, Codes
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.relational.constraints.edits import ColumnName, EditedTables
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.violations import (
    ground,
    null_under_not,
    require_safe_to_null,
)
from asp_explain.runtime.budget import Budget

Cell = tuple[ColumnName, int]


class OtherViolations:
    """A claim here stands while each of its cells has the value that it had in that version."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._parts: list[Conflicts] = []
        self._values: list[tuple[ColumnName, int, int]] = []  # Column, row and code of each entry.
        self._versions: list[Codes] = []  # For each entry, the version that it was found in.
        #: The cells of all the claims. NULL is an option for them.
        self.cells: set[Cell] = set()

    def learn(self, codes: Codes, budget: Budget) -> list[Cell]:
        """Remember what a version violates, and return the cells of that."""
        cluster, catalog = self._cluster, self._cluster.others.catalog
        if not cluster.has_others:
            return []
        players = Players.cells_of(catalog, map(catalog.table, cluster.others.columns))
        # The NULLs are left out at first, so that a needed key is found with all its offers.
        filled = {
            name: np.where(codes[name] == NULL, column.codes, codes[name])
            for name, column in cluster.columns.items()
        }
        tables = cluster.others.load(budget)
        nulled: list[Rows] = [np.zeros(0, dtype=np.int64)]
        for name, column in cluster.columns.items():
            if len(rows := np.flatnonzero((codes[name] == NULL) & (column.codes != NULL))):
                stored = catalog.load(name.table, budget, ())
                nulled.append(players.of(stored, rows, [name.column]).ravel())
        with catalog.scratch() as scratch:
            edits = {name: cluster.columns[name].edits(filled[name]) for name in cluster.updatable}
            copies = EditedTables(edits, catalog, scratch).copies(tables)
            conflicts = ground(cluster.others, players, budget, copies)
        broken = conflicts.broken_after(np.concatenate(nulled))
        require_safe_to_null(broken.player, cluster.others, players)
        for stated, table, own in cluster.others.null_sensitive:
            # Its claims lack that cell, so they would stand whatever value the cell is given.
            is_broken = cluster.others.stated.index(stated) in broken.constraint
            if is_broken and ColumnName(table, own) in cluster.updatable:
                raise null_under_not(table, own, stated.place)
        cells = [(ColumnName(table, own), row) for table, row, own in players.names(broken.player)]
        self._parts.append(broken)
        self._values += ((name, row, int(filled[name][row])) for name, row in cells)
        self._versions += [filled] * len(cells)
        self.cells.update(cells)
        return cells

    def facts(self, numbers: Mapping[ColumnName, int]) -> dict[str, list[tuple[Any, ...]]]:
        """As for a repair that deletes, where each entry is a player that goes with its value."""
        if not self._values:
            return {}
        conflicts = Conflicts.union(self._parts)
        facts = {name: list(map(tuple, rows)) for name, rows in conflicts.facts().items()}
        entries = zip(conflicts.claim.tolist(), self._values, strict=True)
        facts["part"] = [(claim, row, numbers[name], code) for claim, (name, row, code) in entries]
        facts["beside"] = [
            (claim, row, numbers[name], code) for claim, name, row, code in self._beside(conflicts)
        ]
        return facts

    def _beside(self, conflicts: Conflicts) -> Iterator[tuple[int, ColumnName, int, int]]:
        """The cells of a failing row in which another value may help though NULL does not.

        A claim leaves out each cell whose NULL would not help, as `c` under `greatest(b, c) > 1`.
        """
        others, updatable, heads = self._cluster.others, self._cluster.updatable, conflicts.heads
        for check in (one for one in others.checks if not one.null_is_unknown):
            names = [ColumnName(check.table.name, column) for column in check.columns]
            for entry in heads[conflicts.constraint[heads] == others.stated.index(check.stated)]:
                claim, (_, row, _) = int(conflicts.claim[entry]), self._values[entry]
                for name in (one for one in names if one in updatable):
                    yield claim, name, row, int(self._versions[entry][name][row])
