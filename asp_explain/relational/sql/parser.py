"""Parse a user's SQL, and refuse what is not one repeatable, read-only query."""

import json
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.errors import SqlglotError

from asp_explain.errors import InputError, LimitError, UnsupportedError
from asp_explain.relational.sql.functions import (
    CHANGING_FUNCTIONS,
    empty_database,
    function_name,
    parse_statements,
)
from asp_explain.text import Text
from asp_explain.translation.parser import without_parentheses

NESTING_LIMIT = 30  # Of queries inside queries.

_REFUSED: dict[type[exp.Expr], tuple[str, str]] = {
    exp.TableSample: ("sampling", "Filter on a column, so that every run sees the same rows."),
    exp.Columns: ("COLUMNS(…)", "Name the columns."),
    exp.PositionalColumn: ("a column by position", "Name the column."),
    exp.Placeholder: ("a parameter", "Write its value into the query."),
}


@dataclass(frozen=True)
class Parsed:
    text: Text
    tree: exp.Expr

    def place(self, node: exp.Expr | None) -> str:
        """Where a node starts. sqlglot locates only names and literals."""
        while node is not None:
            if starts := [one.meta["start"] for one in node.walk() if "start" in one.meta]:
                return self.text.place(min(starts))
            node = node.parent
        return self.text.name

    def unsupported(self, node: exp.Expr, what: str, remedy: str) -> UnsupportedError:
        return UnsupportedError(f"{what} cannot be explained. {remedy}", self.place(node))


def parse_query(text: Text) -> Parsed:
    is_select = _require_duckdb_syntax(text)
    try:
        tree, *others = parse_statements(text.content)
    except RecursionError:
        raise _too_deep(text) from None
    except SqlglotError as error:
        if not is_select:
            raise not_a_query(text) from None
        syntax, place = misread_syntax(error, text)
        raise UnsupportedError(f"{syntax} is not understood. Use standard SQL.", place) from None
    parsed = Parsed(text, tree)
    writes = tree.find(exp.DML, exp.DDL, exp.Into)
    if others or writes or not isinstance(tree, exp.Query | exp.Values):
        raise not_a_query(text)
    if not is_select and not tree.find(exp.Pivot):
        raise not_a_query(text)
    for node in tree.walk():
        _require_explainable(parsed, node)
    for select in tree.find_all(exp.Select):
        _write_out_windows(select)
    for parentheses in reversed(list(tree.find_all(exp.Subquery))):  # The innermost first.
        _move_limit_inside(parentheses)
    return parsed


def with_quoting_advice(error: InputError, name: str, sql: str) -> InputError:
    """To SQL, text in double or curly quotes is the name of a column, which it then misses."""
    if f'"{name}"' not in sql and not name.startswith(tuple("‘’“")):
        return error
    return InputError(f"{error} If it is meant as text, put it in straight single quotes: '…'.")


def _require_duckdb_syntax(text: Text) -> bool:
    """DuckDB's parser decides what is valid, since sqlglot would accept more.

    Returns whether it sees one SELECT. To DuckDB, a PIVOT without IN is two statements.
    """
    if "\0" in text.content:
        place = text.place(text.content.index("\0"))
        raise InputError("here is a NUL character. Save the query as UTF-8 text.", place)
    with empty_database().cursor() as cursor:
        [(report,)] = cursor.execute("SELECT json_serialize_sql(?)", [text.content]).fetchall()
    if not report.startswith('{"error":true'):
        try:
            count = len(json.loads(report)["statements"])
        except RecursionError:
            raise _too_deep(text) from None
        if count != 1:
            raise InputError(f"give one SELECT statement; here are {count}.", text.name)
        return True
    error = json.loads(report)
    if "depth" in error["error_message"]:
        raise _too_deep(text)
    if error["error_type"] != "parser":
        if "pivot" in text.content.lower():
            return False
        raise not_a_query(text)
    before = text.content.encode()[: int(error.get("position", 2**62))].decode(errors="ignore")
    message = error["error_message"].splitlines()[0]
    raise InputError(f"{message}. Check the SQL just before this point.", text.place(len(before)))


def _require_explainable(parsed: Parsed, node: exp.Expr) -> None:
    if refusal := _REFUSED.get(type(node)):
        raise parsed.unsupported(node, *refusal)
    is_call = isinstance(node, exp.Rand | exp.Uuid | exp.Anonymous)
    if is_call and function_name(node) in CHANGING_FUNCTIONS:
        what = f"`{function_name(node)}`, which changes from run to run,"
        raise parsed.unsupported(node, what, "Store its values in a column.")
    if isinstance(node, exp.Select):
        depth, outer = 0, node.parent_select
        while outer is not None:
            depth, outer = depth + 1, outer.parent_select
        if depth > NESTING_LIMIT:
            raise _too_deep(parsed.text)


def _write_out_windows(select: exp.Select) -> None:
    """Copy each definition of the WINDOW clause to the calls that name it."""
    definitions = {one.name.casefold(): one for one in select.args.get("windows") or ()}
    if not definitions:
        return
    select.set("windows", None)
    calls = [window for window in select.find_all(exp.Window) if window.parent_select is select]
    for window in [*definitions.values(), *calls]:
        if base := definitions.get(window.alias.casefold()):
            for key, value in base.copy().args.items():
                if key in ("partition_by", "order", "spec") and not window.args.get(key):
                    window.set(key, value)
            window.set("alias", None)


def _move_limit_inside(parentheses: exp.Subquery) -> None:
    """`(SELECT … ORDER BY x) LIMIT 1` means the same without the parentheses."""
    inner = without_parentheses(parentheses.this)
    if not isinstance(inner, exp.Query) or inner.args.get("limit") or inner.args.get("offset"):
        return
    if inner.args.get("order") and parentheses.args.get("order"):  # DuckDB applies both in turn.
        return
    for clause in "order", "limit", "offset":
        if value := parentheses.args.get(clause):
            parentheses.set(clause, None)
            inner.set(clause, value)


def misread_syntax(error: SqlglotError, text: Text) -> tuple[str, str]:
    """Words for the part of a text that sqlglot could not read, and its place."""
    first = next(iter(getattr(error, "errors", ())), None)
    if not first:
        return "the syntax", text.name
    return f"the syntax near `{first['highlight']}`", f"{text.name}:{first['line']}:{first['col']}"


def not_a_query(text: Text) -> InputError:
    return InputError("only a SELECT can be explained, and nothing may be written.", text.name)


def not_a_table(function: str, place: str) -> InputError:
    return InputError(
        f"a query reads only the tables that were given, and `{function}` is none. "
        "Pass the file as data, and use its name.",
        place,
    )


def _too_deep(text: Text) -> LimitError:
    message = f"the query nests past the limit of {NESTING_LIMIT} levels. Flatten it."
    return LimitError(message, text.name)
