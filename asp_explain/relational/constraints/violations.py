"""DuckDB finds the violations; only row numbers leave it."""

import graphlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.errors import LimitError, UnsupportedError, notify
from asp_explain.formulas.partitions import dense
from asp_explain.relational.catalog import ROW, Stored, quote
from asp_explain.relational.constraints.conflicts import DENIED, NEEDS, OFFERS, Conflicts
from asp_explain.relational.constraints.general import beyond_repair, ground_general
from asp_explain.relational.constraints.kinds import (
    Check,
    Constraints,
    Denial,
    Dependency,
    Inclusion,
    Stated,
)
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.datalog.evaluation import evaluate
from asp_explain.relational.datalog.join import RuleJoin
from asp_explain.relational.datalog.schema import predicate_of
from asp_explain.relational.datalog.values import compare
from asp_explain.runtime.budget import Budget

VIOLATION_LIMIT = 10_000_000  # For one denial that is no functional dependency.

CHECKED_CELLS_LIMIT = 8  # Columns of one check in a cell repair, which tries each set of them.

_DOING = "finding the violations"


def ground(
    constraints: Constraints,
    players: Players,
    budget: Budget,
    tables: Mapping[str, Stored] | None = None,
) -> Conflicts:
    """The conflicts in the catalog's tables, or in other versions of them, by predicate."""
    if players.width:
        require_plain(constraints)
    finder = _Finder(constraints, tables or constraints.load(budget), players, budget)
    parts = [ground_general(constraints, budget), *map(finder.classes, constraints.dependencies)]
    parts += map(finder.keys, constraints.inclusions)
    parts += map(finder.failures, constraints.checks)
    with constraints.catalog.scratch() as scratch:
        copies = {name: stored.sql for name, stored in finder.stored.items()}
        wanted = [denial.rule for denial in constraints.denials]
        relations = evaluate(constraints.datalog.under(wanted), copies, scratch, budget)
        parts += (finder.sets(denial, relations) for denial in constraints.denials)
    cyclic = bool(players.width) or _cyclic(constraints)
    return replace(Conflicts.union(parts), cyclic=cyclic)


def require_safe_to_null(cells: Rows, constraints: Constraints, players: Players) -> None:
    """Refuse if a NULL in one of these cells might violate a denial. No conflict says so."""
    for stated, name, column in constraints.null_sensitive if players.width else ():
        stored = players.catalog.load(name, Budget(), ())
        if np.isin(players.of(stored, np.arange(stored.size), [column]), cells).any():
            raise null_under_not(name, column, stated.place)


def null_under_not(table: str, column: str, place: str) -> UnsupportedError:
    return UnsupportedError(
        f"`not` holds where `{table}.{column}` is NULL, so this has no meaning for cells. "
        "Let NULL pass by comparing the variable with itself, as in `V = V, not ok(V)`.",
        place,
    )


def require_plain(constraints: Constraints) -> None:
    """Refuse the constraints whose violations cannot be told cell by cell."""
    if constraints.general or constraints.embedded:
        rule = constraints.general[0].rule if constraints.general else constraints.embedded[-1]
        message = "cells are repaired under dependencies and plain denials only. Delete rows."
        raise UnsupportedError(message, rule.place)


def keyed(relation: str, columns: Sequence[str], extra: str = "") -> str:
    """The rows with no NULL in the columns, as `position`, one `key` and anything extra."""
    names = list(map(quote, columns))
    fields = ", ".join(f"k{index}: {name}" for index, name in enumerate(names))
    key = names[0] if len(names) == 1 else f"{{{fields or 'k: 0'}}}"
    present = " AND ".join(f"{name} IS NOT NULL" for name in names) or "true"
    return f"(SELECT {ROW} AS position, {key} AS key{extra} FROM {relation} WHERE {present})"


def valued(relation: str, dependency: Dependency) -> str:
    """The rows with no NULL in a dependency's columns, as `position`, `key` and `value`."""
    rows = keyed(relation, dependency.left, f", {quote(dependency.right)} AS value")
    return f"(FROM {rows} WHERE value IS NOT NULL)"


@dataclass(frozen=True)
class _Finder:
    constraints: Constraints
    stored: Mapping[str, Stored]
    players: Players
    budget: Budget

    def classes(self, dependency: Dependency) -> Conflicts:
        """A group, and a class within it, is known by its first row."""
        stored = self.stored[predicate_of(dependency.table.name)]
        rows = valued(stored.sql, dependency)
        position, group, side = self._fetch(
            f"SELECT position, first, min(position) OVER (PARTITION BY first, value) FROM {rows} "
            f"JOIN (SELECT key, min(position) AS first FROM {rows} GROUP BY key "
            "HAVING min(value) != max(value)) USING (key) ORDER BY position"
        )
        claims = self.players.of(stored, position, [*dependency.left, dependency.right])
        return self._conflicts(claims, side, group, dependency.stated)

    def keys(self, inclusion: Inclusion) -> Conflicts:
        """Every need and its offers, since a deletion elsewhere may take the offers away."""
        child = self.stored[predicate_of(inclusion.child.name)]
        parent = self.stored[predicate_of(inclusion.parent.name)]
        children = keyed(child.sql, inclusion.columns)
        parents = keyed(parent.sql, inclusion.targets)
        needed = f"(SELECT key, min(position) AS first FROM {children} GROUP BY key)"
        parts = []
        for stored, rows, columns, side in (
            (child, children, inclusion.columns, NEEDS),
            (parent, parents, inclusion.targets, OFFERS),
        ):
            sql = f"SELECT position, first FROM {rows} JOIN {needed} USING (key) ORDER BY position"
            position, group = self._fetch(sql)
            claims = self.players.of(stored, position, columns)
            parts.append(self._conflicts(claims, side, group, inclusion.stated))
        return replace(Conflicts.union(parts), group=np.concatenate([one.group for one in parts]))

    def failures(self, check: Check) -> Conflicts:
        """A claim for each row that fails, or for each least set of its cells that still does."""
        stored = self.stored[predicate_of(check.table.name)]
        if self.players.width:
            failing = self._failing_cells(check, stored)
        else:
            failing = {(): self._failing(check, stored, check.columns)}
        parts = []
        for columns, positions in failing.items():
            claims = self.players.of(stored, positions, columns)
            parts.append(self._conflicts(claims, DENIED, np.arange(len(claims)), check.stated))
        return Conflicts.union(parts)

    def _failing(self, check: Check, stored: Stored, kept: Sequence[str]) -> Ints:
        """The rows that fail with NULL in every column that is not kept."""
        select = check.violations(stored.sql, set(check.columns) - set(kept))
        return self._fetch(f"{select} ORDER BY position")[0]

    def _failing_cells(self, check: Check, stored: Stored) -> dict[tuple[str, ...], Ints]:
        """For each set of columns, the rows that fail with just these, and with no fewer."""
        columns = check.columns
        if len(columns) > CHECKED_CELLS_LIMIT:
            message = f"cells are repaired under checks of up to {CHECKED_CELLS_LIMIT} columns."
            raise LimitError(f"{message} Split this one, or delete rows.", check.stated.place)
        sets = [kept for size in range(len(columns) + 1) for kept in combinations(columns, size)]
        failing = {kept: self._failing(check, stored, kept) for kept in sets}
        least = dict(failing)
        for kept in sets[1:]:
            for fewer in combinations(kept, len(kept) - 1):
                if not np.isin(failing[fewer], failing[kept]).all():
                    raise UnsupportedError(
                        "setting a cell to NULL can violate this, so it has no meaning for cells. "
                        "Ask about rows, or state `not null(…)` apart from the check in a repair.",
                        check.stated.place,
                    )
                least[kept] = np.setdiff1d(least[kept], failing[fewer])
        return least

    def sets(self, denial: Denial, relations: Mapping[str, str]) -> Conflicts:
        join = self.constraints.datalog.join(denial.rule)
        self._warn_of_idle_constants(join, denial.stated)
        claims = self._claims(join, relations)
        if self.players.width and len(claims) and not claims.size and join.only_negated:
            raise null_under_not(*join.only_negated[0], denial.stated.place)
        if len(claims) > VIOLATION_LIMIT:
            message = f"this has more than the limit of {VIOLATION_LIMIT:,} violations. Narrow it."
            raise LimitError(message, denial.stated.place)
        claims.sort(axis=1)
        numbers = dense(np.zeros(len(claims), dtype=np.int64), *claims.T)
        first = np.zeros(numbers.max(initial=-1) + 1, dtype=np.int64)
        first[numbers] = np.arange(len(claims))
        self.budget.check(_DOING)
        return self._conflicts(claims[first], DENIED, np.arange(len(first)), denial.stated)

    def _claims(self, join: RuleJoin, relations: Mapping[str, str]) -> Rows:
        """A line of players for each way to satisfy a denial's body."""
        sources = [source for source in join.positive if source.table]
        rows = [f"{source.alias}.{ROW} AS {source.alias}" for source in sources]
        select = join.sql(lambda predicate, _: relations[predicate], rows)
        found = self._fetch(f"{select} LIMIT {VIOLATION_LIMIT + 1}")
        tested = {side.column for _, *sides in join.tests for side in sides if side.column}
        lines: list[Rows] = [np.zeros((len(found[0]), 0), dtype=np.int64)]
        for source, positions in zip(sources, found, strict=False):
            columns = [column for alias, column in tested if alias == source.alias]
            lines.append(self.players.of(self.stored[source.predicate], positions, columns))
        return np.hstack(lines)

    def _conflicts(self, claims: Rows, side: Ints | int, group: Ints, stated: Stated) -> Conflicts:
        if len(claims) and not claims.size:
            raise beyond_repair(stated, "nulling cells" if self.players.width else "deleting rows")
        return Conflicts.of(claims, side, group, self.constraints.stated.index(stated))

    def _warn_of_idle_constants(self, join: RuleJoin, stated: Stated) -> None:
        sources = {source.alias: source for source in join.positive}
        for operator, *sides in join.tests:
            for column, other in (sides, sides[::-1]):
                if operator in ("=", "!=") and column.column and other.constant is not None:
                    source = sources[column.column[0]]
                    # The user's own rows, since an update may have removed the value.
                    given = self.constraints.load(self.budget)[source.predicate]
                    rows = f"{given.sql} AS {source.alias}"
                    equal = compare("=", column, other, stated.place)
                    if not len(self._fetch(f"SELECT 1 FROM {rows} WHERE {equal} LIMIT 1")[0]):
                        notify(f"{stated.place}: no value of {column.name} is {other.name}.")

    def _fetch(self, sql: str) -> list[Ints]:
        found = self.constraints.catalog.run(sql, self.budget, doing=_DOING).fetchnumpy()
        return [np.asarray(column, dtype=np.int64) for column in found.values()]


def _cyclic(constraints: Constraints) -> bool:
    sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for inclusion in constraints.inclusions:
        sorter.add(inclusion.child.name, inclusion.parent.name)
    try:
        sorter.prepare()
    except graphlib.CycleError:
        return True
    return False
