"""Translate SQL that DuckDB does not read, and refuse what a translation would lose."""

import re
from collections import Counter

import sqlglot
from sqlglot import exp
from sqlglot.tokens import TokenType

from asp_explain.errors import UnsupportedError
from asp_explain.relational.sql.functions import printed
from asp_explain.relational.sql.parser import parse_query
from asp_explain.text import Text

_OPERANDS = (TokenType.STRING, TokenType.NUMBER, TokenType.VAR, TokenType.IDENTIFIER)


def reprinted(text: Text) -> str:
    """DuckDB's SQL with other systems' functions in it, such as `nvl`, in DuckDB's own terms."""
    sql = _printed(parse_query(text).tree, text)
    if lost := _operands(text.content) - _operands(sql):
        raise _untranslatable(f"`{next(iter(lost))}` would be lost", text)
    return sql


def _printed(tree: exp.Expr, text: Text) -> str:
    try:
        return printed(tree, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.UnsupportedError as error:
        raise _untranslatable(re.split(r"\.?(?:\n|$)", str(error))[0], text) from None


def _operands(sql: str) -> Counter[str]:
    """The literals and the names in a text, but for those of functions."""
    tokens = sqlglot.tokenize(sql, "duckdb")
    calls = {k - 1 for k, token in enumerate(tokens) if token.token_type == TokenType.L_PAREN}
    return Counter(
        token.text.lower()
        for k, token in enumerate(tokens)
        if token.token_type in _OPERANDS and k not in calls
    )


def _untranslatable(reason: str, text: Text) -> UnsupportedError:
    message = f"this cannot be translated faithfully: {reason}. Write that part as DuckDB does."
    return UnsupportedError(message, text.name)
