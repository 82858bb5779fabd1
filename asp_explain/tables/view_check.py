"""Whether a view's translation into DuckDB's SQL may stand in for the view."""

from collections.abc import Callable

from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.runtime.budget import Budget
from asp_explain.tables.difference import row_difference
from asp_explain.tables.store import Store
from asp_explain.tables.table import Table, without_nan
from asp_explain.tables.views import RowsOf, with_tables


def checked_query(
    store: Store, view: Table, translate: Callable[[], str], rows_of: RowsOf, budget: Budget
) -> str | None:
    """A view's translated query; None, with a notice, unless it gives the view's own rows."""
    with store.scratch() as scratch:
        theirs = without_nan(view, view.columns, view.read([*view.columns], scratch(), budget))
        try:
            query = translate()
            difference = row_difference(store, theirs, with_tables(query, rows_of), budget)
        except (InputError, UnsupportedError) as error:
            first_line = str(error).partition("\n")[0].rstrip(".!")
            difference = f"its definition cannot be run here ({first_line})"
    if difference is None:
        return query
    store.view_notes[view.name] = (
        f"the view `{view.name}` is taken as a table, with the rows that its own database "
        f"returns, since {difference}. To score the rows behind it, write its query out."
    )
    notify(store.view_notes[view.name])
    return None
