"""SUM, COUNT, AVG, MIN and MAX over conditional rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Array, Nodes, Numbers
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import DIVIDE, FALSE, SUM, TRUE, Groups
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.provenance.algebra import Number
from asp_explain.relational.provenance.columns import Columns
from asp_explain.relational.provenance.frames import Frame, Listing
from asp_explain.relational.provenance.symbolic import is_numeric, require_finite
from asp_explain.relational.sql.plan import AggregateCall

_FUNCTIONS = ("sum", "count", "avg", "min", "max")


def require_known(call: AggregateCall) -> AggregateCall:
    if call.function not in _FUNCTIONS:
        message = f"`{call.function}` cannot be explained. Use {', '.join(_FUNCTIONS)}."
        raise UnsupportedError(message, call.place)
    return call


@dataclass(frozen=True)
class Members:
    """The rows that go into an aggregation, each in its group. A call's argument has its name."""

    columns: Columns
    rows: Listing
    groups: Groups

    def summed_up(self, calls: Mapping[str, AggregateCall], heads: Listing, gates: Nodes) -> Frame:
        """The groups, with each call. A MIN or MAX of text or dates is taken over their ranks."""
        space, algebra = self.columns.space, self.columns.algebra
        packed, results = {}, {}
        for (name, call), kind in zip(
            calls.items(), space.types(self.rows.frame, list(calls)), strict=False
        ):
            [results[name]] = space.catalog.describe(
                f"(SELECT {call.function}(NULL::{kind}))"
            ).values()
            number = self._aggregate(name, call, kind)
            packed[name] = algebra.pack(
                algebra.truth(number) if results[name] == "BOOLEAN" else number
            )
        ranked = {name: "BIGINT" for name, kind in results.items() if not is_numeric(kind)}
        grouped = space.gated(heads, gates, **packed)
        grouped = replace(grouped, symbolic={**grouped.symbolic, **results, **ranked})
        for name in ranked:
            ranks = f"SELECT DISTINCT {name} AS value, {_rank(name)} AS rank FROM {self.rows.table}"
            value = f"(SELECT value FROM ({ranks}) WHERE rank = {name})"
            grouped = self.columns.fixed(grouped, [name]).computing({name: value})
        return grouped

    def _aggregate(self, name: str, call: AggregateCall, sql_type: str) -> Number:
        space, algebra = self.columns.space, self.columns.algebra
        if name in self.rows.frame.symbolic:
            [packed] = space.values(self.rows, [f"coalesce({name}, 0)"])
            return self._of_symbolic(call, algebra.number(algebra.unpack(packed, sql_type)))
        values = self._values(name, call, sql_type)
        known = ~np.ma.getmaskarray(values)
        groups, gates, values = (
            self.groups[known],
            self.rows.gates[known],
            np.asarray(values)[known],
        )
        if call.function in ("min", "max"):
            return algebra.ladder(groups, gates, values, call.function == "max")
        if call.distinct:
            lines = np.column_stack([groups.of, values])
            pairs, which = np.unique(lines, axis=0, return_inverse=True)
            gates = space.builder.some_in(Groups(which.ravel(), len(pairs)), gates)
            groups, values = Groups(pairs[:, 0].astype(np.int64), groups.count), pairs[:, 1]
        return self._total(call, groups, gates, gates, values)

    def _values(self, name: str, call: AggregateCall, sql_type: str) -> Array:
        if call.function in ("sum", "avg") and not is_numeric(sql_type):
            what = f"{call.function} of {sql_type} cannot be explained."
            raise UnsupportedError(f"{what} Convert it, as with epoch().", call.place)
        value, order = f"{name}::DOUBLE", ""
        if call.function == "count" and not call.distinct:
            value = "1"
        elif call.function == "count" or not is_numeric(sql_type):
            value, order = _rank(name), "ORDER BY rowid"
        select = f"SELECT CASE WHEN {name} IS NOT NULL THEN {value} END FROM {self.rows.table}"
        values = require_finite(self.columns.space.fetch(f"{select} {order}")[0].astype(float))
        largest = np.abs(np.ma.filled(values, 0)).max(initial=0)
        if kind_of(sql_type) == "whole number" and largest >= 2**53:
            message = "this aggregates whole numbers past 2^53, which floats round. Rescale them."
            raise UnsupportedError(message, call.place)
        return values

    def _total(
        self,
        call: AggregateCall,
        groups: Groups,
        gates: Nodes,
        terms: Array,
        weights: Numbers | float,
    ) -> Number:
        builder = self.columns.space.builder
        if call.function == "count":
            return Number(np.full(groups.count, TRUE), builder.grouped(SUM, groups, gates))
        total = builder.grouped(SUM, groups, terms, weights)
        if call.function == "avg":
            count = builder.grouped(SUM, groups, gates)
            total = builder.add(DIVIDE, np.column_stack([total, count]))
        return Number(builder.some_in(groups, gates), total)

    def _of_symbolic(self, call: AggregateCall, number: Number) -> Number:
        algebra = self.columns.algebra
        there = algebra.not_null(number) if call.function == "count" else number.known
        gates = algebra.builder.all_of(self.rows.gates, there)
        if call.function in ("min", "max"):
            return self._knockout(Number(gates, number.value), call.function == "max")
        return self._total(call, self.groups, gates, algebra.guarded(gates, number.value), 1.0)

    def _knockout(self, entrants: Number, largest: bool) -> Number:
        """A tournament in each group, which one more entrant, a NULL, keeps from being empty."""
        count = self.groups.count
        table = np.column_stack([self.groups.of, entrants.known, entrants.value])
        nulls = np.column_stack([np.arange(count), np.full((count, 2), FALSE)])
        table = np.concatenate([table, nulls])
        table = table[np.argsort(table[:, 0], kind="stable")]
        while len(table) > count:
            places = np.arange(len(table)) - np.searchsorted(table[:, 0], table[:, 0])
            second = np.flatnonzero(places % 2)
            one, other = (Number(table[side, 1], table[side, 2]) for side in (second - 1, second))
            winner = self.columns.algebra.extreme(one, other, largest)
            table[second - 1, 1], table[second - 1, 2] = winner.known, winner.value
            table = np.delete(table, second, axis=0)
        return Number(table[:, 1], table[:, 2])


def _rank(name: str) -> str:
    return f"dense_rank() OVER (ORDER BY {name})"
