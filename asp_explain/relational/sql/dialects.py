"""Translate SQL that DuckDB does not read, and refuse what a translation would lose.

sqlglot translates the syntax and most functions. It leaves alone some operators and casts that
mean something else in DuckDB, so `_DialectRewriter` rewrites those.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.time import format_time

from asp_explain.errors import InputError, LimitError, UnsupportedError
from asp_explain.relational.sql.functions import is_known, printed
from asp_explain.relational.sql.number_types import Number, NumberTypes, has_numeric_affinity
from asp_explain.relational.sql.parser import misread_syntax, not_a_query, parse_query
from asp_explain.text import Text

DIALECTS = ("duckdb", "postgres", "sqlite", "mysql", "snowflake", "bigquery")

_OPERANDS = (TokenType.STRING, TokenType.NUMBER, TokenType.VAR, TokenType.IDENTIFIER)
_QUOTED_OR_COMMENT = re.compile(r"'[^']*'|\"[^\"]*\"|`[^`]*`|--[^\n]*|/\*.*?\*/", re.DOTALL)
_JINJA = re.compile(r"\{[{%#]")
#: What a DECIMAL without a precision is. To DuckDB it is DECIMAL(18, 3).
_BARE_DECIMAL = {"mysql": "DECIMAL(10, 0)", "bigquery": "DECIMAL(38, 9)"}
_FLOAT_HALVES_GO_UP = ("snowflake", "bigquery")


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
    translator, numbers = _DialectRewriter(text, dialect), NumberTypes(dialect, types)
    nodes = [(node, _number_taken(node, numbers)) for node in tree.walk()]
    for node, number in reversed(nodes):  # Each node after its parts.
        if (new := translator.rewritten(node, number)) is not None:
            node.replace(new)
    return Text(
        printed_or_refused(tree, text), f"{text.name} (translated from {dialect})", text.path
    )


def _number_taken(node: exp.Expr, numbers: NumberTypes) -> Number:
    """The type of what a node divides or casts, which rewriting its parts would hide."""
    if isinstance(node, exp.Div):
        return numbers.of(node)
    return numbers.of(node.this) if isinstance(node, exp.Cast) else Number.UNKNOWN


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
        raise _untranslatable(f"`{next(iter(lost))}` would be lost", text)
    return sql


@dataclass(frozen=True)
class _DialectRewriter:
    text: Text
    dialect: str

    def rewritten(self, node: exp.Expr, number: Number) -> exp.Expr | None:
        """What must stand in a node's place, if anything else."""
        match node:
            case exp.Div() if node.args.get("typed"):
                return self._division(node, number)
            case exp.Like() | exp.ILike():
                return self._like(node)
            case exp.Cast() if self.dialect == "sqlite":
                return self._sqlite_cast(node, number)
            case exp.Cast():
                return self._cast(node, number)
            case exp.Substring() | exp.Extract() if self.dialect == "postgres":
                return _postgres_call(node)
            case exp.Predicate() if self.dialect == "sqlite":
                self._require_no_number_beside_strftime(node)
            case exp.ToChar() if (pattern := node.args.get("format")) and pattern.is_string:
                dialect = sqlglot.Dialect.get_or_raise(self.dialect)
                own = format_time(pattern.name, dialect.TIME_MAPPING, dialect.TIME_TRIE)
                formatted = exp.TimeToStr(this=node.this.copy(), format=exp.Literal.string(own))
                self._require_known_format(formatted)
                return formatted
            case exp.TimeToStr() | exp.StrToTime() | exp.StrToDate():
                self._require_known_format(node)
            case exp.Anonymous() if self.dialect == "sqlite" and node.name.lower() == "total":
                return _filled("coalesce(CAST(sum($a) AS DOUBLE), 0)", a=node.expressions[0])
            case exp.Anonymous() if not is_known(node.name.lower()):
                raise _untranslatable(f"DuckDB has no `{node.name.lower()}`", self.text)
            case exp.Week() if self.dialect == "mysql":
                raise _untranslatable("DuckDB's `week` counts otherwise", self.text)
            case exp.Mod() if self.dialect == "sqlite":
                whole = "CAST(trunc($a) AS BIGINT) % nullif(CAST(trunc($b) AS BIGINT), 0)"
                return _filled(f"({whole})", a=node.left, b=node.right)
        return None

    def _division(self, node: exp.Div, number: Number) -> exp.Expr:
        """DuckDB's // divides whole numbers to a whole number, and others in full.

        But some of its whole numbers are decimals elsewhere, as a sum of bigints is in PostgreSQL.
        """
        if number >= Number.DECIMAL:
            return _filled("($a / nullif($b, 0))", a=node.left, b=node.right)
        divisor = "nullif($b, 0)" if node.args.get("safe") else "$b"
        return _filled(f"($a // {divisor})", a=node.left, b=node.right)

    def _like(self, node: exp.Like | exp.ILike) -> exp.Expr | None:
        if self.dialect == "sqlite":  # There, LIKE ignores case.
            return exp.ILike(**node.copy().args)
        pattern = node.expression
        if self.dialect == "snowflake" or isinstance(node.parent, exp.Escape):
            return None
        if isinstance(pattern, exp.Any | exp.All) or (
            pattern.is_string and "\\" not in pattern.name
        ):
            return None
        return exp.Escape(this=node.copy(), expression=exp.Literal.string("\\"))

    def _cast(self, node: exp.Cast, number: Number) -> exp.Expr | None:
        kind, sizes = node.to, node.to.expressions
        if kind.is_type("decimal") and not sizes:
            node.set("to", exp.DataType.build(_BARE_DECIMAL.get(self.dialect, "DOUBLE")))
        elif kind.is_type(*exp.DataType.TEXT_TYPES) and sizes:
            return _filled(f"left(CAST($a AS TEXT), {int(sizes[0].name)})", a=node.this)
        elif kind.is_type(*exp.DataType.INTEGER_TYPES):
            # DuckDB casts the half of a float to the even side, and many decimals are floats there.
            is_float_rounded_up = number == Number.FLOAT and self.dialect in _FLOAT_HALVES_GO_UP
            if number == Number.DECIMAL or is_float_rounded_up:
                node.set("this", exp.Round(this=node.this))
        return None

    def _sqlite_cast(self, node: exp.Cast, number: Number) -> exp.Expr | None:
        if has_numeric_affinity(node.to):
            if number != Number.UNKNOWN:
                return exp.paren(node.this)
            if not node.to.is_type("decimal"):
                raise _untranslatable("SQLite's cast to a date or boolean is a number", self.text)
            node.set("to", exp.DataType.build("DOUBLE"))
        elif node.to.is_type(*exp.DataType.INTEGER_TYPES):
            # SQLite cuts a fraction off, where DuckDB rounds. Text may hold one too.
            whole = "CASE WHEN typeof($a) LIKE '%INT%' THEN CAST($a AS BIGINT) ELSE $b END"
            cut = _filled("CAST(trunc(CAST($a AS DOUBLE)) AS BIGINT)", a=node.this)
            return cut if node.find(exp.AggFunc) else _filled(whole, a=node.this, b=cut)
        return None

    def _require_no_number_beside_strftime(self, test: exp.Expr) -> None:
        parts = [part.unnest() for part in test.iter_expressions()]
        has_strftime = any(isinstance(part, exp.TimeToStr) for part in parts)
        if has_strftime and any(part.is_number for part in parts):
            raise _untranslatable("in SQLite, the text of `strftime` equals no number", self.text)

    def _require_known_format(self, node: exp.Expr) -> None:
        """sqlglot keeps as text the parts of a pattern that it does not know, such as Q or 999."""
        pattern = node.args.get("format")
        if self.dialect not in ("postgres", "snowflake") or not pattern or not pattern.is_string:
            return
        if unknown := re.findall(r"[^\W_T]+", re.sub(r"%-?\w", " ", pattern.name)):
            raise _untranslatable(f"the date's pattern has `{unknown[0]}`", self.text)
        if self.dialect == "postgres" and re.search("%-?[uU]", pattern.name):
            raise _untranslatable("DuckDB counts a pattern's `D` and `WW` otherwise", self.text)


def _postgres_call(call: exp.Expr) -> exp.Expr | None:
    """A call that PostgreSQL answers otherwise than DuckDB's function of that name."""
    match call:
        case exp.Extract() if call.name.lower() in ("second", "seconds"):
            return _filled("(extract(microsecond FROM $a) / 1e6)", a=call.expression)
        case exp.Substring() if (start := call.args.get("start")) and not start.is_string:
            if start.is_int and start.to_py() >= 0:
                return None
            # A start before the text is just that, where DuckDB would count from the end.
            first = "CASE WHEN $b < 1 THEN 1 ELSE $b END"
            if (length := call.args.get("length")) is None:
                return _filled(f"substring($a, {first})", a=call.this, b=start)
            rest = "CASE WHEN ($b) + ($c) < 1 THEN 0 ELSE ($b) + ($c) - $first END"
            parts = {"a": call.this, "b": start, "c": length, "first": _filled(first, b=start)}
            return _filled(f"substring($a, $first, {rest})", **parts)
    return None


def _filled(template: str, **parts: exp.Expr) -> exp.Expr:
    """An expression in DuckDB's SQL, with a copy of each part where its `$name` stands."""
    copies = {name: part.copy() for name, part in parts.items()}
    return exp.replace_placeholders(sqlglot.parse_one(template, "duckdb"), **copies)


def printed_or_refused(tree: exp.Expr, text: Text) -> str:
    """The tree in DuckDB's SQL, unless that cannot say all of it. Errors point into `text`."""
    try:
        return printed(tree, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.UnsupportedError as error:
        raise _untranslatable(str(error).splitlines()[0].rstrip("."), text) from None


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
