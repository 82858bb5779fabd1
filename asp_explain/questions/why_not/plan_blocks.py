"""The plan of an SQL query as blocks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from asp_explain.questions.why_not.blocks import (
    JoinBlock,
    JoinInput,
    RankMeasure,
    RowTest,
    ValueMeasure,
    tried,
)
from asp_explain.questions.why_not.follower import has_value, value_words
from asp_explain.questions.why_not.plan_sql import Renderer, origin_of
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.bound_calls import RANKS, WindowCall
from asp_explain.relational.sql.functions import returns_rows

#: For some of a plan's columns, the user's name for it and the value that it should have.
Wanted = Mapping[str, tuple[str, Any]]


@dataclass(kw_only=True)
class PlanBlock(JoinBlock):
    """With `counts_rows`, it has as many rows as the plan, so DISTINCT and EXCEPT stay sources."""

    renderer: Renderer
    counts_rows: bool = False
    parts: dict[JoinInput, plans.Plan] = field(default_factory=dict)
    expressions: dict[RowTest, exp.Expr] = field(default_factory=dict)
    outer_joins: list[RowTest] = field(default_factory=list)  # Their ON clauses, in parts.
    #: For the right side of each FULL JOIN, how many of the tests apply before that join.
    full_joins: dict[JoinInput, int] = field(default_factory=dict)
    #: For a UNION ALL, the one side that stands in its place.
    branches: Mapping[plans.Plan, plans.Plan] = field(default_factory=dict)
    _names: dict[JoinInput, set[str]] = field(default_factory=dict)

    def add(self, plan: plans.Plan, padded: bool = False) -> None:
        """If a FULL JOIN may have `padded` its rows, their expressions must be NULL there."""
        match plan:
            case plans.SetOperation() if plan in self.branches:
                self.add(self.branches[plan], padded)
            case plans.Filter():
                self.add(plan.input, padded)
                self.tests += map(self.test, plans.conjuncts(plan.condition))
            case plans.Join(kind="inner"):
                self.add(plan.left, padded)
                self.add(plans.Filter(plan.right, plan.condition), padded)
            case plans.Join(kind="left"):
                before = len(self.sources)
                self.add(plan.left, padded)
                self.add_source(plan.right, plan.condition, left=self.sources[before])
                self.outer_joins += map(self.test, plans.conjuncts(plan.condition))
            case plans.Join(kind="full") if self.counts_rows and not self.sources:
                self.add(plan.left, padded=True)
                self.add_source(plan.right, plan.condition, left=self.sources[0])
                self.full_joins[self.sources[-1]] = len(self.tests)
                self.outer_joins += map(self.test, plans.conjuncts(plan.condition))
            case plans.Project() | plans.Aggregate() if self._only_renames(plan) and not padded:
                self.add(plan.input)
                for name, value in plans.definitions(plan).items():
                    if value != plans.column(name):
                        self.renderer.inlined[name] = value
            case plans.SetOperation(operator="except" | "intersect") if not self.counts_rows:
                outside = self.renderer.copy()
                self.add(plan.left)
                self.tests.append(self._membership(plan, outside))
            case _:
                self.add_source(plan)

    def test(self, condition: exp.Expr) -> RowTest:
        is_equality, sql = isinstance(condition, exp.EQ), self.renderer.value(condition)
        text, reads = plans.written(condition), self.sources_of(condition)
        sql = sql if is_equality and len(reads) > 1 else tried(sql)
        test = RowTest(text, sql, reads, is_equality, self._measure(condition))
        self.expressions[test] = condition
        return test

    def demands(self, wanted: Wanted) -> list[RowTest]:
        return [self._demand(column, *one) for column, one in wanted.items()]

    def _demand(self, column: str, name: str, value: Any) -> RowTest:
        own = plans.column(column)
        sql = self.renderer.value(own)
        if collated := self.renderer.collated.get(column):
            sql = f"({sql}::{collated})"
        sql = has_value(sql, value)
        return RowTest(value_words(name, value), tried(sql), self.sources_of(own))

    def sources_of(self, value: exp.Expr) -> frozenset[JoinInput]:
        names = self.renderer.reads(value)
        return frozenset(source for source in self.sources if self._names[source] & names)

    def with_needs(self, sources: frozenset[JoinInput]) -> list[JoinInput]:
        wanted = sources.union(*(source.needs for source in sources))
        return [source for source in self.sources if source in wanted]

    def passes_on(self, source: JoinInput, column: str) -> bool:
        """Whether a column has the same value in the rows that go into a source."""
        plan = self.parts[source]
        computed = set(plan.calls if isinstance(plan, plans.Aggregate | plans.Window) else ())
        if isinstance(plan, plans.Project):
            computed = {name for name, one in plan.outputs.items() if returns_rows(one)}
        return self.renderer.reads(plans.column(column)) <= self._names[source] - computed

    def _only_renames(self, plan: plans.Project | plans.Aggregate) -> bool:
        if isinstance(plan, plans.Aggregate) and (plan.calls or not plan.keys or self.counts_rows):
            return False
        return not any(map(returns_rows, plans.definitions(plan).values()))

    def add_source(
        self, plan: plans.Plan, on: exp.Expr | None = None, left: JoinInput | None = None
    ) -> None:
        """The right side of an outer join has its `on`, and the first source of its `left` side."""
        marker, scan = f"marker{len(self.sources)}", origin_of(plan)
        if scan is None or (self.counts_rows and scan is not plan):
            name, stored = "groups" if _is_grouped(plan) else "subquery", None
            rows = f"(SELECT *, row_number() OVER () AS {marker} FROM {self.renderer.rows(plan)})"
        else:
            name, stored = scan.table.name, self.renderer.query.tables[scan.table.name]
            rows = self.renderer.rows(plan, marker)
        free = plans.free_names(plan, self.renderer.query.found.subqueries)
        read = self.sources_of(exp.Tuple(expressions=list(map(plans.column, free))))
        needs = tuple(self.with_needs(read))
        source = JoinInput(name, rows, marker, stored, scan is plan, needs=needs)
        if on is not None and left is not None:
            source = replace(source, optional_on=self.renderer.value(on))
            read = read | self.sources_of(on) or frozenset([left])
        below = read.union(*(one.builds_on for one in read))
        source = replace(source, builds_on=tuple(one for one in self.sources if one in below))
        self.sources.append(source)
        self.parts[source] = plan
        self._names[source] = plans.names_defined(plan)

    def _membership(self, plan: plans.SetOperation, outside: Renderer) -> RowTest:
        """`outside` has not inlined the left side's columns, so it can write that side again."""
        ours = list(map(plans.column, plan.columns))
        names = {one.name: f"other_{one.name}" for one in ours}
        same = " AND ".join(
            f"{names[one.name]} IS NOT DISTINCT FROM {self.renderer.value(one)}" for one in ours
        )

        def equal_rows(side: plans.Plan) -> str:
            items = ", ".join(f"{own} AS {other}" for own, other in names.items())
            return f"FROM (SELECT {items} FROM {outside.rows(side)}) WHERE {same}"

        sql = f"EXISTS ({equal_rows(plan.right)})"
        if plan.operator == "except":
            sql = f"NOT {sql}"
        if plan.operator == "except" and not plan.distinct:  # Some copies of a row may be left.
            left, right = (f"(SELECT count(*) {equal_rows(one)})" for one in plans.children(plan))
            sql = f"({sql} OR {left} > {right})"
        return RowTest(plan.operator.upper(), sql, self.sources_of(exp.Tuple(expressions=ours)))

    def _measure(self, condition: exp.Expr) -> ValueMeasure | RankMeasure | None:
        """Only a filter on something computed has one. A row's own values are in its label."""
        renderer = self.renderer
        read = renderer.reads(condition)
        for source, plan in self.parts.items():
            if isinstance(plan, plans.Window) and len(read) == 1 and read <= plan.calls.keys():
                [name] = read
                if plan.calls[name].call.function in RANKS:
                    window = plan.calls[name]  # A lateral one cannot be run by itself.
                    return None if source.needs else self._rank_measure(source, name, window)
        computed = {
            name
            for plan in self.parts.values()
            for one in plans.walk(plan, {})
            if isinstance(one, plans.Aggregate | plans.Window)
            for name in one.calls
        }
        negated = False
        while isinstance(condition, exp.Not | exp.Paren):
            negated ^= isinstance(condition, exp.Not)
            condition = condition.this
        is_comparison = isinstance(condition, (*plans.COMPARISONS, exp.Between))
        # ANY, ALL and IN are bound as several tests of our own, which the user has no words for.
        columns = (one for one in condition.find_all(exp.Column) if "written" in one.meta)
        parts = list(condition.iter_expressions() if is_comparison else columns)
        value = next((one for one in parts if renderer.reads(one) & computed), None)
        if value is None:
            return None
        if isinstance(condition, exp.Between):  # Also where only its ends are computed.
            value = condition.this
        measure = ValueMeasure(plans.written(value), tried(renderer.value(value)))
        if not is_comparison:
            return measure
        own = renderer.value(value)
        cutoff, *upper = (self._bound(one, own) for one in parts if one is not value)
        if upper:
            is_lower = f"{own} <= {cutoff}"
            if negated:  # The value lies inside. Text has no distances, and gets the lower end.
                at, low, high = map(_as_number, (own, cutoff, upper[0]))
                is_lower = f"({at} - {low} > {high} - {at}) IS NOT TRUE"
            cutoff = f"if({is_lower}, {cutoff}, {upper[0]})"
        return replace(measure, cutoff=tried(cutoff))

    def _bound(self, bound: exp.Expr, value: str) -> str:
        """A text takes the type of the value that it is compared with, such as a date."""
        sql = self.renderer.value(bound)
        return f"cast_to_type({sql}, coalesce({value}, {sql}))" if bound.is_string else sql

    def _rank_measure(self, source: JoinInput, name: str, window: WindowCall) -> RankMeasure:
        partition = ", ".join(
            f"key{k} := {self.renderer.value(one)}" for k, one in enumerate(window.partition)
        )
        measure = RankMeasure("", "NULL", name, f"struct_pack({partition or 'key := 0'})", source)
        keys = (one.value for one in window.order)
        shared = set(map(plans.written, window.partition))
        if (key := next((one for one in keys if plans.written(one) not in shared), None)) is None:
            return measure
        return replace(measure, of=plans.written(key), value=self.renderer.value(key))


def _as_number(sql: str) -> str:
    """SQL for a number, or for the seconds of a moment or a duration, whatever the type."""
    text = f"({sql})::VARCHAR"
    seconds = (f"epoch(try_cast({text} AS {kind}))" for kind in ("TIMESTAMPTZ", "INTERVAL"))
    return f"coalesce(try_cast({text} AS DOUBLE), {', '.join(seconds)})"


def _is_grouped(plan: plans.Plan) -> bool:
    while isinstance(plan, plans.Filter | plans.Project | plans.Window):
        plan = plan.input
    return isinstance(plan, plans.Aggregate)


def block_of(plan: plans.Plan, renderer: Renderer, counts_rows: bool = False) -> PlanBlock:
    block = PlanBlock(renderer=renderer.copy(), counts_rows=counts_rows)
    block.add(plan)
    return block
