"""Aggregates that have no formula, such as `string_agg` and `mode`: DuckDB runs them on subsets.

A group becomes one case for each subset of its rows, so the value may have any type. That takes
small groups, unless all that is asked is whether a list has the value that the query returns.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from sqlglot import exp

from asp_explain.arrays import Ints, Nodes
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import AND, TRUE, Groups
from asp_explain.formulas.ragged import gather, owners_of, starts_of
from asp_explain.relational.provenance.columns import Columns
from asp_explain.relational.provenance.frames import Frame, Listing
from asp_explain.relational.provenance.places import TIES_NOTE
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.bound_calls import AggregateCall
from asp_explain.relational.sql.positions import BY_UNKNOWN_ARRIVAL, SKETCHES

GROUP_LIMIT = 10  # Rows that may be absent from one group.
_ENTRY_LIMIT = 2_000_000  # Subsets times their groups' rows.


@dataclass(frozen=True)
class _Subsets:
    """Case c is of the group `groups[c]`, and holds at `gates[c]`. It has its `lines`."""

    groups: Ints
    gates: Nodes
    cases: Ints
    lines: Ints


def cases_of(
    columns: Columns, rows: Listing, groups: Groups, calls: Mapping[str, AggregateCall], group: str
) -> Frame:
    """A row for each case of each group, which is numbered in `group`, with the calls' values."""
    space, [(name, first), *_] = columns.space, calls.items()
    for call in calls.values():
        if call.function in BY_UNKNOWN_ARRIVAL and groups.sizes.max(initial=0) > 1:
            raise UnsupportedError(
                f"`{call.function}` meets its rows in an order that cannot be traced. "
                "Use `list`, as in to_json(list(x)).",
                call.place,
            )
        if call.function in SKETCHES and call.ties and not call.order:
            columns.note(TIES_NOTE)
    if len(calls) == 1 and is_list(first) and _is_only_compared(columns, name):
        subsets = _whole_or_not(columns, rows, groups, first)
    else:
        subsets = _every_subset(columns, rows, groups, first)
    case = space.name()
    members = space.repeated(
        rows, subsets.lines, np.full(len(subsets.lines), TRUE), **{case: subsets.cases}
    )
    items = [f"{_sql(call)} AS {name}" for name, call in calls.items()]
    values = f"({members.select([case, *items])} GROUP BY {case})"
    of_nothing = f"({members.where('false').select(items)})"
    cases = space.arrays(
        subsets.gates, **{group: subsets.groups, case: np.arange(len(subsets.gates))}
    )
    filled = f"SELECT * FROM ({cases.select()}) JOIN {values} USING ({case})"
    empty = f"SELECT * FROM ({cases.select()}) ANTI JOIN {values} USING ({case}), {of_nothing}"
    table = space.store(f"{filled} UNION ALL BY NAME {empty}")
    return Frame((table,), (group, *calls), cases.gates)


def _sql(call: AggregateCall) -> str:
    """With DISTINCT, DuckDB sorts only by the argument, and wants to see that very column."""
    if call.distinct:
        call = replace(call, order=tuple(key.on(call.argument) for key in call.order))
    return call.sql()


def _every_subset(columns: Columns, rows: Listing, groups: Groups, call: AggregateCall) -> _Subsets:
    builder, order = columns.space.builder, np.argsort(groups.of, kind="stable")
    is_optional = rows.gates[order] != TRUE
    optional = np.bincount(groups.of[order], is_optional, groups.count).astype(np.int64)
    if optional.max(initial=0) > GROUP_LIMIT or (2**optional * groups.sizes).sum() > _ENTRY_LIMIT:
        raise UnsupportedError(
            f"`{call.function}` is traced for groups of up to {GROUP_LIMIT} rows, and not too many "
            "of them. Use sum, count, avg, min, max, a quantile or a variance.",
            call.place,
        )
    # The binary digits of a case's number within its group say which optional rows it has.
    bits = np.cumsum(is_optional) - is_optional - starts_of(optional)[groups.of[order]]
    first_cases = starts_of(2**optional)
    owners = owners_of(first_cases)
    starts, members = gather(starts_of(groups.sizes), owners)
    cases, lines = owners_of(starts), order[members]
    within_group = cases - first_cases[owners[cases]]
    has_bit = (within_group >> bits[members]) % 2 == 1
    present = has_bit | ~is_optional[members]
    literals = np.where(present, rows.gates[lines], builder.negation(rows.gates)[lines])
    gates = builder.grouped(AND, Groups(cases, len(owners)), literals)
    return _Subsets(owners, gates, cases[present], lines[present])


def _whole_or_not(columns: Columns, rows: Listing, groups: Groups, call: AggregateCall) -> _Subsets:
    """Two cases for each group. A list that lacks an item is shorter; NULL stands for all such."""
    space, builder = columns.space, columns.space.builder
    tests = [] if call.where is None else [call.where]
    if call.function == "string_agg":
        tests.append(call.argument.is_(exp.null()).not_())
    [lines] = np.nonzero(columns.holds(rows, tests) == TRUE)
    owners, gates = groups.of[lines], rows.gates[lines]
    if call.distinct:
        ranks = f"dense_rank() OVER (ORDER BY {call.argument.name})"
        [values] = space.fetch(f"SELECT {ranks} FROM {rows.table} ORDER BY rowid")
        items, which = np.unique(np.c_[owners, values[lines]], axis=0, return_inverse=True)
        owners, gates = items[:, 0], builder.some_in(Groups(which.ravel(), len(items)), gates)
    whole = builder.grouped(AND, Groups(owners, groups.count), gates)
    gates = np.append(whole, builder.negation(whole))
    return _Subsets(np.tile(np.arange(groups.count), 2), gates, groups.of[lines], lines)


def is_list(call: AggregateCall) -> bool:
    """Whether each item makes the value longer. With an empty separator, one may not."""
    has_separator = all(one.is_string and one.name for one in call.parameters)
    return call.function == "list" or (call.function == "string_agg" and has_separator)


def _is_only_compared(columns: Columns, name: str) -> bool:
    """Whether a call goes straight to the explained column, beside all the keys of its group."""
    shown, plan = columns.space.explained, columns.query.relation.plan
    keys = set(columns.space.answers.columns if columns.space.answers else ())
    while shown is not None and isinstance(plan, plans.Project | plans.Filter):
        if isinstance(plan, plans.Filter):
            readers = [plan.condition]
        else:
            copies = {
                new: old.name for new, old in plan.outputs.items() if isinstance(old, exp.Column)
            }
            readers = [plan.outputs[key] for key in keys if key in plan.outputs]
            shown, keys = copies.get(shown), {copies[key] for key in keys if key in copies}
        if shown in plans.names_in(*readers) or columns.query.found.subqueries:
            return False
        plan = plan.input
    return shown == name and isinstance(plan, plans.Aggregate) and keys >= set(plan.keys)
