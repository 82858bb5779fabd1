"""Without `by`: find the column, or the pair of columns, in which the change is concentrated."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.errors import InputError, OutOfTime
from asp_explain.questions.compare.comparison import ComparisonProblem
from asp_explain.questions.compare.concentration import (
    Concentration,
    MeasuredRows,
    beyond_size,
    leading_share,
)
from asp_explain.questions.compare.game import SIDE, ChangeGame
from asp_explain.questions.compare.question import AFTER, BEFORE, SIDES
from asp_explain.questions.compare.stacking import converted_columns, stacked_rows
from asp_explain.relational.catalog import ROW, quote
from asp_explain.relational.measures import Measure, measured_columns
from asp_explain.relational.segment_sums import ALWAYS
from asp_explain.relational.segments import Segmentation
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

LEAST_EXCESS = 0.1  # With less, the change counts as spread evenly.
_FEWEST_DRAWS = 100  # With fewer rows, no difference is put down to chance.
_PAIRED_COLUMNS = 4
_PAIR_GAIN = 1.05  # A pair must beat the better of its columns by this factor.
_MOST_REPLAYED_VALUES = 30  # Of a column, where the query must run twice for each.
_FEW_VALUES = 50  # A column with no more is neither a measurement nor, by itself, an identifier.
_ID_NAME = re.compile(r"(.*[_ ])?(id|key|uuid|row_?names?|index)|column0", re.IGNORECASE)

# Why a column is skipped.
MEASURED, CONSTANT, RESTATES = "part of the value", "constant", "restating the two sides"
IDENTIFIER, MEASUREMENT, UNREADABLE = "identifier", "measurement", "unreadable"
TOO_MANY = "too many values to replay"


@dataclass
class Search:
    """The ways to split the table that were tried, and why each other column was not."""

    tried: dict[tuple[str, ...], Concentration] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    cut_short: bool = False

    @property
    def ranked(self) -> list[tuple[str, ...]]:
        """By excess. Of those with too little, one with few segments makes the clearer table."""

        def merit(columns: tuple[str, ...]) -> tuple[float, bool, float]:
            excess, segments, signal = self.tried[columns]
            return excess if excess >= LEAST_EXCESS else 0, segments <= _FEW_VALUES, signal

        return sorted(self.tried, key=merit, reverse=True)

    @property
    def is_even(self) -> bool:
        excess = [found.excess for found in self.tried.values()]
        return bool(excess) and not self.cut_short and max(excess) < LEAST_EXCESS


def search_columns(comparison: ComparisonProblem, budget: Budget, searching: Budget) -> Search:
    """The search ends when the budget for `searching` does, but tries at least one column."""
    whole, search = comparison.game(None, budget), Search()
    whole = whole.unrounded(budget) or whole
    before, after = map(float, whole.ends(budget))
    try:
        positions, rows = _measured_rows(comparison, whole, after - before, budget)
    except Declined:
        positions, rows = [whole.positions(side, budget) for side in SIDES], None
    if not any(map(len, positions)):
        raise InputError(
            f"no row of `{whole.split}` goes into the value. To learn why, ask why-not."
        )
    searched, codes = len(whole.table.catalog.table(whole.split).columns), {}
    for column, segments in _candidates(comparison, positions, search, budget, searching):
        if rows:
            codes[column] = segments
            search.tried[column,] = rows.concentration(segments, searched)
        elif segments.max() >= _MOST_REPLAYED_VALUES:
            search.skipped[column] = TOO_MANY
        else:
            with suppress(OutOfTime):
                own = searching if search.tried else budget
                search.tried[column,] = _replayed(comparison, column, after - before, own)
    if search.tried and searching.expired:
        search.cut_short = True
        return search
    if not search.tried:
        budget.check("searching the columns")
    if rows:
        _try_pairs(search, rows, codes, searched)
    return search


def _measured_rows(
    comparison: ComparisonProblem, whole: ChangeGame, change: float, budget: Budget
) -> tuple[list[Ints], MeasuredRows]:
    """The positions of the rows that go into the value on each side, and what they add to it."""
    measure = Measure.of(whole.table.query, whole.table.shape)
    sums = [whole.sums(measure, side, budget, by_row=True) for side in SIDES]
    own = [one.players != ALWAYS for one in sums]
    positions = [one.players[mask] for one, mask in zip(sums, own, strict=True)]
    rows = MeasuredRows(
        np.repeat(SIDES, list(map(len, positions))),
        np.concatenate([one.numerators for one in sums])[np.concatenate(own)],
        np.concatenate([one.denominators for one in sums])[np.concatenate(own)],
        measure.denominator is not None,
        change,
        # In a small table, or where two snapshots are mostly equal, differences are plain facts.
        by_chance=comparison.changed_share > 0.5 and sum(map(len, positions)) >= _FEWEST_DRAWS,
    )
    return positions, rows


def _candidates(
    comparison: ComparisonProblem,
    positions: list[Ints],
    search: Search,
    budget: Budget,
    searching: Budget,
) -> Iterator[tuple[str, Ints]]:
    """Each column worth trying, with a number for each row's value. The others go in `skipped`."""
    question, name = comparison.question, comparison.split
    measured = measured_columns(question.query, question.shape, name)
    for column, kind in question.catalog.table(name).columns.items():
        if search.tried and searching.expired:
            return
        try:
            segments = None if column in measured else _codes(comparison, column, positions, budget)
        except InputError:
            search.skipped[column] = UNREADABLE
            continue
        if segments is None:
            search.skipped[column] = MEASURED
        elif flaw := _flaw(column, kind, np.split(segments, [len(positions[BEFORE])])):
            search.skipped[column] = flaw
        else:
            yield column, segments


def _codes(
    comparison: ComparisonProblem, column: str, positions: list[Ints], budget: Budget
) -> Ints:
    """Raises `InputError` if a side lacks the column, or leaves its values in doubt."""
    earlier, later = (period.catalog for period in comparison.question.periods)
    name = comparison.split
    own = earlier.table(name).column(column)
    tables = earlier.table(name), later.table(name)
    if converted_columns(*tables, [column]) or converted_columns(*tables[::-1], [column]):
        later.load(name, budget, [column])  # Only the stacked rows spell equal cells alike.
        rows = stacked_rows(comparison.question, name, comparison.scratch, budget)
        select = f"SELECT hash({quote(column)}) AS value FROM {rows} ORDER BY {SIDE}, {ROW}"
        hashes = later.run(select, budget).fetchnumpy()["value"]
        first_after = earlier.load(name, budget, ()).size
        return _numbered(
            hashes[np.concatenate([positions[BEFORE], first_after + positions[AFTER]])]
        )
    as_text = earlier.table(name).columns[own] != later.table(name).columns[column]
    after = later.hashes(name, column, as_text, budget)
    before = after if earlier is later else earlier.hashes(name, own, as_text, budget)
    return _numbered(np.concatenate([before[positions[BEFORE]], after[positions[AFTER]]]))


def _numbered(values: Ints) -> Ints:
    import pandas as pd

    return pd.factorize(values)[0].astype(np.int32)


def _flaw(column: str, kind: str, by_side: list[Ints]) -> str | None:
    """Why a column is no way to split the rows, if it is not."""
    values = max(int(segments.max(initial=0)) for segments in by_side) + 1
    counts = np.array([np.bincount(segments, minlength=values) for segments in by_side])
    is_nearly_unique = np.count_nonzero(counts) > 0.9 * counts.sum()
    if values == 1:
        return CONSTANT
    if values > _FEW_VALUES and kind.startswith(("FLOAT", "DOUBLE", "DECIMAL")):
        return MEASUREMENT
    if is_nearly_unique and (values > 2 * _FEW_VALUES or _ID_NAME.fullmatch(column)):
        return IDENTIFIER
    if counts.any(axis=1).all():
        # How much the two sides' distributions share. Of few values, a swing may be the story.
        overlap = (counts / counts.sum(axis=1, keepdims=True)).min(axis=0).sum()
        if overlap <= (0.2 if values > _FEW_VALUES else 0.01):
            return RESTATES
    return None


def _try_pairs(search: Search, rows: MeasuredRows, codes: dict[str, Ints], searched: int) -> None:
    best = [column for (column,) in search.ranked[:_PAIRED_COLUMNS]]
    for pair in combinations(best, 2):
        one, other = (codes[column].astype(np.int64) for column in pair)
        found = rows.concentration(_numbered(one * (other.max() + 1) + other), searched)
        singly = max(search.tried[column,].excess for column in pair)
        if found.excess > max(_PAIR_GAIN * singly, LEAST_EXCESS):
            search.tried[pair] = found


def _replayed(
    comparison: ComparisonProblem, column: str, change: float, budget: Budget
) -> Concentration:
    """For any query: a segment's part is the mean effect of moving it first and moving it last."""
    game = comparison.game(segmentation(comparison, [column], budget), budget)
    game = game.unrounded(budget) or game
    alone = np.eye(len(game.segments), game.size, dtype=bool)
    first, last = (game.play(coalitions, budget).astype(float) for coalitions in (alone, ~alone))
    parts = np.copysign(1, change) * (first - last + change) / 2
    excess = beyond_size(parts, game.segment_sizes(budget))
    whole = max(abs(change), np.abs(parts).sum())
    return Concentration(leading_share(excess, whole), len(parts))


def segmentation(
    comparison: ComparisonProblem, columns: Sequence[str], budget: Budget
) -> Segmentation:
    question = comparison.question
    written = [f"{comparison.split}.{column}" for column in columns]
    return Segmentation.of(written, question.catalog, question.query.tables, "by", budget)
