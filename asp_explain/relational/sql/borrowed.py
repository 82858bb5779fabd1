"""Other systems' functions in a query that is otherwise DuckDB's, such as `nvl`.

No dialect says what they mean, so the user is told how they are read.
"""

from collections import Counter
from itertools import pairwise

import sqlglot
from sqlglot import TokenType

from asp_explain.relational.sql.dialects import printed_or_refused
from asp_explain.relational.sql.parser import parse_query
from asp_explain.text import Text
from asp_explain.translation.refusals import untranslatable

#: sqlglot's reading of these is not that of the systems that have them.
_MISREAD = {
    "day_of_week": "counts from another day",
    "unix_seconds": "would be rounded, not cut off",
    "unix_to_str": "depends on a time zone that only its own system knows",
}
_OPERANDS = (TokenType.STRING, TokenType.NUMBER, TokenType.VAR, TokenType.IDENTIFIER)


def reprinted(text: Text) -> str:
    """The query in DuckDB's own terms, unless that would lose something."""
    sql = printed_or_refused(parse_query(text).tree, text)
    if lost := _operands(text.content) - _operands(sql):
        raise untranslatable(f"`{next(iter(lost))}` would be lost", text.name)
    for token, after in pairwise(sqlglot.tokenize(text.content, "duckdb")):
        name = token.text.lower()
        if name in _MISREAD and after.token_type == TokenType.L_PAREN:
            raise untranslatable(f"`{name}` {_MISREAD[name]}", text.name)
    return sql


def _operands(sql: str) -> Counter[str]:
    """The literals and the names in a text, but for those of functions."""
    tokens = sqlglot.tokenize(sql, "duckdb")
    calls = {k - 1 for k, token in enumerate(tokens) if token.token_type == TokenType.L_PAREN}
    return Counter(
        token.text.lower()
        for k, token in enumerate(tokens)
        if token.token_type in _OPERANDS and k not in calls
    )
