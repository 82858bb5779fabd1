"""Evaluate a plan to a frame.

A correlated subquery runs once for all outer rows: their distinct values form a `domain`, which
is joined in at the bottom and grouped by on the way up (Neumann and Kemper 2015).
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from sqlglot import exp

from asp_explain.circuits.lineage.formula import TRUE, Groups
from asp_explain.db.catalog import quote
from asp_explain.db.sql import plan as plans
from asp_explain.db.sql.binding import BoundQuery
from asp_explain.db.sql.plan import Plan, column, conjuncts, free_names, names_in
from asp_explain.db.tracing import combining, symbolic
from asp_explain.db.tracing.aggregates import FUNCTIONS, Members, rank_of
from asp_explain.db.tracing.algebra import Number, Truth
from asp_explain.db.tracing.frames import Frame, Listing, Workspace
from asp_explain.db.tracing.infinities import Extended
from asp_explain.db.tracing.recursion import recurse
from asp_explain.db.tracing.splitting import VALUE_LIMIT, TooManyValues, split
from asp_explain.db.tracing.symbolic import is_numeric, is_symbolic, sql_of
from asp_explain.errors import UnsupportedError


@dataclass(frozen=True)
class Tracer:
    """Computes only the `live` columns. In a subquery, every frame has the domain's too."""

    space: Workspace
    algebra: Extended
    query: BoundQuery
    live: set[str]
    domain: Listing | None = None
    feedback: Mapping[plans.Feedback, Frame] = field(default_factory=dict)

    @property
    def _carried(self) -> tuple[str, ...]:
        return self.domain.frame.columns if self.domain is not None else ()

    def run(self, plan: Plan) -> Frame:
        if self.domain is not None and not free_names(plan, self.query.found.subqueries):
            return self._in_domain(replace(self, domain=None).run(plan))
        match plan:
            case plans.Scan():
                return self._scan(plan)
            case plans.Listed():
                return self._listed(plan)
            case plans.Feedback():
                return self.feedback[plan]
            case plans.Filter():
                return self.filter(self.run(plan.input), plan.condition)
            case plans.Project():
                outputs = {name: value for name, value in plan.outputs.items() if name in self.live}
                return self.project(self.run(plan.input), outputs)
            case plans.Join():
                return self._join(self.run(plan.left), plan)
            case plans.Aggregate():
                return self._aggregate(plan)
            case plans.SetOperation():
                return self._set_operation(plan)
        return self._recursion(plan)

    def _in_domain(self, frame: Frame) -> Frame:
        return self.domain.bare.times(frame) if self.domain is not None else frame

    def _scan(self, plan: plans.Scan) -> Frame:
        stored, gate = self.query.tables[plan.table.name], self.space.name()
        columns = {name: own for name, own in plan.columns.items() if name in self.live}
        items = [f"{quote(own)} AS {name}" for name, own in columns.items()]
        items.append(f"{self.space.gate_of(stored)} AS {gate}")
        return Frame((f"(SELECT {', '.join(items)} FROM {stored.sql})",), tuple(columns), (gate,))

    def _listed(self, plan: plans.Listed) -> Frame:
        item = sql_of(plan.item)
        item = f"({item})" if item.startswith("VALUES") else item
        source = f"{item} AS {self.space.name()}({', '.join(plan.columns)})"
        frame = self._in_domain(Frame((source,), plan.columns))
        if is_symbolic(plan.item, frame):
            raise UnsupportedError("a list of rows made from an aggregate cannot be explained.")
        return frame

    def filter(self, frame: Frame, condition: exp.Expr) -> Frame:
        """Conditions that DuckDB can decide go first, so that subqueries meet few rows."""
        rest = []
        for part in conjuncts(condition):
            if is_symbolic(part, frame) or self._subqueries_in([part], frame):
                rest.append(part)
            else:
                frame = frame.where(sql_of(part))
        for part in rest:
            frame = self._ready(frame, [part := _without_unknown(part)])
            if not is_symbolic(part, frame):
                frame = frame.where(sql_of(part))
                continue
            rows = self.space.listing(frame)
            [holds] = map(
                self.algebra.truth, symbolic.evaluate(self.space, self.algebra, rows, [part])
            )
            frame = self.space.gated(rows, self.space.builder.all_of(rows.gates, holds.true))
        return frame

    def project(self, frame: Frame, outputs: Mapping[str, exp.Expr]) -> Frame:
        frame = self._ready(frame, list(outputs.values()))
        open_ = {name: value for name, value in outputs.items() if is_symbolic(value, frame)}
        if open_:
            rows, values = self.space.listing(frame), list(open_.values())
            packed = map(
                self.algebra.pack, symbolic.evaluate(self.space, self.algebra, rows, values)
            )
            types = dict(
                zip(open_, self.space.types(frame, list(map(sql_of, values))), strict=True)
            )
            frame = self.space.gated(rows, rows.gates, **dict(zip(open_, packed, strict=True)))
            frame = replace(frame, symbolic={**frame.symbolic, **types})
        fixed = {name: sql_of(value) for name, value in outputs.items() if name not in open_}
        return (
            frame.keeping([*self._carried, *open_])
            .computing(fixed)
            .keeping([*self._carried, *outputs])
        )

    def fixed(self, frame: Frame, names: Iterable[str]) -> Frame:
        """With these columns split into their possible values, where they are symbolic."""
        for name in names:
            try:
                frame = (
                    split(self.space, self.algebra, frame, name)
                    if name in frame.symbolic
                    else frame
                )
            except TooManyValues:
                raise UnsupportedError(
                    "an aggregate is grouped by, united or passed to a function other than "
                    f"arithmetic, and can take more than {VALUE_LIMIT:,} values as rows are "
                    "deleted. Explain the aggregate itself, or compare it.",
                    self._place_of(name),
                ) from None
        return frame

    def _place_of(self, name: str) -> str:
        found, pending = self.query.found, [name]
        operators = plans.walk(self.query.relation.plan, found.subqueries)
        sources = {
            k: v for one in operators for k, v in plans.definitions(one).items() if v != column(k)
        }
        while pending and (name := pending.pop()) not in found.spellings:
            pending += names_in(sources[name]) if name in sources else []
        return self.query.parsed.place(found.spellings.get(name))

    def _subqueries_in(self, values: Sequence[exp.Expr], frame: Frame) -> list[str]:
        subqueries = self.query.found.subqueries
        return [
            name for name in names_in(*values) if name in subqueries and name not in frame.columns
        ]

    def _ready(self, frame: Frame, values: Sequence[exp.Expr]) -> Frame:
        """With a column for each subquery in the values, and nothing that keeps them from nodes."""
        for name in self._subqueries_in(values, frame):
            frame = self._attach(frame, name, self.query.found.subqueries[name])
        while open_ := [value for value in values if is_symbolic(value, frame)]:
            if not (blocked := symbolic.obstacles(self.space, frame, open_)):
                break
            frame = self.fixed(frame, blocked)
        return frame

    def _attach(self, frame: Frame, name: str, subquery: plans.Subquery) -> Frame:
        if subquery.column is not None:
            value = plans.Project(subquery.plan, {name: column(subquery.column)})
            return self._join(frame, plans.Join(value, value, "left"))
        rows, key, inner = self._lateral(frame, subquery.plan)
        groups = self.space.listing(inner.keeping([key] if key else []))
        if key:
            [outer], [lines] = self.space.values(rows, [key]), self.space.values(groups, [key])
        else:
            outer, lines = np.zeros(len(rows), np.int64), np.zeros(len(groups), np.int64)
        some = self.space.builder.some_in(
            Groups(lines, int(outer.max(initial=0)) + 1), groups.gates
        )
        truth = self.algebra.surely(some)
        marked = self.space.gated(rows, rows.gates, **{name: self.algebra.pack(truth)[outer]})
        return replace(marked, symbolic={**frame.symbolic, name: "BOOLEAN"}).keeping(
            [*frame.columns, name]
        )

    def _lateral(self, frame: Frame, plan: Plan) -> tuple[Listing, str | None, Frame]:
        """The rows, and a plan's rows for each of them: those that agree in the key column."""
        rows, free = self.space.listing(frame), free_names(plan, self.query.found.subqueries)
        if not free:
            return rows, None, replace(self, domain=None).run(plan)
        groups, domain = self.space.group(rows, free)
        inner = replace(self, domain=domain).run(plan)
        keyed = self.space.listing(self.space.gated(rows, rows.gates, **{domain.number: groups.of}))
        return (
            keyed,
            domain.number,
            inner.keeping(name for name in inner.columns if name not in free),
        )

    def _join(self, left: Frame, plan: plans.Join) -> Frame:
        space, correlated = self.space, bool(free_names(plan.right, self.query.found.subqueries))
        if plan.kind == "inner" and not correlated:
            return self.filter(
                left.times(replace(self, domain=None).run(plan.right)), plan.condition
            )
        rows, key, right = self._lateral(left, plan.right)
        if key:
            twin = space.name()
            right = right.computing({twin: key}).keeping(
                [twin, *(n for n in right.columns if n != key)]
            )
            right = right.computing({}).where(f"{key} = {twin}")
        if plan.kind == "inner":
            return self.filter(rows.frame.times(right), plan.condition)
        others = space.listing(replace(right, conditions=()) if key else right)
        link = right.conditions if key else ()

        def pairs(one: Frame, other: Frame) -> Frame:
            return self.filter(one.times(other).where(*link), plan.condition)

        parts = [
            pairs(rows.frame, others.frame),
            combining.unmatched(space, rows, pairs(rows.bare, others.frame)),
        ]
        if plan.kind == "full":
            if self.domain is not None or key:
                raise UnsupportedError(
                    "a FULL JOIN in a correlated subquery cannot be explained. Move it to a CTE."
                )
            parts.append(combining.unmatched(space, others, pairs(rows.frame, others.bare)))
        kept = [*left.columns, *right.columns]
        return combining.union_all(
            space, [part.keeping(n for n in kept if n in part.columns) for part in parts]
        )

    def _aggregate(self, plan: plans.Aggregate) -> Frame:
        space, calls = (
            self.space,
            {name: call for name, call in plan.calls.items() if name in self.live},
        )
        for call in calls.values():
            if call.function not in FUNCTIONS:
                message = f"`{call.function}` cannot be explained. Use {', '.join(FUNCTIONS)}."
                raise UnsupportedError(message, call.place)
        arguments = {name: call.argument for name, call in calls.items()}
        frame = self.project(self.run(plan.input), plan.keys | arguments)
        own_keys = [name for name in plan.keys if name not in self._carried]
        rows = space.listing(
            self.fixed(frame, [*own_keys, *(n for n in calls if calls[n].distinct)])
        )
        if plan.keys or self.domain is None:
            groups, heads = space.group(rows, [*self._carried, *own_keys])
        else:
            groups, heads = (
                Groups(space.values(rows, [self.domain.number])[0], len(self.domain)),
                self.domain,
            )
        gates = (
            space.builder.some_in(groups, rows.gates) if plan.keys else np.full(groups.count, TRUE)
        )
        members = Members(space, self.algebra, rows, groups)
        types = dict(zip(calls, space.types(rows.frame, list(calls)), strict=False))
        numbers = {name: members.aggregate(name, call, types[name]) for name, call in calls.items()}
        results = {
            name: space.catalog.describe(f"(SELECT {call.function}(NULL::{types[name]}) AS v)")["v"]
            for name, call in calls.items()
        }
        values: dict[str, Truth | Number] = {
            name: self.algebra.truth(number) if results[name] == "BOOLEAN" else number
            for name, number in numbers.items()
        }
        grouped = space.gated(
            heads, gates, **{name: self.algebra.pack(value) for name, value in values.items()}
        )
        ranked = [name for name in calls if not is_numeric(results[name])]
        kinds = {**grouped.symbolic, **results, **dict.fromkeys(ranked, "BIGINT")}
        grouped = replace(grouped, symbolic=kinds).keeping([*self._carried, *own_keys, *calls])
        for name in ranked:
            ranks = f"SELECT DISTINCT {name} AS value, {rank_of(name)} AS rank FROM {rows.table}"
            grouped = self.fixed(grouped, [name]).computing(
                {name: f"(SELECT value FROM ({ranks}) WHERE rank = {name})"}
            )
        return grouped

    def _set_operation(self, plan: plans.SetOperation) -> Frame:
        left, right = self.run(plan.left), self.run(plan.right)
        if plan.operator == "union" and not plan.distinct:
            sides = [self._like(left, right), self._like(right, left)]
            unlike = [n for n in plan.columns if _is_truth(sides[0], n) != _is_truth(sides[1], n)]
            sides = [self.fixed(side, unlike) for side in sides]
            united = combining.union_all(self.space, sides)
            both = {
                n: f"coalesce(NULL::{sides[0].symbolic[n]}, NULL::{kind})"
                for n, kind in sides[1].symbolic.items()
            }
            widest = self.space.types(united, list(both.values()))
            return replace(united, symbolic=dict(zip(both, widest, strict=False)))
        left, right = self.fixed(left, plan.columns), self.fixed(right, plan.columns)
        if plan.operator == "union":
            return combining.distinct(self.space, combining.union_all(self.space, [left, right]))
        return combining.difference(
            self.space, left, right, plan.operator == "intersect", plan.distinct
        )

    def _like(self, frame: Frame, other: Frame) -> Frame:
        """With numbers as nodes wherever the other side of a union has them so."""
        names = [name for name in other.symbolic if name not in frame.symbolic]
        types = dict(zip(names, self.space.types(frame, names), strict=False))
        if not (lifted := {name: kind for name, kind in types.items() if is_numeric(kind)}):
            return frame
        rows = self.space.listing(frame)
        values = symbolic.evaluate(self.space, self.algebra, rows, list(map(column, lifted)))
        packed = dict(zip(lifted, map(self.algebra.pack, values), strict=True))
        gated = self.space.gated(rows, rows.gates, **packed).keeping(frame.columns)
        return replace(gated, symbolic={**frame.symbolic, **lifted})

    def _recursion(self, plan: plans.Recursion) -> Frame:
        union = plan.union
        if free_names(plan, self.query.found.subqueries):
            raise UnsupportedError(
                "a recursion that reads an outer query cannot be explained. Move it to the top.",
                self.query.parsed.text.name,
            )

        def step(frame: Frame) -> Frame:
            names = dict(zip(plan.feedback.columns, union.columns, strict=True))
            fed = frame.computing(names).keeping(names).computing({})
            tracer = replace(self, feedback={**self.feedback, plan.feedback: fed})
            return self.fixed(tracer.run(union.right), union.columns)

        return recurse(
            self.space, self.fixed(self.run(union.left), union.columns), step, union.distinct
        )


def _is_truth(frame: Frame, name: str) -> bool | None:
    return frame.symbolic[name] == "BOOLEAN" if name in frame.symbolic else None


def _without_unknown(condition: exp.Expr) -> exp.Expr:
    """A filter treats NULL as false, so `x IN (…)` need not find out which it is."""
    never_true = exp.cast(exp.null(), "BOOLEAN")
    if isinstance(condition, exp.Or) and never_true in conjuncts(condition.expression):
        return condition.left
    return condition
