"""What a query aggregates: a term for each joined row, with its group, value and lineage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NoReturn, Self

import numpy as np
from sqlglot import exp

from asp_explain.arrays import Bools, Ints, Nodes, Numbers
from asp_explain.errors import UnsupportedError, notify
from asp_explain.formulas.acyclic import untangle
from asp_explain.formulas.formula import TRUE, Formula
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.provenance.frames import Listing, Workspace
from asp_explain.relational.provenance.infinities import Extended
from asp_explain.relational.provenance.selects import trace_select
from asp_explain.relational.queries import Output, Query, SqlQuery
from asp_explain.relational.selection import Key
from asp_explain.relational.sql import plan as plans
from asp_explain.runtime.budget import Budget

_FORM = "SELECT g, sum(x) FROM … WHERE … GROUP BY g"


@dataclass(frozen=True)
class Scale:
    """How an aggregate's values become numbers that are either added or maximised, and back."""

    function: str
    ranked: Sequence[Any] = ()  # For MIN and MAX: the values, with the winner last.
    digits: int | None = None  # For a sum of decimals: the number of them.

    @property
    def adds(self) -> bool:
        return self.function in ("sum", "count")

    def values(self, low: Any, high: Any) -> tuple[Any, Any]:
        if self.function == "min":
            return self.ranked[high], self.ranked[low]
        if self.function == "max":
            return self.ranked[low], self.ranked[high]
        if self.digits is None:
            return low, high
        return Decimal(f"{low}e-{self.digits}"), Decimal(f"{high}e-{self.digits}")


@dataclass(frozen=True)
class RangeTerms:
    """Term t counts for `group[t]` in the repairs in which `nodes[t]` holds."""

    outputs: Sequence[Output]  # The keys, and last the aggregate.
    keys: list[Key]  # By group.
    scale: Scale
    formula: Formula
    nodes: Nodes
    group: Ints
    number: Numbers
    valued: Bools  # False where the value is NULL: the term then only makes its group present.

    @classmethod
    def trace(cls, query: Query, catalog: Catalog, exogenous: Exogenous, budget: Budget) -> Self:
        if not isinstance(query, SqlQuery):
            _refuse("rules have no aggregates", query)
        outputs, rows_plan, function = _without_the_aggregate(query)
        bound = replace(query.bound, relation=replace(query.bound.relation, plan=rows_plan))
        *keys, value = columns = [output.column for output in outputs]
        with catalog.scratch() as scratch:
            space = Workspace(catalog, scratch, exogenous, budget)
            rows = space.listing(trace_select(bound, space, Extended(space.builder), columns, None))
            groups, heads = space.group(rows, keys)
            listing = f"SELECT {', '.join([*keys, '0'])} FROM {heads.table}"
            names = [row[:-1] for row in catalog.run(listing, budget).fetchall()]
            scale, number, valued = _numbers(space, rows, value, function, query)
        formula, nodes = untangle(space.builder.build(), rows.gates)
        terms = cls(outputs, names, scale, formula, nodes, groups.of, number, valued)
        return terms if keys else terms._always_present()

    def _always_present(self) -> Self:
        """Without GROUP BY, there is a row even of no rows, in which only COUNT has a value."""
        return replace(
            self,
            nodes=np.append(self.nodes, TRUE),
            group=np.append(self.group, 0),
            number=np.append(self.number, np.zeros(1, dtype=self.number.dtype)),
            valued=np.append(self.valued, self.scale.function == "count"),
        )


def _without_the_aggregate(query: SqlQuery) -> tuple[list[Output], plans.Plan, str]:
    """The outputs that matter, a plan that gives them before any grouping, and the function."""
    aggregates = [output for output in query.outputs if output.aggregated]
    if not aggregates:
        _refuse("this query returns no aggregate", query)
    outputs = [*(output for output in query.outputs if not output.aggregated), aggregates[0]]
    plan, names = query.bound.relation.plan, [output.column for output in outputs]
    while isinstance(plan, plans.Project):
        shown = [plan.outputs[name].unnest() for name in names]
        if not all(isinstance(one, exp.Column) for one in shown):
            _refuse("this query computes with its aggregate or its keys after grouping", query)
        plan, names = plan.input, [one.name for one in shown]
        if isinstance(plan, plans.Filter) and plan.condition == exp.true():
            plan = plan.input
    if not isinstance(plan, plans.Aggregate) or names[-1] not in plan.calls:
        _refuse("this query filters or combines its groups, as with HAVING or UNION", query)
    if set(names[:-1]) != set(plan.keys):
        _refuse("this query does not return all that it groups by", query)
    call = plan.calls[names[-1]]
    counts_once = call.distinct and call.function in ("sum", "count")
    if counts_once or call.function not in ("sum", "count", "min", "max"):
        _refuse(f"`{aggregates[0].name}` is none of them", query)
    if len(aggregates) > 1:
        notify(f"the ranges are those of the first aggregate, `{aggregates[0].name}`.")
    values = [*(plan.keys[name] for name in names[:-1]), call.argument]
    projected = {output.column: value for output, value in zip(outputs, values, strict=True)}
    return outputs, plans.Project(plan.input, projected), call.function


def _numbers(
    space: Workspace, rows: Listing, value: str, function: str, query: Query
) -> tuple[Scale, Numbers, Bools]:
    valued = np.asarray(space.values(rows, [f"{value} IS NOT NULL"])[0], dtype=bool)
    if function == "count":
        return Scale(function), valued.astype(np.int64), np.ones_like(valued)
    if function != "sum":
        order = f"{value} {'DESC' if function == 'min' else 'ASC'} NULLS LAST"
        distinct = f"SELECT DISTINCT {value} FROM {rows.table} ORDER BY {order}"
        ranked = [one for (one,) in space.catalog.run(distinct, space.budget).fetchall()]
        rank = f"dense_rank() OVER (ORDER BY {order}) - 1"
        [ranks] = space.fetch(f"SELECT {rank} FROM {rows.table} ORDER BY rowid")
        return Scale(function, ranked), np.asarray(ranks, dtype=np.int64), valued
    kind = space.catalog.describe(rows.table)[value]
    if kind in ("FLOAT", "DOUBLE"):
        [floats] = space.values(rows, [f"coalesce({value}, 0)::DOUBLE"])
        return Scale(function), np.asarray(floats), valued
    if kind != "BOOLEAN" and not kind_of(kind).endswith("number"):
        _refuse(f"this sum is over {kind}, and not over numbers", query)
    digits = int(kind.rstrip(")").split(",")[1]) if kind.startswith("DECIMAL") else None
    whole = f"replace({value}::VARCHAR, '.', '')" if digits else value
    return Scale(function, digits=digits), _integers(space, rows, f"{whole}::HUGEINT"), valued


def _integers(space: Workspace, rows: Listing, value: str) -> Numbers:
    """In 64 bits if every sum of them fits, and else as Python's integers."""
    value = f"coalesce({value}, 0)"
    [[fits]] = space.fetch(
        f"SELECT coalesce(sum(abs({value}::DOUBLE)), 0) < 4e18 FROM {rows.table}"
    )
    if fits:
        return np.asarray(space.values(rows, [f"{value}::BIGINT"])[0])
    found = space.catalog.run(f"SELECT {value} FROM {rows.table}", space.budget).fetchall()
    return np.array([one for (one,) in found], dtype=object)


def _refuse(obstacle: str, query: Query) -> NoReturn:
    raise UnsupportedError(
        f"ranges are found for SUM, COUNT, MIN and MAX, and {obstacle}. "
        f"Write it as `{_FORM}`, or leave out ranges.",
        query.text.name,
    )
