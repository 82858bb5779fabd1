"""Answering `Database.blame`: cut the conflicts into independent games, and score each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.formulas.partitions import dense, totals
from asp_explain.questions.blame.deletions import row_counts
from asp_explain.questions.blame.game import RESPONSIBILITY, InconsistencyGame, Shares
from asp_explain.questions.blame.methods import METHODS
from asp_explain.questions.blame.question import BlameQuestion
from asp_explain.questions.blame.responsibility import responsibility_of
from asp_explain.questions.repairs.methods import find_repairs
from asp_explain.questions.repairs.minimal_conflicts import minimal_violations
from asp_explain.questions.repairs.question import RepairKind
from asp_explain.questions.repairs.reduction import merge_equivalent
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.relational.constraints.general import violation_formula
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.violations import ground
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread
from asp_explain.runtime.methods import distinct_names, solve
from asp_explain.scores import Scores, Status


@dataclass(frozen=True)
class BlameFindings:
    question: BlameQuestion
    players: Players
    conflicts: Conflicts  # Under denials, the minimal violating sets.
    rows: Rows  # Those with a score, the most to blame first.
    scores: dict[str, Scores]
    total: int | None  # The measure of the whole, where it is known and tells something.
    methods: tuple[str, ...]


@dataclass(frozen=True)
class _Scored:
    """For the rows in their order."""

    scores: Scores
    piece: Ints  # Which game each row is in.
    methods: tuple[str, ...]


def ask_blame(question: BlameQuestion, budget: Budget) -> BlameFindings:
    players = Players(question.constraints.catalog)
    conflicts = ground(question.constraints, players, budget)
    if conflicts.only_denials:
        conflicts = minimal_violations(conflicts, budget)
    rows, names = np.unique(conflicts.player), list(dict.fromkeys(question.scores))
    if not len(rows):
        nothing = {name: Scores.exact(np.zeros(0)) for name in names}
        return BlameFindings(question, players, conflicts, rows, nothing, None, ("sql",))
    scores: dict[str, Scores] = {}
    total, methods = None, list[str]()
    for done, name in enumerate(names):
        share = budget.share(1 / (len(names) - done))
        if not conflicts.only_denials:
            found = _as_one_game(name, question, conflicts, share)
            scores[name] = found.scores
            if name != RESPONSIBILITY:
                total = _whole(found.scores)
        elif name == RESPONSIBILITY:
            found = _by_component(RESPONSIBILITY, conflicts, question.fractions, share)
            scores[name] = responsibility_of(found.scores, found.piece, question.fractions)
        else:
            found, total = _shapley(question.measure, conflicts, question.fractions, share)
            scores[name] = found.scores
        methods += found.methods
    order = np.argsort(-scores[names[0]].value.astype(float).round(12), kind="stable")
    scored = np.any([(own.low != 0) | (own.high != 0) for own in scores.values()], axis=0)
    order = order[scored[order]]
    ranked = {name: own[order] for name, own in scores.items()}
    return BlameFindings(
        question, players, conflicts, rows[order], ranked, total, distinct_names(methods)
    )


def _shapley(
    measure: str, conflicts: Conflicts, fractions: bool, budget: Budget
) -> tuple[_Scored, int | None]:
    """The Shapley values, and the measure of the whole that they add up to."""
    if measure == "deletions":
        merged, _ = merge_equivalent(conflicts)
        whole = find_repairs(merged, RepairKind(smallest=True), 1, budget.share(0.2))
        found = _by_component(measure, conflicts, fractions, budget)
        return found, whole.lower if whole.proved else None
    if measure == "drastic":
        return _score(measure, [conflicts], fractions, budget), 1
    if measure == "rows":  # Components of pairs have a closed form, which larger sets lack.
        has_sets = totals(conflicts.components(), conflicts.claim_sizes > 1) > 0
        pieces = [piece for piece in (conflicts[~has_sets], conflicts[has_sets]) if len(piece)]
        found = _score(measure, pieces, fractions, budget)
        return found, len(found.piece)
    found = _score(measure, [conflicts], fractions, budget)
    return found, _whole(found.scores)


def _whole(shapley: Scores) -> int | None:
    """The measure of all the rows, which exact Shapley values add up to."""
    return round(shapley.value.sum()) if shapley.weakest == Status.EXACT else None


def _as_one_game(
    score: str, question: BlameQuestion, conflicts: Conflicts, budget: Budget
) -> _Scored:
    """Where a deletion can cause a violation, the game is whether anything is violated."""
    constraints = question.constraints
    game = InconsistencyGame(
        RESPONSIBILITY if score == RESPONSIBILITY else "drastic",
        conflicts,
        question.fractions,
        traced=violation_formula(constraints, budget)[:2] if constraints.general else None,
        needs_clingo=bool(constraints.embedded),
    )
    scores, methods = _play(None, game, budget)
    rows = np.unique(conflicts.player)
    return _Scored(scores[rows], np.zeros_like(rows), methods)


def _by_component(measure: str, conflicts: Conflicts, fractions: bool, budget: Budget) -> _Scored:
    merged, equivalence = merge_equivalent(conflicts)
    found = _score(measure, list(merged.split(merged.components())), fractions, budget)
    lines = dense(equivalence.representatives)
    return replace(found, scores=found.scores[lines], piece=found.piece[lines])


def _score(measure: str, pieces: Sequence[Conflicts], fractions: bool, budget: Budget) -> _Scored:
    """Pieces of the same shape are scored once, and the small ones first."""
    games: dict[bytes, InconsistencyGame] = {}
    keys = []
    for piece in pieces:
        shape = piece.renumbered()
        keys.append(np.stack([shape.player, shape.side, shape.group, shape.weight]).tobytes())
        games.setdefault(keys[-1], InconsistencyGame(measure, shape, fractions))
    order = sorted(games, key=len)
    outcomes = spread(_play, None, [games[key] for key in order], budget, "blaming")
    played = dict(zip(order, outcomes, strict=True))
    rows = [np.unique(piece.player) for piece in pieces]
    lines = np.argsort(np.concatenate(rows))
    return _Scored(
        Scores.concatenate(played[key][0] for key in keys)[lines],
        np.repeat(np.arange(len(rows)), list(map(len, rows)))[lines],
        distinct_names(*(methods for _, methods in played.values())),
    )


def _play(_: None, game: InconsistencyGame, budget: Budget) -> tuple[Scores, tuple[str, ...]]:
    solution = solve(METHODS, game, Shares(), budget)
    shares = solution.known
    if shares.scores is None and game.measure == RESPONSIBILITY and game.is_monotone:
        rows = row_counts(game.conflicts).astype(float)
        return Scores.bounded(rows, np.full(len(rows), rows.sum())), ()
    if shares.scores is None:
        least = 0 if game.is_monotone or game.measure == RESPONSIBILITY else -1
        most = np.inf if game.measure in ("violations", "rows") else 1
        return Scores.unknown(game.players, least, most), ()
    return shares.scores, distinct_names(solution.methods, shares.inner_methods)
