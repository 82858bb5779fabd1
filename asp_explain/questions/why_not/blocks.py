"""A query, or a part of one, as a flat list of sources with the joins and filters between them."""

from collections.abc import Iterator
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
    #: Its `needs`, what its `optional_on` reads, and what those build on, in the query's order.
    builds_on: tuple["JoinInput", ...] = ()
    alias: str = ""  # That of a lateral source, if tests read its columns by it.

    @property
    def counted(self) -> "JoinInput":
        """Whose rows stand for its own. A lateral source numbers them anew for each outer row."""
        return self.needs[-1].counted if self.needs and not self.stored else self

    @property
    def whole_rows(self) -> str:
        """Its rows, joined to those of all that it builds on."""
        first, *others = *self.builds_on, self
        joins = (
            f" {'LEFT' if one.optional_on else 'INNER'} JOIN {one.rows} "
            f"ON {one.optional_on or 'true'}"
            for one in others
        )
        return f"({first.rows}{''.join(joins)})" if others else first.rows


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
    brings: tuple[JoinInput, ...] = ()  # What the source builds on, if that comes along with it.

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

    def read_by(self, tests: list[RowTest]) -> list[JoinInput]:
        read = frozenset().union(*(test.reads for test in tests))
        return [source for source in self.sources if source in read]

    def start(self, demands: list[RowTest]) -> JoinInput:
        """Where to follow the rows from: a source that holds some of the answer's values."""
        required = [source for source in self.sources if source.optional_on is None]
        holding = (one for one in required if any(test.reads == {one} for test in demands))
        return next(holding, required[0])

    def steps(self, first: JoinInput) -> Iterator[Step]:
        """The other sources, each as soon as some test joins it. Of several, equalities do."""
        placed = {first, *first.builds_on}
        while len(placed) < len(self.sources):
            yield (step := self._next_step(placed))
            placed.update([step.source, *step.brings])

    def _next_step(self, placed: set[JoinInput]) -> Step:
        """A source comes after all that it builds on, or brings all of that along."""
        waiting = [source for source in self.sources if source not in placed]
        for source in waiting:
            if source.optional_on is not None and placed.issuperset(source.builds_on):
                return Step(source, [])
            if placed.issuperset(source.builds_on):
                if tests := joins_to(source, placed, self.tests):
                    return self._widened(Step(source, tests), placed)
            elif step := self._bringing(source, placed):
                return self._widened(step, placed)
        return Step(waiting[0], [])

    def _bringing(self, source: JoinInput, placed: set[JoinInput]) -> Step | None:
        if placed.isdisjoint(source.builds_on):
            tests = joins_to(source, placed, self.tests, source.builds_on)
            if any(source in test.reads for test in tests):
                return Step(source, tests, source.builds_on)
        return None

    def _widened(self, step: Step, placed: set[JoinInput]) -> Step:
        """Going back through `a LEFT JOIN b JOIN c`, c joins a and b at once, by all its tests."""
        last = max(map(self.sources.index, placed))
        for source in reversed(self.sources[:last]):
            if step.source in source.builds_on and (wider := self._bringing(source, placed)):
                return wider
        return step


def joins_to(
    source: JoinInput,
    placed: set[JoinInput],
    tests: list[RowTest],
    brought: tuple[JoinInput, ...] = (),
) -> list[RowTest]:
    """The tests that link a source to others that are placed. If any are equalities, just those."""
    own = {source, *brought}
    links = [
        test
        for test in tests
        if test.reads & placed and test.reads & own and test.reads <= placed | own
    ]
    return [test for test in links if test.equality] or links


def tried(sql: str) -> str:
    """An expression may now meet rows that a filter used to keep from it. TRY takes no subquery."""
    has_subquery = any(token.token_type == TokenType.SELECT for token in tokenize(sql, "duckdb"))
    return sql if has_subquery else f"TRY({sql})"
