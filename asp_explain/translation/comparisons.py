"""Values that meet: in a comparison, in the branches of a CASE, or in a column of a UNION."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from asp_explain.arrays import WHOLE_FLOATS
from asp_explain.translation.arithmetic import widest
from asp_explain.translation.casts import interval
from asp_explain.translation.collations import (
    equality_keys,
    folded,
    is_ascii,
    is_by_code_point,
    order_keys,
)
from asp_explain.translation.magnitudes import outgrows_floats
from asp_explain.translation.refusals import guarded, string, untranslatable
from asp_explain.translation.signatures import as_moment, as_number, as_text, call, padded
from asp_explain.translation.values import (
    EXACT,
    MOMENTS,
    NUMBERS,
    WHOLE,
    Source,
    Value,
    derived,
    described,
    joint_domain,
    listed,
)

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_EQUALITIES = ("=", "<>", "IS DISTINCT FROM", "IS NOT DISTINCT FROM")
BLURRED = "a quotient or a long number; round it"
_NUMBER = r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*"


def truth(source: Source, value: Value) -> Value:
    """A value as a condition."""
    if value.kind in ("bool", "null"):
        return value
    if source.dialect in ("postgres", "bigquery") or value.kind not in NUMBERS:
        raise untranslatable(f"there is no rule for {described([value])} as a condition")
    return derived(f"{value.operand} <> 0", "bool", value)


def alike(source: Source, values: Sequence[Value], compared: bool = False) -> list[Value]:
    """The values, converted as their system would until DuckDB can take them as they are."""
    values = _converted(source, values, compared)
    if not _kinds(values) <= EXACT:
        return values
    scale = max(one.scale for one in values)
    return [_with_scale(one, scale) for one in values]


def _with_scale(value: Value, scale: int) -> Value:
    """Beside a number that may have 38 whole digits, DuckDB would drop the others' fractions."""
    may_be_wide = value.kind in ("decimal", "bigint") and value.sql != value.constant
    if value.scale == scale or not may_be_wide:
        return value
    sql = f"CAST({value.sql} AS DECIMAL(38, {scale}))"
    return replace(value, sql=sql, kind="decimal", scale=scale, constant=None, rounding=None)


def _converted(source: Source, values: Sequence[Value], compared: bool) -> list[Value]:
    kinds, is_typed = _kinds(values), source.dialect != "sqlite"
    if kinds <= {"text", "label"} and any(map(_is_char, values)):
        values = _beside_chars(source, values, compared)
    if len(kinds) <= 1:
        return list(values)
    if source.dialect == "postgres" and "real" in kinds and (not compared or "text" in kinds):
        values = as_reals(source, values)
        if _kinds(values) == {"real"}:
            return values
    if not is_typed and (kinds & {*MOMENTS, "spelled"} or kinds == {"text", "variant"}):
        converted = _as_sqlite_text(source, values)
    elif kinds == {"text", "variant"} and source.dialect != "postgres":
        converted = [
            call(source, "json_string", one) if one.kind == "variant" else one for one in values
        ]
    elif kinds & MOMENTS and (compared or source.dialect != "mysql"):
        converted = _as_moments(source, values)
    elif "text" in kinds and not _reads_literals(source, values, compared):
        converted = list(values)
    elif kinds == {"bool", "text"} and source.has_booleans:
        converted = [call(source, "cast_bool", one) for one in values]
    elif kinds == {"interval", "text"}:
        converted = [interval(source, one, "") if one.is_text_literal else one for one in values]
    elif kinds in ({"uuid", "text"}, {"time", "text"}, {"label", "text"}):
        if all(one.kind != "text" or one.is_text_literal for one in values):
            return list(values)
        converted = list(values)
    else:
        converted = [as_number(source, one) for one in values]
    kinds = _kinds(converted)
    families = (NUMBERS, MOMENTS, {"interval", "days"})
    if len(kinds) > 1 and not any(kinds <= family for family in families):
        raise untranslatable(f"there is no rule for {source.dialect}'s mix of {described(values)}")
    return converted


def as_reals(source: Source, values: Sequence[Value]) -> list[Value]:
    """PostgreSQL's common type of `real` and any number but a double is `real`."""
    if "float" in _kinds(values) or "real" not in _kinds(values):
        return [as_number(source, one) for one in values]
    return [one if one.kind == "null" else call(source, "cast_real", one) for one in values]


def _reads_literals(source: Source, values: Sequence[Value], compared: bool) -> bool:
    """Whether a literal such as '7' takes the type of the values beside it."""
    if source.dialect == "sqlite":
        return compared and any(_has_affinity(source, one) for one in values[:2])
    return compared or source.has_booleans


def _has_affinity(source: Source, value: Value) -> bool:
    return value.stored and all(source.tables.has_affinity(*one) for one in value.columns)


def merged(source: Source, sql: str, values: Sequence[Value]) -> Value:
    """An expression that gives any one of some values, which are `alike`."""
    kinds = _kinds(values) or {"null"}
    kind = min(kinds)
    if kinds <= NUMBERS:
        kind = widest(kinds, source)
        if source.dialect == "sqlite" and kind == "float" and len(kinds) > 1:
            kind = "mixed"
    elif kinds <= MOMENTS:
        kind = next(one for one in ("instant", "timestamp", "date") if one in kinds)
    if len({one.scale for one in values if one.kind == "text" and one.constant is None}) > 1:
        raise untranslatable(
            "a char(n) meets other text, and may keep its padding; cast it to text"
        )
    scales = [one.scale for one in values]
    shown = [one.scale if one.shown is None else one.shown for one in values]
    return replace(
        derived(sql, kind, *values, scale=min(scales) if kind == "text" else max(scales)),
        shown=max(shown) if kind != "float" and any(one.shown for one in values) else None,
        prints_alike=not any(scales) and all(v.kind in WHOLE or v.prints_alike for v in values),
        domain=joint_domain(values),
        element=values[0].element,
        cast_to=_char_type(source, values) if kind == "text" and not min(scales) else "",
    )


def _char_type(source: Source, values: Sequence[Value]) -> str:
    """Of a choice between literals and char(n) values, each of which keeps its own length."""
    chars = [one for one in values if _is_char(one)]
    if not chars or any(one.cast_to == "text" for one in values):
        return ""
    for one in chars:
        relation = listed(one.domain) if one.scale else None
        short = f"FROM {relation} WHERE length(v) < {one.scale} LIMIT 1"
        if one.cast_to == "ragged" or (one.scale and (not relation or source.tables.fetch(short))):
            return "ragged"
    return "bpchar"


def keys(source: Source, operator: str, values: Sequence[Value]) -> list[Value]:
    """What DuckDB must compare in the place of these values."""
    given, values = values, alike(source, values, compared=True)
    if _kinds(values) & {"other", "spelled", "local", "json", "variant", "list"}:
        raise untranslatable(f"there is no rule for comparing {described(values)}")
    if source.dialect == "sqlite" and operator not in _EQUALITIES and _kinds(values) == {"text"}:
        values = _beside_affinity(source, given, values)
    # DuckDB compares an exact number with a float as floats, and SQLite does not.
    floats = {"float", "mixed"} if source.dialect == "sqlite" else {"ratio"}
    if floats & _kinds(values) and any(_is_long(source, one) for one in values):
        values = [replace(one, kind="rough") if one.kind in floats else one for one in values]
    return (equality_keys if operator in _EQUALITIES else order_keys)(source, values)


def _beside_affinity(source: Source, given: Sequence[Value], texts: Sequence[Value]) -> list[Value]:
    """Texts that SQLite orders, refused where a column's affinity turns one into a number."""
    has_number = any(re.fullmatch(_NUMBER, one.constant or "") for one in texts)
    computed = [one.kind == "text" and one.constant is None for one in given]
    may_convert = has_number or (any(computed) and all(one.constant is None for one in given))
    columns = (column for one in given for column in one.affinities)
    if not (may_convert and any(source.tables.has_affinity(*one) for one in columns)):
        return list(texts)
    reason = "SQLite reads text as a number beside a column not declared TEXT"
    if has_number:
        raise untranslatable(reason)
    return [
        replace(one, sql=guarded(one.sql, f"regexp_full_match({one.sql}, '{_NUMBER}')", reason))
        if is_computed
        else one
        for one, is_computed in zip(texts, computed, strict=True)
    ]


def compare(source: Source, operator: str, left: Value, right: Value) -> Value:
    a, b = keys(source, operator, [left, right])
    sql = f"{a.operand} {operator} {b.operand}"
    if operator in _MIRRORED and (bound := _past_ties(a, operator, b)):
        sql = f"{bound} {operator} {b.operand}"
    elif operator in _MIRRORED and (bound := _past_ties(b, _MIRRORED[operator], a)):
        sql = f"{a.operand} {operator} {bound}"
    elif "rough" in (a.kind, b.kind):
        is_near = f"abs({a.operand} - {b.operand}) < 1e-14 * abs({a.sql})"
        if source.dialect == "sqlite":
            is_near += f" AND abs({a.sql}) >= {WHOLE_FLOATS}"
        sql = guarded(sql, is_near, f"a comparison hangs on the last digits of {BLURRED}")
    return derived(sql, "bool", a, b)


def _is_long(source: Source, value: Value) -> bool:
    """Whether it is an exact number that may have more digits than a float keeps."""
    if value.kind not in EXACT:
        return False
    if value.constant is not None:
        return len(value.constant.replace(".", "").strip("-0")) > 15 or value.size() >= WHOLE_FLOATS
    return outgrows_floats(source, value, 0 if value.aggregated else value.scale)


def _past_ties(exact: Value, operator: str, rough: Value) -> str | None:
    """The `x` of a test such as `x > 1.2 * avg(y)`, moved so that a tie goes as in PostgreSQL.

    At a tie the mean is x / 1.2, and PostgreSQL rounds it after 16 or 20 digits. If its digits
    repeat every four places, x alone decides whether that is up, down or not at all.
    """
    if exact.kind not in EXACT or rough.factor is None or rough.factor <= 0:
        return None
    inverse = Fraction(10**16, 10**exact.scale) / rough.factor
    if 9999 % (period := inverse.denominator) or (period > 1 and exact.aggregated):
        return None
    x, margin = exact.operand, f"abs({exact.sql}) * 1e-14"
    is_above = operator in (">=", "<")  # Where x must be, at a tie without rounding.
    if period == 1:
        return f"({x} {'+' if is_above else '-'} {margin})"
    digits = f"CAST(abs({exact.sql}) * {10**exact.scale} AS HUGEINT)"
    rest = f"({digits} * {inverse.numerator % period} % {period})"
    rounded_down = f"sign({x}) * sign({period} - 2 * {rest})"
    side = f"CASE WHEN {rest} = 0 THEN {1 if is_above else -1} ELSE {rounded_down} END"
    return f"({x} + {side} * {margin})"


def like(source: Source, value: Value, pattern: Value, escape: str | None, folds: bool) -> Value:
    """LIKE, or ILIKE if it `folds` case."""
    value, pattern = padded(as_text(source, value)), as_text(source, pattern)
    if escape is None and source.dialect in ("postgres", "mysql", "bigquery"):
        escape = "\\"
    if escape and pattern.constant is not None and escape not in pattern.constant:
        escape = None
    folds = (folds or not source.has_booleans) and not is_by_code_point([value, pattern])
    operator = "LIKE"
    if folds and is_ascii(source, pattern) and is_ascii(source, value):
        operator = "ILIKE"
    elif folds and source.dialect == "mysql":
        value, pattern = folded(value, by_letter=True), folded(pattern, by_letter=True)
    elif folds and source.has_booleans and is_ascii(source, pattern) and not pattern.stored:
        value = call(source, "ascii_like_key", value)
        pattern = replace(pattern, sql=pattern.sql.lower())
    elif folds:
        value, pattern = (call(source, "like_key", one) for one in (value, pattern))
    if escape and re.search(r"[^!-@\[-^`{-~]|%", escape):
        raise untranslatable(f"there is no rule for `ESCAPE {string(escape)}`")
    ending = f" ESCAPE {string(escape)}" if escape else ""
    return derived(f"{value.operand} {operator} {pattern.operand}{ending}", "bool", value, pattern)


def _kinds(values: Sequence[Value]) -> set[str]:
    return {value.kind for value in values} - {"null"}


def _is_char(value: Value) -> bool:
    return bool(value.scale) or value.cast_to in ("bpchar", "ragged")


def _beside_chars(source: Source, values: Sequence[Value], compared: bool) -> list[Value]:
    """In a choice, the first value that has a type decides whether all become char(n) or text."""
    if not compared:
        typed = (v for v in values if v.kind != "null" and (v.cast_to or not v.is_text_literal))
        if not _is_char(next(typed)):
            return list(values)
        values = [replace(one, cast_to="") if one.cast_to == "text" else one for one in values]
    return [_beside_char(source, one) for one in values]


def _beside_char(source: Source, value: Value) -> Value:
    """Beside a char(n), trailing spaces count in a `text`, but not in a `varchar` or a literal."""
    if value.is_text_literal:
        if value.cast_to == "text":
            return value
        text = (value.constant or "").rstrip(" ")
        cast_to = value.cast_to if text == value.constant else "ragged"
        return replace(value, sql=string(text), constant=text, cast_to=cast_to)
    if value.scale or value.kind == "null":
        return value
    relation = listed(value.domain) if value.stored else None
    if relation and not source.tables.fetch(f"FROM {relation} WHERE suffix(v, ' ') LIMIT 1"):
        return value
    reason = "a char(n) meets text that ends in a space; cast the char(n) to text"
    return replace(value, sql=guarded(value.sql, f"suffix({value.sql}, ' ')", reason))


def _as_moments(source: Source, values: Sequence[Value]) -> list[Value]:
    converted = [as_moment(source, one) for one in values]
    typed = _kinds([one for one in values if not one.is_text_literal])
    if "instant" in typed and source.tables.time_zone():
        return [call(source, "cast_instant", v) if v.kind in MOMENTS else v for v in converted]
    if {"date", "text"} <= typed:  # Whether the text keeps its time of day is not settled.
        return list(values)
    if typed == {"date"} and source.dialect != "mysql":  # The literal is read as a date, too.
        return [call(source, "cast_date", one) for one in converted]
    return converted


def _as_sqlite_text(source: Source, values: Sequence[Value]) -> list[Value]:
    """SQLite's dates are text. A literal with the same spelling sorts as the date does."""
    typed = _kinds([one for one in values if not one.is_text_literal])
    if typed == {"date"}:
        converted = [as_moment(source, one) if one.is_text_literal else one for one in values]
        if _kinds(converted) == typed:
            return converted
    has_digits = any(re.fullmatch(r"[\d.]+", one.constant or "") for one in values)
    if has_digits and any(one.affinities and one.kind != "text" for one in values):
        raise untranslatable("beside a column of dates, SQLite may read text as a number")
    return [
        call(source, "json_string" if one.kind == "variant" else "cast_text", one)
        if one.kind in (*MOMENTS, "spelled", "variant")
        else one
        for one in values
    ]
