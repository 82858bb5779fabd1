"""The values that a repair leaves no row of. They often show that a constraint is wrong."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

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
    catalog, touched = constraints.catalog, {name[0] for name in removed}
    candidates: list[_Candidate] = []
    with catalog.scratch() as scratch:
        removal = Removal(removed, catalog, scratch)
        for table, columns in constraints.columns.items():
            if table in touched:
                for column in sorted(columns):
                    candidates += _lost_values(catalog, removal, table, column, budget)
    by_rows: dict[tuple[str, int, int], LostGroup] = {}
    for group, first_row, _ in sorted(candidates, key=lambda one: one.values_in_column):
        by_rows.setdefault((group.table, group.rows, first_row), group)
    return sorted(by_rows.values(), key=lambda group: -group.rows)


class _Candidate(NamedTuple):
    group: LostGroup
    first_row: int
    values_in_column: int


def _lost_values(
    catalog: Catalog, removal: Removal, table: str, column: str, budget: Budget
) -> list[_Candidate]:
    stored, name = catalog.load(table, budget, [column]), quote(column)
    groups = (
        f"SELECT {name}::VARCHAR AS value, count(*) AS size, min({ROW}) AS first, "
        f"count(*) OVER () AS kinds, bool_and({removal.touches(table)}) AS gone "
        f"FROM {stored.sql} WHERE {name} IS NOT NULL GROUP BY {name}"
    )
    lost = f"SELECT * EXCLUDE (gone) FROM ({groups}) WHERE gone AND size >= {LEAST_GROUP}"
    found = catalog.run(f"{lost} ORDER BY size DESC, first LIMIT 100", budget).fetchall()
    return [
        _Candidate(LostGroup(table, column, value, size), first, kinds)
        for value, size, first, kinds in found
    ]
