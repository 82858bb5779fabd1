"""Follow rows through a query with every join made outer and every filter made a flag."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from sqlglot import exp

from asp_explain.arrays import Array
from asp_explain.questions.why_not.blocks import Condition, JoinBlock, JoinInput, Step
from asp_explain.questions.why_not.plan_sql import Renderer
from asp_explain.relational.catalog import ROW, Catalog, Stored
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class Stop:
    """A `join` or `filter` and the rows that it stops; or a `value` that no row has."""

    kind: str
    condition: str
    table: str
    rows: Array  # Positions in the table.
    reached: int = 0  # How many of the table's rows came this far.
    stored: Stored | None = None  # None for the rows of a subquery.


Reason = list[Stop]


@dataclass(frozen=True)
class _Check:
    kind: str
    text: str
    source: JoinInput  # Whose rows it stops.
    fails: str


@dataclass(frozen=True)
class Follower:
    catalog: Catalog
    query: BoundQuery
    scratch: Callable[[], str]
    budget: Budget

    def drops(self, plan: plans.Plan) -> Iterator[Stop]:
        """What each join and filter drops, whatever the others do."""
        block = self._block(plan)
        for source in block.sources:
            for inner in _inside(source):
                yield from self.drops(inner)
        first = block.sources[0]
        table, checks = self._follow(block, first, [])
        for number, check in enumerate(checks):
            yield self._stop(table, check, f"fails{number}")
        for step in block.steps(first):
            if step.on and (stored := self._stored(step.source)):
                met = self._markers(table, step.source, "true")
                if len(alone := np.delete(np.arange(stored.size), met)):
                    yield Stop("join", _words(step), stored.table.name, alone, stored.size, stored)

    def reasons(
        self, plan: plans.Plan, wanted: list[exp.Expr], outer: JoinBlock | None = None
    ) -> list[Reason]:
        """The minimal sets of joins and filters that stand between some rows and the answer."""
        block = self._block(plan, outer)
        demands = list(map(block.test, wanted))
        for demand in list(demands):  # A value that a LEFT JOIN does not bring is like a filter.
            if padded := [one for one in block.read_by([demand]) if one.optional_on is not None]:
                demands.remove(demand)
                block.tests.append(
                    replace(demand, text=f"LEFT JOIN {padded[0].name} with {demand.text}")
                )
        required = [source for source in block.sources if source.optional_on is None]
        first = next(
            (one for one in required if any(t.reads == {one} for t in demands)), required[0]
        )
        table, checks = self._follow(block, first, demands)
        flags = [f"fails{number}" for number in range(len(checks))]
        patterns = self._run(f"SELECT DISTINCT {', '.join([*flags, 'false'])} FROM {table}")
        if not patterns:
            passed = first.names - set(getattr(first.plan, "calls", ()))
            own = [one for one in wanted if block.renderer.reads(one) <= passed]
            deeper = [why for inner in _inside(first) for why in self.reasons(inner, own, block)]
            words = (
                " AND ".join(test.text for test in demands if test.reads <= {first}) or "any values"
            )
            return deeper or [[Stop("value", words, first.name, np.zeros(0, dtype=np.int64))]]
        sets = sorted(
            (np.flatnonzero(pattern).tolist() for pattern in patterns),
            key=lambda one: (len(one), one),
        )
        reasons = []
        for own_set in sets:
            if own_set and not any(set(other) < set(own_set) for other in sets):
                exactly = " AND ".join(f"{flag} = {k in own_set}" for k, flag in enumerate(flags))
                reasons.append([self._stop(table, checks[k], exactly) for k in own_set])
        return reasons

    def _block(self, plan: plans.Plan, outer: JoinBlock | None = None) -> JoinBlock:
        block = JoinBlock(Renderer(self.query, dict(outer.renderer.inlined) if outer else {}))
        block.add(plan)
        return block

    def _follow(
        self, block: JoinBlock, first: JoinInput, demands: list[Condition]
    ) -> tuple[str, list[_Check]]:
        """A table with each source's marker, and for each check whether it fails."""
        joined, checks, filters = self._rows(block, first), [], list(block.tests)
        for step in block.steps(first):
            source, filters = step.source, [test for test in filters if test not in step.on]
            if source.optional_on is None:
                before = block.read_by(step.on, besides=source) or [first]
                step = Step(source, step.on + [test for test in demands if test.reads == {source}])
                fails = f"{_there(before)} AND {source.marker} IS NULL"
                checks.append(_Check("join", _words(step), before[0], fails))
                on = " AND ".join(test.sql for test in step.on) or "true"
            else:
                on = block.renderer.value(source.optional_on)
            joined += f" LEFT JOIN {self._rows(block, source)} ON {on}"
        for test in filters:
            reads = block.read_by([test])
            stopped = next((one for one in reads if one.optional_on is None), first)
            fails = f"{_there(reads)} AND ({test.sql}) IS NOT TRUE"
            checks.append(_Check("filter", test.text, stopped, fails))
        items = [source.marker for source in block.sources]
        items += [f"{check.fails} AS fails{number}" for number, check in enumerate(checks)]
        where = " AND ".join(f"(NOT ({_there(list(one.reads))}) OR {one.sql})" for one in demands)
        table = self.scratch()
        select = f"SELECT {', '.join(items)} FROM {joined} WHERE {where or 'true'}"
        self.catalog.run(f"CREATE TABLE {table} AS {select}", self.budget)
        return table, checks

    def _rows(self, block: JoinBlock, source: JoinInput) -> str:
        if isinstance(source.plan, plans.Scan):
            items = ", ".join([*block.renderer.columns(source.plan), f"{ROW} AS {source.marker}"])
            return f"(SELECT {items} FROM {self.query.tables[source.name].sql})"
        rows = block.renderer.rows(source.plan)
        return f"(SELECT *, row_number() OVER () AS {source.marker} FROM {rows})"

    def _stored(self, source: JoinInput) -> Stored | None:
        return self.query.tables[source.name] if isinstance(source.plan, plans.Scan) else None

    def _stop(self, table: str, check: _Check, where: str) -> Stop:
        source = check.source
        rows, reached = (self._markers(table, source, one) for one in (where, "true"))
        return Stop(check.kind, check.text, source.name, rows, len(reached), self._stored(source))

    def _markers(self, table: str, source: JoinInput, where: str) -> Array:
        marker = source.marker
        select = f"SELECT DISTINCT {marker} FROM {table} WHERE {marker} >= 0 AND {where} ORDER BY 1"
        return np.asarray(self.catalog.run(select, self.budget).fetchnumpy()[marker])

    def _run(self, select: str) -> list[tuple[bool, ...]]:
        return self.catalog.run(select, self.budget).fetchall()


def _inside(source: JoinInput) -> list[plans.Plan]:
    """The plans that feed a source which could not be flattened."""
    match source.plan:
        case plans.Aggregate() as plan if source.optional_on is None:
            return [plans.Project(plan.input, plan.keys)]
        case plans.SetOperation(operator="union") as plan:
            return [plan.left, plan.right]
    return []


def _there(sources: list[JoinInput]) -> str:
    markers = [f"{one.marker} IS NOT NULL" for one in sources if one.optional_on is None]
    return " AND ".join(markers) or "true"


def _words(step: Step) -> str:
    tests = " AND ".join(test.text for test in step.on)
    return f"JOIN {step.source.name} {'ON ' * (tests[:5] not in ('USING', ''))}{tests}".strip()
