"""What a query aggregates: a term for each joined row, with its group, value and lineage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Bools, Ints, Nodes, Numbers
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.acyclic import untangle
from asp_explain.formulas.formula import Formula
from asp_explain.questions.consistent_answers.agreement import require_agreement
from asp_explain.questions.ranges.rows import GROUPING_SET, aggregated_rows, refuse
from asp_explain.relational.answers import AnswerShape
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.provenance.frames import Listing, Workspace
from asp_explain.relational.provenance.selects import trace_select
from asp_explain.relational.queries import SqlQuery
from asp_explain.relational.selection import Key
from asp_explain.runtime.budget import Budget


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

    keys: list[Key]  # By group.
    scale: Scale
    formula: Formula
    nodes: Nodes
    group: Ints
    number: Numbers
    valued: Bools  # False where the value is NULL: the term then only makes its group present.

    @classmethod
    def trace(
        cls,
        query: SqlQuery,
        shape: AnswerShape,
        catalog: Catalog,
        exogenous: Exogenous,
        budget: Budget,
    ) -> Self:
        """Raises `UnsupportedError` unless the query's groups are plain aggregates of rows."""
        *keys, value = columns = [output.column for output in shape.shown]
        plan, function = aggregated_rows(query.bound.relation.plan, columns)
        bound = replace(query.bound, relation=replace(query.bound.relation, plan=plan))
        with catalog.scratch() as scratch:
            space = Workspace(catalog, scratch, exogenous, budget)
            rows = space.listing(trace_select(bound, space, [GROUPING_SET, *columns], None))
            groups, heads = space.group(rows, [GROUPING_SET, *keys])
            listing = f"SELECT {', '.join([GROUPING_SET, *keys])} FROM {heads.table}"
            names = [row[1:] for row in catalog.run(listing, budget).fetchall()]
            if len(set(names)) < len(names):
                refuse("a subtotal may have the same key as a group")
            scale, number, valued = _numbers(space, rows, value, function)
            if number.dtype == float:
                _require_no_nan(number, groups.of)
            formula, nodes = untangle(space.builder.build(), rows.gates)
            require_agreement(query, shape, rows, space, exogenous, function)
        return cls(names, scale, formula, nodes, groups.of, number, valued)


def _require_no_nan(number: Numbers, group: Ints) -> None:
    """Where a sum may be NaN, the least sum is not that of the least parts."""
    cancelling = np.intersect1d(group[number == np.inf], group[number == -np.inf])
    if len(cancelling) or np.isnan(number).any():
        raise UnsupportedError("this sum may be NaN. Add only the values that are `isfinite`.")


def _numbers(
    space: Workspace, rows: Listing, value: str, function: str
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
        refuse(f"this sum is over {kind}, and not over numbers")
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
