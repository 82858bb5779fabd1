"""A query, or a part of one, as a flat list of sources with the joins and filters between them."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, field

from sqlglot import TokenType, tokenize

from asp_explain.relational.catalog import Stored


@dataclass(frozen=True, eq=False)
class JoinInput:
    """A table, or a part that cannot be flattened. A LEFT JOIN's right side has `optional_on`."""

    name: str
    rows: str  # What can follow FROM.
    marker: str  # A column that numbers its rows, by their positions if they are `stored`.
    stored: Stored | None = None
    is_whole_table: bool = False
    optional_on: str | None = None
    words: str = ""  # For a rule, the atom that reads it.
    needs: tuple["JoinInput", ...] = ()  # What a lateral source reads, directly or through others.

    @property
    def counted(self) -> "JoinInput":
        """Whose rows stand for its own. A lateral source numbers them anew for each outer row."""
        return self.needs[-1].counted if self.needs and not self.stored else self

    def can_follow(self, placed: Set["JoinInput"]) -> bool:
        """A lateral source comes after all that it reads, or brings all of that along."""
        are_plain = all(one.optional_on is None for one in self.needs)
        return placed >= set(self.needs) or (are_plain and placed.isdisjoint(self.needs))

    @property
    def rows_with_needs(self) -> str:
        if not self.needs:
            return self.rows
        return f"({' CROSS JOIN '.join(one.rows for one in (*self.needs, self))})"


@dataclass(frozen=True)
class ValueMeasure:
    """SQL for what a filter looks at, to tell by how much a row fails it."""

    of: str
    value: str
    cutoff: str = "NULL"


@dataclass(frozen=True)
class RankMeasure:
    """As `ValueMeasure`, for a filter on a rank. The `value` is what the rows are ranked by."""

    of: str
    value: str
    rank: str
    partition: str
    source: JoinInput


@dataclass(frozen=True, eq=False)
class RowTest:
    text: str
    sql: str
    reads: frozenset[JoinInput]
    equality: bool = False
    measure: ValueMeasure | RankMeasure | None = None


@dataclass(frozen=True)
class Step:
    """A source and the tests by which it joins those before it."""

    source: JoinInput
    on: list[RowTest]
    brings_needs: bool = False

    @property
    def words(self) -> str:
        if self.source.words:
            own = dict.fromkeys([self.source.words, *(test.text for test in self.on)])
            return ", ".join(own)
        tests = " AND ".join(test.text for test in self.on)
        if tests and not tests.startswith("USING"):
            tests = f"ON {tests}"
        return f"JOIN {self.source.name} {tests}".strip()


@dataclass
class JoinBlock:
    sources: list[JoinInput] = field(default_factory=list)
    tests: list[RowTest] = field(default_factory=list)

    def read_by(self, tests: list[RowTest], besides: JoinInput | None = None) -> list[JoinInput]:
        read = frozenset().union(*(test.reads for test in tests)) - {besides}
        return [source for source in self.sources if source in read]

    def start(self, demands: list[RowTest]) -> JoinInput:
        """Where to follow the rows from: a source that holds some of the answer's values."""
        required = [source for source in self.sources if source.optional_on is None]
        able = (one for one in required if one.can_follow(set()))
        holding = (one for one in able if any(test.reads == {one} for test in demands))
        return next(holding, required[0])

    def steps(self, first: JoinInput) -> Iterator[Step]:
        """The other sources, each as soon as some test joins it. Of several, equalities do."""
        placed = {first, *first.needs}
        while waiting := [source for source in self.sources if source not in placed]:
            joining = {
                source: joins_to(source, placed, self.tests)
                for source in waiting
                if source.optional_on is None and source.can_follow(placed)
            }
            source = next((one for one, tests in joining.items() if tests), waiting[0])
            yield Step(source, joining.get(source, []), not placed.issuperset(source.needs))
            placed.update([source, *source.needs])


def joins_to(source: JoinInput, placed: set[JoinInput], tests: list[RowTest]) -> list[RowTest]:
    """The tests that link a source to others that are placed. If any are equalities, just those."""
    links = [test for test in tests if len(test.reads) > 1 and test.reads - placed == {source}]
    return [test for test in links if test.equality] or links


def tried(sql: str) -> str:
    """An expression may now meet rows that a filter used to keep from it. TRY takes no subquery."""
    has_subquery = any(token.token_type == TokenType.SELECT for token in tokenize(sql, "duckdb"))
    return sql if has_subquery else f"TRY({sql})"
