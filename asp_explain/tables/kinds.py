"""The type of each column of a text table, decided on all of its cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntFlag, auto

from asp_explain.budget import Budget
from asp_explain.errors import notify
from asp_explain.tables.options import ReadOptions, option
from asp_explain.tables.store import Store, literal

_MISSING = "('', 'NA', 'N/A', 'n/a', '#N/A', 'NaN', 'nan', 'NULL', 'null', 'None', '\\N', '<NA>')"
_SAMPLE = 500  # Most columns of text show it within so many rows.


class Shape(IntFlag):
    """What a cell looks like. A column has the union of its cells' shapes."""

    WHOLE = auto()
    HUGE = auto()
    POINT_OR_GROUP = auto()  # 1.234
    COMMA_OR_GROUP = auto()  # 1,234
    POINT = auto()
    COMMA = auto()
    REAL = auto()  # A number that shows no decimal mark.
    BOOLEAN = auto()
    DATE = auto()
    TIMESTAMP = auto()
    ZONED = auto()
    LOCAL_DATE = auto()
    TEXT = auto()


def _decimal(mark: str, group: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{group} \x{{a0}}\x{{202f}}']\d{{3}})+([{mark}]\d+)?"
    return rf"[-+]?(((0|[1-9]\d*)[{mark}]\d*|[{mark}]\d+)([eE][-+]?\d+)?|{grouped})"


_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_ISO = r"\d{4}(-\d\d?-|/\d\d?/)\d\d?"
# The first match counts. A leading zero makes a code, such as 01234, which stays text.
_PATTERNS = {
    Shape.WHOLE: r"[-+]?(0|[1-9]\d{0,17})",
    Shape.HUGE: r"[-+]?[1-9]\d{18,37}",
    Shape.POINT_OR_GROUP: r"[-+]?[1-9]\d{0,2}\.\d{3}",
    Shape.COMMA_OR_GROUP: r"[-+]?[1-9]\d{0,2},\d{3}",
    Shape.REAL: r"[-+]?(\d[eE][-+]?\d+|\d+[eE][-+]\d+|(?i:inf|infinity))",
    Shape.POINT: _decimal(".", ","),
    Shape.COMMA: _decimal(",", "."),
    Shape.BOOLEAN: "(?i:true|false)",
    Shape.DATE: _ISO,
    Shape.TIMESTAMP: rf"{_ISO}[ T]{_CLOCK}",
    Shape.ZONED: rf"{_ISO}[ T]{_CLOCK}(Z| UTC|[-+]\d\d(:?\d\d)?)",
    Shape.LOCAL_DATE: rf"(\d\d?/\d\d?/(\d\d)?\d\d|\d\d?[-.]\d\d?[-.]\d{{4}})( {_CLOCK}( [AP]M)?)?",
}
_WHOLE = Shape.WHOLE | Shape.HUGE
_WITH_POINT = Shape.POINT | Shape.POINT_OR_GROUP
_WITH_COMMA = Shape.COMMA | Shape.COMMA_OR_GROUP
_NUMBERS = _WHOLE | Shape.REAL | _WITH_POINT | _WITH_COMMA
_MOMENTS = Shape.DATE | Shape.TIMESTAMP | Shape.ZONED


@dataclass(frozen=True)
class Typed:
    """A column's type and the SQL for its values. `doubt` is raised if the column is used."""

    kind: str
    value: str
    doubt: str | None = None


@dataclass(frozen=True)
class Cells:
    """A table of text in the store, with the user's name for each of its columns."""

    store: Store
    table: str
    names: Mapping[str, str]
    place: str
    delimiter: str
    reading: ReadOptions
    budget: Budget

    def types(self) -> dict[str, Typed]:
        shapes = self._shapes(list(self.names), f"(FROM {self.table} LIMIT {_SAMPLE})")
        undecided = [column for column, shape in shapes.items() if Shape.TEXT not in shape]
        if undecided and self._first("true", "1", _SAMPLE):
            shapes |= self._shapes(undecided, self.table)
        evidence = Shape(0)
        for shape in shapes.values():
            evidence |= shape if shape in _NUMBERS else 0
        return {self.names[c]: self._typed(c, shape, evidence) for c, shape in shapes.items()}

    def _shapes(self, columns: list[str], rows: str) -> dict[str, Shape]:
        cases = " ".join(
            f"WHEN regexp_full_match(cell, {literal(pattern)}) THEN {shape.value}"
            for shape, pattern in _PATTERNS.items()
        )
        cells = f"UNPIVOT (SELECT {', '.join(columns)} FROM {rows}) ON * INTO NAME c VALUE raw"
        found = self.store.run(
            f"SELECT c, bit_or(CASE WHEN cell IN {_MISSING} THEN 0 {cases} "
            f"ELSE {Shape.TEXT.value} END) FROM (SELECT c, trim(raw) AS cell FROM ({cells})) "
            "GROUP BY c",
            self.budget,
            doing=f"reading {self.place}",
        )
        return dict.fromkeys(columns, Shape(0)) | {c: Shape(bits) for c, bits in found.fetchall()}

    def _first(self, condition: str, value: str, offset: int = 0) -> str | None:
        sql = f"SELECT {value} FROM {self.table} WHERE {condition} LIMIT 1 OFFSET {offset}"
        found = self.store.run(sql, self.budget, doing=f"reading {self.place}").fetchall()
        return str(found[0][0]) if found else None

    def _typed(self, column: str, shape: Shape, evidence: Shape) -> Typed:
        text = Typed("VARCHAR", column)
        cell = f"(CASE WHEN trim({column}) NOT IN {_MISSING} THEN trim({column}) END)"
        if not shape:
            return text
        if self.reading.date_format and (typed := self._dated(cell, self.reading.date_format)):
            return typed
        if shape in _WHOLE:
            huge = Shape.HUGE in shape and not self._holds(cell, f"try_cast({cell} AS BIGINT)")
            return _cast(cell, "HUGEINT" if huge else "BIGINT")
        if shape in _NUMBERS:
            return self._number(column, cell, shape, evidence)
        if shape == Shape.BOOLEAN:
            return _cast(cell, "BOOLEAN")
        if shape == Shape.LOCAL_DATE:
            return self._local_date(column, cell)
        if shape in _MOMENTS:
            kind = "DATE" if shape == Shape.DATE else "TIMESTAMP"
            kind += " WITH TIME ZONE" * (Shape.ZONED in shape)
            if self._holds(cell, f"try_cast({cell} AS {kind})"):
                return _cast(cell, kind)
        return text

    def _holds(self, cell: str, value: str) -> bool:
        return self._first(f"{cell} IS NOT NULL AND {value} IS NULL", cell) is None

    def _number(self, column: str, cell: str, shape: Shape, evidence: Shape) -> Typed:
        mark = self.reading.decimal or _mark(shape) or _mark(evidence)
        if (
            not mark
            and not shape & _WITH_COMMA
            and (self.delimiter != ";" or not shape & _WITH_POINT)
        ):
            mark = "."
        marks = "'[^-+0-9a-zA-Z" + (mark or ".") + "]'"
        digits = f"replace(regexp_replace({cell}, {marks}, '', 'g'), ',', '.')"
        if mark and (Shape.COMMA if mark == "." else Shape.POINT) not in shape:
            plain = mark == "." and self._holds(cell, f"try_cast({cell} AS DOUBLE)")
            return _cast(cell if plain else digits, "DOUBLE")
        if self.reading.decimal:
            notify(f"{self.place}: `{self.names[column]}` has another decimal mark, so it is text.")
            return Typed("VARCHAR", column)
        example = self._first(f"regexp_matches({cell}, '[.,]')", cell)
        return Typed(
            "DOUBLE",
            "NULL",
            f"`{self.names[column]}` has numbers like {example}, and the decimal mark may be a "
            f"point or a comma. Settle it with {option('decimal', ',')} or '.'.",
        )

    def _dated(self, cell: str, pattern: str) -> Typed | None:
        patterns = [
            pattern + clock for clock in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
        ]
        value = f"try_strptime({cell}, [{', '.join(map(literal, patterns))}])"
        if not self._holds(cell, value):
            return None
        timed = self._first(f"{value} <> {value}::DATE", "1")
        return _cast(value, "TIMESTAMP" if timed else "DATE")

    def _local_date(self, column: str, cell: str) -> Typed:
        example = self._first(f"{cell} IS NOT NULL", cell) or ""
        gap = example.lstrip("0123456789")[0]
        year = "%Y" if len(example.split()[0].split(gap)[-1]) == 4 else "%y"
        patterns = [gap.join(("%d", "%m", year)), gap.join(("%m", "%d", year))]
        fitting = [typed for pattern in patterns if (typed := self._dated(cell, pattern))]
        if len(fitting) == 1:
            return fitting[0]
        trouble = "day and month may be either way round" if fitting else "no one format fits all"
        return Typed(
            "DATE",
            "NULL",
            f"`{self.names[column]}` has dates like {example}, and {trouble}. Settle it with "
            f"{option('date_format', patterns[0])} or {patterns[1]!r}.",
        )


def _cast(value: str, kind: str) -> Typed:
    return Typed(kind, f"{value}::{kind}")


def _mark(shape: Shape) -> str | None:
    return {Shape.POINT: ".", Shape.COMMA: ","}.get(shape & (Shape.POINT | Shape.COMMA))
