"""The columns whose values are equal in PostgreSQL and not here, or the reverse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from asp_explain.errors import UnsupportedError
from asp_explain.runtime.budget import Budget
from asp_explain.tables.origin import Origin
from asp_explain.tables.store import quote
from asp_explain.tables.table import BothReadings, Table, rounds_as_double

# The digits of a `numeric`, if it is whole and so long that a double may round it.
_LONG_DIGITS = r"regexp_extract({0}, '^(-?\d{{16,}})(\.0*)?$', 1)"
# The longest number of each group that one reading merges, and of these the first.
_MERGED = """
    WITH listed(exact, kept) AS (SELECT {column}, {reading} FROM {relation})
    SELECT (array_agg(exact::text ORDER BY length(exact::text) DESC))[1] COLLATE "C" FROM listed
    WHERE EXISTS (SELECT FROM {relation} WHERE length({column}::text) > 15)
    GROUP BY kept HAVING min(exact) <> max(exact) OR {also} ORDER BY 1 LIMIT 1
"""
_PASSES_FOR_SHORT = "min(exact) <> kept AND length(trim(replace(kept::text, '.', ''), '-0')) <= 9"
# `jsonb` prints equal documents alike, but for the zeros that end a fraction.
_PADDED_FRACTION = r"regexp_matches({0}, '\d\.\d*0\b')"


@dataclass(frozen=True)
class Download:
    """A table's rows as text. Its methods take the cell of each column, and return remarks."""

    server: Origin
    relation: str  # On the server.
    texts: str  # In the store.

    def on_numerics(self, cells: Mapping[str, str], budget: Budget) -> dict[str, str]:
        remarks = {}
        for column in self._passing("strlen({0}) >= 16", cells, budget):
            if example := self._rounded(column, cells[column], budget):
                remarks[column] = (
                    f"`{column}` of {self.relation} is read as doubles, which round numbers such "
                    f"as {example}, so unequal ones may count as equal. Declare a precision of up "
                    "to 38 digits, as in numeric(38,0)."
                )
        return remarks

    def on_jsonb(self, cells: Mapping[str, str], budget: Budget) -> dict[str, str]:
        remarks = {}
        for column in self._passing(_PADDED_FRACTION, cells, budget):
            value = quote(column)
            spelled_apart = f"GROUP BY {value} HAVING count(DISTINCT {value}::text) > 1"
            if self.server.fetch(f"SELECT 1 FROM {self.relation} {spelled_apart} LIMIT 1", budget):
                remarks[column] = (
                    f"`{column}` of {self.relation} is read as text, so documents that are equal "
                    "in PostgreSQL, as with 1 and 1.0, count as unequal. Spell their numbers alike."
                )
        return remarks

    def _passing(self, test: str, cells: Mapping[str, str], budget: Budget) -> list[str]:
        """The columns in which some cell passes a test, found in one pass."""
        if not cells:
            return []
        tests = ", ".join(f"bool_or({test.format(cell)})" for cell in cells.values())
        [verdicts] = self.server.store.run(f"SELECT {tests} FROM {self.texts}", budget).fetchall()
        return [column for column, passes in zip(cells, verdicts, strict=True) if passes]

    def _rounded(self, column: str, cell: str, budget: Budget) -> str | None:
        """A whole number that a double rounds, or else one that it merges with another."""
        digits = _LONG_DIGITS.format(cell)
        whole = f"SELECT min(CASE WHEN {rounds_as_double(digits)} THEN {digits} END)"
        [(example,)] = self.server.store.run(f"{whole} FROM {self.texts}", budget).fetchall()
        reading = as_double(quote(column))
        return example or _merged(self.server, self.relation, column, reading, "false", budget)


def as_double(value: str) -> str:
    """PostgreSQL's SQL for a `numeric` as it is read. Its own cast fails out of range."""
    return (
        f"CASE WHEN abs({value}) < 3e-324 THEN 0 WHEN abs({value}) > 1.7976931348623158e308 "
        f"THEN sign({value})::float8 * 'Infinity' ELSE {value}::float8 END"
    )


def is_blurred(server: Origin, relation: str, column: str, budget: Budget) -> bool:
    """Whether 15 digits merge a number with another of the column, or with one as short as 0.3."""
    reading = f"{quote(column)}::float8::numeric"
    return _merged(server, relation, column, reading, _PASSES_FOR_SHORT, budget) is not None


def _merged(
    server: Origin, relation: str, column: str, reading: str, also: str, budget: Budget
) -> str | None:
    query = _MERGED.format(column=quote(column), reading=reading, relation=relation, also=also)
    return next((example for (example,) in server.fetch(query, budget)), None)


def require_same_equality(
    sides: Sequence[tuple[Table, Sequence[str]]], place: str, budget: Budget
) -> None:
    """The rows that agree on these columns must be the same here as in PostgreSQL.

    Several sides are compared with each other, as the child and the parent of an inclusion are.
    """
    first, names = sides[0]
    readings: list[BothReadings] = []
    for table, columns in sides:
        if table.both_readings is None or table.origin is not first.origin:
            return
        readings.append(table.both_readings(columns))
    server = first.origin
    if server is None or readings[0].own_types != readings[-1].own_types:
        return  # PostgreSQL does not compare `jsonb` with text, and takes `citext` as text.
    suspects = {
        f"`{table.name}.{column}`"
        for (table, _), reading in zip(sides, readings, strict=True)
        for column, rows in reading.doubtful.items()
        if server.fetch(f"{rows} LIMIT 1", budget)
    }
    own, read = (", ".join(f"{one}{at}" for at in range(len(names))) for one in ("own", "read"))
    rows = " UNION ALL ".join(reading.select for reading in readings)
    pairs = f"(SELECT DISTINCT * FROM ({rows}) AS listed({own}, {read})) AS pairs"
    is_one_to_one = f"count(*) = least(count(DISTINCT ROW({own})), count(DISTINCT ROW({read})))"
    if suspects and server.fetch(f"SELECT {is_one_to_one} FROM {pairs}", budget) != [("True",)]:
        listed = " or ".join(sorted(suspects))
        raise UnsupportedError(
            f"other values of {listed} are equal in PostgreSQL than as they are read here. "
            "Declare a `numeric` with up to 38 digits, as in numeric(38,20), and spell equal "
            "values alike: not both 1 and 1.0 in `jsonb`, an array or a range, nor Ann and ann "
            "where case is ignored.",
            place,
        )
