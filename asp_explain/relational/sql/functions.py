"""Function calls, kept as the user wrote them.

sqlglot reads a call into a form that is common to all dialects, and printing that form drops
arguments and swaps functions. So a function that DuckDB knows stays a name with its arguments,
unless the tracer has to understand it.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, ClassVar

import duckdb
from sqlglot import Generator, TokenType, exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import SqlglotError
from sqlglot.generators.duckdb import DuckDBGenerator
from sqlglot.parsers.duckdb import DuckDBParser

from asp_explain.relational.sql.method_calls import MethodCall, as_plain_calls

#: Functions that keep sqlglot's nodes, which print as the same function of the same arguments.
_UNDERSTOOD = frozenset(
    [
        *("abs", "ceil", "ceiling", "floor", "round", "trunc", "sign", "mod"),
        *("sqrt", "pow", "power", "exp", "ln", "log", "log10"),
        *("coalesce", "ifnull", "nullif", "if", "greatest", "least"),
        *("lower", "lcase", "upper", "ucase", "length", "len", "char_length"),
        *("substring", "substr", "trim", "ltrim", "rtrim", "year", "month", "day"),
        *("cast", "try_cast", "extract", "position", "overlay", "exists", "map"),
    ]
)
#: Most queries call no others, and so need not wait for DuckDB's list of functions.
_COMMON_AGGREGATES = frozenset(["sum", "count", "avg", "min", "max"])
#: DuckDB's parser handles these itself, so its list lacks them.
_AGGREGATE_KEYWORDS = frozenset(["grouping", "grouping_id", "percentile_cont", "percentile_disc"])
#: DuckDB's volatile functions, and the macros that call one. `error` always fails alike.
CHANGING_FUNCTIONS = frozenset(
    {
        *("random", "setseed", "uuid", "uuidv4", "uuidv7", "gen_random_uuid"),
        *("nextval", "currval", "setval", "sleep_ms", "pg_sleep", "write_log"),
        *("current_query", "current_query_id", "current_connection_id", "current_transaction_id"),
        *("stats", "vector_type"),
    }
)
_UNNESTS = frozenset(["unnest", "unlist"])
_OPERATIONS = (exp.Binary, exp.Unary, exp.Predicate, exp.Func, exp.Bracket)


class SetFunction(exp.Expression, exp.AggFunc):
    """A call of an aggregate or window function, with each of its modifiers in a place of its own.

    `nulls` is IGNORE or RESPECT, and `within` says that `order` was written as WITHIN GROUP.
    """

    arg_types: ClassVar[dict[str, bool]] = {
        "this": True,
        **dict.fromkeys(["expressions", "distinct", "order", "within", "nulls", "where"], False),
    }


@dataclass(frozen=True)
class _FunctionNames:
    every: frozenset[str]
    over_sets: frozenset[str]  # Aggregates, the macros that call one, and window functions.
    set_returning: frozenset[str]


class _CallParser(DuckDBParser):
    FUNC_TOKENS: ClassVar = {*DuckDBParser.FUNC_TOKENS, TokenType.APPLY}
    #: sqlglot also has LIST here, and so reads `list(x)[2]` as the constant `[2]`.
    ARRAY_CONSTRUCTORS: ClassVar = {"ARRAY": exp.Array}

    def _parse_function_call(
        self, functions: Any = None, anonymous: bool = False, *rest: Any, **options: Any
    ) -> exp.Expr | None:
        if self._next.token_type == TokenType.L_PAREN:
            anonymous = anonymous or _stays_as_written(self._curr.text.lower())
        return super()._parse_function_call(functions, anonymous, *rest, **options)

    def _parse_field(self, *rest: Any, **options: Any) -> exp.Expr | None:
        follows_dot = self._prev.token_type == TokenType.DOT and options.get("anonymous_func")
        field = super()._parse_field(*rest, **options)
        is_call = isinstance(field, exp.Anonymous | SetFunction)
        return MethodCall(this=field) if follows_dot and is_call else field

    def _parse_column_ops(self, this: exp.Expr | None) -> exp.Expr | None:
        start, chain = self._index, super()._parse_column_ops(this)
        if chain is None or self._index == start:
            return chain
        return as_plain_calls(chain, _called_on)

    def _parse_disjunction(self) -> exp.Expr | None:
        return self._with_text(super()._parse_disjunction)

    def _parse_equality(self, *rest: Any, **options: Any) -> exp.Expr | None:
        return self._with_text(partial(super()._parse_equality, *rest, **options))

    def _parse_bitwise(self) -> exp.Expr | None:
        return self._with_text(super()._parse_bitwise)

    def _with_text(self, parse: Callable[[], exp.Expr | None]) -> exp.Expr | None:
        """Note how an operation or a call was typed, and where it ends."""
        first, node = self._curr, parse()
        if node is not None and not isinstance(node, exp.Column | exp.Literal):
            node.meta.update(typed=self._find_sql(first, self._prev), end=self._prev.end)
        return node

    def _parse_lambda(self, alias: bool = False) -> exp.Expr | None:
        """`f(doc -> 'key')` reads JSON, where sqlglot would see a lambda."""
        ahead = [token.token_type for token in self._tokens[self._index + 1 : self._index + 3]]
        if ahead == [TokenType.ARROW, TokenType.STRING]:
            return self._parse_assignment()
        return super()._parse_lambda(alias)

    def _parse_window(self, this: exp.Expr | None, alias: bool = False) -> exp.Expr | None:
        """Every call passes through here, and gets its FILTER, WITHIN GROUP and OVER."""
        call = super()._parse_window(this, alias)
        if not isinstance(this, exp.Anonymous) or not is_over_sets(function_name(this)):
            return call
        if isinstance(call, exp.Window):
            call.set("this", _set_function(call.this))
            return call
        return call and _set_function(call)

    def _parse_simplified_pivot(self, is_unpivot: bool | None = None) -> Any:
        """As a SELECT from the pivot, which can take ORDER BY and LIMIT and stand in a CTE."""
        pivot = exp.Subquery(this=super()._parse_simplified_pivot(is_unpivot))
        return self._parse_query_modifiers(exp.select("*").from_(pivot, copy=False))


def _call_sql(printer: Generator, call: SetFunction) -> str:
    inside, after = printer.expressions(call, flat=True), ""
    if call.args.get("distinct"):
        inside = f"DISTINCT {inside}"
    if order := printer.expressions(call, key="order", flat=True):
        if call.args.get("within"):
            after = f" WITHIN GROUP (ORDER BY {order})"
        else:
            inside += f" ORDER BY {order}"
    if nulls := call.args.get("nulls"):
        inside += f" {nulls} NULLS"
    if where := printer.sql(call, "where"):
        after += f" FILTER(WHERE {where})"
    return f"{call.name.upper()}({inside.lstrip()}){after}"


class _CallPrinter(DuckDBGenerator):
    TRANSFORMS: ClassVar = {**DuckDBGenerator.TRANSFORMS, SetFunction: _call_sql}


def parse_statements(text: str) -> list[exp.Expr]:
    dialect = DuckDB()
    statements = _CallParser(dialect=dialect).parse(dialect.tokenize(text), text)
    return [one for one in statements if one and not isinstance(one, exp.Semicolon)]


def printed(node: exp.Expr, **options: Any) -> str:
    """The SQL of anything that `parse_statements` gave. The options are sqlglot's."""
    return _CallPrinter(dialect=DuckDB(), comments=False, **options).generate(node)


def as_typed(tree: exp.Expr) -> exp.Expr:
    """A copy that prints each expression as it was typed, unless it has been edited since."""

    def typed(node: exp.Expr) -> exp.Expr:
        text = node.meta.get("typed") if isinstance(node, _OPERATIONS) else None
        # sqlglot shifts an index by one as it reads it, and can shift only its own nodes back.
        if text and not node.find_ancestor(exp.Bracket):
            with suppress(SqlglotError):  # Some parts are no expressions by themselves.
                if parse_statements(text) == [node]:
                    return exp.Var(this=text)
        return node

    return tree.transform(typed)


def function_name(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous | SetFunction):
        return node.name.lower()
    return re.split(r"\W", printed(node).lstrip('"'))[0].lower()


def is_known(name: str) -> bool:
    """Whether DuckDB has a function of this name."""
    return name in _names().every


def is_over_sets(name: str) -> bool:
    """Whether DuckDB has an aggregate or a window function of this name."""
    return name in _COMMON_AGGREGATES or name in _names().over_sets


def returns_rows(value: exp.Expr) -> bool:
    """Whether an expression calls a function that gives any number of rows, as `unnest` does."""
    if value.find(exp.Explode, exp.Unnest):
        return True
    return any(
        function_name(call) in _names().set_returning for call in value.find_all(exp.Anonymous)
    )


def _stays_as_written(name: str) -> bool:
    return name not in _UNDERSTOOD and (name in _COMMON_AGGREGATES or name in _names().every)


def _called_on(call: exp.Expr, value: exp.Expr) -> exp.Expr:
    """A method call as the node that the plain call would have."""
    name, arguments = function_name(call), [value, *call.expressions]
    if name == "position":  # The keyword has another order of arguments than the function.
        return exp.Anonymous(this="instr", expressions=arguments)
    if name not in _UNDERSTOOD:
        call.set("expressions", arguments)
        return call
    by_name = {f"a{k}": one for k, one in enumerate(arguments)}
    [plain] = parse_statements(f"{name}({', '.join(by_name)})")
    for column in list(plain.find_all(exp.Column)):
        argument = by_name[column.name]
        is_operand = name == "mod" and isinstance(argument, exp.Binary)
        column.replace(exp.paren(argument, copy=False) if is_operand else argument)
    return plain


def _set_function(node: exp.Expr) -> SetFunction:
    """sqlglot wraps the modifiers around the call, and around its last argument."""
    call = SetFunction()

    def unwrapped(part: exp.Expr | None) -> list[exp.Expr]:
        match part:
            case exp.Filter():
                call.set("where", part.expression.this)
            case exp.WithinGroup():
                call.set("order", part.expression.expressions)
                call.set("within", True)
            case exp.Order():
                call.set("order", part.expressions)
            case exp.IgnoreNulls() | exp.RespectNulls():
                call.set("nulls", "IGNORE" if isinstance(part, exp.IgnoreNulls) else "RESPECT")
            case exp.Distinct():
                call.set("distinct", True)
                return [inner for one in part.expressions for inner in unwrapped(one)]
            case _:
                return [] if part is None else [part]
        return unwrapped(part.this)

    [bare] = unwrapped(node)
    call.set("this", bare.name.lower())
    call.set("expressions", [inner for one in bare.expressions for inner in unwrapped(one)])
    return call.update_positions(bare)


@cache
def _names() -> _FunctionNames:
    select = "SELECT function_name, function_type, macro_definition FROM duckdb_functions()"
    with empty_database().cursor() as cursor:
        functions = cursor.execute(select).fetchall()
    macros = {
        name: set(re.findall(r'(\w+)"?\(', definition))
        for name, kind, definition in functions
        if kind == "macro"
    }

    def with_macros(names: set[str]) -> frozenset[str]:
        while callers := {name for name, called in macros.items() if called & names} - names:
            names = names | callers
        return frozenset(names)

    over_sets = {name for name, kind, _ in functions if kind in ("aggregate", "window")}
    return _FunctionNames(
        every=_AGGREGATE_KEYWORDS | _UNNESTS | {name for name, _, _ in functions},
        over_sets=_AGGREGATE_KEYWORDS | with_macros(over_sets),
        set_returning=with_macros(set(_UNNESTS)),
    )


@cache
def empty_database() -> duckdb.DuckDBPyConnection:
    """For asking DuckDB about syntax and functions."""
    return duckdb.connect(config={"enable_external_access": False, "threads": 1})
