"""A `why` in the terms that its methods share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from asp_explain.errors import UnsupportedError
from asp_explain.formulas.contingency.causes import Restrict
from asp_explain.formulas.counting.problem import ScoreRequest
from asp_explain.questions.why.cells import CellQuery
from asp_explain.questions.why.question import WhyQuestion
from asp_explain.questions.why.restriction import restriction_by
from asp_explain.relational.answers import listed_answers
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.exogenous import probabilities
from asp_explain.relational.replay import ReplayedGame
from asp_explain.relational.row_names import Naming, TableNaming
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class Goal:
    """What to compute on a lineage or a game, wherever that came from."""

    request: ScoreRequest
    naming: Naming
    clingo_only: bool = False  # Whether every contingency set must come from the solver.
    restrict: Restrict | None = None


@dataclass(frozen=True)
class WhyProblem:
    question: WhyQuestion
    game: ReplayedGame  # With the answers, as the query itself returns them.
    goal: Goal


@contextmanager
def posed(question: WhyQuestion, budget: Budget) -> Iterator[WhyProblem]:
    """Decide who the players are, read what the user said about them, and list the answers."""
    catalog, query, players = question.catalog, question.query, Players(question.catalog)
    request = _request(question, budget)
    if question.cells:
        if question.probability or request.semivalue:
            raise UnsupportedError(
                "probability and weights are about rows. Leave them out for cells."
            )
        query = CellQuery(query, catalog, question.constraints)
        players = query.players
    restrict = None
    if question.constraints:
        restrict = restriction_by(question.constraints, players, question.exogenous, budget)
    goal = Goal(request, TableNaming(players), question.scoring.engine == "clingo", restrict)
    with listed_answers(catalog, query, question.shape, question.answer, budget) as table:
        yield WhyProblem(question, ReplayedGame(table, question.exogenous), goal)


def _request(question: WhyQuestion, budget: Budget) -> ScoreRequest:
    catalog = question.catalog

    def count_players() -> int:
        tables = question.query.tables.values()
        return sum(len(question.exogenous.endogenous(catalog, one, budget)) for one in tables)

    chances = probabilities(question.probability, catalog, budget) if question.probability else None
    return question.scoring.request(count_players, chances)
