"""Which rows are always present, and what else the user says about each row in SQL."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sqlglot import exp

from asp_explain.arrays import Floats, Rows
from asp_explain.errors import InputError, notify
from asp_explain.relational.catalog import Catalog, Stored, Table, quote
from asp_explain.relational.sql.dialects import printed_or_refused
from asp_explain.relational.sql.functions import returns_rows
from asp_explain.relational.sql.parser import parse_query
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import find
from asp_explain.text import Text

#: Names of tables, or a condition in SQL for each (None or True: the whole table).
ExogenousRows = str | Iterable[str] | Mapping[str, str | bool | None] | None

_NESTED = ("STRUCT", "MAP", "UNION", "JSON", "VARIANT")  # The types whose fields a dot reads.


@dataclass(frozen=True)
class Exogenous:
    """`conditions` are checked SQL over the loaded columns; `written` is what the user gave."""

    conditions: Mapping[str, str] = field(default_factory=dict)
    written: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: ExogenousRows, catalog: Catalog, budget: Budget) -> Self:
        names = [rows] if isinstance(rows, str) else rows or ()
        given = names if isinstance(names, Mapping) else dict.fromkeys(names)
        written: dict[str, str] = {}
        for name, text in given.items():
            own = catalog.table(name, "exogenous", budget).name
            condition = "true" if text is None else str(text)
            if written.setdefault(own, condition) != condition:
                raise InputError(f"`{own}` has two conditions. Join them with OR.", "exogenous")
        conditions = {
            name: f"coalesce({row_value(catalog, name, text, 'exogenous', budget)}::BOOLEAN, false)"
            for name, text in written.items()
        }
        return cls(conditions, written)

    @classmethod
    def all_but(cls, tables: Iterable[str], *endogenous: str) -> Self:
        """Every row of these tables, except for the `endogenous` tables."""
        return cls({name: "true" for name in tables if name not in endogenous})

    def condition(self, table: Table) -> str | None:
        """SQL for whether a row is exogenous; None if none of the table's is."""
        return self.conditions.get(table.name)

    def is_exogenous(self, table: Table) -> str:
        """The same as SQL for any table, also one without a condition."""
        return self.condition(table) or "false"

    def endogenous(self, catalog: Catalog, stored: Stored, budget: Budget) -> Rows:
        """The sorted ids of a table's players: the rows, or segments, that may be deleted."""
        fixed = self.is_exogenous(stored.table)
        select = f"SELECT {stored.player} AS id FROM {stored.sql} WHERE NOT {fixed}"
        return np.unique(catalog.run(select, budget).fetchnumpy()["id"])

    def players(self, catalog: Catalog, tables: Iterable[Stored], budget: Budget) -> Rows:
        """The same for several tables."""
        own = [self.endogenous(catalog, stored, budget) for stored in tables]
        return np.sort(np.concatenate([np.zeros(0, dtype=np.int64), *own]))


def row_value(catalog: Catalog, name: str, text: str, purpose: str, budget: Budget) -> str:
    """A user's expression over one table's columns, as SQL over its copy, which is loaded."""
    table, where = catalog.table(name, purpose, budget), f"{purpose} `{name}`"
    if catalog.view(table.name) is not None:
        raise InputError(f"`{name}` is a view. Name the tables that it reads.", purpose)
    select = Text(f"SELECT\n{quote(text) if text in table.columns else text}", where)
    tree: Any = parse_query(select).tree
    clauses = [key for key, value in tree.args.items() if value]
    if (
        clauses != ["expressions"]
        or len(tree.expressions) > 1
        or tree.expressions[0].find(exp.Query, exp.AggFunc, exp.Window, exp.Star)
        or returns_rows(tree.expressions[0])
    ):
        raise InputError(
            "give one expression over the table's own columns, with one value for each row.", where
        )
    value = tree.expressions[0].unalias()
    paths = {one: _path(one, table, catalog, where) for one in value.find_all(exp.Column)}
    stored = catalog.load(table.name, budget, [column for column, *_ in paths.values()])
    named = value.transform(lambda one: _reference(*paths[one]) if one in paths else one)
    sql = f"({printed_or_refused(named, select)})"
    try:
        catalog.describe(f"(SELECT {sql} FROM {stored.sql})")
    except InputError as error:
        raise InputError(str(error), where) from None
    return sql


def _path(node: exp.Column, table: Table, catalog: Catalog, where: str) -> list[str]:
    """The table's column that a dotted name reads, followed by the fields that it takes from it."""
    parts = [part.name for part in node.parts]
    for start, part in enumerate(parts[:-1], 1):
        if find(part, [table.name]) or find(".".join(parts[:start]), [table.name]):
            return [table.column(parts[start], where), *parts[start + 1 :]]
        if (column := find(part, table.columns)) and table.columns[column].startswith(_NESTED):
            return [column, *parts[start:]]
    other = node.table and find(node.table, catalog.names)
    if other and not catalog.table(other).view:
        message = f"`{'.'.join(parts)}` is of another table. Use only columns of `{table.name}`."
        raise InputError(message, where)
    column = table.column(node.name, where)
    if node.table:  # The query may have this alias for the table, or for another one.
        notify(f"{where}: `{'.'.join(parts)}` is read as the column `{column}` of `{table.name}`.")
    return [column]


def _reference(column: str, *fields: str) -> exp.Expr:
    value: exp.Expr = exp.column(column, quoted=True)
    for name in fields:
        value = exp.Dot(this=exp.paren(value), expression=exp.to_identifier(name, quoted=True))
    return value


def probabilities(given: Mapping[str, Any], catalog: Catalog, budget: Budget) -> Floats:
    """By row id: the chance of being present, from a column of its table, else 1/2.

    Rows past the end have 1/2 too, so the last entry is that.
    """
    tables = [catalog.load(name, budget, ()) for name in given]
    chances = np.full(max((one.offset + one.size for one in tables), default=0), 0.5)
    for stored, (name, text) in zip(tables, given.items(), strict=True):
        value = row_value(catalog, name, str(text), "probability", budget)
        own = catalog.run(f"SELECT try_cast({value} AS DOUBLE) AS p FROM {stored.sql}", budget)
        column = np.ma.filled(own.fetchnumpy()["p"], np.nan)
        if len(bad := np.flatnonzero(~((column >= 0) & (column <= 1)))):
            message = f"`{text}` is no number from 0 to 1 in row {bad[0]}. Give every row one."
            raise InputError(message, f"probability `{name}`")
        chances[stored.offset : stored.offset + stored.size] = column
    return np.append(chances, 0.5)
