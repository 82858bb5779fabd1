"""A `why` in the terms that its methods share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from asp_explain.arrays import Rows
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.contingency.causes import Restrict
from asp_explain.formulas.counting.problem import ScoreRequest
from asp_explain.questions.why.cascade import Cascade
from asp_explain.questions.why.cells import CellGame, CellQuery, without_nulls
from asp_explain.questions.why.question import PRESENCE_SCORES, WhyQuestion
from asp_explain.questions.why.restriction import restriction_by
from asp_explain.relational.answers import listed_answers
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.exogenous import probabilities
from asp_explain.relational.queries import Query
from asp_explain.relational.replay import ReplayedGame
from asp_explain.relational.row_names import Naming, TableNaming
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class WantedScores:
    """What to compute on a lineage or a game, wherever that came from."""

    request: ScoreRequest
    naming: Naming
    clingo_only: bool = False  # Whether every contingency set must come from the solver.
    restrict: Restrict | None = None
    cascade: Cascade | None = None

    @property
    def counting(self) -> ScoreRequest:
        """The request for the counting scores alone."""
        names = tuple(name for name in self.request.scores if name not in PRESENCE_SCORES)
        return replace(self.request, scores=names)


@dataclass(frozen=True)
class WhyProblem:
    question: WhyQuestion
    query: Query  # The question's own, or one whose lineage is over cells.
    wanted: WantedScores

    @contextmanager
    def game(self, budget: Budget, others: str | None = None) -> Iterator[ReplayedGame]:
        """The selected answers that the query returns, and those among `others`."""
        question = self.question
        with listed_answers(
            question.catalog, self.query, question.shape, question.answer, budget, others=others
        ) as table:
            if not isinstance(self.query, CellQuery):
                yield ReplayedGame(table, question.exogenous)
                return
            with question.catalog.scratch() as scratch:
                table = without_nulls(table, scratch())
                yield CellGame(table, question.exogenous, self.query.players)


def pose(question: WhyQuestion, budget: Budget) -> WhyProblem:
    """Decide who the players are, and read what the user said about them."""
    _require_compatible(question)
    catalog, query, players = question.catalog, question.query, Players(question.catalog)
    if question.cells:
        query = CellQuery(query, catalog, question.constraints)
        players = query.players
    restrict = cascade = None
    if question.constraints:
        restrict = restriction_by(question.constraints, players, question.exogenous, budget)
    if question.cascade:
        cascade = Cascade.of(question.constraints, question.exogenous, budget)
    chances = probabilities(question.probability, catalog, budget) if question.probability else None
    request = question.scoring.request(lambda: len(all_players(question, cascade, budget)), chances)
    clingo_only = question.scoring.engine == "clingo"
    return WhyProblem(
        question, query, WantedScores(request, TableNaming(players), clingo_only, restrict, cascade)
    )


def all_players(question: WhyQuestion, cascade: Cascade | None, budget: Budget) -> Rows:
    """The sorted ids of the players in the tables that the query reads, or a cascade reaches."""
    tables = dict(question.query.tables)
    for name in cascade.tables if cascade else ():
        tables.setdefault(name, question.catalog.load(name, budget, ()))
    return question.exogenous.players(question.catalog, tables.values(), budget)


def _require_compatible(question: WhyQuestion) -> None:
    if question.cells and (question.probability or question.scoring.weights is not None):
        raise UnsupportedError("probability and weights are about rows. Leave them out for cells.")
    if question.cells and (question.cascade or question.possible):
        raise UnsupportedError("cascade and possible are about rows. Leave them out for cells.")
    if question.cascade and question.scoring.accuracy:
        raise UnsupportedError(
            "no relative error can be promised for a cascade. Leave epsilon out."
        )
    if question.possible and question.shape.aggregate and not question.shape.numeric:
        raise UnsupportedError(
            f"`{question.shape.aggregate.name}` is no number, so a group that is only possible has "
            "no value to explain. Leave `possible` out, or select the group's key alone."
        )
