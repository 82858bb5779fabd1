"""Which rows of two tables a query joins."""

from dataclasses import dataclass, replace

import numpy as np
from sqlglot import exp

from asp_explain.arrays import Bools, Nodes, Rows
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.acyclic import untangle
from asp_explain.formulas.dnf import Extent, flatten
from asp_explain.formulas.formula import AND, OR, Formula
from asp_explain.formulas.ragged import owners_of
from asp_explain.formulas.walker import Walker
from asp_explain.relational.catalog import Catalog, Stored
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.provenance.frames import Workspace
from asp_explain.relational.queries import Query, SqlQuery
from asp_explain.relational.segment_sums import count_scans, is_row_by_row, traced_part
from asp_explain.relational.sql import plan as plans
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class JoinedRows:
    """The distinct pairs of players that a query's joins and filters bring together."""

    rows: Rows
    partners: Rows
    shown: Rows  # The same `rows`, and those that an outer join keeps without a partner.
    drops_the_rest: bool  # Whether the query's form proves that no other row counts.


def joined_rows(
    catalog: Catalog, query: Query, one: Stored, other: Stored, budget: Budget
) -> JoinedRows:
    """Every id of `one` must be below every id of `other`."""
    names = {one.table.name, other.table.name}
    exogenous = Exogenous.all_but(query.tables, *names)
    copies = {stored.table.name: stored for stored in (one, other)}
    with catalog.scratch() as scratch:
        space = Workspace(catalog, scratch, exogenous, budget)
        plan = plans.Project(_joining_plan(query, names), {})
        assert isinstance(query, SqlQuery)
        whole, subqueries = query.bound.relation.plan, query.bound.found.subqueries
        joining = _without_tests_of_peers(plan, subqueries, one.table.name, other.table.name)
        roots = space.listing(traced_part(query, joining, [], space, copies)).gates
    formula, roots = untangle(space.builder.build(), roots)
    formula, holds = _relaxed(formula, roots, other.offset)
    listable = Extent.of(formula).listable(roots)
    witnesses = flatten(formula, roots[listable])
    ids, owners = witnesses.rows, owners_of(witnesses.starts)
    is_own = ids < other.offset
    # A witness's lowest and highest partner are enough to show that a row has several.
    count = len(witnesses.starts) - 1
    lowest, highest = np.full(count, np.iinfo(np.int64).max), np.full(count, -1)
    np.minimum.at(lowest, owners[~is_own], ids[~is_own])
    np.maximum.at(highest, owners[~is_own], ids[~is_own])
    matched = is_own & (highest[owners] >= 0)
    partners, width = np.stack([lowest, highest])[:, owners[matched]], other.size
    keys = ids[matched] * width + partners - other.offset
    rows, partner_rows = np.divmod(np.unique(keys), width)
    passes = is_own & holds[listable][owners_of(witnesses.spans)[owners]]
    is_read_once = count_scans(whole, subqueries, one.table.name) == 1
    is_joined = count_scans(plan, {}, other.table.name) == count_scans(
        plan, subqueries, other.table.name
    )
    is_plain_join = is_read_once and is_joined  # Else a row may pass with its partner unseen.
    return JoinedRows(
        rows,
        partner_rows,
        np.union1d(rows, ids[passes]) if is_plain_join else rows,
        is_plain_join and bool(listable.all()) and is_row_by_row(plan, subqueries, one.table.name),
    )


def _relaxed(formula: Formula, roots: Nodes, first_fixed: int) -> tuple[Formula, Bools]:
    """A monotone formula in which each root holds if it can, and whether it does on all rows.

    Rows from `first_fixed` on are always present. A negation or a comparison that reads no other
    row keeps its value, and any other is taken to hold.
    """
    if formula.is_monotone:
        return formula, np.ones(len(roots), dtype=bool)
    holds = Walker(formula, present=formula.leaves).values != 0
    starts, readers, _ = formula.fans()
    varying = formula.leaves[formula.rows[formula.leaves] < first_fixed]
    may_hold = holds.copy()
    may_hold[replace(formula, starts=starts, inputs=readers).below(varying)] = True
    is_test = formula.kinds > OR
    kept = np.flatnonzero(~is_test[owners_of(formula.starts)])
    relaxed = Formula(
        np.where(is_test, np.where(may_hold, AND, OR), formula.kinds).astype(formula.kinds.dtype),
        np.searchsorted(kept, formula.starts),
        formula.inputs[kept],
        formula.weights[kept],
        formula.rows,
    )
    return relaxed, holds[roots]


def _without_tests_of_peers(
    plan: plans.Plan, subqueries: plans.Subqueries, one: str, other: str
) -> plans.Plan:
    """Without the filters that hold a row against others, which are not therefore its partners.

    Such are a rank within the table `one`, and `x > (SELECT avg(x) FROM one)`. A total of the
    `other` table that differs from row to row stays, as it may pick the partner.
    """

    def reads_peers(inner: plans.Plan) -> bool:
        if not count_scans(inner, subqueries, other):
            return count_scans(inner, subqueries, one) > 0
        parts = plans.walk(inner, subqueries)
        is_total = any(isinstance(part, plans.Aggregate) and part.calls for part in parts)
        return is_total and not plans.free_names(inner, subqueries)

    by_peers = {name for name, subquery in subqueries.items() if reads_peers(subquery.plan)}
    for part in reversed(list(plans.walk(plan, {}))):
        if isinstance(part, plans.Window) and count_scans(part, subqueries, one):
            by_peers.update(part.calls)
        for name, value in plans.definitions(part).items():
            if by_peers.intersection(plans.names_in(value)):
                by_peers.add(name)

    def without(part: plans.Plan) -> plans.Plan:
        match part:
            case plans.Filter() if count_scans(part.input, {}, one):
                tests = plans.conjuncts(part.condition)
                kept = [test for test in tests if by_peers.isdisjoint(plans.names_in(test))]
                return plans.Filter(without(part.input), exp.and_(exp.true(), *kept))
            case plans.Project() | plans.Window():
                return replace(part, input=without(part.input))
            case plans.Join():
                return replace(part, left=without(part.left), right=without(part.right))
        return part

    return without(plan)


def _joining_plan(query: Query, names: set[str]) -> plans.Plan:
    """What goes into the lowest aggregation or window over both tables; else the whole plan."""
    if not isinstance(query, SqlQuery):
        raise UnsupportedError("segments by another table's column need a query in SQL.", "by")
    subqueries, found = query.bound.found.subqueries, query.bound.relation.plan
    for plan in plans.walk(found, subqueries):
        if not isinstance(plan, plans.Aggregate | plans.Window):
            continue
        if not plans.free_names(plan, subqueries):
            scans = (one for one in plans.walk(plan, subqueries) if isinstance(one, plans.Scan))
            if names <= {scan.table.name for scan in scans}:
                found = plan.input
    return found
