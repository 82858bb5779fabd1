"""Aggregates over conditional rows: totals, extremes, variances and quantiles."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from sqlglot import exp

from asp_explain.arrays import WHOLE_FLOATS, Floats, Ints, Nodes
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import DIVIDE, SUM, TRUE, Groups
from asp_explain.formulas.rationals import as_fractions, without_noise
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.provenance.algebra import Number, has_negative_zero, without_sign_bit
from asp_explain.relational.provenance.columns import Columns
from asp_explain.relational.provenance.frames import Frame, Listing
from asp_explain.relational.provenance.infinities import PACKED_NULL, Extended
from asp_explain.relational.provenance.precision import (
    ExactColumn,
    decimal_scale,
    require_all_digits,
)
from asp_explain.relational.provenance.statistics import FINEST_FRACTION, Moments, Observations
from asp_explain.relational.provenance.subsets import cases_of, is_list
from asp_explain.relational.provenance.symbolic import is_numeric, require_finite, sql_of
from asp_explain.relational.sql.bound_calls import AggregateCall
from asp_explain.relational.sql.plan import names_in
from asp_explain.tables.table import FLOATS

_EXTREMES = ("min", "max")
_QUANTILES = ("median", "quantile", "quantile_disc", "quantile_cont")
_VARIANCES = ("var_pop", "var_samp", "variance")
_DEVIATIONS = ("stddev_pop", "stddev_samp", "stddev")
_FUNCTIONS = ("sum", "count", "avg", *_EXTREMES, *_QUANTILES, *_VARIANCES, *_DEVIATIONS)
_FEW_TERMS = 32  # Short sums are compared in floats, by enumeration, and longer ones in fractions.


def needed_fixed(call: AggregateCall) -> list[str]:
    """The columns that must be split into their values: a call sorts them, or DuckDB runs it."""
    if not _has_formula(call):
        return names_in(*call.operands)
    return names_in(call.argument) if call.distinct or call.function in _QUANTILES else []


def _has_formula(call: AggregateCall) -> bool:
    """`max(x, 3)` gives a list, as a quantile does for a list of fractions."""
    if call.function in _QUANTILES:
        return not any(isinstance(one, exp.Array) for one in call.parameters)
    return call.function in _FUNCTIONS and not call.parameters


@dataclass(frozen=True)
class Members:
    """The rows that go into an aggregation, each in its group. A call's argument has its name."""

    columns: Columns
    rows: Listing
    groups: Groups

    @property
    def _algebra(self) -> Extended:
        return self.columns.algebra

    def summed_up(self, calls: Mapping[str, AggregateCall], heads: Listing, gates: Nodes) -> Frame:
        """The groups under their gates, with each call. One that is no number makes cases."""
        space, algebra = self.columns.space, self._algebra
        traced = {name: call for name, call in calls.items() if _has_formula(call)}
        types = dict(zip(traced, space.types(self.rows.frame, list(traced)), strict=False))
        packed, results = {}, {}
        for name, call in traced.items():
            typed = replace(call, order=(), ties=()).sql(f"NULL::{types[name]}")
            [results[name]] = space.catalog.describe(f"(SELECT {typed})").values()
            if name in self.rows.frame.symbolic:
                number = self._of_symbolic(name, call, types[name])
            else:
                number = self._of_fixed(name, call, types[name], results[name])
            is_truth = results[name] == "BOOLEAN"
            packed[name] = algebra.pack(algebra.truth(number) if is_truth else number)
        ranked = {name: "BIGINT" for name, kind in results.items() if not is_numeric(kind)}
        lists = [name for name, call in calls.items() if is_list(call)]

        # A text or list that is not NULL proves its group present, so it needs no second gate.
        proof, present = next(iter([*ranked, *lists]), None), space.name()
        own_gates = np.full_like(gates, TRUE) if proof else gates
        grouped = space.gated(heads, own_gates, **packed, **{present: gates})
        grouped = replace(grouped, symbolic={**grouped.symbolic, **results, **ranked})
        for name in ranked:
            grouped = self._by_value(grouped, name)
        if others := {name: call for name, call in calls.items() if name not in traced}:
            cases = cases_of(self.columns, self.rows, self.groups, others, group := space.name())
            grouped = grouped.times(cases).where(f"{group} = {heads.number}")
        if proof:
            gate = f"CASE WHEN {proof} IS NULL THEN {present} ELSE {TRUE} END"
            grouped = grouped.computing({present: gate})
            grouped = replace(grouped, gates=(*grouped.gates, present))
        return grouped.keeping(name for name in grouped.columns if name != present)

    def _by_value(self, grouped: Frame, name: str) -> Frame:
        """A call that picks a text or a date is taken over their ranks. This gives the values."""
        ranks = f"SELECT DISTINCT {name} AS value, {_rank(name)} AS rank FROM {self.rows.table}"
        value = f"(SELECT value FROM ({ranks}) WHERE rank = {name})"
        return self.columns.fixed(grouped, [name]).computing({name: value})

    def _of_fixed(self, name: str, call: AggregateCall, sql_type: str, result: str) -> Number:
        values = self._values(name, call, sql_type)
        number = self._of_values(values, call, sql_type, result)
        picks_a_value = call.function in (*_EXTREMES, *_QUANTILES)
        if picks_a_value and has_negative_zero(np.ma.compressed(values)):
            return without_sign_bit(number)
        return number

    def _of_values(self, values: Floats, call: AggregateCall, sql_type: str, result: str) -> Number:
        algebra = self._algebra
        known = ~np.ma.getmaskarray(values)
        gates = self.rows.gates[known]
        observed = Observations(algebra, self.groups[known], gates, np.asarray(values)[known])
        if call.function in _EXTREMES:
            return algebra.extremum(observed.groups, gates, observed.values, call.function == "max")
        if call.distinct:
            observed = observed.distinct()
        if call.function == "count":
            return observed.total(1.0)
        if call.function in _QUANTILES:
            return self._quantile(call, observed, sql_type, result)
        if call.function not in ("sum", "avg"):
            return _dispersion(algebra, call, observed.moments())
        if sql_type in FLOATS:
            total = observed.total(without_noise(observed.values))
            algebra.rounding.float_sums.append(total.value)
        else:
            total = observed.total(observed.values)
        if call.function == "avg":
            total = algebra.apply(DIVIDE, total, observed.total(1.0))
            if decimal_scale(sql_type):  # DuckDB divides by the count, and then by the scale.
                algebra.rounding.rounded_twice.append(total.value)
        return Number(observed.some(), total.value)

    def _values(self, name: str, call: AggregateCall, sql_type: str) -> Floats:
        """A masked array of the arguments. Where only their order or sameness counts, ranks."""
        space, counts = self.columns.space, call.function == "count"
        if not is_numeric(sql_type) and call.function not in ("count", *_EXTREMES, *_QUANTILES):
            raise _not_a_number(call, sql_type)
        if sql_type == "VARCHAR" and call.function in _QUANTILES:
            self._require_order_of_bytes(name, call)
        value, order, is_own_value = f"{name}::DOUBLE", "", is_numeric(sql_type) and not counts
        if counts and not call.distinct:
            value = "1"
        elif not is_own_value:
            value, order = _rank(name), "ORDER BY rowid"
        select = f"SELECT CASE WHEN {name} IS NOT NULL THEN {value} END FROM {self.rows.table}"
        values = require_finite(space.fetch(f"{select} {order}")[0].astype(float))
        if not is_own_value:
            return values
        sizes = np.abs(np.ma.filled(values, 0))
        if kind_of(sql_type) == "whole number" and sizes.max(initial=0) >= WHOLE_FLOATS:
            message = "this aggregates whole numbers past 2^53, which floats round. Rescale them."
            raise UnsupportedError(message, call.place)
        terms = min(self.groups.sizes.max(initial=0), _FEW_TERMS) if call.function == "sum" else 1
        self._algebra.rounding.meet(values)
        column = ExactColumn(space, self.rows, name, sql_type)
        values = column.checked(self._algebra, values, terms * sizes.max(initial=0))
        if call.distinct:
            require_all_digits(self._algebra, sql_type)
        return values

    def _require_order_of_bytes(self, name: str, call: AggregateCall) -> None:
        """DuckDB's quantiles ignore a collation, which the ranks here would follow."""
        differs = f"{_rank(name)} <> {_rank(f'encode({name})')}"
        select = f"SELECT 1 FROM {self.rows.table} QUALIFY {differs} LIMIT 1"
        if len(self.columns.space.fetch(select)[0]):
            raise UnsupportedError("a quantile of text with a collation is not traced.", call.place)

    def _quantile(
        self, call: AggregateCall, observed: Observations, sql_type: str, result: str
    ) -> Number:
        """DuckDB takes a negative fraction from the top, and a median of text from the values."""
        algebra, fraction = self._algebra, self._fraction(call)
        can_interpolate = is_numeric(sql_type) and sql_type != "BOOLEAN"
        is_discrete = call.function in ("quantile", "quantile_disc") or (
            call.function == "median" and sql_type in ("VARCHAR", "BOOLEAN")
        )
        if not is_discrete and not can_interpolate:
            raise _not_a_number(call, sql_type)
        if fraction < 0:
            observed = replace(observed, values=-observed.values)
        if is_discrete:
            quantile = observed.discrete_quantile(abs(fraction))
        else:
            quantile = observed.continuous_quantile(abs(fraction))
            if sql_type in FLOATS:
                algebra.rounding.float_sums.append(quantile.value)
            quantile = self._as_type(call, quantile, result, fraction)
        return algebra.negative(quantile) if fraction < 0 else quantile

    def _fraction(self, call: AggregateCall) -> Fraction:
        if call.function == "median":
            return Fraction(1, 2)
        parameter = f"TRY_CAST(({sql_of(call.parameters[0])})::VARCHAR AS DOUBLE)"
        [given] = self.columns.space.fetch(f"SELECT {parameter}")
        if not np.ma.is_masked(given):
            fraction: Fraction = as_fractions(np.asarray(given))[0]
            if fraction.denominator <= FINEST_FRACTION:
                return fraction
        message = "a quantile is traced for one fraction of up to six digits. Ask for each apart."
        raise UnsupportedError(message, call.place)

    def _as_type(
        self, call: AggregateCall, quantile: Number, result: str, fraction: Fraction
    ) -> Number:
        """DuckDB interpolates in floats, and then cuts a DECIMAL to the column's digits.

        The float's last bit can decide that cut, unless the fraction is a sum of powers of two.
        """
        scale, algebra = decimal_scale(result), self._algebra
        if result == "DOUBLE":
            if fraction.denominator.bit_count() > 1:
                algebra.rounding.rounded_twice.append(quantile.value)
            return quantile
        if scale is None or fraction.denominator.bit_count() > 1:
            message = (
                f"this quantile of {result} is rounded by floats. Cast its argument to DOUBLE."
            )
            raise UnsupportedError(message, call.place)
        require_all_digits(algebra, result)
        unit = algebra.like(quantile, 10.0**scale)
        return algebra.divide(algebra.symmetric(algebra.times(quantile, unit), algebra.floor), unit)

    def _of_symbolic(self, name: str, call: AggregateCall, sql_type: str) -> Number:
        """An aggregate of values that are themselves nodes."""
        algebra, builder, groups = self._algebra, self._algebra.builder, self.groups
        packed = self.columns.space.packed(self.rows, name)
        number = algebra.number(algebra.unpack(packed, sql_type))
        if call.function in _EXTREMES:
            require_all_digits(algebra, sql_type)
            entrants = algebra.pack(algebra.where(self.rows.gates, number))
            return self._knockout(entrants, call.function == "max")

        def summed(terms: Nodes) -> Number:
            return Number(np.full(groups.count, TRUE), builder.grouped(SUM, groups, terms))

        if call.function == "count":
            return summed(builder.all_of(self.rows.gates, algebra.not_null(number)))
        gates = builder.all_of(self.rows.gates, number.known)
        total = summed(algebra.guarded(gates, number.value))
        if call.function not in ("sum", "avg"):
            squares = summed(algebra.guarded(gates, algebra.times(number, number).value))
            return _dispersion(algebra, call, Moments(summed(gates), total, squares))
        if sql_type in FLOATS:
            algebra.rounding.rounded_twice.append(total.value)
        if call.function == "avg":
            total = algebra.apply(DIVIDE, total, summed(gates))
        finite = Number(builder.some_in(groups, gates), total.value)
        return algebra.total(finite, number, groups, self.rows.gates)

    def _knockout(self, entrants: Ints, largest: bool) -> Number:
        """A tournament of packed values in each group, with a NULL so that none is empty."""
        algebra, count = self._algebra, self.groups.count
        owners = np.append(self.groups.of, np.arange(count))
        order = np.argsort(owners, kind="stable")
        owners, entrants = owners[order], np.append(entrants, np.full(count, PACKED_NULL))[order]

        def numbers(packed: Ints) -> Number:
            return algebra.number(algebra.unpack(packed, "DOUBLE"))

        while len(owners) > count:
            places = np.arange(len(owners)) - np.searchsorted(owners, owners)
            second = np.flatnonzero(places % 2)
            pair = numbers(entrants[second - 1]), numbers(entrants[second])
            entrants[second - 1] = algebra.pack(algebra.extreme(*pair, largest))
            owners, entrants = np.delete(owners, second), np.delete(entrants, second)
        return numbers(entrants)


def _dispersion(algebra: Extended, call: AggregateCall, moments: Moments) -> Number:
    measure = moments.variance if call.function in _VARIANCES else moments.deviation
    number = measure(algebra, not call.function.endswith("_pop"))
    algebra.rounding.takes_differences = True
    algebra.rounding.rounded_twice.append(number.value)
    return number


def _not_a_number(call: AggregateCall, sql_type: str) -> UnsupportedError:
    what = f"{call.function} of {sql_type} cannot be explained."
    return UnsupportedError(f"{what} Convert it, as with epoch().", call.place)


def _rank(name: str) -> str:
    return f"dense_rank() OVER (ORDER BY {name})"
