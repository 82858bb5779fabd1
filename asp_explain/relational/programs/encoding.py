"""How the values of one sort are written for clingo, so that it compares them as DuckDB does.

Text and 32-bit whole numbers are themselves. Any other value is written as DuckDB prints it, such
as `"2024-01-31"`. Where that text would not sort as the values do, a rank goes first: `(7,"9.5")`.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import reduce
from itertools import combinations, pairwise
from typing import Self

from asp_explain.asp.syntax import Constant, Function, fits_clingo
from asp_explain.asp.terms import LARGEST_INTEGER, Atom, Value, term
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.relational.datalog import values
from asp_explain.relational.datalog.schema import Schema
from asp_explain.relational.datalog.values import SqlValue
from asp_explain.relational.programs.sorts import NUMBER, Column, Sort, Sorts
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import VACANT

NULL = Atom("null")  # Users' bare words become strings, so no rule can write this one.

_FLOATS = ("FLOAT", "DOUBLE")

Written = Constant | Function  # A number, a string or a bare word in a rule.


@dataclass(frozen=True)
class ColumnEncoding:
    type: str  # The SQL type of the sort's values.
    terms: Mapping[str, Value] | None = None  # By DuckDB's text. None where values are themselves.
    constants: Mapping[Written, Value] = field(default_factory=dict)
    nullable: bool = False
    mixed: bool = False  # Whether rules add terms of another type, such as compound ones.
    #: For the terms of an answer that do not show their value as it is, its text.
    texts: Mapping[Value, str] = field(default_factory=dict)

    @classmethod
    def as_written(cls, sort: Sort, words_are_text: bool = False) -> Self:
        if sort.has_only_numbers:
            return cls("BIGINT")
        texts = [_is_text(one, words_are_text) for one in sort.yielded]
        return cls("VARCHAR", mixed=any(texts) and (bool(sort.computed) or not all(texts)))

    def sql(self, column: str) -> str:
        """What to fetch of a column, for `term`."""
        if self.terms is not None:
            return f"{column}::{self.type}::VARCHAR"
        return column if self.type in ("VARCHAR", VACANT) else f"{column}::INTEGER"

    def term(self, fetched: str | int | None) -> Value:
        if fetched is None:
            return NULL
        return fetched if self.terms is None else self.terms[str(fetched)]

    @property
    def cell_type(self) -> str:
        return "VARCHAR" if self.mixed or self.type == VACANT else self.type

    def cell(self, value: Value, quoted: bool = False) -> str | None:
        """The reverse of `term`: text that DuckDB can cast to the `cell_type`.

        If strings are `quoted`, none looks like a number or like another term.
        """
        if self.nullable and value == NULL:
            return None
        if self.cell_type != "VARCHAR" and str(value) in ("#sup", "#inf"):
            return None  # The least or the greatest of nothing, as in SQL.
        shown = self._shown(value)
        return term(shown) if quoted else str(shown)

    def _shown(self, value: Value) -> Value:
        if value in self.texts:
            return Atom(self.texts[value])
        if isinstance(value, Atom):
            return Atom(value.name, tuple(map(self._shown, value.arguments)))
        return value


@dataclass(frozen=True)
class Encoder:
    catalog: Catalog
    schema: Schema
    sorts: Sorts
    budget: Budget

    def encode(self, sort: Sort) -> ColumnEncoding:
        if sort.names_tables:
            return ColumnEncoding(
                "VARCHAR", constants={one: self._table(one) for one in sort.constants}
            )
        columns = {column: self._column(column) for column in sort.columns}
        nullable = any(map(self.has_null, columns))
        typed = {column: value for column, value in columns.items() if value.type != VACANT}
        if not typed and not sort.computed:
            written = {one: _as_written(one) for one in sort.constants}
            encoding = ColumnEncoding.as_written(sort, words_are_text=True)
            if columns and not (sort.yielded and sort.has_only_numbers):
                encoding = replace(encoding, type=VACANT)
            return replace(encoding, constants=written, nullable=nullable)
        common = self._common_type(sort, typed)
        constants = self._adapted(sort, common)
        markers = {one: _as_written(one) for one in sort.constants if one not in constants}
        encoding = self._encoding(sort, common, typed, constants)
        if common.kind != "text" and not common.is_number:
            self._require_one_reading(sort, common, encoding.constants)
        mixed = any(one not in constants for one in sort.yielded)
        return replace(
            encoding, constants={**encoding.constants, **markers}, nullable=nullable, mixed=mixed
        )

    def narrowed(self, encoding: ColumnEncoding, sources: Sort) -> ColumnEncoding:
        """With the type and the digits of the columns that the values come from.

        A date that is only compared with a timestamp is still a date in an answer.
        """
        columns = {one: self._column(one) for one in sources.columns}
        typed = {column: value for column, value in columns.items() if value.type != VACANT}
        if not typed or sources.yielded or sources.computed or encoding.mixed:
            return encoding
        own = self._common_type(sources, typed)
        if own.kind == "text" or own.type == encoding.type:
            return encoding
        texts: dict[Value, str] = {}
        for column in typed if encoding.terms is not None else ():
            both = f"{encoding.sql('value')}, value::{own.type}::VARCHAR"
            select = f"SELECT DISTINCT {both} FROM {self._values(column)} WHERE value IS NOT NULL"
            for wide, text in self.catalog.run(select, self.budget).fetchall():
                texts[encoding.term(wide)] = text
        return replace(encoding, type=own.type, texts={**encoding.texts, **texts})

    def has_null(self, column: Column) -> bool:
        return self._any_row(column, "value IS NULL") is not None

    def _table(self, name: Written) -> str:
        table = self.catalog.table(str(_as_written(name)), name.place, self.budget)
        if table.overlaps:  # To speak of its deletions involves it, even if no value is read.
            self.catalog.load(table.name, self.budget, ())
        return table.name

    def _column(self, column: Column) -> SqlValue:
        table, name = column
        return self.schema.value(self.catalog.table(table), name, "value")

    def _values(self, column: Column) -> str:
        table, name = column
        stored = self.catalog.load(table, self.budget, {name} - {ROW})
        return f"(SELECT {quote(name)} AS value FROM {stored.sql})"

    def _any_row(self, column: Column, condition: str) -> tuple[object, ...] | None:
        select = f"SELECT value::VARCHAR FROM {self._values(column)} WHERE {condition} LIMIT 1"
        return next(iter(self.catalog.run(select, self.budget).fetchall()), None)

    def _common_type(self, sort: Sort, columns: Mapping[Column, SqlValue]) -> SqlValue:
        common = next(iter(columns.values()), NUMBER)
        for column, value in columns.items():
            common = values.widest(common, value, sort.columns[column])
            if sort.computed and not value.is_number:
                message = f"{value.name} ({value.kind}) is no number, but is used as one here."
                raise InputError(f"{message} Compare it, or use another column.", sort.computed)
            if sort.ordered:
                values.require_plain_order(value, "<", sort.ordered)
        return common

    def _adapted(self, sort: Sort, common: SqlValue) -> dict[Written, SqlValue]:
        """The constants in the sort's type. A word that rules derive, such as `none`, may stay."""
        adapted: dict[Written, SqlValue] = {}
        for one in sort.constants:
            value = values.constant(one.value if isinstance(one, Constant) else one.name, one.place)
            try:
                adapted[one] = values.adapt(value, common, one.place)
                values.widest(common, adapted[one], one.place)
            except InputError:
                if sort.ordered or not isinstance(one, Function) or one not in self.sorts.derived:
                    raise
        return adapted

    def _encoding(
        self,
        sort: Sort,
        common: SqlValue,
        columns: Collection[Column],
        constants: Mapping[Written, SqlValue],
    ) -> ColumnEncoding:
        if common.kind == "text":
            if common.type != "VARCHAR":
                self._require_idle_collation(sort, common, columns, constants)
            return ColumnEncoding("VARCHAR", constants={one: _as_written(one) for one in constants})
        widened = reduce(lambda a, b: values.widest(a, b, ""), constants.values(), common)
        if common.is_number:
            misfit = self._misfit(sort, columns, constants)
            if misfit is None:
                self._require_one_rounding(sort, "DOUBLE", columns, constants)
                whole = {one: int(value.constant or 0) for one, value in constants.items()}
                return ColumnEncoding(widened.type, constants=whole)
            if sort.computed:
                raise misfit
        self._require_lossless(sort, widened, columns)
        if widened.type in _FLOATS:
            self._require_one_rounding(sort, widened.type, columns, constants)
        return self._by_text(widened, columns, constants)

    def _require_one_reading(
        self, sort: Sort, common: SqlValue, terms: Mapping[Written, Value]
    ) -> None:
        """Where rules compare their own texts, "9:00" follows "10:00", and `no` is not `false`."""
        own = (one for one in sort.constants if id(one) not in self.sorts.beside_columns)
        by_text = {str(_as_written(one)): one for one in own if one in terms}
        ranks = {text: _rank(terms[one]) for text, one in by_text.items()}
        for text, one in by_text.items():
            if text.isalpha() and one in self.sorts.derived and text.lower() != ranks[text][1]:
                raise UnsupportedError(values.ambiguity(text, common), one.place)
        for first, second in pairwise(sorted(ranks, key=ranks.__getitem__)):
            is_reversed = first > second and self.sorts.orders_constants(sort)
            if is_reversed or ranks[first] == ranks[second]:
                text = second if values.is_canonical(first, common) else first
                raise UnsupportedError(values.ambiguity(text, common), by_text[text].place)

    def _require_idle_collation(
        self,
        sort: Sort,
        common: SqlValue,
        columns: Collection[Column],
        constants: Mapping[Written, SqlValue],
    ) -> None:
        """clingo compares text by its bytes, so on these values the collation must do the same."""
        rows = f"(FROM {self._united(common, columns, constants)} WHERE value IS NOT NULL)"
        differs = "count(DISTINCT value) != count(DISTINCT encode(value))"
        if sort.ordered:
            ranks = "rank() OVER (ORDER BY value) != rank() OVER (ORDER BY encode(value))"
            rows, differs = f"(SELECT {ranks} AS moved FROM {rows})", "bool_or(moved)"
        if self.catalog.run(f"SELECT {differs} FROM {rows}", self.budget).fetchall()[0][0]:
            raise UnsupportedError(
                f"the values of {common.name} are compared by a collation, and rules that count, "
                "add or choose run in clingo, which has none. Use a plain rule, or a column "
                "without a collation.",
                sort.ordered or next(iter(sort.columns.values())),
            )

    def _require_lossless(self, sort: Sort, common: SqlValue, columns: Collection[Column]) -> None:
        """DuckDB casts only the two sides of a comparison. Here, one type serves them all."""
        merges = f"count(DISTINCT value) > count(DISTINCT value::{common.type})"
        for column in columns:
            own, select = self._column(column), f"SELECT {merges} FROM {self._values(column)}"
            if own.type != common.type and self.catalog.run(select, self.budget).fetchall()[0][0]:
                raise UnsupportedError(
                    f"{own.name} meets a {common.type}, which cannot tell all its values apart. "
                    "Give the columns one type, or use a plain rule.",
                    sort.columns[column],
                )

    def _require_one_rounding(
        self,
        sort: Sort,
        common: str,
        columns: Collection[Column],
        constants: Mapping[Written, SqlValue],
    ) -> None:
        """A FLOAT can equal 0.1, and yet exceed it where both are cast to the `common` DOUBLE."""
        sources = [(self._column(column), self._values(column)) for column in columns]
        if not any(value.type in _FLOATS for value, _ in sources):
            return
        sources += ((value, f"(SELECT {value.sql} AS value)") for value in constants.values())
        for (first, own), (second, theirs) in combinations(sources, 2):
            if first.constant is not None:  # Only constants are left.
                break
            if (paired := values.widest(first, second, "").type) == common:
                continue
            casts = f"SELECT value::{paired} AS paired, value::{common} AS common FROM"
            ranks = "rank() OVER (ORDER BY paired) != rank() OVER (ORDER BY common) AS moved"
            rows = f"(SELECT {ranks} FROM ({casts} {own} UNION {casts} {theirs}))"
            if self.catalog.run(f"FROM {rows} WHERE moved LIMIT 1", self.budget).fetchall():
                raise UnsupportedError(
                    f"{first.name} and {second.name} compare differently as {paired} than as "
                    f"{common}, and rules that count, add or choose give one type to all values "
                    "that meet. Give the columns one type, or use a plain rule.",
                    next(iter(sort.columns.values())),
                )

    def require_whole_division(self, operands: Sort, place: str) -> None:
        """3.0 / 2 is 1.5 in a plain rule. clingo would hold 3.0 as 3, and make it 1."""
        for sort in operands.sources():
            written = (one.value for one in sort.constants if isinstance(one, Constant))
            names = [str(value) for value in written if isinstance(value, Decimal)]
            names += (one.name for one in map(self._column, sort.columns) if one.kind == "number")
            if names:
                raise UnsupportedError(
                    f"{names[0]} has a type with fractions, and rules that count, add or choose "
                    "run in clingo, whose division drops them. Multiply the other side instead, "
                    "or use a type of whole numbers.",
                    place,
                )

    def _misfit(
        self, sort: Sort, columns: Collection[Column], constants: Mapping[Written, SqlValue]
    ) -> UnsupportedError | None:
        """The complaint about a number that clingo cannot compute with, if there is one."""
        advice = (
            "and rules that count, add or choose run in clingo, which computes only with whole "
            f"numbers up to {LARGEST_INTEGER:,}. Use another unit, or a plain rule."
        )
        for one, value in constants.items():
            number = Decimal(value.constant or 0)
            if number != int(number) or abs(number) > LARGEST_INTEGER:
                return UnsupportedError(f"this is {number}, {advice}", one.place)
        fits = f"value BETWEEN -{LARGEST_INTEGER} AND {LARGEST_INTEGER} AND value % 1 = 0"
        for table, name in columns:
            if found := self._any_row((table, name), f"NOT ({fits})"):
                message = f"`{table}.{name}` holds {found[0]}, {advice}"
                return UnsupportedError(message, sort.computed)
        return None

    def _by_text(
        self, common: SqlValue, columns: Collection[Column], constants: Mapping[Written, SqlValue]
    ) -> ColumnEncoding:
        united = self._united(common, columns, constants)
        # Equal values can print apart, as 0.0 and -0.0 do, so each comes with all of its texts.
        select = (
            f"SELECT list(DISTINCT value::VARCHAR) FROM {united} "
            "WHERE value IS NOT NULL GROUP BY value ORDER BY value"
        )
        spellings = [texts for (texts,) in self.catalog.run(select, self.budget).fetchall()]
        shown = [min(texts).removesuffix(" 00:00:00") for texts in spellings]
        needs_ranks = common.is_number or shown != sorted(shown)
        terms: dict[str, Value] = {}
        for rank, (text, texts) in enumerate(zip(shown, spellings, strict=True)):
            terms |= dict.fromkeys(texts, Atom("", (rank, text)) if needs_ranks else text)
        printed = {one: self._printed(value, common.type) for one, value in constants.items()}
        written = {one: terms[text] for one, text in printed.items()}
        ranked: dict[Value, str] = {
            one: str(one.arguments[1]) for one in terms.values() if isinstance(one, Atom)
        }
        return ColumnEncoding(common.type, terms, written, texts=ranked)

    def _united(
        self, common: SqlValue, columns: Collection[Column], constants: Mapping[Written, SqlValue]
    ) -> str:
        """A relation of each `value` in a sort."""
        sources = [f"SELECT value::{common.type} FROM {self._values(one)}" for one in columns]
        sources += (f"SELECT {value.sql}::{common.type}" for value in constants.values())
        return f"({' UNION ALL '.join(sources)}) AS found(value)"

    def _printed(self, value: SqlValue, sql_type: str) -> str:
        select = f"SELECT {value.sql}::{sql_type}::VARCHAR"
        return str(self.catalog.run(select, self.budget).fetchall()[0][0])


def _rank(value: Value) -> tuple[int, str]:
    """A term of `_by_text` as its rank, if it has one, and its text."""
    if isinstance(value, Atom):
        return int(str(value.arguments[0])), str(value.arguments[1])
    return 0, str(value)


def _is_text(one: Written, words_are_text: bool) -> bool:
    if isinstance(one, Constant):
        return isinstance(one.value, str)
    return words_are_text and not one.arguments and one.name[:1] not in "#"


def _as_written(constant: Written) -> Value:
    """A bare word stands for the string of the same text."""
    if isinstance(constant, Function):
        return constant.name
    if isinstance(constant.value, str | int) and fits_clingo(constant.value):
        return constant.value
    raise InputError(
        f"clingo cannot hold {constant.value}: it has only whole numbers up to "
        f"{LARGEST_INTEGER:,}. Use another unit.",
        constant.place,
    )
