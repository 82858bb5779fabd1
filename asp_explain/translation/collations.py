"""How other systems compare values. MySQL ignores case and accents, and a server may have a locale.

Where the values at hand compare as they do in DuckDB, an expression stays as it is.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from asp_explain.arrays import WHOLE_FLOATS
from asp_explain.translation.magnitudes import has_none, outgrows_floats
from asp_explain.translation.refusals import guarded, string, untranslatable
from asp_explain.translation.values import (
    EXACT,
    INEXACT,
    Source,
    Value,
    collation_of,
    columns_of_kinds,
    joint_domain,
    listed,
)

#: Printable ASCII but for the capitals, in the order of MySQL's default, utf8mb4_0900_ai_ci.
_MYSQL_ORDER = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz"
#: The characters that MySQL weighs as `folded` has them: first those whose order is known too.
_SORTABLE = r"\t\n -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ-ĥĨ-İĴ-ķĹ-ľŁ-ňŌ-ťŨ-žƠơƯưǍ-ǜȘ-țḀ-ẙẠ-ỹ一-龥"
_COMPARABLE = _SORTABLE + "¡-©«¬®-±´-¸»¿×Þ÷þıΆ-ΊΌΎ-ΛΝ-ΡΣ-λν-ρσ-ώЀ-ИК-ик-џ‒-‣€"
_LIGATURES = {"ß": "ss", "æ": "ae", "œ": "oe"}
_MOST_SORTED = 5_000  # Values that a server sorts for us.


def folded(value: Value, by_letter: bool = False, known: str = _COMPARABLE) -> Value:
    """Text that is equal in DuckDB where it is in MySQL. LIKE compares `by_letter`."""
    if value.constant is not None and value.constant.isascii() and value.constant.isprintable():
        return replace(value, sql=string(value.constant.lower()), constant=None)
    sql = f"translate(lower(strip_accents({value.sql})), 'øłđ', 'old')"
    for ligature, letters in () if by_letter else _LIGATURES.items():
        sql = f"replace({sql}, '{ligature}', '{letters}')"
    reason = "a text has a character whose place in the collation of MySQL is not known here"
    sql = guarded(sql, f"regexp_matches({value.sql}, '[^{known}]')", reason)
    return replace(value, sql=sql, constant=None)


def is_ascii(source: Source, value: Value) -> bool:
    """Whether a literal or a table's column has only printable ASCII, which all fold alike."""
    if value.constant is not None:
        return value.constant.isascii() and value.constant.isprintable()
    relation = listed(value.domain) if value.stored else None
    others = f"FROM {relation} WHERE regexp_matches(v, '[^ -~]') LIMIT 1"
    return relation is not None and not source.tables.fetch(others)


def equality_keys(source: Source, values: Sequence[Value]) -> list[Value]:
    """What to test for equality in the place of some values of one kind."""
    if is_by_code_point(values):
        return [_unpadded(source, one) for one in values]
    if _is_mysql_text(source, values) and _clash(source, values) is not None:
        return [one if one.kind == "null" else folded(one) for one in values]
    return list(values)


def is_by_code_point(values: Sequence[Value]) -> bool:
    """Whether MySQL compares these in utf8mb4_bin, as it does text from JSON and literals."""
    return collation_of(values) == "binary"


def _unpadded(source: Source, value: Value) -> Value:
    if value.kind == "null" or not _may_end_in_space(source, value):
        return value
    reason = "MySQL ignores a final space beside JSON's text"
    return replace(value, sql=guarded(value.sql, f"suffix({value.sql}, ' ')", reason))


def _may_end_in_space(source: Source, value: Value) -> bool:
    if (relation := listed(value.domain)) is None:
        return True
    return not has_none(source, f"{relation} WHERE suffix(v, ' ')")


def require_plain_equality(source: Source, values: Sequence[Value], clause: str) -> None:
    """For grouping, which shows any one of the values that count as equal."""
    kinds = {one.kind for one in values}
    if unlike := kinds & {"other", "spelled"}:
        reason = f"{clause} meets a type or collation that DuckDB compares otherwise"
        raise untranslatable(reason + columns_of_kinds(values, unlike))
    if is_by_code_point(values):
        if any(one.kind != "null" and _may_end_in_space(source, one) for one in values):
            raise untranslatable(f"MySQL ignores a final space of JSON's text in {clause}")
    elif _is_mysql_text(source, values) and (clash := _clash(source, values)):
        raise untranslatable(f"MySQL ignores case and accents in {clause}, and {clash}")
    floats = {"float", "mixed"} if source.dialect == "sqlite" else INEXACT
    if kinds & floats and any(v.kind in EXACT and outgrows_floats(source, v) for v in values):
        raise untranslatable(f"{clause} meets floats and whole numbers past 2^53")
    for one in values:
        if one.kind in ("json", "variant") and (clash := _json_clash(source, values)):
            raise untranslatable(f"{clause} compares JSON by its meaning, and {clash}")
        _require_sharp(source, one, clause)


def is_blurred(source: Source, value: Value) -> bool:
    """Whether it comes from a `numeric` column whose floats hide a difference."""
    may_be = value.kind in {"numeric", *INEXACT} and source.dialect == "postgres"
    return may_be and any(source.tables.is_blurred(*column) for column in value.columns)


def _require_sharp(source: Source, value: Value, clause: str) -> None:
    if (value.stored or not value.aggregated) and is_blurred(source, value):
        raise untranslatable(f"{clause} hangs on the last digits of a long `numeric`; round it")
    sizes = (source.tables.extent(*column)[0] for column in value.columns)
    if value.kind == "rough" and any(size >= WHOLE_FLOATS for size in sizes):
        raise untranslatable(f"{clause} hangs on the last digits of a quotient of long numbers")


def _json_clash(source: Source, values: Sequence[Value]) -> str | None:
    """A clause on why two texts may be one document, as `[1]` and `[1.0]` are, unless none can."""
    if (relation := listed(joint_domain(values))) is None:
        return "these documents are not known beforehand"
    texts: dict[str, str] = {}
    for (text,) in source.tables.fetch(f"FROM {relation} ORDER BY v"):
        document = json.loads(text, parse_int=Fraction, parse_float=Fraction)
        if source.dialect == "sqlite" and isinstance(document, bool | Fraction):
            document = str(Fraction(document))  # True is 1 there, and both may be shown as text.
        meaning = json.dumps(document, sort_keys=True, default=lambda number: {"": str(number)})
        if texts.setdefault(meaning, text) != text:
            return f"would take `{texts[meaning]}` and `{text}` for one"
    return None


def order_keys(source: Source, values: Sequence[Value]) -> list[Value]:
    """What to compare or sort by in the place of some values of one kind."""
    kinds = {one.kind for one in values}
    if unlike := kinds & {"other", "label", "spelled", "json", "variant", "list"}:
        reason = "an order meets a type or collation that DuckDB sorts otherwise"
        raise untranslatable(reason + columns_of_kinds(values, unlike))
    for one in values if len(values) == 1 else ():  # A comparison has a guard instead.
        _require_sharp(source, one, "an order")
    if is_by_code_point(values):
        return [_unpadded(source, one) for one in values]
    if _is_mysql_text(source, values):
        if _sorts_alike(source, values):
            return list(values)
        return [one if one.kind == "null" else _mysql_key(one) for one in values]
    if "text" not in kinds or (sort := source.tables.text_order()) is None:
        return list(values)
    reason = "the server sorts text by a locale"
    if (relation := listed(joint_domain(values))) is None:
        raise untranslatable(f"{reason}, and this text is computed")
    texts = sorted(text for (text,) in source.tables.fetch(f"FROM {relation}"))
    if (theirs := sort(texts)) == texts:
        return list(values)
    if len(texts) > _MOST_SORTED:
        raise untranslatable(f"{reason}, and this column has over {_MOST_SORTED:,} values")
    order = f"[{', '.join(map(string, theirs))}]"
    return [_place_in(order, one) for one in values]


def _place_in(order: str, value: Value) -> Value:
    place = f"list_position({order}, {value.sql})"
    is_new = f"{place} IS NULL AND {value.operand} IS NOT NULL"
    return replace(value, sql=guarded(place, is_new, "the server sorts text by a locale"))


def _is_mysql_text(source: Source, values: Sequence[Value]) -> bool:
    return source.dialect == "mysql" and any(one.kind == "text" for one in values)


def _mysql_key(value: Value) -> Value:
    alphabets = string(_MYSQL_ORDER), string("".join(sorted(_MYSQL_ORDER)))
    letters = folded(value, known=_SORTABLE).sql
    return replace(value, sql=f"translate({letters}, {', '.join(alphabets)})")


def _clash(source: Source, values: Sequence[Value]) -> str | None:
    """A clause on why MySQL may take two of these values for one, unless it cannot."""
    if (relation := listed(joint_domain(values))) is None:
        return "the values of this text are not known beforehand"
    key = folded(Value("v", "text")).sql
    select = f"SELECT min(v), max(v) FROM {relation} GROUP BY {key} HAVING count(*) > 1"
    for one, other in source.tables.fetch(f"{select} ORDER BY 1 LIMIT 1"):
        return f"would take `{one}` and `{other}` for one; use lower()"
    return None


def _sorts_alike(source: Source, values: Sequence[Value]) -> bool:
    if (relation := listed(joint_domain(values))) is None:
        return False
    key = _mysql_key(Value("v", "text")).sql
    ranks = f"SELECT rank() OVER (ORDER BY v) = rank() OVER (ORDER BY {key}) AS same"
    return not source.tables.fetch(f"FROM ({ranks} FROM {relation}) WHERE NOT same LIMIT 1")
