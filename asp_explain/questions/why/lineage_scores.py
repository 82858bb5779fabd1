"""Score the rows of traced answers."""

import math
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import InputError, UnsupportedError, notify, require_choice
from asp_explain.formulas.contingency.causes import RESPONSIBILITY, Causes, Restrict
from asp_explain.formulas.counting import problem as counting
from asp_explain.formulas.counting.methods import count
from asp_explain.formulas.counting.problem import Accuracy, ScoreRequest, Tally
from asp_explain.formulas.dnf import flatten
from asp_explain.formulas.formula import ABOVE, NOT
from asp_explain.formulas.ragged import distinct
from asp_explain.formulas.walker import Walker
from asp_explain.questions.why.explanation import Explanation
from asp_explain.relational.answers import Answers, untraceable
from asp_explain.relational.selection import describe
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores

SCORES = (
    RESPONSIBILITY,
    counting.SHAPLEY,
    counting.BANZHAF,
    counting.CAUSAL_EFFECT,
    counting.SEMIVALUE,
)
_CHECKED_NODES = 200_000  # A larger monotone lineage is not evaluated just to compare values.


def choose_scores(
    scores: str | Iterable[str] | None, aggregate: bool, weighted: bool
) -> tuple[str, ...]:
    default = [*([] if aggregate else [RESPONSIBILITY]), counting.SHAPLEY]
    given = default if scores is None else [scores] if isinstance(scores, str) else scores
    chosen = [str(name).lower().replace("-", "_") for name in given]
    for name in chosen:
        require_choice("score", name, SCORES)
    if counting.SEMIVALUE in chosen and not weighted:
        raise InputError("a semivalue needs `weights`: one for each size of coalition.")
    if not chosen:
        raise InputError(f"no score was asked for. Choose from {', '.join(SCORES)}.")
    return tuple(dict.fromkeys(chosen + [counting.SEMIVALUE] * weighted))


def choose_accuracy(epsilon: Any, delta: Any) -> Accuracy | None:
    if epsilon is None:
        return None
    for name, value in {"epsilon": epsilon, "delta": delta}.items():
        if not isinstance(value, Real) or not 0 < float(value) < 1:
            raise InputError(f"{name} is {value!r}. Give a number between 0 and 1.")
    return Accuracy(float(epsilon), float(delta))


def explain(
    answers: Answers, question: ScoreRequest, engine: str, restrict: Restrict | None, budget: Budget
) -> Explanation:
    require_choice("engine", engine, ("auto", "clingo"))
    if (answers.formula.kinds >= NOT).any():  # Tracing made nodes for rows that are no answers too.
        formula, roots = answers.formula.part(np.append(answers.presence, answers.games))
        presence, games = np.split(roots, 2)
        answers = replace(answers, formula=formula, presence=presence, games=games)
    causes = Causes(answers.formula, answers.presence, engine == "clingo", restrict)
    supporting = _evaluate(answers)
    needed = _samples_needed(question.accuracy, causes) if question.accuracy else None
    counted = tuple(name for name in question.scores if name != RESPONSIBILITY)
    tallies = []
    if counted:
        share = budget.share(0.7 if RESPONSIBILITY in question.scores else 1)
        tallies.append(
            count(answers.formula, answers.games, replace(question, scores=counted), share)
        )
    if RESPONSIBILITY in question.scores:
        tallies.append(causes.responsibility(question.fractions, budget))
    tally = _merged(tallies, question)
    if supporting is not None:
        tally = tally[_worth_listing(tally, answers, supporting)]
    return Explanation(answers, tally, causes, needed)


def _evaluate(answers: Answers) -> Array | None:
    """Check the lineage on the whole database against what DuckDB returned.

    If some rows may stand in no witness, return the nodes through which witnesses lead.
    """
    formula = answers.formula
    monotone = not np.isin(formula.kinds, (NOT, ABOVE)).any()
    if monotone and (answers.values is None or len(formula) > _CHECKED_NODES):
        return None
    walker = Walker(formula)
    walker.jump(formula.leaves)
    for lost in np.flatnonzero(walker.values[answers.presence] == 0):
        raise untraceable(answers.keys[lost])
    for key, value, ours in zip(
        answers.keys, answers.values or (), walker.values[answers.games], strict=False
    ):
        if not math.isclose(float(value or 0), ours, rel_tol=1e-6, abs_tol=1e-6):
            if isinstance(value, int):
                raise untraceable(key)
            notify(
                f"{describe(key)}: the scores explain {ours:.12g}, where DuckDB's floats give "
                f"{value}. Here decimals are added exactly, and what is not finite counts as 0."
            )
            break
    return None if monotone else (walker.values != 0) | (formula.kinds > ABOVE)


def _samples_needed(accuracy: Accuracy, causes: Causes) -> int:
    if not causes.extent.listable(causes.roots).all() or (causes.formula.kinds >= ABOVE).any():
        raise UnsupportedError(
            "a relative error can be promised only for conjunctive queries and their unions. "
            "Leave epsilon out to get intervals."
        )
    lineages = (flatten(causes.formula, np.array([root])) for root in causes.roots)
    sizes = ((len(distinct(one.rows)), int(np.diff(one.starts).max(initial=0))) for one in lineages)
    return max((accuracy.samples(*size) for size in sizes if size[0]), default=0)


def _merged(tallies: list[Tally], question: ScoreRequest) -> Tally:
    """One sorted line for each answer and row. An engine that got there and has none means 0."""
    width = 1 + max(int(tally.rows.max(initial=0)) for tally in tallies)
    keys = [tally.answers * width + tally.rows for tally in tallies]
    lines, places = np.unique(np.concatenate(keys), return_inverse=True)
    answers, rows = np.divmod(lines, width)
    scores: dict[str, Scores] = {}
    for tally, own in zip(tallies, np.split(places, [len(keys[0])]), strict=False):
        picks = np.full(len(lines), len(own))
        picks[own] = np.arange(len(own))
        picks[np.isin(answers, tally.unreached)] += 1
        zero = Scores.exact(np.array([Fraction(0) if question.fractions else 0.0]))
        for name, one in tally.scores.items():
            unknown = Scores.unknown(1, *((0, 1) if name == RESPONSIBILITY else (-np.inf, np.inf)))
            scores[name] = Scores.concatenate([one, zero, unknown])[picks]
    ordered = {name: scores[name] for name in question.scores}
    unreached = tuple(sorted({answer for tally in tallies for answer in tally.unreached}))
    return Tally(answers, rows, ordered, any(tally.cut_short for tally in tallies), unreached)


def _worth_listing(tally: Tally, answers: Answers, supporting: Array) -> Array:
    """The lines whose row is in a witness, or has a score other than 0."""
    formula, keep = answers.formula, np.zeros(len(tally.rows), dtype=bool)
    for scores in tally.scores.values():
        keep |= (scores.low != 0) | (scores.high != 0)
    for answer in distinct(tally.answers[~keep]):
        own = slice(*np.searchsorted(tally.answers, [answer, answer + 1]))
        nodes = formula.below([answers.presence[answer], answers.games[answer]], supporting)
        keep[own] |= np.isin(tally.rows[own], formula.rows[nodes])
    return keep
