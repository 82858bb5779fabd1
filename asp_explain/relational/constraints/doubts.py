"""Signs that a functional dependency is false of the data, and not just broken by some typos."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from asp_explain.arrays import Ints
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.kinds import Constraints, Dependency
from asp_explain.relational.constraints.values import cell_texts
from asp_explain.relational.constraints.violations import valued
from asp_explain.runtime.budget import Budget

# A group's second value is no typo if this many rows and this share of the group have it,
LEAST_ROWS, LEAST_SHARE = 10, 0.1
# or else this many rows.
MANY_ROWS = 100


@dataclass(frozen=True)
class Doubt:
    """A group in which a second value is too common to be an error."""

    constraint: str
    group: str
    values: tuple[str, str]
    rows: tuple[int, int]

    def __str__(self) -> str:
        return (
            f"`{self.constraint}` seems false of the data: for {self.group or 'all rows'}, "
            f"{self.rows[0]:,} rows have {self.values[0]} and {self.rows[1]:,} have "
            f"{self.values[1]}. Check the rule before you trust a repair."
        )


def doubts(constraints: Constraints, suspects: Mapping[str, Ints], budget: Budget) -> list[Doubt]:
    """At most one a dependency, the gravest first. `suspects` are the rows in conflict by table."""
    found = (
        _doubt(constraints, dependency, suspects[dependency.table.name], budget)
        for dependency in constraints.dependencies
        if not dependency.is_key and len(suspects.get(dependency.table.name, ())) >= 2 * LEAST_ROWS
    )
    return sorted(filter(None, found), key=lambda doubt: -doubt.rows[1])


def _doubt(
    constraints: Constraints, dependency: Dependency, suspects: Ints, budget: Budget
) -> Doubt | None:
    catalog, table = constraints.catalog, dependency.table.name
    with minority_classes(catalog, dependency, suspects, budget) as classes:
        found = catalog.run(
            f"SELECT majority_row, majority_size, first_row, size FROM {classes} "
            f"WHERE size >= {MANY_ROWS} OR size >= greatest({LEAST_ROWS}, {LEAST_SHARE} * total) "
            "ORDER BY size DESC, first_row LIMIT 1",
            budget,
        ).fetchall()
    if not found:
        return None
    [(majority_row, majority_size, row, size)] = found
    [group] = cell_texts(catalog, table, [row], dependency.left)
    first, second = cell_texts(catalog, table, [majority_row, row], [dependency.right])
    return Doubt(
        constraints.brief(dependency.stated), group, (first, second), (majority_size, size)
    )


@contextmanager
def minority_classes(
    catalog: Catalog, dependency: Dependency, suspects: Ints, budget: Budget
) -> Iterator[str]:
    """Among some rows, a relation of the values that are not their group's commonest.

    Each has its `first_row` and `size`, the group's `total`, and of the commonest value the
    `majority_row` and `majority_size`.
    """
    rows = valued(catalog.load(dependency.table.name, budget, ()).sql, dependency)
    with catalog.scratch() as scratch:
        catalog.register(among := scratch(), {"position": suspects})
        classes = (
            "SELECT key, min(position) AS first_row, count(*) AS size "
            f"FROM {rows} SEMI JOIN {among} USING (position) GROUP BY key, value"
        )
        yield (
            "(SELECT first_row, size, sum(size) OVER (PARTITION BY key) AS total, "
            "first(first_row) OVER ranked AS majority_row, "
            f"first(size) OVER ranked AS majority_size FROM ({classes}) "
            "WINDOW ranked AS (PARTITION BY key ORDER BY size DESC, first_row) "
            "QUALIFY first_row != majority_row)"
        )
