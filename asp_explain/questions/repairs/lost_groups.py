"""The values that a repair leaves no row of. They often show that a constraint is wrong."""

from collections.abc import Collection
from dataclasses import dataclass

from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Name
from asp_explain.relational.constraints.replay import Removal
from asp_explain.runtime.budget import Budget

LEAST_GROUP = 5  # A value with fewer rows is more likely a typo than a group.


@dataclass(frozen=True)
class LostGroup:
    """A value that no row has after the repair."""

    table: str
    column: str
    value: str
    rows: int

    def __str__(self) -> str:
        return (
            f"the repair deletes all {self.rows:,} rows of {self.table} with {self.column} "
            f"`{self.value}`. Check whether the constraints are true of them."
        )


def lost_groups(
    constraints: Constraints, removed: Collection[Name], budget: Budget
) -> list[LostGroup]:
    """The largest first. Of values with the same rows, that of the coarsest column stands."""
    catalog, tables = constraints.catalog, {name[0] for name in removed}
    found: dict[tuple[str, int, int], LostGroup] = {}
    with catalog.scratch() as scratch:
        removal = Removal(removed, catalog, scratch)
        lost = [
            (coarseness, rows, first, LostGroup(table, column, value, rows))
            for table, columns in constraints.columns.items()
            if table in tables
            for column in sorted(columns)
            for value, rows, first, coarseness in _lost(catalog, removal, table, column, budget)
        ]
    for _, rows, first, group in sorted(lost, key=lambda line: line[0]):
        found.setdefault((group.table, rows, first), group)
    return sorted(found.values(), key=lambda group: -group.rows)


def _lost(
    catalog: Catalog, removal: Removal, table: str, column: str, budget: Budget
) -> list[tuple[str, int, int, int]]:
    stored, name = catalog.load(table, budget, [column]), quote(column)
    groups = (
        f"SELECT {name}::VARCHAR AS value, count(*) AS size, min({ROW}) AS first, "
        f"count(*) OVER () AS kinds, bool_and({removal.touches(table)}) AS gone "
        f"FROM {stored.sql} WHERE {name} IS NOT NULL GROUP BY {name}"
    )
    sql = f"SELECT * EXCLUDE (gone) FROM ({groups}) WHERE gone AND size >= {LEAST_GROUP}"
    return catalog.run(f"{sql} ORDER BY size DESC, first LIMIT 100", budget).fetchall()
