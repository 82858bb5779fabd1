"""Joins that repeat the rows which a sum or a count adds up.

The rows of a sum are those of the tables that its argument reads. Those of `count(*)` are the
first table's. The other tables join them one by one, and each is charged with what it adds.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from asp_explain.questions.why_not.blocks import JoinInput, Step, joins_to
from asp_explain.questions.why_not.findings import FAN_OUT, FanOut, RepeatedKey, Stop
from asp_explain.questions.why_not.follower import Follower
from asp_explain.questions.why_not.plan_blocks import PlanBlock, block_of
from asp_explain.questions.why_not.plan_sql import Renderer
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.relational.sql.bound_calls import AggregateCall
from asp_explain.relational.sql.functions import printed

_KEYS_SHOWN = 5


def fan_outs(follower: Follower, query: BoundQuery) -> list[Stop]:
    root, subqueries = query.relation.plan, query.found.subqueries
    live = plans.live_names(root, subqueries, query.relation.columns)
    totals = {
        name: (plan.input, call)
        for plan in plans.walk(root, subqueries)
        if isinstance(plan, plans.Aggregate) and not plans.free_names(plan, subqueries)
        for name, call in plan.calls.items()
        if name in live and call.function in ("sum", "count") and not call.distinct
    }
    stops: list[Stop] = []
    for name, (rows, call) in totals.items():
        block = block_of(rows, Renderer(query), counts_rows=True)
        written, term = query.found.spellings[name], call.argument
        if written.args.get("where"):  # The binder has made the FILTER a CASE around the term.
            term = term.args["ifs"][0].args["true"]
        if len(block.sources) > 1:
            stops += _InflatedTotal(follower, block, call, term, printed(written)).repeats()
    return stops


@dataclass(frozen=True)
class _InflatedTotal:
    follower: Follower
    block: PlanBlock
    call: AggregateCall
    term: exp.Expr  # The argument without its FILTER.
    words: str

    def repeats(self) -> Iterator[Stop]:
        placed = self.block.with_needs(self.block.sources_of(self.term)) or self.block.sources[:1]
        steps = list(self._steps(set(placed)))
        table = self._joined(steps)
        if not kind_of(self.follower.catalog.describe(table)["amount"]).endswith("number"):
            return
        for number, step in enumerate(steps):
            if stop := self._repeated_by(table, placed, step, f"key{number}"):
                yield stop
            placed = [*placed, step.source]

    def _steps(self, placed: set[JoinInput]) -> Iterator[Step]:
        tests = self.block.tests + self.block.outer_joins
        while waiting := [source for source in self.block.sources if source not in placed]:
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
        self, table: str, placed: list[JoinInput], step: Step, key: str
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
        [(total,)] = follower.rows(f"SELECT fsum(amount) FROM {table}")
        worst = follower.rows(
            f"SELECT key, max(partners), fsum(adds) AS adds FROM {repeated} WHERE key IS NOT NULL "
            f"GROUP BY key ORDER BY abs(fsum(adds)) DESC, key LIMIT {_KEYS_SHOWN}"
        )
        keys = [RepeatedKey(tuple(fields.values()), *numbers) for fields, *numbers in worst]
        rows, reached = follower.markers(repeated, own), len(follower.markers(table, own))
        fan_out = FanOut(self.words, total, adds, extra_rows, keys)
        return Stop(FAN_OUT, step.words, own.name, rows, reached, own.stored, fan_out=fan_out)
