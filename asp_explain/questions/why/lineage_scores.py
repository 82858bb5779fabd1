"""Score the rows of answers whose lineage is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from asp_explain.arrays import WHOLE_FLOATS, Bools, Ints, Nodes, Rows
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.contingency.causes import RESPONSIBILITY, Causes
from asp_explain.formulas.counting.estimates import sample_groups
from asp_explain.formulas.counting.methods import probability
from asp_explain.formulas.counting.problem import Accuracy, ScoreRequest, Tally
from asp_explain.formulas.dnf import Extent, flatten
from asp_explain.formulas.formula import ROW, TRUE, Cone, Formula
from asp_explain.formulas.polynomials import Nonlinear, polynomial
from asp_explain.formulas.ragged import distinct, numbered
from asp_explain.questions.why.cancellation import count_without_blur
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.known_causes import KnownCauses, no_lineage
from asp_explain.questions.why.problem import WantedScores
from asp_explain.questions.why.witnesses import SUPPORT, support
from asp_explain.relational.answers import Answers
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import distinct_names
from asp_explain.scores import Scores

_COUNTING_SHARE = 0.7  # Of the time, where responsibility is still to come.


@dataclass(frozen=True)
class TracedGames:
    answers: Answers
    extent: Extent
    formula: Formula  # With `roots`, each answer's Q. A cascade makes it differ from the lineage.
    roots: Nodes

    def players(self, answer: int) -> Rows:
        lineage = self.answers.formula.cone(self.answers.presence[answer])
        return np.union1d(lineage.rows, self._game(answer).rows)

    def derivations(self, answer: int) -> int | None:
        ways = self.extent.witnesses[self.answers.presence[answer]]
        return int(ways) if self.answers.witnessed and ways < WHOLE_FLOATS else None

    def expectation(self, answer: int, request: ScoreRequest, budget: Budget) -> Scores:
        return probability(self._game(answer), request.probabilities, request.fractions, budget)

    def is_additive(self, answer: int) -> bool:
        formula, root = self._game(answer)
        try:
            groups = polynomial(formula, root)
        except Nonlinear:
            return False
        is_single = (formula.kinds == ROW) | (np.arange(len(formula)) <= TRUE)
        return all(
            is_single[one.nodes].all() and not one.guards and not one.chained for one in groups
        )

    def sampled_sums(self, answer: int, groups: Ints, samples: int, budget: Budget) -> Scores:
        game = self._game(answer)
        return sample_groups(
            game, groups[np.isin(self.players(answer), game.rows)], samples, budget
        )

    def _game(self, answer: int) -> Cone:
        return self.formula.cone(self.roots[answer])


def score_lineage(answers: Answers, wanted: WantedScores, budget: Budget) -> Explanation:
    request = wanted.request
    causes = Causes(answers.formula, answers.presence, wanted.clingo_only, wanted.restrict)
    needed = _samples_needed(request.accuracy, causes) if request.accuracy else None
    formula, roots = answers.formula, answers.games
    if wanted.cascade:
        formula, roots = wanted.cascade.applied(formula, roots)

    tallies = []
    if wanted.counting.scores:
        share = budget.share(1 if wanted.counting.scores == request.scores else _COUNTING_SHARE)
        tallies.append(count_without_blur(answers, formula, roots, wanted.counting, share))
    tally = merged([*tallies, *presence_scores(causes, request, budget)], request)
    if answers.negates and not (listed := _worth_listing(tally, answers)).all():
        tally = tally[listed]
    games = TracedGames(answers, causes.extent, formula, roots)
    return Explanation(answers, tally, request, wanted.naming, games, causes, needed)


def presence_scores(
    causes: Causes | KnownCauses, request: ScoreRequest, budget: Budget
) -> list[Tally]:
    """The scores that are about whether the answer is there, and not about its value."""
    tallies = []
    if SUPPORT in request.scores:
        if isinstance(causes, KnownCauses):
            no_lineage("support")
        tallies.append(support(causes.formula, causes.roots, request.fractions, budget))
    if RESPONSIBILITY in request.scores:
        tallies.append(causes.responsibility(request.fractions, budget))
    return tallies


def merged(tallies: Sequence[Tally], request: ScoreRequest) -> Tally:
    """One sorted line for each answer and row, with the scores of all the tallies.

    A row that a tally lacks scores 0 there, unless that tally never reached the answer.
    """
    width = 1 + max(int(tally.rows.max(initial=0)) for tally in tallies)
    keys = [tally.answers * width + tally.rows for tally in tallies]
    is_sorted = len(tallies) == 1 and (keys[0][1:] > keys[0][:-1]).all()
    if is_sorted and tuple(tallies[0].scores) == request.scores:  # Spare millions of lines a copy.
        return replace(tallies[0], unreached=tuple(sorted(tallies[0].unreached)))
    lines, places = numbered(np.concatenate(keys))
    answers, rows = np.divmod(lines, width)
    zero = Scores.exact(np.array([Fraction(0) if request.fractions else 0.0]))
    scores: dict[str, Scores] = {}
    for tally, own in zip(tallies, np.split(places, np.cumsum([*map(len, keys)])), strict=False):
        # After the tally's own scores come a zero and an unknown, for the lines that it lacks.
        picks = len(own) + np.isin(answers, tally.unreached)
        picks[own] = np.arange(len(own))
        for name, known in tally.scores.items():
            low, high = (0, 1) if name == RESPONSIBILITY else (-np.inf, np.inf)
            scores[name] = Scores.concatenate([known, zero, Scores.unknown(1, low, high)])[picks]
    return Tally(
        answers,
        rows,
        {name: scores[name] for name in request.scores},
        cut_short=any(tally.cut_short for tally in tallies),
        unreached=tuple(sorted({answer for tally in tallies for answer in tally.unreached})),
        methods=distinct_names(*(tally.methods for tally in tallies)),
    )


def _samples_needed(accuracy: Accuracy, causes: Causes) -> int:
    if not causes.extent.listable(causes.roots).all() or not causes.formula.is_monotone:
        raise UnsupportedError(
            "a relative error can be promised only for conjunctive queries and their unions. "
            "Leave epsilon out to get intervals."
        )
    needed = 0
    for root in causes.roots:
        witnesses = flatten(causes.formula, np.array([root]))
        if rows := len(distinct(witnesses.rows)):
            largest = int(np.diff(witnesses.starts).max())
            needed = max(needed, accuracy.samples(rows, largest))
    return needed


def _worth_listing(tally: Tally, answers: Answers) -> Bools:
    """The lines whose row is in a witness, or has a score other than 0."""
    formula, keep = answers.formula, np.zeros(len(tally.rows), dtype=bool)
    supporting = (answers.on_all_rows != 0) | ~formula.is_boolean()
    for scores in tally.scores.values():
        keep |= (scores.low != 0) | (scores.high != 0)
    for answer in distinct(tally.answers[~keep]):
        own = slice(*np.searchsorted(tally.answers, [answer, answer + 1]))
        nodes = formula.below([answers.presence[answer], answers.games[answer]], supporting)
        keep[own] |= np.isin(tally.rows[own], formula.rows[nodes])
    return keep
