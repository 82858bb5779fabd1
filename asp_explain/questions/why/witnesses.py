"""The minimal witnesses of an answer, and the `support` score that they define."""

from collections import defaultdict
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Nodes
from asp_explain.asp.program import render
from asp_explain.asp.solver import SUBSET_MINIMAL, Solver
from asp_explain.errors import LimitError, OutOfTime, UnsupportedError
from asp_explain.formulas.contingency.programs import Encoded
from asp_explain.formulas.counting.problem import Tally
from asp_explain.formulas.dnf import Extent, flatten
from asp_explain.formulas.formula import Cone, Formula
from asp_explain.formulas.walker import tabulate
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores

SUPPORT = "support"
MOST_SEARCHED = 200_000  # Witnesses that clingo lists, as for the paths of a recursion.
_TESTED_ROWS = 20  # Up to so many, a lineage with negation or sums is tested for monotonicity.

Witness = tuple[int, ...]


class NotMonotone(UnsupportedError):
    """The query has no support, whichever method explains it."""


def minimal_witnesses(cone: Cone, limit: int | None, budget: Budget) -> list[Witness]:
    """The subset-minimal sets of rows on which the root is true, the smallest first."""
    if Extent.of(cone.formula).listable(cone.root):
        found = _minimal(flatten(cone.formula, np.array([cone.root])))
    else:
        found = _searched(cone, limit, budget)
    return sorted(found, key=lambda witness: (len(witness), witness))[:limit]


def support(formula: Formula, roots: Nodes, fractions: bool, budget: Budget) -> Tally:
    """For each row, the sum of 1/|W| over the minimal witnesses W that hold it."""
    is_listable = Extent.of(formula).listable(roots)
    listed, places = flatten(formula, roots[is_listable]), np.cumsum(is_listable) - 1
    one, parts = Fraction(1) if fractions else 1.0, []
    try:
        for answer, root in enumerate(roots.tolist()):
            budget.check("listing witnesses")
            if is_listable[answer]:
                witnesses, method = _minimal(listed.take(places[[answer]])), "witnesses"
            else:
                _require_monotone(cone := formula.cone(root), budget)
                witnesses, method = _searched(cone, None, budget), "clingo"
            shares: dict[int, Fraction | float] = defaultdict(int)
            for witness in witnesses:
                for row in witness:
                    shares[row] += one / len(witness)
            rows = np.array(sorted(shares), dtype=np.int64)
            values = np.array(
                [shares[row] for row in rows.tolist()], object if fractions else float
            )
            scores = {SUPPORT: Scores.exact(values)}
            parts.append(Tally(np.full(len(rows), answer), rows, scores, methods=(method,)))
    except OutOfTime:
        late, none = tuple(range(len(parts), len(roots))), np.zeros(0, dtype=np.int64)
        parts.append(Tally(none, none, {SUPPORT: Scores.concatenate([])}, True, late))
    return Tally.concatenate([SUPPORT], parts)


def _minimal(witnesses: Witnesses) -> set[Witness]:
    distinct = {tuple(sorted(set(witness))) for witness in witnesses.lists()}
    if () in distinct:  # Exogenous rows alone give the answer.
        return {()}
    if len(set(map(len, distinct))) <= 1:
        return distinct
    return {tuple(sorted(witness)) for witness in Witnesses.of(distinct).minimal().lists()}


def _searched(cone: Cone, limit: int | None, budget: Budget) -> set[Witness]:
    text = render("causes/witnesses", lineage=Encoded.of(cone.formula, budget), root=cone.root)
    with Solver(text, budget, SUBSET_MINIMAL) as solver:
        outcome = solver.models(limit=limit or MOST_SEARCHED + 1)
    if limit is None and len(outcome.models) > MOST_SEARCHED:
        raise LimitError(
            f"the answer has more than {MOST_SEARCHED:,} minimal witnesses. Ask for some of them "
            "with `limit`, and for another score than support."
        )
    if not outcome.finished:
        budget.check("listing witnesses")
    return {tuple(sorted(model.values("present"))) for model in outcome.models}


def _require_monotone(cone: Cone, budget: Budget) -> None:
    if cone.formula.is_monotone:
        return
    if len(cone.rows) <= _TESTED_ROWS:
        holds = tabulate(cone, False, budget).values
        if all((np.diff(holds, axis=axis) >= 0).all() for axis in range(holds.ndim)):
            return
    raise NotMonotone(
        "support is defined where no further row can remove an answer, and this query negates or "
        "compares aggregates. Ask for shapley or banzhaf."
    )
