"""The types of a plan's values, as DuckDB gives them, without reading any row."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlglot import exp

from asp_explain.errors import InputError
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.relational.sql.functions import printed


class PlanTypes:
    """A type is None where it is not known, as in a recursion."""

    def __init__(
        self, bound: BoundQuery, catalog: Catalog, retyped: Mapping[tuple[str, str], str]
    ) -> None:
        """`retyped` has other types for some tables' columns."""
        self._catalog, subqueries = catalog, bound.found.subqueries
        self._known: dict[str, str | None] = {}
        self._selects: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        for name, subquery in subqueries.items():
            column = subquery.column
            self._selects[name].append((column, [column]) if column else ("true", []))
        for plan in plans.walk(bound.relation.plan, subqueries):
            if isinstance(plan, plans.Scan):
                for name, own in plan.columns.items():
                    kind = plan.table.columns.get(own, "BIGINT")  # Or else it is a row's position.
                    self._known[name] = retyped.get((plan.table.name, own), kind)
            elif isinstance(plan, plans.Listed):
                rows, read = plan.sql(printed(plan.item), "listed"), plans.names_in(plan.item)
                for name in plan.columns:
                    self._selects[name].append((f"(SELECT {name} FROM {rows})", read))
            calls = plan.calls if isinstance(plan, plans.Aggregate | plans.Window) else {}
            for name, value in plans.definitions(plan).items():
                if value != plans.column(name):
                    sql = calls[name].sql() if name in calls else printed(value)
                    self._selects[name].append((sql, plans.names_in(value)))

    def of(self, value: exp.Expr) -> str | None:
        return self._described([(printed(value), plans.names_in(value))])

    def _of_column(self, name: str) -> str | None:
        if name not in self._known:
            self._known[name] = None  # For a definition that leads back here.
            self._known[name] = self._described(self._selects[name])
        return self._known[name]

    def _described(self, values: Sequence[tuple[str, list[str]]]) -> str | None:
        """The type of the union of some values, each given as SQL with the columns it reads."""
        types = {name: self._of_column(name) for _, names in values for name in names}
        if not values or None in types.values():
            return None
        nulls = ", ".join(f"NULL::{kind} AS {name}" for name, kind in types.items()) or "0"
        selects = (f"SELECT {sql} AS own FROM (SELECT {nulls})" for sql, _ in values)
        try:
            return self._catalog.describe(f"({' UNION ALL '.join(selects)})")["own"]
        except InputError:
            return None
