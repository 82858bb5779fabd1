"""Lineage over cells: a derivation is lost when a cell that it tests or returns becomes NULL."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from sqlglot import exp

from asp_explain.arrays import Rows
from asp_explain.asp.syntax import Statement
from asp_explain.errors import UnsupportedError, notify
from asp_explain.formulas.formula import TRUE
from asp_explain.relational.answers import AnswerTable
from asp_explain.relational.catalog import ROW, Catalog, Stored, quote
from asp_explain.relational.constraints.classification import as_joins
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.violations import null_under_not
from asp_explain.relational.datalog.evaluation import evaluate
from asp_explain.relational.provenance.frames import Frame, Workspace
from asp_explain.relational.provenance.joins import union_all
from asp_explain.relational.provenance.symbolic import sql_of
from asp_explain.relational.queries import Query, RuleQuery, SqlQuery
from asp_explain.relational.replay import ReplayedGame
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.written.select import RowsOf, all_rows
from asp_explain.runtime.budget import Budget
from asp_explain.text import counted

_MOST_BRANCHES = 256

# What is NULL whenever one of its arguments is.
_STRICT = (
    *(exp.Column, exp.Paren, exp.Not, exp.Neg, exp.Cast, exp.Like, exp.ILike, exp.DPipe),
    *plans.COMPARISONS,
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Abs, exp.Round),
    *(exp.Lower, exp.Upper, exp.Length, exp.Substring, exp.Trim),
    *(exp.Extract, exp.Year, exp.Month, exp.Day),
)
_SPELLINGS: dict[type[exp.Expr], str] = {
    exp.Is: "IS NULL, IS TRUE or IS FALSE",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
    exp.Tuple: "a row of values",
}


class CellQuery(Query):
    """A query whose traced leaves are the cells of `players`, in the place of rows."""

    def __init__(self, query: Query, catalog: Catalog, constraints: Constraints | None) -> None:
        self.text, self.tables = query.text, query.tables
        self.outputs, self.ordered = query.outputs, query.ordered
        names = [*query.tables, *(constraints.columns if constraints else ())]
        self.players = Players.cells_of(catalog, map(catalog.table, names))
        self._query = query

    @property
    def limited(self) -> bool:
        return self._query.limited

    @property
    def hierarchical(self) -> None:
        return None

    def plain(
        self,
        scratch: Callable[[], str],
        budget: Budget,
        rows_of: RowsOf = all_rows,
        whole: bool = False,
    ) -> str:
        return self._query.plain(scratch, budget, rows_of, whole)

    def trace(self, space: Workspace, keys: list[str], value: str | None) -> Frame:
        cells = _CellTracer(space, self.players.width, self.text.name)
        if isinstance(query := self._query, RuleQuery):
            return union_all(space, list(cells.of_rules(query)))
        if not isinstance(query, SqlQuery):
            raise UnsupportedError("cells are scored for plain rules only.", self.text.name)
        branches = cells.of_plan(query.bound.relation.plan, query)
        return union_all(space, [branch.returning(keys) for branch in branches])


@dataclass(frozen=True)
class CellGame(ReplayedGame):
    """The players are cells, and those that are absent are NULL."""

    cells: Players

    @property
    def scanned_rows(self) -> int:
        return self.table.query.row_count

    def players(self, budget: Budget) -> Rows:
        own: list[Rows] = [np.zeros(0, dtype=np.int64)]
        for stored in self.table.query.tables.values():
            rows = self.exogenous.endogenous(self.table.catalog, stored, budget)
            own.append(self.cells.of(stored, rows - stored.offset, stored.columns).ravel())
        return np.sort(np.concatenate(own))

    def sub_instance(self, present: Rows) -> RowsOf:
        names = self.cells.names(present)

        def value(stored: Stored, column: str) -> str:
            rows = [row for table, row, own in names if (table, own) == (stored.table.name, column)]
            fixed = self.exogenous.is_exogenous(stored.table)
            stays = f"{fixed} OR list_contains({rows}, {ROW})"
            return f"if({stays}, {quote(column)}, NULL) AS {quote(column)}"

        def rows_of(stored: Stored) -> str:
            values = [value(stored, column) for column in stored.columns]
            return f"(SELECT {', '.join([*values, ROW])} FROM {stored.sql})"

        return rows_of


def without_nulls(table: AnswerTable, scratch: str) -> AnswerTable:
    """Nulling a cell can also make an answer that holds a NULL, which its lineage does not say."""
    keys = table.listed.keys
    kept = [line for line, key in enumerate(keys) if None not in key]
    if len(kept) < len(keys):
        notify(f"skipped {counted(len(keys) - len(kept), 'answer')} with a NULL.")
    return table.only(kept, scratch)


@dataclass(frozen=True)
class _Branch:
    """One way through the query's unions and ORs.

    Each cell's gate travels as a column of the frame. At the end, the gates of the cells that were
    tested or are returned become the frame's own.
    """

    frame: Frame
    reads: Mapping[str, frozenset[str]]  # The gates behind each column.
    tested: frozenset[str] = frozenset()

    def times(self, other: "_Branch") -> "_Branch":
        reads = {**self.reads, **other.reads}
        return _Branch(self.frame.times(other.frame), reads, self.tested | other.tested)

    def returning(self, keys: list[str]) -> Frame:
        gates = sorted(self.tested.union(*(self.reads[key] for key in keys)))
        return replace(self.frame, columns=tuple(keys), gates=tuple(gates))


@dataclass(frozen=True)
class _CellTracer:
    space: Workspace
    width: int
    place: str

    def of_rules(self, query: RuleQuery) -> Iterator[Frame]:
        joins = [as_joins(rule, query.datalog) for rule in query.rules]
        if None in joins:
            raise self._refusal("negation or recursion")
        rules = [rule for own in joins for rule in own or ()]
        space, stored = self.space, query.datalog.load(self.space.budget)
        tables = {
            name: f"(SELECT *, {self._gates(one, one.columns, _gate_name)} FROM {one.sql})"
            for name, one in stored.items()
        }
        relations = evaluate(query.datalog.under(rules), tables, space.scratch, space.budget)
        return (self._of_rule(rule, query, relations) for rule in rules)

    def _of_rule(self, rule: Statement, query: RuleQuery, relations: Mapping[str, str]) -> Frame:
        join = query.datalog.join(rule)
        for table, column in join.only_negated:
            raise null_under_not(table, column, rule.place)
        used = [*join.head, *(side for _, *sides in join.tests for side in sides)]
        cells = sorted({one.column for one in used if one.column and one.column[1] != ROW})
        gates = {self.space.name(): f"{alias}.{_gate_name(column)}" for alias, column in cells}
        extra = [f"{sql} AS {name}" for name, sql in gates.items()]
        select = join.sql(lambda predicate, _: relations[predicate], extra)
        return Frame((f"({select})",), tuple(one.column for one in query.outputs), tuple(gates))

    def of_plan(self, plan: plans.Plan, query: SqlQuery) -> list[_Branch]:
        inputs = [self.of_plan(child, query) for child in plans.children(plan)]
        match plan:
            case plans.Scan():
                return [self._scan(plan, query.tables[plan.table.name])]
            case plans.Filter():
                return self._filter(inputs[0], plan.condition)
            case plans.Join(kind="inner"):
                pairs = [left.times(right) for left in inputs[0] for right in inputs[1]]
                return self._filter(pairs, plan.condition)
            case plans.Project():
                return [self._project(branch, plan.outputs) for branch in inputs[0]]
            case plans.Aggregate() if plan.keys and not plan.calls:
                return [self._project(branch, plan.keys) for branch in inputs[0]]
            case plans.SetOperation(operator="union"):
                return inputs[0] + inputs[1]
        raise self._refusal("an aggregate, outer join, difference, recursion or list of values")

    def _scan(self, plan: plans.Scan, stored: Stored) -> _Branch:
        names = {own: name for name, own in plan.columns.items() if own in stored.columns}
        gates = {own: self.space.name() for own in names}
        items = [f"{quote(own)} AS {name}, " for own, name in names.items()]
        select = f"SELECT {''.join(items)}{self._gates(stored, names, gates.__getitem__)}"
        frame = Frame((f"({select} FROM {stored.sql})",), (*names.values(), *gates.values()))
        return _Branch(frame, {names[own]: frozenset([gate]) for own, gate in gates.items()})

    def _gates(self, stored: Stored, columns: Iterable[str], name: Callable[[str], str]) -> str:
        """A cell of an exogenous row, or one that is NULL already, is no player."""
        order, fixed = list(stored.table.columns), f"({self.space.gate_of(stored)}) = {TRUE}"
        gates = (
            f"CASE WHEN {fixed} OR {quote(column)} IS NULL THEN {TRUE} ELSE -1 - {self.width} * "
            f"({ROW} + {stored.offset}) - {order.index(column)} END AS {name(column)}"
            for column in columns
        )
        return ", ".join(gates) or "1"

    def _filter(self, branches: list[_Branch], condition: exp.Expr) -> list[_Branch]:
        for part in plans.conjuncts(condition):
            if isinstance(part, exp.Or):
                branches = [one for side in part.flatten() for one in self._filter(branches, side)]
            else:
                branches = [self._where(branch, part) for branch in branches]
        if len(branches) > _MOST_BRANCHES:
            raise self._refusal(f"more than {_MOST_BRANCHES} alternatives")
        return branches

    def _where(self, branch: _Branch, condition: exp.Expr) -> _Branch:
        tested = branch.tested | self._reads(branch, _not_null_test(condition) or condition)
        return replace(branch, frame=branch.frame.where(sql_of(condition)), tested=tested)

    def _project(self, branch: _Branch, outputs: Mapping[str, exp.Expr]) -> _Branch:
        frame = branch.frame.computing({name: sql_of(value) for name, value in outputs.items()})
        reads = {name: self._reads(branch, value) for name, value in outputs.items()}
        return replace(branch, frame=frame, reads=reads)

    def _reads(self, branch: _Branch, value: exp.Expr) -> frozenset[str]:
        for node in value.walk():
            if not _is_strict(node) and plans.names_in(node):
                raise self._refusal(f"{_spelling(node)} here, which a NULL need not make fail")
        if not branch.reads.keys() >= set(names := plans.names_in(value)):
            raise self._refusal("a subquery in an expression")
        return frozenset().union(*(branch.reads[name] for name in names))

    def _refusal(self, what: str) -> UnsupportedError:
        return UnsupportedError(
            f"cells are explained for joins, comparisons and unions, not for {what}. "
            "Explain the rows instead.",
            self.place,
        )


def _is_strict(node: exp.Expr) -> bool:
    """IN and BETWEEN are, if all their columns stand on the left."""
    if isinstance(node, exp.In | exp.Between):
        return plans.names_in(node) == plans.names_in(node.this)
    return isinstance(node, _STRICT)


def _spelling(node: exp.Expr) -> str:
    """What a user calls an operator or a function."""
    if isinstance(node, exp.Anonymous):
        return node.name.upper()
    return _SPELLINGS.get(type(node), node.key.upper())


def _gate_name(column: str) -> str:
    return quote(f"{ROW} {column}")


def _not_null_test(condition: exp.Expr) -> exp.Expr | None:
    """The `x` of `x IS NOT NULL`."""
    negated = isinstance(condition, exp.Not)
    test = condition.this.unnest() if negated else condition
    is_null = isinstance(test, exp.Is) and isinstance(test.expression, exp.Null)
    return test.this if is_null and negated != bool(test.args.get("negate")) else None
