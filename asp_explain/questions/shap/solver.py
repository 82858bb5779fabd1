"""From a question about many entities to problems: one for each target and distribution."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Entities, Floats
from asp_explain.errors import OutOfTime, UnsupportedError
from asp_explain.models.grid import among
from asp_explain.models.space import as_frame
from asp_explain.models.subject import Subject
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.findings import ShapFindings
from asp_explain.questions.shap.game import ShapGame
from asp_explain.questions.shap.methods import METHODS
from asp_explain.questions.shap.problem import Prepared, ShapProblem
from asp_explain.questions.shap.question import ShapQuestion
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread
from asp_explain.runtime.methods import distinct_names, solve

#: The scores of some entities, and the names of the methods that gave them.
Found = tuple[Attribution, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class ShapSolver:
    """Keeps what it prepares for each game, so that later calls are quick."""

    subject: Subject
    _games: dict[ShapQuestion, tuple[ShapGame, Prepared]] = field(default_factory=dict)

    def solve(self, question: ShapQuestion, table: Any, budget: Budget) -> ShapFindings:
        if not self.subject.fingerprint.conclusive:
            self._games.clear()
        frame = as_frame(table)
        entities = self.subject.entities(table)
        targets = question.targets(self.subject.model, entities)
        found = self._by_game(question, entities, targets, budget)
        return ShapFindings(self.subject, question, frame.index, entities, targets, *found)

    def _by_game(
        self, question: ShapQuestion, entities: Entities, targets: list[Any], budget: Budget
    ) -> Found:
        if not len(entities):
            return Attribution.unknown(entities, question.interactions), ()
        found: list[Found] = []
        positions, unusual = [], self._unusual(entities)
        by_entity = np.fromiter(targets, dtype=object, count=len(targets))
        for target in dict.fromkeys(targets):
            game, prepared = self._game(replace(question, target=target))
            chosen = by_entity == np.fromiter([target], dtype=object)
            if len(usual := np.flatnonzero(chosen & ~unusual)):
                found.append(_solve(ShapProblem(game, entities[usual], prepared), budget))
                positions.append(usual)
            if len(others := np.flatnonzero(chosen & unusual)):
                found.append(self._each_in_own_game(game, entities[others], budget))
                positions.append(others)
        parts, methods = zip(*found, strict=True)
        return Attribution.merged(parts, positions), distinct_names(*methods)

    def _game(self, question: ShapQuestion) -> tuple[ShapGame, Prepared]:
        if question not in self._games:
            self._games[question] = question.game(self.subject), {}
        return self._games[question]

    def _unusual(self, entities: Entities) -> Bools:
        """Whether each entity has a distribution of its own: uniform over other values."""
        distribution, unusual = self.subject.distribution, np.zeros(len(entities), dtype=bool)
        if distribution.name != "uniform":
            return unusual
        if self.subject.declares_values:
            return ~unusual
        for marginal, codes in zip(distribution.marginals, entities.T, strict=True):
            unusual |= ~among(codes, marginal.values)
        return unusual

    def _each_in_own_game(self, game: ShapGame, entities: Entities, budget: Budget) -> Found:
        shared, units = (self.subject, game), list(entities)
        found = spread(_solve_alone, shared, units, budget, "computing SHAP", compiled=True)
        parts, methods = zip(*found, strict=True)
        return Attribution.concatenate(parts), distinct_names(*methods)


def _solve_alone(shared: tuple[Subject, ShapGame], entity: Floats, budget: Budget) -> Found:
    subject, game = shared
    try:
        budget.check("computing SHAP")
        game = replace(game, distribution=subject.distribution_for(entity, budget))
    except OutOfTime:
        return Attribution.unknown(entity[None], game.interactions), ()
    return _solve(ShapProblem(game, entity[None]), budget)


def _solve(problem: ShapProblem, budget: Budget) -> Found:
    nothing = Attribution.unknown(problem.entities, problem.game.interactions)
    solution = solve(METHODS, problem, nothing, budget)
    had_time = not (solution.out_of_time or budget.expired)
    if problem.game.interactions and had_time and not solution.known.settled:
        raise UnsupportedError(
            "this case is too large for exact interactions, and they are never sampled. At any "
            "size they take the raw output of trees, a linear model or a circuit, without derived "
            "columns or conditioning, under `marginal`, `uniform`, `path` or given probabilities."
        )
    return solution.known, solution.methods
