"""Estimates and bounds for games that can only be played, from random subsets of their rows."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Numbers, Rows
from asp_explain.errors import OutOfTime
from asp_explain.formulas.contingency.bounds import Contingencies
from asp_explain.formulas.counting.games import contributions, estimates
from asp_explain.formulas.counting.problem import ScoreRequest, Tally
from asp_explain.formulas.sampling import Samples, sample
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores

#: Given a line for each world that says which rows are present: whether each answer holds there,
#: and its Q, both with a line for each world and a column for each answer.
PlayAll = Callable[[Bools, Budget], tuple[Bools, Numbers]]


@dataclass(frozen=True)
class Playable:
    """Some answers, by number, that depend on the same sorted `rows` and are played together."""

    answers: Ints
    rows: Rows
    play: PlayAll
    samples: int  # How many to draw for each score, unless the user says.
    enumerable: bool  # Whether every subset can be afforded.


@dataclass
class Sampler:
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
            Tally.of(rows, own, cut_short, ("sampling",)).renumbered(np.array([answer]))
            for answer, own in zip(self.playable.answers.tolist(), scores, strict=True)
        ]

    def shapley_draws(self) -> dict[int, Floats]:
        """For each answer, a line for each order so far, with what every row added in it."""
        shape = len(self._orders), len(self.playable.rows), len(self.playable.answers)
        gains = np.zeros(shape)
        for line, order in enumerate(self._orders.values()):
            gains[line, order] = np.diff(self.along(order, Budget())[1], axis=0)
        return {answer: gains[:, :, k] for k, answer in enumerate(self.playable.answers.tolist())}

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
    sampler: Sampler
    column: int
    budget: Budget

    def along(self, order: Ints) -> Floats:
        return self.sampler.along(order, self.budget)[1][:, self.column]

    def gains(self, present: Bools) -> Floats:
        values = self.sampler.around(present, self.budget)[1][:, self.column]
        return np.asarray(np.where(present, -1, 1) * (values[:-1] - values[-1]))


def _offer_pivots(found: Contingencies, order: Rows, holds: Bools) -> None:
    """Where a row makes the answer true, the rows after it are a contingency set for it."""
    for place in np.flatnonzero(holds[1:] & ~holds[:-1]).tolist():
        found.offer(order[[place]], order[place + 1 :], np.array([len(order) - place - 1]))
        removal, (least, most) = order[place:], found.resilience
        if len(removal) < most:
            found.resilience, found.removal = (least, len(removal)), removal
