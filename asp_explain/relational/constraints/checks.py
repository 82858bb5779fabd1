"""Conditions on a single row: `t: not null(a, b)` and `t: check(any SQL condition)`."""

import re
from typing import Any

from sqlglot import exp

from asp_explain.errors import InputError
from asp_explain.relational.catalog import Catalog, Table, quote
from asp_explain.relational.constraints.kinds import Check, Stated
from asp_explain.relational.constraints.notations import NAME, NAMES, NotationLine
from asp_explain.relational.row_expressions import require_no_lost_order
from asp_explain.relational.sql.parser import parse_query, with_quoting_advice
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import find
from asp_explain.text import Text

_TABLE = rf"(?P<table>(?:(?![\n{{]){NAME})+):[^\S\n]*"
_NOT_NULL = re.compile(rf"{_TABLE}(?i:not[\s_]*null)\s*\((?P<columns>{NAMES})\)")
_CHECK = re.compile(rf"{_TABLE}(?i:check)\s*\(")
_SQL_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|--.*|[()]""")
#: These follow three-valued logic, unlike IS NULL, `coalesce` and `greatest`.
_THREE_VALUED = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Paren, exp.And, exp.Or, exp.Not),
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.In, exp.Like),
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg),
)


def end_of_check(text: Text, start: int) -> int | None:
    """Just past the closing bracket, if a `check` starts here. It may hold `%` and line breaks."""
    if not (opening := _CHECK.match(text.content, start)):
        return None
    depth = 1
    for token in _SQL_TOKEN.finditer(text.content, opening.end()):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth:
            return token.end()
    raise InputError("this `check(` is never closed. Add the `)`.", text.place(opening.end() - 1))


def read_check(line: NotationLine) -> Check:
    """The line runs from the table's name to `end_of_check`."""
    opening = _CHECK.match(line.content)
    assert opening
    table, condition = line.table(opening, "table"), line.content[opening.end() : -1]
    return row_check(line.stated, table, condition, line.catalog, line.budget)


def read_not_null(line: NotationLine) -> list[Check] | None:
    """A check for each column, or None if the line is in another notation."""
    if not (found := _NOT_NULL.fullmatch(line.content)):
        return None
    table = line.table(found, "table")
    if not (columns := line.columns(table, found, "columns")):
        raise InputError("name one column or more in `not null(…)`.", line.place())
    return [not_null(line.stated, table, column) for column in columns]


def not_null(stated: Stated, table: Table, column: str) -> Check:
    return Check(stated, table, f"{quote(column)} IS NOT NULL", ((column, column),), column)


def row_check(
    stated: Stated, table: Table, condition: str, catalog: Catalog, budget: Budget
) -> Check:
    """DuckDB runs the condition as it was written. We only look up the columns that it names."""
    nodes = _nodes(condition, stated.place)
    # The qualifier is the table's name, or a column of which a field is read.
    parts = (part for one in nodes if isinstance(one, exp.Column) for part in reversed(one.parts))
    written = {part.name.lower(): part.name for part in parts}
    own = {name: find(name, table.columns) for name in written.values()}
    known = tuple((name, column) for name, column in own.items() if column)
    is_three_valued = all(isinstance(one, _THREE_VALUED) for one in nodes)
    check = Check(stated, table, condition, known, null_is_unknown=is_three_valued)
    stored = catalog.load(table.name, budget, check.columns)
    try:
        [kind] = catalog.describe(
            f"(SELECT ({condition}\n) FROM {check.rows(stored.sql)})"
        ).values()
    except InputError as error:
        for name in own:  # A misspelt column is the likely cause, and this suggests the right one.
            try:
                table.column(name, stated.place)
            except InputError as unknown:
                raise with_quoting_advice(unknown, name, condition) from None
        raise InputError(str(error), stated.place) from None
    _require_no_whole_row(check, stored.sql, catalog)
    if any(column in table.ranked for column in check.columns):
        require_no_lost_order(Text(condition, stated.place), table, catalog, budget)
    if kind != "BOOLEAN":
        message = f"`{condition.strip()}` is a value, and no condition. Compare it with something."
        raise InputError(message, stated.place)
    try:  # A cast may fail on some row. Here, the error can still name the check.
        catalog.run(f"SELECT count(*) FROM ({check.violations(stored.sql)})", budget)
    except InputError as error:
        raise InputError(str(error), stated.place) from None
    return check


def _require_no_whole_row(check: Check, relation: str, catalog: Catalog) -> None:
    """The table's name is a value too: the row, of which the copy has only the named columns."""
    name = check.table.name
    if any(written.lower() == name.lower() for written, _ in check.names):  # A column hides it.
        return
    # Beside two columns of that name, DuckDB finds just this use of it ambiguous.
    rival = f"(SELECT 1 AS {quote(name)})"
    try:
        catalog.describe(
            f"(SELECT ({check.condition}\n) FROM {check.rows(relation)}, {rival}, {rival})"
        )
    except InputError:
        message = f"`{name}` stands for the whole row here. Name each column that the check reads."
        raise InputError(message, check.stated.place) from None


def _nodes(condition: str, place: str) -> list[exp.Expr]:
    try:
        tree: Any = parse_query(Text(f"SELECT ({condition}\n)", "check")).tree
    except InputError as error:
        raise InputError(str(error).partition(": ")[2], place) from None
    if any(one.find(exp.Query, exp.AggFunc, exp.Window, exp.Star) for one in tree.expressions):
        raise InputError(
            "a check reads one row, so it can hold no subquery, aggregate or window. "
            "Write an inclusion (`child[a] <= parent[b]`) or a denial (`:- …`) instead.",
            place,
        )
    return [node for one in tree.expressions for node in one.walk()]
