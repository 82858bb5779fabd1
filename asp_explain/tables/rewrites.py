"""Operators, casts and calls that mean something else in DuckDB, and that sqlglot leaves alone."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.time import format_time

from asp_explain.errors import UnsupportedError
from asp_explain.tables.number_types import Number, NumberTypes, has_numeric_affinity
from asp_explain.text import Text

#: What a DECIMAL without a precision is. To DuckDB it is DECIMAL(18, 3).
_BARE_DECIMAL = {"mysql": "DECIMAL(10, 0)", "bigquery": "DECIMAL(38, 9)"}
_FLOAT_HALVES_GO_UP = ("snowflake", "bigquery")
_WHOLE = (Number.INTEGER, Number.BIGINT)


def rewrite(tree: exp.Expr, text: Text, dialect: str, types: Mapping[str, str]) -> None:
    """Edit a query so that it keeps its meaning when it is printed for DuckDB.

    `types` are those of the columns, by lower-case name. Errors name `text`.
    """
    translator, numbers = _DialectRewriter(text, dialect), NumberTypes(dialect, types)
    nodes = [(node, _number_taken(node, numbers)) for node in tree.walk()]
    for node, number in reversed(nodes):  # Each node after its parts.
        if (new := translator.rewritten(node, number)) is not None:
            node.replace(new)


def _number_taken(node: exp.Expr, numbers: NumberTypes) -> Number:
    """The type of what a node divides, casts or rounds, which rewriting its parts would hide."""
    if isinstance(node, exp.Div):
        return numbers.of(node)
    converts = isinstance(node, exp.Cast | exp.Round | exp.Floor | exp.Ceil)
    return numbers.of(node.this) if converts else Number.UNKNOWN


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
            case exp.Round() if self.dialect == "postgres" and number == Number.FLOAT:
                return (
                    None if node.args.get("decimals") else _filled("round_even($a, 0)", a=node.this)
                )
            case exp.Floor() | exp.Ceil() if self.dialect == "sqlite" and number in _WHOLE:
                return exp.paren(node.this)  # In DuckDB it would become a float.
            case exp.Is(this=exp.Tuple()) if self.dialect == "postgres":
                raise untranslatable("DuckDB's IS NULL does not look into a row", self.text)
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
            case exp.Week() if self.dialect == "mysql":
                raise untranslatable("DuckDB's `week` counts otherwise", self.text)
            case exp.Mod() if self.dialect == "sqlite" and node.meta:  # Only a call has a place.
                return _filled("(CAST($a AS DOUBLE) % nullif($b, 0))", a=node.left, b=node.right)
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
                raise untranslatable("SQLite's cast to a date or boolean is a number", self.text)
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
            raise untranslatable("in SQLite, the text of `strftime` equals no number", self.text)

    def _require_known_format(self, node: exp.Expr) -> None:
        """sqlglot keeps as text the parts of a pattern that it does not know, such as Q or 999."""
        pattern = node.args.get("format")
        if self.dialect not in ("postgres", "snowflake") or not pattern or not pattern.is_string:
            return
        if unknown := re.findall(r"[^\W_T]+", re.sub(r"%-?\w", " ", pattern.name)):
            raise untranslatable(f"the date's pattern has `{unknown[0]}`", self.text)
        if self.dialect == "postgres" and re.search("%-?[uU]", pattern.name):
            raise untranslatable("DuckDB counts a pattern's `D` and `WW` otherwise", self.text)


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


def untranslatable(reason: str, text: Text) -> UnsupportedError:
    message = f"this cannot be translated faithfully: {reason}. Write that part as DuckDB does."
    return UnsupportedError(message, text.name)
