"""Which method scores a piece of the conflicts."""

import math
from dataclasses import replace

import numpy as np

from asp_explain.formulas.counting.methods import count
from asp_explain.formulas.counting.problem import SHAPLEY, ScoreRequest
from asp_explain.questions.blame import deletions
from asp_explain.questions.blame.formulas import drastic_formula, rows_formula
from asp_explain.questions.blame.game import RESPONSIBILITY, InconsistencyGame, Shares
from asp_explain.questions.blame.measures import rows_shapley, violations_shapley
from asp_explain.questions.blame.responsibility import smallest_repairs_deleting
from asp_explain.questions.repairs.methods import list_repairs
from asp_explain.questions.repairs.question import RepairKind
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method
from asp_explain.scores import Scores

MOST_REPAIRS = 1_000  # That are listed for one component.
MOST_LISTED = 50_000  # Repairs times players.
MOST_SUBSETS = 2**18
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
    if game.measure == "drastic":
        formula, roots = drastic_formula(game.conflicts)
    elif game.measure == "rows":
        formula, roots = rows_formula(game.conflicts, budget)
    else:
        raise Declined("the measure is no formula")
    tally = count(formula, roots, ScoreRequest((SHAPLEY,), game.fractions), budget)
    zeros, lines = game.ones * 0, np.arange(game.players)
    lines[tally.rows] = game.players + np.arange(len(tally.rows))
    scores = Scores.concatenate([Scores.exact(zeros), tally.scores[SHAPLEY]])[lines]
    return Shares(replace(scores, low=np.maximum(scores.low, zeros)), inner_methods=tally.methods)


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


def _clingo(game: InconsistencyGame, _: Shares, budget: Budget) -> Shares:
    if game.measure == RESPONSIBILITY:
        return Shares(smallest_repairs_deleting(game.conflicts, budget))
    if game.measure != "deletions":
        raise Declined("the measure needs no repairs")
    wanted = budget.samples or SOLVED_SAMPLES
    scores = deletions.sampled_with_clingo(game.conflicts, wanted, budget)
    return Shares(scores, inner_methods=("sampling",))


METHODS: tuple[Method[InconsistencyGame, Shares], ...] = (
    Method("closed form", _closed_form),
    Method("formula", _formula),
    Method("list of repairs", _list_repairs),
    Method("enumeration", _enumeration),
    Method("sampling", _sampling),
    Method("clingo", _clingo, uses_clingo=True),
)
