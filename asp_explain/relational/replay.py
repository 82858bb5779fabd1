"""Run a query as it was written on a sub-instance, with no lineage."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from asp_explain.relational.answers import AnswerShape
from asp_explain.relational.catalog import Catalog, Stored
from asp_explain.relational.constraints.players import Name
from asp_explain.relational.constraints.replay import Removal
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.queries import Query
from asp_explain.relational.selection import Key
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class Replay:
    catalog: Catalog
    query: Query
    shape: AnswerShape
    exogenous: Exogenous

    def __call__(self, deleted: Collection[Name] | None) -> list[tuple[Key, Any]]:
        """Each row's key and aggregate, without these rows or cells; None: all that may go."""
        with self.catalog.scratch() as scratch:
            removal = Removal(deleted or (), self.catalog, scratch)

            def rows_of(stored: Stored) -> str:
                fixed = self.exogenous.condition(stored.table) or "false"
                if deleted is None:
                    return f"(FROM {stored.sql} WHERE {fixed})"
                return removal.of(stored, protected=fixed)

            select = self.query.plain(scratch, Budget(), rows_of, whole=True)
            rows = self.catalog.run(select, Budget()).fetchall()
        keys = [self.query.outputs.index(output) for output in self.shape.keys]
        aggregate = self.shape.aggregate if self.shape.numeric else None
        value = self.query.outputs.index(aggregate) if aggregate else None
        return [(tuple(row[k] for k in keys), 1 if value is None else row[value]) for row in rows]
