"""Follow rows through a block with every join made outer and every filter made a flag."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.questions.why_not.blocks import (
    JoinBlock,
    JoinInput,
    RankMeasure,
    RowTest,
    ValueMeasure,
    tried,
)
from asp_explain.questions.why_not.findings import FILTER, JOIN, VALUE, Shortfall, Stop, StopSet
from asp_explain.relational.catalog import Catalog, literal
from asp_explain.runtime.budget import Budget

_DURATION = re.compile(r"(-?\d{1,8}) days?, (\d\d?):(\d\d):(\d\d(?:\.\d+)?)")
#: What Python has in place of an infinite date or timestamp.
_INFINITIES = {
    **dict.fromkeys(map(str, (date.max, datetime.max)), "infinity"),
    **dict.fromkeys(map(str, (date.min, datetime.min)), "-infinity"),
}


@dataclass(frozen=True)
class _StepCheck:
    kind: str
    text: str
    source: JoinInput  # Whose rows it stops.
    fails: str
    test: RowTest | None = None


@dataclass(frozen=True)
class Follower:
    catalog: Catalog
    scratch: Callable[[], str]
    budget: Budget

    def drops(self, block: JoinBlock) -> Iterator[Stop]:
        """What each join and filter drops, whatever the others do."""
        first = block.sources[0]
        table, checks = self._follow(block, first, [])
        for number, check in enumerate(checks):
            stop = self._stop(table, check, f"fails{number}")
            others = self.markers(table, check.source, f"NOT fails{number}")
            yield replace(stop, passing=int(np.isin(stop.rows, others).sum()))
        for step in block.steps(first):
            if step.on and step.source.is_whole_table and (stored := step.source.stored):
                met = self.markers(table, step.source)
                if len(alone := np.delete(np.arange(stored.size), met)):
                    yield Stop(JOIN, step.words, stored.table.name, alone, stored.size, stored)

    def reasons(self, block: JoinBlock, demands: list[RowTest]) -> list[StopSet] | None:
        """The minimal sets of joins and filters that stop rows which meet the demands.

        None if no row meets them.
        """
        table, checks = self._follow(block, block.start(demands), demands)
        flags = [f"fails{number}" for number in range(len(checks))]
        patterns = self.rows(f"SELECT DISTINCT {', '.join([*flags, 'false'])} FROM {table}")
        if not patterns:
            return None
        failing = [np.flatnonzero(pattern).tolist() for pattern in patterns]
        reasons = []
        for numbers in sorted(failing, key=lambda one: (len(one), one)):
            if numbers and not any(set(other) < set(numbers) for other in failing):
                exactly = " AND ".join(f"{flag} = {k in numbers}" for k, flag in enumerate(flags))
                reasons.append([self._measured(table, k, checks[k], exactly) for k in numbers])
        return reasons

    def _follow(
        self, block: JoinBlock, first: JoinInput, demands: list[RowTest]
    ) -> tuple[str, list[_StepCheck]]:
        """A table with each source's marker, and for each check whether it fails."""
        joined, checks, filters = first.whole_rows, [], list(block.tests)
        for step in block.steps(first):
            source, filters = step.source, [test for test in filters if test not in step.on]
            on, rows, needs = source.optional_on, source.rows, list(source.needs)
            if step.brings:
                on, rows, needs = None, source.whole_rows, []
            if on is None:
                own = {source, *step.brings}
                linked = [one for one in block.read_by(step.on) if one not in own]
                before = linked + needs[::-1] or [first]
                wanted = [test for test in demands if test.reads and test.reads <= own]
                step = replace(step, on=step.on + wanted)
                fails = f"{_all_there(before)} AND {(*step.brings, source)[0].marker} IS NULL"
                checks.append(_StepCheck(JOIN, step.words, _stopped(before, first), fails))
                on = " AND ".join(test.sql for test in step.on) or "true"
                if needs:  # DuckDB takes only plain comparisons in the ON of a lateral join.
                    rows, on = f"(FROM {rows} WHERE {on}) {source.alias}", "true"
            joined += f" LEFT JOIN {rows} ON {on}"
        for test in filters:
            reads = block.read_by([test])
            fails = f"{_all_there(reads)} AND ({test.sql}) IS NOT TRUE"
            checks.append(_StepCheck(FILTER, test.text, _stopped(reads, first), fails, test))
        items = [source.marker for source in block.sources]
        for number, check in enumerate(checks):
            items.append(f"{check.fails} AS fails{number}")
            if demands and check.test and check.test.measure:
                items.append(f"{_packed(check.test.measure)} AS measure{number}")
        met = (f"(NOT ({_all_there(list(one.reads))}) OR {one.sql})" for one in demands)
        where = " AND ".join(met) or "true"
        return self.store(f"SELECT {', '.join(items)} FROM {joined} WHERE {where}"), checks

    def _stop(self, table: str, check: _StepCheck, where: str) -> Stop:
        source = check.source
        rows, reached = self.markers(table, source, where), self.markers(table, source)
        return Stop(check.kind, check.text, source.name, rows, len(reached), source.stored)

    def _measured(self, table: str, number: int, check: _StepCheck, where: str) -> Stop:
        stop = self._stop(table, check, where)
        if check.test is None or f"measure{number}" not in self.catalog.describe(table):
            return stop
        stopped = f"(SELECT DISTINCT measure{number} AS ours FROM {table} WHERE {where})"
        measure = check.test.measure
        if isinstance(measure, RankMeasure):
            return replace(stop, shortfall=self._behind(stopped, measure, check.test.sql))
        assert measure
        pairs = self.rows(f"SELECT ours.* FROM {stopped} ORDER BY ALL")
        shortfalls = (Shortfall(measure.of, value, cutoff) for value, cutoff in pairs)
        return replace(stop, shortfall=min(shortfalls, key=_by_gap))

    def _behind(self, stopped: str, measure: RankMeasure, passes: str) -> Shortfall:
        """The stopped row whose rank is nearest to one that passes in its partition, and that."""
        source = measure.source
        others = (
            f"(SELECT {_packed(measure)} AS theirs, {source.marker}, "
            f"max({measure.rank}) OVER () AS last_rank FROM {source.rows} WHERE {passes})"
        )
        together = (
            f"SELECT ours, ours.part, ours.rank, NULL AS passing FROM {stopped} "
            f"UNION ALL SELECT NULL, theirs.part, theirs.rank, theirs.rank FROM {others}"
        )
        distance = (
            "least(rank - max(passing) OVER (PARTITION BY part ORDER BY rank), "
            "min(passing) OVER (PARTITION BY part ORDER BY rank DESC) - rank)"
        )
        best = (
            f"(SELECT ours FROM ({together}) "
            f"ORDER BY passing IS NOT NULL, {distance}, rank, ours LIMIT 1)"
        )
        [(value, cutoff, rank, cutoff_rank, position, last_rank)] = self.rows(
            f"SELECT ours.value, theirs.value, ours.rank, theirs.rank, {source.marker}, last_rank "
            f"FROM {best} LEFT JOIN {others} ON ours.part IS NOT DISTINCT FROM theirs.part "
            f"ORDER BY abs(theirs.rank - ours.rank), {source.marker} LIMIT 1"
        )
        winner = None
        if last_rank == 1 and source.stored:
            winner = source.stored.offset + position
        return Shortfall(measure.of, value, cutoff, rank, cutoff_rank, winner)

    def markers(self, table: str, source: JoinInput, where: str = "true") -> Ints:
        marker = source.marker
        select = f"SELECT DISTINCT {marker} FROM {table} WHERE {marker} >= 0 AND {where} ORDER BY 1"
        return np.asarray(self.catalog.run(select, self.budget).fetchnumpy()[marker])

    def store(self, select: str) -> str:
        table = self.scratch()
        self.catalog.run(f"CREATE TABLE {table} AS {select}", self.budget)
        return table

    def rows(self, select: str) -> list[tuple[Any, ...]]:
        return self.catalog.run(select, self.budget).fetchall()


def has_value(sql: str, value: Any) -> str:
    """SQL for whether something has a value that the user gave.

    The value is text, so that it takes the other's type. A cast alone would round 1.6 to 2,
    and cut the time off a date.
    """
    if value is None or value == "NULL":
        return f"({sql} IS NULL)"
    texts = [_as_text(value)]
    if isinstance(value, bool | np.bool_):
        texts.append(str(int(value)))
    elif isinstance(value, dict):  # It may stand for a map as well as for a struct.
        texts.append(_as_text(value, separator="="))
    elif texts[0] in _INFINITIES:
        texts.append(_INFINITIES[texts[0]])
    tests = [_is_spelt(sql, literal(text)) for text in texts]
    if (duration := _as_duration(value)) is not None:
        tests.append(_lasts(sql, duration))
    return f"({' OR '.join(tests)})"


def _as_duration(value: Any) -> timedelta | None:
    """Also from the text that results show, which DuckDB does not read."""
    if isinstance(value, str) and (found := _DURATION.fullmatch(value)):
        days, hours, minutes, seconds = map(float, found.groups())
        return timedelta(days, seconds, hours=hours, minutes=minutes)
    return value if isinstance(value, timedelta) else None


def _lasts(sql: str, duration: timedelta) -> str:
    """Python gets a month as 30 days. DuckDB's `=` agrees only where all parts have one sign."""
    interval = f"try_cast({sql}::VARCHAR AS INTERVAL)"
    microseconds = duration // timedelta(microseconds=1)
    return f"(typeof({sql}) = 'INTERVAL' AND epoch_us({interval}) = {microseconds})"


def _is_spelt(sql: str, text: str) -> str:
    typed = tried(f"cast_to_type({text}, coalesce({sql}, {text}))")  # NULL alone has no type.
    numbers = f"try_cast({sql}::VARCHAR AS DOUBLE) IS NOT DISTINCT FROM try_cast({text} AS DOUBLE)"
    moments = f"try_cast({sql}::VARCHAR AS TIMESTAMP) = try_cast({text} AS TIMESTAMP)"
    return (
        f"({sql} = {typed} AND (typeof({sql}) IN ('BOOLEAN', 'FLOAT') OR {numbers}) "
        f"AND (typeof({sql}) <> 'DATE' OR {moments}))"
    )


def _as_text(value: Any, separator: str = ":") -> str:
    """A value in the form from which DuckDB casts it. `separator` follows each key of a dict."""

    def element(one: Any) -> str:
        if one is None:
            return "NULL"
        text = _as_text(one, separator)
        if isinstance(one, list | tuple | dict):
            return text
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    match value:
        case timedelta():
            return f"{value.days} days {value.seconds} seconds {value.microseconds} microseconds"
        case bytes():
            return "".join(f"\\x{byte:02X}" for byte in value)
        case list():
            return f"[{', '.join(map(element, value))}]"
        case tuple():
            return f"({', '.join(map(element, value))})"
        case dict():
            pairs = (f"{element(key)}{separator}{element(one)}" for key, one in value.items())
            return f"{{{', '.join(pairs)}}}"
    return str(value)


def value_words(name: str, value: Any) -> str:
    return f"{name} IS NULL" if value is None or value == "NULL" else f"{name} = {value!r}"


def no_such_value(source: JoinInput, demands: list[RowTest]) -> StopSet:
    """A value that several sources make together is missing only given all the other demands."""
    if all(len(test.reads) <= 1 for test in demands):
        demands = [test for test in demands if test.reads <= {source}]
    words = " AND ".join(test.text for test in demands) or "any values"
    return [Stop(VALUE, words, source.name, np.zeros(0, dtype=np.int64))]


def _by_gap(shortfall: Shortfall) -> tuple[bool, Any]:
    gap = shortfall.gap
    is_unknown = gap is None or (isinstance(gap, float) and math.isnan(gap))
    return is_unknown, 0 if is_unknown else gap


def _packed(measure: ValueMeasure | RankMeasure) -> str:
    if isinstance(measure, ValueMeasure):
        return f"struct_pack(value := {measure.value}, cutoff := {measure.cutoff})"
    fields = f"value := {measure.value}, rank := {measure.rank}, part := {measure.partition}"
    return f"struct_pack({fields})"


def _stopped(reads: list[JoinInput], first: JoinInput) -> JoinInput:
    """Whose rows a check stops. It may also stop those to which a LEFT JOIN brings none."""
    return next((one for one in reads if one.optional_on is None), first).counted


def _all_there(sources: list[JoinInput]) -> str:
    sources = [one for source in sources for one in (*source.builds_on, source)]
    markers = [f"{one.marker} IS NOT NULL" for one in sources if one.optional_on is None]
    return " AND ".join(markers) or "true"
