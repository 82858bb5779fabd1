"""The calls of a GROUP BY: aggregates, picks of one row, and the group's own position."""

from dataclasses import replace

import numpy as np

from asp_explain.arrays import Nodes
from asp_explain.formulas.formula import TRUE
from asp_explain.relational.provenance.aggregates import Members
from asp_explain.relational.provenance.columns import Columns
from asp_explain.relational.provenance.frames import Frame, Listing
from asp_explain.relational.provenance.picks import is_pick, picked_in_groups
from asp_explain.relational.provenance.places import Sorter
from asp_explain.relational.sql.plan import POSITION, AggregateCall, SortKey, column, names_in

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


def with_positions_ranked(columns: Columns, frame: Frame, calls: Calls) -> tuple[Frame, Calls]:
    """A group's position as the least of one number, however many keys its rows' positions have."""
    for name, call in calls.items():
        if call.function != POSITION:
            continue
        keys = names_in(*(key.value for key in call.ties))
        if call.ties == (SortKey(column(keys[0])),) and keys[0] in frame.symbolic:
            frame = columns.computing(frame, {name: column(keys[0])})
        else:
            order = ", ".join(key.sql() for key in call.ties)
            rank = f"dense_rank() OVER (ORDER BY {order})"
            frame = columns.fixed(frame, keys).computing({name: rank})
        calls = {**calls, name: replace(call, function="min", ties=())}
    return frame, calls
