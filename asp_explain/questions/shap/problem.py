"""SHAP of whatever has no formula: exact by enumerating or compiling, and else sampled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from asp_explain.arrays import Array
from asp_explain.errors import InputError, LimitError, OutOfTime
from asp_explain.models.kinds import ScoredModel
from asp_explain.models.knowledge.rules import differs
from asp_explain.questions.shap.cells import ValueCells
from asp_explain.questions.shap.enumeration import ENTITY_LIMIT, Enumeration, among_rows
from asp_explain.questions.shap.estimates import by_agreeing, by_drawing, sample
from asp_explain.questions.shap.factored import FactoredShap
from asp_explain.questions.shap.game import Attribution, ShapGame
from asp_explain.questions.shap.value_circuit import Compiled
from asp_explain.runtime.budget import Budget

EXACT_SHARE = 0.7  # Of the time left. The rest is for sampling, should that be needed.
_ROWS = 100_000

Exact = Callable[[Array, Budget], Attribution]


class General:
    batch = 4

    def __init__(self, game: ShapGame, budget: Budget) -> None:
        self.game, self.cells = game, ValueCells.of(game)
        self.exact: Exact | None = None
        self.seen: Array | None = None  # Raw outputs on the data.
        with suppress(LimitError):
            self.exact = self._prepare(self.cells, budget.share(EXACT_SHARE))

    def __call__(self, entities: Array, budget: Budget) -> Attribution:
        return _each(self._one, entities, budget)

    def _prepare(self, cells: ValueCells, budget: Budget) -> Exact:
        game, model = self.game, self.game.model
        large = cells.count > ENTITY_LIMIT and game.distribution.independent
        if large and isinstance(model, ScoredModel):
            if game.output == "label" and not game.knowledge:
                return Compiled(game, model, cells, budget)
            if game.explains_scores:
                return FactoredShap(game, model, cells)
        return Enumeration(game, cells)

    def _one(self, entity: Array, budget: Budget) -> Attribution:
        game, share = self.game, budget.share(EXACT_SHARE)
        _require_admissible(game, entity, budget)
        try:
            if exact := self.exact:
                if not self.cells.covers(entity):
                    exact = self._prepare(ValueCells.of(game, entity), share)
                return exact(entity, share)
        except OutOfTime:
            self.exact = None  # The next entity would fare no better.
        except LimitError:
            pass
        if self.seen is None:
            rows = game.distribution.rows[: _ROWS if game.output == "raw" else 0]
            self.seen = game.outputs(rows, budget)
        return sample(game, partial(by_drawing, game, entity), self.seen, budget)


class Empirical:
    batch = 4

    def __init__(self, game: ShapGame, budget: Budget) -> None:
        self.game, self.outputs = game, game.outputs(game.distribution.rows, budget)

    def __call__(self, entities: Array, budget: Budget) -> Attribution:
        return _each(self._one, entities, budget)

    def _one(self, entity: Array, budget: Budget) -> Attribution:
        game, rows = self.game, self.game.distribution.rows
        game.distribution.require_among(entity, game.model.space)
        _require_admissible(game, entity, budget)
        admitted = game.admits(entity, rows, budget)
        agree, outputs = ~differs(rows[admitted], entity), self.outputs[admitted]
        with suppress(LimitError):
            return among_rows(game, agree, outputs, budget.share(EXACT_SHARE))
        return sample(game, partial(by_agreeing, agree, outputs), outputs, budget)


def _each(one: Exact, entities: Array, budget: Budget) -> Attribution:
    """The entities that are done before the time runs out keep their scores."""
    done = []
    with suppress(OutOfTime):
        for entity in entities:
            done.append(one(entity, budget))
    if len(done) < len(entities):
        done.append(Attribution.unknown(entities[len(done) :]))
    return Attribution.concatenate(done)


def _require_admissible(game: ShapGame, entity: Array, budget: Budget) -> None:
    if game.knowledge is None:
        return
    [lines] = game.knowledge.about(entity, budget).broken(entity[None], budget)
    if lines:
        raise InputError(
            "the entity itself breaks this rule, so conditioned SHAP is undefined. "
            "Mend the rule or the entity, or do not condition.",
            lines[0].place,
        )
