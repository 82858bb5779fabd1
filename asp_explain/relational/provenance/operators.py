"""Evaluate a plan to a frame.

A correlated subquery runs once for all outer rows: their distinct values form a `domain`, which
is joined in at the bottom and grouped by on the way up (Neumann and Kemper 2015).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from sqlglot import exp

from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import TRUE, Groups
from asp_explain.relational.catalog import quote
from asp_explain.relational.provenance import joins
from asp_explain.relational.provenance.aggregates import Members
from asp_explain.relational.provenance.as_of import as_of
from asp_explain.relational.provenance.columns import Columns
from asp_explain.relational.provenance.frames import Frame, Listing, Workspace
from asp_explain.relational.provenance.groups import prepared, with_calls
from asp_explain.relational.provenance.recursion import recurse
from asp_explain.relational.provenance.scalars import has_one_row_at_most
from asp_explain.relational.provenance.spellings import merges_values, require_one_spelling
from asp_explain.relational.provenance.symbolic import is_symbolic, sql_of
from asp_explain.relational.provenance.windows import with_windows
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.plan import Plan, column, conjuncts, free_names, names_in
from asp_explain.relational.sql.rank_uses import RankClasses


@dataclass(frozen=True)
class Demand:
    """Only the rows that agree with some row of a `relation` will be used."""

    relation: str
    columns: Mapping[str, str]  # For some of a plan's columns, the relation's.

    def below(self, outputs: Mapping[str, exp.Expr]) -> "Demand":
        """The same demand on the rows from which some outputs are computed."""
        values = {theirs: outputs.get(ours) for ours, theirs in self.columns.items()}
        copied = {one.name: name for name, one in values.items() if isinstance(one, exp.Column)}
        return replace(self, columns=copied)

    def test(self, frame: Frame) -> str:
        same = [
            f"{ours} IS NOT DISTINCT FROM {theirs}"
            for ours, theirs in self.columns.items()
            if ours in frame.columns and ours not in frame.symbolic
        ]
        return f"EXISTS (FROM {self.relation} WHERE {' AND '.join(same)})" if same else "true"


@dataclass(frozen=True)
class Tracer:
    """Computes only the `live` columns. In a subquery, every frame has the domain's too."""

    columns: Columns
    live: set[str]
    domain: Listing | None = None
    feedback: Mapping[plans.Feedback, Frame] = field(default_factory=dict)
    rank_classes: RankClasses = field(default_factory=dict)

    @property
    def _space(self) -> Workspace:
        return self.columns.space

    @property
    def _subqueries(self) -> plans.Subqueries:
        return self.columns.query.found.subqueries

    @property
    def _carried(self) -> tuple[str, ...]:
        return self.domain.frame.columns if self.domain is not None else ()

    def run(self, plan: Plan, demand: Demand | None = None) -> Frame:
        """A `demand` spares windows and costly filters the rows that nobody asked about."""
        if self.domain is not None and not free_names(plan, self._subqueries):
            return self._in_domain(self._run_in(None, plan))
        match plan:
            case plans.Scan():
                return self._scan(plan)
            case plans.Listed():
                return self._listed(plan)
            case plans.Feedback():
                return self.feedback[plan]
            case plans.Filter():
                return self._where(plan.input, conjuncts(plan.condition), demand)
            case plans.Project():
                outputs = {name: value for name, value in plan.outputs.items() if name in self.live}
                return self._project(
                    self.run(plan.input, demand and demand.below(plan.outputs)), outputs
                )
            case plans.Join():
                return self._join(self.run(plan.left), plan.right, plan.kind, plan.condition)
            case plans.AsOfJoin():
                return self._as_of(plan)
            case plans.Window():
                return self._window(plan, demand)
            case plans.Aggregate():
                return self._aggregate(plan, demand)
            case plans.SetOperation():
                return self._set_operation(plan)
        return self._recursion(plan)

    def _run_in(self, domain: Listing | None, plan: Plan) -> Frame:
        return replace(self, domain=domain).run(plan)

    def _in_domain(self, frame: Frame) -> Frame:
        return self.domain.bare.times(frame) if self.domain is not None else frame

    def _refusal(self, what: str, remedy: str) -> UnsupportedError:
        place = self.columns.query.parsed.text.name
        return UnsupportedError(f"{what} cannot be explained. {remedy}", place)

    def _scan(self, plan: plans.Scan) -> Frame:
        stored, gate = self.columns.query.tables[plan.table.name], self._space.name()
        columns = {name: own for name, own in plan.columns.items() if name in self.live}
        items = [f"{quote(own)} AS {name}" for name, own in columns.items()]
        items.append(f"{self._space.gate_of(stored)} AS {gate}")
        return Frame((f"(SELECT {', '.join(items)} FROM {stored.sql})",), tuple(columns), (gate,))

    def _listed(self, plan: plans.Listed) -> Frame:
        frame = self._in_domain(
            Frame((plan.sql(sql_of(plan.item), self._space.name()),), plan.columns)
        )
        if is_symbolic(plan.item, frame):
            raise self._refusal("a list of rows made from an aggregate", "Use UNION ALL.")
        return frame

    def _where(self, plan: Plan, tests: list[exp.Expr], demand: Demand | None = None) -> Frame:
        """A LEFT JOIN stores its left side, so the tests that read only that side go first."""
        if not _ends_in_left_join(plan):
            return self._filter(self.run(plan, demand), tests, demand)
        assert isinstance(plan, plans.Join)
        later = plans.names_defined(plan.right) | self._subqueries.keys()
        early = [test for test in tests if later.isdisjoint(names_in(test))]
        joined = self._join(self._where(plan.left, early), plan.right, plan.kind, plan.condition)
        return self._filter(joined, [test for test in tests if test not in early], demand)

    def _filter(self, frame: Frame, tests: list[exp.Expr], demand: Demand | None = None) -> Frame:
        """Tests that DuckDB can decide go first, so that the others meet few rows."""

        def is_hard(test: exp.Expr) -> bool:
            has_subquery = any(name in self._subqueries for name in names_in(test))
            return has_subquery or is_symbolic(test, frame)

        tests = sorted(map(_without_unknown, tests), key=is_hard)
        if demand and any(map(is_hard, tests)):
            frame = frame.where(demand.test(frame))
        for test in tests:
            frame = self.columns.where(self._with_subqueries(frame, [test]), test)
        return frame

    def _project(self, frame: Frame, outputs: Mapping[str, exp.Expr]) -> Frame:
        frame = self._with_subqueries(frame, list(outputs.values()))
        return self.columns.computing(frame, outputs).keeping([*self._carried, *outputs])

    def _with_subqueries(self, frame: Frame, values: Sequence[exp.Expr]) -> Frame:
        """A scalar subquery is a LEFT JOIN, and EXISTS a symbolic column."""
        for name in names_in(*values):
            if (subquery := self._subqueries.get(name)) is None or name in frame.columns:
                continue
            if subquery.column is None:
                frame = self._with_exists(frame, name, subquery.plan)
            else:
                value = plans.Project(subquery.plan, {name: column(subquery.column)})
                frame = self._join(frame, value, "left", exp.true(), is_scalar=True)
        return frame

    def _with_exists(self, frame: Frame, name: str, plan: Plan) -> Frame:
        space, algebra = self._space, self.columns.algebra
        rows, key, inner = self._lateral(frame, plan)
        found = space.listing(inner.keeping([key] if key else []))
        [ours], [theirs] = space.values(rows, [key or "0"]), space.values(found, [key or "0"])
        some = space.builder.some_in(Groups(theirs, int(ours.max(initial=0)) + 1), found.gates)
        marked = space.gated(rows, rows.gates, **{name: algebra.pack(algebra.surely(some))[ours]})
        symbolic = {**frame.symbolic, name: "BOOLEAN"}
        return replace(marked, symbolic=symbolic).keeping([*frame.columns, name])

    def _lateral(self, frame: Frame, plan: Plan) -> tuple[Listing, str | None, Frame]:
        """The rows, and a plan's rows for each of them: those that agree in the key column."""
        rows, free = self._space.listing(frame), free_names(plan, self._subqueries)
        if not free:
            return rows, None, self._run_in(None, plan)
        require_one_spelling(self.columns, rows.frame, {name: name for name in free})
        groups, domain = self._space.group(rows, free)
        inner = self._run_in(domain, plan)
        keyed = self._space.gated(rows, rows.gates, **{domain.number: groups.of})
        own = (name for name in inner.columns if name not in free)
        return self._space.listing(keyed), domain.number, inner.keeping(own)

    def _join(
        self, left: Frame, plan: Plan, kind: str, condition: exp.Expr, is_scalar: bool = False
    ) -> Frame:
        space, link, their_key = self._space, [], "0"
        if kind == "inner" and not free_names(plan, self._subqueries):
            return self._filter(left.times(self._run_in(None, plan)), conjuncts(condition))
        rows, key, right = self._lateral(left, plan)
        if key:
            their_key = space.name()
            right, link = right.renaming({key: their_key}), [f"{key} = {their_key}"]

        def pairs(one: Frame, other: Frame) -> Frame:
            return self._filter(one.times(other).where(*link), conjuncts(condition))

        if kind == "inner":
            return pairs(rows.frame, right)
        others = space.listing(right)
        if is_scalar and not has_one_row_at_most(plan):
            space.scalars.meet(space.values(others, [their_key])[0], others.gates)
        padded = [joins.unmatched(space, rows, pairs(rows.bare, others.frame))]
        if kind == "full":
            if self.domain is not None or key:
                raise self._refusal("a correlated FULL JOIN", "Move it to a CTE.")
            padded.append(joins.unmatched(space, others, pairs(rows.frame, others.bare)))
        kept = {*left.columns, *right.columns}
        parts = [pairs(rows.frame, others.frame), *padded]
        parts = [part.keeping(one for one in part.columns if one in kept) for part in parts]
        return joins.union_all(space, parts)

    def _as_of(self, plan: plans.AsOfJoin) -> Frame:
        reads_subquery = any(name in self._subqueries for name in names_in(plan.condition))
        if reads_subquery or free_names(plan.right, self._subqueries):
            raise self._refusal("a correlated ASOF JOIN", "Move it to a CTE.")
        left, right = self.run(plan.left), self._run_in(None, plan.right)
        return as_of(self.columns, left, right, plan, self.live)

    def _window(self, plan: plans.Window, demand: Demand | None) -> Frame:
        windows = {name: call for name, call in plan.calls.items() if name in self.live}
        if not windows:
            return self.run(plan.input, demand)
        frame, operands = self.run(plan.input), _Operands(self._space)
        carried = () if self.domain is None else (column(self.domain.number),)
        for name, window in windows.items():
            named = window.rewritten(operands.named)
            windows[name] = replace(named, partition=carried + named.partition)
        extended = self._with_subqueries(frame, list(operands.values.values()))
        extended = self.columns.computing(extended, operands.values)
        merged = {
            name: window.call.argument.name
            for name, window in windows.items()
            if merges_values(window.call) and names_in(window.call.argument)
        }
        require_one_spelling(self.columns, extended, merged)
        asked = demand.test(extended) if demand else "true"
        extended = with_windows(self.columns, extended, windows, self.rank_classes, asked)
        return extended.keeping([*frame.columns, *windows])

    def _aggregate(self, plan: plans.Aggregate, demand: Demand | None) -> Frame:
        operands, calls, arguments = _Operands(self._space), {}, {}
        for name, call in plan.calls.items():
            if name in self.live:  # The column of a call's name holds its argument.
                named = replace(call, argument=exp.null()).rewritten(operands.named)
                calls[name], arguments[name] = replace(named, argument=column(name)), call.argument
        frame = self.run(plan.input, demand and demand.below(plan.keys))
        frame = self._project(frame, plan.keys | arguments | operands.values)
        keys = [name for name in plan.keys if name not in self._carried]
        frame, calls = prepared(self.columns, self.columns.fixed(frame, keys), calls)
        rows = self._space.listing(frame)
        merged = [*keys, *(name for name, call in calls.items() if merges_values(call))]
        require_one_spelling(self.columns, rows.frame, {name: name for name in merged})
        if plan.keys or self.domain is None:
            groups, heads = self._space.group(rows, [*self._carried, *keys])
        else:  # Each outer row has a group, even an empty one.
            [numbers] = self._space.values(rows, [self.domain.number])
            groups, heads = Groups(numbers, len(self.domain)), self.domain
        gates = np.full(groups.count, TRUE)
        if plan.keys:
            gates = self._space.builder.some_in(groups, rows.gates)
        grouped = with_calls(Members(self.columns, rows, groups), calls, heads, gates)
        return grouped.keeping([*self._carried, *keys, *calls])

    def _set_operation(self, plan: plans.SetOperation) -> Frame:
        left, right = self.run(plan.left), self.run(plan.right)
        if plan.is_union_all:
            return self.columns.united(left, right)
        if plan.operator == "union" and (left.symbolic or right.symbolic):
            # If the other columns tell all rows apart, no aggregate's values need be listed.
            rows = self._space.listing(self.columns.united(left, right))
            fixed = [name for name in left.columns if name not in rows.frame.symbolic]
            if self._space.group(rows, fixed)[0].count == len(rows):
                return rows.frame.keeping(left.columns)
        left, right = (self.columns.fixed(side, plan.columns) for side in (left, right))
        both = joins.union_all(self._space, [left, right])
        require_one_spelling(self.columns, both, {name: name for name in plan.columns})
        if plan.operator == "union":
            return joins.distinct(self._space, both)
        intersect = plan.operator == "intersect"
        return joins.difference(self._space, left, right, intersect, plan.distinct)

    def _recursion(self, plan: plans.Recursion) -> Frame:
        union = plan.union
        if free_names(plan, self._subqueries):
            raise self._refusal("a recursion that reads an outer query", "Move it to the top.")

        def step(frame: Frame) -> Frame:
            fed = frame.renaming(dict(zip(union.columns, plan.feedback.columns, strict=True)))
            tracer = replace(self, feedback={**self.feedback, plan.feedback: fed})
            return self.columns.fixed(tracer.run(union.right), union.columns)

        def check(derived: Frame) -> None:
            require_one_spelling(self.columns, derived, {name: name for name in union.columns})

        start = self.columns.fixed(self.run(union.left), union.columns)
        operators = plans.walk(union.right, self._subqueries)
        reads_aggregate = any(isinstance(one, plans.Aggregate) for one in operators)
        return recurse(self._space, start, step, union.distinct, check, reads_aggregate)


class _Operands:
    """Gives a column of its own to each operand of some calls that is no constant."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._names: dict[exp.Expr, str] = {}

    def named(self, operand: exp.Expr) -> exp.Expr:
        if not names_in(operand):
            return operand
        return column(self._names.setdefault(operand, self._space.name()))

    @property
    def values(self) -> dict[str, exp.Expr]:
        return {name: operand for operand, name in self._names.items()}


def _ends_in_left_join(plan: Plan) -> bool:
    """Whether a plan is a LEFT JOIN, perhaps with inner joins after it."""
    while isinstance(plan, plans.Join) and plan.kind == "inner":
        plan = plan.left
    return isinstance(plan, plans.Join) and plan.kind == "left"


def _without_unknown(condition: exp.Expr) -> exp.Expr:
    """A filter treats NULL as false, so `x IN (…)` need not find out which it is."""
    never_true = exp.cast(exp.null(), "BOOLEAN")
    if isinstance(condition, exp.Or) and never_true in conjuncts(condition.expression):
        return condition.left
    return condition
