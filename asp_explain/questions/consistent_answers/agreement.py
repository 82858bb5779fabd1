"""Hold traced rows to the user's own query, by the spot check of `why`."""

import warnings
from contextlib import suppress

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import Disagreement, InputError
from asp_explain.formulas.acyclic import untangle
from asp_explain.formulas.formula import SUM, Groups
from asp_explain.questions.why.spot_check import spot_check
from asp_explain.relational.answers import Answers, AnswerShape, AnswerTable, listed_answers
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.provenance.frames import Listing, Workspace
from asp_explain.relational.provenance.symbolic import is_numeric
from asp_explain.relational.queries import Output, Query
from asp_explain.relational.replay import ReplayedGame
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_SPREAD = 1e8  # Of the largest value over the smallest, up to which aggregates are compared.


def require_agreement(
    query: Query,
    shape: AnswerShape,
    rows: Listing,
    space: Workspace,
    exogenous: Exogenous,
    function: str = "sum",
    missing: str | None = None,
) -> None:
    """Decline unless the rows that hold give the query's keys, and by `function` its aggregate.

    `missing` is a relation of keys that the query does not return. They get a check of their own.
    """
    if shape.aggregate and function != "count" and not _fits_floats(shape.aggregate, rows, space):
        shape = AnswerShape(shape.keys)
    keys = ", ".join(key.column for key in shape.keys) or "1"
    others, budget = f"(SELECT DISTINCT {keys} FROM {missing or rows.table})", space.budget
    # A query may fail on the rows that conflict, as a scalar subquery on a broken key does.
    with (
        suppress(InputError),
        listed_answers(space.catalog, query, shape, None, budget, True, others) as table,
    ):
        answers = _lineage(table, rows, space, function)
        _require_no_mismatch(answers, ReplayedGame(table, exogenous), budget)
        if missing and answers.absent and answers.returned:
            absent = range(answers.returned, len(answers.keys))
            game = ReplayedGame(table.only(absent, space.scratch()), exogenous)
            _require_no_mismatch(answers.only(absent).trimmed(), game, budget)


def _require_no_mismatch(answers: Answers, game: ReplayedGame, budget: Budget) -> None:
    if mismatch := spot_check(answers, game, game.table.shape.aggregate is not None, budget):
        if not mismatch.by_rounding:
            warnings.warn(f"{mismatch} It is not used.", Disagreement, stacklevel=1)
        raise Declined(str(mismatch))


def _fits_floats(value: Output, rows: Listing, space: Workspace) -> bool:
    """The spot check computes in floats, which lose a small value beside a much larger one."""
    if not is_numeric(space.catalog.describe(rows.table)[value.column]):
        return False
    size = f"abs({value.column}::DOUBLE)"
    fits = f"isfinite(max({size})) AND max({size}) <= {_SPREAD} * min({size})"
    select = f"SELECT coalesce({fits}, true) FROM {rows.table} WHERE {size} != 0"
    return bool(space.fetch(select)[0][0])


def _lineage(table: AnswerTable, rows: Listing, space: Workspace, function: str) -> Answers:
    shape, listed, builder = table.shape, table.listed, space.builder
    same = [f"own.{key.column} IS NOT DISTINCT FROM listed.{key.column}" for key in shape.keys]
    pairs = f"{rows.table} own JOIN {table.relation} listed ON {' AND '.join(same) or 'true'}"

    def fetch(*values: str) -> list[Array]:
        items = ", ".join(f"{sql} AS v{k}" for k, sql in enumerate(values))
        return space.fetch(f"SELECT {items} FROM {pairs} ORDER BY own.rowid, answer")

    lines, numbers = fetch("own.rowid", "answer")
    gates, groups = rows.gates[lines], Groups(numbers, len(listed.keys))
    games = presence = builder.some_in(groups, gates)
    if shape.aggregate is not None:
        value = f"own.{shape.aggregate.column}"
        amount = "1" if function == "count" else f"coalesce({value}::DOUBLE, 0)"
        known, amounts = fetch(f"{value} IS NOT NULL", f"{amount}::DOUBLE")
        groups, gates, amounts = groups[known], gates[known], amounts[known]
        if function in ("sum", "count"):
            games = builder.grouped(SUM, groups, gates, amounts)
        else:
            extreme = space.algebra.extremum(groups, gates, amounts, largest=function == "max")
            games = space.algebra.guarded(extreme.known, extreme.value)
    formula, (presence, games) = untangle(builder.build(), np.stack([presence, games]))
    return Answers(
        listed.columns,
        listed.keys,
        formula,
        presence,
        games,
        values=listed.values,
        absent=listed.absent,
    )
