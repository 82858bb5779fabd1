"""Whether each segment adds to a measure on a snapshot itself what its stacked rows do.

Then so does every choice of segments, however many there are.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from asp_explain.arrays import Floats
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.questions.compare.game import ID, POSITION, ChangeGame
from asp_explain.questions.compare.precision import value_type
from asp_explain.questions.compare.reversal import ROUNDING
from asp_explain.relational.answers import AnswerShape, AnswerTable
from asp_explain.relational.catalog import ROW, Catalog
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.measures import Measure
from asp_explain.relational.provenance.precision import decimal_scale
from asp_explain.relational.queries import Query
from asp_explain.relational.segment_sums import ALWAYS, Sums, player_sums
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_NOISE = 1e-12  # Absolute, of terms that cancel.


def has_same_sums(
    game: ChangeGame,
    side: int,
    query: Query,
    own: Catalog,
    owners: Mapping[str, Any],
    budget: Budget,
) -> bool:
    """`query` is read on the snapshot `own`. `owners` has each row's `POSITION` and `ID`."""
    bare, split = game.unrounded(budget) or game, own.table(game.split).name
    with own.scratch() as scratch:
        try:
            own.receive(answer := scratch(), game.table.catalog, _answer(bare.table))
            table = _on_snapshot(bare, query, own, answer, budget)
            ours, theirs = (Measure.of(one.query, one.shape) for one in (bare.table, table))
            if bare is not game and not _is_rounded_alike(bare.table, table, budget):
                return False
            own.register(listed := scratch(), owners)
            stored = table.query.tables[split]
            rows = f"(FROM {stored.sql} JOIN {listed} ON {ROW} = {POSITION})"
            copies = {split: replace(stored, sql=rows, player_column=f"{ID} // 2")}
            exogenous = Exogenous.all_but(table.query.tables, split)
            own_sums = player_sums(table, theirs, exogenous, budget, copies)
            stacked_sums = bare.sums(ours, side, budget)
        except (Declined, InputError, UnsupportedError):
            return False
    is_ratio = ours.denominator is not None
    if (theirs.denominator is not None, theirs.in_singles) != (is_ratio, ours.in_singles):
        return False
    one, other = (_by_segment(s, is_ratio, len(game.segments)) for s in (stacked_sums, own_sums))
    return np.allclose(one, other, rtol=ROUNDING, atol=_NOISE)


def _answer(table: AnswerTable) -> str:
    columns = ", ".join(["answer", *(key.column for key in table.shape.keys)])
    return f"SELECT {columns} FROM {table.relation}"


def _on_snapshot(
    bare: ChangeGame, query: Query, own: Catalog, answer: str, budget: Budget
) -> AnswerTable:
    """The game's answer, whose key is in the table `answer`, as the snapshot's query has it."""
    shape = bare.table.shape
    named = [one for one in query.outputs if shape.aggregate and one.name == shape.aggregate.name]
    if len(named) != 1:
        raise Declined
    [value] = named
    if bare.is_unrounded:
        if (unrounded := query.unrounded(value, budget)) is None:
            raise Declined
        query, value = unrounded
    keys = [one for one in query.outputs if not one.aggregated]
    if [key.name for key in keys] != [key.name for key in shape.keys]:
        raise Declined
    relation = f"(FROM {answer} AS compared({', '.join(['answer', *(k.column for k in keys)])}))"
    return AnswerTable(own, query, AnswerShape(keys, value), bare.table.listed, relation)


def _is_rounded_alike(ours: AnswerTable, theirs: AnswerTable, budget: Budget) -> bool:
    """A DECIMAL and a float that stands for it may be rounded to different sides of a half."""
    types = [value_type(table, budget) for table in (ours, theirs)]
    return types[0] == types[1] or not any(map(decimal_scale, types))


def _by_segment(sums: Sums, is_ratio: bool, segments: int) -> Floats:
    """The last column has what belongs to no segment."""
    columns = np.where(sums.players == ALWAYS, segments, sums.players)
    parts = [sums.numerators, sums.denominators] if is_ratio else [sums.numerators]
    return np.array([np.bincount(columns, part, segments + 1) for part in parts], dtype=float)
