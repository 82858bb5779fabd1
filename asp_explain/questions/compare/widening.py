"""Prove that a query cannot tell a column from the same values in a wider type.

The values are followed through the plan, and may meet only the operations listed here.
"""

import re
from collections.abc import Mapping, Sequence
from enum import IntEnum

from sqlglot import exp

from asp_explain.arrays import WHOLE_FLOATS
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.provenance.precision import decimal_scale
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.relational.sql.bound_calls import AggregateCall, WindowCall
from asp_explain.relational.sql.functions import returns_rows
from asp_explain.relational.sql.plan_types import PlanTypes
from asp_explain.runtime.budget import Budget


class Widened(IntEnum):
    """How a value under the wider type relates to that under its own. Later ones allow less."""

    VACANT = 0  # NULL in every row, and no number to be compared or computed with.
    WHOLE = 1  # The same whole number, in a larger type of them or in a DOUBLE.
    EQUAL = 2  # The same number, but arithmetic on it may round otherwise.
    ROUNDED = 3  # The same up to the rounding of floats, so it must not be compared.
    TIME = 4  # The same moment.
    UNKNOWN = 5


_TIMES = frozenset(["DATE", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP", "TIMESTAMP_NS"])
_MOST_DECIMALS = 9  # With more, a number may differ from a whole one by less than a DOUBLE shows.
_PASSING = exp.Paren, exp.Coalesce, exp.Case, exp.If, exp.Neg, exp.Abs
_COMPARING = *plans.COMPARISONS, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Between
_CHOOSING = exp.Nullif, exp.Greatest, exp.Least
_PICKING_CALLS = frozenset(
    ["min", "max", "first", "last", "any_value", "arg_min", "arg_max", "mode", "quantile_disc"]
) | {"first_value", "last_value", "nth_value", "lag", "lead"}
_STATISTICS = re.compile(r"sum|avg|(stddev|var)\w*")


def widened(
    catalog: Catalog, rows: str, column: str, own: str, common: str, budget: Budget
) -> Widened:
    """What becomes of a quoted column's values, whose type is `own`, in the `common` type."""
    scale, common_scale = decimal_scale(own), decimal_scale(common)
    survives = f"try_cast(try_cast({column} AS {common}) AS {own}) IS NOT DISTINCT FROM {column}"
    is_number = common == "DOUBLE" or common_scale is not None
    if not catalog.run(f"SELECT 1 FROM {rows} WHERE {column} NOT NULL LIMIT 1", budget).fetchall():
        return Widened.EQUAL if is_number else Widened.VACANT
    if {own, common} <= _TIMES:
        kind = Widened.TIME
    elif scale is not None and is_number:
        kind = Widened.EQUAL if "DECIMAL" in own + common else Widened.WHOLE
        if common == "DOUBLE":
            survives += f" AND coalesce(abs({column}::DOUBLE) < {WHOLE_FLOATS}, true)"
    else:
        return Widened.UNKNOWN
    is_lossy = catalog.run(
        f"SELECT 1 FROM {rows} WHERE NOT ({survives}) LIMIT 1", budget
    ).fetchall()
    return Widened.UNKNOWN if is_lossy else kind


def goes_unnoticed(
    bound: BoundQuery, columns: Mapping[tuple[str, str], Widened], types: PlanTypes
) -> bool:
    """Whether the query is sure to return the same when these tables' columns are widened."""
    root, subqueries = bound.relation.plan, bound.found.subqueries
    operators, flow = list(plans.walk(root, subqueries)), _Flow(types)
    for scan in (one for one in operators if isinstance(one, plans.Scan)):
        for name, own in scan.columns.items():
            flow.note(name, columns.get((scan.table.name, own)))
    known = None
    while known != flow.kinds:  # A subquery may read a column that is met after it.
        known = dict(flow.kinds)
        for name, subquery in subqueries.items():
            flow.note(name, flow.kinds.get(subquery.column or ""))
        for plan in reversed(operators):
            flow.follow(plan)
    compared = [flow.of(value) for plan in operators for value in _compared(plan)]
    shown = [flow.kinds.get(name) for name in bound.relation.columns]
    return Widened.UNKNOWN not in compared + shown and Widened.ROUNDED not in compared


def _compared(plan: plans.Plan) -> list[exp.Expr]:
    """The values that decide which rows an operator has."""
    match plan:
        case plans.Aggregate():
            return list(plan.keys.values())
        case plans.SetOperation() if not plan.is_union_all:
            return list(map(plans.column, plan.columns))
        case plans.Project():
            return list(filter(returns_rows, plan.outputs.values()))
        case plans.Window():
            return []
    return plans.expressions(plan)


class _Flow:
    """What is known of each column of a plan. One that is missing is not affected at all."""

    def __init__(self, types: PlanTypes) -> None:
        self._types = types
        self.kinds: dict[str, Widened] = {}

    def note(self, name: str, kind: Widened | None) -> None:
        if kind:
            self.kinds[name] = max(kind, self.kinds.get(name, kind))

    def follow(self, plan: plans.Plan) -> None:
        if isinstance(plan, plans.Recursion):
            for ours, fed in zip(plan.union.columns, plan.feedback.columns, strict=True):
                self.note(fed, self.kinds.get(ours))
        for name, value in plans.definitions(plan).items():
            if isinstance(plan, plans.Aggregate | plans.Window) and name in plan.calls:
                self.note(name, self._of_call(plan.calls[name]))
            elif kind := self.of(value):
                self.note(name, kind)
            elif kind := self.kinds.get(name):  # The other side of a set operation is widened.
                self.note(name, self._beside(value, kind))

    def _beside(self, other: exp.Expr, kind: Widened) -> Widened:
        """Of a column that holds both widened values and `other` ones."""
        if not self._is_read_alike(other, kind):
            return Widened.UNKNOWN
        is_whole = _is_whole(other) or decimal_scale(self._types.of(other) or "") == 0
        return kind if is_whole else max(kind, Widened.EQUAL)

    def _is_read_alike(self, other: exp.Expr, kind: Widened) -> bool:
        """Whether an operand meets both types in the same way.

        A text is cast to the type of the value that it meets, and only a bare date is safe from
        that. A FLOAT rounds an exact number to its own precision, but not a DOUBLE.
        """
        other = other.unnest()
        if isinstance(other, exp.If):
            branches = (other.args.get(one) or exp.Null() for one in ("true", "false"))
            return all(self._is_read_alike(branch, kind) for branch in branches)
        if other.is_string:
            is_date = re.fullmatch(r"\d{4}-\d\d-\d\d|[a-zA-Z]+", other.name)
            return kind == Widened.TIME and bool(is_date)
        if isinstance(other, exp.Null | exp.Var | exp.DataType):
            return True
        if (own := self._types.of(other)) is None:
            return False
        if kind == Widened.TIME:
            return own in _TIMES or own in ("BOOLEAN", "TIMESTAMP WITH TIME ZONE")
        scale = decimal_scale(own)
        return own in ("BOOLEAN", "DOUBLE") if scale is None else scale <= _MOST_DECIMALS

    def of(self, value: exp.Expr) -> Widened | None:
        if isinstance(value, exp.Column):
            return self.kinds.get(value.name)
        parts = {part: self.of(part) for part in value.iter_expressions()}
        kind = max(filter(None, parts.values()), default=None)
        if kind is None or kind == Widened.UNKNOWN:
            return kind
        others = [part for part, own in parts.items() if not own]
        if isinstance(value, exp.Is):
            return None
        if not all(self._is_read_alike(other, kind) for other in others):
            return Widened.UNKNOWN
        if isinstance(value, _COMPARING):
            return Widened.UNKNOWN if kind == Widened.ROUNDED else None
        if kind == Widened.TIME:
            return _of_time(value)
        return _of_number(value, kind, others)

    def _of_call(self, whole: AggregateCall | WindowCall) -> Widened | None:
        call = whole.call if isinstance(whole, WindowCall) else whole
        kind, *rest = map(self.of, whole.operands)
        has_offsets = (
            isinstance(whole, WindowCall) and whole.span.unit == "RANGE" and whole.span.offsets
        )
        compared = [*rest, kind] if call.distinct else rest
        if {Widened.ROUNDED, Widened.UNKNOWN} & {*compared} or (has_offsets and any(rest)):
            return Widened.UNKNOWN
        if call.function in ("lag", "lead") and call.parameters[1:] and (kind or any(rest)):
            return Widened.UNKNOWN  # The default is cast to the value's type.
        if kind in (None, Widened.UNKNOWN):
            return kind
        match call.function:
            case "count":
                return None
            case "min" | "max":
                return kind
            case name if name in _PICKING_CALLS and kind != Widened.ROUNDED:
                return kind
            case "sum" if kind == Widened.WHOLE:
                return kind
            case "avg" | "median" | "quantile_cont" if kind == Widened.WHOLE:
                return None  # A DOUBLE either way.
            case name if _STATISTICS.fullmatch(name) and kind != Widened.TIME:
                return Widened.ROUNDED
        return Widened.UNKNOWN


def _of_time(value: exp.Expr) -> Widened | None:
    if isinstance(value, exp.Year | exp.Month | exp.Day | exp.Extract):
        return None
    if isinstance(value, exp.Cast) and value.to.is_type("date"):
        return None
    is_truncated = isinstance(value, exp.Anonymous) and value.name.lower() == "date_trunc"
    return Widened.TIME if is_truncated or isinstance(value, _PASSING) else Widened.UNKNOWN


def _of_number(value: exp.Expr, kind: Widened, others: Sequence[exp.Expr]) -> Widened | None:
    """`others` are the operands that the widening does not affect."""
    if isinstance(value, exp.If | exp.Case):  # What is tested does not reach the value.
        if isinstance(value, exp.Case) and value.this is not None:
            return Widened.UNKNOWN
        others = [one for one in others if one is not value.this]
    stays_whole = kind == Widened.WHOLE and all(map(_is_whole, others))
    is_double = isinstance(value, exp.Cast) and value.to.is_type("double")
    if is_double or isinstance(value, exp.Div):
        return None if kind == Widened.WHOLE else Widened.ROUNDED
    if isinstance(value, _PASSING) or (isinstance(value, _CHOOSING) and kind != Widened.ROUNDED):
        return kind if stays_whole else max(kind, Widened.EQUAL)
    if isinstance(value, exp.Mul):  # A product of two columns may have too many digits.
        return kind if stays_whole and others else Widened.ROUNDED
    if isinstance(value, exp.Add | exp.Sub):
        return kind if stays_whole else Widened.ROUNDED
    if isinstance(value, exp.Round | exp.Floor | exp.Ceil) and stays_whole:
        return kind
    return Widened.UNKNOWN


def _is_whole(value: exp.Expr) -> bool:
    """Whether it is NULL or a whole number, or a branch of CASE that gives one."""
    if isinstance(value, exp.If):
        return all(_is_whole(value.args.get(one) or exp.Null()) for one in ("true", "false"))
    return isinstance(value, exp.Null) or (value.is_number and value.to_py() % 1 == 0)
