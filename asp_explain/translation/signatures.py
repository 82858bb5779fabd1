"""The allow-list in `calls/`: what each function and operator means, by its arguments' kinds.

A rule is a line `DIALECTS NAME|NAME(PARAMETER, …) -> KIND = TEMPLATE`, and the first that fits
applies. Indented lines `unless CONDITION -- REASON` refuse the values on which it would be wrong.

- A parameter is a kind, a class in `CLASSES`, one of the literals that `_literal` reads, or
  quoted words such as `'dow|doy'`. `str` takes whatever the dialect turns into text by itself,
  and `cased` does so unless a server knows the case of ASCII only.
  The last may end in `...`, and then repeats.
- The result is a kind, or `$1` for all that is known of the first argument.
- In the template, `$1` is an argument, `$*` all of them and `$0` the name. The default is `$0($*)`.
  An aggregate's own call has braces, as in `sum{$1}`, which its DISTINCT, FILTER and OVER go with.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache
from importlib.resources import files

from asp_explain.translation import patterns
from asp_explain.translation.magnitudes import may_meet
from asp_explain.translation.refusals import guarded, string, untranslatable
from asp_explain.translation.values import (
    EXACT,
    INEXACT,
    MOMENTS,
    NUMBERS,
    WHOLE,
    Source,
    Value,
    collation_of,
    derived,
    described,
)

CLASSES = {
    "whole": WHOLE,
    "exact": EXACT,
    "number": NUMBERS,
    "fractional": INEXACT | {"decimal"},
    "unfloated": INEXACT | EXACT,
    "floating": frozenset({"float", "mixed"}),
    "moment": MOMENTS,
    "clock": MOMENTS - {"date"},
    "wall": MOMENTS - {"instant"},
    "span": frozenset({"interval", "days"}),
    "document": frozenset({"text", "json", "variant"}),
}
_DIALECTS = {"pg": "postgres", "lite": "sqlite", "my": "mysql", "sf": "snowflake", "bq": "bigquery"}
_RULE = re.compile(r"(\S+) +(\S+?)\((.*?)\) -> (\S+)(?: = (.*))?")
_LITERALS = {"unit", "natural", "positive", "pattern", "reading", "regex", "extractor"}
_LITERALS |= {"timed", "grouped", "plain", "path", "zone", "offset"}
_AGGREGATE = r"(?P<aggregate>\w+)\{(?P<inside>[^{}]*\$[^{}]*|\*|)\}"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?")
#: In any time zone, these read an instant as its clocks show it. Others are in `calls/zones.txt`.
_ON_THE_CLOCK = {"cast_date", "cast_timestamp", "cast_time", "date", "extract", "date_part"}
_ON_THE_CLOCK |= {"to_char", "element"}
_SEARCHES = {"position", "locate", "instr", "find_in_set", "regexp", "regexp_like"}
_SEARCHES |= {"regexp_replace", "regexp_substr"}
_IS_BC = "{0} < DATE '0001-01-01' AND isfinite({0})"  # The `year` of an instant has no sign.
_TYPES = {"date": "DATE", "timestamp": "TIMESTAMP", "text": "TEXT", "bool": "BOOLEAN"}

#: Given an aggregate's name and arguments, its call with the modifiers that the user wrote.
Modifiers = Callable[[str, str], str]


@dataclass(frozen=True)
class Rule:
    parameters: list[str]
    result: str
    template: str
    guards: list[tuple[str, str]] = field(default_factory=list)

    @property
    def is_aggregate(self) -> bool:
        return bool(re.search(_AGGREGATE, self.template))


@cache
def rules() -> dict[tuple[str, str], list[Rule]]:
    """By dialect and name."""
    found = defaultdict(list)
    for file in sorted((files(__package__) / "calls").iterdir(), key=str):
        for entry in re.findall(r"^[a-z].*(?:\n +\S.*)*", file.read_text("utf-8"), re.MULTILINE):
            head, *rest = re.split(r" +unless ", re.sub(r"\n +", " ", entry))
            [(tags, names, parameters, result, template)] = _RULE.findall(head)
            guards = [(line.partition(" -- ")[0], line.partition(" -- ")[2]) for line in rest]
            for tag in _DIALECTS if tags == "all" else tags.split(","):
                for name in re.split(r"(?<=\w)\|(?=\w)", names):
                    listed = parameters.split(", ") if parameters else []
                    own = (template or "$0($*)").replace("$0", name)
                    rule = Rule(listed, result, own, guards)
                    found[_DIALECTS[tag], name].append(rule)
    return dict(found)


def is_aggregate(name: str, dialect: str, count: int) -> bool:
    """Also true of window functions. SQLite's `max` is an aggregate only with one argument."""
    found = rules().get((dialect, name), ())
    return any(rule.is_aggregate for rule in found) and (name not in ("min", "max") or count == 1)


def takes_word(name: str, dialect: str, position: int, word: str) -> bool:
    """Whether a bare word is a unit or the like in this place, and so no column."""
    found = (rule.parameters[position:][:1] for rule in rules().get((dialect, name), ()))
    words = [one for some in found for one in some if one == "unit" or one.startswith("'")]
    if dialect in ("postgres", "sqlite") and name != "extract":
        return False
    return any(_is_word(parameter, word) for parameter in words)


def _is_word(parameter: str, word: str) -> bool:
    if parameter == "unit":
        return patterns.is_unit(word)
    return patterns.unit(word) in parameter.strip("'").split("|")


def call(
    source: Source, name: str, *arguments: Value, modifiers: Modifiers = "{}({})".format
) -> Value:
    for rule in rules().get((source.dialect, name), ()):
        if (taken := _fitted(source, rule, arguments)) is not None:
            result = _applied(rule, taken, modifiers)
            if _depends_on_zone(rule, taken, result) and (zone := source.tables.time_zone()):
                result = _in_zone(source, zone, name, arguments, modifiers)
            if source.dialect == "mysql":
                result = _as_in_mysql(source, name, rule, result, taken)
            if source.dialect == "postgres" and name != "-":
                result = _within_era(source, rule, result, taken)
            if name == "array_agg" and arguments[0].kind == "text":  # A char(n) keeps its width.
                result = replace(result, scale=arguments[0].scale)
            keeps_infinity = rule.is_aggregate or result.kind in MOMENTS or name == "cast_text"
            return result if keeps_infinity else _of_finite(source, result, taken)
    if name.startswith(("cast_", "try_cast_")):
        what = f"a cast from {described(arguments)} to {name.rpartition('_')[2]}"
    elif (source.dialect, name) in rules():
        what = f"`{name}` of ({described(arguments)})"
    else:
        what = f"`{name}`"
    raise untranslatable(f"there is no rule for {source.dialect}'s {what.removeprefix('a ')}")


def _as_in_mysql(
    source: Source, name: str, rule: Rule, result: Value, arguments: Sequence[Value]
) -> Value:
    if name in _SEARCHES and collation_of(arguments) == "binary":
        raise untranslatable(f"`{name}` of JSON's text goes by another collation; cast it to CHAR")
    if name in ("->>", "json_unquote") or (name == "cast_text" and arguments[0].kind == "variant"):
        return replace(result, collation="binary")
    if name == "cast_float" and arguments[0].kind == "text" and not arguments[0].stored:
        return _of_no_day_name(source, result, arguments[0])
    return within_calendar(result) if result.kind in MOMENTS and " + " in rule.template else result


def _of_no_day_name(source: Source, number: Value, text: Value) -> Value:
    """As a float, `dayname` is the day's number, also through some calls and subqueries."""
    test = "regexp_full_match({}, '(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day')"
    if text.constant is not None or not may_meet(source, text, test.format("v")):
        return number
    reason = "MySQL may read the name of a day as its number; use weekday()"
    return replace(number, sql=guarded(number.sql, test.format(text.sql), reason))


def within_calendar(moment: Value) -> Value:
    """SQLite and MySQL give NULL for a day after 9999-12-31, which often stands for no end."""
    is_outside = f"year({moment.sql}) NOT BETWEEN 1 AND 9999"
    return replace(moment, sql=guarded(moment.sql, is_outside, "a date leaves the years 1 to 9999"))


def _depends_on_zone(rule: Rule, arguments: Sequence[Value], result: Value) -> bool:
    if rule.parameters[:1] in (["any"], ["any..."], ["list"]):
        return False
    kinds = {result.kind, result.element, *(one.kind for one in arguments)}
    names_zone = re.search("TIMESTAMPTZ|current_date|localtimestamp", rule.template)
    return "instant" in kinds or bool(names_zone)


def _in_zone(
    source: Source, zone: str, name: str, arguments: Sequence[Value], modifiers: Modifiers
) -> Value:
    """A call in a PostgreSQL session that is not in UTC, where DuckDB's always is."""
    named = Value(string(zone), "text", constant=zone)
    if _literal(source, "zone", named) is None:
        raise untranslatable(f"the session's time zone `{zone}` has no name such as Europe/Paris")
    match name, [one.kind for one in arguments]:
        case "+", ["interval", _]:
            return call(source, "+", *arguments[::-1])
        case "-", [_, "interval"]:
            return call(source, "+", arguments[0], call(source, "negative", arguments[1]))
        case "+", _:
            arguments = [_in_zone(source, zone, "add_months", arguments, modifiers), arguments[1]]
        case "-", _:
            arguments = [call(source, "cast_instant", one) for one in arguments]
    for rule in rules().get((source.dialect, f"zoned_{name}"), ()):
        if (taken := _fitted(source, rule, arguments)) is not None:
            guards = [(test.replace("$Z", named.sql), reason) for test, reason in rule.guards]
            own = replace(rule, template=rule.template.replace("$Z", named.sql), guards=guards)
            return _applied(own, taken, modifiers)
    if name not in _ON_THE_CLOCK:
        raise untranslatable(f"there is no rule for `{name}` of timestamptz in the zone {zone}")
    shown = (call(source, "timezone", named, v) if v.kind == "instant" else v for v in arguments)
    return call(source, name, *shown)


def _within_era(source: Source, rule: Rule, result: Value, arguments: Sequence[Value]) -> Value:
    """DuckDB counts and writes the years BC otherwise, and arithmetic can lead there."""
    for one in () if rule.is_aggregate or result.kind in MOMENTS else arguments:
        if one.kind in MOMENTS and may_meet(source, one, _IS_BC.format("v")):
            reason = "a date is BC; leave it out with a CASE"
            result = replace(result, sql=guarded(result.sql, _IS_BC.format(one.operand), reason))
    return result


def _of_finite(source: Source, result: Value, arguments: Sequence[Value]) -> Value:
    """DuckDB and PostgreSQL differ on the parts of an infinite date, and on distances to it."""
    for one in arguments if source.dialect == "postgres" else ():
        if one.kind in MOMENTS and may_be_infinite(source, one):
            reason = "a date is infinite or BC; leave it out with a CASE"
            is_outside = f"isinf({one.sql}) OR {_IS_BC.format(one.operand)}"
            result = replace(result, sql=guarded(result.sql, is_outside, reason))
    return result


def may_be_infinite(source: Source, value: Value) -> bool:
    """Whether a date, or a list of dates, comes from an infinite one."""
    stored = (source.tables.has_infinity(*own) for own in value.columns)
    return bool({value.kind, value.element} & MOMENTS) and (value.endless or any(stored))


def as_number(source: Source, value: Value) -> Value:
    """A value where a number is wanted. What the dialect does not turn into one stays as it is."""
    if value.kind == "bool" and not source.has_booleans:
        return derived(f"CAST({value.sql} AS BIGINT)", "bigint", value)
    if value.kind == "real":
        return derived(f"CAST({value.sql} AS DOUBLE)", "float", value)
    if value.kind == "variant" and source.dialect != "postgres":
        return call(source, "json_number", value)
    if value.is_text_literal and re.fullmatch(r"-?\d{1,15}(\.\d+)?", value.constant or ""):
        literal = number(source, value.constant or "")
        is_float = source.dialect == "mysql"
        return Value(f"CAST({literal.sql} AS DOUBLE)", "float") if is_float else literal
    return value


def number(source: Source, text: str) -> Value:
    """A literal. To DuckDB, a point makes it a decimal, and an exponent a float."""
    value = _number(source, text)
    return replace(value, size=lambda: abs(float(text)))


def _number(source: Source, text: str) -> Value:
    digits = text.lstrip("-")
    if digits.isdigit() and int(digits) < 2**63:
        return Value(text, "int" if int(digits) < 2**31 else "bigint", constant=text)
    if not re.fullmatch(r"[\d.]{1,38}([eE][-+]?\d+)?", digits):
        raise untranslatable(f"there is no rule for the number `{text}`")
    has_exponent = "e" in text.lower()
    if source.dialect in ("sqlite", "bigquery") or (has_exponent and source.dialect == "mysql"):
        return Value(text if has_exponent else f"{text}e0", "float", constant=text)
    plain = f"{Decimal(text):f}"
    scale = len(plain.partition(".")[2])
    sql = plain if scale else f"CAST({plain} AS DECIMAL(38, 0))"
    return Value(sql, "decimal", scale, prints_alike=True, constant=plain)


def as_moment(source: Source, value: Value) -> Value:
    """A value where a date or a time is wanted. Only ISO text is read alike everywhere."""
    if value.is_text_literal and _ISO_DATE.fullmatch(value.constant or ""):
        return Value(f"CAST({value.sql} AS DATE)", "date")
    if value.is_text_literal and _ISO_TIME.fullmatch(value.constant or ""):
        return Value(f"CAST({value.sql} AS TIMESTAMP)", "timestamp")
    if source.dialect == "postgres" and (value.constant or "").lower() in ("infinity", "-infinity"):
        return Value(f"CAST({value.sql} AS DATE)", "date", endless=True)
    if value.kind == "text" and source.dialect in ("sqlite", "mysql", "snowflake"):
        return call(source, "text_moment", value)
    if value.kind == "spelled":
        return replace(value, kind="timestamp")
    return value


def as_text(source: Source, value: Value) -> Value:
    if value.kind == "decimal" and (not value.prints_alike or value.shown is not None):
        raise untranslatable("the text of a decimal depends on its scale; cast to DECIMAL(p, s)")
    if value.kind == "label" and value.scale:  # A char(n) with a collation.
        return replace(value, kind="text")
    return value if value.kind == "text" else call(source, "cast_text", value)


def padded(value: Value) -> Value:
    """PostgreSQL's char(n), which is kept without its padding, for what sees that."""
    if value.cast_to == "ragged":
        raise untranslatable("a char(n) meets a literal, and keeps its padding; cast it to text")
    if value.kind == "text" and value.scale:
        return derived(f"rpad({value.sql}, {value.scale}, ' ')", "text", value)
    return value


def _fitted(source: Source, rule: Rule, arguments: Sequence[Value]) -> list[Value] | None:
    """The arguments as the rule takes them; None if it does not."""
    parameters = [one.removesuffix("...") for one in rule.parameters]
    if parameters != rule.parameters:
        parameters += parameters[-1:] * (len(arguments) - len(parameters))
    if len(parameters) != len(arguments):
        return None
    taken = []
    for parameter, argument in zip(parameters, arguments, strict=True):
        if (value := _taken(source, parameter, argument)) is None:
            return None
        if rule.result == "text" and parameter == "whole" and value.aggregated:
            value = replace(value, sql=f"CAST({value.sql} AS BIGINT)")  # A sum has 128 bits.
        taken.append(value)
    return taken


def _taken(source: Source, parameter: str, value: Value) -> Value | None:
    if parameter in _LITERALS or parameter.startswith("'"):
        sql = None if value.constant is None else _literal(source, parameter, value)
        return None if sql is None else Value(sql, "word")
    if parameter == "any":
        return None if value.kind == "word" else value
    if parameter == "cased":
        return as_text(source, value) if source.tables.knows_case() else None
    if parameter in ("str", "padded"):
        text = as_text(source, value)
        return padded(text) if parameter == "padded" else text
    if parameter.startswith("list:"):
        return value if f"{value.kind}:{value.element}" == parameter else None
    kinds = CLASSES.get(parameter, {parameter})
    if value.kind == "null":
        kind = min(kinds)
        return Value(f"CAST(NULL AS {_TYPES.get(kind, 'BIGINT')})", kind)
    if value.kind not in kinds and kinds <= NUMBERS:
        value = as_number(source, value)
    elif parameter == "moment" or (kinds <= MOMENTS and value.is_text_literal):
        value = as_moment(source, value)
    return value if value.kind in kinds else None


def _literal(source: Source, parameter: str, value: Value) -> str | None:
    text = value.constant or ""
    match parameter:
        case "natural" | "positive":
            is_count = value.kind == "int" and int(text) >= (parameter == "positive")
            return text if is_count else None
        case _ if parameter == "unit" or parameter.startswith("'"):
            return patterns.unit(text) if _is_word(parameter, text) else None
        case _ if value.kind != "text":
            return None
        case "pattern":
            return string(patterns.date_pattern(text, source.dialect))
        case "reading":
            return string(patterns.reading_pattern(text, source.dialect))
        case "timed":
            own = patterns.reading_pattern(text, source.dialect)
            return string(own) if re.search("%-?[HMS]", own) else None
        case "grouped" if not re.search(r"\((?!\?)", re.sub(r"\\.|\[[^]]*\]", "", text)):
            return None
        case "path":
            return value.sql if re.fullmatch(r"\$(\.[A-Za-z_]\w*|\[\d+\])*", text) else None
        case "zone":  # Systems differ on abbreviations, and on the sign of an offset.
            return value.sql if re.fullmatch(r"(?i)utc|(?!etc/)[a-z]+(/[a-z_-]+)+", text) else None
        case "offset":
            is_offset = re.fullmatch(r"[-+](0?\d|1[0-3]):[0-5]\d", text)
            return f"CAST({string(text.lstrip('+'))} AS INTERVAL)" if is_offset else None
        case "plain":  # Text in which no system sees a reference to a group.
            return None if re.search(r"[\\$]", text) else value.sql
    return string(patterns.regex(text, source.dialect, extracts=parameter != "regex"))


def _applied(rule: Rule, arguments: Sequence[Value], modifiers: Modifiers) -> Value:
    def part(found: re.Match[str]) -> str:
        if found["aggregate"]:
            return modifiers(found["aggregate"], filled(found["inside"]))
        if found["place"] == "*":
            return ", ".join(one.sql for one in arguments)
        value = arguments[int(found["place"]) - 1]
        before, after = found.string[: found.start()], found.string[found.end() :]
        stands_alone = re.search(r"(\w\(|, |^)$", before) and re.match(r"[,)]| AS |$", after)
        return value.sql if stands_alone or value.kind == "word" else value.operand

    def filled(template: str) -> str:
        return re.sub(rf"{_AGGREGATE}|\$(?P<place>[\d*])", part, template)

    sql = filled(rule.template)
    for condition, reason in reversed(rule.guards):
        sql = guarded(sql, filled(condition), reason)
    kind, _, element = rule.result.partition(":")
    result = replace(derived(sql, kind, *arguments), element=element or "other")
    if kind.startswith("$"):
        like = arguments[int(kind[1]) - 1]
        result = replace(
            result, kind=like.kind, scale=like.scale, shown=like.shown, element=like.element
        )
    return replace(result, aggregated=True) if rule.is_aggregate else result
