"""Typed SQL expressions for the terms of a rule."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache

import duckdb

from asp_explain.errors import InputError, UnsupportedError
from asp_explain.relational.catalog import literal
from asp_explain.tables.table import VACANT

_KINDS = {
    "whole number": r'U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|"NULL"',
    "number": r"DECIMAL\(.*\)|FLOAT|DOUBLE",
    "text": "VARCHAR( COLLATE .*)?",
    "date": r"DATE|TIMESTAMP.*",
}
_TIME = r"([01]\d|2[0-3]):\d\d:\d\d(\.\d{0,5}[1-9])?"
#: By kind, the spellings that sort as their values do, and of which no cast drops a part.
_CANONICAL = {
    "date": rf"\d{{4}}-\d\d-\d\d( {_TIME})?",
    "time": _TIME,
    "boolean": "true|false",
    "uuid": "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
}
_DURATION = 'Compare a duration with a text that has its unit, as in `E-S < "30 days"`.'
_DIGITS = 38  # The most that DuckDB holds exactly.

# Division rounds towards zero and a negative power is 0, as in clingo. Nothing wraps.
_WHOLE = {
    "/": "{0} // nullif({1}, 0)",
    "\\": "{0} % nullif({1}, 0)",
    "^": "xor({0}, {1})",
    "?": "{0} | {1}",
    "&": "{0} & {1}",
    "~": "~{0}",
    "**": "CASE WHEN {1} >= 0 THEN list_reduce(list_transform("
    "range(least({1}, 128 + {1} % 2)::BIGINT), lambda i: {0}), lambda a, b: a * b, 1::HUGEINT) "
    "WHEN {1} < 0 AND {0} != 0 THEN 0 END",
}
_FRACTIONAL = {"/": "{0} / nullif({1}, 0)", "\\": _WHOLE["\\"], "**": "pow({0}, {1})"}


class NeedsClingo(UnsupportedError):
    """Plain rules that SQL cannot evaluate, but that clingo may ground."""


@dataclass(frozen=True)
class SqlValue:
    """A term of a rule, as an SQL expression."""

    sql: str
    type: str
    name: str  # What a message calls it.
    constant: str | int | Decimal | None = None  # A quoted one adapts to the type that it meets.
    column: tuple[str, str] | None = None  # (alias, name), if it is a table's column as it stands.
    ranked: bool = False  # Whether it comes from an enum, whose order the text has lost.
    computed: bool = False  # Whether it is the result of arithmetic.
    #: All the texts that it can be, if the rules state them, as in a pool or in helper facts.
    texts: frozenset[str] = frozenset()

    @property
    def kind(self) -> str:
        return kind_of(self.type)

    @property
    def is_number(self) -> bool:
        return self.kind in ("number", "whole number")


def kind_of(sql_type: str) -> str:
    """`whole number`, `number`, `text`, `date`, or else the type's own name."""
    matches = (kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, sql_type, re.S))
    return next(matches, sql_type.lower())


def constant(value: str | int | Decimal, place: str) -> SqlValue:
    if isinstance(value, str):
        return SqlValue(literal(value), "VARCHAR", f'"{value}"', value, texts=frozenset([value]))
    written = format(Decimal(value), "f")
    if sum(map(str.isdigit, written)) > _DIGITS:
        raise UnsupportedError(f"this number has more than {_DIGITS} digits. Round it.", place)
    sql_type = "BIGINT" if isinstance(value, int) and abs(value) < 2**63 else _type_of(written)
    return SqlValue(f"({written})", sql_type, written, value)


def compare(operator: str, left: SqlValue, right: SqlValue, place: str) -> str:
    if VACANT in (left.type, right.type):
        return "false"
    left, right = adapt(left, right, place), adapt(right, left, place)
    _require_alike(left, right, place)
    if operator not in ("=", "!="):
        require_plain_order(left, operator, place)
        require_plain_order(right, operator, place)
    return f"{left.sql} {operator} {right.sql}"


def require_plain_order(value: SqlValue, operator: str, place: str) -> None:
    if value.ranked:
        raise UnsupportedError(
            f"{value.name} has an order of its own, which `{operator}` would not follow. "
            "Number its values with facts such as rank(low, 1).",
            place,
        )


def widest(left: SqlValue, right: SqlValue, place: str) -> SqlValue:
    """`left`, with a type that also holds `right`."""
    if left.type == VACANT:
        return right
    if right.type != VACANT:
        left, right = _adapt_texts(left, right, place), _adapt_texts(right, left, place)
        texts = left.texts | right.texts if left.texts and right.texts else frozenset()
        left = replace(left, texts=texts)
    if right.type in (left.type, VACANT):
        return right if right.ranked and not left.ranked else left
    _require_alike(left, right, place)
    if left.kind == "text":  # As in a union, plain text takes the collation of the other.
        return replace(left, type=right.type) if left.type == "VARCHAR" else left
    try:
        return replace(left, type=_type_of(f"coalesce(NULL::{left.type}, NULL::{right.type})"))
    except duckdb.Error:
        message = f"no type holds both {left.name} ({left.type}) and {right.name} ({right.type})."
        raise InputError(f"{message} Give the columns one type.", place) from None


def width(value: SqlValue) -> int:
    """Of two values that are equal, the wider has the type in which DuckDB compares them."""
    if value.type == "VARCHAR":
        return 0
    if value.kind != "number":
        return 1
    return {"DOUBLE": 4, "FLOAT": 3}.get(value.type, 2)


def widened(value: SqlValue, to: str) -> SqlValue:
    """The value in its predicate's type. Rounding a whole number could merge it with another."""
    sql = f"{value.sql}::{to}"
    if value.kind == "whole number" and to in ("FLOAT", "DOUBLE"):
        message = literal(
            f"{value.name} shares a predicate with a {to}, which cannot hold all its values. "
            "Give the columns one type, or use two predicates."
        )
        is_rounded = f"try_cast({sql} AS HUGEINT) IS DISTINCT FROM {value.sql}"
        sql = f"(CASE WHEN {is_rounded} THEN error({message}) ELSE {sql} END)"
    return replace(value, sql=sql, type=to)


def arithmetic(operator: str, operands: list[SqlValue], place: str) -> SqlValue:
    """The result, which is NULL where it is undefined."""
    whole = all(operand.kind == "whole number" for operand in operands)
    spelling = "abs({0})" if operator == "abs" else f"{operator} {{0}}"
    if len(operands) == 2:
        spelling = f"{{0}} {operator} {{1}}"
    spelling = (_WHOLE if whole else _FRACTIONAL).get(operator, spelling)
    sql = spelling.format(*(f"{one.sql}::HUGEINT" if whole else one.sql for one in operands))
    try:
        nulls = (f"NULL::{operand.type}" for operand in operands)
        sql_type = "HUGEINT" if whole else _type_of(spelling.format(*nulls))
    except duckdb.Error:
        sql_type = None
    if sql_type is None or any(operand.kind == "text" for operand in operands):
        described = " and ".join(f"{operand.name} ({operand.kind})" for operand in operands)
        message = f"`{operator}` does not apply to {described}."
        raise InputError(f"{message} {_arithmetic_advice(operands)}", place)
    return SqlValue(f"({sql})", sql_type, f"the result of `{operator}`", computed=True)


def _arithmetic_advice(operands: list[SqlValue]) -> str:
    kinds = {operand.kind for operand in operands}
    if "date" in kinds:
        return (
            "Rules cannot add to a date, but can subtract two columns of dates. For `S+30 > E`, "
            'write `E-S < 30`, or `E-S < "30 days"` if one is a timestamp. A fixed date can be '
            'compared, as in `E < "2024-12-31"`.'
        )
    if "interval" in kinds:
        return _DURATION
    if all(operand.is_number for operand in operands):
        return "Use whole numbers."
    return "Arithmetic needs numbers. Compare the value instead, or use a column of numbers."


def adapt(value: SqlValue, other: SqlValue, place: str) -> SqlValue:
    """Quoted constants in the type of what they meet. Anything else stays as it is."""
    if not isinstance(value.constant, str) or not other.is_number:
        return _adapt_texts(value, other, place)
    # A cast would round "1.6" to fit a column of whole numbers.
    if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value.constant.strip()):
        return constant(Decimal(value.constant), place)
    raise _no_such_value(value.constant, other, place)


def _adapt_texts(value: SqlValue, other: SqlValue, place: str) -> SqlValue:
    """Rules have no other way than text to write a date, a truth value and the like."""
    if not value.texts or other.kind == "text" or other.is_number:
        return value
    is_coarse = other.type in ("DATE", "TIMESTAMP_S", "TIMESTAMP_MS")
    sql_type = "TIMESTAMP" if is_coarse else other.type
    listed = ", ".join(map(literal, sorted(value.texts)))
    misfit = _ask(f"list_filter([{listed}], lambda t: TRY_CAST(t AS {sql_type}) IS NULL)[1]")
    if misfit is not None:
        raise _no_such_value(str(misfit), other, place)
    timed = f"list_filter([{listed}], lambda t: t::TIMESTAMP != t::DATE)[1]"
    if other.type == "DATE" and _ask(timed) is None:  # So their difference stays a number of days.
        sql_type = "DATE"
    if value.constant is None:  # Other rules may have compared these as text, or cast them.
        for text in sorted(value.texts):
            if not is_canonical(text, other):
                raise NeedsClingo(ambiguity(text, other), place)
    return SqlValue(f"{value.sql}::{sql_type}", sql_type, value.name)


def is_canonical(text: str, other: SqlValue) -> bool:
    return other.kind in _CANONICAL and bool(re.fullmatch(_CANONICAL[other.kind], text))


def ambiguity(text: str, other: SqlValue) -> str:
    """The message for a text whose two readings differ."""
    return (
        f'"{text}" means one thing as text, and another as a {other.kind} like {other.name}. '
        'Spell all such values alike and in full, as in "2024-01-09", "09:00:00" or true, '
        "or compare the column with it directly."
    )


def _no_such_value(text: str, other: SqlValue, place: str) -> InputError:
    example = ', as in "2024-12-31"' if other.kind == "date" else ""
    message = f'{other.name} holds a {other.kind}, and "{text}" is none. Write one{example}.'
    return InputError(message, place)


def _require_alike(left: SqlValue, right: SqlValue, place: str) -> None:
    if left.kind != right.kind and not (left.is_number and right.is_number):
        message = f"{left.name} ({left.kind}) cannot be matched with {right.name} ({right.kind})."
        if "interval" in (left.kind, right.kind) and (left.is_number or right.is_number):
            raise InputError(f"{message} {_DURATION}", place)
        raise InputError(
            f"{message} Put text in double quotes, or give the columns one type: in CSV files and "
            "workbooks, with --text COLUMN (in Python, text=).",
            place,
        )


def _type_of(expression: str) -> str:
    return str(_ask(f"typeof({expression})"))


def _ask(expression: str) -> object:
    with _calculator().cursor() as cursor:
        return cursor.execute(f"SELECT {expression}").fetchall()[0][0]


@cache
def _calculator() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"enable_external_access": False, "threads": 1})
