"""A query's answers, each with its lineage."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from asp_explain.arrays import Ints, Nodes
from asp_explain.errors import InputError, UnsupportedError, suggest
from asp_explain.formulas.acyclic import untangle
from asp_explain.formulas.formula import FALSE, SUM, Formula, Groups
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.provenance import symbolic
from asp_explain.relational.provenance.frames import Frame, Workspace
from asp_explain.relational.provenance.infinities import Extended
from asp_explain.relational.queries import Output, Query
from asp_explain.relational.selection import Key, Selection, describe, not_returned, select
from asp_explain.relational.sql.plan import column
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import find


@dataclass(frozen=True)
class AnswerList:
    """The answers to explain: the values of their `columns`, and perhaps of an aggregate."""

    columns: list[str]
    keys: list[Key]
    _: KW_ONLY
    aggregate: str | None = None
    values: list[Any] | None = None  # Of the aggregate, as the query returns them.


@dataclass(frozen=True)
class Answers(AnswerList):
    """`presence` is the node for "the query returns the answer", and `games` that of its Q."""

    formula: Formula
    presence: Nodes
    games: Nodes
    witnessed: bool = True  # False where aggregates leave no witnesses that could be counted.


@dataclass(frozen=True)
class AnswerShape:
    """Which outputs make an answer, and which aggregate is explained."""

    keys: list[Output]
    aggregate: Output | None = None
    numeric: bool = True


def shape_of(query: Query, catalog: Catalog, wanted: str | None, budget: Budget) -> AnswerShape:
    """Aggregates are explained where the other columns tell the rows apart; else all are keys."""
    keys = [output for output in query.outputs if not output.aggregated]
    aggregates = {output.name: output for output in reversed(query.outputs) if output.aggregated}
    numeric: list[Output] = []
    if aggregates:
        with catalog.scratch() as scratch:
            rows = _named(query, query.plain(scratch, budget, whole=True))
            types = catalog.describe(rows)
            repeated = f"FROM {rows} SELECT 1 GROUP BY {_listed(keys) or '()'} HAVING count(*) > 1"
            if catalog.run(f"{repeated} LIMIT 1", budget).fetchall():
                keys, aggregates = query.outputs, {}
        numeric = [
            one
            for one in query.outputs
            if one not in keys and symbolic.is_numeric(types[one.column])
        ]
    if wanted is not None:
        tight = {name.replace(" ", ""): name for name in aggregates}
        name = find(wanted, aggregates) or tight.get(wanted.lower().replace(" ", ""))
        if name is None:
            raise InputError(
                f"no aggregate column is called `{wanted}`. {suggest(wanted, aggregates)}", "column"
            )
        return AnswerShape(keys, aggregates[name], aggregates[name] in numeric)
    return AnswerShape(
        keys, next(iter(numeric or aggregates.values()), None), bool(numeric) or not aggregates
    )


def trace_answers(
    query: Query,
    shape: AnswerShape,
    selection: Selection,
    place: tuple[Catalog, Exogenous],
    budget: Budget,
) -> Answers:
    """The answers that the query returns, or those of them that are selected."""
    catalog, exogenous = place
    with catalog.scratch() as scratch:
        space = Workspace(catalog, scratch, exogenous, budget)
        shown = [*shape.keys, *filter(None, [shape.aggregate])]
        table = _distinct(space, query, shown)
        rows = catalog.run(f"FROM {table}", budget).fetchall()
        keys = rows if shown and not shape.aggregate else [row[:-1] for row in rows]
        names = [output.name for output in shape.keys]
        chosen = select(names, keys, selection)
        if not chosen and selection is not None:
            raise not_returned(names, keys, selection)
        answers = _trace(space, query, shape, table, np.array(chosen, dtype=np.int64))
    values = [rows[line][-1] for line in chosen] if shape.aggregate and shape.numeric else None
    answers = replace(answers, keys=[keys[line] for line in chosen], values=values)
    if (lost := np.flatnonzero(answers.presence == FALSE)).size:
        raise untraceable(answers.keys[lost[0]])
    return answers


def trace_candidates(
    query: Query,
    catalog: Catalog,
    exogenous: Exogenous,
    budget: Budget,
    shape: AnswerShape | None = None,
) -> Answers:
    """Every answer that some sub-instance might return. By default, all outputs make the key."""
    shape = AnswerShape(shape.keys if shape else query.outputs)
    with catalog.scratch() as scratch:
        space = Workspace(catalog, scratch, exogenous, budget)
        columns = [output.column for output in shape.keys]
        rows = space.listing(query.trace(space, Extended(space.builder), columns, None))
        groups, heads = space.group(rows, columns)
        keys = catalog.run(
            f"SELECT {', '.join([*columns, '0'])} FROM {heads.table}", budget
        ).fetchall()
    roots = space.builder.some_in(groups, rows.gates)
    formula, presence = untangle(space.builder.build(), roots)
    names = [output.name for output in shape.keys]
    return Answers(names, [key[:-1] for key in keys], formula, presence, presence)


def untraceable(key: Key) -> UnsupportedError:
    return UnsupportedError(
        f"the answer {describe(key)} hangs on the rounding of floats in an aggregate, so it has "
        "no exact lineage. Cast the aggregated column to DECIMAL."
    )


def _trace(space: Workspace, query: Query, shape: AnswerShape, table: str, chosen: Ints) -> Answers:
    columns = [output.column for output in shape.keys]
    value = shape.aggregate.column if shape.aggregate and shape.numeric else None
    algebra, number, lines = Extended(space.builder), space.name(), space.scratch()
    frame = query.trace(space, algebra, columns, value).computing({})
    space.catalog.register(lines, {"line": chosen, number: np.arange(len(chosen))})
    theirs = {space.name(): name for name in columns}
    items = ", ".join([number, *(f"{name} AS {new}" for new, name in theirs.items())])
    wanted = Frame(
        (f"(SELECT {items} FROM {table} JOIN {lines} ON line = {table}.rowid)",), (number,)
    )
    same = (f"{name} IS NOT DISTINCT FROM {new}" for new, name in theirs.items())
    rows = space.listing(frame.times(wanted).where(*same).keeping([number, *filter(None, [value])]))
    groups = Groups(space.values(rows, [number])[0], len(chosen))
    games = presence = space.builder.some_in(groups, rows.gates)
    if value is not None:
        [amount] = map(algebra.number, symbolic.evaluate(space, algebra, rows, [column(value)]))
        terms = algebra.guarded(rows.gates, algebra.guarded(amount.known, amount.value))
        games = space.builder.grouped(SUM, groups, terms)
    names = [output.name for output in shape.keys]
    aggregate = shape.aggregate.name if shape.aggregate else None
    formula, (presence, games) = untangle(space.builder.build(), np.stack([presence, games]))
    witnessed = not query.has_aggregates
    return Answers(names, [], formula, presence, games, witnessed, aggregate=aggregate)


def _named(query: Query, select: str) -> str:
    return f"({select}) AS returned({_listed(query.outputs) or 'holds'})"


def _listed(outputs: Sequence[Output]) -> str:
    return ", ".join(output.column for output in outputs)


def _distinct(space: Workspace, query: Query, outputs: list[Output]) -> str:
    """In the query's order if it has one, else sorted: DuckDB's changes from run to run."""
    rows, order = _named(query, query.plain(space.scratch, space.budget)), "ALL"
    if query.ordered:
        rows, order = space.store(f"FROM {rows}"), "min(rowid)"
    columns = _listed(outputs) or "1"
    return space.store(f"SELECT {columns} FROM {rows} GROUP BY {columns} ORDER BY {order}")
