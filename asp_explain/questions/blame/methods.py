"""Which method scores a piece of the conflicts."""

import math
from dataclasses import replace

import numpy as np

from asp_explain.errors import LimitError, OutOfTime
from asp_explain.formulas.contingency.bounds import Contingencies
from asp_explain.formulas.contingency.causes import Causes
from asp_explain.formulas.counting.games import PlayedGame, sampled_scores
from asp_explain.formulas.counting.methods import count
from asp_explain.formulas.counting.problem import SHAPLEY, ScoreRequest
from asp_explain.formulas.truth_table import TruthTable
from asp_explain.questions.blame import deletions
from asp_explain.questions.blame.formulas import drastic_formula, rows_formula
from asp_explain.questions.blame.game import RESPONSIBILITY, InconsistencyGame, Shares
from asp_explain.questions.blame.measures import rows_shapley, violations_shapley
from asp_explain.questions.blame.played import inconsistency_of
from asp_explain.questions.blame.responsibility import (
    smallest_repair_bounds,
    smallest_repairs_deleting,
)
from asp_explain.questions.repairs.methods import list_repairs
from asp_explain.questions.repairs.question import RepairKind
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method
from asp_explain.scores import Scores

MOST_REPAIRS = 1_000  # That are listed for one component.
MOST_LISTED = 50_000  # Repairs times players.
MOST_SUBSETS = 2**18
MOST_ENUMERATED, MOST_PLAYED = 12, 300  # Rows, where each subset takes a run of clingo.
SAMPLES = 10_000
SOLVED_SAMPLES = 100  # Where each sample takes a run of clingo.


def _closed_form(game: InconsistencyGame, _: Shares, budget: Budget) -> Shares:
    if game.measure == "violations":
        return Shares(Scores.exact(violations_shapley(game, budget)))
    if game.measure == "rows" and game.conflicts.claim_sizes.max() == 1:
        return Shares(Scores.exact(rows_shapley(game, budget)))
    raise Declined("none is known for this measure")


def _formula(game: InconsistencyGame, _: Shares, budget: Budget) -> Shares:
    """Write the measure as a lineage, and score that as a query's."""
    if game.needs_clingo:
        raise Declined("some rule has no formula")
    if game.measure == "rows":
        formula, roots = rows_formula(game.conflicts, budget)
    elif game.measure == "drastic" or not game.is_monotone:
        formula, roots = drastic_formula(game)
    else:
        raise Declined("the measure is no formula")
    if game.measure == RESPONSIBILITY:
        tally = Causes(formula, roots).responsibility(game.fractions, budget)
    else:
        tally = count(formula, roots, ScoreRequest((SHAPLEY,), game.fractions), budget)
    if tally.unreached:
        raise OutOfTime("the time ran out before any row was scored.")
    [found] = tally.scores.values()
    return Shares(game.for_every_player(tally.rows, found), inner_methods=tally.methods)


def _played(game: InconsistencyGame, _: Shares, budget: Budget) -> Shares:
    """For rules with aggregates or choices, clingo judges one subset of the rows after another."""
    if not game.needs_clingo:
        raise Declined("the rules have a formula")
    rows = np.unique(game.conflicts.player)
    most = MOST_ENUMERATED if game.measure == RESPONSIBILITY else MOST_PLAYED
    if len(rows) > most:
        raise LimitError(
            f"under rules with aggregates or choices, this score is found for up to {most} rows, "
            f"and they read {len(rows):,}. `violations` lists the rows that take part."
        )
    request = ScoreRequest((SHAPLEY,), game.fractions)
    with inconsistency_of(game.conflicts, rows, budget) as play:
        if len(rows) > MOST_ENUMERATED:
            wanted = budget.samples or SOLVED_SAMPLES
            sampled, _cut = sampled_scores(PlayedGame(play), rows, request, wanted, True, budget)
            return Shares(
                game.for_every_player(rows, sampled[SHAPLEY]), inner_methods=("sampling",)
            )
        table = TruthTable.of(play, len(rows), budget, game.fractions)
    if game.measure == RESPONSIBILITY:
        scores = Contingencies.of_table(table, rows).responsibility(game.fractions)
    else:
        scores = Scores.exact(table.shapley(budget))
    return Shares(game.for_every_player(rows, scores), inner_methods=("enumeration",))


def _smallest_repair(game: InconsistencyGame, _: Shares, budget: Budget) -> Shares:
    """One C-repair settles the responsibility of all that it deletes, which lead the ranking."""
    if game.measure != RESPONSIBILITY or not game.is_monotone:
        raise Declined("it bounds only responsibility")
    sizes, methods = smallest_repair_bounds(game.conflicts, budget)
    return Shares(None if sizes.weakest else sizes, sizes=sizes, inner_methods=methods)


def _list_repairs(game: InconsistencyGame, _: Shares, budget: Budget) -> Shares:
    """The next two methods weigh subsets against a list of all the S-repairs."""
    if game.measure != "deletions":
        raise Declined("the measure needs no repairs")
    conflicts, players = game.conflicts, game.players
    is_one_group = len(conflicts) == players and conflicts.side.min() >= 0
    if is_one_group and players <= MOST_REPAIRS:
        return Shares(repairs=np.eye(players, dtype=bool))  # Each class is a repair.
    most = min(MOST_REPAIRS, MOST_LISTED // players)
    if most < 2:
        raise Declined("the rows are too many")
    found = list_repairs(conflicts, RepairKind(smallest=False), most + 1, budget)
    if not found.complete or len(found.deletions) > most:
        raise Declined("the repairs are too many")
    kept = np.array([~np.isin(np.arange(players), deleted) for deleted in found.deletions])
    return Shares(repairs=kept, inner_methods=found.methods)


def _enumeration(game: InconsistencyGame, known: Shares, budget: Budget) -> Shares:
    if known.repairs is None:
        raise Declined("the repairs are not listed")
    if math.prod((deletions.row_counts(game.conflicts) + 1).tolist()) > MOST_SUBSETS:
        raise Declined("the subsets are too many")
    return replace(known, scores=deletions.over_all_subsets(game, known.repairs, budget))


def _sampling(game: InconsistencyGame, known: Shares, budget: Budget) -> Shares:
    if known.repairs is None:
        raise Declined("the repairs are not listed")
    wanted = budget.samples or SAMPLES
    scores = deletions.sampled_from_list(game.conflicts, known.repairs, wanted, budget)
    return replace(known, scores=scores)


def _clingo(game: InconsistencyGame, known: Shares, budget: Budget) -> Shares:
    if known.sizes is not None:
        return replace(known, scores=smallest_repairs_deleting(game.conflicts, known.sizes, budget))
    if game.measure != "deletions":
        raise Declined("the measure needs no repairs")
    wanted = budget.samples or SOLVED_SAMPLES
    scores = deletions.sampled_with_clingo(game.conflicts, wanted, budget)
    return Shares(scores, inner_methods=("sampling",))


METHODS: tuple[Method[InconsistencyGame, Shares], ...] = (
    Method("closed form", _closed_form),
    Method("formula", _formula),
    Method("clingo", _played, uses_clingo=True),
    Method("smallest repair", _smallest_repair),
    Method("list of repairs", _list_repairs),
    Method("enumeration", _enumeration),
    Method("sampling", _sampling),
    Method("clingo", _clingo, uses_clingo=True),
)
