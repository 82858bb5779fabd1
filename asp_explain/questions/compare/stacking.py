"""One relation with a table's rows from both sides of a comparison, and how the sides differ."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from asp_explain.arrays import Bools
from asp_explain.errors import notify
from asp_explain.questions.compare.game import ID, SIDE
from asp_explain.questions.compare.question import AFTER, BEFORE, SIDES, CompareQuestion
from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.relational.queries import bound_of
from asp_explain.relational.sql import plan as plans
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import FLOATS, VACANT, Table, find

Scratch = Callable[[], str]

_CELLS = "__ax_cells"
_STRICTLY_EQUAL = re.compile(r"\w*INT|U?INTEGER|DECIMAL[(\d,)]*|BOOLEAN|DATE|TIMESTAMP[\w ]*")


def stacked_rows(question: CompareQuestion, name: str, scratch: Scratch, budget: Budget) -> str:
    """A table's rows of both sides, with the columns that the question has read so far."""
    home, selects = question.catalog, []
    unused = added_in_vain(question, name, budget)
    columns = [one for one in home.columns_read(name) if one not in unused]
    blanks = [f"NULL::{home.table(name).columns[one]} AS {quote(one)}" for one in unused]
    tables = [period.catalog.table(name, "before", budget) for period in question.periods]
    converted = [converted_columns(tables[side], tables[1 - side], columns) for side in SIDES]
    for side, (period, table) in enumerate(zip(question.periods, tables, strict=True)):
        own = [table.column(one, "before") for one in columns]
        stored = period.catalog.load(table.name, budget, own)
        values = [
            f"{quote(theirs)} AS {quote(ours)}" for theirs, ours in zip(own, columns, strict=True)
        ]
        rows = stored.sql
        if converted[side]:
            cells = ", ".join(quote(table.column(one)) for one in converted[side])
            given = period.catalog.as_given(table.name, scratch)
            rows += f" JOIN (SELECT {ROW}, [{cells}] AS {_CELLS} FROM {given}) USING ({ROW})"
            values.append(_CELLS)
        select = (
            f"SELECT {', '.join([*values, *blanks, f'2 * {ROW} + {side} AS {ROW}'])} "
            f"FROM {rows} WHERE {period.conditions.get(name, 'true')}"
        )
        if period.catalog is not home:
            home.receive(received := scratch(), period.catalog, select)
            select = f"FROM {received}"
        selects.append(select)
    selects = [_with_cells(selects[side], converted[side], selects[1 - side]) for side in SIDES]
    return f"({' UNION ALL '.join(selects)})"


def converted_columns(table: Table, other: Table, columns: Sequence[str]) -> list[str]:
    """The columns whose cells one snapshot's file has converted, and the other keeps as text."""

    def kind(own: Table, column: str) -> str:
        return own.columns[own.column(column, "before")]

    texts = (one for one in columns if table.written and kind(other, one) == "VARCHAR")
    return [one for one in texts if kind(table, one) not in ("VARCHAR", VACANT)]


def _with_cells(select: str, converted: Sequence[str], other: str) -> str:
    """A cell such as `NA` or `1.50` stays as it is written, if the other side has that text."""
    if not converted:
        return select
    items = []
    for k, column in enumerate(map(quote, converted), 1):
        cells = f"own.{_CELLS}[{k}]", f"trim(own.{_CELLS}[{k}])"
        cases = (f"WHEN {one} IN (SELECT {column} FROM ({other})) THEN {one}" for one in cells)
        items.append(f"CASE {' '.join(cases)} ELSE {column}::VARCHAR END AS {column}")
    return f"SELECT * EXCLUDE ({_CELLS}) REPLACE ({', '.join(items)}) FROM ({select}) AS own"


def added_in_vain(question: CompareQuestion, name: str, budget: Budget) -> list[str]:
    """The columns that the earlier snapshot lacks, and that a `*` takes in but nothing uses."""
    earlier = question.periods[BEFORE].catalog.table(name, "before", budget)
    added = [one for one in question.catalog.columns_read(name) if not find(one, earlier.columns)]
    if not added or (bound := bound_of(question.query)) is None:
        return []
    root, subqueries = bound.relation.plan, bound.found.subqueries
    live = plans.live_names(root, subqueries, list(bound.relation.columns))
    used = {
        own
        for scan in plans.walk(root, subqueries)
        if isinstance(scan, plans.Scan) and scan.table.name == name
        for column, own in scan.columns.items()
        if column in live
    }
    by = " ".join(question.by.headings) if question.by else ""
    used |= {one for one in added if re.search(rf"(?<!\w){re.escape(one)}(?!\w)", by, re.I)}
    return [one for one in added if one not in used]


def count_changes(
    question: CompareQuestion, name: str, scratch: Scratch, budget: Budget
) -> tuple[int, int]:
    """How many of a table's rows on both sides changed, and how many there are."""
    catalog, rows = question.catalog, stacked_rows(question, name, scratch, budget)
    if question.of_snapshots:
        unmatched = unmatched_rows(catalog, name, rows)
        select = f"SELECT sum(surplus), sum(size) FROM ({unmatched})"
        [(changes, size)] = catalog.run(select, budget).fetchall()
        return changes or 0, size or 0
    select = f"SELECT count(*) - count_if({SIDE} = 1), count_if({SIDE} = 1) FROM {rows}"
    [sizes] = catalog.run(select, budget).fetchall()
    for side, word in (BEFORE, "before"), (AFTER, "after"):
        if not sizes[side] and (condition := question.periods[side].written.get(name)):
            notify(f"{word}: no row of `{name}` has {condition}. Check the condition.")
    total = sum(filter(None, sizes))
    return total, total


def is_reordered(question: CompareQuestion, name: str, scratch: Scratch, budget: Budget) -> bool:
    """Whether a table's snapshots differ in the order of their rows."""
    catalog, rows = question.catalog, stacked_rows(question, name, scratch, budget)
    unmatched = unmatched_rows(catalog, name, rows, in_order=True)
    return bool(catalog.run(f"FROM ({unmatched}) WHERE surplus > 0 LIMIT 1", budget).fetchall())


def aligned(
    catalog: Catalog, table: str, changed: Bools, scratch: Scratch, budget: Budget
) -> tuple[str, Bools]:
    """The stacked rows numbered so that an unchanged segment has the same places on both sides.

    Then it makes no difference to any order which side it is taken from. The other rows stay
    between the same unchanged ones. Where those come in another order among each other, any
    segment whose rows moved has changed too.
    """
    catalog.register(same := scratch(), {"segment": np.flatnonzero(~changed)})
    is_same = f"{ID} // 2 IN (FROM {same})"
    place = f"row_number() OVER (PARTITION BY {SIDE} ORDER BY {ROW})"
    placed = f"SELECT {ID} // 2 AS segment, {place} AS place FROM {table} WHERE {is_same}"
    swapped = f"SELECT 1 FROM ({placed}) GROUP BY place HAVING min(segment) < max(segment) LIMIT 1"
    if catalog.run(swapped, budget).fetchall():
        moved = (
            f"SELECT {ID} // 2 AS segment FROM {table} GROUP BY 1, {ROW} // 2 HAVING count(*) = 1"
        )
        segments = catalog.run(moved, budget).fetchnumpy()["segment"]
        return table, changed | np.isin(np.arange(len(changed)), segments)
    passed = f"count_if({is_same}) OVER (PARTITION BY {SIDE} ORDER BY {ROW})"
    marked = (
        f"SELECT *, {passed} AS __ax_passed, if({is_same}, -1, {ROW} // 2) AS __ax_own FROM {table}"
    )
    number = f"2 * (dense_rank() OVER (ORDER BY __ax_passed, __ax_own) - 1) + {SIDE}"
    select = f"SELECT * EXCLUDE (__ax_passed, __ax_own) REPLACE ({number} AS {ROW}) FROM ({marked})"
    catalog.run(f"CREATE TABLE {(new := scratch())} AS FROM ({select}) ORDER BY {ROW}", budget)
    return new, changed


def unmatched_rows(
    catalog: Catalog, name: str, rows: str, segment: str = "true", in_order: bool = False
) -> str:
    """For each set of equal rows in a `segment`: its `size`, and the `surplus` of one side.

    With `in_order`, equal rows also have the same place among the segment's rows of their side.
    """
    types = catalog.describe(rows)
    values = [
        one for column in catalog.columns_read(name) for one in _as_spelt(column, types[column])
    ]
    if in_order:
        place = f"row_number() OVER (PARTITION BY {SIDE}, {segment} ORDER BY {ROW})"
        rows, values = f"(SELECT *, {place} AS __ax_place FROM {rows})", [*values, "__ax_place"]
    surplus = f"abs(sum(2 * ({SIDE}) - 1))"
    return (
        f"SELECT count(*) AS size, {surplus} AS surplus, any_value({segment}) AS segment "
        f"FROM {rows} GROUP BY ({', '.join([*values, segment])})"
    )


def _as_spelt(column: str, sql_type: str) -> list[str]:
    """Values that are equal only if no query can tell two of the column's apart.

    One can tell `Ann` from `ann` under any collation, a month from 30 days, and −0 from 0.
    """
    name = quote(column)
    if sql_type in FLOATS:
        return [name, f"signbit({name})"]
    if _STRICTLY_EQUAL.fullmatch(sql_type):
        return [name]
    spelling = f"encode({name}::VARCHAR)"
    return [spelling] if sql_type == "VARCHAR" else [name, spelling]
