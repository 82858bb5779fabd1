"""Parse a user's SQL, and refuse what is not one repeatable, read-only query."""

import json
import re
from dataclasses import dataclass
from functools import cache

import duckdb
import sqlglot
from sqlglot import exp

from asp_explain.errors import InputError, LimitError, UnsupportedError
from asp_explain.text import Text

NESTING_LIMIT = 30  # Of queries inside queries.

_CHANGING = {"random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "nextval", "setseed"}
_REFUSED: dict[type[exp.Expr], tuple[str, str]] = {
    exp.Pivot: ("PIVOT", "Use GROUP BY with FILTER."),
    exp.TableSample: ("sampling", "Filter on a column, so that every run sees the same rows."),
    exp.Rollup: ("ROLLUP", "Ask for each grouping apart."),
    exp.Cube: ("CUBE", "Ask for each grouping apart."),
    exp.GroupingSets: ("GROUPING SETS", "Ask for each grouping apart."),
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
    _require_duckdb_syntax(text)
    try:
        [tree] = [
            one for one in sqlglot.parse(text.content, "duckdb") if one and one.key != "semicolon"
        ]
    except RecursionError:
        raise _too_deep(text) from None
    except sqlglot.errors.SqlglotError as error:
        first = next(iter(getattr(error, "errors", ())), None)
        place = f"{text.name}:{first['line']}:{first['col']}" if first else text.name
        near = f" near `{first['highlight']}`" if first else ""
        raise UnsupportedError(
            f"the syntax{near} is not understood. Use standard SQL.", place
        ) from None
    parsed = Parsed(text, tree)
    if not isinstance(tree, exp.Query | exp.Values) or tree.find(exp.DML, exp.DDL, exp.Into):
        raise _not_a_query(text)
    for node in tree.walk():
        _require_explainable(parsed, node)
    return parsed


def _require_duckdb_syntax(text: Text) -> None:
    """DuckDB's parser decides what is valid; sqlglot would accept more."""
    if "\0" in text.content:
        place = text.place(text.content.index("\0"))
        raise InputError("here is a NUL character. Save the query as UTF-8 text.", place)
    with _parser().cursor() as cursor:
        [(report,)] = cursor.execute("SELECT json_serialize_sql(?)", [text.content]).fetchall()
    if not report.startswith('{"error":true'):
        try:
            count = len(json.loads(report)["statements"])
        except RecursionError:
            raise _too_deep(text) from None
        if count != 1:
            raise InputError(f"give one SELECT statement; here are {count}.", text.name)
        return
    error = json.loads(report)
    if "depth" in error["error_message"]:
        raise _too_deep(text)
    if error["error_type"] != "parser":
        raise _not_a_query(text)
    before = text.content.encode()[: int(error.get("position", 2**62))].decode(errors="ignore")
    message = error["error_message"].splitlines()[0]
    raise InputError(f"{message}. Check the SQL just before this point.", text.place(len(before)))


def _require_explainable(parsed: Parsed, node: exp.Expr) -> None:
    if refusal := _REFUSED.get(type(node)):
        raise parsed.unsupported(node, *refusal)
    if isinstance(node, exp.Window):
        what = f"the window function `{function_name(node.this)}`"
        raise parsed.unsupported(node, what, "Use GROUP BY, or a subquery with an aggregate.")
    if isinstance(node, exp.Rand | exp.Uuid | exp.Anonymous) and function_name(node) in _CHANGING:
        what = f"`{function_name(node)}`, which changes from run to run,"
        raise parsed.unsupported(node, what, "Store its values in a column.")
    if isinstance(node, exp.Select):
        depth, outer = 0, node.parent_select
        while outer is not None:
            depth, outer = depth + 1, outer.parent_select
        if depth > NESTING_LIMIT:
            raise _too_deep(parsed.text)


def function_name(node: exp.Expr) -> str:
    return re.split(r"\W", node.sql("duckdb").lstrip('"'))[0].lower()


@cache
def aggregate_names() -> frozenset[str]:
    """DuckDB's aggregates, and the macros that wrap one. sqlglot does not know them all."""
    select = "SELECT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'"
    with _parser().cursor() as cursor:
        names = [name for (name,) in cursor.execute(select).fetchall()]
    return frozenset([*names, "geomean", "geometric_mean", "wavg", "weighted_avg"])


def _not_a_query(text: Text) -> InputError:
    return InputError("only a SELECT can be explained, and nothing may be written.", text.name)


def _too_deep(text: Text) -> LimitError:
    message = f"the query nests past the limit of {NESTING_LIMIT} levels. Flatten it."
    return LimitError(message, text.name)


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"enable_external_access": False, "threads": 1})
