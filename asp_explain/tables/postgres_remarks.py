"""Remarks on the columns whose values are equal in PostgreSQL and not here, or the reverse."""

from collections.abc import Mapping
from dataclasses import dataclass

from asp_explain.runtime.budget import Budget
from asp_explain.tables.origin import Origin
from asp_explain.tables.store import quote
from asp_explain.tables.table import rounds_as_double

# The digits of a `numeric`, if it is whole and so long that a double may round it.
_LONG_DIGITS = r"regexp_extract({0}, '^(-?\d{{16,}})(\.0*)?$', 1)"
_WITHOUT_ZEROS = r"regexp_replace({0}, '\.0*$|(\.\d*[1-9])0+$', '\1')"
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
            if example := self._rounded(cells[column], budget):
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

    def _rounded(self, cell: str, budget: Budget) -> str | None:
        """A whole number that a double rounds, or else one that it merges with another."""
        digits = _LONG_DIGITS.format(cell)
        whole = f"SELECT min(CASE WHEN {rounds_as_double(digits)} THEN {digits} END)"
        merged = (
            f"SELECT arg_max({cell}, strlen({cell})) AS example FROM {self.texts} "
            f"GROUP BY {cell}::DOUBLE HAVING count(DISTINCT {_WITHOUT_ZEROS.format(cell)}) > 1"
        )
        select = (
            f"SELECT coalesce(({whole} FROM {self.texts}), (SELECT min(example) FROM ({merged})))"
        )
        [(example,)] = self.server.store.run(select, budget).fetchall()
        return None if example is None else str(example)
