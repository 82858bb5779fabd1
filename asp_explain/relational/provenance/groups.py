"""The calls of a GROUP BY: aggregates, picks of one row, and the group's own position."""

from dataclasses import replace

import numpy as np

from asp_explain.arrays import Nodes
from asp_explain.formulas.formula import TRUE
from asp_explain.relational.provenance.aggregates import Members, needed_fixed
from asp_explain.relational.provenance.columns import Columns
from asp_explain.relational.provenance.frames import Frame, Listing
from asp_explain.relational.provenance.picks import is_pick, picked_in_groups
from asp_explain.relational.provenance.places import Sorter
from asp_explain.relational.sql.bound_calls import POSITION, AggregateCall, Order, SortKey
from asp_explain.relational.sql.plan import column, names_in

Calls = dict[str, AggregateCall]


def with_calls(members: Members, calls: Calls, heads: Listing, gates: Nodes) -> Frame:
    """The groups under their gates, with a column for each call."""
    picks = {name: call for name, call in calls.items() if is_pick(call)}
    others = {name: call for name, call in calls.items() if name not in picks}
    if not picks:
        return members.summed_up(others, heads, gates)
    number, sorter = members.columns.space.name(), Sorter(members.columns, members.rows)
    picked = picked_in_groups(sorter, members.groups, gates, picks, number)
    totals = members.summed_up(others, heads, np.full(len(gates), TRUE))
    return totals.times(picked).where(f"{number} = {heads.number}")


def prepared(columns: Columns, frame: Frame, calls: Calls) -> tuple[Frame, Calls]:
    """The rows to be grouped, with each call's operands in the form that it needs."""
    ready = dict(calls)
    for name, call in calls.items():
        if call.function == POSITION:
            frame = _with_position(columns, frame, name, call.ties)
            ready[name] = replace(call, function="min", ties=())
        elif not is_pick(call):
            frame = columns.fixed(frame, needed_fixed(call))
    return frame, ready


def _with_position(columns: Columns, frame: Frame, name: str, keys: Order) -> Frame:
    """Each row's position as one number, however many keys it has. A group has the least."""
    names = names_in(*(key.value for key in keys))
    if keys == (SortKey(column(names[0])),) and names[0] in frame.symbolic:
        return columns.computing(frame, {name: column(names[0])})
    rank = f"dense_rank() OVER (ORDER BY {', '.join(key.sql() for key in keys)})"
    return columns.fixed(frame, names).computing({name: rank})
