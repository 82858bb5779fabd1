"""A user's expression over one row of a table, as in `exogenous`, `players` or `before`."""

from typing import Any

from sqlglot import exp

from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.relational.catalog import Catalog, Table, quote
from asp_explain.relational.foreign import expression_from_dialect
from asp_explain.relational.sql.binder import bind_query
from asp_explain.relational.sql.dialects import printed_or_refused
from asp_explain.relational.sql.enums import LostOrder
from asp_explain.relational.sql.functions import returns_rows
from asp_explain.relational.sql.parser import parse_query
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import find
from asp_explain.text import Text

_NESTED = ("STRUCT", "MAP", "UNION", "JSON", "VARIANT")  # The types whose fields a dot reads.
_ARITHMETIC = (exp.Literal, exp.Paren, exp.Or, exp.Neg, exp.Sub, exp.Div)  # As in 2024-01.


def row_value(catalog: Catalog, name: str, text: str, purpose: str, budget: Budget) -> str:
    """The expression as SQL over the table's copy, which is loaded."""
    return _checked(catalog, name, text, purpose, budget)[0]


def row_condition(catalog: Catalog, name: str, text: str, purpose: str, budget: Budget) -> str:
    """The same for a condition. SQL takes any number but 0 for true, which a user never means."""
    sql, value = _checked(catalog, name, text, purpose, budget)
    is_constant = all(isinstance(one, _ARITHMETIC) for one in value.walk())
    numbers = [one.name for one in value.find_all(exp.Literal) if one.is_number]
    if is_constant and set(numbers) - {"0", "1"}:
        message = f"`{text}` is a number, and no condition. Compare a column with it."
        raise InputError(message, f"{purpose} `{name}`")
    return f"{sql}::BOOLEAN"


def require_no_lost_order(value: Text, table: Table, catalog: Catalog, budget: Budget) -> None:
    """Refuse an expression that compares an enum by size, as the binder does for a query."""
    select = Text(f"SELECT\n{value.content}\nFROM {quote(table.name)}", value.name)
    try:
        bind_query(select, catalog, budget)
    except LostOrder:
        raise
    except (InputError, UnsupportedError):  # DuckDB reads more than the binder does.
        return


def _checked(
    catalog: Catalog, name: str, text: str, purpose: str, budget: Budget
) -> tuple[str, exp.Expr]:
    table, where = catalog.table(name, purpose, budget), f"{purpose} `{name}`"
    if catalog.view(table.name) is not None:
        raise InputError(f"`{name}` is a view. Name the tables that it reads.", purpose)
    select = Text(f"SELECT\n{_in_duckdb(Text(text, where), table, catalog, budget)}", where)
    value = _only_value(select)
    paths = {one: _path(one, table, catalog, where) for one in value.find_all(exp.Column)}
    stored = catalog.load(table.name, budget, [column for column, *_ in paths.values()])
    named = value.transform(lambda one: _reference(*paths[one]) if one in paths else one)
    sql = f"({printed_or_refused(named, select)})"
    try:
        catalog.describe(f"(SELECT {sql} FROM {stored.sql})")
    except InputError as error:
        raise InputError(str(error), where) from None
    if any(column in table.ranked for column, *_ in paths.values()):
        require_no_lost_order(Text(sql, where), table, catalog, budget)
    return sql, value


def _in_duckdb(text: Text, table: Table, catalog: Catalog, budget: Budget) -> str:
    """It is in the queries' dialect if that can be translated, and else in DuckDB's."""
    if text.content in table.columns:
        return quote(text.content)
    if catalog.dialect == "duckdb":
        return text.content
    try:
        return expression_from_dialect(text, table.name, catalog.dialect, catalog, budget)
    except (InputError, UnsupportedError) as obstacle:
        notify(f"`{text.content}` is read as DuckDB's SQL, not as {catalog.dialect}. {obstacle}")
        return text.content


def _only_value(select: Text) -> exp.Expr:
    tree: Any = parse_query(select).tree
    clauses = [key for key, value in tree.args.items() if value]
    if (
        clauses != ["expressions"]
        or len(tree.expressions) > 1
        or tree.expressions[0].find(exp.Query, exp.AggFunc, exp.Window, exp.Star)
        or returns_rows(tree.expressions[0])
    ):
        message = "give one expression over the table's own columns, with one value for each row."
        raise InputError(message, select.name)
    value: exp.Expr = tree.expressions[0].unalias()
    for column in value.find_all(exp.Column):
        if column.table and column.name.lower() in _variables_around(column):
            message = f"`{column.name}` is both a column and a variable here. Rename the variable."
            raise InputError(message, select.name)
    return value


def _variables_around(node: exp.Expr) -> set[str]:
    """Those of the lambdas and comprehensions that hold it. They would hide a bare column."""
    match binder := node.find_ancestor(exp.Lambda, exp.Comprehension):
        case exp.Lambda():
            return {one.name.lower() for one in binder.expressions} | _variables_around(binder)
        case exp.Comprehension():
            return {binder.expression.name.lower()} | _variables_around(binder)
    return set()


def _path(node: exp.Column, table: Table, catalog: Catalog, where: str) -> list[str]:
    """The table's column that a dotted name reads, followed by the fields that it takes from it."""
    parts = [part.name for part in node.parts]
    for start, part in enumerate(parts[:-1], 1):
        if find(part, [table.name]) or find(".".join(parts[:start]), [table.name]):
            return [table.column(parts[start], where), *parts[start + 1 :]]
        if (column := find(part, table.columns)) and table.columns[column].startswith(_NESTED):
            return [column, *parts[start:]]
    other = node.table and find(node.table, catalog.names)
    if other and not catalog.table(other).view:
        message = f"`{'.'.join(parts)}` is of another table. Use only columns of `{table.name}`."
        raise InputError(message, where)
    column = table.column(node.name, where)
    if node.table:  # The query may have this alias for the table, or for another one.
        notify(f"{where}: `{'.'.join(parts)}` is read as the column `{column}` of `{table.name}`.")
    return [column]


def _reference(column: str, *fields: str) -> exp.Expr:
    value: exp.Expr = exp.column(column, quoted=True)
    for name in fields:
        value = exp.Dot(this=exp.paren(value), expression=exp.to_identifier(name, quoted=True))
    return value
