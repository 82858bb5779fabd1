"""A query in SQL has two readers: DuckDB, whose reading is the reference, and our own binder.

One of them is enough. Without the binder's plan, a query can only be replayed. Where DuckDB
rejects the text, the binder's print of it is run in its place, provided that this loses nothing.
Where the text leaves ties open, the binder adds a tie-break to the user's own expressions.
"""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sqlglot import exp

from asp_explain.errors import InputError, LimitError, UnsupportedError
from asp_explain.relational.catalog import Catalog, Stored
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery, bind_query, has_outer_ranking
from asp_explain.relational.sql.borrowed import reprinted
from asp_explain.relational.sql.enums import LostOrder
from asp_explain.relational.written import syntax
from asp_explain.relational.written.select import RowsOf, SelectReader, WrittenSelect, all_rows
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text


@dataclass(frozen=True)
class Readings:
    tables: Mapping[str, Stored]
    bound: BoundQuery | None
    reference: WrittenSelect | BoundQuery  # What is run.
    names: list[str] = field(default_factory=list)  # Of the outputs, as DuckDB gives them.
    obstacle: str = ""  # Why the binder failed.
    note: str = ""  # On a translation.
    picking: BoundQuery | None = None  # With a tie-break for the LIMIT that picks the answers.

    def sql(self, rows_of: RowsOf, whole: bool) -> str:
        if self.picking and not whole:
            return self.picking.sql(rows_of)
        if isinstance(self.reference, WrittenSelect):
            return self.reference.sql(self.tables, rows_of, whole)
        return self.reference.sql(rows_of, whole)


def read_select(text: Text, catalog: Catalog, budget: Budget, ranked: bool) -> Readings:
    try:
        bound = bind_query(text, catalog, budget, ranked)
    except LostOrder:
        raise
    except (InputError, UnsupportedError) as obstacle:
        return _read_unbound(text, obstacle, catalog, budget)
    _note_fixed_columns(bound, catalog)
    readings = _read_bound(bound, text, catalog, budget)
    if not ranked and readings.bound and has_outer_ranking(bound.parsed.tree):
        with suppress(InputError, UnsupportedError):  # Then DuckDB picks among the ties.
            picking = bind_query(text, catalog, budget, ranked=True)
            return replace(readings, picking=_in_own_words(picking, text, catalog))
    return readings


def _read_bound(bound: BoundQuery, text: Text, catalog: Catalog, budget: Budget) -> Readings:
    if syntax.parse(bound.text, catalog) is None:  # A PIVOT on a column that has no values.
        return Readings(bound.tables, bound, _in_own_words(bound, text, catalog))
    try:
        written, tables, names = _read_written(bound.text, bound.tables, catalog, budget)
    except InputError as rejection:
        _require_valid(bound, text, catalog)
        reason = str(rejection).splitlines()[0]
        note = f"{reason} DuckDB rejects that, so the query is read as: {reprinted(text)}"
        return Readings(bound.tables, bound, bound, note=note)
    if len(names) - written.hidden_keys > bound.selected:
        unread = f"{text.name}: `unnest` of a struct cannot be traced. Name its fields."
        return Readings(tables, None, written, names, unread)
    # The binder may also have seen other group keys to show.
    if not bound.restated and len(names) == len(bound.relation.outputs):
        return Readings(tables, bound, written, names)
    try:
        return Readings(tables, bound, _in_own_words(bound, text, catalog))
    except InputError as obstacle:
        return Readings(tables, None, written, names, f"ties cannot be broken: {obstacle}")


def _in_own_words(bound: BoundQuery, text: Text, catalog: Catalog) -> BoundQuery:
    """With the expressions as they were typed, if DuckDB reads those."""
    with suppress(InputError):
        _require_valid(typed := bound.as_typed(), text, catalog)
        return typed
    _require_valid(bound, text, catalog)
    return bound


def _note_fixed_columns(bound: BoundQuery, catalog: Catalog) -> None:
    """Of each table that is read once, the columns that a filter equates with a constant."""
    operators = list(plans.walk(bound.relation.plan, bound.found.subqueries))
    filters = (plan.condition for plan in operators if isinstance(plan, plans.Filter))
    fixed = {
        test.left.name
        for condition in filters
        for test in plans.conjuncts(condition)
        if isinstance(test, exp.EQ)
        and isinstance(test.left, exp.Column)
        and isinstance(test.right, exp.Literal)
    }
    scans = [plan for plan in operators if isinstance(plan, plans.Scan)]
    uses = Counter(scan.table.name for scan in scans)
    for scan in scans:
        if uses[scan.table.name] == 1:
            columns = (own for name, own in scan.columns.items() if name in fixed)
            catalog.note_fixed(scan.table.name, columns)


def _read_unbound(
    text: Text, obstacle: InputError | UnsupportedError, catalog: Catalog, budget: Budget
) -> Readings:
    try:
        written, tables, names = _read_written(text, {}, catalog, budget)
    except RecursionError:
        raise LimitError("the query is too deep, or a view reads itself.", text.name) from None
    except InputError:
        # The binder's message has a place and suggests names, if it saw the fault too.
        if isinstance(obstacle, InputError) or syntax.parse(text, catalog) is None:
            raise obstacle from None
        raise
    return Readings(tables, None, written, names, str(obstacle))


def _read_written(
    text: Text, loaded: Mapping[str, Stored], catalog: Catalog, budget: Budget
) -> tuple[WrittenSelect, Mapping[str, Stored], list[str]]:
    """The query as DuckDB reads it, the tables that it needs, and the names of its outputs."""
    reader = SelectReader(catalog, budget)
    written = reader.read(text)
    tables = {**loaded, **reader.load(loaded)}
    try:
        return written, tables, list(catalog.describe(f"({written.sql(tables, all_rows)})"))
    except InputError as error:
        raise InputError(str(error), text.name) from error


def _require_valid(bound: BoundQuery, text: Text, catalog: Catalog) -> None:
    try:
        catalog.describe(f"({bound.sql()})")
    except InputError as error:
        raise InputError(f"{error}{bound.types(str(error))}", text.name) from None
