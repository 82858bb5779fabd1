"""The type of each column of a text table, decided on all of its cells."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from asp_explain.tables.cell_shapes import MISSING, CellShape, Survey
from asp_explain.tables.column_surveys import RawText, survey
from asp_explain.tables.options import ReadOptions, option
from asp_explain.tables.store import literal
from asp_explain.tables.table import VACANT, rounds_as_double

_MISSING = ", ".join(map(literal, MISSING))
_MARKER = re.compile(r"-?(0|[1-9]\d*)(\.\d\d?)?", re.ASCII)  # Not 1.000, nor a code like 00.
_KEEP = "To keep it as it is written, name it in --text (in Python, text=)."

_WITH_POINT = CellShape.POINT | CellShape.POINT_OR_GROUP
_WITH_COMMA = CellShape.COMMA | CellShape.COMMA_OR_GROUP
_MAYBE_PHONES = CellShape.DIALLED | CellShape.SPACED
_NUMBERS = (
    CellShape.WHOLE | CellShape.HUGE | _MAYBE_PHONES | CellShape.REAL | _WITH_POINT | _WITH_COMMA
)
_MOMENTS = CellShape.DATE | CellShape.TIMESTAMP | CellShape.ZONED
_DATES = _MOMENTS | CellShape.LOCAL_DATE | CellShape.NAMED_MONTH
_CODE = r"0[eE]0*[1-9]\d*|\d[eE]0*(309|3[1-9]\d|[4-9]\d\d|[1-9]\d{3,})"  # Such as 0E1234.
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
_ISO_MOMENT = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


@dataclass(frozen=True)
class ColumnType:
    """A column's type and the SQL for its values.

    A question that uses the column gets the `doubt` as an error, or the `remark` as a warning.
    Both continue a sentence that starts with the column's name.
    """

    kind: str
    value: str
    doubt: str | None = None
    remark: str | None = None


def column_types(
    text: RawText, delimiter: str, reading: ReadOptions, pointed: Collection[str]
) -> dict[str, ColumnType]:
    """In the columns `pointed`, 1.234 is known to be a fraction, unless the user gives the mark."""
    found = {column: _settled(one, reading) for column, one in survey(text).items()}
    for column, one in found.items():
        if column in pointed and not reading.decimal and CellShape.POINT_OR_GROUP in one.shape:
            found[column] = replace(one, shape=one.shape | CellShape.POINT)
    numeric = [one for one in found.values() if one.shape and one.shape in _NUMBERS]
    mark = _mark(reduce(or_, (one.shape for one in numeric), CellShape(0)))
    uses_na = any(one.has_na for one in numeric)
    types = {}
    for column, one in found.items():
        cells = _ColumnCells(text, text.rows([column]), delimiter, reading)
        typed = cells.typed(column, one, mark) or _text(column, one, uses_na)
        types[column] = _without_marker(typed, reading.null or "")
    return types


def _without_marker(typed: ColumnType, null: str) -> ColumnType:
    """Among numbers, the marker -999 is a number too, which may be written as -999.0."""
    if typed.kind not in ("BIGINT", "DOUBLE") or not _MARKER.fullmatch(null):
        return typed
    return replace(typed, value=f"nullif({typed.value}, {null})::{typed.kind}")


def _settled(found: Survey, reading: ReadOptions) -> Survey:
    """10.100.200.100 is a number where its column has others, or the user gives the mark."""
    others = found.shape & ~CellShape.ADDRESS_OR_GROUPS
    if others != found.shape and (others or reading.decimal):
        return replace(found, shape=others | CellShape.COMMA)
    return found


@dataclass(frozen=True)
class _ColumnCells:
    """One column of text, as the relation `rows`."""

    text: RawText
    rows: str
    delimiter: str
    reading: ReadOptions

    def _first(self, condition: str, value: str) -> str | None:
        found = self.text.fetch(f"SELECT {value} FROM {self.rows} WHERE {condition} LIMIT 1")
        return str(found[0][0]) if found else None

    def _misfit(self, cell: str, value: str) -> str | None:
        """A cell that the conversion `value` fails on."""
        return self._first(f"{value} IS NULL AND {cell} IS NOT NULL", cell)

    def typed(self, column: str, found: Survey, table_mark: str | None) -> ColumnType | None:
        """The type of a column whose cells have these shapes; None if it is plain text."""
        cell = f"(CASE WHEN trim({column}, ' ') NOT IN ({_MISSING}) THEN trim({column}, ' ') END)"
        shape = found.shape
        if not shape:
            has_values = self._first(f"{column} IS NOT NULL", column)
            return None if has_values else ColumnType(VACANT, "NULL")
        if self.reading.date_format and (typed := self._dated(cell, [self.reading.date_format])):
            return typed
        if shape in _NUMBERS:
            return self._number(column, cell, found, table_mark)
        if shape == CellShape.ADDRESS_OR_GROUPS:
            doubt = (
                f"has cells like {self._example(cell)}, which may be IP addresses or numbers with "
                f"points between the thousands. For numbers, give {option('decimal', ',')}. {_KEEP}"
            )
            return ColumnType("VARCHAR", "NULL", doubt)
        if shape == CellShape.BOOLEAN:
            return _cast(cell, "BOOLEAN")
        # Dates that were typed may stand beside a workbook's own, which are in ISO's form.
        beside_iso = shape & ~(CellShape.DATE | CellShape.TIMESTAMP)
        if beside_iso == CellShape.LOCAL_DATE:
            return self._local_date(cell)
        if beside_iso == CellShape.NAMED_MONTH:
            return self._dated(cell, _NAMED_MONTHS)
        if shape not in _MOMENTS:
            return None
        kind = self._moment_type(column, shape)
        value = f"try_cast({column} AS {kind})"
        if misfit := self._misfit(cell, value):
            return ColumnType(
                "VARCHAR", column, remark=f"is read as text, since {misfit} is no date."
            )
        return ColumnType(kind, value)

    def _moment_type(self, column: str, shape: CellShape) -> str:
        if shape == CellShape.DATE:
            return "DATE"
        has_nanoseconds = self._first(rf"regexp_matches({column}, '\.\d{{6}}0*[1-9]')", column)
        if CellShape.ZONED in shape:
            return "TIMESTAMPTZ_NS" if has_nanoseconds else "TIMESTAMP WITH TIME ZONE"
        return "TIMESTAMP_NS" if has_nanoseconds else "TIMESTAMP"

    def _number(self, column: str, cell: str, found: Survey, table_mark: str | None) -> ColumnType:
        """The decimal mark is the user's, or the one that the column or else the table shows."""
        given, shape = self.reading.decimal, found.shape
        mark = given or _mark(shape) or self._likely_mark(shape, table_mark)
        other_mark = CellShape.COMMA if mark == "." else CellShape.POINT
        if mark and other_mark not in shape:
            typed = self._with_mark(column, cell, found, mark)
            return replace(typed, remark=self._remark(column, cell, found, mark, typed.kind))
        if given:
            return ColumnType(
                "VARCHAR", column, remark="is read as text: its decimal mark differs."
            )
        doubt = (
            f"has numbers like {self._example(cell)}, whose decimal mark may be a point or a "
            f"comma. Settle it with {option('decimal', ',')} or '.'."
        )
        return ColumnType("DOUBLE", "NULL", doubt)

    def _remark(self, column: str, cell: str, found: Survey, mark: str, kind: str) -> str | None:
        """What may be lost by reading a column as numbers."""
        guessed_delimiter_as_mark = not self.reading.decimal and self.delimiter == mark
        may_be_lists = guessed_delimiter_as_mark and found.shape & _WITH_COMMA
        if may_be_lists or found.shape in _MAYBE_PHONES:
            return f"is read as numbers, such as {self._example(cell)}. {_KEEP}"
        if CellShape.REAL in found.shape and (code := self._first(f"{cell} ~ '{_CODE}'", cell)):
            return f"is read as doubles, in which {code} is 0 or infinite. {_KEEP}"
        if kind == "DOUBLE" and found.has_long:
            whole = f"regexp_extract({cell}, '^[-+−]?(\\d{{16,}})([.,]\\d*)?$', 1)"
            if long := self._first(f"strlen({column}) >= 16 AND {rounds_as_double(whole)}", cell):
                return f"is read as doubles, which round {long}. {_KEEP}"
        return None

    def _likely_mark(self, shape: CellShape, table_mark: str | None) -> str | None:
        """For a column whose own numbers, such as 1.234, leave it open."""
        usual = "," if self.delimiter == ";" else "."
        shown = {mark for mark, one in ((".", _WITH_POINT), (",", _WITH_COMMA)) if shape & one}
        if not shown:
            return "."
        if table_mark is None:
            return "." if usual == "." and shown == {"."} else None
        # A mark is taken for a separator of thousands only if the delimiter agrees with the table.
        return table_mark if shown == {table_mark} or table_mark == usual else None

    def _example(self, cell: str) -> str | None:
        return self._first(f"regexp_matches({cell}, '\\d\\D+\\d|^\\+')", cell)

    def _with_mark(self, column: str, cell: str, found: Survey, mark: str) -> ColumnType:
        shape = found.shape
        signed = f"replace({cell}, '−', '-')"
        digits = f"replace(regexp_replace({signed}, '[^-+\\w{mark}]', '', 'g'), ',', '.')"
        if shape & (CellShape.REAL | (_WITH_POINT if mark == "." else _WITH_COMMA)):
            kind, quick = "DOUBLE", f"nullif(try_cast({column} AS DOUBLE), 'NaN')"
        else:
            huge = shape != CellShape.WHOLE and self._misfit(cell, f"try_cast({digits} AS BIGINT)")
            kind = "HUGEINT" if huge else "BIGINT"
            quick = f"try_cast({column} AS {kind})"
        if mark == "," and shape != CellShape.WHOLE:  # A plain cast would misread 1.234.
            return _cast(digits, kind)
        if found.is_plain:  # The short form matters where DuckDB plans it for thousands of columns.
            return ColumnType(kind, quick)
        return ColumnType(kind, f"coalesce({quick}, {digits}::{kind})")

    def _dated(self, cell: str, patterns: Sequence[str]) -> ColumnType | None:
        """Dates or timestamps, if every cell fits one of the patterns, with or without a time."""
        formats = [literal(pattern + clock) for pattern in patterns for clock in _CLOCKS]
        if any(code in patterns[0] for code in ("%H", "%I", "%M")):
            formats = formats[:1]
        value = f"try_strptime({cell}, [{', '.join(formats)}])"
        if "%Y" in patterns[0]:  # DuckDB would take the 24 of 01/02/24 for the year 24.
            value = f"(CASE WHEN regexp_matches({cell}, '\\d{{4}}') THEN {value} END)"
        if not patterns[0].startswith("%Y-"):
            is_iso = f"regexp_full_match({cell}, '{_ISO_MOMENT}')"
            iso = f"CASE WHEN {is_iso} THEN try_cast({cell} AS TIMESTAMP) END"
            value = f"coalesce({iso}, {value})"
        if self._misfit(cell, value):
            return None
        has_times = self._first(f"{value} <> {value}::DATE", "1")
        return _cast(value, "TIMESTAMP" if has_times else "DATE")

    def _local_date(self, cell: str) -> ColumnType:
        example = self._first(rf"regexp_matches({cell}, '^\d\d?\D')", cell) or ""
        gap = example.lstrip("0123456789")[0]
        year = "%Y" if len(example.split()[0].split(gap)[-1]) == 4 else "%y"
        patterns = [gap.join(("%d", "%m", year)), gap.join(("%m", "%d", year))]
        fitting = [typed for pattern in patterns if (typed := self._dated(cell, [pattern]))]
        if len(fitting) == 1:
            return fitting[0]
        if not fitting:
            remark = f"is read as text, since no one format fits all its dates, such as {example}."
            return ColumnType("VARCHAR", cell, remark=remark)
        doubt = (
            f"has dates like {example}, whose day and month may be either way round. Settle it "
            f"with {option('date_format', patterns[0])} or {patterns[1]!r}."
        )
        return ColumnType("DATE", "NULL", doubt)


def _text(column: str, found: Survey, uses_na: bool) -> ColumnType:
    remark = None
    if found.stray is not None:
        example = found.stray[:40]
        advice = f"If that marks a missing value, give {option('null', example)}."
        if any(map(str.isdigit, example)):
            advice = (
                "If they are numbers, save them without signs or units. If not, name the column "
                "in --text (in Python, text=)."
            )
        remark = f"is read as text, because of cells like {example!r}. {advice}"
    elif found.shape & _DATES and found.shape in _DATES | _NUMBERS and found.shape & _NUMBERS:
        remark = (
            "is read as text, since it holds both dates and numbers. If those are a spreadsheet's "
            "serial numbers, format them as dates and save it again."
        )
    elif found.has_na and uses_na:
        remark = (
            f"holds text, so NA in it is text too. To make it NULL, give {option('null', 'NA')}."
        )
    return ColumnType("VARCHAR", column, remark=remark)


def _cast(value: str, kind: str) -> ColumnType:
    return ColumnType(kind, f"{value}::{kind}")


def _mark(shape: CellShape) -> str | None:
    """The decimal mark that some cell proves, unless another cell proves the other."""
    proved = shape & (CellShape.POINT | CellShape.COMMA)
    return {CellShape.POINT: ".", CellShape.COMMA: ","}.get(proved)
