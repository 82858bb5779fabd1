"""A `why` question on a catalog, from its arguments to its scores."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from asp_explain.circuits.semivalues import Semivalue
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.contingency.causes import RESPONSIBILITY
from asp_explain.formulas.counting.problem import CAUSAL_EFFECT, Accuracy, ScoreRequest
from asp_explain.questions.why.cells import CellQuery, without_nulls
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.lineage_scores import choose_scores, explain
from asp_explain.questions.why.restriction import restriction_by
from asp_explain.relational.answers import Answers, AnswerShape, shape_of, trace_answers
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.exogenous import Exogenous, probabilities
from asp_explain.relational.queries import Query
from asp_explain.relational.row_names import Naming, TableNaming
from asp_explain.relational.selection import Selection, recorded
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True, kw_only=True)
class WhyQuestion:
    query: Query
    answer: Selection
    scores: str | Iterable[str] | None
    column: str | None
    exogenous: Exogenous
    constraints: Constraints | None
    cells: bool
    probability: Mapping[str, str] | None
    weights: Sequence[Any] | None
    accuracy: Accuracy | None
    fractions: bool
    engine: str


def ask_why(
    catalog: Catalog, asked: WhyQuestion, budget: Budget
) -> tuple[Explanation, Naming, dict[str, Any]]:
    """The scores, what their rows are called, and the arguments as the JSON records them."""
    shape = shape_of(asked.query, catalog, asked.column, budget)
    question = _question(catalog, asked, shape, budget)
    answers, players = _trace(catalog, asked, shape, budget)
    restrict = None
    if asked.constraints:
        restrict = restriction_by(asked.constraints, players, asked.exogenous, budget)
    explanation = explain(answers, question, asked.engine, restrict, budget)
    arguments = {
        asked.query.language: asked.query.text.content,
        "answer": recorded(asked.answer),
        "scores": question.scores,
        "column": answers.aggregate,
        "exogenous": asked.exogenous.written,
        **(asked.constraints.arguments if asked.constraints else {}),
        "cells": asked.cells,
        "probability": asked.probability,
        "weights": question.weights,
        "engine": asked.engine,
    }
    return explanation, TableNaming(players), arguments


def _trace(
    catalog: Catalog, asked: WhyQuestion, shape: AnswerShape, budget: Budget
) -> tuple[Answers, Players]:
    place = catalog, asked.exogenous
    if not asked.cells:
        return trace_answers(asked.query, shape, asked.answer, place, budget), Players(catalog)
    if asked.probability or asked.weights is not None:
        raise UnsupportedError("probability and weights are about rows. Leave them out for cells.")
    query = CellQuery(asked.query, catalog, asked.constraints)
    return without_nulls(trace_answers(query, shape, asked.answer, place, budget)), query.players


def _question(
    catalog: Catalog, asked: WhyQuestion, shape: AnswerShape, budget: Budget
) -> ScoreRequest:
    scores = choose_scores(asked.scores, shape.aggregate is not None, asked.weights is not None)
    if asked.probability and CAUSAL_EFFECT not in scores:
        scores += (CAUSAL_EFFECT,)
    if shape.aggregate and not shape.numeric and scores != (RESPONSIBILITY,):
        raise UnsupportedError(
            f"`{shape.aggregate.name}` is no number, so it has no shares to give to rows. Explain "
            "a number, such as epoch(max(day)), or select rows WHERE day = (SELECT max(day) …)."
            " Responsibility needs no number.",
            asked.query.text.name,
        )
    semivalue = None
    if asked.weights is not None:
        tables = asked.query.tables.values()
        players = sum(len(asked.exogenous.endogenous(catalog, one, budget)) for one in tables)
        semivalue = Semivalue.of(asked.weights, players)
    chances = probabilities(asked.probability, catalog, budget) if asked.probability else None
    return ScoreRequest(scores, asked.fractions, chances, semivalue, asked.accuracy)
