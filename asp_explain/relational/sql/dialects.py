"""Translate SQL that DuckDB does not read, and refuse what a translation would lose.

sqlglot translates the syntax and most functions. It leaves alone some operators and casts that
mean something else in DuckDB, so `tables/rewrites.py` replaces those.
"""

import re
from collections import Counter
from collections.abc import Mapping

import sqlglot
from sqlglot import TokenType, exp

from asp_explain.errors import InputError, LimitError
from asp_explain.relational.sql.functions import is_known, printed
from asp_explain.relational.sql.parser import misread_syntax, not_a_query, parse_query
from asp_explain.tables.rewrites import rewrite, untranslatable
from asp_explain.text import Text

DIALECTS = ("duckdb", "postgres", "sqlite", "mysql", "snowflake", "bigquery")

_OPERANDS = (TokenType.STRING, TokenType.NUMBER, TokenType.VAR, TokenType.IDENTIFIER)
_QUOTED_OR_COMMENT = re.compile(r"'[^']*'|\"[^\"]*\"|`[^`]*`|--[^\n]*|/\*.*?\*/", re.DOTALL)
_JINJA = re.compile(r"\{[{%#]")


def refuse_templates(text: Text) -> None:
    blanked = _QUOTED_OR_COMMENT.sub(lambda match: " " * len(match[0]), text.content)
    if found := _JINJA.search(blanked):
        raise InputError(
            "this is a Jinja template, not yet SQL. Run `dbt compile`, and give the file that it "
            "writes under target/compiled/.",
            text.place(found.start()),
        )


def parse_foreign(text: Text, dialect: str) -> exp.Query:
    """The one query of a text in another system's SQL."""
    try:
        statements = sqlglot.parse(text.content, dialect)
    except RecursionError:
        raise LimitError("the query nests too deeply. Flatten it.", text.name) from None
    except sqlglot.errors.SqlglotError as error:
        syntax, place = misread_syntax(error, text)
        message = f"{syntax} is not understood as {dialect}. Check it, and the `dialect`."
        raise InputError(message, place) from None
    trees = [one for one in statements if one and not isinstance(one, exp.Semicolon)]
    if len(trees) != 1:
        raise InputError(f"give one SELECT statement; here are {len(trees)}.", text.name)
    if not isinstance(trees[0], exp.Query) or trees[0].find(exp.DML, exp.DDL, exp.Into):
        raise not_a_query(text)
    return trees[0]


def translated(tree: exp.Query, text: Text, dialect: str, types: Mapping[str, str]) -> Text:
    """A parsed query in DuckDB's SQL. `types` are those of the columns, by lower-case name."""
    tree = tree.copy()
    _name_aggregates(tree, dialect)
    rewrite(tree, text, dialect, types)
    for call in tree.find_all(exp.Anonymous):
        if not is_known(call.name.lower()):
            raise untranslatable(f"DuckDB has no `{call.name.lower()}`", text)
    return Text(
        printed_or_refused(tree, text), f"{text.name} (translated from {dialect})", text.path
    )


def _name_aggregates(tree: exp.Query, dialect: str) -> None:
    """DuckDB would name these columns after the translation, which the user has never seen."""
    for shown in list(tree.selects):
        if not isinstance(shown, exp.Alias) and not shown.is_star and shown.find(exp.AggFunc):
            # Either printer may add casts, so the shorter text is the nearer to what was written.
            names = [
                shown.sql(printer, normalize_functions="lower", comments=False)
                for printer in (dialect, None)
            ]
            shown.replace(exp.alias_(shown, min(names, key=len), quoted=True))


def reprinted(text: Text) -> str:
    """DuckDB's SQL with other systems' functions in it, such as `nvl`, in DuckDB's own terms."""
    sql = printed_or_refused(parse_query(text).tree, text)
    if lost := _operands(text.content) - _operands(sql):
        raise untranslatable(f"`{next(iter(lost))}` would be lost", text)
    return sql


def printed_or_refused(tree: exp.Expr, text: Text) -> str:
    """The tree in DuckDB's SQL, unless that cannot say all of it. Errors point into `text`."""
    try:
        return printed(tree, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.UnsupportedError as error:
        raise untranslatable(str(error).splitlines()[0].rstrip("."), text) from None


def _operands(sql: str) -> Counter[str]:
    """The literals and the names in a text, but for those of functions."""
    tokens = sqlglot.tokenize(sql, "duckdb")
    calls = {k - 1 for k, token in enumerate(tokens) if token.token_type == TokenType.L_PAREN}
    return Counter(
        token.text.lower()
        for k, token in enumerate(tokens)
        if token.token_type in _OPERANDS and k not in calls
    )
