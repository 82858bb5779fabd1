"""Compare a lineage with the query itself, on the whole database and on a few sub-instances.

Tiny sub-instances are cheap, and they are where empty groups, NULLs and NaN show.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Rows
from asp_explain.errors import OutOfTime, notify
from asp_explain.formulas.close_calls import (
    are_close,
    close_calls_by_part,
    finds_all,
    on_worlds,
    rounds_quotient,
)
from asp_explain.formulas.formula import AND, DIVIDE, FALSE, OR, ROW, SUM, TIMES, Formula
from asp_explain.formulas.ragged import sums
from asp_explain.formulas.walker import values_on
from asp_explain.relational.answers import Answers
from asp_explain.relational.provenance.rounding import Doubt
from asp_explain.relational.replay import (
    ENUMERATED_PLAYERS,
    SAMPLED_PLAYERS,
    Outcomes,
    ReplayedGame,
    as_number,
    can_try_all,
    reads_floats,
)
from asp_explain.relational.segments import SEGMENT
from asp_explain.relational.selection import describe
from asp_explain.relational.written.select import all_rows
from asp_explain.runtime.budget import Budget

# The check's size is fixed by counts, in units of about a millisecond.
_ALLOWANCE = 36
_NODES_PER_UNIT = 10_000  # A larger lineage means a longer call, which can afford more.
_SCANNED_ROWS_PER_UNIT = 20_000
_ALL_SUBSETS = 5  # Up to so many players, every sub-instance is tried.
_SCANNED_FOR_CLOSE_CALLS = 100_000  # In each of some hundred runs.
_FEW_FLOATS = 8
_MIXTURES = 10
_ANSWERS = 4
_ANSWERS_OF_SEGMENTS = 100  # Where every choice of segments is tried.
_STEPS_DOWN = 60
_EVALUATED_NODES = 200_000  # A larger monotone lineage is not evaluated on the whole database.


@dataclass(frozen=True)
class Mismatch:
    answer: str
    by_rounding: bool = False  # Whether floats explain it, so that the tracer is not at fault.

    def __str__(self) -> str:
        if self.by_rounding:
            return (
                f"the answer {self.answer} hangs on the rounding of floats in an aggregate, so it "
                "has no exact lineage. Cast the aggregated column to DECIMAL, and divide last."
            )
        return f"the lineage traced for {self.answer} disagrees with what DuckDB returns."


def spot_check(
    answers: Answers, game: ReplayedGame, valued: bool, budget: Budget
) -> Mismatch | None:
    """The first disagreement found. `valued` says whether the games are to be compared too."""
    check = _SpotCheck(answers, game, valued)
    if mismatch := check.on_all_rows(budget):
        return mismatch
    if check.tries_everything(budget):
        return check.on_few_rows(budget) or check.on_every_subset(budget)
    if check.tries_close_calls and (mismatch := check.on_close_calls(budget)):
        return mismatch
    with suppress(OutOfTime):
        return check.on_few_rows(budget.share(0.2))
    return None


@dataclass(frozen=True)
class _SpotCheck:
    answers: Answers
    game: ReplayedGame
    valued: bool

    def on_all_rows(self, budget: Budget) -> Mismatch | None:
        answers, formula = self.answers, self.answers.formula
        holds, values = answers.presence != FALSE, None
        small = len(formula) <= _EVALUATED_NODES
        if answers.negates or (self.valued and answers.values and small):
            holds = answers.on_all_rows[answers.presence] != 0
            values = answers.on_all_rows[answers.games] if self.valued else None
        if (wrongly := holds != (np.arange(len(holds)) < answers.returned)).any():
            return Mismatch(describe(answers.keys[wrongly.argmax()]), self._rounds)
        if values is None or answers.values is None:
            return None
        theirs = np.array(
            [1 if answers.boolean else as_number(one) for one in answers.values], float
        )
        if not len(wrong := np.flatnonzero(~are_close(values, theirs))):
            return None
        first = describe(answers.keys[wrong[0]])
        if answers.boolean or (decimal_game := self._in_decimals(budget)) is None:
            return Mismatch(first, self._rounds)
        in_decimals = decimal_game.play_on([all_rows], budget)
        unmatched = np.flatnonzero(~are_close(values, in_decimals.values[0].astype(float)))
        if not self._kept_ties([formula.rows[formula.leaves]], unmatched, budget).all():
            return Mismatch(first, self._has_doubts or bool(in_decimals.failed[0]))
        name = answers.name(wrong[0]) or "the answer"
        notify(
            f"{name}: the scores explain {values[wrong[0]]:.12g}, where DuckDB's floats give "
            f"{answers.values[wrong[0]]}. Here decimals are added exactly."
        )
        return None

    def on_few_rows(self, budget: Budget) -> Mismatch | None:
        if not self.answers.keys:
            return None
        random, count = np.random.default_rng(budget.seed), len(self.answers.keys)
        worlds = self._choices_of_few_segments(budget)
        wanted = _ANSWERS_OF_SEGMENTS if worlds else _ANSWERS
        picked = np.sort(random.choice(count, min(count, wanted), replace=False))
        if not worlds:
            worlds = list(islice(self._worlds(picked, random, budget), self._affordable_runs()))
        return self._on_worlds(worlds, picked, budget)

    def _choices_of_few_segments(self, budget: Budget) -> list[Rows]:
        """All of them; none if the players are no segments, or too many."""
        query = self.game.table.query
        if all(stored.player_column != SEGMENT for stored in query.tables.values()):
            return []
        segments = self.game.players(budget)
        return list(_subsets(segments)) if can_try_all(query, len(segments)) else []

    def tries_everything(self, budget: Budget) -> bool:
        """A function that only DuckDB knows may jump anywhere, so each subset is a close call."""
        return Doubt.LAST_BITS in self.game.table.query.doubts and self._has_few_players(budget)

    def on_every_subset(self, budget: Budget) -> Mismatch | None:
        formula, everyone = self.answers.formula, np.arange(len(self.answers.keys))
        return self._on_worlds(list(_subsets(formula.rows[formula.leaves])), everyone, budget)

    @property
    def tries_close_calls(self) -> bool:
        """A lineage of many floats goes by their decimals, whatever DuckDB says there."""
        doubts, formula = self.game.table.query.doubts, self.answers.formula
        if Doubt.DECIMALS not in doubts:
            return Doubt.CLOSE_CALLS in doubts
        if Doubt.CLOSE_CALLS in doubts and not reads_floats(self.game.table.query):
            return True
        may_fit_neither = Doubt.CLOSE_CALLS in doubts or rounds_quotient(formula)
        return len(formula.leaves) <= (ENUMERATED_PLAYERS if may_fit_neither else _FEW_FLOATS)

    def on_close_calls(self, budget: Budget) -> Mismatch | None:
        """A sample of them is tried only where replay could take over."""
        formula = self.answers.formula
        if not finds_all(formula) and not self._is_replayable(budget):
            return None
        parts = np.column_stack([self.answers.presence, self.answers.games])
        worlds = close_calls_by_part(formula, parts, budget.seed)
        return self._on_worlds(worlds, np.arange(len(parts)), budget) if worlds else None

    def _in_decimals(self, budget: Budget) -> ReplayedGame | None:
        """None where DECIMAL columns are no fair judge, and few players can go by the floats."""
        doubts = self.game.table.query.doubts
        hangs_on_last_bits = Doubt.LAST_BITS in doubts or rounds_quotient(self.answers.formula)
        if hangs_on_last_bits and self._has_few_players(budget):
            return None
        return self.game.in_decimals()

    def _has_few_players(self, budget: Budget) -> bool:
        return len(self.game.players(budget)) <= ENUMERATED_PLAYERS

    def _kept_ties(self, worlds: list[Rows], picked: Ints, budget: Budget) -> Bools:
        """By world and picked answer, where many players keep the decimals' outcome unconfirmed.

        No run can confirm it, since DuckDB divides in floats even where the columns are DECIMAL.
        """
        answers, kept = self.answers, np.zeros((len(worlds), len(picked)), dtype=bool)
        doubts = self.game.table.query.doubts
        divides_decimals = Doubt.DECIMALS in doubts and self._has_doubts
        if divides_decimals and not self._has_few_players(budget):
            for column, answer in enumerate(picked):
                roots = np.array([answers.presence[answer], answers.games[answer]])
                kept[:, column] = on_worlds(answers.formula, roots, worlds).is_close
        return kept

    def _is_replayable(self, budget: Budget) -> bool:
        if len(self.answers.formula.leaves) > SAMPLED_PLAYERS:
            return False
        is_small = self.game.scanned_rows <= _SCANNED_FOR_CLOSE_CALLS
        return is_small and len(self.game.players(budget)) <= SAMPLED_PLAYERS

    def _on_worlds(self, worlds: list[Rows], picked: Ints, budget: Budget) -> Mismatch | None:
        ours = _evaluated(self.answers, picked, worlds)
        agree = self._agree(ours, self.game.play(worlds, budget), picked)
        if not agree.all() and (decimal_game := self._in_decimals(budget)):
            # The lineage reads floats as the decimals that they print as, as the manual says.
            again = decimal_game.play(worlds, budget)
            first = self.answers.name(picked[~agree.all(axis=0)][0]) or "the answer"
            in_decimals = self._agree(ours, again, picked) & ~again.failed[:, None]
            # Where it fits each reading only in part, replay gives a few players one of them.
            if in_decimals.all() or not self._has_few_players(budget):
                agree |= in_decimals
            open_ = ~agree.all(axis=0)
            agree[:, open_] |= self._kept_ties(worlds, picked[open_], budget)
            if agree.all():
                notify(
                    f"{first}: on some subsets of the rows, DuckDB's floats give another result "
                    "than the scores use. Here decimals are added exactly."
                )
        wrong = picked[~agree.all(axis=0)]
        if not len(wrong):
            return None
        return Mismatch(describe(self.answers.keys[wrong[0]]), self._has_doubts)

    def _agree(self, ours: tuple[Floats, Floats], theirs: Outcomes, picked: Ints) -> Bools:
        """By world and picked answer. Where the query fails, it has no value to compare."""
        agree = (ours[0] != 0) == theirs.holds[:, picked]
        if self.valued:
            agree &= are_close(ours[1], theirs.values[:, picked].astype(float))
        return np.asarray(agree | theirs.failed[:, None])

    def _worlds(self, picked: Ints, random: np.random.Generator, budget: Budget) -> Iterator[Rows]:
        """Sub-instances, the most telling first."""
        is_tiny = self.game.table.query.row_count <= _ALL_SUBSETS
        if is_tiny and len(players := self.game.players(budget)) <= _ALL_SUBSETS:
            yield from _subsets(players)
            return
        roots = np.append(self.answers.games[picked], self.answers.presence[picked])
        draws = [
            [_some_rows(self.answers.formula, root, random) for _ in range(3)] for root in roots
        ]
        pool = np.unique(np.concatenate([*chain(*draws)]))
        if len(pool) <= _ALL_SUBSETS:
            yield from _subsets(pool)
            return
        yield from (draws[0][0], pool[:0])
        yield pool[random.random(len(pool)) < 0.7]  # A bound or a rank may need several rows.
        for turn in range(_MIXTURES):
            witnesses = draws[turn % len(draws)][: 1 + turn % 3]
            rows = np.unique(np.concatenate([*witnesses, random.choice(pool, turn % 2)]))
            yield rows if turn < _MIXTURES // 2 else rows[random.random(len(rows)) < 0.8]

    def _affordable_runs(self) -> int:
        cost = self.game.table.query.planning_cost + self.game.scanned_rows / _SCANNED_ROWS_PER_UNIT
        return max(1, int((_ALLOWANCE + len(self.answers.formula) / _NODES_PER_UNIT) / cost))

    @property
    def _has_doubts(self) -> bool:
        """Whether DuckDB may round even where floats are read as decimals."""
        query = self.game.table.query
        divides = query.divides or DIVIDE in self.answers.formula.kinds
        return any(one != Doubt.DECIMALS or divides for one in query.doubts)

    @property
    def _rounds(self) -> bool:
        return self._has_doubts or reads_floats(self.game.table.query)


def _subsets(rows: Rows) -> Iterator[Rows]:
    for size in range(len(rows) + 1):
        yield from (np.array(one, dtype=np.int64) for one in combinations(rows.tolist(), size))


def _some_rows(formula: Formula, root: int, random: np.random.Generator) -> Rows:
    """The rows met on a random way down from a node. For a monotone node, that is a witness."""
    pending, seen = [int(root)], set[int]()
    while pending and len(seen) < _STEPS_DOWN:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            inputs = formula.inputs_of(node)
            chooses = formula.kinds[node] == OR or (formula.kinds[node] != AND and len(inputs) > 2)
            if chooses and len(inputs):
                inputs = inputs[random.integers(len(inputs), size=1)]
            pending += inputs[:_STEPS_DOWN].tolist()
    nodes = np.fromiter(seen, dtype=np.int64)
    return np.sort(formula.rows[nodes[formula.kinds[nodes] == ROW]])


def _evaluated(answers: Answers, picked: Ints, worlds: list[Rows]) -> tuple[Floats, Floats]:
    """By world and picked answer, the values of its presence and of its game."""
    roots = np.append(answers.presence[picked], answers.games[picked])
    formula, roots = answers.formula.part(roots)
    formula, roots = _pruned(formula, np.concatenate(worlds)).part(roots)
    values = values_on(formula, roots, worlds)
    return values[:, : len(picked)], values[:, len(picked) :]


def _pruned(formula: Formula, rows: Rows) -> Formula:
    """The same on subsets of these rows, less most alternatives and terms that need other rows."""
    kinds, fan_in = formula.kinds, np.diff(formula.starts)
    adds, multiplies = np.isin(kinds, (OR, SUM)), np.isin(kinds, (AND, TIMES))
    zero = (kinds == ROW) & ~np.isin(formula.rows, rows)
    for _ in range(4):  # Each round settles one level, and the bulk of a lineage is near its rows.
        zeros = sums(zero[formula.inputs], formula.starts)
        found = ~zero & ((adds & (zeros == fan_in)) | (multiplies & (zeros > 0)))
        if not found.any():
            break
        zero |= found
    kept = np.flatnonzero(~(zero[formula.inputs] & np.repeat(adds, fan_in)))
    starts = np.searchsorted(kept, formula.starts)
    return replace(
        formula, starts=starts, inputs=formula.inputs[kept], weights=formula.weights[kept]
    )
