"""Casts and intervals. The rules for each pair of types are in `calls/casts.txt`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from asp_explain.translation import patterns
from asp_explain.translation.arithmetic import as_decimal, rounded, selected
from asp_explain.translation.parser import unknown
from asp_explain.translation.refusals import guarded, string, untranslatable
from asp_explain.translation.signatures import as_moment, as_number, as_text, call
from asp_explain.translation.values import EXACT, INEXACT, WHOLE, Source, Value, derived

_TARGETS = {
    **dict.fromkeys(["TINYINT", "SMALLINT", "INT"], "int"),
    **dict.fromkeys(["TEXT", "VARCHAR", "NVARCHAR", "CHAR", "BPCHAR"], "text"),
    **dict.fromkeys(["TIMESTAMP", "TIMESTAMPNTZ", "DATETIME"], "timestamp"),
    **dict.fromkeys(["JSON", "JSONB"], "json"),
    "BIGINT": "bigint",
    "UBIGINT": "unsigned",
    "DOUBLE": "float",
    "DECIMAL": "decimal",
    "BOOLEAN": "bool",
    "DATE": "date",
    **dict.fromkeys(["TIMESTAMPTZ", "TIMESTAMPLTZ"], "instant"),
    "INTERVAL": "interval",
    "TIME": "time",
    "UUID": "uuid",
    "FLOAT": "real",
}
#: SQLite takes the first of these that the type's name contains, and else `numeric`.
_AFFINITIES = {"INT": "bigint", "CHAR|CLOB|TEXT": "text", "BLOB": "blob", "REAL|FLOA|DOUB": "float"}
#: The precision and scale of a DECIMAL that states none.
_BARE_DECIMAL = {"mysql": [10, 0], "snowflake": [38, 0], "bigquery": [38, 9]}
_WIDENING = dict.fromkeys(["bigint", "decimal", "float", "real"], "INT")
_WIDENING |= dict.fromkeys(["timestamp", "instant"], "DATE")
_CLOCK = r"-?\d\d?:[0-5]\d(:[0-5]\d)?"


def cast(source: Source, value: Value, to: exp.DataType, tries: bool) -> Value:
    target, value = _target(source, to), value if to.is_type("decimal") else selected(source, value)
    if target == "list" and value.kind == "list":
        [element] = to.expressions
        if _target(source, element) == value.element and not element.expressions:
            return value
    sizes = [int(one.name) for one in to.expressions if one.name.isdigit()]
    if source.dialect == "sqlite":
        sizes = []
    elif len(sizes) < len(to.expressions) or (sizes and target not in ("decimal", "text")):
        raise unknown(to)
    if value.kind == "null":  # Its type can still widen that of the values beside it.
        if source.dialect == "sqlite" or target not in _WIDENING:
            return Value("NULL", "null")
        value = Value(f"CAST(NULL AS {_WIDENING[target]})", _WIDENING[target].lower())
    if target == "int" and re.fullmatch(r"'-\d{1,9}'", value.sql):
        return as_number(source, value)  # So PostgreSQL prints a negative number in a view.
    if tries and value.kind == "text" and target != "text":
        value = call(source, f"try_cast_{target}", value)
    if target == "text":
        return _to_text(source, value, to, sizes)
    if target == "decimal":
        return _to_decimal(source, value, sizes or _BARE_DECIMAL.get(source.dialect, []))
    if target in WHOLE and value.kind in INEXACT:
        value = rounded(source, value)
    if value.is_text_literal and target == "interval":
        return interval(source, value, "")
    if value.is_text_literal and target in ("date", "timestamp", "instant"):
        value = as_moment(source, value)
    return call(source, f"cast_{target}", value)


def interval(source: Source, amount: Value, unit: str) -> Value:
    """Whole days, months and years have the kind `days`, as some systems keep a date a date."""
    if source.dialect in ("mysql", "bigquery"):
        if amount.is_text_literal and re.fullmatch(r"-?\d{1,9}", amount.constant or ""):
            amount = Value(amount.constant or "", "int")
        return call(source, "interval", amount, Value(unit, "word", constant=unit))
    if unit and ":" in (amount.constant or ""):  # The unit says what the clock's parts are.
        raise untranslatable(f"there is no rule for the interval `{amount.sql} {unit}`")
    text = f"{amount.constant} {unit}".replace(",", " ").strip().lower()
    if source.dialect == "postgres":  # As in '1 month - 1 day'.
        text = re.sub(r"(?<=[a-z] )- +(?=\d+ *[a-z])", "-", text)
        text = re.sub(r"(?<=[a-z] )\+(?=\d)", "", text)
    terms = re.findall(r"(-?\d+(?:\.\d+(?= *s))?) *([a-z]+)", text)
    rest = re.sub(r"-?[\d.]+ *[a-z]+", "", text).strip()
    is_plain = all(patterns.is_unit(word) for _, word in terms) and "+" not in text
    is_whole = len(terms) == len(re.findall(r"(?<![\d.])-?(?:\d+\.\d+ *s|\d+ *[a-z])", text))
    if not (amount.constant and is_plain and is_whole and re.fullmatch(f"({_CLOCK})?", rest)):
        raise untranslatable(f"there is no rule for the interval `{amount.sql} {unit}`")
    units = [patterns.unit(word) for _, word in terms]
    words = [f"{count} {name}" for (count, _), name in zip(terms, units, strict=True)]
    has_time = rest or {"hour", "minute", "second"}.intersection(units)
    kind = "interval" if has_time or source.dialect == "postgres" else "days"
    return Value(f"CAST({string(' '.join([*words, rest]).strip())} AS INTERVAL)", kind)


def as_interval(source: Source, value: Value) -> Value:
    """A value where PostgreSQL reads a literal such as '1 day' as an interval."""
    is_span = value.is_text_literal and re.search("[a-zA-Z:]", value.constant or "")
    return interval(source, value, "") if is_span and source.dialect == "postgres" else value


def series_arguments(source: Source, name: str, arguments: Sequence[Value]) -> list[Value]:
    """Those of a function, where the step of `generate_series` may be a bare literal."""
    if name != "generate_series":
        return list(arguments)
    return [*arguments[:2], *(as_interval(source, step) for step in arguments[2:])]


def _target(source: Source, to: exp.DataType) -> str:
    if source.dialect == "sqlite":
        written = to.meta.get("written", to.sql())
        found = (kind for name, kind in _AFFINITIES.items() if re.search(name, written))
        return next(found, "numeric")
    if to.is_type("array"):
        return "list"
    if (target := _TARGETS.get(getattr(to.this, "name", ""))) is None:
        raise untranslatable(f"there is no rule for a cast to `{to.sql(source.dialect)}`")
    return "bigint" if target == "int" and source.dialect != "postgres" else target


def _to_text(source: Source, value: Value, to: exp.DataType, sizes: list[int]) -> Value:
    if value.kind == "bool" and source.dialect == "postgres":  # A cast spells it out.
        value = derived(f"CAST({value.sql} AS TEXT)", "text", value)
    cast_to = next(filter(to.is_type, ("text", "bpchar")), "")
    text = replace(as_text(source, value), scale=0, cast_to=cast_to, collation="column")
    is_padded = source.dialect == "postgres" and to.is_type("char")
    if to.is_type("bpchar") and not text.is_text_literal:
        raise unknown(to)
    if not sizes and not (to.is_type("char") and source.has_booleans):
        return text
    width = sizes[0] if sizes else 1
    cut = call(source, "cast_width", text, Value(str(width), "int", constant=str(width)))
    return derived(f"rtrim({cut.sql}, ' ')", "text", cut, scale=width) if is_padded else cut


def _to_decimal(source: Source, value: Value, sizes: list[int]) -> Value:
    if value.kind == "real" and source.dialect == "postgres":  # It keeps 6 digits of one.
        digits = f"format('{{:.5e}}', CAST({value.sql} AS DOUBLE))"
        value = derived(f"CAST({digits} AS DOUBLE)", "ratio", value)
    value = as_number(source, value)
    if value.kind == "text":
        value = call(source, "cast_float", value)
        if value.size() >= 1e15:
            is_long, reason = f"abs({value.sql}) >= 1e15", "a text has a number of over 15 digits"
            value = replace(value, sql=guarded(value.sql, is_long, reason))
    if value.kind == "float":
        value = as_decimal(source, value)
    if value.kind not in EXACT | INEXACT:
        return call(source, "cast_decimal", value)
    if not sizes:
        if value.kind not in WHOLE:
            return value
        wide = derived(f"CAST({value.sql} AS DECIMAL(38, 0))", "decimal", value)
        return replace(wide, prints_alike=True, constant=value.constant)
    precision, scale = [*sizes, 0][:2]
    if value.kind in INEXACT:
        value = rounded(source, replace(value, shown=None), Value("", "int", constant=str(scale)))
    sql = f"CAST({value.sql} AS DECIMAL({min(precision, 38)}, {scale}))"
    result = derived(sql, "decimal", value, scale=scale)
    return replace(result, prints_alike=source.dialect != "bigquery")
