"""Let the query itself confirm a faster form of the game, before that is scored.

Each check raises `Declined` on a disagreement, so that a later method takes over.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asp_explain.arrays import Bools, Floats
from asp_explain.formulas.close_calls import close_calls, finds_all
from asp_explain.formulas.rationals import FLOAT_NOISE
from asp_explain.formulas.truth_table import all_worlds
from asp_explain.questions.compare.game import ChangeGame
from asp_explain.questions.compare.question import SIDES
from asp_explain.questions.compare.reversal import PlayCoalitions
from asp_explain.questions.compare.traced import TracedChange
from asp_explain.relational.provenance.rounding import AT_BOUNDS, Doubt, float_order_notes
from asp_explain.relational.replay import ENUMERATED_PLAYERS, SAMPLED_PLAYERS, can_try_all
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_MIXED_PLAYERS = 20  # How many change sides in a coalition that is checked.
_REPLAYED_ROWS = 20_000_000  # That may be read, in all runs, to settle a doubt about floats.
_OWN_RUNS = 200
_OF_DOUBLES, _OF_SINGLES = 1e-9, 1e-6  # The relative differences that count as none.


class Confirmed(NamedTuple):
    ends: Floats  # The value before and after.
    notes: tuple[str, ...]  # The doubts that remain.


def confirm_sums(
    game: ChangeGame, play: PlayCoalitions, in_singles: bool, budget: Budget
) -> Confirmed:
    return _confirmed(game, play, [Doubt.SINGLES] if in_singles else [], [], budget)


def confirm_lineage(traced: TracedChange, budget: Budget) -> Confirmed:
    """As in `why`, DuckDB settles a doubt about floats if there are few players."""
    game, close = traced.game, []
    doubts, players = list(game.table.query.doubts), int(game.changed.sum())
    rows = game.table.query.row_count
    if doubts and players <= SAMPLED_PLAYERS and not _can_try_all(game):
        if AT_BOUNDS.issuperset(doubts):
            worlds = close_calls(traced.cone.formula, budget.seed)
            if rows * len(worlds) <= _REPLAYED_ROWS:
                close = [np.isin(np.arange(game.size), after) for after in worlds]
                doubts = [] if finds_all(traced.cone.formula) else doubts
        elif players <= ENUMERATED_PLAYERS and rows << players <= _REPLAYED_ROWS:
            raise Declined(doubts[0])
    ends, notes = _confirmed(game, traced.play, doubts, close, budget)
    return Confirmed(ends, notes or float_order_notes(game.table.query.doubts))


def own_values(traced: TracedChange, budget: Budget) -> Floats:
    """By side, the value on each segment's own rows. DuckDB gives them where floats may differ."""
    game, query = traced.game, traced.game.table.query
    runs = len(SIDES) * len(game.segments)
    if query.doubts and runs <= _OWN_RUNS and runs * query.row_count <= _REPLAYED_ROWS:
        return game.play_each_alone(budget)
    return traced.alone(budget)


def _confirmed(
    game: ChangeGame,
    play: PlayCoalitions,
    doubts: Sequence[str],
    further: Sequence[Bools],
    budget: Budget,
) -> Confirmed:
    """On every coalition if that is cheap. Else on both ends, two mixtures and `further` ones."""
    is_complete = _can_try_all(game)
    mixtures = _all_mixtures(game) if is_complete else [*_two_mixtures(game, budget), *further]
    coalitions = np.array([np.zeros(game.size, bool), np.ones(game.size, bool), *mixtures])
    ours, theirs = play(coalitions, budget), game.play(coalitions, budget).astype(float)
    size, in_singles = np.abs(theirs).max(), Doubt.SINGLES in doubts and not is_complete
    if is_complete:  # Replay costs no more than this did, so it takes over at the least error.
        slack = _OF_DOUBLES / 10 * max(1, np.ptp(theirs)) + FLOAT_NOISE * size
    else:
        slack = (_OF_SINGLES if in_singles else _OF_DOUBLES) * max(1, size)
    if np.abs(ours - theirs).max() > slack:
        raise Declined("the lineage disagrees with what DuckDB returns.")
    ends = ours[:2] if in_singles else theirs[:2]  # The contributions must add up to the change.
    return Confirmed(ends.astype(float), () if is_complete else tuple(map(str, doubts)))


def _can_try_all(game: ChangeGame) -> bool:
    return can_try_all(game.table.query, int(game.changed.sum()))


def _all_mixtures(game: ChangeGame) -> list[Bools]:
    """Of the players that changed."""
    worlds = all_worlds(int(game.changed.sum()))
    coalitions = np.ones((len(worlds), game.size), dtype=bool)
    coalitions[:, game.changed] = worlds
    return list(coalitions[1:-1])


def _two_mixtures(game: ChangeGame, budget: Budget) -> list[Bools]:
    random, mixed = np.random.default_rng(budget.seed), min(game.size // 2, _MIXED_PLAYERS)
    mixture = np.zeros(game.size, dtype=bool)
    mixture[random.choice(game.size, mixed, replace=False)] = True
    return [mixture, ~mixture]
