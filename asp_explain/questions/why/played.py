"""Score games that can only be played: on every subset of a few rows, or on a sample of subsets."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Nodes, Numbers, Rows
from asp_explain.errors import OutOfTime, UnsupportedError
from asp_explain.formulas.contingency.bounds import Contingencies
from asp_explain.formulas.contingency.causes import RESPONSIBILITY, Causes
from asp_explain.formulas.counting.games import estimates, table_scores
from asp_explain.formulas.counting.problem import CAUSAL_EFFECT, SEMIVALUE, ScoreRequest, Tally
from asp_explain.formulas.formula import FormulaBuilder
from asp_explain.formulas.rationals import FLOAT_NOISE, as_fractions
from asp_explain.formulas.sampling import Samples
from asp_explain.formulas.truth_table import TruthTable, all_worlds
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.known_causes import KnownCauses, no_lineage
from asp_explain.questions.why.lineage_scores import merged, presence_scores
from asp_explain.questions.why.problem import WantedScores
from asp_explain.questions.why.sampler import Playable, Sampler
from asp_explain.relational.answers import AnswerList
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores

_WORLDS_AT_ONCE = 128


@dataclass(frozen=True)
class _Enumerated:
    """One answer on every subset of the rows that matter to it."""

    rows: Rows
    holds: TruthTable
    values: TruthTable


@dataclass(frozen=True)
class _Sampled:
    """One answer's draws for the Shapley value: a line for each order, a column for each row."""

    rows: Rows
    gains: Floats


@dataclass(frozen=True)
class PlayedGames:
    games: list[_Enumerated | _Sampled]  # By answer.
    boolean: bool

    def players(self, answer: int) -> Rows:
        return self.games[answer].rows

    def derivations(self, answer: int) -> None:
        return None

    def expectation(self, answer: int, request: ScoreRequest, budget: Budget) -> Scores:
        if isinstance(game := self.games[answer], _Sampled):
            no_lineage("the probability")
        chances = request.chances(CAUSAL_EFFECT, game.rows, game.values.exact)
        return request.exact_scores(np.array([game.values.expectation(chances)]))

    def is_additive(self, answer: int) -> bool:
        if isinstance(game := self.games[answer], _Sampled):
            return False
        gains = (np.diff(game.values.values.astype(float), axis=k) for k in range(len(game.rows)))
        return all(np.allclose(own, own.flat[0]) for own in gains)

    def sampled_sums(self, answer: int, groups: Ints, samples: int, budget: Budget) -> Scores:
        game = self.games[answer]
        assert isinstance(game, _Sampled)
        members = groups[:, None] == np.arange(groups.max(initial=-1) + 1)
        return estimates(Samples.of(game.gains @ members), samples, self.boolean)


def score_played(
    answers: AnswerList, playables: Sequence[Playable], wanted: WantedScores, budget: Budget
) -> Explanation:
    """Each answer belongs to one of the playables."""
    request, tallies = wanted.request, []
    games: dict[int, _Enumerated | _Sampled] = {}
    bounds: dict[int, Contingencies] = {}
    cut_short = False
    for playable in playables:
        if tables := _enumerate(playable, request, budget):
            games |= tables
            tallies += [_table_scores(k, table, wanted.counting) for k, table in tables.items()]
            continue
        cut_short |= playable.enumerable
        _require_estimable(wanted, playable.enumerable)
        sampler = Sampler(playable)
        tallies += sampler.counting_scores(wanted.counting, answers.boolean, budget)
        games |= {k: _Sampled(playable.rows, own) for k, own in sampler.shapley_draws().items()}
        bounds |= sampler.contingencies(RESPONSIBILITY in request.scores, budget)

    ordered = [games[answer] for answer in range(len(answers.keys))]
    enumerated = {k: game for k, game in enumerate(ordered) if isinstance(game, _Enumerated)}
    causes: Causes | KnownCauses
    if bounds:
        bounds |= {k: Contingencies.of_table(one.holds, one.rows) for k, one in enumerated.items()}
        causes = KnownCauses([bounds[answer] for answer in range(len(ordered))])
    else:
        causes = _causes(list(enumerated.values()), wanted)
    counted = Tally.concatenate(wanted.counting.scores, tallies)
    counted = replace(counted, cut_short=counted.cut_short or cut_short)
    tally = merged([counted, *presence_scores(causes, request, budget)], request)
    played = PlayedGames(ordered, answers.boolean)
    return Explanation(answers, tally, request, wanted.naming, played, causes)


def _table_scores(answer: int, game: _Enumerated, request: ScoreRequest) -> Tally:
    scores = table_scores(game.values, game.rows, request, Budget())
    return Tally.of(game.rows, scores, methods=("enumeration",)).renumbered(np.array([answer]))


def _require_estimable(wanted: WantedScores, for_lack_of_time: bool) -> None:
    if SEMIVALUE in wanted.request.scores:
        score = "a semivalue"
    elif RESPONSIBILITY in wanted.request.scores and (wanted.clingo_only or wanted.restrict):
        score = "responsibility by clingo or under constraints"
    else:
        return
    if for_lack_of_time:
        raise OutOfTime(
            f"the time is too short for {score}, which needs every subset. Raise the limit."
        )
    raise UnsupportedError(
        f"{score} needs a lineage, and this query can only be sampled. Leave that out, or make "
        "more rows `exogenous`."
    )


def _enumerate(playable: Playable, request: ScoreRequest, budget: Budget) -> dict[int, _Enumerated]:
    """The truth tables of the answers; none if they cannot be afforded."""
    if not playable.enumerable or (played := _play_all(playable, budget)) is None:
        return {}
    holds, values = played
    exact = any(map(request.is_exact, request.scores))
    return {
        answer: _without_dummies(playable.rows, holds[:, column], values[:, column], exact)
        for column, answer in enumerate(playable.answers.tolist())
    }


def _without_dummies(rows: Rows, holds: Bools, values: Numbers, exact: bool) -> _Enumerated:
    """One answer's flat truth tables, with an axis for each row that ever changes them."""
    holds, values = holds.reshape((2,) * len(rows)), values.reshape((2,) * len(rows))
    matters = [_varies(holds, axis) or _varies(values, axis) for axis in range(len(rows))]
    axes = [slice(None) if is_kept else 0 for is_kept in matters]
    holds, values = holds[*axes, ...], values[*axes, ...]
    if exact or _has_too_many_digits(values):
        values = as_fractions(values.ravel(), FLOAT_NOISE).reshape(values.shape)
    else:
        values = values.astype(float)
    kept = rows[np.array(matters, dtype=bool)]
    return _Enumerated(kept, TruthTable(holds.astype(float)), TruthTable(values))


def _play_all(playable: Playable, budget: Budget) -> tuple[Bools, Numbers] | None:
    """None once the pace is too slow for a time limit, which leaves the rest for sampling."""
    worlds, parts, allowed = all_worlds(len(playable.rows)), [], budget.remaining
    with suppress(OutOfTime):
        for done in range(0, len(worlds), _WORLDS_AT_ONCE):
            is_behind = done and budget.remaining < allowed * (1 - done / len(worlds))
            if is_behind and budget.time_limit is not None:
                return None
            parts.append(playable.play(worlds[done : done + _WORLDS_AT_ONCE], budget))
        holds, values = map(np.concatenate, zip(*parts, strict=True))
        return holds, values
    return None


def _has_too_many_digits(values: Numbers) -> bool:
    """Whether floats would blur the differences of these whole numbers or decimals."""
    floats = values.astype(float)
    is_blurred = FLOAT_NOISE * np.abs(floats).max() > 1e-9 * max(1, np.ptp(floats))
    return bool(is_blurred) and not any(isinstance(one, float) for one in values.flat)


def _varies(table: Numbers, axis: int) -> bool:
    return bool(np.any(table.take(0, axis) != table.take(1, axis)))


def _causes(tables: Sequence[_Enumerated], wanted: WantedScores) -> Causes:
    """As a formula, a truth table gets everything that a traced lineage does, programs included."""
    builder = FormulaBuilder()
    rows = np.unique(np.concatenate([np.zeros(0, dtype=np.int64), *(one.rows for one in tables)]))
    leaves = builder.rows(rows)
    roots = [
        _diagram(builder, one.holds.values, leaves[rows.searchsorted(one.rows)]) for one in tables
    ]
    return Causes(
        builder.build(), np.array(roots, dtype=np.int64), wanted.clingo_only, wanted.restrict
    )


def _diagram(builder: FormulaBuilder, holds: Floats, leaves: Nodes) -> int:
    """The reduced decision diagram of a truth table, made from the last row's level upwards."""
    nodes = holds.astype(np.int64).ravel()  # The nodes 0 and 1 are false and true.
    for axis in reversed(range(len(leaves))):
        pairs, places = np.unique(nodes.reshape(-1, 2), axis=0, return_inverse=True)
        matters = pairs[:, 0] != pairs[:, 1]
        if_absent, if_present = pairs[matters].T
        if (np.diff(holds, axis=axis) < 0).any():  # A row that never harms needs no negation.
            if_absent = builder.all_of(builder.negation(leaves[[axis]]), if_absent)
        level = pairs[:, 0].copy()
        level[matters] = builder.any_of(if_absent, builder.all_of(leaves[axis], if_present))
        nodes = level[places.ravel()]
    return int(nodes[0])
