"""A translated expression, with the type that its own system gives it."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Protocol

WHOLE = frozenset({"int", "bigint"})
EXACT = WHOLE | {"decimal"}
#: Decimals there and floats here. A `ratio` is the nearest float; a `rough` one may be off a bit.
INEXACT = frozenset({"ratio", "rough"})
#: In SQLite, a `mixed` value is whole in some rows and a float in others.
NUMBERS = EXACT | INEXACT | {"float", "mixed"}
#: An `instant` has a time zone, and is read in that of the session.
MOMENTS = frozenset({"date", "timestamp", "instant"})
#: Further kinds are null, bool, text, real, time, interval, days, uuid, json, variant and list.
#: A `local` time is an instant as the clocks of some zone show it, and a `digest` is bytes in hex.
#: A column of a database may also be `numeric` (a decimal of any scale), `label` (text that can
#: only be equal or not), `spelled` (a time that SQLite holds as text in several forms) or `other`,
#: with which nothing can be computed.

#: SELECTs of one column that together hold every value of an expression; None if that is unknown.
Domain = Callable[[], list[str] | None]

_NESTED = re.compile(r"'[^']*'|\"[^\"]*\"|\([^()'\"]*\)|\[[^][()'\"]*\]")


class Tables(Protocol):
    """What a translation needs to know of the data."""

    def types(self, table: str, place: str | None) -> Mapping[str, str]:
        """By column, DuckDB's type, or the kind that the table's own database requires."""

    def is_view(self, table: str) -> bool:
        """Whether its rows are computed, so that a sub-instance may have other values."""

    def view_outputs(self, table: str) -> "Sequence[Value] | None":
        """What its translation knows of each column, if it is a view of this dialect."""

    def column(self, name: str, known: Iterable[str]) -> str | None:
        """The known name that a user means."""

    def rows(self, table: str, columns: Sequence[str]) -> str:
        """A relation with these columns of all the table's rows."""

    def fetch(self, select: str) -> list[tuple[Any, ...]]: ...

    def text_order(self) -> Callable[[Sequence[str]], list[str]] | None:
        """How the tables' own database sorts text, unless that is by code point."""

    def knows_case(self) -> bool:
        """False if the tables' own database changes the case of ASCII only."""

    def time_zone(self) -> str | None:
        """That of the session in the tables' own database, unless it is UTC."""

    def extent(self, table: str, column: str) -> tuple[float, int]:
        """The largest absolute number in a column, and how many rows it has."""

    def has_affinity(self, table: str, column: str) -> bool:
        """Whether SQLite reads '7' as a number when it compares that with this column."""

    def has_infinity(self, table: str, column: str) -> bool:
        """Whether it holds an infinite date or time, or one before the year 1."""

    def is_blurred(self, table: str, column: str) -> bool:
        """Whether it holds a `numeric` that 15 digits cannot tell from some other number."""


@dataclass(frozen=True)
class Source:
    """Where a query comes from."""

    dialect: str
    tables: Tables

    @property
    def has_booleans(self) -> bool:
        """Otherwise truth values are the numbers 1 and 0."""
        return self.dialect not in ("sqlite", "mysql")


def unknown_domain() -> None:
    return None


@dataclass(frozen=True)
class Value:
    sql: str  # In DuckDB's SQL.
    kind: str
    scale: int = 0  # The digits after a decimal's point, or the width of a char(n).
    prints_alike: bool = False  # Whether a decimal has those very digits in its own system.
    shown: int | None = None  # The digits to which MySQL rounds it when it is selected.
    constant: str | None = None  # The text of a literal or of a bare word.
    #: `text` or `bpchar`, if it was given one of these types. A `ragged` value is a `bpchar` that
    #: has lost a padding of unknown width.
    cast_to: str = ""
    #: In MySQL, a `column`'s beats the `binary` one of text from JSON, and that beats a literal's.
    collation: str = ""
    aggregated: bool = False
    endless: bool = False  # Whether it comes from the date 'infinity' or '-infinity'.
    stored: bool = False  # Whether it is a table's column, as it stands.
    columns: frozenset[tuple[str, str]] = frozenset()  # Each (table, column) that it comes from.
    #: The columns whose affinity it may have in SQLite, which outlasts a subquery or a UNION.
    affinities: frozenset[tuple[str, str]] = frozenset()
    domain: Domain = unknown_domain
    fraction: "tuple[Value, Value] | None" = None  # A ratio's exact numerator and denominator.
    factor: Fraction | None = None  # If a rough value is a ratio times this constant.
    rounding: str | None = None  # A decimal as a bare call of `round`, which `why` can look into.
    element: str = "other"  # The kind of a list's elements.
    #: How large it can be, where a sum counts as one of its terms. See `magnitudes.py`.
    size: Callable[[], float] = lambda: 1.0

    @property
    def operand(self) -> str:
        """The SQL, in parentheses if an operator beside it could take it apart."""
        outline, found = self.sql, 1
        while found:
            outline, found = _NESTED.subn("_", outline)
        return self.sql if re.fullmatch(r"[\w.]+", outline) else f"({self.sql})"

    @property
    def is_text_literal(self) -> bool:
        return self.kind == "text" and self.constant is not None


def derived(sql: str, kind: str, *parts: Value, scale: int = 0) -> Value:
    """The result of an operation on some values."""
    aggregated = any(part.aggregated for part in parts)
    columns = frozenset(column for part in parts for column in part.columns)
    # A truth value or a length is small, whatever it is taken of.
    sized = [one for one in parts if kind != "bool" and (kind != "int" or one.kind in NUMBERS)]

    def size() -> float:
        return max((one.size() for one in sized), default=1.0)

    value = Value(sql, kind, scale, aggregated=aggregated, columns=columns, size=size)
    value = replace(value, endless=any(part.endless for part in parts))
    return replace(value, collation=collation_of(parts)) if kind == "text" else value


def passed_on(result: Value, values: Sequence[Value]) -> Value:
    """A column that takes its rows from these values as they are."""
    return replace(result, affinities=frozenset().union(*(one.affinities for one in values)))


def without_affinity(value: Value) -> Value:
    return replace(value, stored=False, affinities=frozenset())


def collation_of(values: Sequence[Value]) -> str:
    """The one that holds where these meet."""
    found = {one.collation for one in values}
    return next((name for name in ("column", "binary") if name in found), "")


def joint_domain(values: Iterable[Value]) -> Domain:
    domains = [value.domain for value in values if value.kind != "null"]

    def selects() -> list[str] | None:
        found = [domain() for domain in domains]
        return None if None in found else [select for some in found for select in some or ()]

    return selects


def listed(domain: Domain) -> str | None:
    """A relation with each value of a domain but NULL once, in the column `v`."""
    if not (selects := domain()):
        return None
    every = " UNION ALL ".join(f"({select})" for select in selects)
    return f"(SELECT DISTINCT v FROM ({every}) AS listed(v) WHERE v IS NOT NULL)"


def described(values: Iterable[Value]) -> str:
    """Kinds in the words of a message."""
    words = {"ratio": "decimal", "rough": "decimal", "mixed": "number", "word": "name"}
    words |= {"instant": "timestamptz", "variant": "json"}
    words |= {"other": "a type or collation that DuckDB lacks", "days": "interval"}
    return ", ".join(
        value.sql
        if value.constant is not None
        else words.get(value.kind, value.kind) + columns_of_kinds([value], {"other"})
        for value in values
    )


def columns_of_kinds(values: Iterable[Value], kinds: Collection[str]) -> str:
    """For a message, the columns that the values of these kinds come from, in parentheses."""
    columns = sorted({column for one in values if one.kind in kinds for column in one.columns})
    names = ", ".join(f"`{table}.{column}`" for table, column in columns)
    return f" (in {names})" if names else ""
