"""What each player adds to a measure, added up by DuckDB."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import WHOLE_FLOATS, Floats, Ints, Rows
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.formulas.formula import (
    DIVIDE,
    ROW,
    SUM,
    TRUE,
    FormulaBuilder,
    Groups,
)
from asp_explain.formulas.rationals import FLOAT_NOISE, MOST_DIGITS
from asp_explain.relational.answers import Answers, AnswerTable
from asp_explain.relational.catalog import Stored
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.measures import Measure
from asp_explain.relational.provenance.frames import Frame, Workspace
from asp_explain.relational.provenance.selects import trace_select
from asp_explain.relational.queries import Query, SqlQuery
from asp_explain.relational.sql import plan as plans
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

ALWAYS = -1  # In place of a player, for what the exogenous rows add.
_KEPT_BY_CANCELLING = 1e-6  # A sum that is a smaller part of its terms has under ten good digits.


@dataclass(frozen=True)
class Sums:
    """Lines of an answer, a player and what it adds. The denominators of a total count its rows."""

    answers: Ints
    players: Rows
    numerators: Floats
    denominators: Floats


def without_noise(sums: Floats, sizes: Floats) -> Floats:
    """Each sum as the decimal that it stands for, if any: 0.1 + 0.2 − 0.3 is 0.

    `sizes` are the sums of the terms without their signs.
    """
    digits = 14 - np.floor(np.log10(np.maximum(sizes, 1)))
    scale = 10 ** np.clip(digits, 0, MOST_DIGITS)
    decimals = np.rint(sums * scale) / scale
    return np.where(np.abs(decimals - sums) <= FLOAT_NOISE * sizes, decimals, sums)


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
            frame = traced_part(
                table.query, measure.rows, list(measure.rows.outputs), space, copies
            )
            same = [f"traced.{key} IS NOT DISTINCT FROM listed.{key}" for key in keys]
            terms = measure.numerator, measure.denominator or "1", *measure.sizes
            totals = ", ".join(f"fsum({term})" for term in terms)
            groups = ", ".join(["answer", *frame.gates])
            top, bottom, top_size, bottom_size, sound, answers, *gates = space.fetch(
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
    sums, sizes = np.array([top, bottom], float), np.array([top_size, bottom_size], float)
    if ((sizes >= WHOLE_FLOATS) & (np.abs(sums) < _KEPT_BY_CANCELLING * sizes)).any():
        raise Declined("large numbers cancel, and floats have too few digits for the rest")
    return Sums(answers, players, *without_noise(sums, sizes))


def require_apart(
    table: AnswerTable, measure: Measure, name: str, width: int, budget: Budget
) -> None:
    """Raises `Declined` if a row that is aggregated depends on two blocks of a table's players.

    Each block is `width` players in a row.
    """
    assert isinstance(table.query, SqlQuery)
    if is_row_by_row(measure.rows, table.query.bound.found.subqueries, name):
        return
    with table.catalog.scratch() as scratch:
        space = Workspace(
            table.catalog, scratch, Exogenous.all_but(table.query.tables, name), budget
        )
        try:
            frame = traced_part(table.query, measure.rows, list(measure.rows.outputs), space, None)
            gates = np.unique(space.listing(frame).gates)
        except (InputError, UnsupportedError) as error:
            raise Declined(str(error)) from error
    formula = space.builder.build()
    for gate in gates[formula.kinds[gates] != ROW].tolist():
        budget.check("adding up the segments")
        nodes = formula.below([gate])
        if len(np.unique(formula.rows[nodes[formula.kinds[nodes] == ROW]] // width)) > 1:
            raise Declined("the query brings rows of different segments together")


def is_row_by_row(plan: plans.Plan, subqueries: plans.Subqueries, table: str) -> bool:
    """Whether the plan returns on some rows of a table just what it does on each of them alone."""

    def reads(part: plans.Plan) -> bool:
        return count_scans(part, subqueries, table) > 0

    if isinstance(plan, plans.Scan) or not reads(plan):
        return True
    names = plans.names_in(*plans.expressions(plan))
    if any(reads(subqueries[name].plan) for name in names if name in subqueries):
        return False
    match plan:
        case plans.Join(kind="inner"):
            is_linear = not (reads(plan.left) and reads(plan.right))
        case plans.Join(kind="left"):
            is_linear = not reads(plan.right)
        case plans.SetOperation():
            is_linear = plan.is_union_all
        case _:
            is_linear = isinstance(plan, plans.Filter | plans.Project)
    return is_linear and all(is_row_by_row(one, subqueries, table) for one in plans.children(plan))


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


def summed_answers(
    table: AnswerTable, measure: Measure, exogenous: Exogenous, budget: Budget
) -> Answers:
    """The lineage of a measure, with one term for each player in place of one for each row."""
    listed = table.listed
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


def count_scans(plan: plans.Plan, subqueries: plans.Subqueries, table: str) -> int:
    operators = plans.walk(plan, subqueries)
    return sum(isinstance(one, plans.Scan) and one.table.name == table for one in operators)


def traced_part(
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
