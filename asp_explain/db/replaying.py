"""Run a query as it was written on a sub-instance, with no lineage."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from asp_explain.budget import Budget
from asp_explain.db.answers import Shape
from asp_explain.db.catalog import ROW, Catalog, Stored, quote
from asp_explain.db.constraints.players import Name
from asp_explain.db.exogenous import Exogenous
from asp_explain.db.queries import Query
from asp_explain.db.selection import Key


@dataclass(frozen=True)
class Replay:
    catalog: Catalog
    query: Query
    shape: Shape
    exogenous: Exogenous

    def __call__(self, deleted: Collection[Name] | None) -> list[tuple[Key, Any]]:
        """Each row's key and aggregate, without these rows or cells; None: all that may go."""
        with self.catalog.scratch() as scratch:

            def among(positions: Iterable[int]) -> str:
                self.catalog.register(name := scratch(), {"gone": np.fromiter(positions, np.int64)})
                return f"{ROW} IN (FROM {name})"

            def rows_of(stored: Stored) -> str:
                own = [name[1:] for name in deleted or () if name[0] == stored.table.name]
                gone = "true" if deleted is None else among(one[0] for one in own if len(one) == 1)
                values = [
                    f"if({among(cells)}, NULL, {quote(column)}) AS {quote(column)}"
                    if (cells := [one[0] for one in own if one[1:] == (column,)])
                    else quote(column)
                    for column in stored.columns
                ]
                kept = f"{self.exogenous.condition(stored.table) or 'false'} OR NOT {gone}"
                return f"(SELECT {', '.join([*values, ROW])} FROM {stored.sql} WHERE {kept})"

            select = self.query.plain(scratch, Budget(), rows_of, whole=True)
            rows = self.catalog.run(select, Budget()).fetchall()
        keys = [self.query.outputs.index(output) for output in self.shape.keys]
        aggregate = self.shape.aggregate if self.shape.numeric else None
        value = self.query.outputs.index(aggregate) if aggregate else None
        return [(tuple(row[k] for k in keys), 1 if value is None else row[value]) for row in rows]
