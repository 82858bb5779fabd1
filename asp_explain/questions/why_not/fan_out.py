"""Joins that repeat the rows which a sum or a count adds up.

The rows of a sum are those of the tables that its argument reads. Those of `count(*)` are the
first table's. The other tables join them one by one, and each is charged with what it adds.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from sqlglot import exp

from asp_explain.errors import notify
from asp_explain.questions.why_not.blocks import JoinInput, Step, joins_to
from asp_explain.questions.why_not.findings import FAN_OUT, FanOut, RepeatedKey, Stop
from asp_explain.questions.why_not.follower import Follower
from asp_explain.questions.why_not.plan_blocks import PlanBlock, block_of
from asp_explain.questions.why_not.plan_sql import Renderer
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.relational.sql.bound_calls import AggregateCall, Span, WindowCall
from asp_explain.relational.sql.functions import printed

_KEYS_SHOWN = 5


def fan_outs(follower: Follower, query: BoundQuery) -> list[Stop]:
    root, subqueries = query.relation.plan, query.found.subqueries
    live = plans.live_names(root, subqueries, query.relation.columns)
    totals = {
        name: (plan.input, call)
        for plan in plans.walk(root, subqueries)
        if isinstance(plan, plans.Aggregate | plans.Window)
        and not plans.free_names(plan, subqueries)
        for name, whole in plan.calls.items()
        if name in live and (call := _total_of(whole))
    }
    stops: list[Stop] = []
    for name, (rows, call) in totals.items():
        block = block_of(rows, Renderer(query), counts_rows=True)
        written, term = query.found.spellings[name], call.argument
        bare = written.this if isinstance(written, exp.Window) else written
        if bare.args.get("where"):  # The binder has made the FILTER a CASE around the term.
            term = term.args["ifs"][0].args["true"]
        total = _InflatedTotal(follower, rows, block, call, term, printed(written))
        stops += total.repeats(block.sources, cache(total.value))
    return stops


def _total_of(whole: AggregateCall | WindowCall) -> AggregateCall | None:
    """A sum or a count that takes in every row of a group or a partition, if only at its end."""
    if isinstance(whole, WindowCall):
        span = whole.span
        takes_all = span.start.side < 0 and not span.offsets and span.exclude == Span.exclude
        return _total_of(whole.call) if takes_all else None
    return whole if whole.function in ("sum", "count") and not whole.distinct else None


def _ends_in_join(plan: plans.Plan) -> bool:
    """Whether the plan's rows are those of a join, and so may be copies of one another."""
    while isinstance(plan, plans.Filter | plans.Project | plans.Window):
        plan = plan.input
    return isinstance(plan, plans.Join)


@dataclass(frozen=True)
class _InflatedTotal:
    follower: Follower
    rows: plans.Plan  # What is added up.
    block: PlanBlock
    call: AggregateCall
    term: exp.Expr  # The argument without its FILTER.
    words: str

    def value(self) -> float:
        [(total,)] = self.follower.rows(f"SELECT fsum(amount) FROM {self._joined([])}")
        return float(total)

    def repeats(self, sources: list[JoinInput], total: Callable[[], float]) -> Iterator[Stop]:
        """What the joins between some of the block's sources add to the `total`."""
        placed = self.block.with_needs(self.block.sources_of(self.term)) or sources[:1]
        if any(_ends_in_join(self.block.parts[source]) for source in placed):
            notify(
                f"the rows of {self.words} pass through joins that were not examined for fan-out, "
                "as on one side of an outer join. Ask about that part of the query by itself."
            )
        if len(placed) == 1:
            yield from self._within_union(placed[0], total)
        if not (steps := list(self._steps(sources, set(placed)))):
            return
        table = self._joined(steps)
        if not kind_of(self.follower.catalog.describe(table)["amount"]).endswith("number"):
            return
        for number, step in enumerate(steps):
            if stop := self._repeated_by(table, placed, step, f"key{number}", total):
                yield stop
            placed = [*placed, step.source]

    def _within_union(self, source: JoinInput, total: Callable[[], float]) -> Iterator[Stop]:
        """A total over a UNION ALL is that over one side plus that over the other."""
        union, block = self.block.parts[source], self.block
        if not (isinstance(union, plans.SetOperation) and union.is_union_all):
            return
        if source.optional_on is not None or block.full_joins:  # Padding belongs to neither side.
            return
        for side in union.left, union.right:
            if not isinstance(side, plans.Project) or isinstance(side.input, plans.Aggregate):
                continue  # The groups of a ROLLUP are no copies of rows.
            inside = set(plans.walk(side, {}))
            if any(isinstance(plan, plans.Join) for plan in inside):
                branches = {**block.branches, union: self._in_types_of(source, side)}
                renderer = Renderer(block.renderer.query)
                part = PlanBlock(renderer=renderer, counts_rows=True, branches=branches)
                part.add(self.rows)
                inside.add(branches[union])
                sources = [one for one in part.sources if part.parts[one] in inside]
                yield from replace(self, block=part).repeats(sources, total)

    def _in_types_of(self, union: JoinInput, side: plans.Project) -> plans.Project:
        def cast(name: str) -> exp.Expr:
            kind = self.follower.catalog.collated_type(union.rows, name, self.follower.budget)
            return exp.Cast(this=side.outputs[name].copy(), to=exp.Var(this=kind))

        return replace(side, outputs={name: cast(name) for name in side.outputs})

    def _steps(self, sources: list[JoinInput], placed: set[JoinInput]) -> Iterator[Step]:
        tests = self.block.tests + self.block.outer_joins
        while waiting := [source for source in sources if source not in placed]:
            ready = [source for source in waiting if placed.issuperset(source.needs)]
            steps = [Step(source, joins_to(source, placed, tests)) for source in ready]
            step = next((one for one in steps if one.on), steps[0])
            placed.add(step.source)
            yield step

    def _joined(self, steps: list[Step]) -> str:
        """The rows that are added up, with their markers, their amounts and each step's key."""
        block, amount = self.block, self.block.renderer.value(self.call.argument)
        items = [source.marker for source in block.sources]
        items.append(f"{1 if self.call.function == 'count' else amount} AS amount")
        items += [f"{self._key(step)} AS key{number}" for number, step in enumerate(steps)]
        first, *others = block.sources
        joined, tests, applied = first.rows, [test.sql for test in block.tests], 0
        for source in others:
            if source in block.full_joins:
                earlier = " AND ".join(tests[applied : block.full_joins[source]]) or "true"
                joined, applied = f"(FROM {joined} WHERE {earlier}) FULL", block.full_joins[source]
            else:
                joined += " LEFT" if source.optional_on else " INNER"
            joined += f" JOIN {source.rows} ON {source.optional_on or 'true'}"
        where = " AND ".join([f"{amount} IS NOT NULL", *tests[applied:]])
        return self.follower.store(f"SELECT {', '.join(items)} FROM {joined} WHERE {where}")

    def _key(self, step: Step) -> str:
        """The values on which a step joins: of each equality, the side that is already there."""
        block = self.block
        equalities = (block.expressions[test] for test in step.on if test.equality)
        sides: list[exp.Expr] = [
            side
            for equality in equalities
            for side in equality.iter_expressions()
            if step.source not in block.sources_of(side)
        ]
        fields = [f"key{k} := {block.renderer.value(side)}" for k, side in enumerate(sides)]
        return f"struct_pack({', '.join(fields)})" if fields else "NULL"

    def _repeated_by(
        self, table: str, placed: list[JoinInput], step: Step, key: str, total: Callable[[], float]
    ) -> Stop | None:
        follower, own = self.follower, placed[0]
        markers = ", ".join(source.marker for source in placed)
        repeated = follower.store(
            f"SELECT {markers}, any_value({key}) AS key, "
            f"count(DISTINCT {step.source.marker}) AS partners, "
            f"(partners - 1) * any_value(amount)::DOUBLE AS adds "
            f"FROM {table} WHERE coalesce({markers}) IS NOT NULL "  # Padding is no row.
            f"GROUP BY {markers} HAVING partners > 1"
        )
        [(extra_rows, adds)] = follower.rows(
            f"SELECT sum(partners - 1), fsum(adds) FROM {repeated}"
        )
        if not extra_rows:
            return None
        worst = follower.rows(
            f"SELECT key, max(partners), fsum(adds) AS adds FROM {repeated} WHERE key IS NOT NULL "
            f"GROUP BY key ORDER BY abs(fsum(adds)) DESC, key LIMIT {_KEYS_SHOWN}"
        )
        keys = [RepeatedKey(tuple(fields.values()), *numbers) for fields, *numbers in worst]
        rows, reached = follower.markers(repeated, own), len(follower.markers(table, own))
        fan_out = FanOut(self.words, total(), adds, extra_rows, keys)
        return Stop(FAN_OUT, step.words, own.name, rows, reached, own.stored, fan_out=fan_out)
