"""Which rows are always present, and what else the user says about each row in SQL."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Floats, Rows
from asp_explain.errors import InputError
from asp_explain.relational.catalog import Catalog, Stored, Table
from asp_explain.relational.row_expressions import row_condition, row_value
from asp_explain.runtime.budget import Budget

#: Names of tables, or a condition in SQL for each (None or True: the whole table).
ExogenousRows = str | Iterable[str] | Mapping[str, str | bool | None] | None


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
            name: f"coalesce({row_condition(catalog, name, text, 'exogenous', budget)}, false)"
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


def probabilities(given: Mapping[str, Any], catalog: Catalog, budget: Budget) -> Floats:
    """By row id: the chance of being present, from a column of its table, else 1/2.

    Rows past the end have 1/2 too, so the last entry is that.
    """
    tables = [catalog.load(name, budget, ()) for name in given]
    if len({stored.table.name for stored in tables}) < len(tables):
        raise InputError("one table is named twice. Give it one column.", "probability")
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
