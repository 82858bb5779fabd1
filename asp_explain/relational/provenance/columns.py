"""Filter by, compute, split and unite a frame's symbolic columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sqlglot import exp

from asp_explain.arrays import Ints, Nodes
from asp_explain.errors import UnsupportedError, notify
from asp_explain.formulas.formula import FALSE, TRUE
from asp_explain.relational.provenance.algebra import Number, Truth
from asp_explain.relational.provenance.branches import with_numbered_branches
from asp_explain.relational.provenance.frames import Frame, Listing, Workspace
from asp_explain.relational.provenance.infinities import Extended
from asp_explain.relational.provenance.joins import union_all
from asp_explain.relational.provenance.symbolic import (
    evaluate,
    is_numeric,
    is_symbolic,
    obstacles,
    sql_of,
)
from asp_explain.relational.provenance.value_cases import VALUE_LIMIT, TooManyValues, split
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.relational.sql.functions import returns_rows
from asp_explain.relational.sql.plan import column, names_in
from asp_explain.tables.table import FLOATS

#: In parts of its tree. A shorter one is traced for each row, which can use that it is present.
_LONG_CONDITION = 16


@dataclass(frozen=True)
class Columns:
    """Expressions over frames. DuckDB evaluates the fixed ones, and the others become nodes."""

    space: Workspace
    query: BoundQuery

    @property
    def algebra(self) -> Extended:
        return self.space.algebra

    def where(self, frame: Frame, condition: exp.Expr) -> Frame:
        frame, [condition] = self._unblocked(frame, [condition])
        if not is_symbolic(condition, frame):
            return frame.where(sql_of(condition))
        if sum(1 for _ in condition.walk()) < _LONG_CONDITION:
            rows = self.space.listing(frame)
            holds = self.holds(rows, [condition])
        else:  # After a join, many rows have the same operands, and can share the nodes.
            # GROUP BY would merge 0 and −0 or 'a' and 'A', which the condition may tell apart.
            names, texts = names_in(condition), self.space.name()
            rows = self.space.listing(frame.computing({texts: self._spellings(frame, names)}))
            groups, operands = self.space.group(rows, [*names, texts])
            holds = self.holds(operands, [condition])[groups.of]
        return self.space.gated(rows, self.space.builder.all_of(rows.gates, holds))

    def _spellings(self, frame: Frame, names: Sequence[str]) -> str:
        """A list of the texts of those columns in which equal values can be written differently."""
        types = zip(names, self.space.types(frame, names), strict=True)
        spelt = (name for name, kind in types if kind in FLOATS or may_have_spellings(kind))
        return f"[{', '.join(f'encode({name}::VARCHAR)' for name in spelt)}]"

    def computing(self, frame: Frame, outputs: Mapping[str, exp.Expr]) -> Frame:
        frame, values = self._expanded(*self._unblocked(frame, list(outputs.values())))
        outputs = dict(zip(outputs, values, strict=True))
        copied = {
            name: frame.symbolic[value.name]
            for name, value in outputs.items()
            if isinstance(value, exp.Column) and value.name in frame.symbolic
        }
        symbolic = {
            name: value
            for name, value in outputs.items()
            if name not in copied and is_symbolic(value, frame)
        }
        plain = {name: sql_of(value) for name, value in outputs.items() if name not in symbolic}
        computed = self._as_nodes(frame, symbolic).computing(plain)
        return replace(computed, symbolic={**computed.symbolic, **copied})

    def of_line(
        self, frame: Frame, rows: Listing, line: str, outputs: Mapping[str, exp.Expr]
    ) -> Frame:
        """With some columns or constants of the listed row whose number is in `line`, or NULL."""
        items = "".join(f", {sql_of(value)} AS {name}" for name, value in outputs.items())
        theirs = f"(SELECT rowid AS {line}{items} FROM {rows.table})"
        source = f"(FROM ({frame.select()}) LEFT JOIN {theirs} USING ({line}))"
        symbolic = {
            name: rows.frame.symbolic[value.name]
            for name, value in outputs.items()
            if is_symbolic(value, rows.frame)
        }
        columns = (*frame.columns, *outputs)
        return Frame((source,), columns, frame.gates, (), {**frame.symbolic, **symbolic})

    def evaluated(self, rows: Listing, value: exp.Expr) -> Truth | Number:
        [result] = evaluate(self.space, rows, [value])
        return result

    def holds(self, rows: Listing, tests: Iterable[exp.Expr]) -> Nodes:
        """For each listed row, whether it passes all the tests."""
        gates = np.full(len(rows), TRUE)
        for test in tests:
            if is_symbolic(test, rows.frame):
                passes = self.algebra.truth(self.evaluated(rows, test)).true
            else:
                [truths] = self.space.values(rows, [f"({sql_of(test)}) IS TRUE"])
                passes = np.where(truths, TRUE, FALSE)
            gates = self.space.builder.all_of(gates, passes)
        return gates

    def numbers(self, rows: Listing, name: str, lines: Ints) -> Number:
        """A symbolic column of some listed rows."""
        packed = self.space.packed(rows, name)
        return self.algebra.number(self.algebra.unpack(packed[lines], rows.frame.symbolic[name]))

    def constant(self, value: exp.Expr, place: str) -> int:
        """An offset or a count that a window function is given."""
        if not names_in(value):
            [[number]] = self.space.fetch(f"SELECT ({sql_of(value)})::BIGINT")
            if number is not np.ma.masked:
                return int(number)
        message = "an offset that is NULL, or differs from row to row, cannot be traced."
        raise UnsupportedError(f"{message} Give a number.", place)

    def type_of(self, frame: Frame, value: exp.Expr) -> str:
        return self.space.types(frame, [sql_of(value)])[0]

    def note(self, text: str) -> None:
        if text not in self.query.notes:
            self.query.notes.append(text)
            notify(text)

    def fixed(self, frame: Frame, names: Iterable[str]) -> Frame:
        """With these columns split into their possible values, where they are symbolic."""
        for name in names:
            try:
                if name in frame.symbolic:
                    frame = split(self.space, frame, name)
            except TooManyValues:
                raise UnsupportedError(
                    f"this aggregate can take more than {VALUE_LIMIT:,} values as rows go. "
                    "They must be listed where it is part of a consistent answer, grouped by, "
                    "united or passed to a function. Select it or compare it instead.",
                    self._place_of(name),
                ) from None
        return frame

    def united(self, left: Frame, right: Frame) -> Frame:
        """UNION ALL. A column stays symbolic if both sides can hold it so, and in the same way."""
        left, right = self._like(left, right), self._like(right, left)
        unlike = [name for name in left.columns if _is_truth(left, name) != _is_truth(right, name)]
        left, right = self.fixed(left, unlike), self.fixed(right, unlike)
        united = union_all(self.space, [left, right])
        kinds = {name: (kind, right.symbolic[name]) for name, kind in left.symbolic.items()}
        either = [f"coalesce(NULL::{one}, NULL::{other})" for one, other in kinds.values()]
        widest = self.space.types(united, either)
        return replace(united, symbolic=dict(zip(kinds, widest, strict=False)))

    def _like(self, frame: Frame, other: Frame) -> Frame:
        """With nodes for its numbers in the columns that are symbolic in the other frame."""
        names = [name for name in other.symbolic if name not in frame.symbolic]
        types = zip(names, self.space.types(frame, names), strict=False)
        numbers = {name: column(name) for name, kind in types if is_numeric(kind)}
        return self._as_nodes(frame, numbers).keeping(frame.columns)

    def _as_nodes(self, frame: Frame, outputs: Mapping[str, exp.Expr]) -> Frame:
        if not outputs:
            return frame
        rows, values = self.space.listing(frame), list(outputs.values())
        packed = map(self.algebra.pack, evaluate(self.space, rows, values))
        types = self.space.types(frame, list(map(sql_of, values)))
        gated = self.space.gated(rows, rows.gates, **dict(zip(outputs, packed, strict=True)))
        return replace(gated, symbolic={**frame.symbolic, **dict(zip(outputs, types, strict=True))})

    def _unblocked(self, frame: Frame, values: Sequence[exp.Expr]) -> tuple[Frame, list[exp.Expr]]:
        """With every column split that keeps these values from becoming nodes."""
        values, branches = with_numbered_branches(self.space, frame, values)
        if branches:
            frame = self.computing(frame, branches)
        while symbolic := [value for value in values if is_symbolic(value, frame)]:
            if not (blocked := obstacles(self.space, frame, symbolic)):
                break
            frame = self.fixed(frame, blocked)
        return frame, values

    def _expanded(self, frame: Frame, values: list[exp.Expr]) -> tuple[Frame, list[exp.Expr]]:
        """Nodes are made row by row, so an `unnest` beside an aggregate must make its rows first.

        All such calls go into one SELECT, where DuckDB runs them side by side.
        """
        if not any(is_symbolic(value, frame) and returns_rows(value) for value in values):
            return frame, values
        parts: dict[str, str] = {}

        def named(part: exp.Expr) -> exp.Expr:
            if is_symbolic(part, frame) or not returns_rows(part):
                return part
            parts[name := self.space.name()] = sql_of(part)
            return column(name)

        values = [value.transform(named) for value in values]
        return frame.computing(parts), values

    def _place_of(self, name: str) -> str:
        """Where the aggregate or subquery behind a column stands."""
        found, pending = self.query.found, [name]
        sources = {
            own: value
            for plan in plans.walk(self.query.relation.plan, found.subqueries)
            for own, value in plans.definitions(plan).items()
            if value != column(own)
        }
        while pending and (name := pending.pop()) not in found.spellings:
            pending += names_in(sources[name]) if name in sources else []
        return self.query.parsed.place(found.spellings.get(name))


def may_have_spellings(sql_type: str) -> bool:
    """Whether a collation, or the units of an interval, can make different values equal."""
    return "VARCHAR" in sql_type or "INTERVAL" in sql_type


def _is_truth(frame: Frame, name: str) -> bool | None:
    """None for a fixed column."""
    return frame.symbolic[name] == "BOOLEAN" if name in frame.symbolic else None
