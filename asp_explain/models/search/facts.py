"""A problem as the facts of a program."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Floats, Ints
from asp_explain.asp.program import render
from asp_explain.asp.terms import Value
from asp_explain.models.encodings import WEIGHT_SUM, Encoding, ScoredLeaves
from asp_explain.models.grid import cheapest_position
from asp_explain.models.knowledge.lines import RuleLine
from asp_explain.models.knowledge.vocabulary import label_terms
from asp_explain.models.search.decisions import Inequality
from asp_explain.models.search.problem import SearchProblem
from asp_explain.runtime.methods import Declined

#: For each program, whether the label must change in its worlds 1, 2 and so on.
WORLDS = {"counterfactual": (True,), "counterexample": (False,), "contingency": (False, True)}

_FINEST_SCALE = 10**6
_SCALE_BESIDE_PENALTIES = 1000  # The users' weights are multiplied by it too.

TemplateContext = dict[str, Any]


@dataclass(frozen=True, eq=False)
class WholePrices:
    """Prices times a `scale`, rounded down, as the weights of weak constraints."""

    scale: int
    rounded: Floats  # Flat.
    inexact: Ints  # The features whose prices lost something.
    least: int  # The rounded cost of the cheapest point, which no weight carries.
    pivots: dict[Value, int]  # Each feature's cheapest position.
    changes: list[tuple[Value, int]]  # For leaving it.
    above: list[tuple[Value, int, int]]  # For reaching a position above it.
    below: list[tuple[Value, int, int]]  # For going under a position.

    @classmethod
    def of(cls, problem: SearchProblem, prices: Floats, weighted: bool) -> Self:
        finite = np.where(np.isfinite(prices), prices, 0)
        scale = 1
        if np.any(finite % 1):
            scale = _SCALE_BESIDE_PENALTIES if weighted else _FINEST_SCALE
            while scale > 1 and scale * finite.max() > 2 * WEIGHT_SUM:
                scale //= 10
        rounded = np.floor(prices * scale)
        inexact = np.unique(problem.around.feature[finite * scale % 1 > 0])
        whole = cls(scale, rounded, inexact, 0, {}, [], [], [])
        least = 0
        for feature, name in enumerate(problem.case.knowledge.vocabulary.names):
            least += whole._add(
                name, rounded[problem.grid.span(feature)], problem.around.own[feature]
            )
        return replace(whole, least=least)

    def _add(self, name: Value, prices: Floats, own: int) -> int:
        """List one feature's weights, and return its least price."""
        self.pivots[name] = pivot = cheapest_position(prices, own)
        rises = prices - prices[pivot]
        others = np.delete(rises, pivot)
        first = others.min() if np.isfinite(others).any() else 0
        self.changes.append((name, int(first)))
        further = np.where(np.isfinite(rises), np.maximum(rises - first, 0), 0).astype(int)
        up = np.diff(np.maximum.accumulate(further[pivot:]))
        down = np.diff(np.maximum.accumulate(further[pivot::-1]))
        self.above.extend((name, pivot + at + 1, up[at]) for at in np.flatnonzero(up).tolist())
        self.below.extend((name, pivot - at, down[at]) for at in np.flatnonzero(down).tolist())
        return int(prices[pivot])


def encode(
    problem: SearchProblem,
    template: str,
    preferences: Sequence[RuleLine] = (),
    minimises: bool = True,
    prices: WholePrices | None = None,
) -> str:
    """A program that `minimises` nothing leaves that to the goals that are added to it."""
    case, names = problem.case, problem.case.knowledge.vocabulary.names
    features = zip(names, problem.around.own.tolist(), problem.grid.sizes.tolist(), strict=True)
    return render(
        f"interventions/{template}",
        features=[{"name": name, "own": own, "size": size} for name, own, size in features],
        original=case.original,
        values=case.positions(problem.grid.codes),
        knowledge=case.knowledge.lines,
        preferences=preferences,
        minimises=minimises,
        prices=prices,
        worlds=range(1, len(WORLDS[template]) + 1),
        **_model(problem, WORLDS[template]),
    )


def _model(problem: SearchProblem, worlds: Sequence[bool]) -> TemplateContext:
    with suppress(Declined):
        names = problem.case.knowledge.vocabulary.names
        encoding = problem.model.encoding(problem.grid.codes, names)
        if encoding.leaves is None:
            outcome = _labels(problem, encoding)
        else:
            outcome = _scores(problem, encoding.leaves, worlds)
        return {"kind": encoding.kind, **encoding.facts, **outcome}
    return {"kind": "opaque"}


def _labels(problem: SearchProblem, encoding: Encoding) -> TemplateContext:
    if not problem.asked.decision.by_label:
        raise Declined("the label alone does not tell the outcome")

    def spelt(label: Any) -> list[Value]:
        if label is None:
            return []
        ways = label_terms(label) if isinstance(label, str) else [label]
        return list(map(encoding.respelt, ways)) if encoding.respelt else ways

    return {"own": spelt(problem.label), "target": spelt(problem.asked.decision.target)}


def _scores(
    problem: SearchProblem, leaves: ScoredLeaves, worlds: Sequence[bool]
) -> TemplateContext:
    if problem.bounds is None:
        raise Declined("the model's scores have no bounds")
    facts: TemplateContext = {"asked": [], "duels": [], "levels": [], "gains": []}
    for world, succeeds in enumerate(worlds, 1):
        for alternative in problem.alternatives(succeeds):
            outcome = len(facts["asked"])
            facts["asked"].append((world, outcome))
            for duel, inequality in enumerate(alternative):
                for name, rows in _duel(problem, leaves, inequality):
                    facts[name] += [(outcome, duel, *row) for row in rows]
    return facts


def _duel(
    problem: SearchProblem, leaves: ScoredLeaves, inequality: Inequality
) -> Iterator[tuple[str, list[list[int]]]]:
    """An inequality as a sum of whole, positive gains over each term's worst leaf."""
    assert problem.bounds and problem.model.scored
    tolerance, terms = problem.bounds.tolerance, leaves.terms
    lead = leaves.scores @ inequality.weights
    least, most = np.full(terms.max() + 1, np.inf), np.zeros(terms.max() + 1)
    np.minimum.at(least, terms, lead)
    gain = lead - least[terms]
    np.maximum.at(most, terms, gain)
    scale = WEIGHT_SUM / max(most.sum(), tolerance)
    rounded = np.column_stack([terms, np.ceil(gain * scale).astype(np.int64)])
    steps, step = np.unique(rounded, axis=0, return_inverse=True)
    level = np.arange(len(steps)) - np.searchsorted(steps[:, 0], steps[:, 0])
    rises = np.diff(steps[:, 1], prepend=0)
    yield "levels", np.column_stack([terms, leaves.nodes, level[step]])[level[step] > 0].tolist()
    yield "gains", np.column_stack([steps[:, 0], level, rises])[level > 0].tolist()
    given = least.sum() + problem.model.scored.base_scores @ inequality.weights
    enough = (inequality.enough - given - tolerance) * scale
    safe = (inequality.safe - given + tolerance) * scale + len(least) + 1
    yield "duels", [[int(np.clip(bound, 0, 2 * WEIGHT_SUM)) for bound in (enough, safe)]]
