"""Window functions over conditional rows.

Each call gives a frame with its value for every row, perhaps in several cases that exclude each
other. These frames are then joined to the rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from sqlglot import exp

from asp_explain.arrays import WHOLE_FLOATS, Bools, Floats, Ints
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import FALSE, SUM, TRUE
from asp_explain.relational.provenance import picks
from asp_explain.relational.provenance.algebra import Number
from asp_explain.relational.provenance.columns import Columns
from asp_explain.relational.provenance.frames import Frame, Listing
from asp_explain.relational.provenance.long_windows import FARTHEST, RunningWindow, can_run
from asp_explain.relational.provenance.picks import Choice, Pick
from asp_explain.relational.provenance.places import PAIR_LIMIT, Items, Sorter
from asp_explain.relational.provenance.spans import AFTER, BEFORE, Partitions
from asp_explain.relational.provenance.spellings import has_spellings
from asp_explain.relational.provenance.symbolic import is_numeric
from asp_explain.relational.sql.bound_calls import RANKS, SortKey, Span, WindowCall
from asp_explain.relational.sql.functions import parse_statements
from asp_explain.relational.sql.plan import column, names_in
from asp_explain.relational.sql.rank_uses import RankClasses
from asp_explain.tables.table import FLOATS

_MOST_JOINED_RANKS = 32  # In a partition of up to so many rows, a join meets each rank as a case.
_CASE_LIMIT = 12_000_000
_MOST_TILES = 100  # With more, `ntile` stays a number and is not split into its values.

#: Functions of `n`, the size of the partition, and `k`, another window function's value.
_DERIVED = {
    "percent_rank": ("rank", "CASE WHEN n > 1 THEN (k - 1) / (n - 1) ELSE 0::DOUBLE END"),
    "cume_dist": ("count", "k / n"),
    "ntile": (
        "row_number",
        "CASE WHEN k <= n % tiles * (n // tiles + 1) THEN (k - 1) // (n // tiles + 1) + 1 "
        "ELSE (k - 1 - n % tiles) // (n // tiles) + 1 END",
    ),
}
_BY_WINDOW_ORDER = RANKS | {*_DERIVED, "lag", "lead"}


def with_windows(
    columns: Columns,
    frame: Frame,
    calls: Mapping[str, WindowCall],
    classes: RankClasses,
    asked: str = "true",
) -> Frame:
    """The rows that pass the test `asked`, with a column for each call over all the rows.

    Each operand of a call is a column or a constant.
    """
    space = columns.space
    listed = [one for call in calls.values() for one in call.partition]
    listed += [one.call.argument for one in calls.values() if one.call.distinct]
    rows = space.listing(columns.fixed(frame, names_in(*listed)))
    operands = names_in(*(one for call in calls.values() for one in call.operands))
    sorter = Sorter(columns, rows)
    is_fixed = (rows.gates == TRUE).all() and rows.frame.symbolic.keys().isdisjoint(operands)
    if is_fixed and all(one.is_aggregate or one.call.where is None for one in calls.values()):
        return _ordinary(sorter, calls)
    [is_asked] = space.fetch(f"SELECT {asked} FROM {rows.table} ORDER BY rowid")
    tracer = _WindowTracer(sorter, np.asarray(is_asked), classes, np.asarray(is_asked, dtype=float))
    result = space.gated(rows, np.where(is_asked, rows.gates, FALSE))
    for name, call in calls.items():
        space.budget.check("tracing a window")
        result = tracer.extended(result, name, call)
    return result.keeping([*frame.columns, *calls])


def _ordinary(sorter: Sorter, calls: Mapping[str, WindowCall]) -> Frame:
    """No deletion changes these rows, so DuckDB computes the calls."""
    for window in calls.values():  # This gives the note if there are ties.
        partitions = sorter.partitions(list(map(SortKey, window.partition)))
        order, ties = window.call.order or window.order, window.call.ties or window.ties
        sorter.needed(partitions, order, ties)
    rows = sorter.rows
    computed = rows.bare.computing({name: call.sql() for name, call in calls.items()})
    return computed.keeping(name for name in computed.columns if name != rows.number)


@dataclass
class _WindowTracer:
    sorter: Sorter
    asked: Bools
    classes: RankClasses
    cases: Floats  # Into how many each row has been split so far.
    #: For each choice of a row that was made, the column with its line. Other calls share it.
    chosen: dict[object, str] = field(default_factory=dict)

    @property
    def _columns(self) -> Columns:
        return self.sorter.columns

    @property
    def _rows(self) -> Listing:
        return self.sorter.rows

    def extended(self, frame: Frame, name: str, window: WindowCall) -> Frame:
        """A frame of the listed rows, with one more column."""
        call, partitions = window.call, Partitions(self.sorter, window, self.asked)
        if call.function == "fill" or (call.order and call.function in _BY_WINDOW_ORDER):
            message = f"this use of `{call.function}` cannot be traced. Use lag and lead, in the "
            raise UnsupportedError(f"{message}window's own order.", call.place)
        if call.function in RANKS:
            return self._rank(frame, name, partitions)
        if call.function in _DERIVED:
            return self._derived(frame, name, window)
        if call.function in ("lag", "lead"):
            return self._neighbour(frame, name, partitions)
        is_pick = picks.is_pick(call)
        shares_one_value = partitions.is_whole and not is_pick  # Then no pairs are made.
        if not shares_one_value and can_run(partitions) and self._is_long(partitions, is_pick):
            tests = picks.pick_of(call, window.ignore_nulls).tests if is_pick else ()
            counts, argument = self._columns.holds(self._rows, tests), self._argument(window)
            value = RunningWindow(partitions).over_frame(counts, argument)
            if call.function in ("sum", "avg") and self._type_of(call.argument) in FLOATS:
                rounding = self._columns.algebra.rounding
                sums = rounding.rounded_twice if argument.fixed is None else rounding.float_sums
                sums.append(value.value)
            return self._with_result(frame, name, window, value)
        if is_pick:
            return self._pick(frame, name, partitions)
        items, group_of = self._members(partitions)
        group = self._columns.space.name()
        totals = picks.aggregated(self._columns, self._rows, items, {name: call}, group)
        return self._joined(frame, totals, group, group_of)

    def _rank(self, frame: Frame, name: str, partitions: Partitions) -> Frame:
        builder, function = self._columns.space.builder, partitions.window.call.function
        places = self.sorter.places(partitions.items, partitions.order, function, self.asked)
        ends, count = self.classes.get(name), len(self._rows)
        longest = int(partitions.items.groups.sizes.max(initial=0))
        is_joined_on = ends is None and name in self.classes
        if is_joined_on and partitions.is_fixed and longest <= _MOST_JOINED_RANKS:
            ends = list(range(1, longest))
        if ends is None or len(ends) * self.cases.sum() > PAIR_LIMIT:
            ones = np.full(count, TRUE)
            ranks = builder.add(SUM, np.column_stack([places.count, ones]))
            return self._with_number(frame, name, Number(ones, ranks), "BIGINT")
        reached = [places.at_least(end) for end in (0, *ends)] + [np.full(count, FALSE)]
        gates = [builder.all_of(low, builder.negation(high)) for low, high in pairwise(reached)]
        ranks = np.repeat([*ends, max(ends, default=0) + 1], count)
        return self._with_cases(frame, name, np.tile(np.arange(count), len(gates)), gates, ranks)

    def _derived(self, frame: Frame, name: str, window: WindowCall) -> Frame:
        columns, call = self._columns, window.call
        function, formula = _DERIVED[call.function]
        base = replace(call, function=function, argument=exp.Literal.number(1))
        size, place = columns.space.name(), columns.space.name()
        count_of_all = WindowCall(replace(base, function="count"), window.partition)
        frame = self.extended(frame, size, count_of_all)
        frame = self.extended(frame, place, replace(window, call=base, span=Span()))
        operands = {"n": column(size), "k": column(place), "tiles": exp.paren(call.argument)}
        value = parse_statements(formula)[0].transform(
            lambda one: operands[one.name].copy() if isinstance(one, exp.Column) else one
        )
        if call.function != "ntile" or names_in(call.argument):
            return columns.computing(frame, {name: value})
        if (tiles := columns.constant(call.argument, call.place)) > _MOST_TILES:
            return columns.computing(frame, {name: value})
        self.cases = self.cases * tiles
        each_tile = Frame((f"(SELECT unnest(range(1, {tiles + 1})) AS {name})",), (name,))
        return columns.where(frame.times(each_tile), exp.paren(value).eq(column(name)))

    def _neighbour(self, frame: Frame, name: str, partitions: Partitions) -> Frame:
        """`lag` or `lead`. The ASOF join gives them a FILTER."""
        columns, window = self._columns, partitions.window
        call, builder = window.call, columns.space.builder
        offset = columns.constant(call.parameters[0], call.place) if call.parameters else 1
        if offset == 0:
            return columns.computing(frame, {name: call.argument})
        side = BEFORE if (call.function == "lag") == (offset > 0) else AFTER
        tests = picks.pick_of(call, window.ignore_nulls).tests
        counts = columns.holds(self._rows, tests)
        found, value = columns.space.name(), columns.space.name()
        key = window.partition, partitions.order, side, abs(offset), tests
        is_certain = (self._rows.gates[counts != FALSE] == TRUE).all()  # Which row is the nearest.
        may_run = key not in self.chosen and not is_certain and abs(offset) <= FARTHEST
        if may_run and self._is_long(partitions):
            argument = self._argument(window)
            exists, number = RunningWindow(partitions).neighbour(
                side, abs(offset), counts, argument
            )
            frame = self._with_result(frame, value, window, number)
            marker = Number(exists, np.full(len(exists), TRUE))
            frame = self._with_number(frame, found, marker, "BIGINT")
        else:
            if key not in self.chosen:
                gates = builder.all_of(self._rows.gates, counts)
                choice = partitions.neighbour(side, abs(offset), gates)
                frame = self._with_choice(frame, key, choice, np.arange(len(gates)))
            found = self.chosen[key]
            frame = columns.of_line(frame, self._rows, found, {value: call.argument})
        if len(call.parameters) < 2:
            return columns.computing(frame, {name: column(value)})
        own_type = exp.DataType(this=exp.DType.USERDEFINED, kind=self._type_of(call.argument))
        default = exp.Cast(this=call.parameters[1].copy(), to=own_type)
        either = exp.Case().when(column(found).is_(exp.null()), default).else_(column(value))
        return columns.computing(frame, {name: either})

    def _pick(self, frame: Frame, name: str, partitions: Partitions) -> Frame:
        window, call = partitions.window, partitions.window.call
        place = 1
        if call.function == "nth_value":
            place = self._columns.constant(call.parameters[0], call.place)
        pick = picks.pick_of(call, window.ignore_nulls, place)
        if place < 1:
            pick = Pick((), (), (exp.false(),))
        key = window.partition, window.order, window.span, pick
        if key not in self.chosen:
            items, group_of = self._members(partitions)
            frame = self._with_choice(frame, key, Choice.among(self.sorter, items, pick), group_of)
        return self._columns.of_line(frame, self._rows, self.chosen[key], {name: call.argument})

    def _members(self, partitions: Partitions) -> tuple[Items, Ints]:
        """The frames as groups of rows, and the group of each row."""
        if partitions.is_whole:
            return partitions.items, partitions.items.groups.of
        return partitions.members(), np.arange(len(self._rows))

    def _is_long(self, partitions: Partitions, is_pick: bool = True) -> bool:
        """Whether partial results are called for, since pairs of rows or cases would be too many.

        Text and dates are split into their values in the end, so they gain only if those are few.
        """
        call, groups = partitions.window.call, partitions.items.groups
        pairs = (self.cases * groups.sizes[groups.of]).sum()
        # The cases of a pick are worth more room, since they are what gives it exact scores.
        few = picks.FEW_CASES if is_pick else picks.FEW_CASES // 10
        if not partitions.is_fixed or pairs <= few:
            return False
        has_peers = len(np.unique(partitions.keys)) < len(groups.of)
        if has_peers and not all(map(self.sorter.is_fixed, call.ties)):
            return False
        if is_numeric(self._type_of(call.argument)) or call.function == "count":
            number = self._argument(partitions.window)
            is_held_exactly = number.fixed is None or np.abs(number.fixed).max() < WHOLE_FLOATS
            return number.infinite is None and bool(is_held_exactly)
        space, frame = self._columns.space, self._rows.frame
        if any(has_spellings(space, frame, name) for name in names_in(call.argument)):
            return False  # A rank stands for all equal values.
        values = self.sorter.ranks((SortKey(call.argument),)).max(initial=0) + 1
        return bool(values * len(self._rows) < min(pairs / 2, PAIR_LIMIT))

    def _argument(self, window: WindowCall) -> Number:
        """As a number for each row. Text, dates and their like go by their ranks."""
        argument, columns = window.call.argument, self._columns
        if is_numeric(self._type_of(argument)):
            return columns.algebra.number(columns.evaluated(self._rows, argument))
        is_null = columns.holds(self._rows, [picks.is_not_null(argument)]) == FALSE
        ranks = self.sorter.ranks((SortKey(argument),))
        return columns.algebra.constant(np.ma.masked_array(ranks, is_null))

    def _with_result(self, frame: Frame, name: str, window: WindowCall, value: Number) -> Frame:
        """The inverse of `_argument`, for the result of a call."""
        columns, argument = self._columns, window.call.argument
        sql_type = self._type_of(argument)
        if window.call.function in ("sum", "avg", "count"):
            [sql_type] = columns.space.types(self._rows.frame, [window.call.sql()])
        if is_numeric(sql_type):
            return self._with_number(frame, name, value, sql_type)
        if window.call.function in ("sum", "avg"):
            raise UnsupportedError(f"a running {sql_type} cannot be traced.", window.call.place)
        algebra, everyone = columns.algebra, np.arange(len(self._rows))
        ranks, examples = np.unique(self.sorter.ranks((SortKey(argument),)), return_index=True)
        gates = [algebra.equal(value, algebra.like(value, rank)).true for rank in ranks]
        gates.append(algebra.builder.negation(value.known))
        lines, line = np.repeat([*examples, picks.NO_ROW], len(everyone)), columns.space.name()
        frame = self._with_cases(frame, line, np.tile(everyone, len(gates)), gates, lines)
        return columns.of_line(frame, self._rows, line, {name: argument})

    def _with_number(self, frame: Frame, name: str, value: Number, sql_type: str) -> Frame:
        space, algebra = self._columns.space, self._columns.algebra
        line = space.name()
        packed = algebra.pack(algebra.truth(value) if sql_type == "BOOLEAN" else value)
        values = space.arrays(None, **{line: np.arange(len(packed)), name: packed})
        symbolic = replace(values, symbolic={name: sql_type})
        return frame.times(symbolic).where(f"{line} = {self._rows.number}")

    def _with_cases(
        self, frame: Frame, name: str, lines: Ints, gates: list[Ints], values: Ints
    ) -> Frame:
        space, line = self._columns.space, self._columns.space.name()
        self.cases = self.cases * (np.stack(gates) != FALSE).sum(axis=0)
        cases = space.arrays(np.concatenate(gates), **{line: lines, name: values})
        return frame.times(cases).where(f"{line} = {self._rows.number}")

    def _with_choice(self, frame: Frame, key: object, choice: Choice, group_of: Ints) -> Frame:
        space = self._columns.space
        self.cases = self.cases * (choice.picked.groups.sizes + 1)[group_of]
        if self.cases.sum() > _CASE_LIMIT:
            raise UnsupportedError(
                f"the windows split the rows into more than {_CASE_LIMIT:,} cases. Ask for one "
                "answer, or filter the rows first."
            )
        group, self.chosen[key] = space.name(), space.name()
        return self._joined(frame, choice.cases(space, group, self.chosen[key]), group, group_of)

    def _joined(self, frame: Frame, groups: Frame, number: str, group_of: Ints) -> Frame:
        space = self._columns.space
        line, group = space.name(), space.name()
        links = space.arrays(None, **{line: np.arange(len(group_of)), group: group_of})
        joined = frame.times(links).times(groups)
        return joined.where(f"{line} = {self._rows.number}", f"{group} = {number}")

    def _type_of(self, value: exp.Expr) -> str:
        return self._columns.type_of(self._rows.frame, value)
