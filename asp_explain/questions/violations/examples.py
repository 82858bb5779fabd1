"""A few violations of a constraint, each as an offending row and those that it conflicts with."""

from collections.abc import Iterator

from asp_explain.questions.violations.denials import denial_joins
from asp_explain.questions.violations.methods import Offenders
from asp_explain.relational.constraints.doubts import minority_classes
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Name
from asp_explain.runtime.budget import Budget

_SEARCHED = 100_000  # Violations of a denial among which the first are shown.


def examples(constraint: Constraints, offenders: Offenders, most: int) -> dict[Name, list[Name]]:
    """Under a dependency, rows with a rare value stand beside one with the commonest."""
    found: dict[Name, list[Name]] = {}
    for row, *rivals in _violations(constraint, offenders, most):
        found.setdefault(row, rivals)
    if not found:  # No violation has a second row to show.
        for table, positions in offenders.rows.items():
            found |= {(table, row): [] for row in positions[:most].tolist()}
    return dict(list(found.items())[:most])


def _violations(constraint: Constraints, offenders: Offenders, most: int) -> Iterator[list[Name]]:
    catalog, budget = constraint.catalog, Budget()
    for dependency in (one for one in constraint.dependencies if one.table.name in offenders.rows):
        table = dependency.table.name
        with minority_classes(catalog, dependency, offenders.rows[table], budget) as classes:
            order = f"ORDER BY size DESC, first_row LIMIT {most}"
            pairs = catalog.run(f"SELECT first_row, majority_row FROM {classes} {order}", budget)
            yield from ([(table, row), (table, rival)] for row, rival in pairs.fetchall())
    with catalog.scratch() as scratch:
        for join in denial_joins(constraint, scratch, budget):
            if not join.tables:
                continue
            first = f"FROM ({join.sql} LIMIT {_SEARCHED}) ORDER BY ALL LIMIT {most}"
            for rows in catalog.run(first, budget).fetchall():
                yield list(dict.fromkeys(zip(join.tables, rows, strict=True)))
