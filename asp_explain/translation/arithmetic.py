"""Sums, quotients, means and rounding, with the digits that each system keeps.

DuckDB divides decimals as floats. MySQL, Snowflake and BigQuery round a quotient to a fixed scale,
which is done here too. PostgreSQL keeps 16 digits or more, for which the nearest float can stand.
"""

import re
from dataclasses import replace
from fractions import Fraction

from asp_explain.translation.magnitudes import (
    may_meet,
    outgrows_floats,
    reach,
    with_whole_digits,
)
from asp_explain.translation.refusals import guarded, untranslatable
from asp_explain.translation.signatures import Modifiers, as_number, call
from asp_explain.translation.values import (
    EXACT,
    INEXACT,
    NUMBERS,
    WHOLE,
    Source,
    Value,
    derived,
    listed,
)

#: Two floats above 1. It takes a half that a float holds as a little less, such as 1.005, over.
_NUDGE = "1.0000000000000004e0"
#: 0.7 - 0.2. SQLite rounds by adding a half, and with this float alone that sum is rounded up.
_ALMOST_HALF = "0.49999999999999994e0"
_MOST_NUDGED = 5e14  # Units of the last digit. Beyond, the nudge alone would change that digit.
_MOST_DIGITS = 9  # After the point, in a column of floats that is taken for decimals.


def operate(source: Source, operator: str, left: Value, right: Value) -> Value:
    """One of + - * / %."""
    kinds = {left.kind, right.kind}
    if source.dialect == "postgres" and kinds in ({"real"}, {"real", "text"}):
        doubles = (as_number(source, call(source, "cast_real", one)) for one in (left, right))
        return call(source, "cast_real", operate(source, operator, *doubles))
    a, b = (_cut(source, as_number(source, one)) for one in (left, right))
    if source.dialect == "sqlite":  # As in a difference of two `strftime('%s', …)`.
        a, b = (call(source, "text_number", one) if one.kind == "text" else one for one in (a, b))
    if "null" in (a.kind, b.kind):
        return Value("NULL", "null")
    if not {a.kind, b.kind} <= NUMBERS:
        return call(source, operator, left, right)
    if operator in "/%":
        result = _quotient(source, a, b) if operator == "/" else _remainder(source, a, b)
    else:
        result = _combined(source, operator, a, b)
    if operator in "+-" and result.kind == "rough" and outgrows_floats(source, result):
        cancels = f"abs({a.sql}) > 1e6 * greatest(abs({result.sql}), 1)"
        reason = "a difference hangs on the last digits of a quotient of long numbers"
        result = replace(result, sql=guarded(result.sql, cancels, reason))
    result = with_whole_digits(source, result)
    most = {"snowflake": max(a.scale, b.scale, 12), "bigquery": 9}.get(source.dialect, 38)
    if result.kind == "decimal" and result.scale > most:  # They round a long product.
        return derived(f"round({result.sql}, {most})", "decimal", result, scale=most)
    if result.kind == "decimal" and operator != "/" and (a.shown, b.shown) != (None, None):
        digits = [one.scale if one.shown is None else one.shown for one in (a, b)]
        return selected(
            source, replace(result, shown=sum(digits) if operator == "*" else max(digits))
        )
    return result


def widest(kinds: set[str], source: Source) -> str:
    """The kind of number that holds all of these."""
    if source.dialect == "sqlite" and "mixed" in kinds:
        return "mixed"
    order = ("float", "rough", "ratio", "decimal", "bigint", "int")
    return next(kind for kind in order if kind in kinds)


def _remainder(source: Source, a: Value, b: Value) -> Value:
    """DuckDB takes that of wide decimals as floats, unless they have one type."""
    scale = max(a.scale, b.scale)
    if source.has_booleans:
        b = divisor(source, b, a)
    if scale and {a.kind, b.kind} <= EXACT:
        a, b = (replace(one, sql=f"CAST({one.sql} AS DECIMAL(38, {scale}))") for one in (a, b))
    return replace(call(source, "%", a, b), scale=scale)


def _combined(source: Source, operator: str, a: Value, b: Value) -> Value:
    kinds = {a.kind, b.kind}
    kind = "float" if "float" in kinds else widest(kinds, source)
    if kind == "ratio" and (exact := _into_fraction(source, operator, a, b)):
        return exact
    left = a.operand
    if kind == "int" and source.dialect != "postgres":  # The others have no 32-bit arithmetic.
        left, kind = f"CAST({a.sql} AS BIGINT)", "bigint"
    scale = a.scale + b.scale if operator == "*" else max(a.scale, b.scale)
    result = replace(
        derived(f"{left} {operator} {b.operand}", kind, a, b, scale=scale),
        size=lambda: (
            max(a.size(), 1) * max(b.size(), 1) if operator == "*" else a.size() + b.size()
        ),
    )
    if kind != "ratio":
        return result
    constant = (a.constant or b.constant) if operator == "*" else None
    return replace(result, kind="rough", factor=Fraction(constant) if constant else None)


def _into_fraction(source: Source, operator: str, a: Value, b: Value) -> Value | None:
    """`a / b * 100 - 1` as one division, so that it stays the nearest float.

    Not for a factor such as 3, where PostgreSQL's 1 / 3.0 * 3 stays below 1.
    """
    ratio, other = (a, b) if a.kind == "ratio" else (b, a)
    if ratio.fraction is None or other.kind not in EXACT:
        return None
    top, bottom = ratio.fraction
    if operator == "*":
        factor = Fraction(other.constant or 3)
        if not factor or 10**40 % factor.numerator:
            return None
        return _ratio(source, _combined(source, "*", _wide(top), other), bottom)
    scaled = _combined(source, "*", _wide(_bare(bottom)), other)
    terms = (top, scaled) if ratio is a else (scaled, top)
    return _ratio(source, _combined(source, operator, *terms), bottom)


def _wide(value: Value) -> Value:
    if value.aggregated:  # DuckDB's sums are wide already.
        return value
    return replace(value, sql=f"CAST({value.sql} AS DECIMAL(38, {value.scale}))", kind="decimal")


def _quotient(source: Source, a: Value, b: Value) -> Value:
    b, kinds = divisor(source, b, a), {a.kind, b.kind}
    if kinds <= WHOLE and source.dialect in ("postgres", "sqlite"):
        return derived(f"{a.operand} // {b.operand}", widest(kinds, source), a, b)
    sql = f"{a.operand} / {b.operand}"
    if "float" in kinds or (kinds <= WHOLE and source.dialect == "bigquery"):
        return derived(sql, "float", a, b)
    if "mixed" in kinds:
        is_in_doubt = (
            f"{a.operand} % 1 = 0 AND {b.operand} % 1 = 0 AND {a.operand} % {b.operand} <> 0"
        )
        reason = "SQLite divides a value that is whole in some rows and a float in others"
        return derived(guarded(sql, is_in_doubt, f"{reason}; cast it to REAL"), "mixed", a, b)
    if not kinds <= EXACT:
        return derived(sql, "rough", a, b)
    return _at_scale(source, _ratio(source, a, b), a.scale if a.shown is None else a.shown)


def divisor(source: Source, value: Value, dividend: Value) -> Value:
    """Dividing by zero gives NULL in SQLite and MySQL, and an error elsewhere.

    An aggregate is zero on some sub-instances, where the query has no value, as with NULL.
    """
    if value.constant is not None and float(value.constant):
        return value
    if _bare(value) != value:
        return value
    sql = f"nullif({value.sql}, 0)"
    if source.has_booleans and not value.aggregated:
        reason = f"{source.dialect} divides by zero here; use nullif(…, 0)"
        sql = guarded(value.sql, f"{value.operand} = 0 AND {dividend.operand} IS NOT NULL", reason)
    return replace(value, sql=sql, constant=None)


def _ratio(source: Source, top: Value, bottom: Value) -> Value:
    """As floats, 0.3 / 0.1 is not 3. Whole numbers divide to the nearest float."""
    sides = [top.operand, bottom.operand]
    if scale := max(top.scale, bottom.scale):
        sides = [f"({_wide(one).operand} * {10**scale})" for one in (top, _bare(bottom))]
        if _bare(bottom) != bottom:  # The tracer knows a ratio of sums by an outermost `nullif`.
            sides[1] = f"nullif({sides[1]}, 0)"
    is_long = any(outgrows_floats(source, v, 0 if v.aggregated else scale) for v in (top, bottom))
    result = derived(" / ".join(sides), "rough" if is_long else "ratio", top, bottom)
    least = abs(float(bottom.constant or (1 if bottom.aggregated else 10**-bottom.scale)))
    return replace(result, fraction=(top, bottom), size=lambda: top.size() / least)


def _bare(value: Value) -> Value:
    """Without any `nullif(…, 0)` around it."""
    while value.operand == value.sql and (inner := re.fullmatch(r"nullif\((.*), 0\)", value.sql)):
        value = replace(value, sql=inner[1])
    return value


def _at_scale(source: Source, ratio: Value, scale: int) -> Value:
    """A quotient with as many digits as its system gives it, for a dividend of this scale."""
    match source.dialect:
        case "mysql":
            return _rounded_ratio(source, ratio, scale + 4)
        case "snowflake":
            return _rounded_ratio(source, ratio, max(scale, min(scale + 6, 12)))
        case "bigquery":
            return _rounded_ratio(source, ratio, 9)
    return ratio


def _rounded_ratio(source: Source, value: Value, digits: int) -> Value:
    scale = max(digits, 0)
    rounding = f"round({value.operand} * {_NUDGE}, {digits})" if digits else f"round({value.sql})"
    if value.kind == "rough":
        rounding = _away_from_edge(rounding, value, f"* 1e{digits} + 0.5")
    result = derived(f"CAST({rounding} AS DECIMAL(38, {scale}))", "decimal", value, scale=scale)
    result = replace(result, rounding=rounding, prints_alike=True)
    size = reach(source, value)
    if value.fraction is None or value.fraction[1].aggregated:  # The number of rows cancels out.
        size = value.size()
    most = _MOST_NUDGED if value.aggregated else _MOST_NUDGED / 100  # Floats are traced faster.
    is_long = value.kind == "rough" or size * 10.0**digits >= most
    # PostgreSQL's quotient of long numbers is itself rounded.
    is_exact = value.kind == "ratio" or (value.fraction and source.dialect != "postgres")
    if digits < 0 or not (is_long and is_exact):
        return result
    is_shown_rightly = value.aggregated and value.kind == "ratio" and size < 1e10
    sql = _in_full(value, digits, rounds=True)
    return replace(result, sql=sql, rounding=rounding if is_shown_rightly else None)


def _in_full(ratio: Value, digits: int, rounds: bool) -> str:
    """A quotient as a decimal, rounded or cut, where a float has too few digits for a nudge."""
    if ratio.fraction is None:  # The shortest text of a float has no noise in it.
        decimal = f"CAST(CAST({ratio.sql} AS TEXT) AS DECIMAL(38, {digits if rounds else 20}))"
        return decimal if rounds else f"CAST(trunc({decimal}, {digits}) AS DECIMAL(38, {digits}))"
    scale = max(one.scale for one in ratio.fraction)
    top, bottom = (f"CAST({_wide(v).operand} * {10**scale} AS HUGEINT)" for v in ratio.fraction)
    half = f" + sign({top}) * abs({bottom})" if rounds else ""
    units = f"CAST(({top} * {2 * 10**digits}{half}) // ({bottom} * 2) AS DECIMAL(38, 0))"
    return f"({units} * 0.{'1'.zfill(digits)})" if digits else units


def _away_from_edge(sql: str, value: Value, shift: str = "") -> str:
    """Refuse a rough value that, once shifted, is too near to a whole number to say which side."""
    shifted = f"({value.operand} {shift})"
    is_near = f"abs({shifted} - round({shifted})) < 1e-14 * abs({shifted})"
    return guarded(sql, is_near, "a rounding hangs on the last digits of a quotient")


def _cut(source: Source, value: Value) -> Value:
    """MySQL computes on with a mean's digits in groups of nine, and drops the rest."""
    if source.dialect != "mysql" or value.kind not in INEXACT:
        return value
    scale = -(-(value.shown or 1) // 9) * 9
    cut = f"trunc({value.operand} * {_NUDGE} * 1e{scale}) / 1e{scale}"
    sql = f"CAST({cut} AS DECIMAL(38, {scale}))"
    if value.size() * 10.0**scale >= _MOST_NUDGED:
        sql = _in_full(value, scale, rounds=False)
    return replace(value, sql=sql, kind="decimal", scale=scale, fraction=None)


def mean(source: Source, value: Value, modifiers: Modifiers) -> Value:
    value = as_number(source, value)
    result = call(source, "avg", value, modifiers=modifiers)
    is_float = source.dialect == "sqlite" or (source.dialect == "bigquery" and value.kind in WHOLE)
    if value.kind not in EXACT or is_float:
        return with_whole_digits(source, result)
    total = replace(result, sql=modifiers("sum", value.sql), kind="decimal", scale=value.scale)
    count = Value(f"nullif({modifiers('count', value.sql)}, 0)", "bigint", aggregated=True)
    ratio = _ratio(source, total, count)
    result = replace(result, kind=ratio.kind, fraction=ratio.fraction)
    if value.scale:  # DuckDB's mean of three times 1.10 is not the float nearest to 1.1.
        result = replace(result, sql=ratio.sql)
    result = with_whole_digits(source, result)
    if source.dialect == "mysql":
        return replace(result, shown=value.scale + 4)
    return _at_scale(source, result, value.scale)


def rounded(source: Source, value: Value, digits: Value | None = None) -> Value:
    value = as_number(source, value)
    if digits is not None and (digits.kind != "int" or digits.constant is None):
        raise untranslatable("the digits of `round` must be a whole number that is written out")
    places = int(digits.constant or 0) if digits else 0
    if source.dialect == "sqlite" and value.kind in NUMBERS:
        nudged = f"{value.operand} * {_NUDGE}" if places > 0 else f"CAST({value.sql} AS DOUBLE)"
        if places > 0 and value.size() * 10.0**places >= _MOST_NUDGED:
            is_short = f"abs({value.sql}) < {_MOST_NUDGED / 10**places:e}"
            nudged = f"CASE WHEN {is_short} THEN {nudged} ELSE {value.sql} END"
        sql, is_float = f"round({nudged}, {max(places, 0)})", value.kind not in WHOLE
        if places <= 0 and is_float and may_meet(source, value, f"abs(v) = {_ALMOST_HALF}"):
            is_near = f"abs({value.sql}) = {_ALMOST_HALF}"
            sql = f"CASE WHEN {is_near} THEN sign({value.sql}) ELSE {sql} END"
        return derived(sql, "float", value)
    if source.dialect == "postgres" and digits and value.kind == "float":
        value = as_decimal(source, value)  # It has this only for `numeric`, which a file lacks.
    if value.kind in INEXACT:
        places = places if value.shown is None else min(places, value.shown)
        return _rounded_ratio(source, value, places)
    if value.kind == "decimal" or (value.kind in WHOLE and digits and source.dialect != "bigquery"):
        places = places if value.shown is None else min(places, value.shown)
        scale = min(max(places, 0), value.scale)
        result = derived(f"round({value.sql}, {places})", "decimal", value, scale=scale)
        return replace(result, prints_alike=scale == places and source.dialect != "bigquery")
    return call(source, "round", value, *filter(None, [digits]))


def to_whole(source: Source, name: str, value: Value) -> Value:
    """`floor`, `ceil` or `trunc`."""
    result = call(source, name, value)
    if value.kind == "rough":
        return replace(result, sql=_away_from_edge(result.sql, value))
    return result


def selected(source: Source, value: Value) -> Value:
    """A value with the digits that MySQL shows of it."""
    if value.shown is None:
        return value
    if value.kind in INEXACT:
        return _rounded_ratio(source, value, value.shown)
    return derived(f"round({value.sql}, {value.shown})", "decimal", value, scale=value.shown)


def as_decimal(source: Source, value: Value) -> Value:
    """A float as PostgreSQL's `numeric`, which keeps 15 digits of it."""
    if value.aggregated:  # Its last digits depend on the order of the rows in any system.
        return derived(value.sql, "ratio", value)
    if values := listed(value.domain):
        digits = r"length(regexp_extract(v::TEXT, '\.(\d*[1-9])', 1))"
        is_short = "v = 0 OR abs(v) BETWEEN 1e-4 AND 1e15 AND length(v::TEXT) <= 16"
        [(scale, fits)] = source.tables.fetch(
            f"SELECT max({digits}), bool_and({is_short}) FROM {values}"
        )
        if fits and scale <= _MOST_DIGITS:
            sql = f"CAST({value.sql} AS DECIMAL(38, {scale}))"
            return derived(sql, "decimal", value, scale=scale)
    return derived(f"CAST(format('{{:.14e}}', {value.sql}) AS DOUBLE)", "ratio", value)
