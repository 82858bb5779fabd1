"""Translate SQL that DuckDB does not read, and refuse what a translation would lose.

`translation/` has the rules for whole queries. Here they are parsed and printed.
"""

import re

import sqlglot
from sqlglot import exp

from asp_explain.errors import InputError, LimitError
from asp_explain.relational.sql.functions import printed
from asp_explain.relational.sql.parser import misread_syntax, not_a_query
from asp_explain.text import Text
from asp_explain.translation.namesakes import require_no_namesakes
from asp_explain.translation.parser import parse
from asp_explain.translation.queries import translate
from asp_explain.translation.refusals import untranslatable
from asp_explain.translation.values import Source

DIALECTS = ("duckdb", "postgres", "sqlite", "mysql", "snowflake", "bigquery")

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
        trees = parse(text.content, dialect)
    except RecursionError:
        raise LimitError("the query nests too deeply. Flatten it.", text.name) from None
    except sqlglot.errors.SqlglotError as error:
        syntax, place = misread_syntax(error, text)
        message = f"{syntax} is not understood as {dialect}. Check it, and the `dialect`."
        raise InputError(message, place) from None
    if len(trees) != 1:
        raise InputError(f"give one SELECT statement; here are {len(trees)}.", text.name)
    if not isinstance(trees[0], exp.Query) or trees[0].find(exp.DML, exp.DDL, exp.Into):
        raise not_a_query(text)
    return trees[0]


def translated(text: Text, source: Source) -> Text:
    """A query of another system in DuckDB's SQL."""
    parsed = parse_foreign(text, source.dialect)
    require_no_namesakes(parsed, source.dialect, text.name)
    tree = translate(parsed, source, text)
    name = f"{text.name} (translated from {source.dialect})"
    return Text(printed_or_refused(tree, text), name, text.path)


def printed_or_refused(tree: exp.Expr, text: Text) -> str:
    """The tree in DuckDB's SQL, unless that cannot say all of it. Errors point into `text`."""
    try:
        return printed(tree, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.UnsupportedError as error:
        raise untranslatable(str(error).splitlines()[0].rstrip("."), text.name) from None
