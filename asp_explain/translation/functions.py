"""Calls. Most go by the rules in `calls/`; here are their syntax, and those that need more."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from sqlglot import exp

from asp_explain.errors import notify
from asp_explain.translation.arithmetic import divisor, mean, operate, rounded, selected, to_whole
from asp_explain.translation.casts import cast, series_arguments
from asp_explain.translation.collations import order_keys, require_plain_equality
from asp_explain.translation.comparisons import alike, compare, merged, truth
from asp_explain.translation.listings import sorted_listing, windowed_listing
from asp_explain.translation.parser import require_only, unknown
from asp_explain.translation.patterns import around_computed
from asp_explain.translation.refusals import string, untranslatable
from asp_explain.translation.scopes import Scope
from asp_explain.translation.signatures import (
    as_number,
    as_text,
    call,
    is_aggregate,
    number,
    takes_word,
    within_calendar,
)
from asp_explain.translation.values import (
    EXACT,
    INEXACT,
    NUMBERS,
    WHOLE,
    Source,
    Value,
    derived,
    joint_domain,
    without_affinity,
)
from asp_explain.translation.windows import CallModifiers, unwrapped

_NULL, _ZERO = Value("NULL", "null"), Value("0", "int", constant="0")
_SQLITE_UNITS = ("year", "month", "day", "hour", "minute", "second")
_CLOCKS: dict[type[exp.Expr], str] = {
    exp.CurrentDate: "current_date",
    exp.CurrentTimestamp: "current_timestamp",
    exp.CurrentDatetime: "current_datetime",
    exp.Localtimestamp: "localtimestamp",
}
#: Snowflake's functions that are casts, with `to_` or `try_to_` before them.
_CONVERSION = re.compile(r"(try_)?to_(number|numeric|decimal|double|boolean)|(try_)to_(date)")
#: PostgreSQL reads a quoted number as a float for these.
_OF_FLOATS = ("abs", "round", "floor", "ceil", "ceiling", "trunc", "sign", "sqrt", "exp", "ln")
#: Aggregates and window functions that give one of the values that they are given.
_PICKING = frozenset(
    {"min", "max", "any_value", "lag", "lead", "first_value", "last_value", "nth_value"}
)


@dataclass(frozen=True)
class Functions:
    scope: Scope
    value: Callable[[exp.Expr], Value]

    def translated(self, node: exp.Expr) -> Value:
        source = self.scope.source
        bare, modifiers = unwrapped(node, self.scope, self.value)
        name, parts = _name_and_arguments(bare)
        parts = [inner for part in parts for inner in modifiers.taken_from(part)]
        parts = [part.meta.get("counted", part) for part in parts]
        if name == "count" and [type(part) for part in parts] == [exp.Star]:
            parts = []
        if name == "count" and source.dialect == "postgres" and parts:
            is_row = isinstance(parts[0], exp.Anonymous) and parts[0].name.lower() == "row"
            parts = parts[0].expressions if is_row or isinstance(parts[0], exp.Tuple) else parts
        if name == "array_agg" and modifiers.nulls == "IGNORE" and not modifiers.where:
            modifiers.nulls, modifiers.where = "", parts[0].is_(exp.null()).not_()
        if name == "any_value" and parts and isinstance(parts[0], exp.HavingMax):
            name = "max_by" if parts[0].args.get("max") else "min_by"
            parts = [parts[0].this, parts[0].expression]
        sorts = source.dialect == "postgres" and name in ("string_agg", "array_agg")
        if sorts and modifiers.distinct and not (modifiers.order or source.tables.text_order()):
            modifiers.order = [exp.Ordered(this=parts[0].copy())]  # That is how it finds repeats.
        if modifiers.limit and name != "array_agg":
            raise unknown(node)
        is_over_rows = is_aggregate(name, source.dialect, len(parts))
        is_by_value = [term.this for term in modifiers.order] in ([], parts[:1])
        is_sorted_set = source.dialect == "mysql" and modifiers.distinct and is_by_value
        preference = self.scope.prefers_alias
        if is_over_rows and modifiers.window is None:
            self.scope.prefers_alias = lambda _: False
        try:
            arguments = [self._argument(name, k, part) for k, part in enumerate(parts)]
            if name == "avg" and self.scope.may_store_rows and arguments:
                _note_open_digits(node, as_number(source, arguments[0]))
            if name == "string_agg" and is_sorted_set:
                is_several = isinstance(parts[0], exp.Concat)  # As in GROUP_CONCAT(DISTINCT a, b).
                keys = list(map(self.value, parts[0].expressions)) if is_several else arguments[:1]
                return sorted_listing(source, keys, arguments, modifiers)
            if is_over_rows:
                return _over_rows(source, name, arguments, modifiers)
        finally:
            self.scope.prefers_alias = preference
        result = _scalar(source, name, arguments)
        if modifiers.are_given:
            raise unknown(node)
        return result

    def _argument(self, name: str, position: int, node: exp.Expr) -> Value:
        is_week = isinstance(node, exp.Anonymous) and node.name.lower() == "week"
        is_bare = isinstance(node, exp.Var | exp.Column) and not node.args.get("table")
        if is_bare or (is_week and self.scope.source.dialect == "bigquery"):
            word = "_".join([node.name, *(day.name for day in node.expressions)])
            if takes_word(name, self.scope.source.dialect, position, word):
                for column in node.find_all(exp.Column):
                    column.meta["is_word"] = True
                return Value(word, "word", constant=word)
        if isinstance(node, exp.Var):
            raise untranslatable(f"there is no rule for `{name}` of {node.name}")
        return self.value(node)


def choice(source: Source, tests: Sequence[Value], results: Sequence[Value]) -> Value:
    """A CASE, whose last result is that of ELSE."""
    default, *taken = alike(source, [results[-1], *results[:-1]])  # ELSE has most say in the type.
    results = [*taken, default]
    branches = [f"WHEN {test.sql} THEN {one.sql}" for test, one in zip(tests, taken, strict=True)]
    otherwise = "" if default.kind == "null" else f" ELSE {default.sql}"
    result = merged(source, f"CASE {' '.join(branches)}{otherwise} END", results)
    return replace(result, aggregated=any(one.aggregated for one in (result, *tests)))


def _note_open_digits(node: exp.Expr, argument: Value) -> None:
    is_only_shown = isinstance(node.parent, exp.Alias | exp.Select | exp.Ordered)
    if argument.kind in EXACT and not is_only_shown:
        notify(
            f"MySQL computes on with 4 or 9 more decimals of `{node.sql().lower()}`, as its plan "
            "has it. The translation follows its plan for tables without indexes."
        )


def _name_and_arguments(node: exp.Expr) -> tuple[str, list[exp.Expr]]:
    def given(*keys: str) -> list[exp.Expr]:
        return [node.args[key] for key in keys if node.args.get(key) is not None]

    match node:
        case exp.Anonymous():
            return node.name.lower(), node.expressions
        case exp.SafeFunc(this=exp.Anonymous()):
            return f"safe.{node.this.name.lower()}", node.this.expressions
        case exp.Concat():
            return "concat", node.expressions
        case exp.Extract():
            return "extract", given("this", "expression")
        case exp.DayOfWeek():  # The parser makes this of one of BigQuery's EXTRACTs.
            return "extract", [exp.Var(this="dayofweek"), node.this]
        case exp.Substring() if node.args.get("start"):
            return "substring", given("this", "start", "length")
        case exp.StrPosition():
            require_only(node, "this", "substr", "clamp_position")
            return "position", given("substr", "this")
        case exp.Trim():
            require_only(node, "this", "expression", "position")
            side = {"LEADING": "l", "TRAILING": "r"}.get(str(node.args.get("position")), "")
            return f"{side}trim", given("this", "expression")
        case exp.GroupConcat() if not node.args.get("on_overflow"):
            return "string_agg", given("this", "separator")
    if type(node) in _CLOCKS and not any(node.args.values()):
        return _CLOCKS[type(node)], []
    raise unknown(node)


def _scalar(source: Source, name: str, arguments: list[Value]) -> Value:
    if name not in ("round", "floor", "ceil", "ceiling", "truncate", "nullif", "if"):
        arguments = [selected(source, one) for one in arguments]
    if source.dialect == "snowflake" and (found := _CONVERSION.fullmatch(name)) and arguments:
        return _conversion(source, found[2] or found[4], arguments, name.startswith("try_"))
    is_quoted = len(arguments) == 1 and arguments[0].is_text_literal
    if is_quoted and source.dialect == "postgres" and name in _OF_FLOATS:
        arguments = [call(source, "cast_float", arguments[0])]
    match name, arguments:
        case "coalesce" | "ifnull" | "nvl", [_, *_]:
            values = alike(source, arguments)
            return merged(source, f"coalesce({', '.join(one.sql for one in values)})", values)
        case "nullif", [value, other]:
            same = compare(source, "=", without_affinity(value), without_affinity(other))
            sql = f"CASE WHEN {same.sql} THEN NULL ELSE {value.sql} END"
            if same.sql == f"{value.operand} = {other.operand}":
                sql = f"nullif({value.sql}, {other.sql})"
            is_widened = value.kind in WHOLE and source.dialect == "postgres"
            result = replace(merged(source, sql, [value]), aggregated=same.aggregated)
            is_float = other.kind in ("float", "real") and value.kind in EXACT | INEXACT
            if is_float and source.dialect == "postgres":
                return call(source, "cast_float", result)
            if is_widened and other.kind in NUMBERS - WHOLE:
                return replace(result, kind="decimal")
            return result
        case "if" | "iff" | "iif", [test, *results] if len(results) == 2:
            return choice(source, [truth(source, test)], results)
        case "nvl2", [value, *results] if len(results) == 2:
            return choice(source, [derived(f"{value.operand} IS NOT NULL", "bool", value)], results)
        case "decode", [value, *rest] if source.dialect == "snowflake" and len(rest) > 1:
            rest = rest if len(rest) % 2 else [*rest, _NULL]
            tests = [compare(source, "IS NOT DISTINCT FROM", value, one) for one in rest[:-1:2]]
            return choice(source, tests, [*rest[1::2], rest[-1]])
        case "zeroifnull", [value]:
            return _scalar(source, "coalesce", [value, _ZERO])
        case "nullifzero", [value]:
            return _scalar(source, "nullif", [value, _ZERO])
        case "greatest" | "least" | "max" | "min", [_, _, *_]:
            return _extreme(
                source, "greatest" if name in ("greatest", "max") else "least", arguments
            )
        case "mod", [top, bottom] if source.dialect != "sqlite":
            return operate(source, "%", top, bottom)
        case "div", [top, bottom] if {top.kind, bottom.kind} <= WHOLE:
            return call(source, name, top, divisor(source, bottom, top))
        case "safe_divide", [top, bottom]:
            return operate(source, "/", top, _scalar(source, "nullif", [bottom, _ZERO]))
        case "div0" | "div0null", [top, bottom]:
            tested = _scalar(source, "zeroifnull", [bottom]) if name == "div0null" else bottom
            is_zero = f"{tested.operand} = 0 AND {top.operand} IS NOT NULL"
            quotient = _scalar(source, "safe_divide", arguments)
            return choice(source, [derived(is_zero, "bool", top, bottom)], [_ZERO, quotient])
        case "round", [_] | [_, _]:
            return rounded(source, *arguments)
        case "floor" | "ceil" | "ceiling" | "trunc", [value]:
            return to_whole(source, name.removesuffix("ing"), value)
        case "trunc" | "truncate", [_, Value(kind="int", constant=str(digits))]:
            result = call(source, name, *arguments)
            return replace(result, scale=min(result.scale, int(digits)))
        case "concat", [_, *_] if source.dialect in ("mysql", "snowflake", "bigquery"):
            texts = [as_text(source, one) for one in arguments]
            return derived(" || ".join(one.operand for one in texts), "text", *texts)
        case "date" | "datetime" | "julianday" | "unixepoch", [_, _, *_] if (
            source.dialect == "sqlite"
        ):
            return call(source, name, _modified(source, arguments))
        case "concat_ws", [separator, first, *rest] if source.dialect == "snowflake":
            joined = [first, *(part for one in rest for part in (separator, one))]
            return _scalar(source, "concat", joined)
        case "equal_null", [one, other] if source.dialect == "snowflake":
            return compare(source, "IS NOT DISTINCT FROM", one, other)
        case "to_char" | "date_format", [moment, pattern]:
            return _formatted(source, moment, pattern, lambda p: call(source, name, moment, p))
        case "format_date" | "format_datetime" | "format_timestamp", [pattern, moment]:
            return _formatted(source, moment, pattern, lambda p: call(source, name, p, moment))
        case "extract", [_, _]:
            return replace(call(source, name, *arguments), prints_alike=True)
        case "field", [value, *members] if members and source.dialect == "mysql":
            places = [number(source, str(k)) for k in (*range(1, len(arguments)), 0)]
            return choice(source, [compare(source, "=", value, one) for one in members], places)
        case "strftime", [pattern, *steps] if len(steps) > 1:
            return call(source, name, pattern, _modified(source, steps))
    return call(source, name, *series_arguments(source, name, arguments))


def _conversion(source: Source, kind: str, arguments: Sequence[Value], tries: bool) -> Value:
    value, *sizes = arguments
    if any(one.kind != "int" or one.constant is None for one in sizes):
        raise untranslatable(f"there is no rule for `to_{kind}` with a format")
    written = kind + (f"({', '.join(one.sql for one in sizes)})" if sizes else "")
    return cast(source, value, exp.DataType.build(written, dialect="snowflake"), tries)


def _formatted(
    source: Source, moment: Value, pattern: Value, plainly: Callable[[Value], Value]
) -> Value:
    """A time as text. `plainly` takes the parts of the pattern that `strftime` has elements for."""
    if (found := around_computed(pattern.constant or "", source.dialect)) is None:
        return plainly(pattern)
    before, element, after = (Value(string(text), "text", constant=text) for text in found)
    parts = [plainly(before)] if before.constant else []
    parts.append(call(source, "element", element, moment))
    parts += [_formatted(source, moment, after, plainly)] if after.constant else []
    return derived(" || ".join(one.operand for one in parts), "text", moment)


def _modified(source: Source, arguments: Sequence[Value]) -> Value:
    """SQLite's time, after modifiers such as '+1 day' and 'start of month'."""

    def step(moment: Value, modifier: Value) -> Value:
        count, _, unit = (modifier.constant or "").rpartition(" ")
        if count.lstrip("+-").isdigit() and unit.lower().removesuffix("s") in _SQLITE_UNITS:
            amount, name = Value(str(int(count)), "int"), "shifted"
            return call(source, name, moment, amount, Value(unit, "word", constant=unit))
        if count == "weekday" and unit in tuple("0123456"):
            return call(source, "next_weekday", moment, Value(unit, "int"))
        if modifier.constant and unit not in ("day", "month", "year", "unixepoch"):
            raise untranslatable(f"there is no rule for SQLite's modifier {modifier.sql}")
        return call(source, "modifier", moment, modifier)

    return within_calendar(reduce(step, arguments[1:], call(source, "time_value", arguments[0])))


def _extreme(source: Source, name: str, arguments: Sequence[Value]) -> Value:
    """DuckDB and PostgreSQL skip a NULL. The others give NULL."""
    values = alike(source, arguments)
    if order_keys(source, values) != values:
        raise untranslatable(f"`{name}` meets text that DuckDB sorts otherwise")
    sql = f"{name}({', '.join(one.sql for one in values)})"
    nullable = [f"{one.operand} IS NULL" for one in values if one.constant is None]
    if source.dialect != "postgres" and nullable:
        sql = f"CASE WHEN {' OR '.join(nullable)} THEN NULL ELSE {sql} END"
    return merged(source, sql, values)


def _over_rows(
    source: Source, name: str, arguments: list[Value], modifiers: CallModifiers
) -> Value:
    arguments = [selected(source, one) for one in arguments]
    if modifiers.distinct:
        require_plain_equality(source, arguments, "DISTINCT")
    if name.startswith("percentile_") and modifiers.order:
        arguments = [modifiers.within_group(), *arguments]
    is_listing = name == "string_agg" and len(arguments) == 1 and not modifiers.order
    if is_listing and modifiers.distinct and source.dialect == "sqlite":  # It does not sort them.
        name, modifiers.distinct = "first_of_each", False
    if name == "string_agg" and modifiers.window and source.dialect == "sqlite":
        return windowed_listing(source, arguments, modifiers)
    if name == "mode" and len(modifiers.order) == 1:  # The order stays, as it decides a tie.
        arguments = [modifiers.value(modifiers.order[0].this), *arguments]
    if name == "count" and len(arguments) > 1:
        row = f"row({', '.join(one.sql for one in arguments)})"
        if source.dialect != "postgres":  # The others leave out a row with any NULL.
            tests = " AND ".join(f"{one.operand} IS NOT NULL" for one in arguments)
            row = f"CASE WHEN {tests} THEN {row} END"
        arguments = [derived(row, "other", *arguments)]
    if name == "ratio_to_report" and len(arguments) == 1 and arguments[0].kind in EXACT:
        return operate(source, "/", arguments[0], _over_rows(source, "sum", arguments, modifiers))
    if name in ("first_value", "last_value", "nth_value") and source.dialect == "snowflake":
        modifiers.default_frame = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
    if name == "avg" and modifiers.distinct and arguments[0].kind == "interval":
        raise untranslatable("there is no rule for `avg` of DISTINCT intervals; use their epoch")
    if name == "avg":
        # Where MySQL stores rows between steps, a mean has only the digits that it shows.
        result = mean(source, arguments[0], modifiers)
        return selected(source, result) if modifiers.scope.stores_rows else result
    picked = arguments[:1]
    if name in ("lag", "lead") and len(arguments) == 3:
        value, default = picked = alike(source, [arguments[0], arguments[2]])
        is_same = (value.kind, value.scale) == (default.kind, default.scale)
        if not is_same and default.kind not in ("null", "int"):
            # DuckDB would cast the default to the type of the value.
            value = replace(value, sql=f"CASE WHEN FALSE THEN {default.sql} ELSE {value.sql} END")
        arguments = [value, arguments[1], default]
    if name in ("min", "max", "min_by", "max_by"):
        # Numbers that tie only as floats have one extreme, so their columns need no test.
        ranked = arguments[-1]
        if ranked.kind not in ("other", "spelled"):  # These are refused by their columns' names.
            ranked = replace(ranked, columns=frozenset())
        require_plain_equality(source, [ranked], f"`{name}`")
        [key] = order_keys(source, [ranked])
        if key != ranked:
            sql = modifiers(f"arg_{name[:3]}", f"{arguments[0].sql}, {key.sql}")
            return replace(merged(source, sql, picked), aggregated=True)
    is_of_reals = name == "sum" and source.dialect == "postgres" and arguments[0].kind == "real"
    if is_of_reals:
        notify(
            "PostgreSQL rounds a sum of `real` to about 7 digits after each row. Here it is "
            "rounded once. Cast to double precision to get the same from both."
        )
    if name == "sum":
        arguments = [as_number(source, arguments[0])]
    result = call(source, name, *arguments, modifiers=modifiers)
    if name in _PICKING:
        chosen = merged(source, result.sql, picked)
        return replace(chosen, aggregated=True, domain=joint_domain(picked))
    if is_of_reals:
        return replace(call(source, "cast_real", result), rounding=result.sql)
    if name == "sum":
        [term] = arguments
        return replace(result, prints_alike=term.kind in WHOLE or term.prints_alike)
    if name == "count":
        return replace(result, size=lambda: 1.0)
    if modifiers.limit:
        return replace(result, sql=f"list_slice({result.sql}, 1, {modifiers.limit})")
    return result
