"""SUM, COUNT, AVG, MIN and MAX over conditional rows."""

from dataclasses import dataclass

import numpy as np

from asp_explain.circuits.lineage.formula import DIVIDE, FALSE, SUM, TRUE, Groups
from asp_explain.db.datalog.values import kind_of
from asp_explain.db.sql.plan import Call
from asp_explain.db.tracing.algebra import Number
from asp_explain.db.tracing.frames import Listing, Workspace
from asp_explain.db.tracing.infinities import Extended
from asp_explain.db.tracing.symbolic import is_numeric, require_finite
from asp_explain.errors import UnsupportedError
from asp_explain.scores import Array

FUNCTIONS = ("sum", "count", "avg", "min", "max")


def rank_of(name: str) -> str:
    return f"dense_rank() OVER (ORDER BY {name})"


@dataclass(frozen=True)
class Members:
    """The rows that go into an aggregation, each in its group."""

    space: Workspace
    algebra: Extended
    rows: Listing
    groups: Groups

    def aggregate(self, name: str, call: Call, sql_type: str) -> Number:
        """The call on the column `name`. The MIN or MAX of what is no number is its rank."""
        if name in self.rows.frame.symbolic:
            [packed] = self.space.values(self.rows, [f"coalesce({name}, 0)"])
            return self._of_symbolic(
                call, self.algebra.number(self.algebra.unpack(packed, sql_type))
            )
        values = self._values(name, call, sql_type)
        known = ~np.ma.getmaskarray(values)
        groups, gates, values = (
            self.groups[known],
            self.rows.gates[known],
            np.asarray(values)[known],
        )
        if call.function in ("min", "max"):
            return self.algebra.ladder(groups, gates, values, call.function == "max")
        if call.distinct:
            pairs, which = np.unique(
                np.column_stack([groups.of, values]), axis=0, return_inverse=True
            )
            gates = self.space.builder.some_in(Groups(which.ravel(), len(pairs)), gates)
            groups, values = Groups(pairs[:, 0].astype(np.int64), groups.count), pairs[:, 1]
        return self._total(call, groups, gates, gates, values)

    def _values(self, name: str, call: Call, sql_type: str) -> Array:
        value = f"{name}::DOUBLE"
        if call.function == "count" and not call.distinct:
            value = "1"
        elif call.function == "count" or not is_numeric(sql_type):
            if call.function in ("sum", "avg"):
                what = f"{call.function} of {sql_type} cannot be explained."
                raise UnsupportedError(f"{what} Convert it, as with epoch().", call.place)
            value = rank_of(name)
        select = f"SELECT CASE WHEN {name} IS NOT NULL THEN {value} END FROM {self.rows.table}"
        [values] = self.space.fetch(select + (" ORDER BY rowid" if "OVER" in value else ""))
        values = require_finite(values.astype(float))
        if (
            kind_of(sql_type) == "whole number"
            and np.abs(np.ma.filled(values, 0)).max(initial=0) >= 2**53
        ):
            message = "this aggregates whole numbers past 2^53, which floats round. Rescale them."
            raise UnsupportedError(message, call.place)
        return values

    def _total(
        self, call: Call, groups: Groups, gates: Array, terms: Array, weights: Array | float
    ) -> Number:
        builder = self.space.builder
        if call.function == "count":
            return Number(np.full(groups.count, TRUE), builder.grouped(SUM, groups, gates))
        total = builder.grouped(SUM, groups, terms, weights)
        if call.function == "avg":
            total = builder.add(
                DIVIDE, np.column_stack([total, builder.grouped(SUM, groups, gates)])
            )
        return Number(builder.some_in(groups, gates), total)

    def _of_symbolic(self, call: Call, number: Number) -> Number:
        gates = self.space.builder.all_of(self.rows.gates, number.known)
        if call.function not in ("min", "max"):
            return self._total(
                call, self.groups, gates, self.algebra.guarded(gates, number.value), 1.0
            )
        # A knockout tournament in each group, which an absent entrant keeps from being empty.
        owners = np.append(self.groups.of, np.arange(self.groups.count))
        order, absent = np.argsort(owners, kind="stable"), np.full(self.groups.count, FALSE)
        known, value, owners = (
            np.append(gates, absent)[order],
            np.append(number.value, absent)[order],
            owners[order],
        )
        while len(owners) > self.groups.count:
            second = np.flatnonzero((np.arange(len(owners)) - np.searchsorted(owners, owners)) % 2)
            one, other = (Number(known[side], value[side]) for side in (second - 1, second))
            winner = self.algebra.extreme(one, other, largest=call.function == "max")
            known[second - 1], value[second - 1] = winner.known, winner.value
            known, value, owners = (np.delete(part, second) for part in (known, value, owners))
        return Number(known, value)
