"""Functions that pick one row of a group: `arg_max`, `first`, `lag` and their like.

A group becomes one case for each row that might be picked, in which the value is that row's own.
So the value may have any type, and whatever the query does with it is plain SQL.
"""

from dataclasses import dataclass, replace

import numpy as np
from sqlglot import exp

from asp_explain.arrays import Nodes
from asp_explain.formulas.formula import TRUE, Groups
from asp_explain.relational.provenance.aggregates import Members, needed_fixed
from asp_explain.relational.provenance.columns import Columns
from asp_explain.relational.provenance.frames import Frame, Listing, Workspace
from asp_explain.relational.provenance.places import Items, Sorter, reversed_order
from asp_explain.relational.provenance.symbolic import is_numeric
from asp_explain.relational.sql.bound_calls import AggregateCall, Order, SortKey
from asp_explain.relational.sql.plan import column
from asp_explain.tables.table import FLOATS

FEW_CASES = 2_000_000  # Past this many, a picked number is one symbolic value instead.
NO_ROW = -1

_BY_KEY = frozenset(["arg_min", "arg_max", "arg_min_null", "arg_max_null"])
_BY_PLACE = frozenset(["first", "last", "any_value", "first_value", "last_value", "nth_value"])


@dataclass(frozen=True)
class Pick:
    """The `place`-th row in some order, among those that pass the tests."""

    order: Order
    ties: Order
    tests: tuple[exp.Expr, ...]
    place: int = 1


def is_pick(call: AggregateCall) -> bool:
    picks_by_key = call.function in _BY_KEY and len(call.parameters) == 1
    return (picks_by_key or call.function in _BY_PLACE) and not call.distinct


def pick_of(call: AggregateCall, ignore_nulls: bool = False, place: int = 1) -> Pick:
    order, ties, tests = call.order, call.ties, [] if call.where is None else [call.where]
    if call.function in _BY_KEY:
        [key] = call.parameters
        order = (SortKey(key, descending="max" in call.function), *order)
        tests.append(is_not_null(key))
    if ignore_nulls or call.function in ("arg_min", "arg_max", "any_value"):
        tests.append(is_not_null(call.argument))
    if call.function in ("last", "last_value"):
        order, ties = reversed_order(order), reversed_order(ties)
    return Pick(order, ties, tuple(tests), place)


def is_not_null(value: exp.Expr) -> exp.Expr:
    return value.is_(exp.null()).not_()


@dataclass(frozen=True)
class Choice:
    """The items, each under the gate that it is picked, and for each group that none is."""

    picked: Items
    none: Nodes

    @classmethod
    def among(cls, sorter: Sorter, items: Items, pick: Pick) -> "Choice":
        builder = sorter.columns.space.builder
        passes = sorter.columns.holds(sorter.rows, pick.tests)[items.lines]
        items = items.under(builder.all_of(items.gates, passes))
        places = sorter.places(items, sorter.needed(items, pick.order, pick.ties))
        far_enough = builder.all_of(items.gates, places.at_least(pick.place - 1))
        picked = builder.all_of(far_enough, builder.negation(places.at_least(pick.place)))
        return cls(items.under(picked), builder.negation(builder.some_in(items.groups, far_enough)))

    def cases(self, space: Workspace, group: str, line: str) -> Frame:
        """A row for each case, with its `group`, and the picked row's `line` or NULL."""
        picked, everyone = self.picked, np.arange(len(self.none))
        columns = {
            group: np.append(picked.groups.of, everyone),
            line: np.append(picked.lines, np.full(len(everyone), NO_ROW)),
        }
        cases = space.arrays(np.append(picked.gates, self.none), **columns)
        return cases.computing({line: f"nullif({line}, {NO_ROW})"})


def aggregated(
    columns: Columns, rows: Listing, items: Items, calls: dict[str, AggregateCall], group: str
) -> Frame:
    """A row for each group of items, numbered in `group`, with calls over the rows' columns."""
    space = columns.space
    members = space.repeated(rows, items.lines, items.gates, **{group: items.groups.of})
    arguments = {name: call.argument for name, call in calls.items()}
    named = {name: replace(call, argument=column(name)) for name, call in calls.items()}
    fixed = [name for call in named.values() for name in needed_fixed(call)]
    listed = space.listing(columns.fixed(columns.computing(members, arguments), fixed))
    groups = Groups(space.values(listed, [group])[0], items.groups.count)
    heads = space.listing(Frame((f"range({groups.count})",), ()))
    totals = Members(columns, listed, groups).summed_up(named, heads, np.full(groups.count, TRUE))
    return totals.keeping([heads.number, *calls]).renaming({heads.number: group})


def picked_in_groups(
    sorter: Sorter, groups: Groups, present: Nodes, calls: dict[str, AggregateCall], number: str
) -> Frame:
    """The picks of a GROUP BY, for the groups that are `present`, numbered in `number`."""
    columns, rows, space = sorter.columns, sorter.rows, sorter.columns.space
    items = Items(groups, np.arange(len(rows)), rows.gates)
    by_pick: dict[Pick, dict[str, AggregateCall]] = {}
    for name, call in calls.items():
        by_pick.setdefault(pick_of(call), {})[name] = call
    frame = space.arrays(None, **{number: np.arange(groups.count)})
    cases, has_cases = np.ones(groups.count), False
    for pick, own in by_pick.items():
        choice, group = Choice.among(sorter, items, pick), space.name()
        more = cases * (choice.picked.groups.sizes + 1)
        types = dict(zip(own, space.types(rows.frame, list(own)), strict=True))
        are_many = has_cases and more.sum() > FEW_CASES
        if are_many and all(_can_be_added(sorter, *typed) for typed in types.items()):
            sums = {name: _sum_of(call) for name, call in own.items()}
            part = replace(aggregated(columns, rows, choice.picked, sums, group), symbolic=types)
        else:
            # A case says that its group is present, which keeps each row out of a second gate.
            failing = space.builder.negation(columns.holds(rows, pick.tests))
            others = space.builder.some_in(groups, space.builder.all_of(rows.gates, failing))
            there = np.where(present == TRUE, TRUE, others)
            choice = replace(choice, none=space.builder.all_of(there, choice.none))
            line, values = space.name(), {name: column(name) for name in own}
            part = columns.of_line(choice.cases(space, group, line), rows, line, values)
            cases, has_cases = more, True
        frame = frame.times(part).where(f"{group} = {number}")
    return frame.keeping([number, *calls])


def _can_be_added(sorter: Sorter, name: str, sql_type: str) -> bool:
    """Whether a sum over one row gives the value in this column. That of −0 is 0."""
    if sql_type in FLOATS:
        columns = sorter.columns
        return not columns.algebra.number(columns.evaluated(sorter.rows, column(name))).sign_bit
    return is_numeric(sql_type) and sql_type != "BOOLEAN"


def _sum_of(call: AggregateCall) -> AggregateCall:
    return AggregateCall("sum", call.argument, False, call.place)
