"""Segments: the rows of a table that share some values, and that come and go together."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, Self

from asp_explain.asp.parser import Constants
from asp_explain.errors import InputError
from asp_explain.relational.answers import AnswerShape
from asp_explain.relational.catalog import Catalog, Table
from asp_explain.relational.queries import Query, reread_query
from asp_explain.relational.row_expressions import row_value
from asp_explain.relational.selection import Key
from asp_explain.relational.views import tables_behind
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import find

#: Our own column in a table that is split into segments: the number of the row's segment.
SEGMENT = "__ax_segment"

#: `table.column` or `table: expression`, or several of these, all of one table.
SegmentSource = str | Sequence[str]


@dataclass(frozen=True)
class Segmentation:
    """The columns or expressions whose values make the segments of a table."""

    table: str
    written: tuple[str, ...]  # Each as a user would write it.
    headings: tuple[str, ...]  # The same without the table.
    values: tuple[str, ...]  # Checked SQL over the table's copy, which is loaded.

    @classmethod
    def of(
        cls,
        given: SegmentSource,
        catalog: Catalog,
        read: Collection[str],
        argument: str,
        budget: Budget,
    ) -> Self:
        """`read` names the tables of the query, and `argument` the place for messages."""
        texts: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
        if not texts or not all(isinstance(text, str) for text in texts):
            message = "give `table.column` or `table: expression`, or a list of them."
            raise InputError(message, argument)
        parts = [_split(text.strip(), catalog, read, argument, budget) for text in texts]
        table, *others = dict.fromkeys(table for table, _ in parts)
        if others:
            message = f"these are of `{table.name}` and of `{others[0].name}`. Split one table."
            raise InputError(message, argument)
        headings = tuple(dict.fromkeys(heading for _, heading in parts))
        values = tuple(row_value(catalog, table.name, one, argument, budget) for one in headings)
        if table.name not in read:
            if view := view_over(table.name, read, catalog, budget):
                raise InputError(behind_view(table.name, view), argument)
            listed = ", ".join(f"`{name}`" for name in read) or "none"
            message = f"the query does not read `{table.name}`. Name one of its tables: {listed}."
            raise InputError(message, argument)
        written = [f"{table.name}{'.' if one in table.columns else ': '}{one}" for one in headings]
        return cls(table.name, tuple(written), headings, values)

    def __str__(self) -> str:
        return ", ".join(self.written)

    @property
    def heading(self) -> str:
        return " and ".join(self.headings)


def take_as_tables(catalog: Catalog, segments: SegmentSource | None, *conditions: object) -> None:
    """A view that the segments or the periods' conditions name is split by its own rows.

    This comes before the query is read, so it leaves any fault in the arguments for later.
    """
    texts = segments if isinstance(segments, list | tuple) else [segments]
    names = [found[0] for text in texts if (found := table_in(str(text).strip(), catalog))]
    for given in conditions:
        names += given if isinstance(given, Mapping) else ()
    for name in filter(None, (find(name, catalog.names) for name in names)):
        catalog.take_as_table(name)


def view_over(name: str, read: Iterable[str], catalog: Catalog, budget: Budget) -> str | None:
    """Of the views that a query has `read` as tables, one that has this table behind it."""
    for view in (one for one in read if one != name and catalog.table(one).view):
        with catalog.unreplaced().for_question() as own:
            if name in tables_behind(view, own, budget):
                return view
    return None


def behind_view(name: str, view: str) -> str:
    return (
        f"the view `{view}` counts as a table, since another argument names it, so this does not "
        f"reach the rows of `{name}` behind it. Name only `{view}`, or only `{name}`."
    )


def table_in(text: str, catalog: Catalog) -> tuple[str, str, str] | None:
    """The longest name of a table that starts the text, the dot or colon after it, and the rest."""
    for position, mark in reversed(list(enumerate(text))):
        if mark in ".:" and (name := find(text[:position], catalog.names)):
            return name, mark, text[position + 1 :].strip()
    return None


def _split(
    text: str, catalog: Catalog, read: Collection[str], argument: str, budget: Budget
) -> tuple[Table, str]:
    """The table, and the name of its column or the expression. Both names may hold dots."""
    if found := table_in(text, catalog):
        name, mark, rest = found
        table = catalog.table(name, argument, budget)
        return table, rest if mark == ":" else table.column(rest, argument)
    having = [table for table in map(catalog.table, read) if find(text, table.columns)]
    if len(having) == 1:
        return having[0], having[0].column(text)
    if "." in text or ":" in text:
        catalog.table(re.split("[.:]", text)[0], argument)  # Raises, and suggests a table.
    raise InputError(f"write `table.column` or `table: expression`, not `{text}`.", argument)


def number_segments(
    catalog: Catalog, rows: str, values: Sequence[str], scratch: Callable[[], str], budget: Budget
) -> tuple[list[Key], str]:
    """The sorted segments of a relation, and the relation with each row's number in `SEGMENT`."""
    names = [f"__ax_key{position}" for position in range(len(values))]
    named = ", ".join(f"{value} AS {name}" for value, name in zip(values, names, strict=True))
    keys, doing = scratch(), "splitting the table into segments"
    distinct = f"SELECT DISTINCT {named} FROM {rows} ORDER BY ALL"
    catalog.run(f"CREATE TABLE {keys} AS {distinct}", budget, doing=doing)
    same = " AND ".join(f"own.{name} IS NOT DISTINCT FROM {keys}.{name}" for name in names)
    numbered = (
        f"(SELECT own.* EXCLUDE ({', '.join(names)}), {keys}.rowid AS {SEGMENT} "
        f"FROM (SELECT *, {named} FROM {rows}) own JOIN {keys} ON {same})"
    )
    found = catalog.run(f"FROM {keys}", budget, doing=doing).fetchall()
    if len({tuple(map(_spelling, key)) for key in found}) < len(found):
        found = _told_apart(found, catalog, keys, budget)
    return found, numbered


def _spelling(value: Any) -> str:
    """Python drops a time's nanoseconds, and JSON has null for a float that is not finite."""
    return repr(None if isinstance(value, float) and not isfinite(value) else value)


def _told_apart(keys: list[Key], catalog: Catalog, table: str, budget: Budget) -> list[Key]:
    """With DuckDB's text for the values of each column in which two would be spelled alike."""
    texts = catalog.run(f"SELECT COLUMNS(*)::VARCHAR FROM {table}", budget).fetchall()
    columns = [
        values if len(set(map(_spelling, values))) == len(set(written)) else written
        for values, written in zip(zip(*keys, strict=True), zip(*texts, strict=True), strict=True)
    ]
    return list(zip(*columns, strict=True))


def read_again(
    query: Query, shape: AnswerShape, constants: Constants | None, catalog: Catalog, budget: Budget
) -> tuple[Query, AnswerShape]:
    """The same query and shape on a catalog in which some tables are replaced."""
    again = reread_query(catalog, {**query.arguments, "constants": constants}, budget)
    if [one.name for one in again.outputs] != [one.name for one in query.outputs]:
        return again, _with_other_outputs(shape, again)
    outputs = dict(zip(query.outputs, again.outputs, strict=True))
    aggregate = outputs[shape.aggregate] if shape.aggregate else None
    return again, replace(shape, keys=[outputs[key] for key in shape.keys], aggregate=aggregate)


def _with_other_outputs(shape: AnswerShape, query: Query) -> AnswerShape:
    """The rows decide which columns a PIVOT has, and whether subtotals need a `grouping`."""
    if shape.aggregate is None:
        return AnswerShape(query.outputs)
    named = [one for one in query.outputs if one.name == shape.aggregate.name]
    if not named:
        message = f"on these rows the query has no column `{shape.aggregate.name}`. Name another."
        raise InputError(message, "column")
    keys = [one for one in query.outputs if not one.aggregated]
    return replace(shape, keys=keys, aggregate=named[0])
