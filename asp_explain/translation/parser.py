"""Parse another system's SQL, and keep each call as the name and arguments that were written.

sqlglot would read a call into a form that is common to all dialects, which drops arguments and
merges functions that differ.
"""

import re
from functools import cache
from itertools import pairwise
from typing import Any, ClassVar

from sqlglot import Dialect, Parser, TokenType, exp

from asp_explain.translation.refusals import untranslatable

#: Calls with a syntax of their own.
_SPECIAL = frozenset(
    {
        *("CAST", "TRY_CAST", "SAFE_CAST", "EXTRACT", "TRIM", "SUBSTRING", "POSITION"),
        *("STRING_AGG", "GROUP_CONCAT", "LISTAGG", "CONVERT"),
    }
)
#: What any query may have around it, also one in parentheses.
QUERY_CLAUSES = ("with_", "order", "limit", "offset")
_FIELDS = ("year", "month", "day", "hour", "minute", "second")  # Of an interval.
_POSTFIX = (TokenType.ISNULL, TokenType.NOTNULL)


def parse(text: str, dialect: str) -> list[exp.Expr]:
    """The statements of a text. Raises sqlglot's errors."""
    reader = Dialect.get_or_raise(dialect)
    tokens = reader.tokenize(text)
    if dialect == "mysql" and any(c.startswith("!") for one in tokens for c in one.comments):
        raise untranslatable("MySQL runs what is in a `/*! … */` comment")
    for token, after in pairwise([*tokens, tokens[0]] if tokens else []):
        is_postfix = token.token_type in _POSTFIX and after.token_type != TokenType.L_PAREN
        if is_postfix and dialect not in ("postgres", "sqlite"):  # There it is an alias.
            raise untranslatable(f"{dialect} has no operator `{token.text}`")
    for word, amount, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        has_units = amount.token_type == TokenType.STRING and re.search("[a-zA-Z]", amount.text)
        if word.token_type == TokenType.INTERVAL and has_units and after.text.lower() in _FIELDS:
            raise untranslatable(f"`{after.text}` cuts the interval '{amount.text}' short")
    statements = _parser(dialect)(dialect=reader).parse(tokens, text)
    return [one for one in statements if one and not isinstance(one, exp.Semicolon)]


def require_only(node: exp.Expr, *understood: str) -> None:
    """Refuse a node that has any other part or option."""
    for key, value in node.args.items():
        if value and key not in understood:
            part = value[0] if isinstance(value, list) else value
            raise unknown(part if isinstance(part, exp.Expr) and part.sql() else node)


def is_bare_parentheses(node: exp.Expr) -> bool:
    """sqlglot's `unnest` also strips those that have a clause, as in `(SELECT …) LIMIT 1`."""
    return isinstance(node, exp.Subquery) and not any(map(node.args.get, QUERY_CLAUSES))


def without_parentheses(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren) or is_bare_parentheses(node):
        node = node.this
    return node


def unknown(node: exp.Expr) -> Exception:
    written = node.sql(comments=False).strip()
    shown = written if len(written) <= 60 else written[:60] + "…"
    return untranslatable(f"there is no rule for `{shown}`")


def _with_plus(operand: exp.Expr | None) -> exp.Expr | None:
    if operand is None or isinstance(operand, exp.Literal):
        return operand
    return exp.Anonymous(this="+", expressions=[operand])


@cache
def _parser(dialect: str) -> type[Parser]:
    base: Any = Dialect.get_or_raise(dialect).parser_class

    class CallParser(base):  # type: ignore[misc]
        if dialect == "sqlite":  # sqlglot drops a unary plus, which counts there.
            UNARY_PARSERS: ClassVar = base.UNARY_PARSERS | {
                TokenType.PLUS: lambda parser: _with_plus(parser._parse_unary())
            }

        def _parse_function_call(
            self, functions: Any = None, anonymous: bool = False, *rest: Any, **options: Any
        ) -> Any:
            if self._next.token_type == TokenType.L_PAREN:
                anonymous = self._curr.text.upper() not in _SPECIAL
            return super()._parse_function_call(functions, anonymous, *rest, **options)

        def _parse_types(self, *rest: Any, **options: Any) -> Any:
            """SQLite goes by a type's spelling, and sqlglot merges STRING with TEXT."""
            first, kind = self._curr, super()._parse_types(*rest, **options)
            if kind is not None:
                kind.meta["written"] = first.text.upper()
            return kind

    return CallParser
