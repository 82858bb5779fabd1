"""What each player adds to a measure, added up by DuckDB, and which rows a query joins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Floats, Ints, Nodes, Rows
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.formulas.dnf import Extent, flatten
from asp_explain.formulas.formula import DIVIDE, ROW, SUM, TRUE, Formula, FormulaBuilder, Groups
from asp_explain.formulas.ragged import owners_of
from asp_explain.formulas.walker import Walker
from asp_explain.relational.answers import Answers, AnswerTable
from asp_explain.relational.catalog import Catalog, Stored
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.measures import Measure
from asp_explain.relational.provenance.frames import Frame, Workspace
from asp_explain.relational.provenance.selects import trace_select
from asp_explain.relational.queries import Query, SqlQuery
from asp_explain.relational.sql import plan as plans
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

ALWAYS = -1  # In place of a player, for what the exogenous rows add.


@dataclass(frozen=True)
class Sums:
    """Lines of an answer, a player and what it adds. The denominators of a total count its rows."""

    answers: Ints
    players: Rows
    numerators: Floats
    denominators: Floats


def player_sums(
    table: AnswerTable,
    measure: Measure,
    exogenous: Exogenous,
    budget: Budget,
    copies: Mapping[str, Stored] | None = None,
) -> Sums:
    """Raises `Declined` unless each row that is aggregated needs at most one player, and no more.

    `copies` stand in for some of the query's tables.
    """
    keys = [output.column for output in table.shape.keys]
    with table.catalog.scratch() as scratch:
        space = Workspace(table.catalog, scratch, exogenous, budget)
        try:
            frame = _traced(table.query, measure.rows, list(measure.rows.outputs), space, copies)
            same = [f"traced.{key} IS NOT DISTINCT FROM listed.{key}" for key in keys]
            totals = f"fsum({measure.numerator}), fsum({measure.denominator or 1})"
            groups = ", ".join(["answer", *frame.gates])
            numerators, denominators, sound, answers, *gates = space.fetch(
                f"SELECT {totals}, bool_and({measure.is_sound}), {groups} "
                f"FROM ({frame.select()}) traced "
                f"JOIN (SELECT {', '.join(['answer', *keys])} FROM {table.relation}) listed "
                f"ON {' AND '.join(same) or 'true'} GROUP BY {groups} ORDER BY {groups}"
            )
        except (InputError, UnsupportedError) as error:
            raise Declined(str(error)) from error
    if not sound.all():
        raise Declined("a value is not finite, or is NULL in only one of two sums")
    players = _sole_players(space.builder, gates, len(answers))
    return Sums(answers, players, np.asarray(numerators), np.asarray(denominators))


def _sole_players(builder: FormulaBuilder, gates: Sequence[Ints], lines: int) -> Rows:
    """The one player in each line's gates, or `ALWAYS`. The gates are those of a `Frame`."""
    formula, players = builder.build(), np.full(lines, ALWAYS)
    for gate in gates:
        nodes = np.where(gate < 0, TRUE, gate)
        if ((nodes != TRUE) & (formula.kinds[nodes] != ROW)).any():
            raise Declined("whether a row counts depends on other rows")
        own = np.where(gate < 0, -1 - gate, formula.rows[nodes])
        if ((own != ALWAYS) & (players != ALWAYS) & (own != players)).any():
            raise Declined("the query joins rows of different players")
        players = np.maximum(players, own)
    return players


def summed_answers(table: AnswerTable, exogenous: Exogenous, budget: Budget) -> Answers:
    """The lineage of a measure, with one term for each player in place of one for each row."""
    measure, listed = Measure.of(table.query, table.shape), table.listed
    sums, builder = player_sums(table, measure, exogenous, budget), FormulaBuilder()
    players = np.unique(sums.players[sums.players != ALWAYS])
    leaves = np.append(builder.rows(players), TRUE)
    gates = leaves[np.where(sums.players == ALWAYS, -1, players.searchsorted(sums.players))]
    groups = Groups(sums.answers, len(listed.keys))
    games = builder.grouped(SUM, groups, gates, sums.numerators)
    if measure.denominator:
        denominators = builder.grouped(SUM, groups, gates, sums.denominators)
        games = builder.add(DIVIDE, np.column_stack([games, denominators]))
    presence = builder.some_in(groups, gates) if measure.grouped else np.full(groups.count, TRUE)
    return Answers(
        listed.columns,
        listed.keys,
        builder.build(),
        presence,
        games,
        witnessed=False,
        aggregate=listed.aggregate,
        values=listed.values,
    )


def joined_rows(
    catalog: Catalog, query: Query, one: Stored, other: Stored, budget: Budget
) -> tuple[Rows, Rows]:
    """The distinct pairs of players that the query's joins and filters bring together.

    Every id of `one` must be below every id of `other`. Raises `UnsupportedError` if a row of
    `one` is in no pair, but may have a partner and count all the same.
    """
    names = {one.table.name, other.table.name}
    exogenous = Exogenous.all_but(query.tables, *names)
    copies = {stored.table.name: stored for stored in (one, other)}
    with catalog.scratch() as scratch:
        space = Workspace(catalog, scratch, exogenous, budget)
        plan = plans.Project(_joining_plan(query, names), {})
        roots = space.listing(_traced(query, plan, [], space, copies)).gates
    formula = space.builder.build()
    # A row that an outer join leaves without a partner has a negation, and cannot be listed.
    listable = Extent.of(formula).listable(roots)
    witnesses = flatten(formula, roots[listable])
    ids, owners = witnesses.rows, owners_of(witnesses.starts)
    is_own = ids < other.offset
    # A witness's lowest and highest partner are enough to show that a row has several.
    count = len(witnesses.starts) - 1
    lowest, highest = np.full(count, np.iinfo(np.int64).max), np.full(count, -1)
    np.minimum.at(lowest, owners[~is_own], ids[~is_own])
    np.maximum.at(highest, owners[~is_own], ids[~is_own])
    matched = is_own & (highest[owners] >= 0)
    partners, width = np.stack([lowest, highest])[:, owners[matched]], other.size
    keys = ids[matched] * width + partners - other.offset
    rows, partner_rows = np.divmod(np.unique(keys), width)
    [(size,)] = catalog.run(f"SELECT count(*) FROM {one.sql}", budget).fetchall()
    some_are_unpaired = len(np.unique(rows)) < size
    if some_are_unpaired and (
        _counts_outside_the_join(query, plan, one.table.name)
        or _some_hold(formula, roots[~listable])
    ):
        raise UnsupportedError(
            f"the query ranks or totals rows apart from joining `{one.table.name}` to "
            f"`{other.table.name}`, so it does not show each row's partner. Use a column of "
            f"`{one.table.name}`, or join the two tables beforehand.",
            "by",
        )
    return rows, partner_rows


def _counts_outside_the_join(query: Query, joining: plans.Plan, table: str) -> bool:
    """Whether a row that the join or a filter drops may still bear on the value."""
    assert isinstance(query, SqlQuery)
    subqueries = query.bound.found.subqueries

    def scans(plan: plans.Plan) -> int:
        operators = plans.walk(plan, subqueries)
        return sum(isinstance(one, plans.Scan) and one.table.name == table for one in operators)

    windows = (one for one in plans.walk(joining, subqueries) if isinstance(one, plans.Window))
    return scans(query.bound.relation.plan) > 1 or any(map(scans, windows))


def _some_hold(formula: Formula, nodes: Nodes) -> bool:
    """With all rows present."""
    if not len(nodes):
        return False
    part, roots = formula.part(nodes)
    return bool(Walker(part, present=part.leaves).values[roots].any())


def _joining_plan(query: Query, names: set[str]) -> plans.Plan:
    """What goes into the lowest aggregation or window over both tables; else the whole plan."""
    if not isinstance(query, SqlQuery):
        raise UnsupportedError("segments by another table's column need a query in SQL.", "by")
    subqueries, found = query.bound.found.subqueries, query.bound.relation.plan
    for plan in plans.walk(found, subqueries):
        if not isinstance(plan, plans.Aggregate | plans.Window):
            continue
        if not plans.free_names(plan, subqueries):
            scans = (one for one in plans.walk(plan, subqueries) if isinstance(one, plans.Scan))
            if names <= {scan.table.name for scan in scans}:
                found = plan.input
    return found


def _traced(
    query: Query,
    plan: plans.Plan,
    columns: list[str],
    space: Workspace,
    copies: Mapping[str, Stored] | None,
) -> Frame:
    """The frame of a part of a query's plan."""
    assert isinstance(query, SqlQuery)
    relation = replace(query.bound.relation, plan=plan)
    bound = replace(query.bound, relation=relation, tables={**query.tables, **(copies or {})})
    return trace_select(bound, space, columns, None)
