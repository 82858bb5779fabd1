"""Which method explains a query's answers.

Tracing gives a lineage. The methods that score one are chosen in `formulas/counting/methods.py`
and `formulas/contingency/methods.py`. Replay needs no lineage, but runs the query many times.
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.errors import Disagreement, InputError, OutOfTime, UnsupportedError
from asp_explain.formulas.close_calls import finds_all, rounds_quotient
from asp_explain.formulas.counting.games import FEWEST_SAMPLES
from asp_explain.questions.why.answer_sets import score_consequences
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.lineage_scores import score_lineage
from asp_explain.questions.why.possible import traced_keys, without_impossible
from asp_explain.questions.why.problem import WhyProblem, all_players, pose
from asp_explain.questions.why.question import WhyQuestion
from asp_explain.questions.why.replay_scores import score_by_replay
from asp_explain.questions.why.sampler import Playable, PlayAll
from asp_explain.questions.why.settling import Settled, can_settle, settle
from asp_explain.questions.why.spot_check import spot_check
from asp_explain.questions.why.witnesses import SUPPORT, NotMonotone
from asp_explain.relational.answers import Answers, trace_answers
from asp_explain.relational.catalog import ROW
from asp_explain.relational.measures import Measure
from asp_explain.relational.provenance.rounding import AT_BOUNDS, Doubt, float_order_notes
from asp_explain.relational.queries import ProgramQuery, Query
from asp_explain.relational.replay import ENUMERATED_PLAYERS, SAMPLED_PLAYERS, can_try_all
from asp_explain.relational.segment_sums import summed_answers
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method, distinct_names, solve

_RUNS_PER_SCORE = 4_000  # Of the query, unless that would give too few samples.
ROUNDED_PLAYERS = 20  # Any lineage of so many rows can be enumerated, rounding and all.
ENUMERATED_FACTS = 16  # Likewise for a program with several answer sets, which clingo solves.
SAMPLED_FACTS = 2_000
_SOLVES_PER_SCORE = 20_000


@dataclass(frozen=True)
class Explained:
    """The first method that explains the answers settles the question."""

    explanation: Explanation | None = None

    @property
    def settled(self) -> bool:
        return self.explanation is not None


def _by_segment_sums(problem: WhyProblem, _: Explained, budget: Budget) -> Explained:
    """Where segments are the players of a sum or a ratio, DuckDB adds each segment up first."""
    question, request = problem.question, problem.wanted.request
    by_segments = any(one.player_column != ROW for one in problem.query.tables.values())
    needs_fractions = any(map(request.is_exact, request.scores))
    if not by_segments or needs_fractions or question.possible or question.scoring.accuracy:
        raise Declined
    # Tracing takes whatever this declines, so the reason is of no use.
    with problem.game(budget) as game, suppress(Declined):
        measure = Measure.of(game.table.query, game.table.shape)
        if measure.in_singles and can_try_all(problem.query, len(game.players(budget))):
            raise Declined
        answers = summed_answers(game.table, measure, game.exogenous, budget)
        if spot_check(answers, game, True, budget) is None:
            explanation = score_lineage(answers, problem.wanted, budget)
            doubts = [str(Doubt.SINGLES)] if measure.in_singles else []
            return Explained(replace(explanation, notes=(*explanation.notes, *doubts)))
    raise Declined


def _by_tracing(problem: WhyProblem, _: Explained, budget: Budget) -> Explained:
    try:
        answers, deletions = _checked_lineage(problem, budget), dict[int, Rows]()
        if isinstance(answers, Settled):
            return Explained(answers.scored(problem, budget))
        if answers.absent:
            answers, deletions = without_impossible(answers, budget)
        explanation = score_lineage(answers, problem.wanted, budget)
    except NotMonotone:
        raise
    except UnsupportedError as error:
        raise Declined(str(error)) from error
    notes = (*explanation.notes, *map(str, _unsettled(problem.query, answers)))
    return Explained(replace(explanation, appearances=deletions, notes=notes))


def _unsettled(query: Query, answers: Answers) -> list[str]:
    """The spot check settles the close calls among a few rows. Else their note covers decimals."""
    doubts = query.doubts
    if Doubt.CLOSE_CALLS not in doubts:
        return doubts
    needless = Doubt.CLOSE_CALLS if finds_all(answers.formula) else Doubt.DECIMALS
    left = [one for one in doubts if one != needless]
    is_by_one_plan = query.reorders and AT_BOUNDS.isdisjoint(left)
    return [*left, *float_order_notes(doubts)] if is_by_one_plan else left


def _require_no_doubt_that_replay_settles(problem: WhyProblem, budget: Budget) -> None:
    """Such floats differ on most subsets. The spot check sees to those that differ on a few."""
    question = problem.question
    needs_lineage = question.cells or question.scoring.accuracy or SUPPORT in question.scoring.names
    doubts = [one for one in problem.query.doubts if one not in {*AT_BOUNDS, Doubt.LAST_BITS}]
    if not doubts or needs_lineage:
        return
    if len(all_players(question, problem.wanted.cascade, budget)) <= ENUMERATED_PLAYERS:
        raise Declined(doubts[0])


def _checked_lineage(problem: WhyProblem, budget: Budget) -> Answers | Settled:
    """The lineage, or the games that take its place if DuckDB had to settle its close calls."""
    question, valued = problem.question, bool(problem.wanted.counting.scores)
    with_values = valued or question.shape.numeric  # `probability` may ask for a number later.
    with question.catalog.scratch() as scratch:
        others = traced_keys(question, scratch, budget) if question.possible else None
        with problem.game(budget, others) as game:
            try:
                answers = trace_answers(game.table, game.exogenous, budget, with_values)
            except InputError as error:  # Tracing also meets rows that only a sub-instance would.
                raise Declined(f"the query fails on some of its rows ({error}).") from error
            _require_no_doubt_that_replay_settles(problem, budget)
            if not answers.formula.is_monotone:
                answers = answers.trimmed()
            # A rounded quotient ties on so many subsets that DuckDB is all but sure to differ.
            ties_often = valued and can_settle(problem) and rounds_quotient(answers.formula)
            if ties_often and (settled := settle(answers, game, with_values, budget)):
                return settled
            if (mismatch := spot_check(answers, game, valued, budget)) is None:
                return answers
            is_untried = mismatch.by_rounding and can_settle(problem) and not ties_often
            if is_untried and (settled := settle(answers, game, with_values, budget)):
                return settled
    if not mismatch.by_rounding:
        warnings.warn(f"{mismatch} It is not used.", Disagreement, stacklevel=1)
    raise Declined(str(mismatch))


def _by_clingo(problem: WhyProblem, _: Explained, budget: Budget) -> Explained:
    question, query = problem.question, problem.query
    beyond_assumptions = question.possible or question.cascade or question.scoring.accuracy
    if not isinstance(query, ProgramQuery) or beyond_assumptions or not query.program.grounds_once:
        raise Declined

    def plan(answer: int, facts: Rows, play: PlayAll) -> Playable:
        if len(facts) > SAMPLED_FACTS:
            raise Declined(
                f"Solving it again and again instead works for up to {SAMPLED_FACTS:,} facts that "
                f"matter, and here are {len(facts):,}. Make more of them `exogenous`."
            )
        samples = max(FEWEST_SAMPLES, _SOLVES_PER_SCORE // (len(facts) + 1))
        return Playable(np.array([answer]), facts, play, samples, len(facts) <= ENUMERATED_FACTS)

    return Explained(score_consequences(problem, query.program, plan, budget))


def _by_replay(problem: WhyProblem, _: Explained, budget: Budget) -> Explained:
    question = problem.question
    if question.cells or question.scoring.accuracy:
        raise Declined
    rows = all_players(question, problem.wanted.cascade, budget)
    limit = ENUMERATED_PLAYERS if question.possible else SAMPLED_PLAYERS
    if len(rows) > limit:
        raise Declined(
            f"Running it again and again instead works for up to {limit} players, and here are "
            f"{len(rows):,}. Group the rows with `players`, or make more of them `exogenous`."
        )
    samples = max(FEWEST_SAMPLES, _RUNS_PER_SCORE // (len(rows) + 1))
    return Explained(
        score_by_replay(problem, rows, samples, len(rows) <= ENUMERATED_PLAYERS, budget)
    )


METHODS = (
    Method("segment sums", _by_segment_sums),
    Method("tracing", _by_tracing),
    Method("clingo", _by_clingo),
    Method("replay", _by_replay),
)


def explain(question: WhyQuestion, budget: Budget) -> Explanation:
    """Past a few players, the rounding around a whole value is left out of the game."""
    if question.query.row_count <= ROUNDED_PLAYERS or not (bare := question.unrounded(budget)):
        return _explain(question, budget)
    unrounded = replace(_explain(bare, budget), unrounded=True)
    if unrounded.tally.unreached or unrounded.most_players > ROUNDED_PLAYERS:
        return unrounded
    try:
        rounded = _explain(question, budget)
    except (UnsupportedError, OutOfTime):  # Only the rounding stands in the way of a result.
        return unrounded
    return unrounded if rounded.tally.unreached else rounded


def _explain(question: WhyQuestion, budget: Budget) -> Explanation:
    problem = pose(question, budget)
    solution = solve(METHODS, problem, Explained(), budget)
    explanation = solution.known.explanation
    if explanation is None:
        if solution.out_of_time:
            budget.check("tracing the query")
            raise OutOfTime("the time ran out while tracing the query. Raise the time limit.")
        raise UnsupportedError(" ".join(solution.reasons).strip())
    if question.possible and question.answer is not None and not explanation.answers.keys:
        raise InputError("the query returns this on no subset of the rows.", "answer")
    methods = distinct_names(solution.methods, explanation.tally.methods)
    return replace(
        explanation,
        tally=replace(explanation.tally, methods=methods),
        hierarchical=problem.query.hierarchical,
        unranked=problem.query.limited,
        notes=tuple(
            dict.fromkeys([*_view_notes(question), *question.query.notes, *explanation.notes])
        ),
    )


def _view_notes(question: WhyQuestion) -> list[str]:
    """On the views that are taken as tables. Only the first call that reads one gets a warning."""
    notes, query = question.catalog.view_notes, question.query
    if query.language != "sql":
        return [
            f"Rules read the view `{name}` as a table, so its own rows are scored, whatever "
            "happens to the rows behind it. To score those, ask in SQL."
            for name, stored in query.tables.items()
            if stored.table.view
        ]
    return [notes[name][0].upper() + notes[name][1:] for name in query.tables if name in notes]
