"""Constraints with aggregates or choices, which clingo grounds on the columns that they read."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.program import render
from asp_explain.asp.syntax import Rules
from asp_explain.asp.table_rules import TableView, embed
from asp_explain.asp.terms import LARGEST_INTEGER, Value
from asp_explain.errors import LimitError, UnsupportedError
from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.relational.datalog.schema import predicate_of
from asp_explain.runtime.budget import Budget

ROW_LIMIT = 500_000  # For each atom of a table.


@dataclass(frozen=True)
class Embedded:
    rules: tuple[str, ...]
    tables: frozenset[str]
    rows: Mapping[TableView, list[list[Value]]]  # Each row's id, then its values.

    def text(self, prefix: str) -> str:
        rules, names = embed(self.rules, self.tables, prefix)
        views = [(name, len(view.positions), self.rows[view]) for view, name in names.items()]
        return render("repairs/embedded", rules=rules, views=views, prefix=prefix)

    @property
    def players(self) -> Array:
        return np.array([row[0] for rows in self.rows.values() for row in rows], dtype=np.int64)


def embedded(rules: Rules, catalog: Catalog, budget: Budget) -> Embedded:
    rules.program()  # It refuses the numbers that clingo would misread.
    tables = {predicate_of(name): name for name in catalog.names}
    texts = tuple(statement.text for statement in rules.statements)
    views = embed(texts, tables.keys(), "")[1]
    rows = {view: _rows(view, tables, catalog, budget) for view in views}
    return Embedded(texts, frozenset(tables), rows)


def _rows(
    view: TableView, tables: Mapping[str, str], catalog: Catalog, budget: Budget
) -> list[list[Value]]:
    """clingo has no NULL, so a row with one where it matters is not in the view."""
    table = catalog.table(view.named[0] if view.named else tables[view.predicate], budget=budget)
    order = ["", ROW, "", table.column(view.named[1])] if view.named else list(table.columns)
    columns = [order[position] for position in view.positions]
    stored = catalog.load(table.name, budget, set(columns) - {ROW})
    names = [f"{ROW} + {stored.offset}", *map(quote, columns)]
    present = " AND ".join(f"{name} IS NOT NULL" for name in names)
    sql = f"SELECT {', '.join(names)} FROM {stored.sql} WHERE {present} LIMIT {ROW_LIMIT + 1}"
    rows = catalog.run(sql, budget).fetchall()
    if len(rows) > ROW_LIMIT:
        raise LimitError(
            f"rules with aggregates or choices read at most {ROW_LIMIT:,} rows, and "
            f"`{table.name}` has more. Write the constraint as a plain denial."
        )
    places = [f"`{table.name}.{column}`" for column in (ROW, *columns)]
    return [list(map(_term, row, places)) for row in rows]


def _term(value: object, place: str) -> Value:
    if not isinstance(value, int | float | Decimal) or isinstance(value, bool):
        return str(value).lower() if isinstance(value, bool) else str(value)
    if not -LARGEST_INTEGER <= value <= LARGEST_INTEGER or value != int(value):
        raise UnsupportedError(
            f"{place} holds {value}, and rules with aggregates or choices run in clingo, which has "
            f"only whole numbers up to {LARGEST_INTEGER:,}. Use another unit, or a plain denial."
        )
    return int(value)
