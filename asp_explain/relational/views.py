"""The tables that a view reads, at any depth."""

import re

from asp_explain.relational.catalog import Catalog, Table
from asp_explain.runtime.budget import Budget
from asp_explain.tables.views import ForeignView, tables_read

#: SQL that is put together as it runs.
_DYNAMIC = re.compile(r"\bexecute\s|\bquery\"?\(", re.IGNORECASE)


def tables_behind(view: str, catalog: Catalog, budget: Budget) -> set[str]:
    """With the view itself, and the tables that share rows with one of them.

    A definition that cannot be run may read any table that it mentions, or that its functions do.
    """
    found, sharing, pending = set[str](), set[str](), [view]
    while pending:
        if (table := catalog.table(pending.pop(), budget=budget)).name in found:
            continue
        found.add(table.name)
        sharing.update(table.overlaps)
        if query := catalog.view(table.name, budget):
            pending += tables_read(query)[0]
        elif table.view:
            sql = _with_routines(table.view.definition, table, budget)
            if _DYNAMIC.search(sql):
                return set(catalog.names)
            pending += (name for name in catalog.names if _mentions(sql, name))
    return found | sharing


def _with_routines(sql: str, view: Table, budget: Budget) -> str:
    """A view's definition, followed by those of the functions that it may call, at any depth."""
    left = dict(view.routines(budget)) if view.routines else {}
    if isinstance(view.view, ForeignView):  # An operator does not name its function.
        sql = " ".join([sql, *view.view.routines])
    while called := [name for name in left if _mentions(sql, name)]:
        sql = ";".join([sql, *map(left.pop, called)])
    return sql


def _mentions(sql: str, name: str) -> bool:
    unqualified = re.escape(name.rpartition(".")[2])
    return bool(re.search(rf"(?<!\w){unqualified}(?!\w)", sql, re.IGNORECASE))
