"""Score games that can only be played: on every subset of a few rows, or on a sample of subsets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Nodes, Numbers, Rows
from asp_explain.errors import OutOfTime, UnsupportedError
from asp_explain.formulas.contingency.bounds import Contingencies
from asp_explain.formulas.contingency.causes import RESPONSIBILITY, Causes
from asp_explain.formulas.counting.games import contributions, estimates, table_scores
from asp_explain.formulas.counting.problem import SEMIVALUE, ScoreRequest, Tally
from asp_explain.formulas.formula import FormulaBuilder
from asp_explain.formulas.rationals import as_fractions
from asp_explain.formulas.sampling import Samples, sample
from asp_explain.formulas.truth_table import TruthTable
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.known_causes import KnownCauses
from asp_explain.questions.why.lineage_scores import merged
from asp_explain.questions.why.problem import Goal
from asp_explain.relational.answers import AnswerList
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores

#: Given a line for each world that says which rows are present: whether each answer holds there,
#: and its Q, both with a line for each world and a column for each answer.
PlayAll = Callable[[Bools, Budget], tuple[Bools, Numbers]]

_FLOAT_NOISE = 1e-15  # Of a sum of floats that stands for a short decimal.
_ENUMERATION_SHARE = 0.7  # Of the time. If that does not suffice, the rest goes to sampling.


@dataclass(frozen=True)
class Playable:
    """Some answers, by number, that depend on the same sorted `rows` and are played together."""

    answers: Ints
    rows: Rows
    play: PlayAll
    samples: int  # How many to draw for each score, unless the user says.
    enumerable: bool  # Whether every subset can be afforded.


@dataclass(frozen=True)
class _Enumerated:
    """One answer on every subset of the rows that matter to it."""

    rows: Rows
    holds: TruthTable
    values: TruthTable


@dataclass(frozen=True)
class PlayedGames:
    rows: list[Rows]  # By answer.

    def players(self, answer: int) -> Rows:
        return self.rows[answer]

    def derivations(self, answer: int) -> None:
        return None


def score_played(
    answers: AnswerList, playables: Sequence[Playable], goal: Goal, budget: Budget
) -> Explanation:
    """Each answer belongs to one of the playables."""
    request = goal.request
    counting = replace(request, scores=tuple(n for n in request.scores if n != RESPONSIBILITY))
    tables: dict[int, _Enumerated] = {}
    bounds: dict[int, Contingencies] = {}
    tallies = []
    for playable in playables:
        if found := _enumerate(playable, request, budget):
            tables |= found
            continue
        _require_estimable(goal)
        sampler = _Sampler(playable)
        tallies += sampler.counting_scores(counting, answers.boolean, budget)
        bounds |= sampler.contingencies(RESPONSIBILITY in request.scores, budget)
    for answer, table in tables.items():
        scores = table_scores(table.values, table.rows, counting, Budget())
        tallies.append(_of_answer(answer, Tally.of(table.rows, scores, methods=("enumeration",))))

    everyone = range(len(answers.keys))
    causes: Causes | KnownCauses
    if bounds:
        bounds |= {k: Contingencies.of_table(one.holds, one.rows) for k, one in tables.items()}
        causes = KnownCauses([bounds[answer] for answer in everyone])
    else:
        causes = _causes([tables[answer] for answer in everyone], goal)
    parts = [Tally.concatenate(counting.scores, tallies)]
    if RESPONSIBILITY in request.scores:
        parts.append(causes.responsibility(request.fractions, budget))
    games = PlayedGames([(tables.get(answer) or bounds[answer]).rows for answer in everyone])
    return Explanation(answers, merged(parts, request), goal.naming, games, causes)


def _of_answer(answer: int, tally: Tally) -> Tally:
    return tally.renumbered(np.array([answer]))


def _require_estimable(goal: Goal) -> None:
    if SEMIVALUE in goal.request.scores:
        wanted = "a semivalue"
    elif RESPONSIBILITY in goal.request.scores and (goal.clingo_only or goal.restrict):
        wanted = "responsibility by clingo or under constraints"
    else:
        return
    raise UnsupportedError(
        f"{wanted} needs a lineage, and this query can only be sampled. Leave that out, or make "
        "more rows `exogenous`."
    )


def _enumerate(playable: Playable, request: ScoreRequest, budget: Budget) -> dict[int, _Enumerated]:
    """The truth tables of the answers; none if they cannot be afforded."""
    if not playable.enumerable:
        return {}
    count = len(playable.rows)
    worlds = (np.arange(2**count)[:, None] >> np.arange(count)[::-1]) & 1 == 1
    try:
        holds, values = playable.play(worlds, budget.share(_ENUMERATION_SHARE))
    except OutOfTime:
        return {}
    exact, tables = any(map(request.is_exact, request.scores)), {}
    for column, answer in enumerate(playable.answers.tolist()):
        both = [table[:, column].reshape((2,) * count) for table in (holds, values)]
        matters = np.array([any(_varies(one, axis) for one in both) for axis in range(count)], bool)
        index = (*(slice(None) if keep else 0 for keep in matters), ...)
        own_holds, own_values = (table[index] for table in both)
        numbers = own_values.astype(float)
        if exact:
            numbers = as_fractions(own_values.ravel(), _FLOAT_NOISE).reshape(own_values.shape)
        tables[answer] = _Enumerated(
            playable.rows[matters], TruthTable(own_holds.astype(float)), TruthTable(numbers)
        )
    return tables


def _varies(table: Numbers, axis: int) -> bool:
    return bool(np.any(table.take(0, axis) != table.take(1, axis)))


def _causes(tables: Sequence[_Enumerated], goal: Goal) -> Causes:
    """As a formula, a truth table gets everything that a traced lineage does, programs included."""
    builder = FormulaBuilder()
    rows = np.unique(np.concatenate([np.zeros(0, dtype=np.int64), *(one.rows for one in tables)]))
    leaves = builder.rows(rows)
    roots = [
        _diagram(builder, one.holds.values, leaves[rows.searchsorted(one.rows)]) for one in tables
    ]
    return Causes(builder.build(), np.array(roots, dtype=np.int64), goal.clingo_only, goal.restrict)


def _diagram(builder: FormulaBuilder, holds: Floats, leaves: Nodes) -> int:
    """The reduced decision diagram of a truth table, made from the last row's level upwards."""
    nodes = holds.astype(np.int64).ravel()  # The nodes 0 and 1 are false and true.
    for axis in reversed(range(len(leaves))):
        pairs, places = np.unique(nodes.reshape(-1, 2), axis=0, return_inverse=True)
        absent, present = pairs[pairs[:, 0] != pairs[:, 1]].T
        if (np.diff(holds, axis=axis) < 0).any():  # Else the row needs no negation.
            absent = builder.all_of(builder.negation(leaves[[axis]]), absent)
        level = pairs[:, 0].copy()
        level[pairs[:, 0] != pairs[:, 1]] = builder.any_of(
            absent, builder.all_of(leaves[axis], present)
        )
        nodes = level[places.ravel()]
    return int(nodes[0])


@dataclass
class _Sampler:
    """All answers are sampled on the same worlds, so each batch of worlds is played only once."""

    playable: Playable
    _played: dict[bytes, tuple[Bools, Floats]] = field(default_factory=dict)
    _orders: dict[bytes, Ints] = field(default_factory=dict)

    def counting_scores(self, request: ScoreRequest, boolean: bool, budget: Budget) -> list[Tally]:
        rows, wanted = self.playable.rows, budget.samples or self.playable.samples
        scores: list[dict[str, Scores]] = [{} for _ in self.playable.answers]
        cut_short = False
        for done, name in enumerate(request.scores):
            share, count = budget.share(0.9 / (len(request.scores) - done)), wanted
            for column, own in enumerate(scores):
                game = _SampledGame(self, column, share)
                draw = contributions(name, game, rows, request, budget.seed)
                samples = sample(draw, Samples.none(len(rows)), count, share)
                own[name] = estimates(samples, wanted, boolean)
                share, count = Budget(), samples.count  # The later answers only look up.
            cut_short |= count < wanted
        return [
            _of_answer(answer, Tally.of(rows, own, cut_short, ("sampling",)))
            for answer, own in zip(self.playable.answers.tolist(), scores, strict=True)
        ]

    def contingencies(self, search: bool, budget: Budget) -> dict[int, Contingencies]:
        """Bounds: every single deletion is tried, and each sampled order offers its pivots."""
        rows, answers = self.playable.rows, self.playable.answers.tolist()
        found = [Contingencies.unknown(rows) for _ in answers]
        if search:
            try:
                self._try_single_deletions(found, budget)
                random = np.random.default_rng(budget.seed)
                for _ in range(self.playable.samples - len(self._orders)):
                    self.along(random.permutation(len(rows)), budget)
            except OutOfTime:
                for own in found:
                    own.cut_short = True
        for order in self._orders.values():
            holds, _ = self.along(order, budget)
            for column, own in enumerate(found):
                _offer_pivots(own, rows[order], holds[:, column])
        return dict(zip(answers, found, strict=True))

    def _try_single_deletions(self, found: list[Contingencies], budget: Budget) -> None:
        rows = self.playable.rows
        holds, _ = self.around(np.ones(len(rows), dtype=bool), budget)
        for column, own in enumerate(found):
            if not holds[-1, column]:  # An answer that is only possible.
                own.resilience, own.removal = (0, 0), rows[:0]
                continue
            counterfactual = rows[~holds[:-1, column]]
            own.least[:] = holds[:-1, column]
            own.offer(counterfactual, rows[:0], np.zeros(len(counterfactual)))
            own.resilience = 2, np.inf
            if len(counterfactual):
                own.resilience, own.removal = (1, 1), counterfactual[:1]

    def along(self, order: Ints, budget: Budget) -> tuple[Bools, Floats]:
        """With no row, and after each row of the order has joined."""
        played = self._play(np.argsort(order) < np.arange(len(order) + 1)[:, None], budget)
        self._orders.setdefault(order.tobytes(), order)
        return played

    def around(self, present: Bools, budget: Budget) -> tuple[Bools, Floats]:
        """With each row in turn added or deleted, and at last with just the present ones."""
        return self._play(present ^ np.eye(len(present) + 1, len(present), dtype=bool), budget)

    def _play(self, worlds: Bools, budget: Budget) -> tuple[Bools, Floats]:
        key = np.packbits(worlds).tobytes()
        if key not in self._played:
            holds, values = self.playable.play(worlds, budget)
            self._played[key] = holds, values.astype(float)
        return self._played[key]


@dataclass(frozen=True)
class _SampledGame:
    sampler: _Sampler
    column: int
    budget: Budget

    def along(self, order: Ints) -> Floats:
        return self.sampler.along(order, self.budget)[1][:, self.column]

    def gains(self, present: Bools) -> Floats:
        values = self.sampler.around(present, self.budget)[1][:, self.column]
        return np.asarray(np.where(present, -1, 1) * (values[:-1] - values[-1]))


def _offer_pivots(found: Contingencies, order: Rows, holds: Bools) -> None:
    """Where a row makes the answer true, the rows after it are a contingency set for it."""
    for place in np.flatnonzero(holds[1:] & ~holds[:-1]):
        found.offer(order[[place]], order[place + 1 :], np.array([len(order) - place - 1]))
        if len(order) - place < found.resilience[1]:
            found.resilience, found.removal = (
                (found.resilience[0], len(order) - place),
                order[place:],
            )
