"""Which method explains a query's answers.

Tracing gives a lineage. The methods that score one are chosen in `formulas/counting/methods.py`
and `formulas/contingency/methods.py`. Replay needs no lineage, but runs the query many times.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Bools, Numbers
from asp_explain.errors import Disagreement, InputError, OutOfTime, UnsupportedError
from asp_explain.formulas.contingency.causes import RESPONSIBILITY
from asp_explain.formulas.counting.games import FEWEST_SAMPLES
from asp_explain.questions.why.cells import without_nulls
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.lineage_scores import score_lineage
from asp_explain.questions.why.played import Playable, score_played
from asp_explain.questions.why.problem import WhyProblem, posed
from asp_explain.questions.why.question import WhyQuestion
from asp_explain.questions.why.spot_check import spot_check
from asp_explain.relational.answers import Answers, trace_answers
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method, distinct_names, solve

ENUMERATED_PLAYERS = 12  # Up to so many, replay runs the query on every subset.
SAMPLED_PLAYERS = 500  # Up to so many, it samples.
_RUNS_PER_SCORE = 4_000  # Of the query, unless that would give too few samples.


@dataclass(frozen=True)
class Attempt:
    """The first method that explains the answers settles the question."""

    explanation: Explanation | None = None

    @property
    def settled(self) -> bool:
        return self.explanation is not None


def _by_tracing(problem: WhyProblem, _: Attempt, budget: Budget) -> Attempt:
    try:
        return Attempt(score_lineage(_checked_lineage(problem, budget), problem.goal, budget))
    except UnsupportedError as error:
        raise Declined(str(error)) from error


def _checked_lineage(problem: WhyProblem, budget: Budget) -> Answers:
    game, valued = problem.game, problem.goal.request.scores != (RESPONSIBILITY,)
    try:
        answers = trace_answers(game.table, game.exogenous, budget, valued)
    except InputError as error:  # Tracing also meets rows that only some sub-instance would.
        raise Declined(f"the query fails on some of its rows ({error}).") from error
    if not answers.formula.is_monotone:
        answers = answers.trimmed()
    if problem.question.cells:
        return without_nulls(answers)
    if mismatch := spot_check(answers, game, valued, budget):
        if not mismatch.by_rounding:
            warnings.warn(f"{mismatch} It is not used.", Disagreement, stacklevel=1)
        raise Declined(str(mismatch))
    return answers


def _by_replay(problem: WhyProblem, _: Attempt, budget: Budget) -> Attempt:
    if problem.question.cells or problem.goal.request.accuracy:
        raise Declined
    game, listed = problem.game, problem.game.table.listed
    rows = game.players(budget)
    if len(rows) > SAMPLED_PLAYERS and listed.keys:
        raise Declined(
            f"Running it again and again instead works for up to {SAMPLED_PLAYERS} players, and "
            f"here are {len(rows):,}. Group the rows with `players`, or make more of them "
            "`exogenous`."
        )
    failures = []

    def play(worlds: Bools, budget: Budget) -> tuple[Bools, Numbers]:
        outcomes = game.play([rows[present] for present in worlds], budget)
        failures.append(outcomes.failed.any())
        return outcomes.holds, outcomes.values

    samples = max(FEWEST_SAMPLES, _RUNS_PER_SCORE // (len(rows) + 1))
    everyone = Playable(
        np.arange(len(listed.keys)), rows, play, samples, len(rows) <= ENUMERATED_PLAYERS
    )
    explanation = score_played(listed, [everyone] if listed.keys else [], problem.goal, budget)
    if any(failures):
        note = "On some subsets of the rows the query ends in an error. There it returns nothing."
        explanation = replace(explanation, notes=(note,))
    return Attempt(explanation)


METHODS = (Method("tracing", _by_tracing), Method("replay", _by_replay))


def explain(question: WhyQuestion, budget: Budget) -> Explanation:
    with posed(question, budget) as problem:
        solution = solve(METHODS, problem, Attempt(), budget)
    explanation = solution.known.explanation
    if explanation is None:
        if solution.out_of_time:
            budget.check("tracing the query")
            raise OutOfTime("the time ran out while tracing the query. Raise the time limit.")
        reasons = [reason.partition(": ")[2] for reason in solution.declined]
        raise UnsupportedError(" ".join(reasons).strip())
    methods = distinct_names(solution.methods, explanation.tally.methods)
    return replace(
        explanation,
        tally=replace(explanation.tally, methods=methods),
        hierarchical=problem.game.table.query.hierarchical,
    )
