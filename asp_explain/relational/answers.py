"""A query's answers, each with its lineage."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Floats, Nodes
from asp_explain.errors import InputError, notify, suggest
from asp_explain.formulas.acyclic import untangle
from asp_explain.formulas.formula import FALSE, NOT, SUM, Formula, Groups
from asp_explain.formulas.walker import Walker
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.provenance import symbolic
from asp_explain.relational.provenance.algebra import Algebra, Number
from asp_explain.relational.provenance.frames import Frame, Listing, Workspace
from asp_explain.relational.queries import Output, Query, bound_of
from asp_explain.relational.selection import Key, Selection, describe, not_returned, select
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.written.select import RowsOf, all_rows
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import find

_MANY_CASES = 64

SHARED_KEY = (
    "On some subsets of the rows, several lines of the result may have one answer's key, as a "
    "total and a group of NULLs do. The scores explain their sum. To keep them apart, select a "
    "column that differs, such as `grouping(…)`."
)


@dataclass(frozen=True)
class AnswerShape:
    """Which outputs make an answer, and which aggregate is explained.

    Of an aggregate that is no number, Q says whether it has the value that it has on all rows.
    """

    keys: list[Output]
    aggregate: Output | None = None
    numeric: bool = True

    @property
    def shown(self) -> list[Output]:
        return self.keys if self.aggregate is None else [*self.keys, self.aggregate]


@dataclass(frozen=True)
class AnswerList:
    """The answers to explain: the values of their `columns`, and perhaps of an aggregate."""

    columns: list[str]
    keys: list[Key]
    _: KW_ONLY
    aggregate: str | None = None
    values: list[Any] | None = None  # Of the aggregate, as the query returns them.
    numeric: bool = True
    absent: int = 0  # So many answers, at the end, only some subset of the rows might return.

    @property
    def returned(self) -> int:
        """How many of the answers the query returns."""
        return len(self.keys) - self.absent

    @property
    def boolean(self) -> bool:
        """Whether Q is 0 or 1."""
        return self.values is None or not self.numeric

    def name(self, answer: int) -> str:
        """An answer by its values. That of a query without key columns has the empty name."""
        return describe(self.keys[answer]) if self.columns else ""

    def only(self, kept: Sequence[int]) -> Self:
        """Some of the answers. Those that the query returns must still come first."""
        return replace(
            self,
            keys=[self.keys[answer] for answer in kept],
            values=self.values and [self.values[answer] for answer in kept],
            absent=sum(answer >= self.returned for answer in kept),
        )


@dataclass(frozen=True)
class AnswerTable:
    """The listed answers in DuckDB: `relation` has the shown columns, and numbers them `answer`."""

    catalog: Catalog
    query: Query
    shape: AnswerShape
    listed: AnswerList
    relation: str

    def only(self, kept: Sequence[int], scratch: str) -> Self:
        """Some of the answers, numbered anew. `scratch` is a name that lasts as long as they do."""
        if list(kept) == list(range(len(self.listed.keys))):
            return self
        numbers = {"was": np.array(kept, dtype=np.int64), "answer": np.arange(len(kept))}
        self.catalog.register(scratch, numbers)
        renumbered = f"SELECT kept.answer, old.* EXCLUDE (answer) FROM {self.relation} old"
        relation = f"({renumbered} JOIN {scratch} kept ON kept.was = old.answer)"
        return replace(self, listed=self.listed.only(kept), relation=relation)


@dataclass(frozen=True)
class Answers(AnswerList):
    """`presence` is the node for "the query returns the answer", and `games` that of its Q."""

    formula: Formula
    presence: Nodes
    games: Nodes
    witnessed: bool = True  # False where aggregates leave no witnesses that could be counted.

    @property
    def negates(self) -> bool:
        """Whether deleting a row may make some node true."""
        return self.formula.compares or NOT in self.formula.kinds

    def only(self, kept: Sequence[int]) -> Self:
        return replace(
            super().only(kept), presence=self.presence[list(kept)], games=self.games[list(kept)]
        )

    def trimmed(self) -> Self:
        """Without the nodes that tracing made for rows that are no answers."""
        formula, roots = self.formula.part(np.append(self.presence, self.games))
        presence, games = np.split(roots, 2)
        return replace(self, formula=formula, presence=presence, games=games)

    @cached_property
    def on_all_rows(self) -> Floats:
        """The value of each node on the whole database."""
        return Walker(self.formula, present=self.formula.leaves).values


def shape_of(query: Query, catalog: Catalog, wanted: str | None, budget: Budget) -> AnswerShape:
    """Aggregates are explained where the other columns tell the rows apart; else all are keys."""
    keys = [output for output in query.outputs if not output.aggregated]
    aggregates = [output for output in query.outputs if output.aggregated]
    numbers = []
    if aggregates:
        with catalog.scratch() as scratch:
            rows = returned_rows(query, scratch, budget, whole=True)
            types = catalog.describe(rows)
            repeated = f"FROM {rows} SELECT 1 GROUP BY {_listed(keys) or '()'} HAVING count(*) > 1"
            if catalog.run(f"{repeated} LIMIT 1", budget).fetchall():
                keys, aggregates = query.outputs, []
        numbers = [output for output in aggregates if symbolic.is_numeric(types[output.column])]
    if wanted is not None:
        chosen = _named_aggregate(str(wanted), aggregates)
    elif aggregates:
        chosen = (numbers or aggregates)[0]
    else:
        return AnswerShape(keys)
    return AnswerShape(keys, chosen, chosen in numbers)


def unrounded_shape(
    query: Query, aggregate: Output, budget: Budget
) -> tuple[Query, AnswerShape] | None:
    """The query and its shape without the rounding around an aggregate; None if there is none."""
    if (found := query.unrounded(aggregate, budget)) is None:
        return None
    unrounded, value = found
    keys = [output for output in unrounded.outputs if not output.aggregated]
    return unrounded, AnswerShape(keys, replace(value, name=aggregate.name))


def _named_aggregate(wanted: str, aggregates: list[Output]) -> Output:
    by_name = {output.name: output for output in reversed(aggregates)}
    unspaced = {name.lower().replace(" ", ""): name for name in by_name}
    # `find` passes over signs and points, which tell `sum(-a)` from `sum(a)`.
    alike = [name for name in by_name if "(" not in name or _signs(name) == _signs(wanted)]
    name = find(wanted, alike) or unspaced.get(wanted.lower().replace(" ", ""))
    if name is None:
        message = f"no aggregate column is called `{wanted}`. {suggest(wanted, by_name)}"
        raise InputError(message, "column")
    return by_name[name]


def _signs(text: str) -> list[str]:
    return [mark for mark in text if mark in "-."]


@contextmanager
def listed_answers(
    catalog: Catalog,
    query: Query,
    shape: AnswerShape,
    selection: Selection,
    budget: Budget,
    whole: bool = False,
    others: str | None = None,
) -> Iterator[AnswerTable]:
    """The selected answers that the query returns, and then those in a table of `others`' keys.

    They come in the query's order if it has one, and else sorted: DuckDB's changes from run to run.
    """
    with catalog.scratch() as scratch:
        rows, order = returned_rows(query, scratch, budget, whole=whole), "ALL"
        if query.ordered:
            catalog.run(f"CREATE TABLE {(stored := scratch())} AS FROM {rows}", budget)
            rows, order = stored, "min(rowid)"
        columns, table = _listed(shape.shown) or "1", scratch()
        distinct = f"SELECT {columns} FROM {rows} GROUP BY {columns} ORDER BY {order}"
        catalog.run(f"CREATE TABLE {table} AS {distinct}", budget)
        absent = 0
        if others is not None:
            present = returned_rows(query, scratch, budget, whole=True)
            keys = f"(FROM {others} EXCEPT SELECT {_listed(shape.keys) or 1} FROM {present})"
            items = ", ".join(one.column if one in shape.keys else "NULL" for one in shape.shown)
            added = f"SELECT {items or 1} FROM {keys} ORDER BY ALL"
            catalog.run(f"INSERT INTO {table} {added}", budget)
            [(absent,)] = catalog.run(f"SELECT count(*) FROM {keys}", budget).fetchall()

        lines = catalog.run(f"FROM {table}", budget).fetchall()
        listed = AnswerList(
            [output.name for output in shape.keys],
            [line[: len(shape.keys)] for line in lines],
            aggregate=shape.aggregate.name if shape.aggregate else None,
            values=[line[-1] for line in lines] if shape.aggregate else None,
            numeric=shape.numeric,
            absent=absent,
        )
        chosen = select(listed.columns, listed.keys, selection)
        if not chosen and selection is not None:
            raise not_returned(listed.columns, listed.keys, selection)
        relation = f"(SELECT rowid AS answer, * FROM {table})"
        yield AnswerTable(catalog, query, shape, listed, relation).only(chosen, scratch())


def trace_answers(
    table: AnswerTable, exogenous: Exogenous, budget: Budget, with_values: bool = True
) -> Answers:
    """The lineage of each listed answer. Without values, its game is just its presence."""
    query, shape, listed = table.query, table.shape, table.listed
    aggregate = shape.aggregate.column if shape.aggregate and with_values else None
    number = aggregate if shape.numeric else None
    keys = [output.column for output in shape.keys]
    fixed = keys if aggregate is None or shape.numeric else [*keys, aggregate]
    with table.catalog.scratch() as scratch:
        space = Workspace(table.catalog, scratch, exogenous, budget)
        algebra, answer = space.algebra, space.name()
        space.answers = Frame((table.relation,), tuple(keys)) if keys else None
        if not number and None not in (listed.values or ()):
            space.explained = aggregate
        frame = query.trace(space, fixed, number).computing({})
        rows = space.listing(_of_listed(space, frame, table, answer, aggregate))
        groups = Groups(space.values(rows, [answer])[0], len(listed.keys))
        games = presence = space.builder.some_in(groups, rows.gates)
        if number:
            [value] = symbolic.evaluate(space, rows, [plans.column(number)])
            games = _totals(algebra, groups, rows.gates, algebra.number(value))
            if (groups.sizes > 1).any() and _stacks_rows(query):
                notify(SHARED_KEY)
        elif aggregate:
            [has_value] = space.values(rows, [aggregate])
            games = space.builder.some_in(groups, np.where(has_value, rows.gates, FALSE))
    formula, (presence, games) = untangle(space.builder.build(), np.stack([presence, games]))
    return Answers(
        listed.columns,
        listed.keys,
        formula,
        presence,
        games,
        witnessed=not query.has_aggregates,
        aggregate=listed.aggregate,
        values=listed.values,
        numeric=listed.numeric,
        absent=listed.absent,
    )


def _stacks_rows(query: Query) -> bool:
    """Whether its lines are those of a UNION ALL or of several groupings, which may share a key."""
    plan = bound.relation.plan if (bound := bound_of(query)) else None
    while isinstance(plan, plans.Project | plans.Filter | plans.Window):
        plan = plan.input
    return isinstance(plan, plans.SetOperation) and plan.is_union_all


def _totals(algebra: Algebra, groups: Groups, gates: Nodes, amount: Number) -> Nodes:
    """For each answer, the sum of the amounts of its rows that are present.

    A join on a rank makes hundreds of cases with one amount. That is multiplied by their number,
    so that a change in it touches one node and not one for each case.
    """
    builder, lines = algebra.builder, np.column_stack([groups.of, amount.known, amount.value])
    counts, kept = gates.copy(), np.ones(len(gates), dtype=bool)
    if len(crowded := np.flatnonzero(groups.sizes[groups.of] >= _MANY_CASES)):
        _, which, sizes = np.unique(lines[crowded], axis=0, return_inverse=True, return_counts=True)
        is_shared = sizes[which] >= _MANY_CASES
        cases = crowded[is_shared]
        _, firsts, shared = np.unique(which[is_shared], return_index=True, return_inverse=True)
        counts[cases[firsts]] = builder.grouped(SUM, Groups(shared, len(firsts)), gates[cases])
        kept[np.delete(cases, firsts)] = False
    values = algebra.guarded(amount.known[kept], amount.value[kept])
    return builder.grouped(SUM, groups[kept], algebra.guarded(counts[kept], values))


def _of_listed(
    space: Workspace, frame: Frame, table: AnswerTable, answer: str, aggregate: str | None
) -> Frame:
    """The derivations of the listed answers, with each one's number in the column `answer`.

    An `aggregate` that is no number is replaced by whether it has the listed value.
    """
    theirs = {output.column: space.name() for output in table.shape.shown}
    same = {ours: f"{ours} IS NOT DISTINCT FROM {name}" for ours, name in theirs.items()}
    items = [f"answer AS {answer}", *(f"{ours} AS {name}" for ours, name in theirs.items())]
    listed = Frame((f"(SELECT {', '.join(items)} FROM {table.relation})",), (answer,))
    joined = frame.times(listed).where(*(same[key.column] for key in table.shape.keys))
    if aggregate is None:
        return joined.keeping([answer])
    if table.shape.numeric:
        return joined.keeping([answer, aggregate])
    return joined.keeping([answer]).computing({aggregate: same[aggregate]})


def trace_candidates(
    query: Query,
    catalog: Catalog,
    exogenous: Exogenous,
    budget: Budget,
    shape: AnswerShape | None = None,
) -> Answers:
    """Every answer that some sub-instance might return. By default, all outputs make the key."""
    outputs = shape.keys if shape else query.outputs
    with catalog.scratch() as scratch:
        space = Workspace(catalog, scratch, exogenous, budget)
        rows = space.listing(query.trace(space, [output.column for output in outputs], None))
        return candidates_among(rows, outputs, space)


def candidates_among(rows: Listing, outputs: Sequence[Output], space: Workspace) -> Answers:
    """An answer for each different value of the outputs in some traced rows."""
    columns = [output.column for output in outputs]
    groups, heads = space.group(rows, columns)
    listing = f"SELECT {', '.join([*columns, '0'])} FROM {heads.table}"
    keys = [row[:-1] for row in space.catalog.run(listing, space.budget).fetchall()]
    roots = space.builder.some_in(groups, rows.gates)
    formula, presence = untangle(space.builder.build(), roots)
    return Answers([output.name for output in outputs], keys, formula, presence, presence)


def returned_rows(
    query: Query,
    scratch: Callable[[], str],
    budget: Budget,
    rows_of: RowsOf = all_rows,
    whole: bool = False,
) -> str:
    """`Query.plain` as a relation, under the names that the outputs have in a traced frame."""
    select = query.plain(scratch, budget, rows_of, whole)
    return f"({select}) AS returned({_listed(query.outputs) or 'holds'})"


def _listed(outputs: Sequence[Output]) -> str:
    return ", ".join(output.column for output in outputs)
