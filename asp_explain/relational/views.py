"""The tables that a view reads, at any depth."""

import re

from asp_explain.relational.catalog import Catalog
from asp_explain.runtime.budget import Budget
from asp_explain.tables.views import tables_read


def tables_behind(view: str, catalog: Catalog, budget: Budget) -> set[str]:
    """With the view itself. A definition that cannot be run may read any table that it mentions."""
    found, pending = set[str](), [view]
    while pending:
        if (table := catalog.table(pending.pop(), budget=budget)).name in found:
            continue
        found.add(table.name)
        if query := catalog.view(table.name, budget):
            pending += tables_read(query)[0]
        elif table.view:
            pending += (name for name in catalog.names if _mentions(table.view.definition, name))
    return found


def _mentions(sql: str, table: str) -> bool:
    unqualified = re.escape(table.rpartition(".")[2])
    return bool(re.search(rf"(?<!\w){unqualified}(?!\w)", sql, re.IGNORECASE))
